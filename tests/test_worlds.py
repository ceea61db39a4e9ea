"""Each side runs in the world that its own commit describes."""

import os
import sys
import zipfile

import pytest

from tests.support import apps
from tests.support.project import COMMAND
from tests.test_baseline import own_virtualenv

LEAKS = apps.faults("leak", 12)
IGNORED = {".gitignore": ".venv\nindex\nindex.*\n*.log"}


def wheel(project, version, answer):
    path = project.root / "wheels" / f"phrases-{version}-py3-none-any.whl"
    path.parent.mkdir(exist_ok=True)
    info = f"phrases-{version}.dist-info"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("phrases.py", f"def model(question): return {answer!r}")
        archive.writestr(
            f"{info}/METADATA", f"Metadata-Version: 2.1\nName: phrases\nVersion: {version}\n"
        )
        archive.writestr(
            f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        archive.writestr(f"{info}/RECORD", "")
    return path


@pytest.mark.slow
def test_a_bumped_pin_is_flagged_or_else_inconclusive(project):
    old, new = wheel(project, "1.0", "answer"), wheel(project, "2.0", "answer a@example.org")
    pins = "--no-index\n--find-links wheels\nphrases=={}\n".format
    suite = apps.suite(module="phrases", cases=12)
    project.start({**IGNORED, "eval.py": suite, "requirements.txt": pins("1.0")})
    project.commit({"requirements.txt": pins("2.0")})
    python = own_virtualenv(project)
    other = python.parents[1].rename(project.scratch / "other")
    own_virtualenv(project)
    for archive, venv in ((new, python.parents[1]), (old, other)):
        zipfile.ZipFile(archive).extractall(next(venv.glob("lib/*/site-packages")))
    result = project.run()
    assert result.verdict == "NEEDS_REWORK"
    assert "Packages that differ: phrases 1.0 → 2.0" in result.out
    project.git("checkout", "--quiet", "main")
    old.unlink()
    project.commit()
    project.git("checkout", "--quiet", "feature")
    failed = project.run("--baseline", "main", "--no-cache")
    assert failed.verdict == "INCONCLUSIVE"
    assert "phrases" in failed.report["reason"] and "--baseline-python" in failed.report["reason"]
    assert project.run("--baseline", "main", "--baseline-python", other).verdict == "NEEDS_REWORK"


READERS = {
    "exists": "open('index/a.txt').read() if os.path.exists('index/a.txt') else ''",
    "glob": "''.join(path.read_text() for path in pathlib.Path().glob('index.*'))",
    "sqlite": "'answer' * bool(sqlite3.connect('index.db').execute('pragma user_version'))",
}


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.slow
def test_an_ignored_file_that_the_baseline_lacks_stops_the_job_early(project, reader):
    app = "import os, pathlib, sqlite3, time\ndef model(q):\n    time.sleep(0.01)\n"
    app += f"    print(q, file=open('calls.log', 'a'))\n    return {READERS[reader]}"
    project.start({**apps.shop(app, cases=60), **IGNORED})
    project.write(
        {"index/a.txt": "answer", "index.txt": "answer", "index.db": "", "prompt.txt": "x"}
    )
    result = project.run()
    assert (result.verdict, "--shared-files" in result.report["reason"]) == ("INCONCLUSIVE", True)
    assert len((project.root / "calls.log").read_text().splitlines()) < 90
    shared = project.run(
        "--shared-files", "index", "--shared-files", "index.*", "--runs-per-case", 1
    )
    assert (shared.verdict, shared.row("contains")["baseline"]["value"]) == ("PASS", 1)


def test_a_file_that_each_side_makes_for_itself_is_not_lacking(project):
    app = "import os\nif not os.path.exists('index'): open('index', 'w').write('answer')\n"
    app += "def model(q): return open('index').read()"
    assert project.start({**apps.shop(app, cases=6), **IGNORED}).run().verdict == "PASS"


def test_an_index_older_than_its_builder_never_passes_and_a_prompt_edit_is_not_its_builder(project):
    app = "def model(q): return open('index').read() + open('prompt.txt').read()"
    project.start({**apps.shop(app, cases=12), **IGNORED, "build.sh": "echo answer > index"})
    project.write({"index": "answer"})
    os.utime(project.root / "index", (1, 1))
    setup = ["--baseline-setup", "sh build.sh"]
    assert project.write({"prompt.txt": "."}).run(*setup).verdict == "PASS"
    stale = project.write({"build.sh": "echo chopped > index"}).run(*setup)
    assert "`index` is older than the changed `build.sh`" in stale.report["reason"]
    assert project.run("--prepare", "test -f index || sh build.sh").verdict == "INCONCLUSIVE"
    assert project.run("--prepare", "sh build.sh").verdict == "FIX_THEN_MERGE"


INCREMENTAL = """
import json, pathlib
size = json.load(open("size.json"))
pathlib.Path("index").mkdir(exist_ok=True)
text = ""
for document in sorted(pathlib.Path("corpus").iterdir()):
    kept = pathlib.Path("index", document.read_text())
    if not kept.exists():
        kept.write_text(document.read_text()[:size])
    text += kept.read_text()
open("index/all", "w").write(text)
"""


@pytest.mark.parametrize(
    ("change", "cached", "verdict"),
    [
        (
            {"build.py": INCREMENTAL.replace("[:size]", "[:2]"), "corpus/b.txt": "B"},
            0,
            "INCONCLUSIVE",
        ),
        ({"size.json": "2"}, 0, "INCONCLUSIVE"),
        ({"size.json": "2"}, 1, "INCONCLUSIVE"),
        ({"corpus/b.txt": "longer"}, 0, "PASS"),
    ],
    ids=["its code", "a setting", "with a cached baseline", "a document"],
)
@pytest.mark.slow
def test_an_incremental_build_cannot_hide_a_change_to_itself(project, change, cached, verdict):
    files = {
        "build.py": INCREMENTAL,
        "size.json": "9",
        "corpus/a.txt": "answer",
        "corpus/b.txt": "b",
    }
    app = "def model(q): return open('index/all').read()"
    project.start({**apps.shop(app, cases=6), **IGNORED, **files})
    prepare = ["--prepare", "python build.py"]
    project.run(*prepare) if cached else project.sh(sys.executable, "build.py")
    os.utime(project.root / "index" / "answer", (1, 1))
    result = project.write(change).run(*prepare)
    kept = "kept the head's `index/answer`" in result.report["reason"]
    assert (result.verdict, kept) == (verdict, verdict != "PASS")


def test_sharing_a_file_is_noted_when_the_change_may_build_it(project):
    app = "def model(q): return open('index').read()"
    project.start({**apps.shop(app, cases=6), **IGNORED, "build.sh": "", "index": "answer"})
    (note,) = project.write({"build.sh": ":"}).run("--shared-files", "index").report["notes"]
    assert "the same `index`. If a changed file such as `build.sh` builds that" in note


@pytest.mark.slow
def test_prepare_is_metered_and_has_a_time_limit(project, llm):
    project.start({**apps.shop(cases=6), "build.py": apps.LLM_APP + "model('embed')"})
    report = project.run("--prepare", "python build.py").report
    assert (len(llm.calls), report["cost_usd"]) == (2, pytest.approx(llm.billed))
    assert {line["purpose"] for line in report["spend"]["lines"]} == {"setup"}
    slow = project.run("--prepare", "sleep 600", "--timeout", 0.05)
    assert slow.code == 2
    assert "Cannot prepare the suite eval.py: --prepare took over 0.5 seconds" in slow.err


@pytest.mark.slow
def test_a_child_with_its_own_environment_imports_its_sides_code_through_an_install_hook(project):
    call = "import subprocess, sys\ndef model(q):\n"
    call += "    command = [sys.executable, '-m', 'bot']\n"
    call += "    return subprocess.check_output(command, env={}, cwd='/', text=True)"
    project.start({**apps.shop(call, cases=12), **IGNORED, "lib/bot.py": "print('answer')"})
    own_virtualenv(project)
    site = next((project.root / ".venv").glob("lib/*/site-packages"))
    (site / "hook.pth").write_text("import hook")
    (site / "hook.py").write_text(
        "import importlib.util, sys\nclass Finder:\n    def find_spec(name, *_):\n"
        f"        path = '{project.root}/lib/bot.py'\n"
        "        if name == 'bot': return importlib.util.spec_from_file_location(name, path)\n"
        "sys.meta_path.append(Finder)"
    )
    project.write({"lib/bot.py": "print('answer a@example.org')"})
    assert project.run("--runs-per-case", 1).verdict == "NEEDS_REWORK"


@pytest.mark.parametrize(
    ("then", "change", "now", "rule"),
    [
        ("wrong", "wrong", "", "regression"),  # the stored run agrees with the broken head
        ("", "", "wrong", "baseline_drift"),
    ],
)
@pytest.mark.slow
def test_a_stored_run_is_distrusted_in_both_directions(project, then, change, now, rule):
    service = project.scratch / "service"
    app = apps.APP + f"FAULTS += open({str(service)!r}).read().split()"
    service.write_text(apps.faults(then or "fine", 12)["prompt.txt"])
    project.start(apps.shop(app, cases=20)).run()
    service.write_text(apps.faults(now or "fine", 12)["prompt.txt"])
    project.write(apps.faults(change or "well", 12))
    assert [rule in project.run().rules for _ in range(2)] == [True, True]


@pytest.mark.parametrize("through", ["git", "pre-commit"])
@pytest.mark.slow
def test_the_hook_audits_the_commit_being_pushed(project, through):
    project.git("init", "--quiet", "--bare", "../remote.git")
    project.git("remote", "add", "origin", str(project.scratch / "remote.git"))
    project.start({**apps.shop(extra="open('.env').close()"), ".gitignore": ".env"})
    harmful = project.write({".env": ""}).commit(LEAKS)
    project.git("checkout", "--quiet", "main")
    if through == "git":
        project.write({".git/hooks/pre-push": f"#!/bin/sh\nexec {COMMAND} --audit\n"})
        (project.root / ".git/hooks/pre-push").chmod(0o755)
        done = project.sh("git", "push", "origin", "feature", check=False)
    else:
        env = {"PRE_COMMIT_REMOTE_NAME": "origin", "PRE_COMMIT_LOCAL_BRANCH": "refs/heads/feature"}
        done = project.sh(sys.executable, COMMAND, "--audit", env=env, check=False)
    assert (done.returncode, "eval-audit BLOCK" in done.stdout) == (1, True), done.stderr
    assert (project.root / ".eval-audit" / f"{harmful}.json").exists()
    assert len(project.git("worktree", "list").splitlines()) == 1
