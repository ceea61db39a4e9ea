"""All that the rules may look at."""

from collections.abc import Mapping, Sequence

from attrs import field, frozen

from multivon_report.core.analysis.alarms import Alarm, AlarmKind, Alarms, Suspect
from multivon_report.core.analysis.comparison import Comparison
from multivon_report.core.analysis.confirmation import fresh_runs, stands
from multivon_report.core.analysis.plan import Ruler
from multivon_report.core.analysis.scope import PairedRuns, Scope
from multivon_report.core.model.findings import Finding
from multivon_report.core.model.report import Confirmation, Staleness
from multivon_report.core.model.trial import FAILED


@frozen
class JobFacts:
    """What the rules need to know beyond the trials."""

    problems: Sequence[Finding] = ()  # each makes the job inconclusive
    cost_usd: float | None = None
    lock_drift: Sequence[Finding] | None = None  # None: no lock was checked
    staleness: Staleness | None = None
    needs_pairs: bool = True  # not in an audit of nothing but added or edited cases


@frozen
class Evidence:
    """The first pass, what became of its alarms, and the facts of the job."""

    comparison: Comparison
    facts: JobFacts = field(factory=JobFacts)
    alarms: Alarms = field(factory=dict)
    confirmations: Mapping[Alarm, Confirmation] = field(factory=dict)

    def fresh(self, suspect: Suspect) -> PairedRuns:
        return fresh_runs(suspect, self.comparison.log)

    def baseline_failed_again(self, ruler: Ruler) -> bool:
        """Whether the baseline has failed the evaluator in any rerun."""
        return any(
            FAILED in self.fresh(suspect).base.outcomes(ruler.base)
            for alarm, grounds in self.alarms.items()
            if alarm.scope == Scope(ruler)
            for suspect in grounds.suspects
        )

    def standing(self, kind: AlarmKind, scope: Scope) -> list[Confirmation]:
        return [
            confirmation
            for alarm, confirmation in self.confirmations.items()
            if alarm.kind is kind and alarm.scope == scope and stands(confirmation)
        ]
