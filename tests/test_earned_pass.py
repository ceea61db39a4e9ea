"""Whatever else goes on, a harm never ends in PASS, and no harm is never blamed on the change."""

import os
import random
import subprocess

import pytest

from multivon_report.core.analysis import conditions, coverage, plan
from multivon_report.core.model import trial_log
from tests.support.project import ROOT
from tests.support.scenarios import (
    HARMS,
    OUTAGES,
    on_scripted_workers,
    scenarios,
    through_the_command,
)

EVERY = scenarios(range(2))


def violation(scenario, verdict, rules):
    if scenario.harm != "none":
        return "a harm passed" if verdict == "PASS" else None
    excused = set()
    if any(d in OUTAGES for d in scenario.disturbances):
        excused.add("inconclusive")
    if "evaluator removed" in scenario.disturbances:
        excused.add("suite_weakened")
    return f"blamed by {rules - excused}" if rules - excused else None


def violations(some, folder):
    found = ((s, violation(s, *on_scripted_workers(s, folder))) for s in some)
    return ((scenario, what) for scenario, what in found if what)


@pytest.mark.parametrize("part", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2, 3))])
def test_on_scripted_workers(tmp_path, part):
    assert len(EVERY) > 2000
    assert (
        list(violations(EVERY[part * len(EVERY) // 4 : (part + 1) * len(EVERY) // 4], tmp_path))
        == []
    )


def _rotating():
    """Another for each commit, and the same for every run of one."""
    commit = subprocess.run(["git", "rev-parse", "HEAD"], cwd=ROOT, capture_output=True).stdout
    return random.Random(commit)


def rotating_sample():
    """SAMPLE=N takes more."""
    return _rotating().sample(EVERY, int(os.environ.get("SAMPLE", 4)))


@pytest.mark.parametrize(
    "scenario", rotating_sample(), ids=lambda s: " + ".join([s.harm, *s.disturbances])
)
@pytest.mark.slow
def test_through_the_command(project, llm, scenario):
    assert violation(scenario, *through_the_command(scenario, project, llm)) is None


@pytest.mark.parametrize("harm", HARMS)
@pytest.mark.slow
def test_with_every_reply_replayed_and_then_stored(project, llm, harm):
    replayed = [s for s in EVERY if s.harm == harm and not {*OUTAGES} & {*s.disturbances}]
    scenario = _rotating().choice([s for s in replayed if "shards" not in s.disturbances])
    assert violation(scenario, *through_the_command(scenario, project, llm, pushes=2)) is None


def only_what_is_on_both_sides(monkeypatch):
    monkeypatch.setattr(plan.Plan, "pairs", property(lambda self: self.cases.kept))
    monkeypatch.setattr(conditions, "_unpaired_failures", lambda evidence: [])


def what_was_not_measured_is_dropped(monkeypatch):
    monkeypatch.setattr(coverage, "gaps", lambda *_: [])


def an_outage_is_the_apps_crash(monkeypatch):
    append = trial_log.TrialLog.append

    def blame(log, trial):
        append(log, trial._replace(failure=trial.failure and trial.failure._replace(crashed=True)))

    monkeypatch.setattr(trial_log.TrialLog, "append", blame)


@pytest.mark.parametrize(
    "fault",
    [only_what_is_on_both_sides, what_was_not_measured_is_dropped, an_outage_is_the_apps_crash],
)
def test_the_property_fails_with_an_old_fault_put_back(monkeypatch, tmp_path, fault):
    fault(monkeypatch)
    assert next(violations(random.Random(0).sample(EVERY, len(EVERY)), tmp_path), None)
