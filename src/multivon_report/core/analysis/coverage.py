"""Whether enough was measured to support any verdict."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from multivon_report.core.analysis.comparison import Comparison
from multivon_report.core.analysis.plan import Ruler
from multivon_report.core.analysis.scope import PairedRuns, Scope, never_applied
from multivon_report.core.model import findings
from multivon_report.core.model.findings import Finding
from multivon_report.core.model.suite import EvaluatorId, Side
from multivon_report.core.model.trial import ERROR, FAILED, Runs, Trial, measured

_MOST_LOST = 0.1


class _Loss(NamedTuple):
    lost: int
    kept: int
    side: Side
    cause: str


def gaps(comparison: Comparison, needs_pairs: bool = True) -> list[Finding]:
    plan = comparison.plan
    losers: dict[_Loss, list[str]] = {}
    for pair in plan.evaluators:
        on_head = pair.head and _loss_on_head(comparison, plan.head.id_of(pair.head))
        in_pairs = (_loss_in_pairs(comparison, ruler) for ruler in plan.rulers_of(pair))
        if loss := on_head or next(filter(None, in_pairs), None):
            losers.setdefault(loss, []).append(pair.name)
    if losers:
        return [findings.CasesLost(tuple(names), *loss) for loss, names in losers.items()]
    for ruler, runs in unweighed_failures(comparison):
        return [findings.UnweighedFailure(ruler.name, commonest_cause([runs.base], ruler.base))]
    if not any(map(comparison.rate, plan.head.evaluator_ids)):
        return [findings.NothingMeasured()]
    rates = [comparison.rate(evaluator) for evaluator in plan.head.evaluator_ids]
    passed = any(case.before for _, found in comparison.by_evaluator() for case in found.cases)
    if not (passed or any(rate and rate.value for rate in rates)) and (
        needs_pairs or comparison.pairs
    ):
        return [findings.NothingPasses()]
    if plan.base is None or not (needs_pairs or comparison.pairs):
        return []
    if not comparison.paired_count:
        return [findings.NothingInCommon("evaluator" if comparison.pairs else "case")]
    return []


def unweighed_failures(comparison: Comparison) -> Iterator[tuple[Ruler, PairedRuns]]:
    """Where a single case counts, an outage on the baseline must not excuse the head's failure."""
    for ruler in comparison.plan.rulers:
        single = comparison.pairs if ruler.safety and unmeasured(comparison, ruler) else []
        for runs in (*single, *comparison.former):
            before, after = runs.outcomes([ruler])
            fails = FAILED in after or all(trial.crashed for trial in runs.head)
            if fails and _lost(before) and not all(trial.crashed for trial in runs.base):
                yield ruler, runs


def unmeasured(comparison: Comparison, ruler: Ruler) -> int:
    """How many paired cases have no result on this evaluator, though they should have."""
    difference = comparison.difference(Scope(ruler))
    if difference and len(difference.cases) == len(comparison.pairs):
        return 0
    _, on_head, on_base = _losses(comparison, ruler)
    return len(on_head) + len(on_base)


def has_unmeasured_cases(comparison: Comparison, tag: str | None) -> bool:
    return any(_lost(letters) for _, letters in comparison.head_outcomes(tag=tag))


def _lost(outcomes: str) -> bool:
    return ERROR in outcomes and not measured(outcomes)


def _loss_on_head(comparison: Comparison, evaluator: EvaluatorId) -> _Loss | None:
    cases = comparison.head_outcomes(evaluator)
    lost = [runs for runs, letters in cases if _lost(letters)]
    kept = sum(bool(measured(letters)) for _, letters in cases) if lost else 0
    if len(lost) <= _MOST_LOST * (kept + len(lost)):
        return None
    return _Loss(len(lost), kept, Side.HEAD, commonest_cause(lost, evaluator))


def _loss_in_pairs(comparison: Comparison, ruler: Ruler) -> _Loss | None:
    difference = comparison.difference(Scope(ruler))
    if difference and len(difference.cases) == len(comparison.pairs):
        return None
    kept, on_head, on_base = _losses(comparison, ruler)
    lost = len(on_head) + len(on_base)
    if lost <= _MOST_LOST * (kept + lost):
        return None
    side, cases = (Side.BASELINE, on_base) if len(on_base) > len(on_head) else (Side.HEAD, on_head)
    return _Loss(lost, kept, side, commonest_cause(cases, ruler.on(side)))


def _losses(comparison: Comparison, ruler: Ruler) -> tuple[int, list[Runs], list[Runs]]:
    """How many pairs were measured, and the trials of those lost on the head and on the base."""
    kept, on_head, on_base = 0, [], []
    for trials in comparison.pairs:
        before, after = trials.outcomes([ruler])
        answered = not any(trial.failure for trial in (*trials.base, *trials.head))
        if measured(before) and measured(after):
            kept += 1
        elif answered and not measured(before) and _foreign(comparison, trials, ruler):
            continue
        elif _lost(before) or not before:
            on_base.append(trials.base)
        elif _lost(after) or (measured(before) and not never_applied(trials, ruler)):
            on_head.append(trials.head)
    return kept, on_head, on_base


def _foreign(comparison: Comparison, trials: PairedRuns, ruler: Ruler) -> bool:
    """Whether the evaluator was not written for this case, or for the baseline's outputs."""
    if ruler.as_base_defines_it:
        return trials.pair.head.key in comparison.plan.new_cases
    return not ruler.belongs_to(Side.BASELINE) and bool(measured(trials.head.outcomes(ruler.head)))


def commonest_cause(cases: Sequence[Sequence[Trial]], evaluator: EvaluatorId) -> str:
    causes = Counter(
        trial.failure.text if trial.failure else trial.reason(evaluator)
        for trials in cases
        for trial in trials
    )
    return next((text for text, _ in causes.most_common() if text), "")
