"""Which requests are model calls, when one has failed, and whose fault that is."""

import json
import time

import pytest

from multivon_report.core.worker.endpoints import ModelCall, model_call
from multivon_report.core.worker.replies import CallFailure, failure_of
from multivon_report.core.worker.step import Attempt, Step
from multivon_report.core.worker.wire import Reply, Request
from tests.support import apps, server

CHAT = {"model": "m", "messages": []}
VERTEX = "/v1/projects/p/locations/l/publishers"


@pytest.mark.parametrize(
    ("path", "body", "model"),
    [
        ("/v1/chat/completions", CHAT, "m"),
        ("/v1/chat/completions", {"messages": []}, "(unnamed)"),
        ("/openai/deployments/prod/chat/completions?api-version=1", {}, "prod"),
        ("/v1/messages?beta=true", CHAT, "m"),
        (
            "/model/us.anthropic.claude-v2%3A1/invoke-with-response-stream",
            {},
            "us.anthropic.claude-v2:1",
        ),
        ("/model/arn%3Aaws%3Ax%2Fprofile/converse", {}, "arn:aws:x/profile"),
        (f"{VERTEX}/anthropic/models/claude@1:streamRawPredict", {}, "claude@1"),
        ("/v1beta/models/gemini-2:generateContent", {}, "gemini-2"),
        ("/api/chat", CHAT, "m"),
        ("/v1/messages/count_tokens", CHAT, "m"),
        (f"{VERTEX}/anthropic/models/count-tokens:rawPredict", CHAT, "m"),
        ("/cars", CHAT, None),
        ("/rooms/1/messages", {"text": "hi"}, None),
        ("/surveys/1/responses", {"model": "Golf", "stars": 4}, None),
    ],
)
def test_a_model_call_is_known_by_its_endpoint(path, body, model):
    call = model_call(Request(f"http://127.0.0.1{path}", {}, json.dumps(body).encode()))
    assert (call and call.model) == model


def events(*data, name=""):
    return "".join(f"{name}data: {json.dumps(item)}\n\n" for item in data)


FINE = {"choices": [{"delta": {"content": "error: failed"}}], "error": None}


@pytest.mark.parametrize(
    ("status", "body", "fault"),
    [
        (200, FINE, None),
        (200, events(FINE, FINE), None),
        (
            400,
            {
                "error": {
                    "type": "invalid_request_error",
                    "message": "Your credit balance is too low",
                }
            },
            "outage",
        ),
        (400, {"error": {"message": "API key not valid", "status": "INVALID_ARGUMENT"}}, "outage"),
        (400, {"error": {"code": "context_length_exceeded"}}, "request"),
        (401, {"error": {"type": "invalid_request_error"}}, "outage"),
        (403, {"error": {"code": "model_not_found"}}, "request"),
        (
            403,
            {"error": {"code": "unsupported_country", "type": "invalid_request_error"}},
            "outage",
        ),
        (404, {"error": {"type": "not_found_error"}}, "request"),
        (429, {"error": {"message": "Rate limit reached. Add billing details"}}, "outage"),
        (429, {"error": {"message": "Request too large for gpt-4o. See billing"}}, "request"),
        (529, {"error": {"type": "overloaded_error"}}, "outage"),
        (200, {"error": {"code": 502}}, "outage"),
        (200, {"error": {"code": 400, "message": "too long"}}, "request"),
        (200, {"choices": [{"finish_reason": "error"}]}, "outage"),
        (200, events(FINE, {"error": {"message": "lost"}}), "outage"),
        (200, events({"error": {"type": "overloaded_error"}}, name="event: error\n"), "outage"),
        (200, events({"type": "response.failed", "response": {"status": "failed"}}), "outage"),
        (200, b"\x0d:message-type\x07\x00\x09exception{}", "outage"),
        (200, b"", "outage"),
    ],
)
def test_whose_fault_a_reply_is(status, body, fault):
    kind = "text/event-stream" if isinstance(body, str) else "application/json"
    content = (
        body
        if isinstance(body, bytes)
        else (body if isinstance(body, str) else json.dumps(body)).encode()
    )
    failure = failure_of("m", Reply(status, {"content-type": kind}, content))
    assert (failure and ("outage" if failure.outage else "request")) == fault


@pytest.mark.parametrize(
    ("path", "texts", "mended"),
    [
        ("/v1/messages", ["Be kind.", "doc 1\ndoc 2", "Why?"], True),
        ("/v1/chat/completions", ["Be kind.", "doc 2", "Why?"], True),
        ("/v1/chat/completions", ["Now sum up.", "Why?"], False),
        ("/v1/embeddings", ["Why?"], False),
        ("/v1/messages/count_tokens", ["Why?"], False),
    ],
)
def test_only_a_call_in_its_place_mends_a_failed_one(path, texts, mended):
    step = Step("model")
    failed = (
        "/v1/chat/completions",
        ["Be kind.", "doc 1\ndoc 2", "Why?"],
        CallFailure("down", True),
    )
    for at, asked, failure in (failed, (path, texts, None)):
        messages = [{"role": "user", "content": text} for text in asked]
        step.attempts.append(Attempt(ModelCall("host", at, at, {"messages": messages})))
        step.attempts[-1].end(failure)
    assert (step.failure() is None) is mended


CALLS = {
    "a queue's thread": """
import queue, threading
jobs = queue.Queue()
def serve():
    while job := jobs.get():
        try: job[1].put(ask(job[0]))
        except Exception: job[1].put("Sorry")
threading.Thread(target=serve, daemon=True).start()
def call(q):
    jobs.put((q, reply := queue.Queue()))
    return reply.get()
""",
    "a stream": "def call(q): return ''.join(claude.messages.stream(model='c', max_tokens=9, messages=[dict(role='user', content=q)]).__enter__().text_stream)",
    "Bedrock": "def call(q): return anthropic.AnthropicBedrock(api_key='k', aws_region='r', base_url=str(claude.base_url), max_retries=0).messages.create(model='c', max_tokens=9, messages=[dict(role='user', content=q)])",
    "no key": "keyless = anthropic.Anthropic(api_key='')\ndef call(q): return keyless.messages.create(model='c', max_tokens=9, messages=[])",
    "no key for the app's own check": "def call(q): return os.environ['GROQ_API_KEY']",
    "its own time limit": "from concurrent.futures import ThreadPoolExecutor\ndef call(q): return ThreadPoolExecutor().submit(ask, 'slow').result(0.6)",
}


@pytest.mark.parametrize("way", CALLS)
@pytest.mark.slow
def test_an_apology_for_a_failed_call_is_no_answer(project, llm, way):
    def refuse(request, prompt):
        overloaded = events(
            {"type": "error", "error": {"type": "overloaded_error"}}, name="event: error\n"
        )
        return (
            server.Reply(200, overloaded) if request.body.get("stream") else server.Reply(404, {})
        )

    llm.refuse, llm.latency = (llm.refuse, 1.5) if "limit" in way else (refuse, 0)
    sdk = (
        "import anthropic\nclaude = anthropic.Anthropic()"
        if "claude" in CALLS[way] or "anthropic" in CALLS[way]
        else apps.LLM_APP + "ask = model"
    )
    apology = "def model(q):\n    try: call(q)\n    except Exception: pass\n    return 'answer'"
    project.start(apps.shop(f"import os\n{sdk}\n{CALLS[way]}\n{apology}", cases=3))
    result = project.run("--runs-per-case", 1)
    assert (result.rules, result.report["pass_rate"]) == ({"inconclusive"}, None)


@pytest.mark.slow
def test_a_fallback_model_mends_an_outage_and_a_wrong_model_name_breaks_the_app(project, llm):
    llm.refuse = lambda r, _: {"gone": server.Reply(404, {}), "down": server.Reply(402, {})}.get(
        r.body.get("model")
    )
    app = apps.LLM_APP.replace("(question)", "(question, name)").replace('"gpt-4o"', "name")
    app += "ask = model\ndef model(q):\n    try: return ask(q, 'down')\n    except Exception: return ask(q, 'gpt-4o')"
    project.start(apps.shop(app, evaluators="NotEmpty()", cases=6))
    assert project.run().verdict == "PASS"
    project.edit("app.py", "'gpt-4o'", "'gone'")
    broken = project.run()
    assert (broken.verdict, "gone answered HTTP 404" in broken.report["reason"]) == (
        "NEEDS_REWORK",
        True,
    )


@pytest.mark.slow
def test_a_provider_that_hangs_is_no_crash(project, llm):
    llm.answer = lambda prompt: time.sleep(3 * prompt.endswith("new question 0")) or "answer"
    project.start(apps.shop(apps.LLM_APP, cases=2)).write({"prompt.txt": "new "})
    result = project.run("--timeout", 1, "--runs-per-case", 1)
    assert (result.rules, "waiting for the provider" in result.out) == ({"inconclusive"}, True)
