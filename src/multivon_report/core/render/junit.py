"""The Report as JUnit XML: the gate, each evaluator and each case is a test."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from multivon_report.core.model.report import CaseChange, CaseRow, Report, Status, Verdict
from multivon_report.core.model.text import numbered, shorten
from multivon_report.core.render import tables, words
from multivon_report.core.render.escaping import printable

_GATE_RESULTS = {Verdict.PASS: "", Verdict.INCONCLUSIVE: "error"}


def render_junit(report: Report) -> str:
    root = Element("testsuites")
    for title, suite in zip(tables.suite_titles(report.parts), report.parts, strict=True):
        _add_suite(root, title, suite)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _add_suite(root: Element, title: str, report: Report) -> None:
    suite = SubElement(root, "testsuite", name=printable(title))
    properties = SubElement(suite, "properties")

    def add(group: str, name: str, result: str, text: str) -> None:
        classname = printable(f"{title}.{group}")
        test = SubElement(suite, "testcase", classname=classname, name=printable(name))
        if result:
            message = printable(shorten(text.partition("\n")[0], 200))
            SubElement(test, result, message=message).text = printable(text)

    rules = "\n".join(f"{rule.rule}: {rule.detail}" for rule in report.rules)
    add(
        "gate",
        "verdict",
        _GATE_RESULTS.get(report.verdict, "failure"),
        f"{report.verdict}\n{rules}",
    )
    for row in report.evaluators:
        result = {Status.REGRESSION: "failure", Status.NOT_COMPARABLE: "skipped"}.get(
            row.status, ""
        )
        add("evaluators", row.name, result, " · ".join(tables.table_cells(row)))
    for name, *cells in tables.amount_rows(report):
        figures = zip(tables.AMOUNT_HEADINGS[1:], cells, strict=True)
        value = printable(" · ".join(f"{heading} {cell}" for heading, cell in figures))
        SubElement(properties, "property", name=printable(name), value=value)
    # GitLab drops a test whose name repeats.
    cases = sorted(report.cases, key=lambda case: case.id)
    names = numbered(printable(shorten(" ".join(case.input.split()), 120)) for case in cases)
    for name, case in zip(names, cases, strict=True):
        add("cases", name, _result(case, report), _evidence(case))
    for attribute, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(attribute, str(len(suite.findall(f"*/{tag}"))))
    suite.set("tests", str(len(suite.findall("testcase"))))


def _result(case: CaseRow, report: Report) -> str:
    """A case fails here when this change broke it, not when it was failing already."""
    if case.change is CaseChange.BROKE and report.verdict is not Verdict.PASS:
        return "failure"
    if case.passed is None and (case.error or any("E" in grade.after for grade in case.grades)):
        return "error"
    return "" if case.passed else "skipped"


def _evidence(case: CaseRow) -> str:
    lines = [f"{words.grade(grade)} {grade.reason}".strip() for grade in case.grades]
    texts = (("Before", case.before), ("After", case.after), ("Error", case.error or None))
    return "\n".join([*lines, *(f"{t}: {shorten(x, 1000)}" for t, x in texts if x is not None)])
