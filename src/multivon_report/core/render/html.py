"""The Report as one page that needs no network."""

import base64
import hashlib
from importlib.resources import files

from multivon_report.core.model.report import Report
from multivon_report.core.render import summary, tables, words
from multivon_report.core.render.escaping import printable
from multivon_report.core.store.codec import to_data


def _asset(name: str) -> str:
    return (files(__package__) / name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    """By this the page allows its own style and script, and nothing else, to run."""
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def _reach_of(report: Report) -> int:
    """Of the axis on which the evaluators' changes are plotted, in points."""
    ends = (abs(end) for row in report.evaluators for end in row.delta_interval_pp or ())
    return 5 * int(max(ends, default=0) // 5 + 1)


def _data_of(report: Report) -> object:
    return {
        "cases": to_data(report.cases),
        "requests": to_data(report.changed_requests),
        "scored": [row.name for row in report.evaluators if tables.has_own_score(row)],
        "timed": any(amount.name == "latency" for amount in report.amounts),
    }


def render_html(report: Report) -> str:
    import jinja2  # slow to import, and most jobs write no page

    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    page = environment.from_string(_asset("page.html")).render(
        report=report,
        words=words,
        tables=tables,
        summary=summary,
        data_of=_data_of,
        reach_of=_reach_of,
        style=_asset("page.css"),
        script="".join(map(_asset, ("page-cases.js", "page-plots.js", "page.js"))),
        digest=_digest,
    )
    return printable(page)
