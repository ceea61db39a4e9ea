"""One call of the model function or of an evaluator, and what happened on the wire meanwhile."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Iterator
from contextvars import ContextVar


class Step:
    def __init__(self, role: str, trial: int | None = None, fresh: bool = False) -> None:
        self.role = role  # model, judge or setup
        self.trial = trial
        self.fresh = fresh  # share nothing
        self.requests = 0
        self.cost: float | None = 0.0  # with shared replies at their original price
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

    def charge(self, cost: float | None) -> None:
        with self._lock:
            self.requests += 1
            self.cost = None if cost is None or self.cost is None else self.cost + cost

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

    @contextlib.contextmanager
    def active(self) -> Iterator[Step]:
        token = current_step.set(self)
        try:
            yield self
        finally:
            current_step.reset(token)


current_step: ContextVar[Step | None] = ContextVar("multivon_report_step", default=None)
