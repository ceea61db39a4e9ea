"""What the samplers ask for, given what is in the log."""

import itertools

from attrs import evolve

from multivon_report.core.analysis.plan import Plan
from multivon_report.core.model.report import BaselineKind
from multivon_report.core.model.settings import Shard
from multivon_report.core.model.suite import Side
from multivon_report.core.model.trial import Failure, Purpose, Trial
from multivon_report.core.model.trial_log import TrialLog
from multivon_report.core.policy.rules import DEFAULT_POLICY
from multivon_report.core.sampling.audit import within_time
from multivon_report.core.sampling.first_pass import first_pass
from multivon_report.core.sampling.shard import keys_of_shard
from multivon_report.core.sampling.stored import measure_stored_again
from tests.support.runs import drive, run_of, trial


def plan_of(cases=12, kind=BaselineKind.RUN):
    head = run_of(["PP PP PP"] * cases, ["a", "b"]).suite
    return Plan("", head, evolve(head, side=Side.BASELINE), DEFAULT_POLICY, kind)


def passing(request):
    return trial(request, "P" * len(request.evaluators))


def stored(plan, answer=passing):
    requests = next(first_pass(plan, TrialLog()))
    on_base = (r._replace(purpose=Purpose.STORED) for r in requests if r.side is Side.BASELINE)
    return TrialLog(map(answer, on_base))


def test_every_case_runs_once_before_any_runs_twice_and_none_is_bought_again():
    plan, log = plan_of(4), TrialLog()
    [batch] = drive(first_pass(plan, log), log, passing)
    for side in Side:
        assert [r.run for r in batch if r.side is side] == [0] * 4 + [1] * 4 + [2] * 4
    assert drive(first_pass(plan, log), log, passing) == []


def test_a_preloaded_or_saved_baseline_is_not_run():
    saved = plan_of(kind=BaselineKind.SAVED)
    for plan, log in ((plan_of(), stored(plan_of())), (saved, TrialLog())):
        [batch] = drive(first_pass(plan, log), log, passing)
        assert {request.side for request in batch} == {Side.HEAD}


def test_an_evaluators_error_is_retried_on_the_same_output_and_only_once():
    plan, log = plan_of(1), TrialLog()
    _, retries = drive(
        first_pass(plan, log), log, lambda r: trial(r, "P" if r.retry else "FE", f"try {r.retry}")
    )
    assert {(bool(r.regrade), r.evaluators[0].name) for r in retries} == {(True, "b")}
    assert {(t.output, *(g.outcome for g in t.grades.values())) for t in log} == {
        ("try False FE", "F", "P")
    }


def test_a_case_that_crashed_in_every_run_is_not_retried():
    def answer(request):
        crashes = request.side is Side.HEAD and (request.case.input == "text 0" or not request.run)
        return Trial(request, {}, failure=Failure("no", True)) if crashes else passing(request)

    plan, log = plan_of(2), TrialLog()
    _, retries = drive(first_pass(plan, log), log, answer)
    assert [(r.case.input, r.run) for r in retries] == [("text 1", 0)]


def test_a_cached_baseline_runs_again_only_if_the_head_looks_worse():
    plan = plan_of(kind=BaselineKind.CACHED)
    for letters, batches in (("PP", []), ("FP", [36])):
        log = stored(plan)
        drive(first_pass(plan, log), log, lambda request, letters=letters: trial(request, letters))
        assert list(map(len, drive(measure_stored_again(plan, log), log, passing))) == batches


def test_the_audit_fits_its_batches_to_the_time():
    plan, log, ticks = plan_of(100), TrialLog(), itertools.count()

    def a_second_for_each_case():
        return sum(trial.request.side is Side.HEAD for trial in log) / 3 + next(ticks) * 1e-9

    keys = [case.key for case in plan.head.cases]
    batches = drive(within_time(plan, log, keys, 30.5, a_second_for_each_case), log, passing)
    assert [len(batch) // 6 for batch in batches] == [8, 22]


def test_shards_split_the_cases_evenly_and_whatever_their_order():
    plan = plan_of(10)
    turned = evolve(plan, head=evolve(plan.head, cases=plan.head.cases[::-1]))
    shares = [keys_of_shard(turned if n % 2 else plan, Shard(n, 3)) for n in (1, 2, 3)]
    assert sorted(map(len, shares)) == [3, 3, 4]
    assert {key for keys in shares for key in keys} == {case.key for case in plan.head.cases}
