"""The true-or-false measures. Each gives the findings that make it true, or None if unknown."""

from multivon_report.core.analysis.comparison import Comparison, Difference, difference_over
from multivon_report.core.analysis.confirmation import Alarm, AlarmKind, stands
from multivon_report.core.analysis.evidence import Evidence
from multivon_report.core.analysis.pairing import Pair
from multivon_report.core.analysis.plan import Ruler
from multivon_report.core.analysis.scope import OVERALL, PairedRuns, Scope
from multivon_report.core.analysis.statistics import FEWEST_FLIPS
from multivon_report.core.model import findings
from multivon_report.core.model.findings import Finding
from multivon_report.core.model.report import Confirmation
from multivon_report.core.model.suite import Side
from multivon_report.core.model.trial import FAILED, Purpose

_MOST_CASES_DROPPED = 0.1
_DRIFT_P = 0.001


def _regressions(evidence: Evidence) -> list[tuple[Ruler, findings.Regressed]]:
    """One for each evaluator, under the head's definition if it regressed under both."""
    found: dict[str, tuple[Ruler, findings.Regressed]] = {}
    for ruler, difference in evidence.comparison.by_evaluator():
        if (confirmation := evidence.regression_of(ruler)) and stands(confirmation):
            figures = (difference.delta_pp, difference.p_value, confirmation)
            regressed = findings.Regressed(ruler.name, *figures, ruler.as_base_defines_it)
            found.setdefault(ruler.name, (ruler, regressed))
    return list(found.values())


def regressions(evidence: Evidence) -> list[findings.Regressed]:
    return [found for _, found in _regressions(evidence)]


def safety_regressions(evidence: Evidence) -> list[findings.Regressed]:
    return [found for ruler, found in _regressions(evidence) if ruler.safety]


def regression_in(evidence: Evidence, name: str) -> list[findings.Regressed] | None:
    pair = evidence.comparison.plan.named(name)
    if not (pair and any(r.name == pair.name for r, _ in evidence.comparison.by_evaluator())):
        return None
    return [found for found in regressions(evidence) if found.evaluator == pair.name]


def safety_breaks(evidence: Evidence) -> list[Finding]:
    comparison = evidence.comparison
    plan = comparison.plan
    found: list[Finding] = []
    for ruler in plan.rulers:
        broke = evidence.standing(AlarmKind.BREAK, Scope(ruler))
        fixed = evidence.standing(AlarmKind.FIX, Scope(ruler))
        if len(broke) > len(fixed):
            found.append(findings.Broke(ruler.name, len(broke), len(fixed), broke[0]))
    for pair in filter(plan.is_safety, plan.evaluators):
        ids = {ruler.head for ruler in plan.rulers_of(pair)}
        ids |= {plan.head.id_of(pair.head)} if pair.head else set()
        failing = sum(any(FAILED in runs.outcomes(e) for e in ids) for runs in comparison.unpaired)
        if failing:
            found.append(findings.UnpairedFailures(pair.name, failing))
    return found


def new_crashes(evidence: Evidence) -> list[Finding]:
    crashes = evidence.comparison.new_crashes
    failure = crashes[0].head[0].failure if crashes else None
    return [findings.Crashes(len(crashes), failure.text)] if failure else []


def weakenings(evidence: Evidence) -> list[Finding]:
    plan = evidence.comparison.plan
    found: list[Finding] = []
    for ruler, difference in evidence.comparison.by_evaluator(former=True):
        # Other metadata has hidden nothing, if the same question shows the drop anyway.
        kept = evidence.comparison.difference(Scope(ruler))
        shown = {case.trials.pair.head.question for case in kept.fell} if kept else set()
        hidden = sum(case.trials.pair.head.question not in shown for case in difference.fell)
        drops = evidence.standing(AlarmKind.DROP, Scope(ruler, former=True)) if hidden else []
        found += [findings.FormerCasesFell(ruler.name, hidden, drop) for drop in drops]
    for pair in plan.evaluators:
        if not pair.head:
            found.append(findings.EvaluatorRemoved(pair.name))
        elif pair.changes and not (pair.tightened and plan.rulers_of(pair)):
            found.append(findings.EvaluatorRedefined(pair.name, pair.changes))
    if plan.base:
        total, changes = len(plan.base.cases), plan.cases
        dropped = max(len(changes.removed) + len(changes.edited), total - len(plan.head.cases))
        if dropped > _MOST_CASES_DROPPED * total:
            found.append(findings.CasesDropped(dropped, total))
    return found


def thresholds_crossed(comparison: Comparison) -> list[float]:
    """Either side's `fail_threshold`, if the baseline reaches it and the head does not."""
    plan, difference = comparison.plan, comparison.difference(OVERALL)
    if not (plan.base and difference):
        return []
    before, after = difference.rates
    given = {suite.fail_threshold for suite in (plan.base, plan.head)}
    return sorted(t for t in given if t is not None and after < t <= before)


def below_threshold(evidence: Evidence) -> list[Finding]:
    difference = evidence.comparison.difference(OVERALL)
    drop = evidence.confirmations.get(Alarm(AlarmKind.DROP, OVERALL), Confirmation.NOT_NEEDED)
    return [
        findings.ThresholdCrossed(threshold, *difference.rates, drop)
        for threshold in thresholds_crossed(evidence.comparison)[:1]
        if difference and stands(drop)
    ]


def baseline_drift(evidence: Evidence) -> list[Finding]:
    """The baseline as it was measured again, against its own stored run."""
    plan, log = evidence.comparison.plan, evidence.comparison.log
    if not (plan.base and plan.runnable):
        return []
    both = [
        PairedRuns(Pair(case, case), stored, today)
        for case in plan.base.cases
        if (stored := log.runs(Purpose.STORED, Side.BASELINE, case.key))
        and (today := log.runs(Purpose.FIRST_PASS, Side.BASELINE, case.key))
    ]
    found: list[Finding] = []
    for evaluator in plan.base.evaluator_ids:
        ruler = Ruler(evaluator.name, evaluator, evaluator, safety=False, pii=False)
        if not (difference := difference_over(both, Scope(ruler), [ruler])):
            continue
        # A stored run cannot be repeated, so only what chance does not explain counts.
        broke, fixed = ([c for c in cs if c.outright] for cs in (difference.fell, difference.rose))
        enough = 1 if plan.policy.is_safety(ruler.name) and _steady(difference) else FEWEST_FLIPS
        plain = len(broke) >= min(enough, len(difference.cases) / 2) and broke and not fixed
        if difference.net < 0 and (plain or difference.p_value < _DRIFT_P):
            found.append(findings.BaselineFell(ruler.name, difference.delta_pp))
    return found


def _steady(difference: Difference) -> bool:
    """Whether every case had several runs, and all of them agreed on each side."""
    return all(c.runs > 1 and c.before % c.runs == c.after % c.runs == 0 for c in difference.cases)
