"""After the first pass: the trials that could still change the verdict."""

from multivon_report.core.analysis.comparison import Comparison
from multivon_report.core.analysis.confirmation import confirmation_of
from multivon_report.core.analysis.plan import Plan, Ruler
from multivon_report.core.analysis.verdict import alarms_of
from multivon_report.core.model.suite import Case, Side
from multivon_report.core.model.trial import Purpose, TrialRequest
from multivon_report.core.model.trial_log import TrialLog
from multivon_report.core.sampling.sampler import Sampler, ensure


def confirm_alarms(plan: Plan, log: TrialLog) -> Sampler:
    """Reruns the cases behind each alarm on both sides, until every alarm is decided."""
    alarms = alarms_of(Comparison(plan, log)) if plan.runnable else {}
    while True:
        needs = {alarm: confirmation_of(alarm, alarms[alarm], log) for alarm in alarms}
        alarms = {alarm: alarms[alarm] for alarm, need in needs.items() if isinstance(need, int)}
        if not alarms:
            return
        runs = min(need for need in needs.values() if isinstance(need, int))
        wanted: dict[Case, dict[Ruler, None]] = {}
        for case, rulers in (s for grounds in alarms.values() for s in grounds.suspects):
            wanted.setdefault(case.trials.pair.head, {}).update(dict.fromkeys(rulers))
        requests = [
            TrialRequest(
                plan.path,
                side,
                case,
                run,
                tuple(ruler.on(side) for ruler in rulers),
                Purpose.CONFIRMATION,
            )
            for side in Side
            for case, rulers in wanted.items()
            for run in range(runs)
        ]
        yield from ensure(sorted(requests, key=lambda request: request.run), log)
