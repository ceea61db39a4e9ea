"""--estimate against the job that follows it. The speed benchmark compares the minutes."""

import pytest

from tests.support import apps
from tests.support.server import Reply


@pytest.mark.slow
@pytest.mark.parametrize("options", [[], ["--no-cache"]])
def test_calls_and_dollars(project, llm, options):
    project.start(apps.shop(apps.LLM_APP, evaluators="Relevance(threshold=0.5)", cases=40))
    for prompt in ("First: ", "Second: "):
        estimate = project.write({"prompt.txt": prompt}).run("--estimate", *options).report
        assert (estimate["probe_calls"], estimate["probed_count"]) == (len(llm.calls), 8)
        llm.reset()
        project.run(*options)
        assert estimate["calls"] == pytest.approx(len(llm.calls), rel=0.05)
        assert estimate["cost_usd"] == pytest.approx(llm.billed, rel=0.05)
        llm.reset()


def test_a_probe_that_fails_gives_no_estimate(project, llm):
    llm.refuse = lambda *_: Reply(401, {"error": {"message": "No such key"}})
    result = project.start(apps.shop(apps.LLM_APP, cases=9)).run("--estimate")
    assert (result.code, "No such key" in result.err) == (2, True)
