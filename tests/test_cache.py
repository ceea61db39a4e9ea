import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from multivon_report.core.store.cache import MAX_AGE_SECONDS, MAX_CACHE_BYTES
from tests.support import apps
from tests.support.llm import default_answer
from tests.support.project import COMMAND


def entries(project):
    return sorted((project.scratch / "home" / ".cache" / "multivon-report").iterdir())


def kind(result):
    return result.report["baseline"]["kind"]


def test_a_second_push_makes_no_baseline_call(project, llm):
    files = apps.shop(
        apps.LLM_APP, evaluators="Toxicity()", cases=6, extra="suite.add_check('kind')"
    )
    project.start({**files, "prompt.txt": "old "}).commit({"prompt.txt": "one "})
    project.run()
    project.commit({"prompt.txt": "two "})
    llm.reset()
    result = project.run(env={"GITHUB_RUN_ID": "2", "OPENAI_API_KEY": "sk-rotated"})
    assert all("two " in prompt for _, prompt in llm.calls)
    assert f"at {project.base[:10]}, cached 0 minutes ago" in result.out
    assert (result.verdict, result.report["cost_delta_x"]) == ("PASS", 1)


@pytest.mark.slow
def test_provider_drift_since_the_cache_was_filled_is_not_blamed_on_the_change(project, llm):
    project.start(apps.shop(apps.LLM_APP, evaluators='Contains(["Answer"])', cases=20)).run()
    llm.answer = lambda prompt: default_answer(prompt).replace("Answer", "Retort")
    result = project.write({"prompt.txt": "Reworded: "}).run()
    assert (result.rules - {"inconclusive"}, result.report["pass_rate"], kind(result)) == (
        {"baseline_drift"},
        0,
        "run",
    )


def test_an_alarm_against_the_cache_is_always_confirmed(project):
    project.start(apps.shop()).run()
    result = project.write(apps.faults("leak", 20)).run()
    assert result.row("pii_detection")["confirmation"] == "reproduced"


@pytest.mark.slow
def test_whatever_decides_the_result_is_in_the_key(project):
    project.start({**apps.shop(cases=6), ".gitignore": ".env"}).run()
    assert kind(project.run()) == "cached"
    for options in (["--no-cache"], ["--runs-per-case", 2], ["--model", "app:model"], ["--", "x"]):
        assert kind(project.run(*options)) == "run", options
    for name in ("OPENAI_BASE_URL", "CI_MODEL", "PROMPT_KEY", "ANY_SETTING_OF_THE_APP"):
        assert kind(project.run(env={name: "other"})) == "run", name
    assert kind(project.write({".env": "MODEL=other"}).run()) == "run"
    assert kind(project.run("--baseline", project.commit({"new.txt": ""}))) == "run"


@pytest.mark.parametrize("harm", ["cut", "aged"])
@pytest.mark.slow
def test_a_damaged_or_old_entry_is_run_again(project, harm):
    project.start(apps.shop()).run()
    [entry] = entries(project)
    data = json.loads(entry.read_text())
    data["multivon_report"]["created"] -= MAX_AGE_SECONDS
    entry.write_text(json.dumps(data) if harm == "aged" else entry.read_text()[:999])
    assert [kind(project.run()), kind(project.run())] == ["run", "cached"]


def test_a_failed_run_is_not_kept(project):
    project.start({**apps.shop(), "prompt.txt": "crash"}).write({"prompt.txt": ""}).run()
    assert not (project.scratch / "home" / ".cache").exists()


def test_a_committed_cache_is_not_trusted(project):
    project.start(apps.shop()).run("--cache-dir", "cache")
    project.commit()
    assert kind(project.run("--cache-dir", "cache")) == "run"


@pytest.mark.slow
def test_concurrent_jobs_share_a_cache_that_stays_bounded(project):
    project.start(apps.shop()).run("--runs-per-case", 1)
    [old] = entries(project)
    os.truncate(old, MAX_CACHE_BYTES)
    (old.parent / "not-ours.json").touch()
    with ThreadPoolExecutor() as pool:
        outputs = list(pool.map(lambda _: project.sh(COMMAND).stdout, range(3)))
    assert all(output.startswith("PASS") for output in outputs)
    assert len(entries(project)) == 2
    assert not old.exists()
    assert kind(project.run()) == "cached"
