"""From a provider's reply to its tokens and its price."""

import json

import pytest

from multivon_report.core.model.settings import Price
from multivon_report.core.runner.traffic.prices import price_call
from multivon_report.core.worker.billing import billing
from multivon_report.core.worker.wire import Reply
from tests.support.llm import aws_chunk, aws_event
from tests.support.server import encoded

LOOPBACK, COMPANY = "http://127.0.0.1:4000", "https://llm.example.com"
CHAT = "/v1/chat/completions"
USAGE = {"prompt_tokens": 1000, "completion_tokens": 100}


def priced(path, model, body, host=LOOPBACK, headers=None, prices=None):
    kind, content = encoded(body)
    reply = Reply(200, {"content-type": kind, **(headers or {})}, content)
    return price_call(host, path, model, billing(reply), prices or {})


def dollars(price_in, price_out=0):
    return pytest.approx((1000 * price_in + 100 * price_out) / 1e6)


@pytest.mark.parametrize("host", [LOOPBACK, COMPANY])
@pytest.mark.parametrize(
    ("asked", "served", "price"),
    [
        ("gpt-4o", None, (2.5, 10)),
        ("openai/gpt-4o", None, (2.5, 10)),
        ("openrouter/openai/gpt-4o", None, (2.5, 10)),
        ("prod", "gpt-4o-2024-08-06", (2.5, 10)),
        ("gpt-4o", "gpt-4o-mini", (0.15, 0.6)),
        ("anthropic/claude-haiku-4-5", None, (1, 5)),
        ("bedrock/anthropic.claude-3-haiku-20240307-v1:0", None, (0.25, 1.25)),
        ("gemini/gemini-2.5-flash", None, (0.3, 2.5)),
    ],
)
def test_a_closed_model_has_its_list_price_behind_any_gateway(host, asked, served, price):
    usage = priced(CHAT, asked, {"model": served or asked, "usage": USAGE}, host)
    assert usage.usd == dollars(*price)


@pytest.mark.parametrize("host", [LOOPBACK, COMPANY])
@pytest.mark.parametrize(
    "model",
    [
        *("llama3.1", "llama3.1:8b", "qwen2.5", "mistral", "mistral-nemo", "gemma2", "command-r"),
        *("gpt-oss:20b", "openai/gpt-oss-20b", "deepseek-r1", "google/gemma-3", "mixtral-8x7b"),
    ],
)
def test_a_model_that_may_be_local_has_tokens_and_only_the_price_it_is_given(host, model):
    reply = {"model": model, "usage": USAGE}
    assert priced(CHAT, model, reply, host) == (1, None, 1000, 100)
    assert priced(CHAT, "gpt-4o", reply, host).usd is None
    assert priced(CHAT, model, reply, host, prices={model: Price(1, 2)}).usd == dollars(1, 2)


def test_an_open_model_has_a_price_at_its_sellers_address():
    usage = priced(CHAT, "mistral-nemo", {"usage": USAGE}, "https://api.mistral.ai")
    assert usage.usd == dollars(0.15, 0.15)


@pytest.mark.parametrize(
    ("path", "model", "body"),
    [
        ("/v1/moderations", "(unnamed)", {"results": []}),
        ("/v1/moderations", "omni-moderation-latest", {"usage": {"total_tokens": 9}}),
        ("/v1/messages/count_tokens", "claude-haiku-4-5", {"input_tokens": 9}),
        ("/v1/publishers/anthropic/models/count-tokens:rawPredict", "claude", {"input_tokens": 9}),
        ("/v1beta/models/gemini-2.5-flash:countTokens", "gemini-2.5-flash", {"totalTokens": 9}),
    ],
)
def test_free_calls(path, model, body):
    assert priced(path, model, body).usd == 0


def test_embeddings():
    usage = {"usage": {"total_tokens": 1000}}
    assert priced("/v1/embeddings", "openai/text-embedding-3-small", usage).usd == dollars(0.02)
    titan, counted = "amazon.titan-embed-text-v2:0", {"x-amzn-bedrock-input-token-count": "1000"}
    assert priced(f"/model/{titan}/invoke", titan, {}, headers=counted).usd == dollars(0.02)
    billed = {"meta": {"billed_units": {"input_tokens": 1000}}}
    assert priced("/v2/embed", "embed-v4.0", billed, "https://api.cohere.com").usd == dollars(0.12)


def test_ollamas_own_stream_has_tokens():
    lines = [{"message": {"content": "Hi"}}, {"prompt_eval_count": 1000, "eval_count": 100}]
    content = "\n".join(map(json.dumps, lines)).encode()
    reply = Reply(200, {"content-type": "application/x-ndjson"}, content)
    assert price_call(LOOPBACK, "/api/chat", "mistral", billing(reply), {}) == (1, None, 1000, 100)


def test_a_gemini_stream_that_is_one_array():
    counts = [{"promptTokenCount": 1000}, {"promptTokenCount": 1000, "candidatesTokenCount": 100}]
    stream = [{"usageMetadata": count} for count in counts]
    path = "/v1beta/models/gemini-2.5-flash:streamGenerateContent"
    assert priced(path, "gemini-2.5-flash", stream).usd == dollars(0.3, 2.5)
    assert priced(path, "gemini-2.5-flash", [{"usageMetadata": {}}]).usd is None


def test_a_bedrock_stream_of_any_model_is_counted_by_its_last_event():
    metrics = {"inputTokenCount": 1000, "outputTokenCount": 100}
    stream = aws_chunk({"text": "Hi"}) + aws_chunk({"amazon-bedrock-invocationMetrics": metrics})
    usage = priced("/model/m/invoke-with-response-stream", "m", stream)
    assert usage == (1, None, 1000, 100)


@pytest.mark.parametrize("stream", [b"\0" * 40, b"\xff" * 40, aws_event("metadata", {})[:-9]])
def test_a_damaged_bedrock_stream_has_no_price(stream):
    model = "anthropic.claude-3-haiku-20240307-v1:0"
    assert priced(f"/model/{model}/converse-stream", model, stream).usd is None
