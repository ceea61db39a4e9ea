"""The question that one comparison of the sides answers."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from multivon_report.core.analysis.pairing import Pair
from multivon_report.core.analysis.plan import Ruler
from multivon_report.core.model.suite import Side
from multivon_report.core.model.trial import FAILED, Runs, measured


class PairedRuns(NamedTuple):
    """One case's trials on each side."""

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


class Scope(NamedTuple):
    """One evaluator's runs or, with no ruler, whole cases: all of them, or those with a tag."""

    ruler: Ruler | None = None
    tag: str | None = None
    suite: Side = Side.HEAD  # whose evaluators a whole case must pass
    former: bool = False  # over the cases that only the base has

    def outcomes(self, runs: PairedRuns, rulers: Sequence[Ruler]) -> tuple[str, str]:
        """Equally many passes and failures from each side."""
        before, after = runs.outcomes(rulers)
        if self.former:  # deleting a case must not hide that it now crashes
            marks = zip(runs.head, after, strict=True)
            after = "".join(FAILED if trial.crashed else letter for trial, letter in marks)
        return aligned(before, after)


OVERALL = Scope()


@lru_cache(maxsize=4096)
def aligned(before: str, after: str) -> tuple[str, str]:
    """Equally many measured runs from each side."""
    before, after = measured(before), measured(after)
    return before[: len(after)], after[: len(before)]
