"""The baseline runs the baseline's code, and leaves nothing behind."""

import os
import signal
import socket
import subprocess
import sys
import sysconfig
import time

import pytest

from tests.support import apps
from tests.support.project import COMMAND, Project

LEAKS = apps.faults("leak", 7)


def assert_caught(result):
    assert (result.verdict, result.code) == ("NEEDS_REWORK", 1), result.out
    assert result.row("pii_detection")["fell"] == 7


def assert_nothing_left(project):
    assert len(project.git("worktree", "list").splitlines()) == 1
    assert list((project.scratch / "tmp").iterdir()) == []


def test_an_uncommitted_prompt_edit_is_caught_and_the_checkout_untouched(project):
    result = project.start(apps.shop()).write(LEAKS).run()
    assert_caught(result)
    assert result.report["dirty"]
    assert result.report["changed_prompts"][0]["where"] == "prompt.txt"
    assert project.git("status", "--porcelain", "--ignored") == "M prompt.txt"
    assert_nothing_left(project)


def test_adding_failing_cases_to_an_unchanged_app_passes(project):
    project.start({**apps.shop(), **apps.faults("leak", 30, start=50)})
    result = project.commit({"eval.py": apps.suite(cases=80)}) and project.run()
    assert (result.verdict, result.report["pass_rate"]) == ("PASS", 50 / 80)
    assert len(result.report["suite_changes"]["added_cases"]) == 30


def own_virtualenv(project):
    """One of the project's own, which borrows our libraries to save an install."""
    project.sh(sys.executable, "-m", "venv", "--without-pip", ".venv")
    site = next((project.root / ".venv" / "lib").glob("*/site-packages"))
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return project.root / ".venv" / "bin" / "python"


@pytest.mark.parametrize(
    ("folder", "editable", "outcome"),
    [
        ("src/shop", True, "caught"),
        ("lib/renamed", True, "caught"),  # setuptools installs an import hook for this one
        ("src/shop", False, "caught"),
        ("lib/renamed", False, "refused"),
    ],
)
@pytest.mark.slow
def test_an_installed_project_is_imported_from_each_sides_checkout(
    project, folder, editable, outcome
):
    layout = "" if folder == "src/shop" else f'packages = ["shop"]\npackage-dir.shop = "{folder}"'
    project.start(
        {
            ".gitignore": ".venv\n*.egg-info\nbuild",
            "pyproject.toml": '[project]\nname = "shop"\nversion = "1"\n'
            f'[tool.setuptools]\npackage-data.shop = ["*.txt"]\n{layout}',
            f"{folder}/__init__.py": "",
            f"{folder}/app.py": apps.APP,
            f"{folder}/prompt.txt": "",
            "evals/main.py": apps.suite(module="shop.app"),
        }
    )
    project.commit({f"{folder}/prompt.txt": LEAKS["prompt.txt"]})
    pip = ["-m", "pip", "install", "--no-index", "--no-deps", "--no-build-isolation"]
    project.sh(own_virtualenv(project), *pip, *(["--editable"] if editable else []), ".")
    result = project.run()
    if outcome == "caught":
        assert_caught(result)
    else:
        assert result.code == 2
        assert "pip install -e" in result.err


def test_under_pre_commit_the_hooks_own_environment_is_passed_over(project):
    project.start({**apps.shop("import only_here\n" + apps.APP), ".gitignore": ".venv"})
    hook_env = own_virtualenv(project).parents[1].rename(project.scratch / "hook")
    (hook_env / ".install_state_v2").touch()
    own_virtualenv(project)
    (next((project.root / ".venv").glob("lib/*/site-packages")) / "only_here.py").touch()
    assert "No module named 'only_here'" in project.run(env={"VIRTUAL_ENV": str(hook_env)}).err
    assert project.run(env={"VIRTUAL_ENV": str(hook_env), "PRE_COMMIT": "1"}).verdict == "PASS"


def test_variables_that_point_into_the_head_are_mirrored(project):
    app = apps.APP.replace(
        'pathlib.Path(__file__).with_name("prompt.txt")', 'pathlib.Path(os.environ["P"])'
    )
    project.start({"lib/app.py": app, "prompt.txt": "", "eval.py": apps.suite()}).write(LEAKS)
    env = {"PYTHONPATH": str(project.root / "lib"), "P": str(project.root / "prompt.txt")}
    assert_caught(project.run(env=env))


def test_a_baseline_that_reads_the_heads_prompt_is_refused(project):
    app = apps.APP.replace("__file__", repr(str(project.root / "app.py")))
    result = project.start(apps.shop(app)).write(LEAKS).run()
    assert (result.verdict, result.code) == ("INCONCLUSIVE", 3)
    assert "prompt.txt from the head's checkout" in result.report["reason"]


def test_a_baseline_that_loads_the_heads_module_is_refused(project):
    extra = f"""
    import importlib.util, sys
    spec = importlib.util.spec_from_file_location("pinned", {str(project.root / "app.py")!r})
    sys.modules["pinned"] = importlib.util.module_from_spec(spec)
    """
    result = project.start(apps.shop(extra=extra)).run()
    assert "app.py from the head's checkout" in result.report["reason"]


@pytest.mark.parametrize("options", [[], ["--baseline", "main"], ["--baseline", "HEAD~2"]])
def test_a_depth_one_clone_fetches_its_baseline(project, options):
    project.start(apps.shop()).commit(LEAKS)
    project.commit()
    result = project.clone("--depth=1").run(*options)
    assert_caught(result)
    assert result.report["baseline"]["commit"] == project.base


def test_a_fetch_never_makes_a_full_clone_shallow(project):
    project.commit()
    project.start(apps.shop()).commit(LEAKS)
    clone = project.clone("--single-branch")
    project.git("checkout", "--quiet", "-b", "release", "main")
    project.commit()
    assert_caught(clone.run("--baseline", "origin/release"))
    assert clone.git("rev-parse", "--is-shallow-repository") == "false"


def test_the_base_is_the_merge_base_with_a_default_branch_of_any_name(project):
    project.start(apps.shop()).git("branch", "--move", "main", "stable")
    project.git("checkout", "--quiet", "stable")
    project.commit(apps.faults("leak", 20))
    clone = project.clone()
    clone.git("checkout", "--quiet", "feature")
    assert_caught(clone.write(LEAKS).run())


def test_a_monorepo_package_with_spaces_is_gated_from_a_subfolder(tmp_path):
    project = Project(tmp_path, "my répo")
    files = {f"the bot/{name}": text for name, text in apps.shop().items()}
    table = '[tool.multivon-report]\nsuite = "eval.py"\nruns-per-case = 2'
    project.start({**files, "the bot/pyproject.toml": table, "the bot/docs/a.md": ""})
    result = project.write({"the bot/prompt.txt": LEAKS["prompt.txt"]}).run(cwd="the bot/docs")
    assert_caught(result)
    assert result.report["reproduce"].startswith("cd 'the bot' && multivon-report --suite eval.py")


def test_the_worktree_gets_submodules_and_dotenv_but_no_other_ignored_file(project, tmp_path):
    prompts = Project(tmp_path, "prompts")
    prompts.commit({"app.py": apps.APP, "prompt.txt": ""})
    project.git("submodule", "--quiet", "add", str(prompts.root), "bot")
    extra = "assert open('.env').read() == 'A=1'; open('index').close()"
    project.start(
        {"eval.py": apps.suite(module="bot.app", extra=extra), ".gitignore": ".env\nindex"}
    )
    project.write({".env": "A=1", "index": "", "bot/prompt.txt": LEAKS["prompt.txt"]})
    assert "No such file or directory: 'index'" in project.run().report["reason"]
    assert "exited with 4: no luck" in project.run("--baseline-setup", "echo no luck; exit 4").out
    assert_caught(project.run("--baseline-setup", "touch index"))
    assert_nothing_left(project)
    assert len(project.git("-C", "bot", "worktree", "list").splitlines()) == 1


def test_a_new_suite_passes_with_no_baseline(project):
    result = project.start({"README": ""}).write({**apps.shop(), **LEAKS}).run()
    assert (result.verdict, result.code, result.report["pass_rate"]) == ("PASS", 0, 43 / 50)
    assert "no baseline" in result.out
    assert {row["status"] for row in result.report["evaluators"]} == {"new"}


@pytest.mark.parametrize("staged", [True, False])
def test_a_moved_suite_is_not_a_new_one(project, staged):
    project.start(apps.shop())
    project.sh(*(["git"] if staged else []), "mv", "eval.py", "eval_suite.py")
    assert_caught(project.write(LEAKS).run())


def test_serial_keeps_one_side_alive_at_a_time(project):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    app = f"{apps.APP}import socket; held = socket.create_server(('127.0.0.1', {port}))"
    assert_caught(project.start(apps.shop(app)).write(LEAKS).run("--serial"))


def alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_no_process_and_nothing_that_breaks_the_next_run(project, number):
    log = project.scratch / "pids"
    log.touch()
    extra = f"""
    import os, subprocess
    child = subprocess.Popen(["sleep", "600"])
    print(os.getpid(), child.pid, file=open({str(log)!r}, "a"), flush=True)
    """
    project.start({**apps.shop(extra=extra), **apps.faults("hang", 50)})
    command = subprocess.Popen([COMMAND], cwd=project.root, env=project.env)
    wait_until(lambda: len(log.read_text().split()) == 4)
    os.kill(command.pid, number)
    assert command.wait(60) == (-number if number == signal.SIGKILL else 128 + number)
    wait_until(lambda: not any(map(alive, log.read_text().split())))
    if number == signal.SIGKILL:
        project.commit(apps.shop())
        assert project.run("--baseline", "HEAD").verdict == "PASS"
    assert_nothing_left(project)


def test_a_sigkill_ends_a_setup_command_and_a_worker_that_holds_the_interpreter(project):
    log = project.scratch / "pids"
    log.touch()
    extra = f"import os, re; print(os.getpid(), file=open({str(log)!r}, 'a'), flush=True); re.match('(a+)+b', 'a' * 99)"
    project.start(apps.shop(extra=extra))
    for count, options in ((2, []), (4, ["--prepare", f"echo $$ >> {log}; sleep 600"])):
        command = subprocess.Popen([COMMAND, *options], cwd=project.root, env=project.env)
        wait_until(lambda count=count: len(log.read_text().split()) == count)
        command.kill()
        wait_until(lambda: not any(map(alive, log.read_text().split())))
