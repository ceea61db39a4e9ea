"""What a job compares."""

from functools import cached_property
from typing import NamedTuple

from attrs import frozen

from multivon_report.core.analysis.pairing import (
    CasePairing,
    EvaluatorPair,
    pair_cases,
    pair_evaluators,
)
from multivon_report.core.model.policy import Policy
from multivon_report.core.model.report import BaselineKind
from multivon_report.core.model.suite import EvaluatorId, Side, Suite


class Ruler(NamedTuple):
    """One definition of an evaluator, and whose grades stand for it on each side's outputs."""

    name: str
    base: EvaluatorId
    head: EvaluatorId

    def on(self, side: Side) -> EvaluatorId:
        return self.head if side is Side.HEAD else self.base


@frozen
class Plan:
    """Both sides' suites and the policy. Samplers and analysis read a TrialLog by it."""

    path: str  # of the head's suite file
    head: Suite
    base: Suite | None
    policy: Policy
    baseline: BaselineKind  # where its results came from at the start

    @property
    def runnable(self) -> bool:
        """Whether the baseline's app can be run."""
        return bool(self.base) and self.baseline in (BaselineKind.RUN, BaselineKind.CACHED)

    @cached_property
    def cases(self) -> CasePairing:
        return pair_cases(self.base.cases, self.head.cases) if self.base else CasePairing()

    @cached_property
    def evaluators(self) -> list[EvaluatorPair]:
        return pair_evaluators(self.base.evaluators if self.base else (), self.head.evaluators)

    @cached_property
    def rulers(self) -> list[Ruler]:
        """The evaluators on which the sides can be compared."""
        return [
            Ruler(
                pair.name,
                EvaluatorId(Side.BASELINE, pair.base.name),
                EvaluatorId(Side.HEAD, pair.name),
            )
            for pair in self.evaluators
            if pair.base and pair.unchanged
        ]

    def pii_checks(self, side: Side) -> list[EvaluatorId]:
        """The grades that must clear an output of this side before it may be shown."""
        return [
            EvaluatorId(owner, evaluator.name)
            for pair in self.evaluators
            for owner, evaluator in ((Side.BASELINE, pair.base), (Side.HEAD, pair.head))
            if evaluator and evaluator.checks_pii and (owner is side or not pair.unchanged)
        ]
