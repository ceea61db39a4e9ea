"""What a provider's reply says: whether the call failed, whose fault that is, and when to ask."""

from __future__ import annotations

import contextlib
import datetime
import email.utils
import re
import time
from collections.abc import Mapping
from typing import NamedTuple

from .streams import parts
from .wire import Reply

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_BAD_REQUEST = {400, 404, 405, 413, 414, 415, 422}
# Anthropic and Gemini answer these with a 400, though no request would have been right.
_ACCOUNT = re.compile(
    r"credit balance|insufficient[_ ](quota|credit|funds|balance)|billing|usage limits?"
    r"|spend(ing)? limit|budget has been exceeded|API[_ ]key|organization has been disabled",
    re.IGNORECASE,
)
# And these come with a 403, a 429 or inside a 200, though the request is at fault.
_REQUEST = re.compile(
    r"model_not_found|context_length_exceeded|invalid_prompt|content_filter"
    r"|request too large|validationException",
    re.IGNORECASE,
)
_BEDROCK_EXCEPTION = b":message-type\x07\x00\x09exception"  # a header in AWS's binary event stream


class CallFailure(NamedTuple):
    text: str
    outage: bool  # the provider's or the account's fault; else it has refused this request
    late: bool = False  # the client gave up waiting


def failure_of(model: str, reply: Reply) -> CallFailure | None:
    status, error = reply.status, _error_within(reply) if reply.status < 300 else None
    if status < 400 and error is None:
        return None
    said = reply.content[:2000].decode(errors="replace") if error is None else str(error)[:2000]
    code = error.get("code") if isinstance(error, dict) else None
    meant = code if isinstance(code, int) else status
    named = _REQUEST.search(said) or (meant == 200 and "invalid_request_error" in said)
    refused = bool(named) if meant in (200, 403, 429) else meant in _BAD_REQUEST
    outage = not refused or (meant != 429 and bool(_ACCOUNT.search(said)))
    how = f"HTTP {status}" if error is None else f"with an error in an HTTP {status}"
    return CallFailure(f"{model} answered {how}: {said}", outage)


def _error_within(reply: Reply) -> object | None:
    """Gateways and streams have sent their 200 before they know how the call ends."""
    content, kind = reply.content, reply.headers.get("content-type", "")
    if not content or "text/html" in kind:
        return content[:200] or "an empty reply"
    if (start := content.find(_BEDROCK_EXCEPTION)) >= 0:
        return re.sub(rb"[^ -~]+", b" ", content[max(0, start - 120) :]).decode()
    if b"error" not in content and b"failed" not in content:
        return None
    for part in parts(reply):
        choices = part.get("choices") if isinstance(part.get("choices"), list) else []
        for scope in (part, part.get("response"), *(choices or ())):
            if not isinstance(scope, dict):
                continue
            ended = (scope.get("type"), scope.get("finish_reason"), scope.get("status"))
            if scope.get("error") or "error" in ended or "failed" in ended:
                return scope.get("error") or scope.get("message") or "no cause given"
    return None


def retry_after(headers: Mapping[str, str]) -> float | None:
    with contextlib.suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with contextlib.suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with contextlib.suppress(KeyError, ValueError):
        return email.utils.parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return None


def pause_asked(headers: Mapping[str, str]) -> float:
    """Seconds until a rate limit that this reply has all but used up is back."""
    pauses = [0.0]
    for name in (name for name in headers if "ratelimit" in name and "remaining" in name):
        with contextlib.suppress(KeyError, ValueError):
            limit = float(headers.get(name.replace("remaining", "limit"), 0))
            if 0 <= float(headers[name]) <= limit / 100:
                pauses.append(_seconds_until(headers[name.replace("remaining", "reset")]))
    return max(pauses)


def _seconds_until(reset: str) -> float:
    """OpenAI writes a span such as 1m30s, and Anthropic a date."""
    if spans := re.findall(r"([\d.]+)(ms|s|m|h)", reset):
        return sum(float(number) * _SECONDS[unit] for number, unit in spans)
    return datetime.datetime.fromisoformat(reset.replace("Z", "+00:00")).timestamp() - time.time()
