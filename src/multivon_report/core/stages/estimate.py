"""Runs a few cases in full, and scales what they took up to the whole job."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from multivon_report.core.analysis.plan import Plan
from multivon_report.core.model.errors import UserError
from multivon_report.core.model.estimate import Estimate
from multivon_report.core.model.settings import Settings
from multivon_report.core.model.suite import Side
from multivon_report.core.model.trial import Purpose
from multivon_report.core.redaction.withholding import excerpt
from multivon_report.core.render.findings import sentence
from multivon_report.core.sampling.first_pass import first_pass
from multivon_report.core.stages.selection import selected_cases
from multivon_report.core.stages.suites import MOST_AT_ONCE, Failed, Outcomes
from multivon_report.core.stages.testbed import Testbed

_MOST_CASES, _LARGEST_SHARE = 8, 0.2  # of the suite, that the probe pays for
_FREE_PROBING_SECONDS = 20
_GOLDEN_RATIO = 0.618034


class _Used(NamedTuple):
    """All that the probe has used so far."""

    calls: int
    usd: float
    call_seconds: float  # of requests in flight, summed
    app_seconds: float  # for which trials held the app


class SuiteEstimate(NamedTuple):
    estimate: Estimate
    call_seconds: float


def whole_estimate(settings: Settings, outcomes: Outcomes[SuiteEstimate]) -> Estimate:
    for suite in outcomes.suites:
        if isinstance(suite, Failed):
            raise suite.error
    suites = [suite.estimate for suite in outcomes.measured]
    at_the_limit = sum(suite.call_seconds for suite in outcomes.measured) / settings.max_requests
    minutes = [suite.minutes for suite in suites]
    costs = [suite.cost_usd for suite in suites]
    return Estimate(
        sum(suite.calls for suite in suites),
        None if None in costs else round(sum(filter(None, costs)), 6),
        round(
            max(
                *minutes, at_the_limit / 60, sum(minutes) / (1 if settings.serial else MOST_AT_ONCE)
            ),
            3,
        ),
        sum(suite.case_count for suite in suites),
        sum(suite.probed_count for suite in suites),
        sum(line.calls for line in outcomes.spend.lines),
        outcomes.spend.usd,
    )


def estimate_suite(testbed: Testbed) -> SuiteEstimate:
    started, budget = time.monotonic(), testbed.bill
    testbed.load_head(with_baseline=True)
    plan = testbed.load_baseline()
    keys = _spread(plan, selected_cases(testbed.inputs, plan))
    setup = _used(testbed)
    # The first case pays for what all share: imports, connections and common judge requests.
    _probe(testbed, plan, keys[:1])
    overhead, first = time.monotonic() - started, _used(testbed)
    done, size = 1, max(1, min(_MOST_CASES, int(_LARGEST_SHARE * len(keys)) - 1))
    while done < len(keys):
        _probe(testbed, plan, keys[done : done + size])
        done = min(len(keys), done + size)
        # Stored replies may have answered these and not the rest. Trying more of them is free.
        free = budget.stored_calls and _used(testbed).calls - first.calls < first.calls + size
        if not free or time.monotonic() - started > overhead + _FREE_PROBING_SECONDS:
            break
    probed = _used(testbed)
    scale = (len(keys) - done) / max(1, done - 1)
    bought = probed.calls - setup.calls
    again = 1 - min(1.0, budget.kept_calls / bought) if bought else 1.0  # what was not stored
    job = _Used._make(
        scale * (total - once) + again * (total - fixed) + fixed
        for total, once, fixed in zip(probed, first, setup, strict=True)
    )
    spend = budget.spend()
    estimate = Estimate(
        round(job.calls),
        None if spend.usd is None else round(job.usd, 6),
        round((overhead + _busy_seconds(testbed, job)) / 60, 3),
        len(keys),
        done,
        probed.calls,
        spend.usd,
    )
    return SuiteEstimate(estimate, job.call_seconds)


def _spread(plan: Plan, chosen: Sequence[str] | None) -> list[str]:
    """In an order whose every beginning is spread evenly over short and long inputs."""
    wanted = None if chosen is None else set(chosen)
    cases = [c for c in (*plan.head.cases, *plan.former) if wanted is None or c.key in wanted]
    cases.sort(key=lambda case: (len(case.packed), case.key))
    order = sorted(range(len(cases)), key=lambda n: (n * _GOLDEN_RATIO) % 1)
    return [
        case.key for _, case in sorted(zip(order, cases, strict=True), key=lambda pair: pair[0])
    ]


def _probe(testbed: Testbed, plan: Plan, keys: Sequence[str]) -> None:
    testbed.sample(first_pass(plan, testbed.log, keys, crossing=plan.runnable))
    trials = [trial for key in keys for trial in testbed.log.results(Side.HEAD, key)]
    causes = list(map(sentence, testbed.problems()))
    if not any(trial.complete for trial in testbed.log if trial.request.side is Side.HEAD):
        causes += [
            excerpt(t.reason(t.erred[0])) for t in trials if t.erred and t.grades[t.erred[0]].outage
        ]
        causes += [excerpt(t.failure.text) for t in trials if t.failure and not t.crashed]
    if causes:
        raise UserError(f"The probe failed, so there is no estimate: {causes[0]}")


def _used(testbed: Testbed) -> _Used:
    budget = testbed.bill
    spend = budget.spend()
    trials = [t for t in testbed.log if t.request.purpose is Purpose.FIRST_PASS]
    unmetered = sum(t.latency_ms or 0 for t in trials if not (t.usage and t.usage.calls)) / 1000
    return _Used(
        sum(line.calls for line in spend.lines),
        spend.known_usd,
        sum(budget.seconds.values()),
        budget.seconds["model"] + unmetered,
    )


def _busy_seconds(testbed: Testbed, job: _Used) -> float:
    """The request limit or the app's workers set the pace, whichever is slower."""
    settings, suite = testbed.inputs.settings, testbed.head.descriptions[0]
    sides = 2 if testbed.base.descriptions and not settings.serial else 1
    callers = suite.lanes if settings.serial else max(suite.lanes, suite.workers)
    return max(job.call_seconds / settings.max_requests, job.app_seconds / (sides * callers))
