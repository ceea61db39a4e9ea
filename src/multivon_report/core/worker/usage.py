"""The shapes of providers' requests and replies."""

from __future__ import annotations

import contextlib
import email.utils
import json
import re
import time
from typing import Any

_GOOGLE_MODEL = re.compile(r"/models/([^/:]+):(?:stream)?generateContent", re.IGNORECASE)
_EVENT_END = re.compile(rb"(?<=\n\n)|(?<=\r\n\r\n)")


def json_object(raw: bytes) -> dict[str, Any]:
    with contextlib.suppress(ValueError, RecursionError):
        if isinstance(parsed := json.loads(raw), dict):
            return parsed
    return {}


def requested_model(path: str, body: dict[str, Any]) -> str | None:
    """None for a request that is not a model call."""
    if match := _GOOGLE_MODEL.search(path):
        return match[1]
    model = body.get("model")
    return model if isinstance(model, str) and not path.endswith("count_tokens") else None


def hides_usage(path: str, body: dict[str, Any]) -> bool:
    """An OpenAI-style stream tells its usage only when asked."""
    asked = (body.get("stream_options") or {}).get("include_usage")
    return path.endswith("completions") and bool(body.get("stream")) and not asked


def asking_for_usage(body: dict[str, Any]) -> bytes:
    options = {**(body.get("stream_options") or {}), "include_usage": True}
    return json.dumps({**body, "stream_options": options}).encode()


def _event_data(event: bytes) -> dict[str, Any]:
    return json_object(b"".join(ln[5:] for ln in event.splitlines() if ln.startswith(b"data:")))


def without_usage_event(stream: bytes) -> bytes:
    """It has no choices, and code that did not ask for it would trip over that."""
    events = _EVENT_END.split(stream)
    return b"".join(
        event
        for event in events
        if not (data := _event_data(event)).get("usage") or data.get("choices")
    )


def billing(content: bytes, content_type: str) -> dict[str, Any]:
    """The fields of a reply that decide its price, gathered over all events of a stream."""
    streamed = "text/event-stream" in content_type
    parts = map(_event_data, _EVENT_END.split(content)) if streamed else [json_object(content)]
    found: dict[str, Any] = {}
    for part in parts:
        for scope in (part, part.get("message"), part.get("response")):
            if not isinstance(scope, dict):
                continue
            for key in ("model", "modelVersion", "usage", "usageMetadata"):
                if isinstance(value := scope.get(key), dict):
                    counted = {name: item for name, item in value.items() if item is not None}
                    found[key] = {**found.get(key, {}), **counted}
                elif value and key.startswith("model"):
                    found[key] = str(value)
    return found


def retry_after(headers: Any) -> float | None:
    with contextlib.suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with contextlib.suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with contextlib.suppress(KeyError, ValueError):
        return email.utils.parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return None
