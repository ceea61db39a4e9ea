"""A cached baseline is believed only as long as it agrees with the head."""

from multivon_report.core.analysis.comparison import Comparison
from multivon_report.core.analysis.plan import Plan
from multivon_report.core.analysis.verdict import head_looks_worse
from multivon_report.core.model.report import BaselineKind
from multivon_report.core.model.trial import FAILED, PASSED
from multivon_report.core.model.trial_log import TrialLog
from multivon_report.core.sampling.first_pass import cases_run, first_pass
from multivon_report.core.sampling.sampler import Sampler


def measure_stored_again(plan: Plan, log: TrialLog) -> Sampler:
    """A provider or a service may have changed since, for better or for worse."""
    if plan.baseline is not BaselineKind.CACHED:
        return
    comparison = Comparison(plan, log)
    if not _disagree(comparison):
        # A stored failure may have been an outage's, so it does not excuse the head's.
        failing = {
            runs.pair.head.key
            for runs in (*comparison.pairs, *comparison.former)
            for ruler in plan.rulers
            if all(
                PASSED not in letters and FAILED in letters for letters in runs.outcomes([ruler])
            )
        }
        yield from first_pass(plan, log, failing, use_stored=False)
        if not (failing and _disagree(Comparison(plan, log))):
            return
    yield from first_pass(plan, log, cases_run(plan, log), use_stored=False)


def _disagree(comparison: Comparison) -> bool:
    """By more than flaky cases do."""
    return head_looks_worse(comparison) or any(
        difference.significant or any(c.outright for c in (*difference.fell, *difference.rose))
        for _, difference in comparison.by_evaluator()
    )
