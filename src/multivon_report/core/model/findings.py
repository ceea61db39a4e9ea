"""What a job found, as data. `render/findings.py` has the sentence for each."""

from attrs import frozen

from multivon_report.core.model.report import Confirmation
from multivon_report.core.model.suite import Side


class Finding:
    """One fact behind a rule that fired, or one that a reader should see beside the verdict."""

    __slots__ = ()


@frozen
class DefinitionChange:
    """One part in which two definitions of an evaluator differ."""

    part: str
    before: str
    after: str


# What the change did.


@frozen
class Regressed(Finding):
    evaluator: str
    delta_pp: float
    p_value: float
    confirmation: Confirmation
    as_base_defines_it: bool = False
    cases: tuple[int, int] | None = None  # fallen and all, if it is those that decide and not p
    followed_up: int = 0  # the cases that fell, if it took follow-up runs to show the regression


@frozen
class Broke(Finding):
    evaluator: str
    cases: int
    fixed: int
    confirmation: Confirmation


@frozen
class UnpairedFailures(Finding):
    """Cases with no baseline result fail a safety evaluator."""

    evaluator: str
    cases: int


@frozen
class FormerCasesFell(Finding):
    """Cases that the change removed or edited do worse on the head's app."""

    evaluator: str
    cases: int
    confirmation: Confirmation


@frozen
class ThresholdCrossed(Finding):
    threshold: float
    before: float
    after: float
    confirmation: Confirmation


@frozen
class BaselineFell(Finding):
    """The baseline does worse today than in its own stored run."""

    evaluator: str
    delta_pp: float


@frozen
class Crashes(Finding):
    cases: int
    always: int  # those that have no output in any run
    total: int
    share_of_runs: float
    cause: str


@frozen
class CoverageLost(Finding):
    """An evaluator errs or skips on the head's outputs, and did not on the baseline's."""

    evaluator: str
    cases: int
    cause: str
    confirmation: Confirmation


@frozen
class EvaluatorRemoved(Finding):
    evaluator: str


@frozen
class EvaluatorRedefined(Finding):
    evaluator: str
    changes: tuple[DefinitionChange, ...]


@frozen
class SuiteRemoved(Finding):
    suite: str


@frozen
class CasesDropped(Finding):
    dropped: int
    total: int


@frozen
class SuiteDrifted(Finding):
    change: DefinitionChange  # of its "name", or its cases' "count" or "content"


@frozen
class EvaluatorDrifted(Finding):
    evaluator: str
    added: bool
    removed: bool
    changes: tuple[DefinitionChange, ...]


# The figure that a rule compared.


@frozen
class Figure(Finding):
    measure: str
    subject: str | None
    value: float


@frozen
class PassRateChange(Finding):
    subject: str | None
    delta_pp: float
    cases: int
    confirmation: Confirmation
    as_base_defines_it: bool = False


@frozen
class AmountChange(Finding):
    """In a score, in latency or in tokens. `value` is the figure that the measure names."""

    measure: str
    subject: str | None
    value: float
    before: float
    after: float
    confirmation: Confirmation


# Why a job is inconclusive.


@frozen
class CasesLost(Finding):
    evaluators: tuple[str, ...]
    lost: int
    kept: int
    side: Side
    cause: str


@frozen
class NothingMeasured(Finding):
    pass


@frozen
class UnweighedFailure(Finding):
    """The head fails a case that counts on its own, and that the baseline lost to an error."""

    evaluator: str
    cause: str


@frozen
class NothingPasses(Finding):
    pass


@frozen
class NothingInCommon(Finding):
    what: str  # "case" or "evaluator"


@frozen
class RerunsFailed(Finding):
    pass


@frozen
class RuleLacksCases(Finding):
    rule: str


@frozen
class SideFailed(Finding):
    side: Side
    cause: str


@frozen
class FileLacking(Finding):
    """An ignored file that a worktree does not have."""

    name: str


@frozen
class BaselineOverwritten(Finding):
    """A setup command has given the baseline the head's version of a changed file."""

    name: str


@frozen
class StaleArtefact(Finding):
    name: str
    source: str  # the changed file that it is built from


@frozen
class LeftoverKept(Finding):
    """--prepare has built on an earlier build's file, which the baseline made anew."""

    name: str
    source: str


@frozen
class BudgetSpent(Finding):
    usd: float


@frozen
class BudgetBlind(Finding):
    """A capped job made a call of unknown price."""

    role: str
    model: str | None  # None for a call that the meter could not see


@frozen
class Worded(Finding):
    """A finding from outside the analysis that is already a sentence, such as a shard's."""

    sentence: str


# Notes.


@frozen
class ErrorsLeftOut(Finding):
    trials: int
    cause: str


@frozen
class CasesRedrawn(Finding):
    pass


@frozen
class NewCasesCrash(Finding):
    cases: int
    cause: str


@frozen
class CasesUnpaired(Finding):
    cases: int
    failing: int


@frozen
class AddedCasesFail(Finding):
    """On both sides, so that they are no regression."""

    evaluator: str
    cases: int


@frozen
class PassesNothing(Finding):
    evaluator: str


@frozen
class NotReproduced(Finding):
    subject: str | None
    delta_pp: float


@frozen
class AmountNotReproduced(Finding):
    amount: str
    subject: str | None


@frozen
class GateFileEdited(Finding):
    what: str
    name: str


@frozen
class KeyWaits(Finding):
    """The change edits a key of pyproject.toml, and the base's value was used."""

    key: str
