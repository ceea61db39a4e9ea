"""What must hold for every client that an app may reach a model through."""

import time

import pytest

from tests.support import apps
from tests.support.server import Reply

CHAT = """
import json, os
URL = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
def chat(text, **more):
    return dict(model="gpt-4o", messages=[dict(role="user", content=text)], **more)
def whole(reply):
    return reply["choices"][0]["message"]["content"]
def joined(lines):
    events = [json.loads(line[5:]) for line in lines if line.startswith(b"data: {")]
    return "".join(event["choices"][0]["delta"]["content"] for event in events)
"""
# Each case asks in one of the app's WAYS, and apologises if that fails.
FORGIVING = """
def prompt(question):
    return open("prompt.txt").read() + question
def way(question):
    return WAYS[int(question.split()[-1]) % len(WAYS)]
"""
SYNC = """
def model(question):
    try:
        return way(question)(prompt(question))
    except Exception as error:
        return f"Sorry: {error!r}"
"""
ASYNC = """
import asyncio, inspect
async def model(question):
    ask = way(question)
    try:
        if inspect.iscoroutinefunction(ask):
            return await ask(prompt(question))
        return await asyncio.to_thread(ask, prompt(question))
    except Exception as error:
        return f"Sorry: {error!r}"
"""
# No library may reach past the stand-in.
OFFLINE = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "LANGSMITH_TRACING": "false",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "HF_HUB_OFFLINE": "1",
    "HTTPS_PROXY": "http://127.0.0.1:9",
    "NO_PROXY": "127.0.0.1",
}


def check_client(project, llm, app, cases, *options):
    """The bill, the limit, replay and a hidden outage, in three jobs."""
    app += FORGIVING + (ASYNC if "async def" in app else SYNC)
    project.env |= OFFLINE | {"STAND_IN": llm.url}
    project.start(apps.shop(app, evaluators='Contains(["Answer"]), NotEmpty()', cases=cases))
    options = ("--runs-per-case", 1, "--max-requests", 2, *options)

    llm.latency = 0.1
    project.commit({"prompt.txt": "Reworded: "})
    first = project.run(*options)
    assert (first.verdict, first.report["pass_rate"]) == ("PASS", 1), first.out
    metered = sum(line["calls"] for line in first.report["spend"]["lines"])
    assert (metered, len(llm.calls), llm.peak) == (2 * cases, 2 * cases, 2)
    assert first.report["cost_usd"] == pytest.approx(llm.billed)

    project.commit({"app.py": app.replace("prompt(", "full_prompt(")})
    second = project.run(*options).report
    assert (second["pass_rate"], second["cost_usd"], len(llm.calls)) == (1, 0, 2 * cases)
    assert second["spend"]["replayed_calls"] >= cases

    llm.refuse = lambda *_: Reply(503, {"error": {"message": "Down"}})
    outage = project.run(*options, "--no-cache")
    # No pass rate: not one apology was graded.
    assert (outage.verdict, outage.report["pass_rate"]) == ("INCONCLUSIVE", None)
    assert "HTTP 503" in outage.out


def check_own_errors(project, llm, app, names, *options):
    """The app meets no server, a 500 and a timeout, and logs the errors with these names."""
    llm.refuse = lambda _, prompt: Reply(500, {}) if prompt.endswith("1") else None
    llm.answer = lambda _: time.sleep(1) or "Too late"
    errors = project.scratch / "errors"
    project.start(apps.shop(CHAT + app, evaluators="NotEmpty()", cases=3))
    result = project.run("--runs-per-case", 1, *options, env={"ERRORS": str(errors)})
    assert (result.verdict, result.report["pass_rate"]) == ("INCONCLUSIVE", None)
    expected = {f"question {n} {name}" for n, name in enumerate(names)}
    assert expected <= set(errors.read_text().splitlines())
