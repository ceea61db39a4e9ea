"""Puts the meter into aiohttp."""

from __future__ import annotations

import asyncio
import functools
import inspect
import types
from http.client import responses
from typing import Any

from .meter import Meter, carry_out_async
from .wire import NoReply, Reply, Request, body_bytes, unframed

_LEAST_BUFFER_BYTES = 2**16


class _NoConnection:
    """A reader tells its connection when to pause, and our replies are whole already."""

    _reading_paused = False

    def resume_reading(self, *_: Any, **__: Any) -> None:
        pass

    pause_reading = resume_reading


def patch_aiohttp(meter: Meter, aiohttp: Any) -> None:
    """Above the session's timer, so that waiting for a slot does not use up the app's timeout."""
    plain_request = aiohttp.ClientSession._request
    can_ask_to_unpack = "auto_decompress" in inspect.signature(plain_request).parameters

    def explain(error: BaseException) -> NoReply:
        slow_to_connect = getattr(aiohttp, "ConnectionTimeoutError", ())  # since 3.10
        unsent = isinstance(error, (aiohttp.ClientConnectorError, slow_to_connect))
        late = not unsent and isinstance(error, asyncio.TimeoutError)
        return NoReply(f"{type(error).__name__}: {error}", not unsent, late)

    @functools.wraps(plain_request)  # google-genai picks its options by this signature
    async def request(session: Any, method: str, str_or_url: Any, **options: Any) -> Any:
        seen = _request(session, str_or_url, options) if method.upper() == "POST" else None
        if not (seen and (exchange := meter.exchange(seen, explain))):
            meter.pass_by()
            return await plain_request(session, method, str_or_url, **options)

        async def fetch(wanted: Request) -> Reply:
            sent = {**options, "raise_for_status": False}
            if can_ask_to_unpack:
                sent["auto_decompress"] = True
            if wanted is not seen:
                sent |= {"json": None, "data": wanted.body, "headers": _own_headers(options)}
            async with await plain_request(session, method, str_or_url, **sent) as got:
                return Reply(got.status, unframed(got.headers), await got.read())

        response = _response(aiohttp, session, seen, await carry_out_async(exchange, fetch))
        check = options.get("raise_for_status")
        check = session._raise_for_status if check is None else check
        if callable(check):
            await check(response)
        elif check:
            response.raise_for_status()
        return response

    aiohttp.ClientSession._request = request


def _own_headers(options: dict[str, Any]) -> dict[str, str]:
    """Those that the call adds to its session's."""
    implied = {} if options.get("json") is None else {"content-type": "application/json"}
    return implied | unframed(dict(options.get("headers") or ()))


def _request(session: Any, target: Any, options: dict[str, Any]) -> Request | None:
    """None for an address that aiohttp will refuse, with an error of its own."""
    try:
        url = session._build_url(target)
    except ValueError:
        return None
    headers = unframed(session.headers) | _own_headers(options)
    if auth := options.get("auth") or session._default_auth:
        headers["authorization"] = auth.encode()
    body = options.get("data")
    if options.get("json") is not None:
        serialize = getattr(session, "_json_serialize_bytes", None) or session._json_serialize
        body = serialize(options["json"])
    limits = options.get("timeout", session.timeout)
    seconds = getattr(limits, "sock_read", None) or getattr(limits, "total", limits)
    middlewares = options.get("middlewares") or getattr(session, "_middlewares", None)
    return Request(
        str(url.update_query(options["params"]) if options.get("params") else url),
        headers,
        body_bytes(getattr(body, "_value", body)),  # a Payload keeps its bytes there
        seconds if isinstance(seconds, (int, float)) else None,
        direct=not middlewares and session._request_class.__module__.startswith("aiohttp."),
    )


def _response(aiohttp: Any, session: Any, request: Request, reply: Reply) -> Any:
    from_client = aiohttp.client_reqrep  # it has imported aiohttp's types for headers and addresses

    def frozen(headers: Any) -> Any:
        return from_client.CIMultiDictProxy(from_client.CIMultiDict(headers))

    url, loop = from_client.URL(request.url, encoded=True), asyncio.get_running_loop()
    needs = dict.fromkeys(("writer", "continue100", "timer"))
    if "stream_writer" in inspect.signature(aiohttp.ClientResponse).parameters:  # since 3.14
        needs["stream_writer"] = types.SimpleNamespace(output_size=len(request.body))
    asked = aiohttp.RequestInfo(url, "POST", frozen(request.headers), url)
    response = session._response_class(
        "POST", url, request_info=asked, traces=[], loop=loop, session=session, **needs
    )
    fields = {**reply.headers, "content-length": str(len(reply.content))}
    response.status, response.reason = reply.status, responses.get(reply.status, "")
    response.version, response._headers = aiohttp.HttpVersion11, frozen(fields)
    response._raw_headers = tuple(
        (name.encode(), value.encode(errors="surrogateescape")) for name, value in fields.items()
    )
    room = max(len(reply.content), _LEAST_BUFFER_BYTES)
    response.content = aiohttp.StreamReader(_NoConnection(), room, loop=loop)
    response.content.feed_data(reply.content)
    response.content.feed_eof()
    return response
