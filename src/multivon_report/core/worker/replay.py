"""Run k of a case gets the reply that run k already got, wherever it sends the same request."""

from __future__ import annotations

import base64
import itertools
import json
import re
import threading
import time
from collections.abc import Generator
from concurrent.futures import Future
from typing import Any, NamedTuple

from . import protocol
from .channel import Channel
from .endpoints import ModelCall, has_server_side_effects, is_public
from .fingerprint import digest
from .step import Step
from .watch import Watch
from .wire import Reply, Request, unsigned

# These differ between two sends of one request, and no reply depends on them.
_INCIDENTAL_HEADER = re.compile(
    r"user-agent|accept-encoding|connection|cookie|date|baggage|trace(parent|state)|sentry-trace"
    r"|idempotency-key|(x-(ms-)?(client-)?)?(request|correlation)-id|x-goog-api-client"
    r"|x-amz-date|x-amzn-trace-id|(x-stainless|amz-sdk|x-datadog|x-b3)-.*"
)
_NOTABLY_SLOWER = 1.2


class Purchase(NamedTuple):
    """A reply, with what it cost the trial that bought it."""

    reply: Reply
    usd: float | None = 0.0
    input_tokens: int = 0
    output_tokens: int = 0
    start: float = 0.0  # seconds into its trial
    seconds: float = 0.0
    sound: bool = False  # no error

    def packed(self) -> str:
        status, headers, content = self.reply
        return json.dumps([[status, dict(headers), base64.b64encode(content).decode()], *self[1:]])

    @classmethod
    def unpacked(cls, text: str) -> Purchase:
        (status, headers, content), *rest = json.loads(text)
        return cls(Reply(status, headers, base64.b64decode(content)), *rest)


Buying = Generator["Future[Any] | Request", Any, Purchase]


class Replayer:
    """Asks the command for an earlier reply before a request is bought, and offers it after.

    A replay is instant, which would hide a deadline of the app's own. So a reply takes its
    original time unless the app has already sat out one that was about as slow.
    """

    def __init__(self, channel: Channel, watch: Watch, enabled: bool) -> None:
        self._channel, self._watch, self.enabled = channel, watch, enabled
        self.in_real_time = False  # for a suite that grades latency
        self._slowest_borne = 0.0
        self._numbering = threading.Lock()

    def server_at(self, url: str) -> protocol.Server:
        return "public" if is_public(url) else "own" if self._watch.may_serve else "private"

    def claim(
        self, step: Step, key: str, server: protocol.Server, role: protocol.Role
    ) -> Future[protocol.Shared]:
        if files := self._watch.news():  # they decide whether stored replies may be used
            self._channel.send(files)
        step.shared_keys.append(key)
        return self._channel.ask(
            protocol.Claim(self._channel.new_id(), step.trial, key, role, server)
        )

    def note_answered(self, step: Step) -> None:
        """The app has come through this step."""
        self._slowest_borne = max([self._slowest_borne, *(s for _, s in step.replayed)])

    def replay_or_buy(self, request: Request, call: ModelCall, step: Step, buy: Buying) -> Buying:
        server = self.server_at(request.url)
        allowed = self.enabled and step.draw and request.direct and request.body and server != "own"
        if not allowed or has_server_side_effects(call):
            return (yield from buy)
        key, asked_at = self._key(request, step), time.perf_counter()
        claim = self.claim(step, key, server, step.role)
        try:
            with step.queued():
                shared: protocol.Shared = yield claim
            if shared.reply is not None:
                return (yield from self._replay(Purchase.unpacked(shared.reply), step, asked_at))
            purchase = yield from buy
        except BaseException:
            claim.add_done_callback(lambda late: self._withdraw(key, late.result()))
            step.replay_keys.discard(key)
            raise
        if purchase.sound:
            self._channel.send(protocol.Offer(key, purchase.packed(), purchase.usd))
        else:
            self._withdraw(key, shared)
            step.replay_keys.discard(key)  # so that a retry pairs with the other side's first try
        return purchase

    def _withdraw(self, key: str, answer: protocol.Shared) -> None:
        if answer.reply is None:
            self._channel.send(protocol.Offer(key, None))

    def _replay(self, purchase: Purchase, step: Step, asked_at: float) -> Buying:
        slow = purchase.seconds > _NOTABLY_SLOWER * self._slowest_borne
        left = asked_at + purchase.seconds - time.perf_counter()
        if step.role == "model" and (slow or self.in_real_time) and left > 0:
            with step.queued():
                yield _after(left)
        start = asked_at - step.started if self.in_real_time else purchase.start
        step.replayed.append((start, purchase.seconds))
        step.charge(purchase.usd, purchase.input_tokens, purchase.output_tokens)
        return purchase

    def _key(self, request: Request, step: Step) -> str:
        """A step that asks the same twice gets two replies."""
        headers = {
            n: v
            for n, v in unsigned(request.headers).items()
            if not _INCIDENTAL_HEADER.fullmatch(n)
        }
        body = request.body.decode("latin-1")
        alike = digest([step.draw, step.role, request.url, headers, body, request.timeout])
        with self._numbering:
            keys = (f"{alike}.{number}" for number in itertools.count())
            key = next(key for key in keys if key not in step.replay_keys)
            step.replay_keys.add(key)
        return key


def _after(seconds: float) -> Future[None]:
    done: Future[None] = Future()
    done.set_running_or_notify_cancel()
    timer = threading.Timer(seconds, done.set_result, [None])
    timer.daemon = True
    timer.start()
    return done
