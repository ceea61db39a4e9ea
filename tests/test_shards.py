import shutil

import pytest

from tests.support import apps


@pytest.mark.slow
def test_four_shards_give_the_report_of_one_job(project):
    project.start({**apps.shop(), **apps.faults("wrong", 4, start=40)})
    project.commit({**apps.faults("leak", 7), "eval.py": apps.suite(cases=53)})
    whole = project.run("--no-cache")
    for index in range(1, 5):
        shard = project.run("--shard", f"{index}/4", "--no-cache")
        assert (shard.code, shard.report, shard.out) == (0, None, "")
    merged = project.run("--from-shards", "multivon-shards", "--no-cache")
    assert merged.verdict == "NEEDS_REWORK"
    assert merged.report == whole.report


@pytest.mark.slow
def test_the_cost_of_shards_adds_up(project, llm):
    project.start(apps.shop(apps.LLM_APP, evaluators="NotEmpty()", cases=6))
    for index in (1, 2):
        project.run("--shard", f"{index}/2")
    result = project.run("--from-shards", "multivon-shards")
    assert (result.verdict, len(llm.calls)) == ("PASS", 6 * 3)
    assert result.report["cost_usd"] == pytest.approx(llm.billed)


@pytest.mark.slow
def test_a_missing_repeated_damaged_or_foreign_shard_is_never_a_pass(project):
    def reason():
        result = project.run("--from-shards", "multivon-shards")
        assert (result.verdict, result.code) == ("INCONCLUSIVE", 3)
        return result.report["reason"]

    folder = project.root / "multivon-shards"
    project.start({**apps.shop(), ".gitignore": "multivon-shards"})
    assert "no shard of this job" in reason()
    project.run("--shard", "1/2")
    assert "Shard 2/2 is missing" in reason()
    project.run("--shard", "2/2")
    shutil.copy(folder / "2-of-2.json", folder / "again.json")
    assert "Shard 2/2 is repeated" in reason()
    (folder / "again.json").write_text('{"cases": [')
    assert "cannot be read" in reason()
    (folder / "again.json").unlink()
    assert project.run("--from-shards", "multivon-shards").verdict == "PASS"
    assert project.run("compare", folder / "1-of-2.json", folder / "1-of-2.json").code == 3
    project.write(apps.faults("leak", 7))
    assert "from another commit" in reason()
