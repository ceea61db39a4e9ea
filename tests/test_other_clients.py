"""Clients that do not use httpx get the same metering, limits, outages and replay."""

import ssl

import pytest
import trustme

from tests.support import apps
from tests.support.clients import CHAT, check_client, check_own_errors
from tests.support.llm import Llm
from tests.support.server import Reply

REQUESTS = """
import requests
WAYS = [
    lambda text: whole(requests.post(URL, json=chat(text), timeout=30).json()),
    lambda text: joined(requests.post(URL, json=chat(text, stream=True), stream=True).iter_lines()),
]
"""
STANDARD_LIBRARY = """
import http.client, urllib.request
def opened(body):
    return urllib.request.urlopen(URL, json.dumps(body).encode(), timeout=30)
def twice_on_one_connection(text):
    connection = http.client.HTTPConnection(URL.split("/")[2])
    connection.request("POST", "/v1/chat/completions", json.dumps(chat(text)))
    answer = whole(json.load(connection.getresponse()))
    connection.request("GET", "/health")
    assert connection.getresponse().status == 404
    return answer
WAYS = [
    lambda text: whole(json.load(opened(chat(text)))),
    lambda text: joined(opened(chat(text, stream=True))),
    twice_on_one_connection,
]
"""
BOTO = """
import boto3, botocore.config, json, os
client = boto3.client(
    "bedrock-runtime", "us-east-1", endpoint_url=os.environ["STAND_IN"], aws_access_key_id="AKIDSTANDIN",
    aws_secret_access_key="stand-in", config=botocore.config.Config(retries={"total_max_attempts": 1}),
)
MODEL = "anthropic.claude-3-haiku-20240307-v1:0"
def turn(text):
    return dict(modelId=MODEL, messages=[dict(role="user", content=[dict(text=text)])])
def native(text):
    return dict(modelId=MODEL, body=json.dumps(dict(messages=[dict(role="user", content=text)])))
def invoked_stream(text):
    stream = client.invoke_model_with_response_stream(**native(text))["body"]
    return "".join(json.loads(e["chunk"]["bytes"]).get("delta", {}).get("text", "") for e in stream)
WAYS = [
    lambda text: client.converse(**turn(text))["output"]["message"]["content"][0]["text"],
    lambda text: list(client.converse_stream(**turn(text))["stream"])[0]["contentBlockDelta"]["delta"]["text"],
    lambda text: json.load(client.invoke_model(**native(text))["body"])["content"][0]["text"],
    invoked_stream,
]
"""
APPS = {"requests": CHAT + REQUESTS, "urllib": CHAT + STANDARD_LIBRARY, "boto3": BOTO}


@pytest.mark.slow
@pytest.mark.parametrize("client", APPS)
def test_a_client_is_billed_limited_replayed_and_hides_no_outage(project, llm, client):
    check_client(project, llm, APPS[client], cases=8)


@pytest.mark.slow
def test_a_library_that_sends_through_another_is_metered_once(project, llm):
    app = """
import httpx, urllib.request
class OverUrllib(httpx.BaseTransport):
    def handle_request(self, request):
        return httpx.Response(200, content=urllib.request.urlopen(URL, request.content).read())
def model(question):
    client = httpx.Client(transport=OverUrllib())
    return whole(client.post("http://127.0.0.1:9/v1/chat/completions", json=chat(question)).json())
"""
    report = project.start(apps.shop(CHAT + app, evaluators="NotEmpty()", cases=2)).run().report
    assert sum(line["calls"] for line in report["spend"]["lines"]) == len(llm.calls) > 0
    assert report["cost_usd"] == pytest.approx(llm.billed)


@pytest.mark.slow
def test_urllib_raises_what_it_would_without_us_and_each_is_an_outage(project, llm):
    app = """
import urllib.request
def model(question):
    url = "http://127.0.0.1:9/v1/chat/completions" if question.endswith("0") else URL
    try:
        urllib.request.urlopen(url, json.dumps(chat(question)).encode(), timeout=0.5)
    except Exception as error:
        print(question, type(error).__name__, file=open(os.environ["ERRORS"], "a"), flush=True)
    return "Sorry"
"""
    check_own_errors(project, llm, app, ("URLError", "HTTPError", "TimeoutError"))


@pytest.mark.slow
def test_urllib_over_tls_waits_out_a_rate_limit(project):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(trusted := project.scratch / "ca.pem")
    app = CHAT + STANDARD_LIBRARY + "model = WAYS[0]"
    limits = [Reply(429, {}, {"Retry-After": "0.1"})]
    with Llm().running(tls) as llm:
        llm.refuse = lambda *_: limits.pop() if limits else None
        project.start(apps.shop(app, evaluators="NotEmpty()", cases=2))
        report = project.run(env={**llm.env, "SSL_CERT_FILE": str(trusted)}).report
    assert (report["pass_rate"], llm.refused) == (1, 1)
    assert report["cost_usd"] == pytest.approx(llm.billed)
