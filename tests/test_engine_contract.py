"""Holds the engine to each private name that the worker uses."""

import ast
import inspect

import openai
import pytest
from multivon_eval import EvalCase, EvalSuite, JudgeConfig, OpenAIAdapter, Toxicity, adapters, judge
from multivon_eval.evaluators.llm_judge import CheckEvaluator

from multivon_report.core.worker import engine_private
from tests.support.project import ROOT


@pytest.fixture(autouse=True)
def undo_patches(monkeypatch):
    for name in ("_make_judge_call_uncached", "_cache_get_safe", "sdk_http_client"):
        monkeypatch.setattr(judge, name, getattr(judge, name))
    monkeypatch.setattr(adapters, "sdk_http_client", adapters.sdk_http_client)


def test_judges_go_through_the_wrapped_call_even_with_the_engines_cache_on():
    prompts = []
    engine_private.bypass_judge_cache()
    engine_private.wrap_judge_calls(
        lambda _: lambda prompt, config: prompts.append(prompt) or "Yes"
    )
    toxicity = Toxicity(judge=JudgeConfig(provider="openai", cache=True))
    for _ in range(2):
        toxicity.evaluate(EvalCase("q"), "a")
    assert len(prompts) == 8
    assert engine_private.judge_of(toxicity).model == "gpt-4o-mini"


def test_judges_and_adapters_get_their_client_from_the_patched_name():
    engine_private.reuse_http_clients()
    assert judge.sdk_http_client(openai) is adapters.sdk_http_client(openai)
    for user in (judge._sync_openai_call, judge._sync_anthropic_call, OpenAIAdapter._get_client):
        assert "sdk_http_client(" in inspect.getsource(user)


def test_the_remaining_names():
    check = CheckEvaluator("is polite")
    engine_private.pin_questions(check, ["Polite?"])
    assert check.resolved_questions == ["Polite?"]
    suite = EvalSuite("s").add_case(EvalCase("q"))
    assert engine_private.cases_hash(suite.cases) == suite.lock().cases_hash
    assert engine_private.case_aware_call(OpenAIAdapter(), asynchronous=False)
    assert [engine_private.reads_as_yes_or_no(text) for text in ("No.", "Hmm")] == [True, False]
    assert "_judge_cfg" in vars(Toxicity()).keys() & engine_private.WIRING_ATTRIBUTES


def test_no_other_worker_module_uses_a_private_name():
    for path in (ROOT / "src/multivon_report/core/worker").glob("*.py"):
        foreign = {
            ast.unparse(node)
            for node in ast.walk(ast.parse(path.read_text()))
            if isinstance(node, ast.Attribute)
            and node.attr.startswith("_")
            and not node.attr.endswith("__")
            and node.attr != "_replace"  # of a named tuple
            and ast.unparse(node.value) not in ("self", "super()", "sys", "os")
        }
        # These use the HTTP libraries' private names, and the tests of cost and clients hold those.
        adapters = ("http_clients.py", "aiohttp_client.py", "stdlib_client.py")
        assert bool(foreign) == (path.name in ("engine_private.py", *adapters)), (path, foreign)
