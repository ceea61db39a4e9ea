"""Puts the meter into http.client, which urllib.request sends through."""

from __future__ import annotations

import functools
import io
import types
from typing import Any

from .meter import Meter, carry_out
from .wire import NoReply, Reply, Request, address, body_bytes, unframed

_OUTCOME = "multivon_report_outcome"  # a connection's reply or error, until the app asks for it


class _Call:
    """The sends of one request on the app's connection."""

    def __init__(self) -> None:
        self.sends = 0
        self.delivered = False  # the latest of them

    def explain(self, error: BaseException) -> NoReply:
        late = self.delivered and isinstance(error, TimeoutError)
        return NoReply(f"{type(error).__name__}: {error}", self.delivered, late)


def patch_http_client(meter: Meter, http: Any) -> None:
    """The whole call happens in `request`, so no slot waits on the app to ask for the reply."""
    connections = http.HTTPConnection
    plain_request, plain_response = connections.request, connections.getresponse

    @functools.wraps(plain_request)
    def request(
        connection: Any, method: str, url: str, body: Any = None, headers: Any = (), **options: Any
    ) -> None:
        vars(connection).pop(_OUTCOME, None)
        headers, call = headers or {}, _Call()
        seen = _request(http, connection, url, body, headers) if method == "POST" else None
        if not (seen and (exchange := meter.exchange(seen, call.explain))):
            meter.pass_by()
            plain_request(connection, method, url, body, headers, **options)
            return

        def fetch(wanted: Request) -> Reply:
            if call.sends:
                connection.close()  # the server may have done so while we waited to ask again
            call.sends, call.delivered = call.sends + 1, False
            content, fields = (body, headers) if wanted is seen else (wanted.body, wanted.headers)
            # http.client unpacks nothing, and we must read the reply.
            fields = {n: v for n, v in fields.items() if n.lower() != "accept-encoding"}
            plain_request(connection, method, url, content, fields, **options)
            call.delivered = True
            with plain_response(connection) as got:
                return Reply(got.status, unframed(got.headers), got.read())

        try:
            vars(connection)[_OUTCOME] = _response(http, carry_out(exchange, fetch))
        except Exception as error:
            if not call.delivered:
                raise
            vars(connection)[_OUTCOME] = error  # apps and urllib tell errors apart by their place

    @functools.wraps(plain_response)
    def getresponse(connection: Any) -> Any:
        outcome = vars(connection).pop(_OUTCOME, None)
        if isinstance(outcome, Exception):
            raise outcome
        return plain_response(connection) if outcome is None else outcome

    connections.request, connections.getresponse = request, getresponse


def _request(http: Any, connection: Any, url: str, body: Any, headers: Any) -> Request:
    scheme = "https" if connection.default_port == http.HTTPS_PORT else "http"
    host, port = connection.host, connection.port
    if connection._tunnel_host:  # then those are the proxy's
        host, port = connection._tunnel_host, connection._tunnel_port
    return Request(
        address(scheme, host, port, url),
        unframed(headers),
        body_bytes(body, "latin-1"),
        connection.timeout if isinstance(connection.timeout, (int, float)) else None,
        direct=type(connection).__module__ == http.__name__,
    )


def _response(http: Any, reply: Reply) -> Any:
    fields = {**reply.headers, "content-length": len(reply.content)}
    lines = [f"HTTP/1.1 {reply.status} {http.responses.get(reply.status, '')}"]
    lines += [f"{name}: {value}" for name, value in fields.items()]
    raw = "\r\n".join([*lines, "", ""]).encode("latin-1", "replace") + reply.content
    response = http.HTTPResponse(types.SimpleNamespace(makefile=lambda _: io.BytesIO(raw)))
    response.begin()
    return response
