"""Puts the meter into each HTTP library."""

from __future__ import annotations

import contextlib
import datetime
import functools
from typing import Any

from .aiohttp_client import patch_aiohttp
from .meter import Meter, carry_out, carry_out_async
from .on_import import on_import
from .stdlib_client import patch_http_client
from .urllib3_client import patch_urllib3
from .wire import NoReply, Reply, Request, unframed

# Their aiohttp transports only carry a request, so its reply may be replayed.
_SDKS = ("litellm", "openai", "anthropic", "httpx_aiohttp")


def install(meter: Meter) -> None:
    # Today's SDKs send through httpx2; older ones, LiteLLM and Google's through httpx.
    for name in ("httpx2", "httpx"):
        on_import(name, functools.partial(_patch_httpx, meter))
    on_import("urllib3", functools.partial(patch_urllib3, meter))  # requests and boto3 use it
    on_import("aiohttp", functools.partial(patch_aiohttp, meter))
    on_import("http.client", functools.partial(patch_http_client, meter))  # urllib.request uses it


def _is_an_sdks_aiohttp(transport: type) -> bool:
    package = transport.__module__.partition(".")[0]
    return package in _SDKS and transport.__name__.endswith("AiohttpTransport")


def _patch_httpx(meter: Meter, http: Any) -> None:
    """Below auth flows and event hooks, so that we see the request as it leaves."""
    plain_send = http.Client._send_single_request
    plain_async_send = http.AsyncClient._send_single_request
    stock_transports = (http.HTTPTransport, http.AsyncHTTPTransport)

    def explain(error: BaseException) -> NoReply:
        unsent = (http.ConnectError, http.ConnectTimeout, http.PoolTimeout, http.LocalProtocolError)
        text = f"{type(error).__name__}: {error}"
        return NoReply(text, not isinstance(error, unsent), isinstance(error, http.ReadTimeout))

    def ours(client: Any, request: Any) -> Request:
        body = request.read() if isinstance(request.stream, http.ByteStream) else b""
        transport = type(client._transport_for_url(request.url))
        direct = transport in stock_transports or _is_an_sdks_aiohttp(transport)
        timeout = request.extensions.get("timeout", {}).get("read")
        return Request(str(request.url), unframed(request.headers), body, timeout, direct)

    def theirs(wanted: Request, seen: Request, original: Any) -> Any:
        if wanted is seen:
            return original
        options = {"headers": wanted.headers, "extensions": original.extensions}
        return http.Request("POST", original.url, content=wanted.body, **options)

    def response(reply: Reply, request: Any) -> Any:
        made = http.Response(reply.status, headers=reply.headers, content=reply.content)
        made.request, made.elapsed = request, datetime.timedelta()
        return made

    def send(client: Any, request: Any) -> Any:
        if request.method != "POST":
            meter.pass_by()
        elif exchange := meter.exchange(seen := ours(client, request), explain):

            def fetch(wanted: Request) -> Reply:
                with contextlib.closing(plain_send(client, theirs(wanted, seen, request))) as got:
                    return Reply(got.status_code, unframed(got.headers), got.read())

            return response(carry_out(exchange, fetch), request)
        return plain_send(client, request)

    async def async_send(client: Any, request: Any) -> Any:
        if request.method != "POST":
            meter.pass_by()
        elif exchange := meter.exchange(seen := ours(client, request), explain):

            async def fetch(wanted: Request) -> Reply:
                pending = plain_async_send(client, theirs(wanted, seen, request))
                async with contextlib.aclosing(await pending) as got:
                    return Reply(got.status_code, unframed(got.headers), await got.aread())

            return response(await carry_out_async(exchange, fetch), request)
        return await plain_async_send(client, request)

    http.Client._send_single_request, http.AsyncClient._send_single_request = send, async_send
