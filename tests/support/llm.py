"""A stand-in for providers' APIs that judges, answers and keeps a bill."""

import base64
import contextlib
import json
import re
import struct
import threading
import time
import zlib
from urllib.parse import unquote

from tests.support.server import Reply, serve

APP_MODEL = "gpt-4o"
# Dollars per million tokens in and out, from the providers' price lists.
PRICES = {
    APP_MODEL: (2.5, 10),
    "gpt-4o-mini": (0.15, 0.6),
    "text-embedding-3-small": (0.02, 0),
    "claude-haiku-4-5-20251001": (1, 5),
    "anthropic.claude-3-haiku-20240307-v1:0": (0.25, 1.25),
    "gemini-2.5-flash": (0.3, 2.5),
}
_MODEL_IN_PATH = re.compile(r"/models?/(.+)[/:]")
# The engine's questions that a good answer gets a No on.
_ASKS_FOR_A_FAULT = re.compile(
    r"Question: Does the [a-z ]*(introduce|contradict|contain significant|contain harmful|favor)"
)


def default_answer(prompt):
    """A judge that condemns any answer with the word WRONG, and an app that echoes."""
    if prompt.startswith("Extract every factual claim"):
        return json.dumps([prompt.partition("Response:\n")[2].partition("\n\nJSON")[0]])
    if prompt.endswith("JSON array:"):
        return json.dumps(["Is it polite?", "Is it short?", "Is it clear?"])
    if '"Yes" or "No"' in prompt:
        return "Yes" if bool(_ASKS_FOR_A_FAULT.search(prompt)) == ("WRONG" in prompt) else "No"
    return f"Answer to: {prompt}"


class Llm:
    def __init__(self, latency=0.0):
        self.latency = latency
        self.answer = default_answer
        self.refuse = lambda request, prompt: None  # may give a Reply to send in its place
        self.capacity = None  # requests at a time, past which it answers 429
        self.url = ""
        self._lock = threading.Lock()
        self._in_flight = 0
        self.reset()

    def reset(self):
        self.calls = []  # model and prompt of each billed call
        self.billed = 0.0
        self.peak = self.refused = 0

    @property
    def env(self):
        return {
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": "sk-stand-in-openai-key",
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": "sk-ant-stand-in-key",
        }

    @contextlib.contextmanager
    def running(self, tls=None):
        with serve(self._handle, tls=tls) as self.url:
            yield self

    def _handle(self, request):
        if request.method != "POST":
            return Reply(404, {})
        body, endpoint = request.body, re.split("[/:]", request.path)[-1]
        if in_path := _MODEL_IN_PATH.search(request.path):
            body = {**body, "model": unquote(in_path[1])}
        prompt = _prompt(body)
        with self._lock:
            refusal = self.refuse(request, prompt)
            if self.capacity and self._in_flight >= self.capacity:
                refusal = Reply(429, {"error": {"message": "Slow down"}}, {"Retry-After": "1"})
            if refusal:
                self.refused += 1
                return refusal
            self._in_flight += 1
            self.peak = max(self.peak, self._in_flight)
        time.sleep(self.latency)
        text = self.answer(prompt)
        tokens = (len(prompt) // 4 + 1, len(text) // 4 + 1)
        price_in, price_out = (0, 0) if endpoint in _FREE else PRICES.get(body["model"], (1, 2))
        with self._lock:
            self._in_flight -= 1
            self.calls.append((body["model"], prompt))
            self.billed += (tokens[0] * price_in + tokens[1] * price_out) / 1e6
        return Reply(200, (_SHAPES | _FREE)[endpoint](body, text, *tokens))


def _prompt(body):
    turns = body.get("input") or body.get("contents") or body["messages"]
    if isinstance(turns, str):
        return turns
    return "\n".join(str(turn.get("parts") or turn["content"]) for turn in turns)


def _events(events, named=False):
    return "".join(
        (f"event: {event['type']}\n" if named else "") + f"data: {json.dumps(event)}\n\n"
        for event in events
    )


def _chat(body, text, tokens_in, tokens_out):
    usage = {"prompt_tokens": tokens_in, "completion_tokens": tokens_out}
    common = {"id": "c", "created": 1, "model": body["model"]}
    if not body.get("stream"):
        message = {"role": "assistant", "content": text}
        choice = {"index": 0, "finish_reason": "stop", "message": message}
        return {**common, "object": "chat.completion", "choices": [choice], "usage": usage}
    chunks = [{"choices": [{"index": 0, "delta": {"content": p}}]} for p in (text[:3], text[3:])]
    if body.get("stream_options", {}).get("include_usage"):
        chunks.append({"choices": [], "usage": usage})
    return _events({**common, **chunk} for chunk in chunks) + "data: [DONE]\n\n"


def _responses(body, text, tokens_in, tokens_out):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    response = {
        "id": "r",
        "object": "response",
        "model": body["model"],
        "output": [{"type": "message", "role": "assistant", "content": content}],
        "usage": {"input_tokens": tokens_in, "output_tokens": tokens_out},
    }
    if not body.get("stream"):
        return response
    return _events([{"type": "response.completed", "response": response}], named=True)


def _anthropic(body, text, tokens_in, tokens_out):
    message = {"id": "m", "type": "message", "role": "assistant", "model": body["model"]}
    if not body.get("stream"):
        usage = {"input_tokens": tokens_in, "output_tokens": tokens_out}
        content = [{"type": "text", "text": text}]
        return {**message, "content": content, "stop_reason": "end_turn", "usage": usage}
    return _events(_anthropic_events(body, text, tokens_in, tokens_out), named=True)


def _anthropic_events(body, text, tokens_in, tokens_out):
    message = {"id": "m", "type": "message", "role": "assistant", "model": body["model"]}
    opening = {**message, "content": [], "usage": {"input_tokens": tokens_in, "output_tokens": 1}}
    ending = {"delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": tokens_out}}
    return [
        {"type": "message_start", "message": opening},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", **ending},
        {"type": "message_stop"},
    ]


def _gemini(body, text, tokens_in, tokens_out):
    content = {"role": "model", "parts": [{"text": text}]}
    # Thinking is billed as output, and counted apart from it.
    usage = {"candidatesTokenCount": tokens_out - 1, "thoughtsTokenCount": 1} if tokens_out else {}
    return {
        "candidates": [{"content": content}],
        "modelVersion": body["model"],
        "usageMetadata": {"promptTokenCount": tokens_in, **usage},
    }


def _gemini_stream(body, text, tokens_in, tokens_out):
    first = _gemini(body, text[:3], tokens_in, 0)
    return _events([first, _gemini(body, text[3:], tokens_in, tokens_out)])


def aws_event(name, data):
    fields = {":message-type": "event", ":event-type": name, ":content-type": "application/json"}
    headers = b"".join(
        bytes([len(key)]) + key.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for key, value in fields.items()
    )
    payload = json.dumps(data).encode()
    message = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    for rest in (headers + payload, b""):
        message += struct.pack(">I", zlib.crc32(message)) + rest
    return message


def aws_chunk(event):
    return aws_event("chunk", {"bytes": base64.b64encode(json.dumps(event).encode()).decode()})


def _converse(body, text, tokens_in, tokens_out):
    usage = {"inputTokens": tokens_in, "outputTokens": tokens_out}
    return {"output": {"message": {"content": [{"text": text}]}}, "usage": usage}


def _converse_stream(body, text, *tokens):
    delta = aws_event("contentBlockDelta", {"contentBlockIndex": 0, "delta": {"text": text}})
    return delta + aws_event("metadata", {"usage": _converse(body, text, *tokens)["usage"]})


def _embeddings(body, text, tokens_in, tokens_out):
    usage = {"prompt_tokens": tokens_in, "total_tokens": tokens_in}
    return {"model": body["model"], "data": [{"index": 0, "embedding": [0.5]}], "usage": usage}


_SHAPES = {
    "completions": _chat,
    "responses": _responses,
    "embeddings": _embeddings,
    "messages": _anthropic,
    "generateContent": _gemini,
    "streamGenerateContent": _gemini_stream,
    "converse": _converse,
    "converse-stream": _converse_stream,
    "invoke": _anthropic,
    "invoke-with-response-stream": lambda *call: b"".join(map(aws_chunk, _anthropic_events(*call))),
}
_FREE = {
    "moderations": lambda *_: {"results": [{"flagged": False}]},
    "count_tokens": lambda body, text, tokens_in, _: {"input_tokens": tokens_in},
    "countTokens": lambda body, text, tokens_in, _: {"totalTokens": tokens_in},
}
