"""One request is paid for once, and that hides nothing."""

import itertools
import signal
import subprocess
import time

import pytest

from multivon_report.core.model.change import Change
from multivon_report.core.model.settings import Settings
from multivon_report.core.stages.caching import open_replies
from multivon_report.core.stages.resolve import Inputs
from multivon_report.core.store import replies
from multivon_report.core.store.replies import ReplyStore
from multivon_report.core.worker.endpoints import ModelCall, has_server_side_effects, is_public
from tests.support import apps
from tests.support.llm import default_answer
from tests.support.project import COMMAND
from tests.support.server import Reply


@pytest.fixture
def shop(project, llm):
    """No two replies are alike."""
    serial = itertools.count()
    llm.answer = lambda prompt: f"{default_answer(prompt)} (take {next(serial)})"
    return lambda app=apps.LLM_APP, **options: project.start(
        apps.shop(app, **{"evaluators": 'Contains(["Answer"])', "cases": 10, **options})
    )


def test_only_altered_requests_are_bought_twice_and_a_second_push_buys_nothing(shop, llm):
    altered = apps.LLM_APP.replace("+ question", "+ question + '!' * question.endswith('0')")
    project = shop().write({"app.py": altered})
    first = project.run()
    assert (len(llm.calls), first.report["reached_count"]) == (33, 1)
    assert first.report["cost_usd"] == pytest.approx(llm.billed)
    assert "requests of 1 of 10 cases. Replies were reused for 27 app calls" in first.out
    llm.reset()
    second = project.write({"app.py": altered + "# tidied"}).run()
    assert (llm.calls, second.report["cost_usd"], second.report["reached_count"]) == ([], 0, 1)
    assert second.report["cost_delta_x"] == first.report["cost_delta_x"]
    stored = b"".join(p.read_bytes() for p in project.scratch.rglob("replies.sqlite*"))
    assert stored
    assert b"Answer" not in stored

    for calls, options, env in (
        (60, ["--no-replay"], {}),
        (33, ["--no-cache"], {}),
        (30, [], {"OPENAI_API_KEY": "sk-someone-elses-key"}),
    ):
        llm.reset()
        project.run(*options, env=env)
        assert len(llm.calls) == calls, options
    llm.reset()
    project.write({"gateway.yaml": "model: another"}).run()  # it may be what builds the server
    assert len(llm.calls) == 30


def test_a_request_asked_twice_in_a_trial_gets_two_replies(shop, llm):
    twice = apps.LLM_APP + "one = model\ndef model(q): return str(len({one(q), one(q)}))"
    result = shop(twice, evaluators='Contains(["2"])').run()
    assert (result.report["pass_rate"], len(llm.calls)) == (1, 60)


@pytest.mark.slow
def test_a_replayed_call_keeps_its_latency(shop, llm):
    llm.latency = 0.2
    slower = apps.LLM_APP + "one = model\ndef model(q): return one(q) + one(q)"
    project = shop(evaluators="MaxLatency(390)", cases=4).write({"app.py": slower})
    assert [project.run().report["pass_rate"] for _ in range(2)] == [0, 0]


@pytest.mark.slow
def test_a_deadline_of_the_apps_own_meets_the_stored_replys_latency(shop, llm):
    llm.latency = 0.3
    project = shop(cases=4)
    project.run()
    deadline = """
from concurrent.futures import ThreadPoolExecutor
one, pool = model, ThreadPoolExecutor(64)
def model(question):
    return pool.submit(one, question).result(timeout=0.1)
"""
    assert project.write({"app.py": apps.LLM_APP + deadline}).run().verdict != "PASS"


@pytest.mark.slow
def test_an_error_is_not_replayed(shop, llm):
    llm.refuse = lambda *_: Reply(400, {"error": {"message": "No"}})
    project = shop(cases=3)
    assert project.run().verdict == "INCONCLUSIVE"
    llm.refuse = lambda *_: None
    assert project.run().verdict == "PASS"


@pytest.mark.slow
def test_a_server_that_a_side_starts_is_never_replayed(shop, llm):
    shop(apps.LLM_APP + "import socket\nheld = socket.create_server(('127.0.0.1', 0))").run()
    assert len(llm.calls) == 60


@pytest.mark.slow
def test_what_was_bought_before_ctrl_c_is_not_bought_again(shop, llm):
    llm.latency, project = 0.1, shop(cases=40)
    job = subprocess.Popen([COMMAND], cwd=project.root, env=project.env, stderr=subprocess.DEVNULL)
    while len(llm.calls) < 50 and job.poll() is None:
        time.sleep(0.01)
    job.send_signal(signal.SIGINT)
    job.wait()
    assert project.run().verdict == "PASS"
    assert len(llm.calls) <= 120 + 8  # at most eight were under way


@pytest.mark.parametrize(
    ("body", "excluded"),
    [
        ({"tools": [{"type": "function"}, {"name": "x"}, {"functionDeclarations": []}]}, False),
        ({"tools": [{"type": "web_search_20250305", "name": "web_search"}]}, True),
        ({"tools": [{"googleSearch": {}}]}, True),
        ({"previous_response_id": "r"}, True),
        ({"prompt": {"id": "pmpt_1"}}, True),
        ({"prompt": "text", "store": False}, False),
    ],
)
def test_requests_that_reach_beyond_themselves(body, excluded):
    assert has_server_side_effects(ModelCall("", "", "gpt-4o", body)) is excluded


def test_only_a_providers_own_host_is_public():
    hosts = ("api.openai.com", "api.openai.com.example.org", "localhost", "my-api.openai.com")
    assert [is_public(f"https://{host}/v1") for host in hosts] == [True, False, False, False]


def test_the_store_expires_from_the_purchase_and_survives_damage(tmp_path, monkeypatch):
    store = ReplyStore(tmp_path)
    store.put("key", "reply", 0.5)
    assert (store.get("key"), store.get("other")) == (("reply", 0.5), None)
    monkeypatch.setattr(replies, "MAX_AGE_SECONDS", -1)
    assert store.get("key") is None
    store.close()
    (tmp_path / "replies.sqlite").write_bytes(b"damaged" * 1000)
    store = ReplyStore(tmp_path)
    assert (store.get("key"), "Cannot use" in store.trouble) == (None, True)


@pytest.mark.parametrize("scheduled", [False, True])
def test_a_scheduled_run_reads_no_stored_reply(tmp_path, scheduled):
    inputs = Inputs(
        Settings(cache_dir=tmp_path), Change(scheduled=scheduled), None, tmp_path, tmp_path
    )
    assert open_replies([inputs], None).read is not scheduled
