"""The Report as a comment or a step summary."""

import html
from collections.abc import Iterable, Sequence

from multivon_report.core.model.report import CaseChange, CaseRow, Report, Status, Verdict
from multivon_report.core.model.text import abridge, shorten
from multivon_report.core.render import summary, tables, words
from multivon_report.core.render.cases import by_evidence, worse_cases
from multivon_report.core.render.escaping import markdown_block, markdown_sentence, printable

_VERDICT_ICONS = {
    Verdict.PASS: "✅",
    Verdict.FIX_THEN_MERGE: "⚠️",
    Verdict.INCONCLUSIVE: "❔",
    Verdict.NEEDS_REWORK: "🛑",
}
_STATUS_ICONS = {
    Status.REGRESSION: "🔻 ",
    Status.BROKE: "🔸 ",
    Status.SCORE_FELL: "🔸 ",
    Status.IMPROVEMENT: "🟢 ",
}
_LISTED, _LISTED_ALIKE = 20, 10
_OUTPUT_CHARACTERS = 800


def render_markdown(report: Report, limit: int | None = None, rest: str = "") -> str:
    """At most `limit` UTF-8 bytes. `rest` is trusted Markdown that says where all of it is."""
    opening = [
        f"## multivon-report — {_VERDICT_ICONS[report.verdict]} {report.verdict}",
        markdown_sentence(abridge(report.reason, min(2000, (limit or 20_000) // 10))),
    ]
    step = summary.next_step(report)
    ending = [f"**Next:** {markdown_sentence(shorten(step, 1500))}" if step else ""]
    if report.reproduce and report.verdict is not Verdict.PASS:
        ending.append(markdown_block(report.reproduce, "sh"))
    body = _several if report.suites else _one
    whole = _join([*opening, *body(report, None), *ending])
    if limit is None or _size(whole) <= limit:
        return whole
    notice = (
        f"This report was cut to fit. The rest is in {rest or 'the file that `--json` writes'}."
    )
    ending = ending if _size(_join([*opening, notice, *ending])) <= limit else []
    room = limit - _size(_join([*opening, notice, *ending]))
    return _join([*opening, *body(report, room), notice, *ending])


def _fitting(blocks: Iterable[str], room: int | None) -> list[str]:
    kept = []
    for block in filter(None, blocks):
        if room is None or _size(block) + 2 <= room:
            kept.append(block)
            room = None if room is None else room - _size(block) - 2
    return kept


def _one(report: Report, room: int | None) -> list[str]:
    return _fitting([*_summary(report), *_folds(report, _LISTED if room is None else 3)], room)


def _several(report: Report, room: int | None) -> list[str]:
    """A line for each suite, then each one's report. Those that need attention come first."""
    rows = [
        (name, file, f"{_VERDICT_ICONS[suite.verdict]} `{verdict}`", *figures)
        for suite, (name, file, verdict, *figures) in zip(
            report.suites, tables.suite_rows(report), strict=True
        )
    ]
    warnings = _bullets(f"⚠️ {line}" for line in summary.warnings(report))
    blocks = _fitting([_table(tables.SUITE_HEADINGS, rows), _header_line(report), warnings], room)
    suites = sorted(
        zip(tables.suite_titles(report.suites), report.suites, strict=True),
        key=lambda pair: (-pair[1].verdict.severity, not tables.needs_attention(pair[1])),
    )
    for position, (title, suite) in enumerate(suites):
        urgent = tables.needs_attention(suite)
        name = html.escape(" ".join(printable(shorten(title, 80)).split()))
        heading = f"<summary>{_VERDICT_ICONS[suite.verdict]} <code>{name}</code></summary>"
        start = f"<details{' open' * urgent}>{heading}"
        reason = markdown_sentence(abridge(suite.reason, 1000))
        share = left = None
        if room is not None:
            left = room - _size(_join(blocks)) - 2
            sharers = sum(tables.needs_attention(s) == urgent for _, s in suites[position:])
            share = left // sharers - _size(_join([start, reason, "</details>"])) - 2
        details = _one(suite, share) if suite.case_count else []
        blocks += _fitting([_join([start, reason, *details, "</details>"]).rstrip()], left)
    return blocks


def _header_line(report: Report) -> str:
    figures = summary.headline_figures(report)
    return " · ".join(f"{name} **{markdown_sentence(value)}**" for name, value in figures)


def _size(text: str) -> int:
    return len(text.encode())


def _join(blocks: Iterable[str]) -> str:
    return "\n\n".join(block for block in blocks if block) + "\n"


def _bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {markdown_sentence(line)}" for line in lines)


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    cells = [headings, ["---"] * len(headings), *(map(markdown_sentence, row) for row in rows)]
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)


def _summary(report: Report) -> list[str]:
    rows = []
    for row in report.evaluators:
        *cells, verdict = tables.table_cells(row)
        rows.append([*cells, _STATUS_ICONS.get(row.status, "") + verdict])
    commit = f" at `{report.commit[:10]}`" if report.commit else ""
    commit += " with edits" if report.dirty else ""
    source = f"{words.quote(report.suite)}{commit} · {words.baseline(report.baseline)}"
    return [
        _header_line(report),
        _table(tables.TABLE_HEADINGS, rows) if rows else "",
        _table(tables.AMOUNT_HEADINGS, amounts) if (amounts := tables.amount_rows(report)) else "",
        _bullets(
            [*summary.further_findings(report), *(f"⚠️ {w}" for w in summary.warnings(report))]
        ),
        f"**Rules:** {markdown_sentence(summary.rules_fired(report))}" if report.rules else "",
        ""
        if report.lock_drift is None
        else f"🔒 **Lock:** {markdown_sentence(summary.lock(report))}",
        markdown_sentence(f"{source}. {summary.reuse(report)}"),
    ]


def _fold(title: str, blocks: Iterable[str]) -> str:
    body = _join(blocks)
    return f"<details><summary>{title}</summary>\n\n{body}\n</details>" if body.strip() else ""


def _more(total: int, listed: int) -> str:
    return f"…and {total - listed:,} more in the JSON or HTML report." if total > listed else ""


def _folds(report: Report, listed: int) -> list[str]:
    worse = worse_cases(report)
    flaky = [case for case in report.cases if case.flaky and case.change is not CaseChange.BROKE]
    seen = "\n".join(change.diff for change in report.changed_requests)
    prompts = [prompt for prompt in report.changed_prompts if not _shown_in(seen, prompt.diff)]
    return [
        _fold(f"Cases that got worse ({len(worse):,})", _worse_cases(worse, listed)),
        _fold(
            "What the model saw differently",
            [
                block
                for change in report.changed_requests[:listed]
                for block in (
                    markdown_sentence(summary.request_change(change, report)),
                    markdown_block(change.diff, "diff") if change.diff else "",
                )
            ],
        ),
        _fold(
            f"Flaky cases ({len(flaky):,})",
            [_bullets(map(_flaky_case, flaky[:listed])), _more(len(flaky), listed)],
        ),
        _fold("Suite changes", _suite_changes(report, listed)),
        _fold(
            f"Changed prompts ({len(prompts):,})",
            [
                *(
                    f"{markdown_sentence(words.quote(p.where))}\n\n{markdown_block(p.diff, 'diff')}"
                    for p in prompts[:listed]
                ),
                _more(len(prompts), listed),
            ],
        ),
        _fold(
            "Prompt staleness", [markdown_block(report.staleness.text)] if report.staleness else []
        ),
        _fold("Spend", _spend(report)),
        _fold(
            "What this suite can detect",
            [markdown_sentence(summary.sensitivity(report)) if report.detectable_drop_pp else ""],
        ),
    ]


def _shown_in(requests: str, diff: str) -> bool:
    return all(line[1:].strip() in requests for line in diff.splitlines() if line[:1] in "+-")


def _worse_cases(cases: Sequence[CaseRow], listed: int) -> list[str]:
    blocks, shown = [], 0
    for evidence, alike in list(by_evidence(cases).items())[:listed]:
        inputs = ", ".join(words.quote(case.input) for case in alike[:_LISTED_ALIKE])
        others = f" and {len(alike) - _LISTED_ALIKE:,} more" * (len(alike) > _LISTED_ALIKE)
        lines = (f"{title}: {abridge(text, _OUTPUT_CHARACTERS)}" for title, text in evidence.parts)
        heading = " · ".join([inputs + others, *evidence.grades])
        blocks += [markdown_sentence(heading), markdown_block("\n".join(lines))]
        shown += len(alike)
    return [*blocks, _more(len(cases), shown)]


def _flaky_case(case: CaseRow) -> str:
    mixed = [grade for grade in case.grades if "P" in grade.after and "F" in grade.after]
    return " · ".join([words.quote(case.input, 100), *map(words.grade, mixed)])


def _suite_changes(report: Report, listed: int) -> list[str]:
    changes = report.suite_changes
    groups = {
        "Evaluators removed": changes.removed_evaluators,
        "Evaluators redefined": changes.redefined_evaluators,
        "Evaluators renamed": changes.renamed_evaluators,
        "Evaluators added": changes.added_evaluators,
        "Cases removed": changes.removed_cases,
        "Cases edited": changes.edited_cases,
        "Cases added": changes.added_cases,
    }
    return [
        _join(
            [
                f"**{title} ({len(names):,})**",
                _bullets(words.quote(name, 100) for name in names[:listed]),
                _more(len(names), listed),
            ]
        ).strip()
        for title, names in groups.items()
        if names
    ]


def _spend(report: Report) -> list[str]:
    rows = [
        (
            line.side,
            line.purpose,
            words.quote(line.model),
            f"{line.calls:,}",
            f"`{words.dollars(line.usd)}`",
        )
        for line in report.spend.lines
    ]
    return [_table(("Side", "For", "Model", "Calls", "Cost"), rows) if rows else ""]
