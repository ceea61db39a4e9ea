"""The Report as one page that needs no network."""

import base64
import hashlib
import json
from html import escape
from importlib.resources import files

from multivon_report.core.codec import to_data
from multivon_report.core.render import words
from multivon_report.core.render.escaping import printable
from multivon_report.core.report import EvaluatorRow, Report


def _sentence(text: str) -> str:
    parts = escape(printable(text)).split("`")
    return "".join(f"<code>{part}</code>" if n % 2 else part for n, part in enumerate(parts))


def _asset(name: str) -> tuple[str, str]:
    """Its text, and the digest by which the page allows it and nothing else to run."""
    text = (files(__package__) / name).read_text(encoding="utf-8")
    return text, f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _plot(row: EvaluatorRow, reach: float) -> str:
    zero = '<line class="zero" x1="50%" x2="50%" y1="0" y2="100%"/>'
    if row.delta_pp is None or row.delta_interval_pp is None:
        return f"<svg>{zero}</svg>"
    low, high = row.delta_interval_pp
    x1, x, x2 = (f"{50 + 48 * value / reach:.2f}%" for value in (low, row.delta_pp, high))
    label = (
        f"{words.points(row.delta_pp)}, 95% interval {words.points(low)} to {words.points(high)}"
    )
    return (
        f'<svg role="img"><title>{label}</title>{zero}'
        f'<line class="interval" x1="{x1}" x2="{x2}" y1="50%" y2="50%"/>'
        f'<circle cx="{x}" cy="50%" r="5"/></svg>'
    )


def _evaluators(report: Report) -> str:
    ends = (abs(end) for row in report.evaluators for end in row.delta_interval_pp or ())
    reach = 5 * (max(ends, default=0) // 5 + 1)
    axis = "".join(f"<span>{text}</span>" for text in (f"−{reach:g}pp", "0", f"+{reach:g}pp"))
    headings = "".join(f"<th>{heading}</th>" for heading in words.TABLE_HEADINGS)
    rows = "".join(
        f'<tr class="{row.status}">'
        + "".join(f"<td>{_sentence(cell)}</td>" for cell in words.table_cells(row))
        + f'<td class="plot">{_plot(row, reach)}</td></tr>'
        for row in report.evaluators
    )
    plot_heading = f'<th>Change, with its paired 95% interval<div class="axis">{axis}</div></th>'
    return f'<div class="wide"><table><tr>{headings}{plot_heading}</tr>{rows}</table></div>'


def render_html(report: Report) -> str:
    style, style_digest = _asset("page.css")
    script, script_digest = _asset("page.js")
    figures = "".join(
        f"<div><dt>{name}</dt><dd>{_sentence(value.replace('`', ''))}</dd></div>"
        for name, value in words.headline_figures(report)
    )
    remarks = [f"{words.quote(r.rule)} → {r.verdict}: {r.detail}" for r in report.rules]
    remarks += [*words.warnings(report), f"Lock: {words.lock(report)}"]
    prompts = "".join(
        f"<details><summary>Changed prompt: {escape(printable(prompt.where))}</summary>"
        f"<pre>{escape(printable(prompt.diff))}</pre></details>"
        for prompt in report.changed_prompts
    )
    source = f"{words.quote(report.suite)} · {words.baseline(report.baseline)}"
    cases = json.dumps(to_data(report.cases), separators=(",", ":")).replace("<", "\\u003c")
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; style-src {style_digest}; script-src {script_digest}">
<title>{report.verdict} · {escape(printable(report.suite))}</title>
<style>{style}</style>
<h1 class="{report.verdict}">{report.verdict}</h1>
<p class="reason">{_sentence(report.reason)}</p>
<p class="source">{_sentence(source)}</p>
<dl>{figures}</dl>
{_evaluators(report)}
<ul>{"".join(f"<li>{_sentence(remark)}</li>" for remark in remarks)}</ul>
{prompts}
<h2>Cases</h2>
<div class="filters">
<select id="change" aria-label="Kind of change"></select>
<select id="evaluator" aria-label="Evaluator"></select>
<input id="search" type="search" placeholder="Search inputs, outputs and tags" aria-label="Search">
<span id="count" role="status"></span>
</div>
<div id="cases"></div>
<button id="more" hidden>Show more</button>
<script id="data" type="application/json">{cases}</script>
<script>{script}</script>
</html>
"""
