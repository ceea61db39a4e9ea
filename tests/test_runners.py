"""Machines as CI gives them: another user's workspace, no git, a Python that has moved, Windows."""

import os
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest

from multivon_report.core.git.ownership import trust_workspace
from multivon_report.core.git.repository import GitError, Repo
from multivon_report.core.git.worktree import worktree
from multivon_report.providers import ci
from tests.support import apps, events
from tests.support.owners import give_away
from tests.support.project import BIN, ROOT, Project
from tests.support.tools import program


@pytest.fixture(params=["system", "newest"])
def in_process(project, monkeypatch, request):
    """Gives code that runs in process the project's environment, with either git."""
    if request.param == "newest":
        project.env["PATH"] = f"{Path(program('git')).parent}{os.pathsep}{project.env['PATH']}"
    monkeypatch.setattr(os, "environ", dict(project.env))
    yield
    trust_workspace(None)


def test_the_workspace_is_trusted_with_its_submodules_and_our_worktrees(tmp_path, in_process):
    project, library = Project(tmp_path, 'a "work#space\\'), Project(tmp_path, "library")
    library.commit({"version": "old"})
    project.git("submodule", "add", "../library", "lib")
    project.start({})
    library.commit({"version": "new"})
    project.git("-C", "lib", "pull", "--quiet")
    project.commit()
    give_away(project.root)
    users_config = (tmp_path / "home" / ".gitconfig").read_bytes()

    trust_workspace(ci.workspace({"GITLAB_CI": "true", "CI_PROJECT_DIR": str(project.root)}))
    repo = Repo.around(project.root)
    assert repo.changed_since(project.base) == ["lib"]
    assert repo.run("config", "user.email") == "test@example.com"  # the user's settings hold
    with worktree(repo, project.base, []) as root:
        assert (root / "lib" / "version").read_text() == "old"
        give_away(root)  # as on a mount that has one owner for all files
        assert Repo(root).edited_since("HEAD") == Repo(root / "lib").edited_since("HEAD") == []
    assert (tmp_path / "home" / ".gitconfig").read_bytes() == users_config
    assert list((tmp_path / "tmp").iterdir()) == []
    assert "GIT_CONFIG_GLOBAL" not in os.environ


def test_nothing_is_trusted_outside_ci_or_outside_the_workspace(project, in_process):
    give_away(project.root)
    for env in (
        {"GITHUB_WORKSPACE": str(project.root), "CI_PROJECT_DIR": str(project.root)},
        {"GITHUB_ACTIONS": "true", "GITHUB_WORKSPACE": str(project.scratch / "home")},
        {"GITHUB_ACTIONS": "true", "GITHUB_WORKSPACE": ""},
    ):
        trust_workspace(ci.workspace(env))
        with pytest.raises(GitError, match="dubious ownership"):
            Repo.around(project.root)


@pytest.mark.slow
def test_a_saved_baseline_needs_no_git_and_nothing_else_passes_without_it(project):
    no_git = {"PATH": str(BIN)}
    project.start(apps.shop(cases=12))
    for options in ([], ["--save-report", "saved.json"]):
        refused = project.run(*options, env=no_git)
        assert (refused.code, "needs no git" in refused.err) == (2, True)
    assert project.run("--baseline", "none", "--save-report", "saved.json", env=no_git).code == 0

    project.commit(apps.faults("leak", 7))
    (project.root / ".git" / "HEAD").unlink()
    for env in (no_git, {}):
        result = project.run("--baseline", "saved.json", env=env)
        assert result.verdict == "NEEDS_REWORK"
        assert any("the change's own copies" in note for note in result.report["notes"])

    # With git, each of these could be a first run. Here it could as well be a way round the gate.
    first = ["--baseline", "deleted.json", "--save-report", "deleted.json"]
    assert project.run(*first).code == 2
    shutil.rmtree(project.root / ".git")
    env = events.event_env(project.scratch, "pull_request", events.pull_request(base="a" * 40))
    assert project.run("--provider", "github", *first, env=env).code == 2
    project.write({"evals/renamed.py": apps.suite()})
    result = project.run("--provider", "github", "--baseline", "saved.json", env=env)
    assert (result.code, "does not have evals/renamed.py" in result.err) == (2, True)


@pytest.mark.slow
def test_a_python_that_misses_its_library_gets_it_and_passes_it_to_no_program(project):
    libraries = sysconfig.get_config_var("LIBDIR").encode()
    binary = Path(sys.executable).resolve().read_bytes()
    if not (sysconfig.get_config_var("Py_ENABLE_SHARED") and libraries in binary):
        pytest.skip("needs a Python that is built like those of actions/setup-python")
    moved = project.scratch / "tool cache" / "bin" / "python"
    project.write({moved: binary.replace(libraries, b"/" * len(libraries))})
    moved.chmod(0o755)
    (moved.parents[1] / "lib").symlink_to(os.fsdecode(libraries))

    project.sh(ROOT / "scripts" / "make-venv", moved, project.scratch / "venv")
    python = project.scratch / "venv" / "bin" / "python"
    script = f"""#!{python}
import os, subprocess, sys
print(sys.prefix, {os.fsdecode(libraries)!r} + "/libpython" in open("/proc/self/maps").read())
print(os.environ.get("LD_LIBRARY_PATH"), [name for name in os.environ if "MULTIVON" in name])
subprocess.run([sys.executable, "-I", "-c", "import pip"], check=True)
"""
    project.write({"command": script})
    (project.root / "command").chmod(0o755)
    for env in ({}, {"LD_LIBRARY_PATH": "/the/users"}):
        assert project.sh("./command", env=env).stdout.splitlines() == [
            f"{python.parents[1]} True",
            f"{env.get('LD_LIBRARY_PATH')} []",
        ]


def test_windows_gets_its_message_and_no_import_error(project):
    like_windows = """
import os, pathlib, shutil, signal, subprocess, sys, tempfile
for name in ("fcntl", "grp", "pwd", "resource", "termios"):
    sys.modules[name] = None
del signal.SIGHUP, signal.SIGKILL, os.fork, os.geteuid, os.killpg
from multivon_report.cli.main import main
os.name = "nt"
sys.exit(main([]))
"""
    done = project.sh(sys.executable, "-c", like_windows, check=False)
    assert (done.returncode, "under WSL" in done.stderr) == (2, True), done.stderr
