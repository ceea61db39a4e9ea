"""All that the rules may look at."""

from collections.abc import Mapping, Sequence

from attrs import field, frozen

from multivon_report.core.analysis.comparison import Comparison
from multivon_report.core.analysis.confirmation import Alarm, AlarmKind, stands
from multivon_report.core.analysis.plan import Ruler
from multivon_report.core.analysis.scope import Scope
from multivon_report.core.model.findings import Finding
from multivon_report.core.model.report import Confirmation, Staleness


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
    confirmations: Mapping[Alarm, Confirmation] = field(factory=dict)

    def regression_of(self, ruler: Ruler) -> Confirmation | None:
        """What became of the evaluator's regression alarm, if it raised one."""
        return self.confirmations.get(Alarm(AlarmKind.REGRESSION, Scope(ruler)))

    def standing(self, kind: AlarmKind, scope: Scope) -> list[Confirmation]:
        return [
            confirmation
            for alarm, confirmation in self.confirmations.items()
            if alarm.kind is kind and alarm.scope == scope and stands(confirmation)
        ]
