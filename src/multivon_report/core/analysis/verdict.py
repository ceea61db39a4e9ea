"""From a log of trials to a verdict."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from attrs import evolve, frozen

from multivon_report.core.analysis import coverage
from multivon_report.core.analysis.alarms import Alarm, AlarmKind, Alarms, Grounds, raise_alarms
from multivon_report.core.analysis.amount_confirmation import amount_confirmation
from multivon_report.core.analysis.comparison import Comparison
from multivon_report.core.analysis.conditions import lost_coverage
from multivon_report.core.analysis.confirmation import confirmation_of, stands
from multivon_report.core.analysis.evidence import Evidence, JobFacts
from multivon_report.core.analysis.measures import MEASURES, Kind, read
from multivon_report.core.analysis.plan import Plan
from multivon_report.core.analysis.saved_confirmation import against_saved, without_reruns
from multivon_report.core.analysis.scope import APP_AMOUNTS, Aspect
from multivon_report.core.model import findings
from multivon_report.core.model.findings import Finding
from multivon_report.core.model.policy import Measure, Rule
from multivon_report.core.model.report import Confirmation, Verdict
from multivon_report.core.model.trial import FAILED
from multivon_report.core.model.trial_log import TrialLog

# What became of each alarm, or how many fresh runs it takes to tell.
States = dict[Alarm, Confirmation | int]


class Fired(NamedTuple):
    """A rule that holds, with the findings of each measure that it names."""

    rule: Rule
    findings: Sequence[Sequence[Finding]]


@frozen
class Judgement:
    """The verdict, and all that it rests on."""

    verdict: Verdict
    evidence: Evidence
    fired: Sequence[Fired]  # worst first
    unknown: Sequence[Rule]  # those whose figure is unknown
    notes: Sequence[Finding]

    @property
    def conclusive(self) -> bool:
        """Whatever verdict a policy gives to an inconclusive job."""
        return not self.evidence.facts.problems


def judge(plan: Plan, log: TrialLog, facts: JobFacts) -> Judgement:
    comparison = Comparison(plan, log)
    alarms = alarms_of(comparison)
    states = states_of(comparison, alarms)
    if certain := certain_judgement(comparison, alarms, states, facts):
        return certain
    for alarm, state in states.items():
        if isinstance(state, int):
            undecided = without_reruns(alarm, alarms[alarm])
            states[alarm] = Confirmation.FAILED if plan.runnable else undecided
    return _judgement(comparison, alarms, states, facts)


def states_of(comparison: Comparison, alarms: Alarms) -> States:
    runnable, log = comparison.plan.runnable, comparison.log

    def state(alarm: Alarm, grounds: Grounds) -> Confirmation | int:
        grounds = grounds._replace(strictness=max(1, min(comparison.plan.suite_count, 10) / 2))
        if alarm.kind in (AlarmKind.LESS, AlarmKind.MORE):
            return amount_confirmation(alarm, grounds, log, runnable)
        return (confirmation_of if runnable else against_saved)(alarm, grounds, log)

    return {alarm: state(alarm, grounds) for alarm, grounds in alarms.items()}


def certain_judgement(
    comparison: Comparison, alarms: Alarms, states: States, facts: JobFacts
) -> Judgement | None:
    """The worst verdict, if the alarms that are decided give it whatever becomes of the others."""
    undecided = {alarm.kind for alarm, state in states.items() if isinstance(state, int)}
    any_stands = any(isinstance(s, Confirmation) and stands(s) for s in states.values())
    if not (comparison.plan.runnable and any_stands) or AlarmKind.FIX in undecided:
        return None
    judgement = _judgement(comparison, alarms, states, facts)
    return judgement if judgement.verdict is Verdict.NEEDS_REWORK else None


def _judgement(
    comparison: Comparison, alarms: Alarms, states: States, facts: JobFacts
) -> Judgement:
    plan = comparison.plan
    confirmations = {
        alarm: Confirmation.NOT_RERUN if isinstance(state, int) else state
        for alarm, state in states.items()
    }
    evidence = Evidence(comparison, facts, alarms, confirmations)
    problems = facts.problems or _gaps(evidence)
    evidence = evolve(evidence, facts=evolve(facts, problems=problems))
    fired, unknown = [], []
    for rule in plan.policy.rules:
        holds = _holds(rule, evidence)
        if holds:
            measures = rule.expression.measures
            fired.append(Fired(rule, [read(evidence, measure).findings for measure in measures]))
        elif holds is None and (rule.origin or (comparison.pairs and not problems)):
            others = plan.suite_count > 1 and not any(map(plan.has, rule.expression.measures))
            unknown += [] if others else [rule]  # it is about another of the job's suites
    fired.sort(key=lambda entry: -entry.rule.verdict.severity)
    verdict = fired[0].rule.verdict if fired else Verdict.PASS
    return Judgement(verdict, evidence, fired, unknown, list(_notes(evidence, verdict)))


def alarms_of(comparison: Comparison) -> Alarms:
    """Everything in the first pass that could make a rule fire and might be chance."""
    first_pass = Evidence(comparison)
    drops, amounts = [], []
    for rule in _rules_that_count(comparison.plan):
        measures = rule.expression.measures
        falling = [
            scope
            for measure in measures
            for scope in MEASURES[measure.name].drops(comparison, measure)
            if (difference := comparison.difference(scope)) and difference.delta_pp < 0
        ]
        compared = [scope for m in measures for scope in MEASURES[m.name].amounts(comparison, m)]
        if not (falling or compared):
            continue
        # With other measures beside it, the rule may yet fire on figures that are not in so far.
        holds = _holds(rule, first_pass)
        if holds or len(measures) > 1:
            drops += falling
        if holds or (len(measures) > 1 and _may_yet_hold(rule)):
            amounts += compared
    return raise_alarms(comparison, drops, amounts)


def _may_yet_hold(rule: Rule) -> bool:
    """Amounts nearly always differ a little, which is not worth reruns unless the rule needs it."""
    return any(
        MEASURES[m.name].kind in (Kind.CONDITION, Kind.COUNT) or m.name == "cost_usd"
        for m in rule.expression.measures
    )


def head_looks_worse(comparison: Comparison) -> bool:
    """Whether the first pass raises an alarm, or fires a rule that compares the sides' results."""
    first_pass = Evidence(comparison)
    return bool(alarms_of(comparison)) or any(
        _holds(rule, first_pass)
        for rule in _rules_that_count(comparison.plan)
        if any(MEASURES[measure.name].compared_once for measure in rule.expression.measures)
    )


def _rules_that_count(plan: Plan) -> list[Rule]:
    return [rule for rule in plan.policy.rules if rule.verdict is not Verdict.PASS]


def _value(evidence: Evidence, measure: Measure) -> float | None:
    return read(evidence, measure).value


def _holds(rule: Rule, evidence: Evidence) -> float | None:
    return rule.expression.evaluate(partial(_value, evidence))


def _gaps(evidence: Evidence) -> list[Finding]:
    comparison = evidence.comparison
    gaps = coverage.gaps(comparison, evidence.facts.needs_pairs)
    gaps += lost_coverage(evidence, safety=True)
    if any(
        confirmation is Confirmation.FAILED and alarm.kind is not AlarmKind.FIX
        for alarm, confirmation in evidence.confirmations.items()
    ):
        gaps.append(findings.RerunsFailed())
    for rule in _rules_that_count(comparison.plan):
        strict = (m for m in rule.expression.measures if MEASURES[m.name].needs_every_case)
        lacking = any(coverage.has_unmeasured_cases(comparison, m.subject) for m in strict)
        if lacking and not _holds(rule, evidence):
            gaps.append(findings.RuleLacksCases(rule.expression.text))
    return gaps


def _failing_on_both_sides(comparison: Comparison) -> Iterator[Finding]:
    added = (
        {case.key for case in comparison.plan.cases.added} if not comparison.plan.redrawn else ()
    )
    for ruler, difference in comparison.by_evaluator():
        failing = [case for case in difference.cases if not (case.before or case.after)]
        if len(failing) == len(difference.cases):
            yield findings.PassesNothing(ruler.name)
        elif new := sum(case.trials.pair.head.key in added for case in failing):
            yield findings.AddedCasesFail(ruler.name, new)


def _notes(evidence: Evidence, verdict: Verdict) -> Iterator[Finding]:
    comparison = evidence.comparison
    for (kind, scope, _), confirmation in evidence.confirmations.items():
        cleared = kind is AlarmKind.DROP and confirmation is Confirmation.NOT_REPRODUCED
        if (
            cleared
            and scope.aspect is Aspect.QUALITY
            and not scope.former
            and (difference := comparison.difference(scope))
        ):
            subject = scope.ruler.name if scope.ruler else scope.tag
            yield findings.NotReproduced(subject, difference.delta_pp)
        if kind in (AlarmKind.LESS, AlarmKind.MORE) and confirmation is Confirmation.NOT_REPRODUCED:
            name = next((name for name, own in APP_AMOUNTS.items() if own == scope), "score")
            yield findings.AmountNotReproduced(name, scope.ruler.name if scope.ruler else None)
    if comparison.plan.redrawn:
        yield findings.CasesRedrawn()
    if alone := comparison.unpaired:
        ids = comparison.plan.head.evaluator_ids
        failing = sum(FAILED in runs.answers + "".join(map(runs.outcomes, ids)) for runs in alone)
        yield findings.CasesUnpaired(len(alone), failing)
    if verdict is not Verdict.INCONCLUSIVE:
        yield from dict.fromkeys(_failing_on_both_sides(comparison))  # once for both definitions
    erring = [t for trials in comparison.head_trials.values() for t in trials if not t.complete]
    if erring and verdict is not Verdict.INCONCLUSIVE:
        first = erring[0]
        cause = first.failure.text if first.failure else first.reason(first.erred[0])
        yield findings.ErrorsLeftOut(len(erring), cause)
