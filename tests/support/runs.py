"""Results and Reports built in memory, through the product's own samplers and analysis."""

from attrs import evolve

from multivon_report.core.analysis.evidence import JobFacts
from multivon_report.core.analysis.plan import Plan
from multivon_report.core.analysis.verdict import judge
from multivon_report.core.model.findings import DefinitionChange, SuiteDrifted, Worded
from multivon_report.core.model.report import Baseline, BaselineKind
from multivon_report.core.model.results import Results
from multivon_report.core.model.suite import Case, Evaluator, EvaluatorId, Side, Suite, with_keys
from multivon_report.core.model.text import short_hash
from multivon_report.core.model.trial import Grade, Purpose, Runs, Trial, TrialRequest, Usage
from multivon_report.core.model.trial_log import TrialLog
from multivon_report.core.policy.file import parse_policy
from multivon_report.core.sampling.follow_up import follow_up
from multivon_report.core.stages.redact import redacted
from multivon_report.core.stages.report import verdict_report


def trial(request, letters, text="text", cost=1.0):
    """One letter for each evaluator that the request names. E is an outage, R a refusal."""
    grades = {
        evaluator: Grade(
            letter.replace("R", "E"),
            float(letter == "P"),
            "" if letter == "P" else f"{text} why",
            outage=letter == "E",
        )
        for evaluator, letter in zip(request.evaluators, letters, strict=True)
    }
    return Trial(request, grades, f"{text} {letters}", cost=cost, usage=Usage(1, cost))


def run_of(specs, names=("quality",), text="text", cost=1.0):
    """A spec is one case: "PP PF" is two runs of two evaluators."""
    cases = with_keys(
        Case(f"{text} {n}", short_hash(f"{text} {n}"), str(n), tags=("vip",) if n < 2 else ())
        for n in range(len(specs))
    )
    runs = max((len(spec.split()) for spec in specs), default=0)
    suite = Suite(Side.HEAD, text, tuple(Evaluator(name, name) for name in names), cases, runs)
    trials = {
        case.key: Runs(
            trial(TrialRequest("", Side.HEAD, case, run, suite.evaluator_ids), letters, text, cost)
            for run, letters in enumerate(spec.split())
        )
        for case, spec in zip(cases, specs, strict=True)
    }
    return Results(suite, trials)


def edited(results, change, cases=None):
    """With `change` made to each trial of the first so many cases."""
    chosen = list(results.trials)[:cases]
    return evolve(
        results,
        trials={
            **results.trials,
            **{key: Runs(map(change, results.trials[key])) for key in chosen},
        },
    )


def _on(side, results):
    trials = [
        t._replace(
            request=t.request._replace(side=side),
            grades={EvaluatorId(side, e.name): grade for e, grade in t.grades.items()},
        )
        for t in results.trials_as(Purpose.FIRST_PASS)
    ]
    return evolve(results.suite, side=side), trials


def drive(sampler, log, answer):
    """Plays the runner, and returns the batches that the sampler asked for."""
    batches = []
    for requests in sampler:
        batches.append(requests)
        log.extend(map(answer, requests))
    return batches


def report_of(
    base, head, policy="", rerun=None, problems=(), lock_drift=None, with_runs=False, **facts
):
    """`rerun` answers requests. Without it the baseline is a saved one."""
    (base, before), (head, after) = _on(Side.BASELINE, base), _on(Side.HEAD, head)
    kind = BaselineKind.RUN if rerun else BaselineKind.SAVED
    plan = Plan("", head, base, parse_policy(policy.encode(), "policy.yaml"), kind)
    log = TrialLog([*before, *after])
    if rerun:
        drive(follow_up(plan, log), log, rerun)
    drift = lock_drift and [SuiteDrifted(DefinitionChange("name", n, "")) for n in lock_drift]
    facts = JobFacts(list(map(Worded, problems)), lock_drift=drift, **facts)
    return verdict_report(
        judge(*redacted(plan, log), facts), Baseline(BaselineKind.RUN, "main"), with_runs
    )
