"""Which cases the comment and the terminal show, and with what."""

from collections.abc import Iterable
from typing import NamedTuple

from multivon_report.core.model.report import WORSE, CaseRow, Report
from multivon_report.core.render import words
from multivon_report.core.worker.protocol import WITHHELD

_MOST_REASONS = 3


class CaseEvidence(NamedTuple):
    grades: tuple[str, ...]
    parts: tuple[tuple[str, str], ...]  # title and text


def worse_cases(report: Report) -> list[CaseRow]:
    return [c for c in report.cases if c.change in WORSE]


def by_evidence(cases: Iterable[CaseRow]) -> dict[CaseEvidence, list[CaseRow]]:
    """Cases that went wrong in just the same way are shown together."""
    groups: dict[CaseEvidence, list[CaseRow]] = {}
    for case in cases:
        groups.setdefault(_evidence(case), []).append(case)
    return groups


def _evidence(case: CaseRow) -> CaseEvidence:
    grades = [g for g in case.grades if g.fell or g.scores or ("F" in g.after and not g.before)]
    # With no output to set beside it, the earlier one explains nothing.
    before = None if case.after in (None, WITHHELD) else case.before
    parts = [("Before", before), ("After", case.after), ("Error", case.error or None)]
    parts += [(f"Why {g.evaluator}", g.reason) for g in grades if g.reason not in ("", WITHHELD)][
        :_MOST_REASONS
    ]
    shown = tuple((title, text) for title, text in parts if text is not None)
    return CaseEvidence(tuple(map(words.grade, grades)), shown)
