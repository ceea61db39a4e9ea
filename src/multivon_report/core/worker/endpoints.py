"""Which requests are model calls, and what they ask."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from .wire import Request, json_object

# Gemini and Vertex, Bedrock, and Azure name the model in the address.
_MODEL_IN_PATH = re.compile(
    r"/(?:models|endpoints)/([^/:]+):(?:stream)?(?:generateContent|rawPredict|predict)$"
    r"|/models/([^/:]+):(?:(?:batch)?embedContents?|countTokens)$"
    r"|/model/(.+)/(?:invoke|invoke-with-response-stream|converse|converse-stream|count-tokens)$"
    r"|/deployments/([^/]+)/(?:chat/completions|completions|embeddings|audio/\w+|images/\w+)$",
    re.IGNORECASE,
)
_ALWAYS = re.compile(r"/(chat/completions|v1/(responses|moderations|audio/\w+|images/\w+))$")
# Other APIs have such paths too, so these must also name a model, and hold something to ask it.
_WITH_A_MODEL = re.compile(
    r"/(completions|messages|responses|embeddings|moderations|rerank|interactions"
    r"|messages/count_tokens|responses/input_tokens|(api|v\d)/(chat|generate|embed))$"
)
_COUNTING = re.compile(r"(count[-_]?tokens(:rawPredict)?|/input_tokens)$", re.IGNORECASE)
_QUESTION_FIELDS = {"messages", "message", "input", "prompt", "texts", "query", "contents"}
_NOT_CONTENT = {"model", "role", "type", "tools", "tool_choice", "response_format", "metadata"}
_CONTENT_FIELDS = {*_QUESTION_FIELDS, "system", "instructions", "systemInstruction", "inputText"}
_PUBLIC = re.compile(
    r"(^|\.)(api\.(openai|anthropic|groq|cohere|deepseek)\.com|api\.(mistral|x|fireworks)\.ai"
    r"|api\.together\.(xyz|ai)|openrouter\.ai|generativelanguage\.googleapis\.com"
    r"|bedrock-runtime\.[\w-]+\.amazonaws\.com)$"
)
_SERVER_SIDE_FIELDS = (
    *("previous_response_id", "previous_interaction_id", "conversation", "conversation_id"),
    *("background", "store", "container", "cachedContent", "prompt_id", "promptVariables"),
    *("mcp_servers", "web_search_options", "search_parameters", "data_sources", "plugins"),
    "connectors",
)
_SERVER_SIDE_MODEL = re.compile(r"search|sonar|:online|compound|@preset/|:prompt/")


class ModelCall(NamedTuple):
    host: str
    path: str
    model: str
    body: dict[str, Any]

    @property
    def texts(self) -> list[str]:
        """What it puts to the model, whichever provider's shape it has."""
        return list(_texts({k: v for k, v in self.body.items() if k in _CONTENT_FIELDS}))

    @property
    def kind(self) -> str:
        """Only a call of the same kind can stand in for one that failed."""
        return kind_of(self.path)


def kind_of(path: str) -> str:
    if _COUNTING.search(path):
        return "count"
    found = re.search("embed|moderation|rerank|audio|images", path, re.IGNORECASE)
    return found[0].lower() if found else "text"


def model_call(request: Request) -> ModelCall | None:
    url = urlsplit(request.url)
    path = unquote(url.path).rstrip("/")
    in_path = _MODEL_IN_PATH.search(path)
    if not (in_path or _ALWAYS.search(path) or _WITH_A_MODEL.search(path)):
        return None
    body = json_object(request.body)
    named = body.get("model") if isinstance(body.get("model"), str) else None
    if not (in_path or _ALWAYS.search(path) or (named and _QUESTION_FIELDS & body.keys())):
        return None
    model = named or (next(filter(None, in_path.groups())) if in_path else "(unnamed)")
    return ModelCall(f"{url.scheme}://{url.netloc.rpartition('@')[2]}", path, model, body)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif isinstance(value, dict):
        yield from _texts([item for key, item in value.items() if key not in _NOT_CONTENT])


def asking_for_usage(call: ModelCall) -> bytes | None:
    """An OpenAI-style stream tells its usage only when asked. None if there is no need to."""
    options = call.body.get("stream_options") or {}
    hides = call.path.endswith("completions") and call.body.get("stream")
    if not hides or not isinstance(options, dict) or options.get("include_usage"):
        return None
    return json.dumps({**call.body, "stream_options": {**options, "include_usage": True}}).encode()


def is_public(url: str) -> bool:
    """Whether a public provider serves it, which no change to a repository can alter."""
    return bool(_PUBLIC.search(urlsplit(url).hostname or ""))


def has_server_side_effects(call: ModelCall) -> bool:
    """Whether the reply depends on more than the request, or the request does more than ask."""
    tools = call.body.get("tools")
    if not all(map(_runs_in_the_app, tools if isinstance(tools, list) else ())):
        return True
    stored_prompt = isinstance(call.body.get("prompt"), dict)
    named = _SERVER_SIDE_MODEL.search(call.model)
    return stored_prompt or bool(named) or any(map(call.body.get, _SERVER_SIDE_FIELDS))


def _runs_in_the_app(tool: Any) -> bool:
    if not isinstance(tool, dict):
        return False
    if "type" in tool:
        return tool["type"] in ("function", "custom")
    return bool({"name", "functionDeclarations", "function_declarations"} & tool.keys())
