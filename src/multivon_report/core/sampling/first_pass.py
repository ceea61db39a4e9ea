"""The first pass: every case, on both sides, so many times."""

from collections.abc import Collection, Sequence

from multivon_report.core.analysis.plan import Plan
from multivon_report.core.model.suite import Case, Suite
from multivon_report.core.model.trial import Purpose, TrialRequest
from multivon_report.core.model.trial_log import TrialLog
from multivon_report.core.sampling.sampler import Sampler, with_retry


def first_pass(
    plan: Plan, log: TrialLog, keys: Collection[str] | None = None, use_stored: bool = True
) -> Sampler:
    """Runs the head's cases with these keys and their partners, wherever the log lacks them."""
    wanted = {case.key for case in plan.head.cases} if keys is None else set(keys)

    def requests(suite: Suite, cases: Sequence[Case]) -> list[TrialRequest]:
        lacking = [
            case
            for case in cases
            if not log.runs(Purpose.FIRST_PASS, suite.side, case.key)
            and not (use_stored and len(log.results(suite.side, case.key)) >= runs)
        ]
        ids = suite.evaluator_ids
        # Every case once before any case twice, so that a stop leaves each with something.
        return [
            TrialRequest(plan.path, suite.side, case, run, ids)
            for run in range(runs)
            for case in lacking
        ]

    runs = plan.head.runs_per_case
    batch = requests(plan.head, [case for case in plan.head.cases if case.key in wanted])
    if plan.base and plan.runnable:
        partners = [pair.base for pair in plan.cases.pairs if pair.head.key in wanted]
        batch += requests(plan.base, partners)
    yield from with_retry(batch, log)
