"""Clients that do not use httpx get the same metering, limits, outages and replay."""

import time

import pytest

from tests.support import apps
from tests.support.server import Reply, serve

FORGIVING = """
def model(question):
    try:
        return ask(open("prompt.txt").read() + question)
    except Exception:
        return "Sorry"
"""
REQUESTS = """
import json, os, requests
def ask(text):
    body = dict(model="gpt-4o", messages=[dict(role="user", content=text)], stream=STREAM)
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    reply = requests.post(url, json=body, stream=STREAM, timeout=30)
    reply.raise_for_status()
    if not STREAM:
        return reply.json()["choices"][0]["message"]["content"]
    events = [json.loads(line[5:]) for line in reply.iter_lines() if line.startswith(b"data: {")]
    return "".join(event["choices"][0]["delta"]["content"] for event in events)
"""
BOTO = """
import boto3, botocore.config, json, os
client = boto3.client(
    "bedrock-runtime", "us-east-1", endpoint_url=os.environ["BEDROCK"], aws_access_key_id="AKIDSTANDIN",
    aws_secret_access_key="stand-in", config=botocore.config.Config(retries={"total_max_attempts": 1}),
)
MODEL = "anthropic.claude-3-haiku-20240307-v1:0"
def ask(text):
    if INVOKE:
        body = json.dumps(dict(messages=[dict(role="user", content=text)]))
        return json.load(client.invoke_model(modelId=MODEL, body=body)["body"])["content"][0]["text"]
    reply = client.converse(modelId=MODEL, messages=[dict(role="user", content=[dict(text=text)])])
    return reply["output"]["message"]["content"][0]["text"]
"""


def shop(project, app):
    files = apps.shop(app + FORGIVING, evaluators='Contains(["Answer"]), NotEmpty()', cases=6)
    return project.start(files).write({"prompt.txt": "Reworded: "})


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.slow
def test_requests(project, llm, stream):
    llm.latency = 0.02
    report = shop(project, f"STREAM = {stream}{REQUESTS}").run("--max-requests", 2).report
    assert (report["pass_rate"], len(llm.calls), llm.peak) == (1, 36, 2)
    assert report["cost_usd"] == pytest.approx(llm.billed)
    assert (project.run().report["pass_rate"], len(llm.calls)) == (1, 36)
    llm.refuse = lambda *_: Reply(401, {"error": {"message": "No such key"}})
    assert project.run("--no-cache").verdict == "INCONCLUSIVE"


@pytest.mark.slow
@pytest.mark.parametrize("invoke", [False, True])
def test_boto3(project, invoke):
    seen, down = [], []

    def bedrock(request):
        seen.append(request)
        if down:
            return Reply(503, {"message": "Down"})
        content = [{"text": "Answer"}]
        if invoke:
            return Reply(
                200, {"content": content, "usage": {"input_tokens": 100, "output_tokens": 20}}
            )
        usage = {"inputTokens": 100, "outputTokens": 20, "totalTokens": 120}
        return Reply(200, {"output": {"message": {"content": content}}, "usage": usage})

    with serve(bedrock) as url:
        project.env |= {"BEDROCK": url, "AWS_EC2_METADATA_DISABLED": "true"}
        report = shop(project, f"INVOKE = {invoke}{BOTO}").run().report
        assert (report["pass_rate"], len(seen)) == (1, 36)
        assert report["cost_usd"] == pytest.approx(36 * (100 * 0.25 + 20 * 1.25) / 1e6)
        time.sleep(1)  # so that every signature differs
        assert (project.run().report["pass_rate"], len(seen)) == (1, 36)
        down.append(True)
        assert project.run("--no-cache").verdict == "INCONCLUSIVE"
