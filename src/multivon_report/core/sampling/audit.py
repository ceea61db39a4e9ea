"""The audit's trials: only the cases that a change can affect, the likeliest first."""

import re
from collections.abc import Callable, Sequence

from multivon_report.core.analysis.comparison import Comparison
from multivon_report.core.analysis.plan import Plan
from multivon_report.core.model.audit import Impact
from multivon_report.core.model.suite import Case, Side
from multivon_report.core.model.trial import Purpose, TrialRequest
from multivon_report.core.model.trial_log import TrialLog
from multivon_report.core.sampling.first_pass import first_pass
from multivon_report.core.sampling.sampler import Sampler, ensure

_PROBE_CASES = 3
_FIRST_BATCH = 8


def probe(plan: Plan, log: TrialLog) -> Sampler:
    """A few cases with no judge, to see which files the app opens."""
    head = plan.head
    free = tuple(head.id_of(ev) for ev in head.evaluators if "judge" not in ev.definition)
    spread = head.cases[:: max(1, len(head.cases) // _PROBE_CASES)][:_PROBE_CASES]
    requests = [TrialRequest(plan.path, Side.HEAD, case, 0, free, Purpose.PROBE) for case in spread]
    return ensure(requests, log)


def tools_of(case: Case, side: Side, log: TrialLog) -> set[str]:
    return {*case.tools, *(tool for trial in log.results(side, case.key) for tool in trial.tools)}


def select(plan: Plan, log: TrialLog, impacts: Sequence[Impact]) -> tuple[list[str], list[str]]:
    """The keys of the cases that the change can affect, and of the others: the likeliest first."""
    partners = {pair.head.key: pair.base for pair in plan.cases.kept}
    tools = {tool for impact in impacts for tool in impact.tools}
    words = _words(" ".join(line for impact in impacts for line in impact.lines))

    def named(case: Case) -> bool:
        return case.key in partners and bool(
            tools & {*case.tools, *tools_of(partners[case.key], Side.BASELINE, log)}
        )

    def likelihood(case: Case) -> tuple[bool, bool, int, str]:
        # The cases that the base has too go first, since its app is known to take them. Ties go
        # by digest, so that a cut takes a spread of the suite and not its first topic.
        return named(case), case.key in partners, len(words & _words(case.input)), case.key

    ranked = sorted((*plan.head.cases, *plan.former), key=likelihood, reverse=True)
    chosen = {case.key for case in ranked if named(case) or case.key not in partners}
    narrowed = any(map(named, ranked)) if tools else bool(chosen)
    keys = [case.key for case in ranked]
    if any(impact.everything for impact in impacts) or not narrowed:
        return keys, []
    return [key for key in keys if key in chosen], [key for key in keys if key not in chosen]


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]{4,}", text.lower()))


def within_time(
    plan: Plan, log: TrialLog, keys: Sequence[str], deadline: float, clock: Callable[[], float]
) -> Sampler:
    """The first pass of these cases, in batches sized by the pace so far."""
    done, size = 0, _FIRST_BATCH
    while done < len(keys) and size > 0:
        started = clock()
        yield from first_pass(plan, log, keys[done : done + size])
        done += size
        now = clock()
        size = int((deadline - now) / max(now - started, 1e-6) * size)


def worse_but_unclear(plan: Plan, log: TrialLog) -> bool:
    found = Comparison(plan, log).by_evaluator()
    drops = [difference for _, difference in found if difference.net < 0]
    return bool(drops) and not any(difference.significant for difference in drops)
