"""A request and its reply, whichever HTTP library carries them."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

# They describe the bytes as they travelled, and we hand on decoded or edited ones.
_FRAMING_HEADERS = ("content-length", "content-encoding", "transfer-encoding")


class Request(NamedTuple):
    """A POST. Header names are in lower case."""

    url: str
    headers: Mapping[str, str]
    body: bytes  # empty if it is a stream or a form
    timeout: float | None = None  # seconds that the client waits for the reply
    direct: bool = True  # no code of the app's comes between here and the network


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    content: bytes


class NoReply(NamedTuple):
    """What a library makes of an exception from its send."""

    text: str
    arrived: bool  # whether the provider may have seen the request
    timed_out: bool = False


def unframed(headers: Mapping[str, str]) -> dict[str, str]:
    return {name.lower(): v for name, v in headers.items() if name.lower() not in _FRAMING_HEADERS}


def unsigned(headers: Mapping[str, str]) -> Mapping[str, str]:
    """With the access key's id in place of AWS's signature, which differs by the second."""
    signed = re.match(r"AWS4-\S+ Credential=([^/]+)", headers.get("authorization", ""))
    return {**headers, "authorization": signed[1]} if signed else headers


def json_object(raw: bytes) -> dict[str, Any]:
    with contextlib.suppress(ValueError, RecursionError):
        if isinstance(parsed := json.loads(raw), dict):
            return parsed
    return {}
