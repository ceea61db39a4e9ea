"""The figures of a head against its baseline."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from attrs import frozen

from multivon_report.core.analysis import stats
from multivon_report.core.analysis.pairing import Column, Pair, Pairing, pair_cases, pair_evaluators
from multivon_report.core.report import Rate
from multivon_report.core.run import ERROR, FAILED, PASSED, Case, Run, measured


class Scope(NamedTuple):
    """One evaluator's runs or, with none named, whole cases: all of them, or those with a tag."""

    evaluator: str | None = None
    tag: str | None = None


OVERALL = Scope()


class Move(NamedTuple):
    """One paired case, on equally many measured runs from each side."""

    pair: Pair
    before: int
    after: int
    runs: int


@frozen
class Shift:
    moves: list[Move]
    p_value: float
    delta_pp: float
    net: int  # passing runs gained; the test's statistic

    @property
    def fell(self) -> list[Move]:
        return [move for move in self.moves if move.after < move.before]

    @property
    def rose(self) -> list[Move]:
        return [move for move in self.moves if move.after > move.before]

    @property
    def significant(self) -> bool:
        return self.p_value < stats.ALPHA


def aligned(before: str, after: str) -> tuple[str, str]:
    before, after = measured(before), measured(after)
    return before[: len(after)], after[: len(before)]


def sides(pair: Pair, columns: Sequence[Column]) -> tuple[str, str]:
    """Each side's verdicts, run by run, on these evaluators taken together."""
    on_base = [column.base for column in columns if column.base is not None]
    if len(on_base) == 1:
        return pair.base.verdicts(on_base[0]), pair.head.verdicts(columns[0].head)
    return pair.base.overall(on_base), pair.head.overall([column.head for column in columns])


class Comparison:
    """Only cases that the head ran are compared, but all of them count as suite changes."""

    def __init__(self, base: Run | None, head: Run) -> None:
        self.base, self.head = base, head
        self.pairing = pair_cases(base, head) if base else Pairing([], [], [], [])
        self.columns, self.removed_evaluators = pair_evaluators(
            base.evaluators if base else (), head.evaluators
        )
        self.comparable = [column for column in self.columns if column.comparable]
        self.cases = [case for case in head.cases if case.trials]
        self.pairs = [pair for pair in self.pairing.pairs if pair.head.trials]
        self._shifts: dict[Scope, Shift | None] = {}

    def columns_in(self, scope: Scope) -> list[Column]:
        return [column for column in self.comparable if scope.evaluator in (None, column.name)]

    def cases_in(self, scope: Scope) -> list[Case]:
        return [case for case in self.cases if scope.tag is None or scope.tag in case.tags]

    def head_verdicts(self, case: Case, scope: Scope = OVERALL) -> str:
        indexes = [c.head for c in self.columns if scope.evaluator in (None, c.name)]
        return case.verdicts(indexes[0]) if len(indexes) == 1 else case.overall(indexes)

    def rate(self, scope: Scope) -> Rate | None:
        shares = []
        for case in self.cases_in(scope):
            if runs := measured(self.head_verdicts(case, scope)):
                share = runs.count(PASSED) / len(runs)
                shares.append(share if scope.evaluator else math.floor(share))
        return stats.wilson(shares)

    def shift(self, scope: Scope) -> Shift | None:
        if scope not in self._shifts:
            self._shifts[scope] = self._shift(scope)
        return self._shifts[scope]

    def _shift(self, scope: Scope) -> Shift | None:
        columns = self.columns_in(scope)
        moves = []
        for pair in self.pairs if columns else ():
            if scope.tag is not None and scope.tag not in pair.head.tags:
                continue
            before, after = aligned(*sides(pair, columns))
            if before and scope.evaluator:
                moves.append(Move(pair, before.count(PASSED), after.count(PASSED), len(before)))
            elif before:
                moves.append(Move(pair, FAILED not in before, FAILED not in after, 1))
        if not moves:
            return None
        changes = [move.after - move.before for move in moves]
        total = math.fsum(change / move.runs for change, move in zip(changes, moves, strict=True))
        # Rounded, so that a drop of exactly 5 points is not below -5 by a floating-point hair.
        delta_pp = round(100 * total / len(moves), 9) + 0.0
        return Shift(moves, stats.sign_flip_p(changes), delta_pp, sum(changes))

    @cached_property
    def new_crashes(self) -> list[Pair]:
        return [
            pair
            for pair in self.pairs
            if all(trial.crashed for trial in pair.head.trials)
            and any(not trial.error for trial in pair.base.trials)
        ]

    @cached_property
    def cost_ratio(self) -> float | None:
        totals = [0.0, 0.0]
        counted = False
        for pair in self.pairs:
            whole = [[t.cost for t in case.trials if ERROR not in t.verdicts] for case in pair]
            if not all(whole):
                continue
            counted = True
            for side, costs in enumerate(whole):
                known = [cost for cost in costs if cost is not None]
                if len(known) < len(costs):
                    return None
                totals[side] += math.fsum(known) / len(known)
        before, after = totals
        if not before:
            return 1.0 if counted and not after else None
        return round(after / before, 6)
