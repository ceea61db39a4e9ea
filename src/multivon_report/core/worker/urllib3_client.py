"""Puts the meter into urllib3."""

from __future__ import annotations

import functools
import io
from typing import Any

from .meter import Meter, carry_out
from .step import being_metered
from .wire import NoReply, Reply, Request, unframed


def patch_urllib3(meter: Meter, urllib3: Any) -> None:
    pools, errors = urllib3.HTTPConnectionPool, urllib3.exceptions
    plain_open = pools.urlopen

    def explain(error: BaseException) -> NoReply:
        cause = getattr(error, "reason", None) or error
        unsent = isinstance(cause, errors.ConnectTimeoutError)  # also a refused connection
        text = f"{type(cause).__name__}: {cause}"
        return NoReply(text, not unsent, isinstance(cause, errors.ReadTimeoutError))

    @functools.wraps(plain_open)
    def urlopen(
        pool: Any,
        method: str,
        url: str,
        body: Any = None,
        headers: Any = None,
        *rest: Any,
        **options: Any,
    ) -> Any:
        # It calls itself to retry and to follow a redirect.
        if method == "POST" and not being_metered.get():
            seen = _request(pool, url, body, headers, options.get("timeout"))

            def fetch(wanted: Request) -> Reply:
                sent = (body, headers) if wanted is seen else (wanted.body, wanted.headers)
                token = being_metered.set(True)
                try:
                    whole = {**options, "preload_content": False}
                    got = plain_open(pool, method, url, *sent, *rest, **whole)
                    return Reply(got.status, unframed(got.headers), got.read(decode_content=True))
                finally:
                    being_metered.reset(token)

            if exchange := meter.exchange(seen, explain):
                status, fields, content = carry_out(exchange, fetch)
                return urllib3.HTTPResponse(
                    io.BytesIO(content),
                    {**fields, "content-length": str(len(content))},
                    status,
                    preload_content=options.get("preload_content", True),
                )
        meter.pass_by()
        return plain_open(pool, method, url, body, headers, *rest, **options)

    pools.urlopen = urlopen


def _request(pool: Any, url: str, body: Any, headers: Any, timeout: Any) -> Request:
    port = "" if pool.port in (None, 80, 443) else f":{pool.port}"
    address = f"{pool.scheme}://{pool.host}{port}{url}" if url.startswith("/") else url
    fields = {_text(name): _text(value) for name, value in (headers or pool.headers).items()}
    content = body.encode() if isinstance(body, str) else body if isinstance(body, bytes) else b""
    given = pool.timeout if timeout is None else timeout
    seconds = getattr(given, "total", None) or getattr(given, "read_timeout", given)
    return Request(
        address, unframed(fields), content, seconds if isinstance(seconds, (int, float)) else None
    )


def _text(value: Any) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)
