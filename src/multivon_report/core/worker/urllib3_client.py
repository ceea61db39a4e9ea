"""Puts the meter into urllib3."""

from __future__ import annotations

import functools
import io
from typing import Any

from .meter import Meter, carry_out
from .wire import NoReply, Reply, Request, address, body_bytes, unframed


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
        if method == "POST":
            seen = _request(pool, url, body, headers, options.get("timeout"))

            def fetch(wanted: Request) -> Reply:
                sent = (body, headers) if wanted is seen else (wanted.body, wanted.headers)
                whole = {**options, "preload_content": False}
                got = plain_open(pool, method, url, *sent, *rest, **whole)
                return Reply(got.status, unframed(got.headers), got.read(decode_content=True))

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
    given = pool.timeout if timeout is None else timeout
    seconds = getattr(given, "total", None) or getattr(given, "read_timeout", given)
    return Request(
        address(pool.scheme, pool.host, pool.port, url),
        unframed(headers or pool.headers),
        body_bytes(body),
        seconds if isinstance(seconds, (int, float)) else None,
    )
