"""A request and its reply, whichever HTTP library carries them."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Mapping
from contextvars import ContextVar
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


# The metered request that a library is sending now.
being_sent: ContextVar[Request | None] = ContextVar("multivon_report_being_sent", default=None)


def unframed(headers: Mapping[Any, Any]) -> dict[str, str]:
    fields = {_text(name).lower(): _text(value) for name, value in headers.items()}
    return {name: value for name, value in fields.items() if name not in _FRAMING_HEADERS}


def _text(value: Any) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)


def body_bytes(body: Any, encoding: str = "utf-8") -> bytes:
    """Empty for a stream or a form, which reading would use up."""
    if isinstance(body, str):
        return body.encode(encoding)
    return bytes(body) if isinstance(body, (bytes, bytearray, memoryview)) else b""


def address(scheme: str, host: str, port: int | None, target: str) -> str:
    """A target that is meant for a proxy is a whole address already."""
    host = f"[{host}]" if ":" in host and not host.startswith("[") else host
    usual = port in (None, 443 if scheme == "https" else 80)
    origin = f"{scheme}://{host}" if usual else f"{scheme}://{host}:{port}"
    return origin + target if target.startswith("/") else target


def unsigned(headers: Mapping[str, str]) -> Mapping[str, str]:
    """With the access key's id in place of AWS's signature, which differs by the second."""
    signed = re.match(r"AWS4-\S+ Credential=([^/]+)", headers.get("authorization", ""))
    return {**headers, "authorization": signed[1]} if signed else headers


def json_object(raw: bytes) -> dict[str, Any]:
    with contextlib.suppress(ValueError, RecursionError):
        if isinstance(parsed := json.loads(raw), dict):
            return parsed
    return {}
