"""The shape that every stored run is checked against, whichever program wrote it."""

from functools import lru_cache

from attrs import field, frozen

from multivon_report.core.model.results import Results
from multivon_report.core.model.suite import (
    Case,
    Evaluator,
    EvaluatorId,
    FileUse,
    Side,
    Suite,
    with_keys,
)
from multivon_report.core.model.trial import (
    ERROR,
    NOT_ASKED,
    PASSED,
    Failure,
    Grade,
    Purpose,
    Runs,
    Trial,
    TrialRequest,
    Usage,
)

MOST_RUNS = 1000


@frozen
class TrialRecord:
    """`verdicts`, `scores` and `reasons` follow the order of the file's evaluators."""

    verdicts: str
    scores: tuple[float, ...] = ()  # if they are not the usual ones
    reasons: tuple[str, ...] = ()  # if they are not its case's
    output: str = ""
    error: str = ""
    crashed: bool = False
    unfit: bool = False
    mended: Failure | None = None
    output_type: str = ""
    own_errors: tuple[int, ...] = ()  # the evaluators whose error was no outage
    cost: float | None = None
    latency_ms: float | None = None
    usage: Usage | None = None
    requests: str = ""
    handled: bool = False
    late: bool = False
    tools: tuple[str, ...] = ()


@frozen
class CaseRecord:
    input: str
    input_hash: str
    digest: str
    id: str
    tags: tuple[str, ...]
    trials: list[TrialRecord]
    reasons: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()
    question: str = ""
    content: str = ""  # if it differs from `question`


@frozen
class SuiteRecord:
    name: str
    evaluators: tuple[Evaluator, ...]
    cases: list[CaseRecord]
    runs_per_case: int
    engine: str = ""
    commit: str = ""
    created: float | None = None
    files: FileUse = field(factory=FileUse)
    fail_threshold: float | None = None
    path: str = ""
    test: str = ""


def results_from_record(record: SuiteRecord, side: Side) -> Results:
    """Raises ValueError if the record's parts do not fit together."""
    cases = with_keys(
        Case(
            c.input,
            c.input_hash,
            c.digest,
            c.id,
            c.tags,
            c.tools,
            c.question,
            c.content or c.question,
        )
        for c in record.cases
    )
    suite = Suite(
        side,
        record.name,
        record.evaluators,
        cases,
        record.runs_per_case,
        record.engine,
        record.commit,
        record.created,
        record.files,
        fail_threshold=record.fail_threshold,
        path=record.path,
        test=record.test,
    )
    ids = suite.evaluator_ids
    if len(set(ids)) < len(ids) or suite.commit.strip("0123456789abcdef"):
        raise ValueError("its evaluators or its commit are not valid")
    if any(len(case.trials) > MOST_RUNS for case in record.cases):
        raise ValueError(f"over {MOST_RUNS} runs of one case")
    trials = {
        case.key: Runs(
            _trial(TrialRequest("", side, case, run, ids, Purpose.STORED), trial, stored.reasons)
            for run, trial in enumerate(stored.trials)
        )
        for case, stored in zip(cases, record.cases, strict=True)
    }
    return Results(suite, trials)


def usual_scores(verdicts: str) -> list[float]:
    return [float(letter == PASSED) for letter in verdicts]


@lru_cache(maxsize=256)  # most trials are graded alike, and can share one mapping
def _grades(
    ids: tuple[EvaluatorId, ...], verdicts: str, scores: tuple[float, ...], reasons: tuple[str, ...]
) -> dict[EvaluatorId, Grade]:
    columns = zip(ids, verdicts, scores or usual_scores(verdicts), reasons, strict=True)
    return {
        evaluator: Grade(outcome, score, "" if outcome == PASSED else reason)
        for evaluator, outcome, score, reason in columns
        if outcome != NOT_ASKED
    }


def _trial(request: TrialRequest, record: TrialRecord, reasons: tuple[str, ...]) -> Trial:
    if record.verdicts.strip("PFSE-") or (record.cost or 0) < 0:
        raise ValueError("a run's verdicts or cost are not valid")
    grades = _grades(request.evaluators, record.verdicts, record.scores, record.reasons or reasons)
    if ERROR in record.verdicts:
        own = {request.evaluators[position] for position in record.own_errors}
        grades = {
            e: g._replace(outage=g.outcome == ERROR and e not in own) for e, g in grades.items()
        }
    failure = (
        Failure(record.error, record.crashed, False, record.unfit, record.handled, record.late)
        if record.error
        else None
    )
    return Trial(
        request,
        {} if failure else grades,
        record.output,
        failure,
        record.latency_ms,
        record.cost,
        record.usage,
        record.tools,
        raw=False,
        requests=record.requests,
        mended=record.mended,
        output_type=record.output_type,
    )
