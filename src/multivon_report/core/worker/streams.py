"""Splits a reply into its JSON objects, however the provider frames them."""

from __future__ import annotations

import base64
import contextlib
import json
import re
import struct
from collections.abc import Iterator
from typing import Any

from .wire import Reply, json_object

_EVENT_END = re.compile(rb"(?<=\n\n)|(?<=\r\n\r\n)")
# An AWS message opens with its own length, its headers' length and a checksum. Another ends it.
_AWS_OPENING = struct.Struct(">II4x")
_AWS_CHECKSUM_BYTES = 4


def parts(reply: Reply) -> Iterator[dict[str, Any]]:
    """The reply's one object, or each event of a stream."""
    kind, content = reply.headers.get("content-type", ""), reply.content
    if "text/event-stream" in kind:
        return map(_event_data, _EVENT_END.split(content))
    if "amazon.eventstream" in kind:
        return _aws_events(content)
    if content.lstrip().startswith(b"["):  # Gemini's stream, unless events are asked for
        return _array_items(content)
    return map(json_object, content.splitlines() if "ndjson" in kind else [content])


def without_usage_event(stream: bytes) -> bytes:
    """It has no choices, and code that did not ask for it would trip over that."""
    events = _EVENT_END.split(stream)
    return b"".join(
        event
        for event in events
        if not (data := _event_data(event)).get("usage") or data.get("choices")
    )


def _event_data(event: bytes) -> dict[str, Any]:
    lines = event.splitlines()
    data = json_object(b"".join(line[5:] for line in lines if line.startswith(b"data:")))
    return {"type": "error", **data} if b"event: error" in lines else data


def _array_items(content: bytes) -> Iterator[dict[str, Any]]:
    with contextlib.suppress(ValueError, RecursionError):
        yield from (item for item in json.loads(content) if isinstance(item, dict))


def _aws_events(stream: bytes) -> Iterator[dict[str, Any]]:
    start = 0
    while start + _AWS_OPENING.size <= len(stream):
        length, headers_length = _AWS_OPENING.unpack_from(stream, start)
        if length < _AWS_OPENING.size:
            return
        payload = start + _AWS_OPENING.size + headers_length
        start += length
        event = json_object(stream[payload : start - _AWS_CHECKSUM_BYTES])
        with contextlib.suppress(KeyError, TypeError, ValueError):
            event = json_object(base64.b64decode(event["bytes"]))  # the model's own event
        yield event
