"""One call of the model function or of an evaluator, and what happened on the wire meanwhile."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import random
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from typing import Any

from .endpoints import ModelCall
from .fingerprint import digest
from .protocol import Role
from .replies import CallFailure

_MARKER_WORDS = 3


@dataclasses.dataclass
class Attempt:
    """One model call, from the moment that the app makes it."""

    call: ModelCall
    started: float = dataclasses.field(default_factory=time.perf_counter)
    ended: float | None = None
    failure: CallFailure | None = None

    def end(self, failure: CallFailure | None) -> None:
        self.failure, self.ended = failure, time.perf_counter()

    def succeeded_since(self, other: Attempt) -> bool:
        return self.ended is not None and self.ended > other.started and not self.failure

    def stands_in_for(self, failed: Attempt) -> bool:
        """A retry or a fallback asks the same, or less of it. The app's next stage does not."""
        if not self.succeeded_since(failed) or self.call.kind != failed.call.kind:
            return False
        asked, asks = "\n".join(failed.call.texts), "\n".join(self.call.texts)
        if all(line in asked for line in asks.splitlines()):
            return True
        # A prompt that was refused as too long comes back cut anywhere, perhaps with a marker.
        refused = failed.failure and not failed.failure.outage
        new_words = [word for word in {*asks.split()} - {*asked.split()} if word not in asked]
        return bool(refused) and len(asks) < 0.9 * len(asked) and len(new_words) <= _MARKER_WORDS


class Step:
    """The tally of one call. The meter finds it through `steps_behind`."""

    def __init__(
        self,
        role: Role,
        trial: int | None = None,
        fresh: bool = False,
        evaluator: int | None = None,
        draw: str = "",
    ) -> None:
        self.role: Role = role
        self.trial = trial
        self.fresh = fresh  # a judge's reply is shared only within the draw
        self.draw = draw  # empty if nothing may be replayed
        self.evaluator = evaluator  # its position
        self.input = ""  # the case's
        self.attempts: list[Attempt] = []
        self.requests = 0
        self.cost: float | None = 0.0  # with shared replies at their original price
        self.input_tokens = self.output_tokens = 0
        self.missing_key = ""  # why a call could not be sent
        self.reached_out = False
        self.drew = False  # a random number
        self.bypassed_meter = False
        self.shared_keys: list[str] = []
        self.replay_keys: set[str] = set()  # one for each call under way or answered
        self.replayed: list[tuple[float, float]] = []  # each such call's start and length
        self.started = time.perf_counter()
        self.queued_seconds = 0.0
        self.running = False
        self._waiting = 0
        self._waiting_since = 0.0

    @property
    def unobserved(self) -> bool:
        return self.bypassed_meter or (self.reached_out and not self.requests)

    @property
    def usd(self) -> float | None:
        return None if self.unobserved else self.cost

    @property
    def replayed_seconds(self) -> float:
        """How long its replayed calls once took. Those that overlap count once."""
        total = reached = 0.0
        for start, seconds in sorted(self.replayed):
            total += max(0.0, start + seconds - max(start, reached))
            reached = max(reached, start + seconds)
        return total

    @property
    def asked(self) -> str:
        """A short digest of its requests, in any order."""
        asked = {json.dumps([a.call.path, a.call.body], sort_keys=True) for a in self.attempts}
        return digest(sorted(asked))[:12] if asked else ""

    @property
    def refused_model(self) -> str:
        refused = (a.call.model for a in self.attempts if a.failure and not a.failure.outage)
        return next(refused, "")

    def failure(self) -> CallFailure | None:
        """The last call that failed and was not mended, whatever the app made of that."""
        attempts = list(self.attempts)
        for attempt in reversed(attempts):
            # The app may have given up waiting for another thread. Or it never meant to wait.
            if attempt.ended is None and not any(a.succeeded_since(attempt) for a in attempts):
                return CallFailure(f"{attempt.call.model} had not answered in time", outage=True)
            if attempt.failure and not any(a.stands_in_for(attempt) for a in attempts):
                return attempt.failure
        unsent = self.missing_key and not (self.requests or self.reached_out)
        return CallFailure(self.missing_key, outage=True) if unsent else None

    def charge(
        self, cost: float | None, input_tokens: int = 0, output_tokens: int = 0, shares: int = 1
    ) -> None:
        with _tallying:
            self.requests += 1
            self.cost = None if cost is None or self.cost is None else self.cost + cost / shares
            self.input_tokens += input_tokens // shares
            self.output_tokens += output_tokens // shares

    @contextlib.contextmanager
    def queued(self) -> Iterator[None]:
        """Waits that overlap count once."""
        with _tallying:
            if not self._waiting:
                self._waiting_since = time.perf_counter()
            self._waiting += 1
        try:
            yield
        finally:
            with _tallying:
                self._waiting -= 1
                if not self._waiting:
                    self.queued_seconds += time.perf_counter() - self._waiting_since

    def __enter__(self) -> Step:
        self._token, self.running = current_step.set(self), True
        self.started = time.perf_counter()
        if self.role == "model":
            _in_the_app.add(self)
        return self

    def __exit__(self, *_: object) -> None:
        self.running = False
        _in_the_app.discard(self)
        current_step.reset(self._token)


current_step: ContextVar[Step | None] = ContextVar("multivon_report_step", default=None)
_in_the_app: set[Step] = set()  # the calls of the model function that are under way
_tallying = threading.Lock()


def steps_behind(call: ModelCall | None = None) -> list[Step]:
    """The step that makes this call. On a thread of the app's own: each step that may have."""
    if (step := current_step.get()) and step.running:
        return [step]
    steps = list(_in_the_app)
    asked = "\n".join(call.texts) if call and len(steps) > 1 else ""
    quoted = [step for step in steps if step.input and step.input in asked]
    # "order 1" is quoted wherever "order 12" is.
    inputs = {step.input for step in quoted}
    return [s for s in quoted if not any(s.input in other for other in inputs - {s.input})] or steps


def carry_steps_into_pools() -> None:
    """A thread pool does not pass context variables on by itself."""
    submit = ThreadPoolExecutor.submit

    def within(step: Step | None, task: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
        current_step.set(step)
        return task(*args, **options)

    def submit_with_step(pool: ThreadPoolExecutor, /, *args: Any, **options: Any) -> Future[Any]:
        return submit(pool, within, current_step.get(), *args, **options)

    ThreadPoolExecutor.submit = submit_with_step  # type: ignore[assignment,method-assign]


def note_random_draws() -> None:
    """All of the `random` module's functions go through these two."""

    def noting(draw: Callable[..., Any]) -> Callable[..., Any]:
        def noting_draw(*args: Any) -> Any:
            if step := current_step.get():
                step.drew = True
            return draw(*args)

        return noting_draw

    generator = random.seed.__self__  # type: ignore[attr-defined]
    for name in ("random", "getrandbits"):
        for owner in (random, generator):
            setattr(owner, name, noting(getattr(owner, name)))
