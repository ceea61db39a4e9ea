"""Drives the sides together or, with --serial, with only one alive at a time."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import NamedTuple, TypeVar

from attrs import evolve

from multivon_report.core.execution.flight import Order
from multivon_report.core.execution.launch import Launch
from multivon_report.core.execution.side import Side
from multivon_report.core.privacy import pii_indexes
from multivon_report.core.run import ERROR, FAILED, Run, Trial
from multivon_report.core.traffic.broker import Broker

T = TypeVar("T")

Progress = Callable[[str, int], AbstractContextManager[Callable[[], None]]]
"""Shows a titled pass of so many trials, and gives the function to call after each."""


class Work(NamedTuple):
    run: Run
    orders: Sequence[Order]


class Sides:
    def __init__(self, broker: Broker, serial: bool, progress: Progress) -> None:
        self._broker, self._serial, self._progress = broker, serial, progress
        self._all: list[Side] = []

    def add(self, name: str, launch: Launch) -> Side:
        self._all.append(Side(name, launch, self._broker))
        return self._all[-1]

    def each(self, sides: Iterable[Side], task: Callable[[Side], T]) -> dict[Side, T]:
        if not self._serial:
            return self._together(list(sides), task)
        results: dict[Side, T] = {}
        for side in sides:
            for other in self._all:
                if other is not side:
                    other.stop()
            results |= self._together([side], task)
        return results

    def _together(self, sides: list[Side], task: Callable[[Side], T]) -> dict[Side, T]:
        with ThreadPoolExecutor() as pool:
            try:
                return dict(zip(sides, pool.map(task, sides), strict=True))
            except BaseException:
                for side in self._all:
                    side.abort()
                raise

    def run(
        self, title: str, work: Mapping[Side, Work], confirming: bool = False
    ) -> dict[Side, list[Trial]]:
        """Runs the orders, and once more those that erred."""
        trials = self._pass(title, work, confirming, fresh=confirming)
        erred = {side: _worth_retrying(work[side].orders, trials[side]) for side in work}
        again = {
            side: Work(run, [_retry_order(orders[n], trials[side][n], run) for n in erred[side]])
            for side, (run, orders) in work.items()
            if not (side.failure or self._broker.budget_stop)
        }
        for side, retried in self._pass("Retrying errors", again, confirming, fresh=True).items():
            for number, second in zip(erred[side], retried, strict=True):
                trials[side][number] = _mended(trials[side][number], second)
        return trials

    def _pass(
        self, title: str, work: Mapping[Side, Work], confirming: bool, fresh: bool
    ) -> dict[Side, list[Trial]]:
        trials: dict[Side, list[Trial]] = {side: [] for side in work}
        if busy := [side for side in work if work[side].orders]:
            self._broker.begin_pass(confirming)
            with self._progress(title, sum(len(work[side].orders) for side in busy)) as advance:
                trials |= self.each(
                    busy,
                    lambda side: side.run(
                        work[side].orders, fresh, len(work[side].run.evaluators), advance
                    ),
                )
        return trials

    def close(self, gently: bool) -> None:
        try:
            if gently:
                self._together(self._all, Side.stop)
        finally:
            for side in self._all:
                side.stop(gently=False)


def _worth_retrying(orders: Sequence[Order], trials: Sequence[Trial]) -> list[int]:
    """A case that crashed in each of several runs has had its second chance."""
    crashes: dict[str, list[bool]] = {}
    for order, trial in zip(orders, trials, strict=True):
        crashes.setdefault(order.key, []).append(trial.crashed)
    return [
        number
        for number, (order, trial) in enumerate(zip(orders, trials, strict=True))
        if ERROR in trial.verdicts and not (len(crashes[order.key]) > 1 and all(crashes[order.key]))
    ]


def _retry_order(order: Order, trial: Trial, run: Run) -> Order:
    pii = pii_indexes(run.evaluators)  # they decide whether the new output may be shown
    return Order(order.key, [n for n in order.evaluators if trial.verdicts[n] == ERROR or n in pii])


def _mended(first: Trial, second: Trial) -> Trial:
    """A retry only fills gaps: a judge that choked on a bad output must not erase its failures."""
    if second.error or first.error:
        return first if second.error else second
    gaps = [n for n, verdict in enumerate(first.verdicts) if verdict == ERROR]
    sources = [second if n in gaps else first for n in range(len(first.verdicts))]
    shown = second if FAILED in second.verdicts and FAILED not in first.verdicts else first
    return evolve(
        shown,
        verdicts="".join(source.verdicts[n] for n, source in enumerate(sources)),
        scores=tuple(source.scores[n] for n, source in enumerate(sources)),
        reasons={n: source.reasons[n] for n, source in enumerate(sources) if n in source.reasons},
        cost=first.cost,
    )
