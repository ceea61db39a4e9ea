"""One call of the model function or of an evaluator, and what happened on the wire meanwhile."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Iterator
from contextvars import ContextVar

from .protocol import Role


class Step:
    """The tally of one call. The meter finds it through `current_step`."""

    def __init__(
        self,
        role: Role,
        trial: int | None = None,
        fresh: bool = False,
        evaluator: int | None = None,
    ) -> None:
        self.evaluator = evaluator  # its position
        self.role: Role = role
        self.trial = trial
        self.fresh = fresh  # share nothing
        self.requests = 0
        self.cost: float | None = 0.0  # with shared replies at their original price
        self.input_tokens = self.output_tokens = 0
        self.provider_failure = ""  # how the latest request failed, if through no fault of ours
        self.reached_out = False
        self.bypassed_meter = False
        self.shared_keys: list[str] = []
        self.queued_seconds = 0.0
        self._lock = threading.Lock()
        self._waiting = 0
        self._waiting_since = 0.0

    @property
    def unobserved(self) -> bool:
        return self.bypassed_meter or (self.reached_out and not self.requests)

    @property
    def usd(self) -> float | None:
        return None if self.unobserved else self.cost

    def charge(self, cost: float | None, input_tokens: int = 0, output_tokens: int = 0) -> None:
        # A call with no step of its own is shared out among the trials that it may belong to.
        payers = [self] if self.trial is not None or self.role != "model" else [*_in_the_app]
        for payer in payers:
            with _charging:
                payer.requests += 1
                known = cost is not None and payer.cost is not None
                payer.cost = (payer.cost or 0) + (cost or 0) / len(payers) if known else None
                payer.input_tokens += input_tokens // len(payers)
                payer.output_tokens += output_tokens // len(payers)

    @contextlib.contextmanager
    def queued(self) -> Iterator[None]:
        """Waits that overlap count once."""
        with self._lock:
            if not self._waiting:
                self._waiting_since = time.perf_counter()
            self._waiting += 1
        try:
            yield
        finally:
            with self._lock:
                self._waiting -= 1
                if not self._waiting:
                    self.queued_seconds += time.perf_counter() - self._waiting_since

    def __enter__(self) -> Step:
        self._token = current_step.set(self)
        if self.role == "model":
            _in_the_app.add(self)
        return self

    def __exit__(self, *_: object) -> None:
        _in_the_app.discard(self)
        current_step.reset(self._token)


current_step: ContextVar[Step | None] = ContextVar("multivon_report_step", default=None)
_in_the_app: set[Step] = set()  # the calls of the model function that are under way
_charging = threading.Lock()
