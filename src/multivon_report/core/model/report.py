"""The Report: everything that a provider or renderer may show.

Text fields are already masked, but they are still text from suites, models and judges, or from a
stranger when the Report was read from a file. Sentences put names and quotations in `backticks`.
"""

from enum import StrEnum

from attrs import field, frozen, resolve_types

SCHEMA = "multivon-report/v1"


class Verdict(StrEnum):
    """From best to worst."""

    PASS = "PASS"
    FIX_THEN_MERGE = "FIX_THEN_MERGE"
    INCONCLUSIVE = "INCONCLUSIVE"
    NEEDS_REWORK = "NEEDS_REWORK"

    @property
    def severity(self) -> int:
        return list(Verdict).index(self)


class Status(StrEnum):
    REGRESSION = "regression"
    IMPROVEMENT = "improvement"
    BROKE = "broke"  # some cases reproducibly did, but too few for a regression
    INCOMPLETE = "incomplete"  # no regression on the cases that were measured
    FELL = "fell"  # and was not rerun, since the verdict was already certain
    SCORE_FELL = "score_fell"  # though the pass rate held
    SCORE_ROSE = "score_rose"
    NOISE = "noise"
    UNCHANGED = "unchanged"
    NEW = "new"
    NOT_COMPARABLE = "not_comparable"


class Confirmation(StrEnum):
    NOT_NEEDED = "not_needed"
    REPRODUCED = "reproduced"
    NOT_REPRODUCED = "not_reproduced"
    UNCONFIRMED = "unconfirmed"  # no app could be rerun, so the alarm stands
    NOT_RERUN = "not_rerun"  # the verdict was already certain
    FAILED = "failed"  # the fresh runs gave too few verdicts


class CaseChange(StrEnum):
    BROKE = "broke"  # some evaluator passes fewer runs, or the model now crashes
    SCORED_LOWER = "scored_lower"
    FIXED = "fixed"
    SAME = "same"
    ADDED = "added"
    EDITED = "edited"
    UNMEASURED = "unmeasured"


WORSE = (CaseChange.BROKE, CaseChange.SCORED_LOWER)


class BaselineKind(StrEnum):
    RUN = "run"
    CACHED = "cached"
    SAVED = "saved"
    NONE = "none"


@frozen
class Rate:
    """A share from 0 to 1 with its Wilson 95% interval."""

    value: float
    low: float
    high: float
    cases: int


@frozen
class EvaluatorRow:
    name: str
    status: Status
    safety: bool = False
    rate: Rate | None = None  # over all of the head's cases
    baseline: Rate | None = None  # over paired cases, like the fields below
    delta_pp: float | None = None
    delta_interval_pp: tuple[float, float] | None = None  # paired, 95%
    p_value: float | None = None
    intervals_overlap: bool | None = None
    paired: int = 0
    fell: int = 0
    rose: int = 0
    confirmation: Confirmation = Confirmation.NOT_NEEDED
    note: str = ""
    score: float | None = None  # the mean over all of the head's cases, from 0 to 1
    baseline_score: float | None = None  # over paired cases, like the fields below
    score_delta: float | None = None
    score_interval: tuple[float, float] | None = None  # of the change, 95%
    score_p_value: float | None = None


@frozen
class Amount:
    """The app's latency in milliseconds, or its tokens, as the mean over cases of one run's."""

    name: str  # latency, input_tokens or output_tokens
    head: float
    baseline: float | None = None  # with it, both are over paired cases
    ratio: float | None = None
    interval: tuple[float, float] | None = None  # of the ratio, 95%


@frozen
class FiredRule:
    rule: str
    verdict: Verdict  # PASS when a policy has turned the rule off
    detail: str
    repeats: bool = False  # a rule before it has said as much


@frozen
class CaseGrade:
    """One letter a run: P passed, F failed, S skipped, E error. `before` is empty if unpaired."""

    evaluator: str
    before: str
    after: str
    reason: str = ""
    fell: bool = False
    scores: tuple[float, float] | None = None  # before and after, where they clearly fell


@frozen
class RunGrade:
    evaluator: str
    outcome: str  # a letter, as in CaseGrade
    score: float
    reason: str


@frozen
class RunRow:
    """One run of a case in the first pass."""

    side: str  # head or baseline
    output: str
    error: str
    latency_ms: float | None
    tools: tuple[str, ...]
    grades: tuple[RunGrade, ...]


@frozen
class CaseRow:
    id: str
    input: str
    change: CaseChange
    passed: bool | None  # on the head; None when nothing was measured
    flaky: bool = False
    tags: tuple[str, ...] = ()
    before: str | None = None
    after: str | None = None
    error: str = ""
    grades: tuple[CaseGrade, ...] = ()  # leaves out evaluators that always passed on both sides
    expected: str = ""  # output
    expected_tools: tuple[str, ...] = ()
    runs: tuple[RunRow, ...] = ()  # only for the HTML page, and not in the JSON


@frozen
class Baseline:
    kind: BaselineKind
    label: str  # the ref or file, or why there is none
    commit: str = ""
    age_seconds: float | None = None


@frozen
class SuiteChanges:
    """Cases by their id or input, evaluators by name."""

    added_cases: tuple[str, ...] = ()
    removed_cases: tuple[str, ...] = ()
    edited_cases: tuple[str, ...] = ()
    added_evaluators: tuple[str, ...] = ()
    removed_evaluators: tuple[str, ...] = ()
    redefined_evaluators: tuple[str, ...] = ()
    renamed_evaluators: tuple[str, ...] = ()  # by their new names


@frozen
class SpendLine:
    side: str  # head or baseline
    purpose: str  # model, judge, setup or confirmation
    model: str
    calls: int
    usd: float | None


@frozen
class Spend:
    lines: tuple[SpendLine, ...] = ()
    shared_calls: int = 0  # judge requests answered with an identical request's reply
    replayed_calls: int = 0  # the same for the app's requests
    stored_calls: int = 0  # replies that an earlier job bought, each counted once
    saved_usd: float = 0.0  # what the shared and replayed calls would have cost

    @property
    def known_usd(self) -> float:
        return sum(line.usd or 0.0 for line in self.lines)

    @property
    def usd(self) -> float | None:
        return None if any(line.usd is None for line in self.lines) else self.known_usd


@frozen
class Staleness:
    text: str  # the engine's report, or why the scan failed
    changed: int | None = None
    added: int | None = None
    removed: int | None = None


@frozen
class PromptChange:
    where: str
    diff: str


@frozen
class RequestChange:
    """What the model saw differently on some cases that got worse."""

    cases: tuple[str, ...]  # their ids
    call: int  # the first at which the sides part, from 1
    diff: str  # on the first of them; empty if both sides sent the same requests


@frozen
class PackageChange:
    name: str
    before: str  # empty if that side does not have it
    after: str


@frozen(kw_only=True)
class Report:
    """The verdict on one suite, with its figures and cases, or on several. `--json` writes it."""

    schema: str = SCHEMA
    verdict: Verdict
    reason: str
    accepted_by: str = ""  # the label that lets a failing verdict through
    accept_label: str = ""  # the one that would
    suite: str  # its name
    suite_path: str = ""  # from the repository's root
    suite_test: str = ""  # pytest's name for the test that holds it
    suite_key: str = ""  # hex; tells this suite's comment from another's
    former_keys: tuple[str, ...] = ()  # of comments that this one takes over
    commit: str = ""
    dirty: bool = False
    baseline: Baseline
    pass_rate: float | None = None
    pass_rate_interval: tuple[float, float] | None = None
    pass_rate_delta_pp: float | None = None
    fail_threshold: float | None = None  # the suite's own
    cost_usd: float | None = None
    cost_delta_x: float | None = None
    latency_delta_x: float | None = None
    input_tokens_delta_x: float | None = None
    output_tokens_delta_x: float | None = None
    amounts: tuple[Amount, ...] = ()
    case_count: int = 0
    paired_count: int = 0
    reached_count: int | None = None  # paired cases whose model requests the change altered
    runs_per_case: int = 0
    detectable_drop_pp: float | None = None  # None: too few paired cases for any drop
    evaluators: tuple[EvaluatorRow, ...] = ()
    rules: tuple[FiredRule, ...] = ()  # worst first
    unknown_rules: tuple[str, ...] = ()  # rules whose figure is unknown
    notes: tuple[str, ...] = ()
    advice: tuple[str, ...] = ()  # the fix for each known cause of an error
    lock_drift: tuple[str, ...] | None = None  # None: no lock was checked
    staleness: Staleness | None = None
    suite_changes: SuiteChanges = field(factory=SuiteChanges)
    changed_prompts: tuple[PromptChange, ...] = ()
    changed_requests: tuple[RequestChange, ...] = ()
    changed_packages: tuple[PackageChange, ...] = ()
    spend: Spend = field(factory=Spend)
    reproduce: str = ""
    cases: tuple[CaseRow, ...] = ()  # broken cases first
    suites: "tuple[Report, ...]" = ()  # in the order given, if the job has several

    @property
    def parts(self) -> "tuple[Report, ...]":
        """The Report on each suite."""
        return self.suites or (self,)

    @property
    def regressed(self) -> bool:
        return any(row.status is Status.REGRESSION for p in self.parts for row in p.evaluators)


resolve_types(Report)
