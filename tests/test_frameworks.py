"""The real frameworks, from a virtualenv of their own, against the stand-in."""

import pytest

from tests.support.clients import CHAT, check_client, check_own_errors
from tests.support.tools import TOOLS, need

AIOHTTP = """
import aiohttp
async def plain(text):
    async with aiohttp.ClientSession(os.environ["STAND_IN"], raise_for_status=True) as session:
        async with session.post("/v1/chat/completions", json=chat(text)) as reply:
            return whole(await reply.json())
async def streamed(text):
    async with aiohttp.request("post", URL, data=json.dumps(chat(text, stream=True))) as reply:
        return joined([line async for line in reply.content])
WAYS = [plain, streamed]
"""
LANGCHAIN = """
from langchain_openai import ChatOpenAI
chat = ChatOpenAI(model="gpt-4o", max_retries=0)
async def later(text):
    return (await chat.ainvoke(text)).content
async def later_streamed(text):
    return "".join([chunk.content async for chunk in chat.astream(text)])
WAYS = [lambda text: chat.invoke(text).content, later, later_streamed]
"""
LITELLM = """
import litellm
litellm.telemetry = False
def asking(text, model="openai/gpt-4o"):
    return dict(model=model, messages=[dict(role="user", content=text)], max_retries=0)
async def later(text):
    return (await litellm.acompletion(**asking(text))).choices[0].message.content
async def later_claude(text):
    reply = await litellm.acompletion(**asking(text, "anthropic/claude-haiku-4-5-20251001"))
    return reply.choices[0].message.content
WAYS = [lambda text: litellm.completion(**asking(text)).choices[0].message.content, later, later_claude]
"""
AGENTS = """
import agents, openai
agents.set_default_openai_client(openai.AsyncOpenAI(max_retries=0), use_for_tracing=False)
agent = agents.Agent(name="shop", instructions="Be brief.", model="gpt-4o")
async def run(text):
    return (await agents.Runner.run(agent, text)).final_output
WAYS = [run]
"""
GENAI = """
import os
from google import genai
client = genai.Client(api_key="stand-in-key", http_options=dict(base_url=os.environ["STAND_IN"]))
assert client._api_client._use_aiohttp()
def asking(text):
    return dict(model="gemini-2.5-flash", contents=text)
async def later(text):
    return (await client.aio.models.generate_content(**asking(text))).text
async def later_streamed(text):
    stream = await client.aio.models.generate_content_stream(**asking(text))
    return "".join([chunk.text async for chunk in stream])
WAYS = [
    lambda text: client.models.generate_content(**asking(text)).text,
    lambda text: "".join(chunk.text for chunk in client.models.generate_content_stream(**asking(text))),
    later,
    later_streamed,
]
"""
APPS = {
    "aiohttp": CHAT + AIOHTTP,
    "langchain": LANGCHAIN,
    "litellm": LITELLM,
    "openai-agents": AGENTS,
    "google-genai": GENAI,
}


@pytest.fixture
def python():
    path = TOOLS / "clients" / "bin" / "python"
    need(path.exists(), "the clients that .ci/tools installs")
    return path


@pytest.mark.slow
@pytest.mark.parametrize("client", APPS)
def test_a_client_is_billed_limited_replayed_and_hides_no_outage(project, llm, python, client):
    check_client(project, llm, APPS[client], 8, "--python", python)


@pytest.mark.slow
def test_aiohttp_raises_what_it_would_without_us_and_each_is_an_outage(project, llm, python):
    app = """
import aiohttp
async def model(question):
    url = "http://127.0.0.1:9/v1/chat/completions" if question.endswith("0") else URL
    try:
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(0.5)) as session:
            await session.post(url, json=chat(question), raise_for_status=True)
    except Exception as error:
        print(question, type(error).__name__, file=open(os.environ["ERRORS"], "a"), flush=True)
    return "Sorry"
"""
    names = ("ClientConnectorError", "ClientResponseError", "TimeoutError")
    check_own_errors(project, llm, app, names, "--python", python)
