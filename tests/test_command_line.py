import sys

import pytest
from attrs import fields_dict

from multivon_report.cli.options import OPTIONS
from multivon_report.core.model.settings import Settings
from tests.support import apps, tools
from tests.support.project import COMMAND


def test_each_option_has_its_setting():
    assert {option.field for option in OPTIONS} == fields_dict(Settings).keys() - {
        "project",
        "home",
        "proposed",
    }


@pytest.mark.parametrize("flag", ["--help", "--version"])
def test_help_and_version_import_nothing_heavy(project, flag):
    imports = project.sh(sys.executable, "-X", "importtime", COMMAND, flag).stderr
    assert "multivon_report.cli.options" in imports
    assert not [name for name in ("multivon_eval", "scipy", "numpy", "rich") if name in imports]


@pytest.mark.parametrize(
    ("arguments", "table", "message"),
    [
        (["--fail-on", "SOMETIMES"], "", "Choose from: ANY_REGRESSION, NEVER"),
        (["--fail-on", "NEVER."], "", "Did you mean 'NEVER'?"),
        (["--basline", "x"], "", "Did you mean '--baseline'?"),
        (["dmeo"], "", "Did you mean 'demo'?"),
        (["--workers", "0"], "", "from 1 to 256"),
        (["--max-cost", "nan"], "", "above zero"),
        (["--shard", "5/4"], "", "I from 1 to N"),
        (["--baseline=--upload-pack=x"], "", "Give a git ref"),
        (["--audit", "--shard", "1/2"], "", "do not go together"),
        (["--baseline", "b.json", "--html", "b.json"], "", "would overwrite"),
        (["--markdown", "eval.py/x.md"], "", "Cannot write"),
        (["--python", "/bin/true"], "", "has no multivon-eval"),
        (["--provider", "github"], "", "use --provider local"),
        ([], "wokers = 2", "Did you mean 'workers'?"),
        ([], "workers = [2]", "takes one value"),
        ([], "workers = ", "not valid UTF-8 TOML"),
    ],
)
def test_a_bad_option_is_one_message_with_the_fix(project, arguments, table, message):
    project.start({**apps.shop(), "pyproject.toml": f"[tool.multivon-report]\n{table}"})
    result = project.run(*arguments)
    assert (result.code, result.out, len(result.err.splitlines())) == (2, "", 1)
    assert message in result.err


@pytest.mark.slow
def test_flags_win_over_inputs_and_those_over_pyproject_as_windows_saves_it(project):
    keys = ["runs-per-case = 1", 'fail_on = "never"', 'model = ""', "serial = true"]
    table = "\r\n".join(["# réglages", "[tool.multivon-report]", *keys])
    project.start({**apps.shop(), "pyproject.toml": table.encode("utf-8-sig")}).write(
        apps.faults("leak", 12)
    )
    results = [
        project.run("--runs-per-case", "", env={"MULTIVON_INPUT_RUNS_PER_CASE": ""}),
        project.run(env={"MULTIVON_INPUT_RUNS_PER_CASE": "2"}),
        project.run("--runs-per-case", 4, env={"MULTIVON_INPUT_RUNS_PER_CASE": "2"}),
    ]
    assert [(r.report["runs_per_case"], r.code) for r in results] == [(1, 0), (2, 0), (4, 0)]


def test_a_terminal_gets_a_progress_bar_and_colour(project):
    project.start(apps.shop()).write(apps.faults("leak", 12))
    script = f"import pty; pty.spawn([{COMMAND!r}])"
    shown = project.sh(sys.executable, "-c", script, env={"TERM": "xterm"}).stdout
    assert "300/300" in shown
    assert "\x1b[1;31mNEEDS_REWORK" in shown


@pytest.mark.slow
def test_installed_from_a_wheel_it_gates_a_project_that_owns_our_package_names(project):
    pip = tools.offline_pip()
    source = tools.copy_of_our_checkout(project.scratch / "source")
    project.sh(sys.executable, "-m", "hatchling", "build", "--target", "wheel", cwd=source)
    for folder, wanted in (
        ("../tool", next((source / "dist").iterdir())),
        (".venv", "multivon-eval"),
    ):
        project.sh(sys.executable, "-m", "venv", "--without-pip", folder)
        project.sh(
            sys.executable,
            "-m",
            "pip",
            "--python",
            f"{folder}/bin/python",
            "install",
            wanted,
            env=pip,
        )
    own = "import importlib.util, providers\nassert not importlib.util.find_spec('cattrs')\n"
    files = {"core/app.py": own + apps.APP, "core/prompt.txt": "", "providers/__init__.py": ""}
    project.start({**files, "eval.py": apps.suite(module="core.app"), ".gitignore": ".venv"})
    project.write({"core/prompt.txt": apps.faults("leak", 7)["prompt.txt"]})
    command = project.scratch / "tool/bin/multivon-report"
    assert project.sh(command, check=False).stdout.startswith("NEEDS_REWORK")
    assert project.sh(command, "demo", "--html", "../demo.html").stdout.startswith("NEEDS_REWORK")
    project.sh(command, "install-skill")
