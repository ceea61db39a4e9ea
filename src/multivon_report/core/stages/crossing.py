"""Has each evaluator that differs between the sides grade the other side's outputs too."""

from multivon_report.core.analysis.thresholds import grades_at_base_thresholds
from multivon_report.core.model.suite import Side
from multivon_report.core.sampling.control import control_grades, stateful
from multivon_report.core.sampling.first_pass import cases_run, first_pass
from multivon_report.core.stages.testbed import Testbed


def grade_across(testbed: Testbed) -> None:
    """After the first pass, which has shown what files the evaluators read."""
    plan, log = testbed.plan(), testbed.log
    crossing = {evaluator for side in Side for evaluator in plan.crossing(side)}
    if not crossing or testbed.problems():
        return
    if not plan.runnable:
        regrades, uncrossable = grades_at_base_thresholds(plan, log)
        log.extend(regrades)
        testbed.uncrossable |= uncrossable
        return
    keys = cases_run(plan, log)
    testbed.sample(first_pass(plan, log, keys, use_stored=False))  # the cache keeps too little text
    custom = [
        suite.id_of(evaluator)
        for suite in filter(None, (plan.head, plan.base))
        for evaluator in suite.evaluators
        if evaluator.custom and suite.id_of(evaluator) in crossing
    ]
    if controls := list(control_grades(custom, log)):
        testbed.reload(sorted({evaluator.side for evaluator in custom}))
        testbed.sample(iter(controls))
        testbed.uncrossable |= stateful(custom, log)
    testbed.sample(first_pass(testbed.plan(), log, keys, use_stored=False, crossing=True))
