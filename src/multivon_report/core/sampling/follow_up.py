"""After the first pass: the trials that could still change the verdict."""

from collections.abc import Iterable

from multivon_report.core.analysis.alarms import CERTAIN_P, Alarms, Suspect
from multivon_report.core.analysis.comparison import Comparison
from multivon_report.core.analysis.coverage import unweighed_failures
from multivon_report.core.analysis.doubt import Tally, tallies
from multivon_report.core.analysis.evidence import JobFacts
from multivon_report.core.analysis.plan import Plan, Ruler
from multivon_report.core.analysis.verdict import alarms_of, certain_judgement, states_of
from multivon_report.core.model.suite import Case, Side
from multivon_report.core.model.trial import FAILED, Purpose, TrialRequest
from multivon_report.core.model.trial_log import TrialLog
from multivon_report.core.sampling.sampler import Sampler, ensure

_RUNS_A_STEP, _MOST_RUNS_OF_A_CASE = 2, 6  # to tell whether a case is flaky
_MOST_RUNS_OF_THE_SUITE = 15


def follow_up(plan: Plan, log: TrialLog, alarms_only: bool = False) -> Sampler:
    comparison = Comparison(plan, log)
    if lacking := _lacking_on_the_baseline(comparison):
        yield from ensure(lacking, log)
        comparison = Comparison(plan, log)
    alarms = alarms_of(comparison)
    if certain_judgement(comparison, alarms, states_of(comparison, alarms), JobFacts()):
        return
    if plan.runnable and not alarms_only:
        yield from _resolve_doubts(comparison)
    yield from _confirm(comparison, alarms_of(comparison))


def _lacking_on_the_baseline(comparison: Comparison) -> list[TrialRequest]:
    """A case's only run is easily lost, which leaves the head's failure on it unweighed."""
    plan = comparison.plan
    if not (plan.base and plan.runnable and plan.head.runs_per_case == 1):
        return []
    evaluators = plan.base.evaluator_ids + plan.crossing(Side.BASELINE)
    unweighed = [runs for _, runs in unweighed_failures(comparison)]
    unweighed += [
        runs
        for runs in comparison.pairs
        if runs.base and runs.base[0].crashed
        if any(ruler.safety and FAILED in runs.head.outcomes(ruler.head) for ruler in plan.rulers)
    ]
    cases = dict.fromkeys(runs.pair.head for runs in unweighed)
    return [TrialRequest(plan.path, Side.BASELINE, case, 1, evaluators) for case in cases]


def _resolve_doubts(comparison: Comparison) -> Sampler:
    """Reruns cases whose sides disagree, and the whole suite while steady cases keep falling."""
    first_runs = comparison.plan.head.runs_per_case
    whole_runs = {
        ruler: 0
        for ruler, difference in comparison.by_evaluator()
        if difference.fell and not (difference.net < 0 and difference.p_value < CERTAIN_P)
    }
    asked: dict[tuple[Ruler, str], int] = {}

    def so_far(ruler: Ruler, tally: Tally) -> int:
        return asked.get((ruler, tally.case.trials.pair.head.key), 0)

    while whole_runs:
        wanted = []
        for ruler in list(whole_runs):
            cases, runs = tallies(comparison, ruler), first_runs + whole_runs[ruler]
            steps = [
                (tally, min(so_far(ruler, tally) + _RUNS_A_STEP, _MOST_RUNS_OF_A_CASE))
                for tally in cases
                if tally.unclear and so_far(ruler, tally) < _MOST_RUNS_OF_A_CASE
            ]
            if not steps and runs < _MOST_RUNS_OF_THE_SUITE and cases.keeps_falling(runs):
                whole_runs[ruler] += max(1, runs // 4)
                steps = [(tally, whole_runs[ruler]) for tally in cases if tally.steady]
            # A safety evaluator's single cases count, whichever way it leans.
            if not steps or not (cases.leans_down or (ruler.safety and _has_broken(cases))):
                del whole_runs[ruler]
                continue
            for tally, count in steps:
                wanted.append((Suspect(tally.case, (ruler,)), count))
                asked[ruler, tally.case.trials.pair.head.key] = max(count, so_far(ruler, tally))
        yield from _rerun(comparison, wanted, Purpose.FOLLOW_UP)


def _has_broken(cases: Iterable[Tally]) -> bool:
    return any(tally.flipped and tally.gain < 0 for tally in cases)


def _confirm(comparison: Comparison, alarms: Alarms) -> Sampler:
    """Reruns the cases behind each alarm, until every alarm is decided or the verdict is."""
    while True:
        states = states_of(comparison, alarms)
        needs = {alarm: runs for alarm, runs in states.items() if isinstance(runs, int)}
        if not needs or certain_judgement(comparison, alarms, states, JobFacts()):
            return
        wanted = [
            (suspect, min(needs.values()))
            for alarm in needs
            for suspect in alarms[alarm].witnesses or alarms[alarm].suspects
        ]
        yield from _rerun(comparison, wanted, Purpose.CONFIRMATION)


def _rerun(
    comparison: Comparison, wanted: Iterable[tuple[Suspect, int]], purpose: Purpose
) -> Sampler:
    """So many runs of each suspect, on every side that can run."""
    plan = comparison.plan
    runs: dict[tuple[int, Case], dict[Ruler, None]] = {}
    for (case, rulers), count in wanted:
        for run in range(count):
            runs.setdefault((run, case.trials.pair.head), {}).update(dict.fromkeys(rulers))
    requests = [
        TrialRequest(plan.path, side, case, run, tuple(r.on(side) for r in rulers), purpose)
        for (run, case), rulers in sorted(runs.items(), key=lambda item: item[0][0])
        for side in (Side if plan.runnable else [Side.HEAD])
    ]
    return ensure(requests, comparison.log)
