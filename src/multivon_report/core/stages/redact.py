"""The one step between raw trials and anything that is shown or stored."""

from attrs import evolve

from multivon_report.core.analysis.plan import Plan
from multivon_report.core.model.suite import Side
from multivon_report.core.model.trial_log import TrialLog
from multivon_report.core.redaction.withholding import redact_suite, trial_redactor


def redacted(plan: Plan, log: TrialLog) -> tuple[Plan, TrialLog]:
    redact = trial_redactor({side: plan.pii_checks(side) for side in Side})
    base = plan.base and redact_suite(plan.base)
    return evolve(plan, head=redact_suite(plan.head), base=base), log.mapped(redact)
