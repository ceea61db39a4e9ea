import os

import pytest
from playwright.sync_api import expect, sync_playwright

from multivon_report.core.render.html import render_html
from tests.support.runs import report_of, run_of
from tests.support.tools import program

MARKUP = '</script><img src=x onerror="document.title=1"><script>document.title=1</script><!--'
_QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


@pytest.mark.parametrize(
    ("scheme", "background"), [("light", "255, 255, 255"), ("dark", "13, 17, 23")]
)
@pytest.mark.slow
def test_five_thousand_cases_of_markup_stay_text_and_can_be_filtered(tmp_path, scheme, background):
    chromium = program("chromium")
    names = ["quality", MARKUP]
    head = run_of(["FP"] * 60 + ["PF"] * 3 + ["PP"] * 4937, names, MARKUP)
    path = tmp_path / "report.html"
    path.write_text(
        render_html(report_of(run_of(["PP"] * 5000, names, MARKUP), head, with_runs=True))
    )
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=_QUIET, env={"PATH": os.defpath}
        )
        page = browser.new_page(color_scheme=scheme, offline=True)
        trouble = []
        page.on("console", trouble.append)
        page.on("pageerror", trouble.append)
        page.on("request", lambda request: request.url == path.as_uri() or trouble.append(request))
        page.goto(path.as_uri())
        expect(page.locator(".count")).to_have_text("5000 of 5000")
        expect(page.locator("body")).to_have_css("background-color", f"rgb({background})")
        assert (page.locator("img").count(), page.locator("td svg circle").count()) == (0, 2)
        page.select_option(".change", "broke")
        page.click(".more")
        expect(page.locator("article")).to_have_count(63)
        page.select_option(".evaluator", MARKUP)
        page.fill(".search", "<!-- 61")
        expect(page.locator("article pre")).to_have_text([f"{MARKUP} PP", f"{MARKUP} PF"])
        expect(page.locator("article mark")).to_have_text(["PP", "PF"])
        page.click("text=Every run")
        expect(page.locator(".one-run .run")).to_have_text(["✓", "✓", "✓", "✗"])
        assert page.title().startswith("FIX_THEN_MERGE")
        assert trouble == []
