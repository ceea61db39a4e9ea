"""Whether enough was measured to support any verdict."""

from collections import Counter
from collections.abc import Iterable

from multivon_report.core.analysis.comparison import OVERALL, Comparison, Scope, sides
from multivon_report.core.analysis.pairing import Column, Pair
from multivon_report.core.render.words import quote
from multivon_report.core.run import ERROR, Case, measured

_MOST_LOST = 0.1


def gaps(comparison: Comparison, needs_pairs: bool = True) -> list[str]:
    losers: dict[str, list[str]] = {}
    for column in comparison.columns:
        if loss := _loss(comparison, column):
            losers.setdefault(loss, []).append(quote(column.name))
    if losers:
        return [f"{', '.join(names)} {loss}" for loss, names in losers.items()]
    if not any(comparison.rate(Scope(column.name)) for column in comparison.columns):
        return ["Nothing was measured: every evaluator skipped every case."]
    if comparison.base is None or not (needs_pairs or comparison.pairs):
        return []
    if not comparison.pairs:
        return ["No case is the same on both sides, so nothing could be compared."]
    if not any(comparison.shift(Scope(column.name)) for column in comparison.comparable):
        return ["No evaluator is the same on both sides, so nothing could be compared."]
    return []


def has_unmeasured_cases(comparison: Comparison, scope: Scope = OVERALL) -> bool:
    return any(_lost(comparison.head_verdicts(c, scope)) for c in comparison.cases_in(scope))


def _lost(verdicts: str) -> bool:
    return ERROR in verdicts and not measured(verdicts)


def _loss(comparison: Comparison, column: Column) -> str:
    on_head = [case for case in comparison.cases if _lost(case.verdicts(column.head))]
    applies = sum(bool(measured(case.verdicts(column.head))) for case in comparison.cases)
    if len(on_head) > _MOST_LOST * (applies + len(on_head)):
        return _wording(len(on_head), applies, "on the head", _causes(on_head, column.head))
    if column.base is None or column.changes:
        return ""
    kept, on_head, on_base = 0, [], []
    for pair in comparison.pairs:
        before, after = sides(pair, [column])
        if measured(before) and measured(after):
            kept += 1
        elif _lost(before) or not before:
            on_base.append(pair.base)
        elif _lost(after) or (measured(before) and not _never_applied(pair, column)):
            on_head.append(pair.head)
    lost = len(on_head) + len(on_base)
    if lost <= _MOST_LOST * (kept + lost):
        return ""
    if len(on_base) > len(on_head):
        return _wording(lost, kept, "on the baseline", _causes(on_base, column.base))
    return _wording(lost, kept, "on the head", _causes(on_head, column.head))


def _never_applied(pair: Pair, column: Column) -> bool:
    """Engines before 0.20 saved a pass where a case lacks what the evaluator needs."""
    reason = pair.head.trials[0].reasons.get(column.head, "")
    return not pair.base.digest and reason.startswith("[skipped] Requires")


def _causes(cases: Iterable[Case], index: int) -> Counter[str]:
    return Counter(t.error or t.reasons.get(index, "") for case in cases for t in case.trials)


def _wording(lost: int, kept: int, where: str, causes: Counter[str]) -> str:
    cause = next((text for text, _ in causes.most_common() if text), "")
    return f"lost {lost} of {lost + kept} cases to errors or new skips {where}" + (
        f": {quote(cause)}." if cause else "."
    )
