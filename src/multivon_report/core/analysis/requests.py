"""Where the two apps' requests first part, on the cases that got worse."""

import difflib
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from multivon_report.core.analysis.comparison import Comparison
from multivon_report.core.analysis.worse import worse_cases
from multivon_report.core.model.suite import Case, Side
from multivon_report.core.model.trial import Purpose, Trial
from multivon_report.core.model.trial_log import TrialLog

_MOST_CASES = 500
_MOST_LINES = 24

Lines = Sequence[str]


class Parting(NamedTuple):
    """A difference that some cases share. It is raw text."""

    cases: list[Case]
    call: int
    lines: Lines  # of a unified diff, on the first case; none if the requests are the same


def partings(comparison: Comparison) -> list[Parting]:
    """The commonest first."""
    groups: dict[object, Parting] = {}
    for case in worse_cases(comparison)[:_MOST_CASES]:
        if trials := _both_trials(case, comparison.log):
            call, before, after = _first_difference(*(trial.sent for trial in trials))
            lines = _diff(before, after)
            group = groups.setdefault((call, _gist(lines, case)), Parting([], call, lines))
            group.cases.append(case)
    return sorted(groups.values(), key=lambda group: -len(group.cases))


def _both_trials(case: Case, log: TrialLog) -> tuple[Trial, Trial] | None:
    """Of one run number: one whose requests differ, if there is any."""
    pairs = [
        (before, after)
        for purpose in (Purpose.FIRST_PASS, Purpose.FOLLOW_UP, Purpose.CONFIRMATION)
        for after in log.runs(purpose, Side.HEAD, case.key)
        if (before := log.runs(purpose, Side.BASELINE, case.key).numbered(after.request.run))
        if before.raw and after.raw and before.sent and (after.sent or not after.failure)
    ]
    return next((p for p in pairs if p[0].sent != p[1].sent), pairs[0] if pairs else None)


def _first_difference(before: Sequence[Lines], after: Sequence[Lines]) -> tuple[int, Lines, Lines]:
    """Calls that run side by side come in any order, so those that both sides made are skipped."""
    shared = Counter(before) & Counter(after)
    (old_call, old), (new_call, new) = (
        next(((n, call) for n, call in enumerate(calls, 1) if call not in shared), (0, ()))
        for calls in (before, after)
    )
    return new_call or old_call or 1, old, new


def _diff(before: Lines, after: Lines) -> list[str]:
    lines = list(difflib.unified_diff(before, after, n=1, lineterm=""))[3:]
    shown = [" …" if line.startswith("@@") else line for line in lines[:_MOST_LINES]]
    return shown + [" …"] * (len(lines) > _MOST_LINES)


def _gist(lines: Lines, case: Case) -> tuple[str, ...]:
    """The words that changed, which cases share even where each has its own text around them."""
    old, new = (
        " ".join(line[1:] for line in lines if line[0] == mark).replace(case.input or "\0", "\0")
        for mark in "-+"
    )
    before, after = Counter(old.split()), Counter(new.split())
    return " ".join(sorted(before - after)), " ".join(sorted(after - before)), str(bool(lines))
