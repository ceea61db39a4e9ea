"""Runs and Reports built in memory, through the product's own analysis."""

from multivon_report.core.analysis.confirmation import confirm
from multivon_report.core.analysis.evidence import Circumstances, Evidence
from multivon_report.core.analysis.gate import alarms_of
from multivon_report.core.analysis.reporting import build_report, comparison_for_display
from multivon_report.core.policy.file import parse_policy
from multivon_report.core.report import Baseline, BaselineKind
from multivon_report.core.run import Case, Evaluator, Run, Trial, case_key, short_hash


def trials(spec, text="text", cost=1.0):
    """ "PP PF" is two runs of two evaluators."""
    return tuple(
        Trial(
            letters,
            f"{text} {letters}",
            {n: f"{text} why" for n, letter in enumerate(letters) if letter != "P"},
            tuple(float(letter == "P") for letter in letters),
            cost=cost,
        )
        for letters in spec.split()
    )


def run_of(specs, names=("quality",), text="text", cost=1.0):
    cases = tuple(
        Case(
            case_key(str(n), 1),
            f"{text} {n}",
            short_hash(f"{text} {n}"),
            str(n),
            tags=("vip",) if n < 2 else (),
            trials=trials(spec, text, cost),
        )
        for n, spec in enumerate(specs)
    )
    evaluators = tuple(Evaluator(name, name) for name in names)
    return Run(text, evaluators, cases, max((len(c.trials) for c in cases), default=0))


def report_of(base, head, policy="", rerun=None, **circumstances):
    rules = parse_policy(policy.encode(), "policy.yaml")
    comparison = comparison_for_display(base, head)
    outcomes = confirm(alarms_of(comparison, rules, trusted=True), rerun)
    evidence = Evidence(comparison, rules, Circumstances(**circumstances), outcomes)
    return build_report(evidence, Baseline(BaselineKind.RUN, "main"))
