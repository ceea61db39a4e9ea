"""Each model call waits for a slot, and reports its bill and how it ended."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Generator, Iterator
from concurrent.futures import Future
from typing import Any
from urllib.parse import parse_qs, urlsplit

from . import protocol, replies
from .billing import billing
from .channel import Channel
from .endpoints import ModelCall, asking_for_usage, model_call
from .replay import Buying, Purchase, Replayer
from .replies import CallFailure
from .step import Attempt, Step, steps_behind
from .streams import without_usage_event
from .wire import NoReply, Reply, Request, being_sent, unsigned

_CREDENTIAL_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")
_MOST_ATTEMPTS = 8  # of one request that is rate-limited

# Yields a Future to wait for or a Request to send, so that one text serves sync and async clients.
Exchange = Generator["Future[Any] | Request", Any, Reply]
Explain = Callable[[BaseException], NoReply]


class Meter:
    """Stands between the HTTP libraries and the network. `http_clients.py` puts it there."""

    def __init__(self, channel: Channel, replayer: Replayer | None = None) -> None:
        self._channel, self._replayer = channel, replayer
        self._credentials: set[str] = set()
        self.idle_role: protocol.Role = "setup"  # of calls outside any step

    def exchange(self, request: Request, explain: Explain) -> Exchange | None:
        """None for a request to send as it is: no model call, or one that is metered already."""
        # One library may send through another, and urllib3 calls itself to retry or redirect.
        if (outer := being_sent.get()) and (outer.url == request.url or outer.body == request.body):
            return None
        if self._channel.usable and (call := model_call(request)):
            self._report_credentials(request)
            return self._attempt(request, call, explain)
        self.pass_by()
        return None

    def pass_by(self) -> None:
        for step in steps_behind():
            step.reached_out = True

    def _report_credentials(self, request: Request) -> None:
        """A key need not come from the environment, and a provider may echo it."""
        url = urlsplit(request.url)
        headers = unsigned(request.headers)
        sent = [headers.get(name, "").rpartition(" ")[2] for name in _CREDENTIAL_HEADERS]
        sent += [url.password or "", *parse_qs(url.query).get("key", ())]
        if unseen := {*sent} - self._credentials:
            self._channel.send(protocol.Secrets(values=sorted(unseen)))
            self._credentials |= unseen

    def _attempt(self, request: Request, call: ModelCall, explain: Explain) -> Exchange:
        steps, attempt = steps_behind(call) or [Step(self.idle_role)], Attempt(call)
        for step in steps:
            step.attempts.append(attempt)
        buy = self._buy(request, attempt, steps, explain)
        if self._replayer and len(steps) == 1:
            buy = self._replayer.replay_or_buy(request, call, steps[0], buy)
        try:
            purchase = yield from buy
        except BaseException as error:
            why = explain(error)
            attempt.end(CallFailure(why.text, outage=True, late=why.timed_out))
            raise
        attempt.end(attempt.failure)
        return purchase.reply

    def _buy(
        self, request: Request, attempt: Attempt, steps: list[Step], explain: Explain
    ) -> Buying:
        """Streams are read to their end, so that none holds a slot or hides its usage."""
        call, channel = attempt.call, self._channel
        with_usage = asking_for_usage(call)
        outgoing = request._replace(body=with_usage) if with_usage else request
        for _ in range(_MOST_ATTEMPTS):
            grant = yield from self._acquire(call, steps)
            if grant.refused:
                attempt.failure = CallFailure(grant.refused, outage=True)
                # A 400 is the one status that neither the SDKs nor the engine retry.
                refusal = b'{"error": {"message": "multivon-report stopped this request"}}'
                return Purchase(Reply(400, {"content-type": "application/json"}, refusal))
            sent = time.perf_counter()
            try:
                reply: Reply = yield outgoing
            except BaseException as error:
                text, arrived, timed_out = explain(error)
                # The app's own cancelling says nothing about the provider's health.
                outage = text if isinstance(error, Exception) else ""
                lost = protocol.Release(channel.new_id(), grant.id, None, outage, arrived)
                lost.timed_out = timed_out
                channel.ask(lost)
                for step in steps:
                    step.charge(None if arrived else 0.0)
                raise
            seconds = time.perf_counter() - sent
            failure = replies.failure_of(call.model, reply)
            outage = failure.text if failure and failure.outage else ""
            release = protocol.Release(channel.new_id(), grant.id, reply.status, outage)
            release.refused = bool(failure and not outage)
            release.retry_after = replies.retry_after(reply.headers)
            release.pause, release.timeout = replies.pause_asked(reply.headers), request.timeout
            release.billing = billing(reply)
            with steps[0].queued():
                bill: protocol.Receipt = yield channel.ask(release)
            for step in steps:
                step.charge(bill.usd, bill.input_tokens, bill.output_tokens, len(steps))
            if outgoing is not request and reply.status in (400, 422):
                outgoing = request  # this server may not know stream_options
            elif not (reply.status == 429 and outage):
                break
        attempt.failure = failure
        if outgoing is not request:
            reply = reply._replace(content=without_usage_event(reply.content))
        price = (bill.usd, bill.input_tokens, bill.output_tokens)
        return Purchase(reply, *price, sent - steps[0].started, seconds, sound=not failure)

    def _acquire(
        self, call: ModelCall, steps: list[Step]
    ) -> Generator[Future[protocol.Granted], protocol.Granted, protocol.Granted]:
        channel, step = self._channel, steps[0]
        trial = step.trial if len(steps) == 1 else None
        grant = channel.ask(protocol.Acquire(channel.new_id(), trial, step.role, *call[:3]))
        try:
            with step.queued():
                return (yield grant)
        except BaseException:
            # The app cancelled the call while it waited, so the slot goes straight back.
            grant.add_done_callback(lambda late: channel.send(protocol.Cancel(late.result().id)))
            raise


@contextlib.contextmanager
def _sending(request: Request) -> Iterator[None]:
    token = being_sent.set(request)
    try:
        yield
    finally:
        being_sent.reset(token)


def carry_out(exchange: Exchange, send: Callable[[Request], Reply]) -> Reply:
    try:
        wanted = next(exchange)
        while True:
            try:
                if isinstance(wanted, Future):
                    result = wanted.result()
                else:
                    with _sending(wanted):
                        result = send(wanted)
            except BaseException as error:
                wanted = exchange.throw(error)
            else:
                wanted = exchange.send(result)
    except StopIteration as done:
        reply: Reply = done.value
        return reply


async def carry_out_async(exchange: Exchange, send: Callable[[Request], Awaitable[Reply]]) -> Reply:
    try:
        wanted = next(exchange)
        while True:
            try:
                if isinstance(wanted, Future):
                    result = await asyncio.wrap_future(wanted)
                else:
                    with _sending(wanted):
                        result = await send(wanted)
            except BaseException as error:
                wanted = exchange.throw(error)
            else:
                wanted = exchange.send(result)
    except StopIteration as done:
        reply: Reply = done.value
        return reply
