"""The runner, on scripted workers and a fake clock."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from multivon_report.core.model.settings import Settings
from multivon_report.core.model.suite import Side
from multivon_report.core.model.trial import Failure, TrialRequest
from multivon_report.core.runner.runner import Runner
from tests.support.scripted import Act, Script, ScriptedHost, checkout

CASES = list("abcdef")


def started(settings=None, **scripts):
    """A runner with one suite for each script, and a request for two runs of every case."""
    host = ScriptedHost(**scripts)
    runner = Runner(host, Settings(**(settings or {})))
    pools = {name: runner.add_pool(name, Side.HEAD) for name in scripts}
    for name, pool in pools.items():
        pool.checkout = checkout(name)
    runner.load(list(pools.values()))
    requests = [
        TrialRequest(name, Side.HEAD, case, run, suite.evaluator_ids)
        for name, pool in pools.items()
        for suite in [description.suite for description in pool.descriptions[:1]]
        for run in range(2)
        for case in suite.cases
    ]
    return host, runner, pools, requests


def failures(trials):
    return {(t.request.case.input, t.failure) for t in trials if t.failure}


def test_suites_run_side_by_side_and_trials_stream_out():
    script = Script(CASES, lambda case: Act(seconds=1))
    host, runner, _, requests = started(one=script, two=script)
    times = [round(host.now()) for _ in runner.run(requests)]
    assert Counter(times) == dict.fromkeys(range(1, 7), 4)  # two suites of two lanes


def test_serial_never_has_two_workers_alive():
    host, runner, _, requests = started({"serial": True}, one=Script(CASES), two=Script(CASES))
    assert not failures(runner.run(requests))
    assert (host.most_alive, len(host.asked), len(host.workers)) == (1, 24, 3)


def test_a_death_is_blamed_on_the_one_case_that_causes_it():
    _, runner, _, requests = started(one=Script(CASES, lambda c: Act(seconds=1, dies=c == "c")))
    assert failures(runner.run(requests)) == {
        ("c", Failure("The suite's process exited with 9", True, fatal=True))
    }


def test_a_hang_costs_its_own_trials_and_a_new_worker():
    script = Script(CASES, lambda case: Act(seconds=999 if case == "a" else 1))
    host, runner, _, requests = started({"timeout": 5}, one=script)
    [(case, failure)] = failures(runner.run(requests))
    assert (case, failure.crashed, "over 5 seconds" in failure.text) == ("a", True, True)
    assert host.now() < 20


def test_a_side_that_only_ever_dies_is_given_up():
    host, runner, pools, requests = started(one=Script(CASES, lambda case: Act(dies=True)))
    assert all(trial.failure for trial in runner.run(requests))
    assert (pools["one"].failure, len(host.workers)) == ("its process hung or died 4 times", 4)


@pytest.mark.parametrize(("seconds", "failure"), [(59, ""), (61, "silent for 60 seconds")])
def test_loading_has_a_minute_at_the_least(seconds, failure):
    *_, pools, _ = started({"timeout": 1}, one=Script(CASES, load_seconds=seconds))
    assert failure in pools["one"].failure if failure else not pools["one"].failure


def test_recorded_outputs_take_a_new_load_for_each_run():
    host, runner, _, requests = started(one=Script(CASES, recorded=True))
    assert not failures(runner.run(requests))
    assert len(host.workers) == 2


def test_a_regrade_does_not_call_the_app():
    host, runner, _, requests = started(one=Script(CASES))
    [trial] = runner.run(requests[:1])
    [again] = runner.run([requests[0]._replace(regrade=trial._replace(output="bad"))])
    assert ([grade.outcome for grade in again.grades.values()], len(host.asked)) == (["F"], 1)


def test_a_checkout_that_cannot_be_made_fails_its_trials():
    _, runner, _, requests = started(one=Script(CASES))
    runner.add_pool("one", Side.BASELINE).fail("no such commit")
    [trial] = runner.run([requests[0]._replace(side=Side.BASELINE)])
    assert trial.failure == Failure("no such commit")


ACTS = st.sampled_from([Act(), Act(seconds=2), Act(seconds=99), Act(dies=True), Act(error="no")])


@given(st.lists(ACTS, min_size=1, max_size=6), st.integers(1, 4), st.booleans(), st.booleans())
def test_every_request_gets_one_trial_and_no_worker_is_left(acts, lanes, serial, recorded):
    script = Script(
        CASES[: len(acts)], lambda c: acts[CASES.index(c)], lanes=lanes, recorded=recorded
    )
    host, runner, pools, requests = started({"timeout": 3, "serial": serial}, a=script, b=script)
    trials = list(runner.run(requests))
    runner.stop()
    assert sorted(t.request[:1] + t.request[3:4] + (t.request.case.key,) for t in trials) == sorted(
        (r.suite, r.run, r.case.key) for r in requests
    )
    assert not any(worker.alive for worker in host.workers)
    for trial in (t for t in trials if not pools[t.request.suite].failure):
        act = acts[CASES.index(trial.request.case.input)]
        assert bool(trial.failure) == bool(act.dies or act.error or act.seconds > 3)
