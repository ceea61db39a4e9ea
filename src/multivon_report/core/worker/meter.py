"""The seam at the SDKs' HTTP send: each model call waits for a slot and reports its bill."""

from __future__ import annotations

import asyncio
import importlib
import importlib.util
from collections.abc import Generator
from concurrent.futures import Future
from typing import Any

from . import protocol, usage
from .channel import Channel
from .step import Step, current_step

_CREDENTIAL_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")
_REWRITTEN_HEADERS = ("content-length", "content-encoding", "transfer-encoding")
_PROVIDER_FAULTS = {401, 402, 403, 408, 429}
# One request can be too large for a rate limit that all the others fit.
_MOST_ATTEMPTS = 8

# Yields a Future to wait for or a request to send, so that one text serves sync and async clients.
Exchange = Generator[Any, Any, Any]


class Meter:
    """Stands between the HTTP libraries and the network."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._credentials: set[str] = set()
        # The role of calls outside any step: at import, or on the app's own threads.
        self.idle_role: protocol.Role = "setup"

    def install(self) -> None:
        # Today's SDKs send through httpx2; older ones, LiteLLM and Google's through httpx.
        for name in ("httpx2", "httpx"):
            if importlib.util.find_spec(name):
                self._patch(importlib.import_module(name))

    def _patch(self, http: Any) -> None:
        plain_send, plain_async_send = http.Client.send, http.AsyncClient.send

        def send(client: Any, request: Any, **options: Any) -> Any:
            if (exchange := self._exchange_for(http, request)) is None:
                return plain_send(client, request, **options)
            try:
                wanted = next(exchange)
                while True:
                    try:
                        if isinstance(wanted, Future):
                            result = wanted.result()
                        else:
                            result = plain_send(client, wanted, **{**options, "stream": False})
                    except BaseException as error:
                        wanted = exchange.throw(error)
                    else:
                        wanted = exchange.send(result)
            except StopIteration as done:
                return done.value

        async def async_send(client: Any, request: Any, **options: Any) -> Any:
            if (exchange := self._exchange_for(http, request)) is None:
                return await plain_async_send(client, request, **options)
            try:
                wanted = next(exchange)
                while True:
                    try:
                        result = await (
                            asyncio.wrap_future(wanted)
                            if isinstance(wanted, Future)
                            else plain_async_send(client, wanted, **{**options, "stream": False})
                        )
                    except BaseException as error:
                        wanted = exchange.throw(error)
                    else:
                        wanted = exchange.send(result)
            except StopIteration as done:
                return done.value

        http.Client.send, http.AsyncClient.send = send, async_send

    def _exchange_for(self, http: Any, request: Any) -> Exchange | None:
        step = current_step.get() or Step(self.idle_role)
        readable = request.method == "POST" and isinstance(request.stream, http.ByteStream)
        if readable and self._channel.usable:
            body = usage.json_object(request.read())
            if model := usage.requested_model(request.url.path, body):
                self._report_credentials(request)
                return self._exchange(http, request, body, model, step)
        step.reached_out = True
        return None

    def _report_credentials(self, request: Any) -> None:
        """A key need not come from the environment, and a provider may echo it."""
        sent = [request.headers.get(name, "").rpartition(" ")[2] for name in _CREDENTIAL_HEADERS]
        if unseen := {*sent, request.url.password} - self._credentials:
            self._channel.send(protocol.Secrets(values=sorted(unseen)))
            self._credentials |= unseen

    def _exchange(
        self, http: Any, request: Any, body: dict[str, Any], model: str, step: Step
    ) -> Exchange:
        """Streams are read to their end here, so that none holds a slot or hides its usage."""
        url = request.url
        route = (f"{url.scheme}://{url.netloc.decode()}", url.path, model)
        outgoing = request
        if usage.hides_usage(url.path, body):
            outgoing = http.Request(
                "POST",
                url,
                headers=_kept_headers(request),
                content=usage.asking_for_usage(body),
                extensions=request.extensions,
            )
        for _ in range(_MOST_ATTEMPTS):
            grant = yield from self._acquire(step, route)
            if grant.refused:
                step.provider_failure = grant.refused
                # A 400 is the one status that neither the SDKs nor the engine retry.
                refusal = {"error": {"message": "multivon-report stopped this request"}}
                return http.Response(400, json=refusal, request=request)
            try:
                response = yield outgoing
            except BaseException as error:
                self._report_no_reply(http, error, grant, step)
                raise
            status = response.status_code
            failed = status >= 500 or status in _PROVIDER_FAULTS
            step.provider_failure = _failure(model, response) if failed else ""
            receipt = self._channel.ask(
                protocol.Release(
                    self._channel.new_id(),
                    grant.id,
                    status,
                    step.provider_failure,
                    retry_after=usage.retry_after(response.headers),
                    billing=usage.billing(
                        response.content, response.headers.get("content-type", "")
                    ),
                )
            )
            with step.queued():
                bill: protocol.Receipt = yield receipt
            step.charge(bill.usd, bill.input_tokens, bill.output_tokens)
            if outgoing is not request and status in (400, 422):
                outgoing = request  # this server does not know stream_options
            elif status != 429:
                break
        if outgoing is request:
            return response
        content = usage.without_usage_event(response.content)
        return http.Response(
            status, headers=_kept_headers(response), content=content, request=request
        )

    def _acquire(
        self, step: Step, route: tuple[str, str, str]
    ) -> Generator[Any, protocol.Granted, protocol.Granted]:
        grant = self._channel.ask(
            protocol.Acquire(self._channel.new_id(), step.trial, step.role, *route)
        )
        try:
            with step.queued():
                return (yield grant)
        except BaseException:
            # The app cancelled the call while it waited, so the slot goes straight back.
            grant.add_done_callback(
                lambda late: self._channel.send(protocol.Cancel(late.result().id))
            )
            raise

    def _report_no_reply(
        self, http: Any, error: BaseException, grant: protocol.Granted, step: Step
    ) -> None:
        arrived = not isinstance(error, (http.ConnectError, http.ConnectTimeout, http.PoolTimeout))
        fault = isinstance(error, http.TransportError)
        step.provider_failure = f"{type(error).__name__}: {error}" if fault else ""
        step.charge(None if arrived else 0.0)
        self._channel.ask(
            protocol.Release(self._channel.new_id(), grant.id, None, step.provider_failure, arrived)
        )


def _kept_headers(message: Any) -> list[tuple[str, str]]:
    return [(k, v) for k, v in message.headers.multi_items() if k not in _REWRITTEN_HEADERS]


def _failure(model: str, response: Any) -> str:
    return f"{model} answered HTTP {response.status_code}: {response.text[:2000]}"
