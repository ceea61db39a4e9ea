"""Whether enough was measured to support any verdict."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from multivon_report.core.analysis.comparison import Comparison, PairedTrials, Scope
from multivon_report.core.analysis.plan import Ruler
from multivon_report.core.model import findings
from multivon_report.core.model.findings import Finding
from multivon_report.core.model.suite import EvaluatorId, Side
from multivon_report.core.model.trial import ERROR, Trial, measured

_MOST_LOST = 0.1


class _Loss(NamedTuple):
    lost: int
    kept: int
    side: Side
    cause: str


def gaps(comparison: Comparison, needs_pairs: bool = True) -> list[Finding]:
    plan = comparison.plan
    losers: dict[_Loss, list[str]] = {}
    for evaluator in plan.head.evaluator_ids:
        if loss := _loss_on_head(comparison, evaluator) or _loss_in_pairs(comparison, evaluator):
            losers.setdefault(loss, []).append(evaluator.name)
    if losers:
        return [findings.CasesLost(tuple(names), *loss) for loss, names in losers.items()]
    if not any(comparison.rate(Scope(evaluator.name)) for evaluator in plan.head.evaluators):
        return [findings.NothingMeasured()]
    if plan.base is None or not (needs_pairs or comparison.pairs):
        return []
    if not comparison.paired_count:
        return [findings.NothingInCommon("evaluator" if comparison.pairs else "case")]
    return []


def has_unmeasured_cases(comparison: Comparison, scope: Scope) -> bool:
    return any(_lost(letters) for _, letters in comparison.head_outcomes(scope))


def _lost(outcomes: str) -> bool:
    return ERROR in outcomes and not measured(outcomes)


def _loss_on_head(comparison: Comparison, evaluator: EvaluatorId) -> _Loss | None:
    cases = comparison.head_outcomes(Scope(evaluator.name))
    lost = [comparison.head_trials[case.key] for case, letters in cases if _lost(letters)]
    kept = sum(bool(measured(letters)) for _, letters in cases) if lost else 0
    if len(lost) <= _MOST_LOST * (kept + len(lost)):
        return None
    return _Loss(len(lost), kept, Side.HEAD, _commonest_cause(lost, evaluator))


def _loss_in_pairs(comparison: Comparison, evaluator: EvaluatorId) -> _Loss | None:
    ruler = next((ruler for ruler in comparison.plan.rulers if ruler.head == evaluator), None)
    if ruler is None:
        return None
    difference = comparison.difference(Scope(ruler.name))
    if difference and len(difference.cases) == len(comparison.pairs):
        return None
    kept, on_head, on_base = 0, [], []
    for trials in comparison.pairs:
        before, after = trials.outcomes([ruler])
        if measured(before) and measured(after):
            kept += 1
        elif _lost(before) or not before:
            on_base.append(trials.base)
        elif _lost(after) or (measured(before) and not _never_applied(trials, ruler)):
            on_head.append(trials.head)
    lost = len(on_head) + len(on_base)
    if lost <= _MOST_LOST * (kept + lost):
        return None
    side, cases = (Side.BASELINE, on_base) if len(on_base) > len(on_head) else (Side.HEAD, on_head)
    return _Loss(lost, kept, side, _commonest_cause(cases, ruler.on(side)))


def _never_applied(trials: PairedTrials, ruler: Ruler) -> bool:
    """Engines before 0.20 saved a pass where a case lacks what the evaluator needs."""
    grade = trials.head[0].grades.get(ruler.head)
    return not trials.pair.base.digest and bool(grade and grade.inapplicable)


def _commonest_cause(cases: Sequence[Sequence[Trial]], evaluator: EvaluatorId) -> str:
    causes = Counter(
        trial.failure.text if trial.failure else trial.reason(evaluator)
        for trials in cases
        for trial in trials
    )
    return next((text for text, _ in causes.most_common() if text), "")
