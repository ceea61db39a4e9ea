"""The question that one comparison of the sides answers."""

from collections.abc import Sequence
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from multivon_report.core.analysis.pairing import Pair
from multivon_report.core.analysis.plan import Ruler
from multivon_report.core.model.suite import EvaluatorId, Side
from multivon_report.core.model.trial import (
    ERROR,
    FAILED,
    PASSED,
    SKIPPED,
    Failure,
    Runs,
    Trial,
    measured,
)


class PairedRuns(NamedTuple):
    """One case's trials on each side. `paired_runs` makes one."""

    pair: Pair
    base: Runs
    head: Runs

    def outcomes(self, rulers: Sequence[Ruler]) -> tuple[str, str]:
        """Each side's outcomes, run by run, on these evaluators taken together."""
        if len(rulers) == 1:
            return self.base.outcomes(rulers[0].base), self.head.outcomes(rulers[0].head)
        return (
            self.base.overall([ruler.base for ruler in rulers]),
            self.head.overall([ruler.head for ruler in rulers]),
        )


def paired_runs(pair: Pair, base: Runs, head: Runs, rulers: Sequence[Ruler]) -> PairedRuns:
    """With the head's trials as they count beside this baseline's."""
    if base and (base.used_tools or not head.all_text):
        head = Runs(_beside(trial, base, rulers) for trial in head)
    return PairedRuns(pair, base, head)


def _beside(trial: Trial, base: Runs, rulers: Sequence[Ruler]) -> Trial:
    # A suite whose own evaluators take objects works, as long as the app returns the same kind.
    kinds = {other.output_type for other in base if not other.failure}
    if trial.output_type and kinds and trial.output_type not in kinds:
        failure = Failure(f"It returned a `{trial.output_type}`, which is no text", crashed=True)
        return trial._replace(grades={}, output="", failure=failure)
    if trial.tools or not base.used_tools:
        return trial
    # The engine's evaluators skip an empty trace, as if there had been nothing to check.
    skipped = {
        ruler.head: grade._replace(outcome=FAILED, score=0.0, reason="No tool was called")
        for ruler in rulers
        if (grade := trial.grades.get(ruler.head)) and grade.outcome == SKIPPED
        if all(t.tools for t in base if t.outcome(ruler.base) in (PASSED, FAILED))
        if measured(base.outcomes(ruler.base))
    }
    return trial._replace(grades={**trial.grades, **skipped})


class Aspect(Enum):
    """What counts as a pass, or which amount is compared."""

    QUALITY = auto()  # the evaluators pass the output
    ANSWER = auto()  # the app gives an output at its first attempt
    GRADE = auto()  # the evaluator gives a verdict on the output, and does not err or skip
    SCORE = auto()
    LATENCY = auto()
    INPUT_TOKENS = auto()
    OUTPUT_TOKENS = auto()


class Scope(NamedTuple):
    """One evaluator's runs or, with no ruler, whole cases: all of them, or those with a tag."""

    ruler: Ruler | None = None
    tag: str | None = None
    suite: Side = Side.HEAD  # whose evaluators a whole case must pass
    former: bool = False  # over the cases that only the base has
    aspect: Aspect = Aspect.QUALITY

    @property
    def by_run(self) -> bool:
        """Else a case passes only if all its runs do."""
        return bool(self.ruler) or self.aspect is Aspect.ANSWER

    def outcomes(self, runs: PairedRuns, rulers: Sequence[Ruler]) -> tuple[str, str]:
        """Equally many passes and failures from each side. An outage is neither."""
        return aligned(*self.letters(runs, rulers))

    def letters(self, runs: PairedRuns, rulers: Sequence[Ruler]) -> tuple[str, str]:
        """Each side's outcome in every run."""
        if self.aspect is Aspect.ANSWER:
            return runs.base.answers_beside(runs.head), runs.head.answers
        before, after = runs.outcomes(rulers)
        if self.aspect is Aspect.GRADE:
            if measured(before) == before and measured(after) == after:
                return PASSED * len(before), PASSED * len(after)
            if never_applied(runs, rulers[0]):
                return "", ""
            return _graded(runs.base, rulers[0].base), _graded(runs.head, rulers[0].head)
        if self.former:  # deleting a case must not hide that it now crashes
            marks = zip(runs.head, after, strict=True)
            after = "".join(FAILED if trial.crashed else letter for trial, letter in marks)
        return before, after


OVERALL = Scope()
ANSWERS = Scope(aspect=Aspect.ANSWER)
# The app's own amounts, by their names in the Report and in policies.
APP_AMOUNTS = {
    "latency": Scope(aspect=Aspect.LATENCY),
    "input_tokens": Scope(aspect=Aspect.INPUT_TOKENS),
    "output_tokens": Scope(aspect=Aspect.OUTPUT_TOKENS),
}


def _graded(runs: Runs, evaluator: EvaluatorId) -> str:
    grades = (trial.grades.get(evaluator) for trial in runs)
    return "".join(
        ERROR if not grade or grade.outage else PASSED if measured(grade.outcome) else FAILED
        for grade in grades
    )


def never_applied(runs: PairedRuns, ruler: Ruler) -> bool:
    """Engines before 0.20 saved a pass where a case lacks what the evaluator needs."""
    grade = runs.head[0].grades.get(ruler.head) if runs.head else None
    return not runs.pair.base.digest and bool(grade and grade.inapplicable)


@lru_cache(maxsize=4096)
def aligned(before: str, after: str) -> tuple[str, str]:
    """Equally many measured runs from each side."""
    before, after = measured(before), measured(after)
    return before[: len(after)], after[: len(before)]
