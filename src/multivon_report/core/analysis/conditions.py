"""The true-or-false measures. Each gives the findings that make it true, or None if unknown."""

from multivon_report.core.analysis.comparison import Scope
from multivon_report.core.analysis.confirmation import AlarmKind, stands
from multivon_report.core.analysis.evidence import Evidence
from multivon_report.core.model import findings
from multivon_report.core.model.findings import Finding

_MOST_CASES_DROPPED = 0.1


def regressions(evidence: Evidence) -> list[findings.Regressed]:
    comparison = evidence.comparison
    return [
        findings.Regressed(ruler.name, difference.delta_pp, difference.p_value, confirmation)
        for ruler in comparison.plan.rulers
        if (confirmation := evidence.regression_of(ruler.name))
        and stands(confirmation)
        and (difference := comparison.difference(Scope(ruler.name)))
    ]


def safety_regressions(evidence: Evidence) -> list[findings.Regressed]:
    is_safety = evidence.comparison.plan.policy.is_safety
    return [found for found in regressions(evidence) if is_safety(found.evaluator)]


def regression_in(evidence: Evidence, scope: Scope) -> list[findings.Regressed] | None:
    if evidence.comparison.difference(scope) is None:
        return None
    return [found for found in regressions(evidence) if found.evaluator == scope.evaluator]


def safety_breaks(evidence: Evidence) -> list[Finding]:
    found: list[Finding] = []
    for ruler in evidence.comparison.plan.rulers:
        broke = evidence.standing(AlarmKind.BREAK, ruler.name)
        fixed = evidence.standing(AlarmKind.FIX, ruler.name)
        if len(broke) > len(fixed):
            found.append(findings.Broke(ruler.name, len(broke), len(fixed), broke[0]))
    return found


def new_crashes(evidence: Evidence) -> list[Finding]:
    crashes = evidence.comparison.new_crashes
    failure = crashes[0].head[0].failure if crashes else None
    return [findings.Crashes(len(crashes), failure.text)] if failure else []


def weakenings(evidence: Evidence) -> list[Finding]:
    plan = evidence.comparison.plan
    found: list[Finding] = [
        findings.EvaluatorRemoved(pair.name) for pair in plan.evaluators if not pair.head
    ]
    found += [
        findings.EvaluatorRedefined(pair.name, pair.changes)
        for pair in plan.evaluators
        if pair.changes
    ]
    dropped = len(plan.cases.removed) + len(plan.cases.edited)
    if plan.base and dropped > _MOST_CASES_DROPPED * len(plan.base.cases):
        found.append(findings.CasesDropped(dropped, len(plan.base.cases)))
    return found
