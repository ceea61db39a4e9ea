import contextlib
import json
import os
import sys

import pytest
from attrs import evolve
from hypothesis import given, settings
from hypothesis import strategies as st

from multivon_report.core.model.errors import UserError
from multivon_report.core.model.report import CaseRow
from multivon_report.core.model.suite import Side
from multivon_report.core.model.trial import Runs, Usage
from multivon_report.core.render.markdown import render_markdown
from multivon_report.core.store.codec import from_data
from multivon_report.core.store.report_file import read_report, report_json
from multivon_report.core.store.saved_run import MAX_RUN_BYTES, parse_results, results_data, to_text
from tests.support import apps
from tests.support.project import BIN, COMMAND, ROOT, Project
from tests.support.runs import report_of, run_of

GOLDEN = ROOT / "tests" / "golden"


def within(old, new):
    """Whether all of `old` is in `new`, which may have more fields."""
    if isinstance(old, dict):
        return all(within(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(within, old, new))
    return old == new


def parse_run(raw, name):
    return parse_results(raw, name, Side.HEAD)


@pytest.mark.parametrize("engine", ["0.12", "0.16"])
def test_the_old_actions_baselines_and_locks_still_work(project, engine):
    project.start({"eval.py": (GOLDEN / "suite.py").read_bytes()})
    options = [
        "--baseline",
        GOLDEN / f"engine-{engine}.json",
        "--lockfile",
        GOLDEN / f"engine-{engine}.lock",
    ]
    same = project.run(*options)
    assert (same.verdict, same.report["paired_count"], same.report["lock_drift"]) == (
        "PASS",
        20,
        [],
    )
    worse = project.run(*options, env={"LEAK": "1"})
    assert (worse.verdict, worse.row("pii_detection")["fell"]) == ("NEEDS_REWORK", 7)


@pytest.mark.parametrize("saved", ["saved-run-1.json", "saved-run-2.json"])
def test_the_golden_files_open_whole(project, saved):
    run = parse_run((GOLDEN / saved).read_bytes(), "golden")
    assert [t.outcomes(run.suite.evaluator_ids[0]) for t in run.trials.values()] == [
        "FFF",
        "EEE",
        *["PPP"] * 10,
    ]
    assert run.trials[run.suite.cases[2].key][2].output == "answer 2"
    result = (
        project.start(apps.shop(cases=12))
        .write(apps.faults("leak", 8))
        .run("--baseline", GOLDEN / saved)
    )
    assert (result.verdict, result.row("pii_detection")["fell"]) == ("NEEDS_REWORK", 7)
    stored = json.loads((GOLDEN / "report-v1.json").read_text())
    assert within(stored, json.loads(report_json(read_report(GOLDEN / "report-v1.json"))))
    audit = json.loads((GOLDEN / "audit-v1.json").read_text())
    assert len(from_data(audit["failing_cases"], list[CaseRow], "golden")) == 7


def test_a_saved_run_is_slim_and_the_engine_opens_it(project):
    project.start({**apps.shop(), "prompt.txt": "wrong1 leak2 crash3"}).run(
        "--save-report", "saved.json"
    )
    assert (project.root / "saved.json").stat().st_size < 50 * 1000
    assert "Total: 50" in project.sh(BIN / "multivon-eval", "report", "saved.json").stdout
    script = "import json, multivon_eval as e; data = json.load(open('saved.json'))\n"
    script += "print(e.EvalReport.from_dict(data).pass_rate)"
    assert float(project.sh(sys.executable, "-c", script).stdout) == 47 / 49


def test_a_saved_baseline_needs_no_git_and_no_utf8_terminal(tmp_path):
    project = Project(tmp_path, "no git", init=False).write(apps.shop())
    assert "--save-report" in project.run().err
    project.run("--save-report", "my base.json")
    path = project.root / "my base.json"
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    result = project.write(apps.faults("leak", 7)).run(
        "--baseline", path, env={"PYTHONIOENCODING": "ascii"}
    )
    assert "| Delta vs baseline -14.0pp |" in result.out


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"name": "package"}', "is not a saved eval report"),
        ("[]", "is not a saved eval report"),
        ('{"cases": [{"input": "q"}]}', "is not a saved eval report"),
        ('{"schema": "multivon-report/v1", "cases": []}', "written by --save-report"),
        ('{"cases": [], "multivon_report": {"format": 3}}', "Upgrade"),
        (
            '{"cases": [{"input": "q", "output": "[no model_fn configured]", "evaluators": []}]}',
            "placeholder",
        ),
        ("", "not valid UTF-8 JSON"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_json_that_is_no_report_is_refused_by_name(text, message):
    with pytest.raises(UserError, match=f"^odd.json .*{message}"):
        parse_run(text.encode(), "odd.json")


@pytest.mark.parametrize(
    ("key", "value"),
    [("suite", None), ("dirty", "false"), ("cost_usd", float("nan")), ("verdict", "FINE")],
)
def test_a_report_with_a_value_of_the_wrong_kind_is_refused(tmp_path, key, value):
    data = json.loads((GOLDEN / "report-v1.json").read_text())
    (tmp_path / "r.json").write_text(json.dumps(data | {key: value}))
    with pytest.raises(UserError, match=key):
        read_report(tmp_path / "r.json")


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("big.json", ["--baseline", "big.json"]),
        ("big.json", ["publish", "big.json"]),
        ("big.yaml", ["--gate-policy", "big.yaml"]),
        ("big.lock", ["--lockfile", "big.lock"]),
        ("pyproject.toml", []),
    ],
)
def test_a_file_past_its_limit_is_refused_within_a_cap_on_memory_and_cpu(project, name, arguments):
    project.start(apps.shop()).write({name: ""})
    os.truncate(project.root / name, MAX_RUN_BYTES + 1)
    done = project.sh("prlimit", "--data=500000000", "--cpu=10", COMMAND, *arguments, check=False)
    assert (done.returncode, "larger than the limit" in done.stderr) == (2, True)


SPECS = st.lists(
    st.lists(st.text("PFSE", min_size=2, max_size=2), max_size=4).map(" ".join), max_size=8
)


@given(SPECS, st.text(st.characters(codec="utf-8")))
def test_saving_keeps_every_verdict_and_an_output_for_each(specs, text):
    def essence(run):
        return [
            (c, [(t.grades, t.output, t.cost) for t in run.trials[c.key]]) for c in run.suite.cases
        ]

    run = run_of(specs, ["a", "b"], text)
    assert essence(parse_run(to_text(results_data(run)).encode(), "saved")) == essence(run)


def test_format_two_keeps_each_runs_score_latency_and_tokens():
    run = run_of(["P P"])
    [(key, trials)], [evaluator] = run.trials.items(), run.suite.evaluator_ids
    trials = [
        t._replace(
            grades={evaluator: t.grades[evaluator]._replace(score=0.6 + n / 7)},
            latency_ms=10.5 * n,
            usage=Usage(2, 0.25, 100 + n, 7),
        )
        for n, t in enumerate(trials)
    ]
    saved = to_text(results_data(evolve(run, trials={key: Runs(trials)})))
    assert [
        (t.grades, t.latency_ms, t.usage) for t in parse_run(saved.encode(), "saved").trials[key]
    ] == [(t.grades, t.latency_ms, t.usage) for t in trials]


def places(data):
    for key in (
        data if isinstance(data, dict) else range(len(data)) if isinstance(data, list) else ()
    ):
        yield data, key
        yield from places(data[key])


ODD = st.sampled_from(
    [
        None,
        True,
        -1,
        0,
        2,
        1e308,
        float("nan"),
        10**400,
        "",
        "X",
        "PP",
        "\ud800",
        [],
        [1],
        {},
        {"a": 1},
    ]
)


@settings(max_examples=400)
@given(
    st.sampled_from(["saved-run-1.json", "saved-run-2.json", "engine-0.16.json"]),
    st.integers(0, 10**6),
    ODD,
)
def test_a_damaged_run_is_refused_or_usable(name, position, value):
    data = json.loads((GOLDEN / name).read_text())
    del data["cases"][2:]
    sound = parse_run(json.dumps(data).encode(), name)
    spots = list(places(data))
    holder, key = spots[position % len(spots)]
    holder[key] = value
    with contextlib.suppress(UserError):
        damaged = parse_run(json.dumps(data).encode(), name)
        for report in (report_of(sound, damaged), report_of(damaged, sound)):
            assert report.verdict in render_markdown(report, 65_000)
            assert json.loads(report_json(report))["verdict"] == report.verdict
