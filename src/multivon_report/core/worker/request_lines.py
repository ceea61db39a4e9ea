"""A model call as labelled lines, so that two can be compared in any provider's shape."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from typing import Any

from .endpoints import ModelCall
from .fingerprint import digest

_MOST_LINES, _LONGEST_LINE = 2000, 20_000
_MERE_WRAPPING = {"content", "contents", "text", "parts", "messages", "function"}
_RANDOM_IDS = {"id", "tool_call_id", "call_id", "tool_use_id", "toolUseId"}
_ENCODED_FILE = re.compile(r"[\w+/=-]{1000,}")


def request_lines(call: ModelCall) -> list[str]:
    host = re.sub(r":\d+$", "", call.host)  # a server that each side starts has its own port
    lines = _lines({"address": host + call.path, **call.body}, "")
    return list(itertools.islice(lines, _MOST_LINES))


def _lines(value: Any, label: str) -> Iterator[str]:
    if isinstance(value, dict):
        role = value.get("role")
        label = role if isinstance(role, str) else label
        for key, item in value.items():
            if key not in _RANDOM_IDS and key != "role" and (key, item) != ("type", "text"):
                bare = label and key in _MERE_WRAPPING
                yield from _lines(item, label if bare else f"{label}.{key}".lstrip("."))
    elif isinstance(value, list):
        for item in value:
            yield from _lines(item, label)
    else:
        for line in str(value).splitlines() or [""]:
            if len(line) > 1000:
                line = _ENCODED_FILE.sub(lambda file: f"[file {digest(file[0])[:8]}]", line)
            yield f"{label}: {line[:_LONGEST_LINE]}"
