"""What a job compares: the same cases and the same evaluators, put to two apps."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from attrs import evolve, field, frozen

from multivon_report.core.analysis.pairing import (
    CaseChanges,
    EvaluatorPair,
    Pair,
    pair_cases,
    pair_evaluators,
)
from multivon_report.core.model.findings import DefinitionChange
from multivon_report.core.model.policy import Measure, Policy
from multivon_report.core.model.report import BaselineKind
from multivon_report.core.model.suite import Case, EvaluatorId, Side, Suite
from multivon_report.core.worker.protocol import ANY_FILE


class Ruler(NamedTuple):
    """One definition of an evaluator, and whose grades stand for it on each side's outputs."""

    name: str  # as the report shows it
    base: EvaluatorId
    head: EvaluatorId
    safety: bool
    pii: bool
    judged: bool = False  # it asks a model

    def on(self, side: Side) -> EvaluatorId:
        return self.head if side is Side.HEAD else self.base

    @property
    def as_base_defines_it(self) -> bool:
        return self.head.side is Side.BASELINE

    def belongs_to(self, side: Side) -> bool:
        """Whether that side's suite has this definition."""
        return self.on(side).side is side


@frozen
class Edits:
    """What the change did outside the suite, as far as an evaluator may depend on it."""

    files: frozenset[str] = frozenset()
    new_files: frozenset[str] = frozenset()  # among `files`
    packages: bool = False


@frozen
class Plan:
    """Both sides' suites and the policy. Samplers and analysis read a TrialLog by it."""

    path: str  # tells the suite from the job's others
    head: Suite
    base: Suite | None
    policy: Policy
    baseline: BaselineKind  # where its results came from at the start
    edits: Edits = field(factory=Edits)
    former: Sequence[Case] = ()  # the cases that only the base has; both apps run them too
    redrawn: bool = False  # the suite draws its cases anew on every load
    uncrossable: frozenset[EvaluatorId] = frozenset()  # cannot grade the other side's outputs
    stored_replies: bool = False  # some come from an earlier job
    suite_count: int = 1  # in the job

    @property
    def runnable(self) -> bool:
        """Whether the baseline's app can be run."""
        return bool(self.base) and self.baseline in (BaselineKind.RUN, BaselineKind.CACHED)

    @cached_property
    def cases(self) -> CaseChanges:
        if self.base is None:
            return CaseChanges()
        changes = pair_cases(self.base.cases, self.head.cases)
        return CaseChanges(changes.kept) if self.redrawn else changes

    @cached_property
    def pairs(self) -> Sequence[Pair]:
        """A baseline that can run takes every case of the head's."""
        return [Pair(case, case) for case in self.head.cases] if self.runnable else self.cases.kept

    @cached_property
    def new_cases(self) -> set[str]:
        """The keys of the head's cases that the base's suite does not have as they are."""
        return {c.key for c in self.head.cases} - {pair.head.key for pair in self.cases.kept}

    def tagged(self, tag: str) -> set[str]:
        """The keys of the cases that have the tag on either side, or had it and were removed."""
        partners = (*self.cases.kept, *self.cases.edited)
        return {
            *(case.key for case in (*self.head.cases, *self.cases.removed) if tag in case.tags),
            *(pair.head.key for pair in partners if tag in pair.base.tags),
        }

    @cached_property
    def evaluators(self) -> list[EvaluatorPair]:
        pairs = pair_evaluators(self.base.evaluators if self.base else (), self.head.evaluators)
        return list(map(self._with_edits, pairs))

    def _with_edits(self, pair: EvaluatorPair) -> EvaluatorPair:
        if not (self.base and pair.base and pair.head):
            return pair
        suites, edits = (self.base, self.head), self.edits
        # What the app uses too is the change under test, and no redefinition.
        own_files = {*pair.base.files, *pair.head.files} - {
            f for s in suites for f in s.files.opened
        }
        edited = sorted(own_files & edits.files - edits.new_files)
        # Evaluators may share a loader that reads a file once, for whichever of them comes first.
        read = {file for suite in suites for file in suite.files.graded_with}
        reads_edits = bool(read & edits.files) or (
            bool(edits.files) and ANY_FILE in pair.head.files
        )
        before, after = (
            {name: (ev.parts.get(name), ev.shared.get(name)) for name in (*ev.parts, *ev.shared)}
            for ev in (pair.base, pair.head)
        )
        moved = sorted(part for part in before.keys() & after.keys() if before[part] != after[part])
        # With no app to grade under both, an edit to what it shares with the app may blind it.
        if not (self.runnable or pair.changes or pair.head.calls_app):
            edited += moved
        return evolve(
            pair,
            changes=(*pair.changes, *(DefinitionChange(part, "", "") for part in edited)),
            touched=edits.packages or (pair.head.custom and reads_edits) or bool(moved),
        )

    def is_safety(self, pair: EvaluatorPair) -> bool:
        """Under either of its names."""
        return any(self.policy.is_safety(ev.name) for ev in (pair.base, pair.head) if ev)

    def rulers_of(self, pair: EvaluatorPair) -> list[Ruler]:
        """The definitions on which the sides can be compared, the head's first."""
        ids = {side: EvaluatorId(side, ev.name) for side in Side if (ev := pair.on(side))}
        versions = [ev for ev in (pair.base, pair.head) if ev]
        pii = any(ev.checks_pii for ev in versions)
        kind = (self.is_safety(pair), pii, any("judge" in ev.definition for ev in versions))
        crossing = [
            Ruler(pair.name, ids[side], ids[side], *kind)
            for side in ids
            if self._crosses(pair, ids[side])
        ]
        if pair.unchanged and not (pair.touched and len(crossing) == 2):
            # Each side's own copy is the same ruler, and needs no second pass over the outputs.
            return [Ruler(pair.name, ids[Side.BASELINE], ids[Side.HEAD], *kind)]
        return crossing

    def _crosses(self, pair: EvaluatorPair, evaluator: EvaluatorId) -> bool:
        # One definition that needs the app's state speaks for the other, where it may not show.
        if any(
            ev.calls_app or EvaluatorId(side, ev.name) in self.uncrossable
            for side in Side
            if (ev := pair.on(side))
        ):
            return False
        # A saved baseline's threshold can still be applied to the head's scores.
        return self.runnable or (pair.tightened and evaluator.side is Side.BASELINE)

    @cached_property
    def rulers(self) -> list[Ruler]:
        return [ruler for pair in self.evaluators for ruler in self.rulers_of(pair)]

    def crossing(self, side: Side) -> tuple[EvaluatorId, ...]:
        """The other side's evaluators that grade this side's outputs."""
        return tuple(ruler.on(side) for ruler in self.rulers if not ruler.belongs_to(side))

    def named(self, name: str) -> EvaluatorPair | None:
        """The evaluator that a rule means, also if the change renamed or removed it."""
        by_either_name: Iterator[EvaluatorPair] = (
            pair
            for side in Side
            for pair in self.evaluators
            if (evaluator := pair.on(side)) and evaluator.name == name
        )
        return next(by_either_name, None)

    def has(self, measure: Measure) -> bool:
        """Whether the evaluator or tag that it names, if any, is this suite's."""
        find = self.tagged if measure.name.startswith("tag.") else self.named
        return measure.subject is None or bool(find(measure.subject))

    def pii_checks(self, side: Side) -> list[EvaluatorId]:
        """The grades that must clear an output of this side before it may be shown."""
        checks = [
            (EvaluatorId(owner, evaluator.name), pair)
            for pair in self.evaluators
            for owner in Side
            if (evaluator := pair.on(owner)) and evaluator.checks_pii
        ]
        crossing = self.crossing(side)
        return [c for c, pair in checks if c.side is side or c in crossing or not pair.unchanged]
