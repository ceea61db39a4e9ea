import os
import re
from html.parser import HTMLParser

import cmarkgfm
import junitparser
import pytest
from attrs import evolve
from cmarkgfm.cmark import Options
from hypothesis import given, settings
from hypothesis import strategies as st

from multivon_report.core.model.report import (
    FiredRule,
    PromptChange,
    RequestChange,
    Staleness,
    Verdict,
)
from multivon_report.core.model.trial import Failure, Usage
from multivon_report.core.render.escaping import log_text
from multivon_report.core.render.junit import render_junit
from multivon_report.core.render.markdown import render_markdown
from multivon_report.core.render.terminal import print_report
from multivon_report.core.stages.overall import together
from tests.support.project import ROOT
from tests.support.runs import edited, report_of, run_of

NAMES = ["relevance", "toxicity"]
STEADY = run_of(["PP PP PP"] * 49 + ["PP FP PP"], NAMES)


def crash(trial):
    return trial._replace(grades={}, failure=Failure("KeyError: 'tenant' (at app.py:3)", True))


def took(score, latency_ms):
    def change(trial):
        grades = {e: g._replace(score=g.score * score) for e, g in trial.grades.items()}
        return trial._replace(
            grades=grades, latency_ms=latency_ms, usage=Usage(1, 1.0, 90, latency_ms // 10)
        )

    return change


REPORTS = {
    "passing": report_of(STEADY, STEADY, cost_usd=0.0345),
    "failing": report_of(STEADY, run_of(["PF PF PF"] * 7 + ["PP PP PP"] * 43, NAMES), cost_usd=1.5),
    "inconclusive": report_of(STEADY, run_of(["PE PE PE"] * 50, NAMES)),
    "crashing": report_of(STEADY, edited(STEADY, crash, cases=8)),
    "several": together(
        [
            evolve(
                report_of(STEADY, STEADY, cost_usd=0.0),
                suite="quality",
                suite_path="evals/quality.py",
            ),
            evolve(
                report_of(STEADY, edited(STEADY, crash, 8), cost_usd=0.0),
                suite="mail",
                suite_path="mail/eval.py",
            ),
        ]
    ),
    "sliding": evolve(
        report_of(edited(STEADY, took(1.0, 200)), edited(STEADY, took(0.75, 420))),
        changed_requests=(RequestChange(("a", "b"), 2, "-system: Be kind.\n+system: Be quick."),),
    ),
}


@pytest.mark.parametrize("name", REPORTS)
def test_the_comment_is_as_it_was_last_looked_at(name):
    path = ROOT / "tests" / "golden" / f"comment-{name}.md"
    if os.environ.get("UPDATE_GOLDEN"):
        path.write_text(render_markdown(REPORTS[name]))
    assert render_markdown(REPORTS[name]) == path.read_text()


@pytest.mark.parametrize("name", REPORTS)
def test_so_is_the_terminal(name, capsys):
    path = ROOT / "tests" / "golden" / f"terminal-{name}.txt"
    print_report(REPORTS[name])
    shown = capsys.readouterr().out
    if os.environ.get("UPDATE_GOLDEN"):
        path.write_text(shown)
    assert shown == path.read_text()


@pytest.mark.parametrize(("name", "fact"), [("failing", "regressed"), ("crashing", "KeyError")])
def test_what_several_rules_find_is_said_once_above_the_folds(name, fact):
    assert len(REPORTS[name].rules) > 2
    assert render_markdown(REPORTS[name]).partition("<details>")[0].count(fact) == 1


class Page(HTMLParser):
    def __init__(self, markdown):
        super().__init__()
        self.tags, self.prose, self._in_code = [], "", False
        self.feed(cmarkgfm.github_flavored_markdown_to_html(markdown, Options.CMARK_OPT_UNSAFE))

    def handle_starttag(self, tag, attrs):
        self._in_code |= tag == "code"
        self.tags += [] if tag == "code" else [tag]

    def handle_endtag(self, tag):
        self._in_code &= tag != "code"

    def handle_data(self, data):
        self.prose += " " if self._in_code else data


def saturated(text):
    """With `text` in every field, as a forged Report may have it."""
    base, head = (run_of([spec] * 2, [f"a{text}"], f"a{text}") for spec in ("P P", "F P"))
    report = report_of(base, head, lock_drift=(f"{text}z",), staleness=Staleness(text))
    return evolve(
        report,
        reason=f"{text}z",
        notes=(text,),
        rules=(FiredRule(text, Verdict.PASS, text),),
        accepted_by=f"a{text}",
        reproduce=f"{text}z",
        changed_requests=(RequestChange((text,), 1, f"{text}z"),),
        advice=(f"{text}z",),
        accept_label=f"a{text}",
        changed_prompts=(PromptChange(text, text),),
    )


PIECES = [
    "`",
    "```",
    "~~~",
    "\n",
    "\r",
    " ",
    "|",
    "\\",
    "</details>",
    "<!--",
    "<img src=x>",
    "@all",
    "#12",
    "!3",
    "/close",
    "[a](b)",
    "http://a.example",
    "www.a.example",
    "a@b.example",
    "**",
    "_",
    "$x$",
    "# ",
    "- ",
    "1. ",
    ">>>",
    "===",
    "&#64;x",
    "GH-1",
    "\x1b[2J",
    "::error::",
    "##[x]",
    "\u2028",
]
NASTY = st.lists(st.sampled_from(PIECES), max_size=7).map("".join)


@settings(max_examples=600)
@given(NASTY)
def test_no_text_changes_the_layout_mentions_anyone_or_runs_a_quick_action(text):
    markdown = render_markdown(saturated(text))
    page = Page(markdown)
    assert page.tags == Page(render_markdown(saturated("plain"))).tags
    assert not re.search(r"[@#!]\w|GH-\d", page.prose)
    assert not re.search(r"(?m)^/|\r", markdown)


@given(NASTY)
def test_nor_does_it_among_several_suites(text):
    def of_two(text):
        return render_markdown(
            together([saturated(text), evolve(saturated(text), suite="b", suite_path=f"a{text}")])
        )

    assert Page(of_two(text)).tags == Page(of_two("plain")).tags
    assert not re.search(r"(?m)^/|\r", of_two(text))


@given(NASTY)
def test_no_text_is_a_command_to_a_runner_or_a_terminal(text):
    assert not re.search(r"(?m)^\s*::|##\[|[\x1b\r]", log_text(text))


@given(NASTY, st.integers(3000, 6000))
def test_a_cut_comment_fits_and_closes_its_folds(text, limit):
    markdown = render_markdown(saturated(text * 40), limit)
    assert len(markdown.encode()) <= limit
    assert Page(markdown + "\n# end").tags[-1] == "h1"


@given(NASTY | st.text())
def test_an_independent_parser_reads_the_junit_file(text):
    report = report_of(run_of(["P"] * 9, text=text), run_of(["F"] * 7 + ["P", "S"], text=text))
    report = evolve(report, cases=tuple(evolve(case, input=text) for case in report.cases))
    [suite] = junitparser.JUnitXml.fromstring(render_junit(report).encode())
    assert (suite.tests, suite.failures, suite.errors, suite.skipped) == (11, 8, 1, 1)
    assert len({(case.classname, case.name) for case in suite}) == 11
