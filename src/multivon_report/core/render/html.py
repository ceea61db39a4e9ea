"""The Report as one page that needs no network."""

import base64
import hashlib
from importlib.resources import files

from multivon_report.core.model.report import Report
from multivon_report.core.render import words
from multivon_report.core.render.escaping import printable
from multivon_report.core.store.codec import to_data


def _asset(name: str) -> str:
    return (files(__package__) / name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    """By this the page allows its own style and script, and nothing else, to run."""
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def render_html(report: Report) -> str:
    import jinja2  # slow to import, and most jobs write no page

    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    ends = (abs(end) for row in report.evaluators for end in row.delta_interval_pp or ())
    page = environment.from_string(_asset("page.html")).render(
        report=report,
        words=words,
        cases=to_data(report.cases),
        reach=5 * int(max(ends, default=0) // 5 + 1),  # of the plots' axis, in points
        style=_asset("page.css"),
        script=_asset("page.js"),
        digest=_digest,
    )
    return printable(page)
