"""The true-or-false measures of the suite and the baseline."""

from multivon_report.core.analysis.alarms import AlarmKind
from multivon_report.core.analysis.comparison import Difference, difference_over
from multivon_report.core.analysis.evidence import Evidence
from multivon_report.core.analysis.pairing import Pair
from multivon_report.core.analysis.plan import Ruler
from multivon_report.core.analysis.scope import PairedRuns, Scope
from multivon_report.core.analysis.statistics import FEWEST_FLIPS
from multivon_report.core.model import findings
from multivon_report.core.model.findings import Finding
from multivon_report.core.model.suite import Side
from multivon_report.core.model.trial import Purpose

_MOST_CASES_DROPPED = 0.1
_DRIFT_P = 0.001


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
        edited = len(changes.edited) - _with_new_documents(evidence)
        dropped = max(len(changes.removed) + edited, total - len(plan.head.cases))
        if dropped > _MOST_CASES_DROPPED * total:
            found.append(findings.CasesDropped(dropped, total))
    return found


def _with_new_documents(evidence: Evidence) -> int:
    """Cases whose context alone changed, outside the suite file, and whose old form was graded."""
    plan = evidence.comparison.plan
    if plan.head.path in plan.edits.files:
        return 0
    graded = (
        runs.pair.base
        for runs in evidence.comparison.former
        if runs.base and all(trial.complete for trial in (*runs.base, *runs.head))
    )
    tasks = {case.key: case.task for case in graded if case.task}
    return sum(tasks.get(pair.base.key) == pair.head.task for pair in plan.cases.edited)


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
