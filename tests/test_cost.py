import pytest

from tests.support import apps
from tests.support.server import Reply

EVERY_CLIENT = """
import anthropic, openai
from concurrent.futures import ThreadPoolExecutor
gpt, claude = openai.OpenAI(), anthropic.Anthropic()
later_gpt, later_claude = openai.AsyncOpenAI(), anthropic.AsyncAnthropic()
def plain(question):
    chat = dict(model="gpt-4o", messages=[dict(role="user", content=question)])
    haiku = dict(chat, model="claude-haiku-4-5-20251001", max_tokens=9)
    with claude.messages.stream(**haiku) as stream:
        streamed = "".join(stream.text_stream)
    chunks = gpt.chat.completions.create(**chat, stream=True)
    events = gpt.responses.create(model="gpt-4o", input=question, stream=True)
    return {
        streamed,
        gpt.chat.completions.create(**chat).choices[0].message.content,
        "".join(chunk.choices[0].delta.content for chunk in chunks),
        gpt.responses.create(model="gpt-4o", input=question).output_text,
        list(events)[0].response.output_text,
        claude.messages.create(**haiku).content[0].text,
    }, chat, haiku
async def model(question):
    texts, chat, haiku = ThreadPoolExecutor().submit(plain, question).result()
    stream = await later_gpt.chat.completions.create(**chat, stream=True)
    texts.add("".join([chunk.choices[0].delta.content async for chunk in stream]))
    texts.add((await later_claude.messages.create(**haiku)).content[0].text)
    [text] = texts
    return text
"""


def test_every_kind_of_call_is_billed_as_the_provider_bills_it(project, llm):
    evaluators = (
        'Contains(["Answer to"]), Toxicity(), Bias(judge=JudgeConfig(provider="anthropic"))'
    )
    report = project.start(apps.shop(EVERY_CLIENT, evaluators=evaluators, cases=3)).run().report
    assert (report["verdict"], report["pass_rate"]) == ("PASS", 1)
    assert report["cost_usd"] == pytest.approx(llm.billed, rel=1e-9)
    assert sum(line["calls"] for line in report["spend"]["lines"]) == len(llm.calls)
    assert report["spend"]["shared_calls"] == 3 * 5 * 9
    assert report["cost_delta_x"] == 1


@pytest.mark.slow
def test_a_dearer_prompt_fires_the_cost_rule_against_a_cached_baseline_too(project, llm):
    project.start(apps.shop(apps.LLM_APP, evaluators="NotEmpty()", cases=6)).run()
    result = project.write({"prompt.txt": "Think hard. " * 20}).run()
    assert (result.verdict, result.rules) == ("FIX_THEN_MERGE", {"cost_delta_x > 2.0"})


def test_a_cap_is_overshot_by_no_more_than_the_requests_in_flight(project, llm):
    llm.latency = 0.02
    project.start(apps.shop(apps.LLM_APP, evaluators="NotEmpty()"))
    result = project.run("--max-cost", 0.002, "--max-requests", 4)
    assert (result.verdict, result.code) == ("INCONCLUSIVE", 3)
    assert "budget of `$0.0020` ran out" in result.report["reason"]
    assert 0.002 <= llm.billed <= 0.002 + 4 * 0.00007  # 3 tokens in and 6 out at the most
    assert result.report["cost_usd"] == pytest.approx(llm.billed)
    assert result.report["paired_count"] + result.row("not_empty")["rate"]["cases"] > 0


@pytest.mark.slow
def test_an_unknown_model_is_unknown_until_it_is_given_a_price(project, llm):
    app = apps.LLM_APP.replace("gpt-4o", "our-own")
    project.start(apps.shop(app, evaluators="NotEmpty()", cases=20))
    report = project.run("--no-cache").report
    assert (report["verdict"], report["cost_usd"], report["cost_delta_x"]) == ("PASS", None, None)
    llm.reset()
    capped = project.run("--max-cost", 5)
    assert "`our-own` has no known price" in capped.report["reason"]
    assert len(llm.calls) <= 8
    llm.reset()
    priced = project.run("--max-cost", 5, "--prices", "our-own=1/2")
    assert priced.report["cost_usd"] == pytest.approx(llm.billed)


def test_a_call_past_the_meter_is_unknown_and_never_free(project, llm):
    app = """
import http.client, json, os
def model(question):
    body = json.dumps(dict(model="gpt-4o", messages=[dict(content=question)])).encode()
    connection = http.client.HTTPConnection(os.environ["OPENAI_BASE_URL"].split("/")[2])
    connection.putrequest("POST", "/v1/chat/completions")
    connection.putheader("Content-Length", len(body))
    connection.endheaders(body)
    return connection.getresponse().read().decode()
"""
    result = project.start(apps.shop(app, evaluators="NotEmpty()", cases=6)).run()
    assert result.report["cost_usd"] is None
    assert "Cost unknown" in result.out
    assert project.run("--max-cost", 5).verdict == "INCONCLUSIVE"


@pytest.mark.slow
def test_free_calls_leave_the_cost_known_and_embeddings_are_priced(project, llm):
    app = """
import anthropic, openai
gpt, claude = openai.OpenAI(), anthropic.Anthropic()
CALLS = [
    lambda q: gpt.moderations.create(model="omni-moderation-latest", input=q),
    lambda q: claude.messages.count_tokens(model="claude-haiku-4-5", messages=[dict(content=q)]),
    lambda q: gpt.embeddings.create(model="text-embedding-3-small", input=q),
]
def model(question):
    return str(CALLS[int(question[-1])](question))
"""
    report = project.start(apps.shop(app, evaluators="NotEmpty()", cases=3)).run().report
    assert (report["pass_rate"], len(llm.calls)) == (1, 9)
    assert report["cost_usd"] == pytest.approx(3 * 3 * 0.02 / 1e6)  # 3 runs of 3 tokens


def test_a_call_from_a_forked_child_works_and_is_unknown(project, llm):
    app = f"""{apps.LLM_APP}
import multiprocessing
direct = model
def model(question):
    child = multiprocessing.get_context("fork").Process(target=direct, args=[question])
    child.start(), child.join()
    return "" if child.exitcode else "answer"
"""
    result = project.start(apps.shop(app, evaluators="NotEmpty()", cases=1)).run("--workers", 1)
    assert (result.report["pass_rate"], result.report["cost_usd"], len(llm.calls)) == (1, None, 6)


def test_a_server_that_rejects_stream_options_still_gets_its_request(project, llm):
    app = """
import openai
def model(question):
    chat = dict(model="gpt-4o", messages=[dict(content=question)], stream=True)
    stream = openai.OpenAI().chat.completions.create(**chat)
    return "".join(chunk.choices[0].delta.content for chunk in stream)
"""
    llm.refuse = lambda request, _: Reply(400, {}) if "stream_options" in request.body else None
    report = project.start(apps.shop(app, evaluators="NotEmpty()", cases=2)).run().report
    assert (report["pass_rate"], report["cost_usd"]) == (1, None)
