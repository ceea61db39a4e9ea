"""The first pass: every case, on both apps, so many times."""

from collections.abc import Collection

from multivon_report.core.analysis.plan import Plan
from multivon_report.core.model.suite import Side
from multivon_report.core.model.trial import Purpose, TrialRequest
from multivon_report.core.model.trial_log import TrialLog
from multivon_report.core.sampling.sampler import Sampler, ensure


def first_pass(
    plan: Plan,
    log: TrialLog,
    keys: Collection[str] | None = None,
    use_stored: bool = True,
    crossing: bool = False,
) -> Sampler:
    """Runs the cases with these keys, wherever the log lacks them.

    Each side's own evaluators grade them and, with `crossing`, those of the other's that differ.
    """
    wanted = None if keys is None else set(keys)
    cases = [c for c in (*plan.head.cases, *plan.former) if wanted is None or c.key in wanted]
    runs = plan.head.runs_per_case
    requests = []
    for suite in filter(None, (plan.head, plan.base if plan.runnable else None)):
        side = suite.side
        evaluators = suite.evaluator_ids + (plan.crossing(side) if crossing else ())
        lacking = [
            case
            for case in cases
            if not (use_stored and len(log.runs(Purpose.STORED, side, case.key)) >= runs)
        ]
        # Every case once before any case twice, so that a stop leaves each with something.
        requests += [
            TrialRequest(plan.path, side, case, run, evaluators, anew=not use_stored)
            for run in range(runs)
            for case in lacking
        ]
    return ensure(requests, log)


def cases_run(plan: Plan, log: TrialLog) -> list[str]:
    """The keys of the cases that the head has run."""
    return [c.key for c in (*plan.head.cases, *plan.former) if log.results(Side.HEAD, c.key)]
