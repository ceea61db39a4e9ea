"""After the first pass: the trials that could still change the verdict."""

from multivon_report.core.analysis.comparison import Comparison
from multivon_report.core.analysis.confirmation import Suspect, confirmation_of
from multivon_report.core.analysis.plan import Plan
from multivon_report.core.analysis.verdict import alarms_of
from multivon_report.core.model.suite import Side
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
        merged: dict[str, Suspect] = {}
        for pair, rulers in (suspect for suspects in alarms.values() for suspect in suspects):
            known = merged.get(pair.head.key, Suspect(pair, ())).rulers
            merged[pair.head.key] = Suspect(pair, tuple(dict.fromkeys((*known, *rulers))))
        requests = [
            TrialRequest(
                plan.path,
                side,
                pair.head,
                run,
                tuple(ruler.on(side) for ruler in rulers),
                Purpose.CONFIRMATION,
            )
            for side in Side
            for pair, rulers in merged.values()
            for run in range(runs)
        ]
        yield from ensure(sorted(requests, key=lambda request: request.run), log)
