"""An alarm must reproduce: rerun the cases behind it, and test the fresh runs alone."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

from attrs import evolve, frozen

from multivon_report.core.analysis.comparison import Comparison, Move, Scope, aligned, sides
from multivon_report.core.analysis.pairing import Column, Pair
from multivon_report.core.analysis.stats import Stratum, stratified_p
from multivon_report.core.report import Confirmation
from multivon_report.core.run import FAILED, Trial

CERTAIN_P = 0.001  # a first pass below this needs no rerun


class Kind(Enum):
    REGRESSION = auto()
    DROP = auto()  # a rule on a change in points fired
    BREAK = auto()  # one safety case went from always passing to always failing
    FIX = auto()  # or the other way


# Fresh runs a side at each look, and the mid-p above which an alarm is given up there.
# benchmarks/calibration.py measures what these and the levels below give.
_LOOKS = ((3, 0.6), (7, 0.35), (14, 0.15), (28, 0.0))
_LEVELS = {Kind.REGRESSION: 0.01, Kind.DROP: 0.005, Kind.BREAK: 0.0003, Kind.FIX: 0.0003}


class Alarm(NamedTuple):
    kind: Kind
    scope: Scope
    case: str = ""  # the head's key, for BREAK and FIX


@frozen
class Target:
    pair: Pair
    columns: tuple[Column, ...]


Rerun = Callable[[Sequence[Target], int], Sequence[tuple[Sequence[Trial], Sequence[Trial]]]]
"""Runs each target so many times more; gives the baseline's and the head's trials for each."""

Outcomes = Mapping[Alarm, Confirmation]


def stands(outcome: Confirmation | None) -> bool:
    return outcome not in (None, Confirmation.NOT_REPRODUCED, Confirmation.FAILED)


def raise_alarms(
    comparison: Comparison, safety: Iterable[str], drops: Iterable[Scope], trusted: bool
) -> dict[Alarm, list[Target]]:
    """Each alarm with what to rerun for it: nothing, if a `trusted` first pass has settled it."""
    alarms: dict[Alarm, list[Target]] = {}

    def watch(kind: Kind, scope: Scope) -> None:
        shift = comparison.shift(scope)
        if shift and shift.fell:
            settled = trusted and shift.p_value < CERTAIN_P
            columns = comparison.columns_in(scope)
            alarms[Alarm(kind, scope)] = (
                [] if settled else [_target(m, columns) for m in shift.fell]
            )

    for column in comparison.comparable:
        shift = comparison.shift(Scope(column.name))
        if shift and shift.significant and shift.net < 0:
            watch(Kind.REGRESSION, Scope(column.name))
    for scope in drops:
        watch(Kind.DROP, scope)
    for scope in map(Scope, safety):
        shift = comparison.shift(scope)
        flips = [m for m in shift.moves if abs(m.after - m.before) == m.runs] if shift else []
        if any(move.before for move in flips):
            settled = alarms.get(Alarm(Kind.REGRESSION, scope)) == []
            for move in flips:
                alarm = Alarm(Kind.BREAK if move.before else Kind.FIX, scope, move.pair.head.key)
                target = Target(move.pair, tuple(comparison.columns_in(scope)))
                alarms[alarm] = [] if settled else [target]
    return alarms


def _target(move: Move, columns: Sequence[Column]) -> Target:
    """Only the evaluators that failed are paid for again."""
    failing = (c for c in columns if FAILED in move.pair.head.verdicts(c.head))
    return Target(move.pair, tuple(failing))


def confirm(alarms: Mapping[Alarm, list[Target]], rerun: Rerun | None) -> Outcomes:
    outcomes = {alarm: Confirmation.NOT_NEEDED for alarm, targets in alarms.items() if not targets}
    undecided = {alarm: targets for alarm, targets in alarms.items() if targets}
    if rerun is None:
        return outcomes | dict.fromkeys(undecided, Confirmation.UNCONFIRMED)
    fresh: dict[str, tuple[list[Trial], list[Trial]]] = defaultdict(lambda: ([], []))
    done = 0
    for runs, hopeless in _LOOKS:
        if not undecided:
            break
        wanted = _merged(target for targets in undecided.values() for target in targets)
        for target, (base, head) in zip(wanted, rerun(wanted, runs - done), strict=True):
            fresh[target.pair.head.key][0].extend(base)
            fresh[target.pair.head.key][1].extend(head)
        done = runs
        for alarm, targets in list(undecided.items()):
            strata = [_stratum(alarm, t, *fresh[t.pair.head.key]) for t in targets]
            if outcome := _outcome(alarm, strata, runs, hopeless):
                outcomes[alarm] = outcome
                del undecided[alarm]
    return outcomes


def _merged(targets: Iterable[Target]) -> list[Target]:
    merged: dict[str, Target] = {}
    for target in targets:
        known = merged.get(target.pair.head.key, target)
        columns = tuple(dict.fromkeys((*known.columns, *target.columns)))
        merged[target.pair.head.key] = Target(target.pair, columns)
    return list(merged.values())


def _stratum(alarm: Alarm, target: Target, base: list[Trial], head: list[Trial]) -> Stratum:
    pair = Pair(
        evolve(target.pair.base, trials=tuple(base)), evolve(target.pair.head, trials=tuple(head))
    )
    before, after = aligned(*sides(pair, target.columns))
    if alarm.kind is Kind.FIX:
        before, after = after, before
    return Stratum(len(before), before.count(FAILED), after.count(FAILED))


def _outcome(
    alarm: Alarm, strata: list[Stratum], runs: int, hopeless: float
) -> Confirmation | None:
    p = stratified_p(strata)
    if p < _LEVELS[alarm.kind]:
        return Confirmation.REPRODUCED
    # Reruns that mostly erred cannot clear the change.
    if 2 * sum(stratum.runs for stratum in strata) < runs * len(strata):
        return Confirmation.FAILED
    # The mid-p is a half when no run failed, which is too early to clear a small drop.
    mirrored = (Stratum(s.runs, s.head_failures, s.base_failures) for s in strata)
    mid_p = (p + 1 - stratified_p(mirrored)) / 2
    return Confirmation.NOT_REPRODUCED if mid_p >= hopeless else None
