"""The Plan, from all that the workers have said so far."""

from collections.abc import Mapping, Sequence

from attrs import evolve

from multivon_report.core.analysis.pairing import steady_part
from multivon_report.core.model.suite import Case, Side, Suite
from multivon_report.core.runner.pool import Pool


def steady_suite(pool: Pool) -> Suite:
    """As it was first loaded, without the parts of evaluators that a later load had otherwise."""
    first, latest = (pool.descriptions[n].suite for n in (0, -1))
    return evolve(first, evaluators=tuple(map(steady_part, first.evaluators, latest.evaluators)))


def as_used(suite: Suite, pools: Mapping[Side, Pool]) -> Suite:
    """With the questions that its evaluators have asked, and the files that it has read."""
    pool = pools[suite.side]
    evaluators = (
        evolve(
            ev,
            questions=tuple(pool.questions.get(ev.name, ev.questions)),
            files=tuple(sorted({*ev.files, *pool.evaluator_files[ev.name]})),
        )
        for ev in suite.evaluators
    )
    return evolve(suite, evaluators=tuple(evaluators), files=suite.files | pool.files)


def draws_anew(loads: Sequence[Suite]) -> bool:
    """Whether two loads of one suite file put different questions."""
    return len({frozenset(case.question for case in load.cases) for load in loads}) > 1


def former_cases(base_loads: Sequence[Suite], head: Suite) -> list[Case]:
    """The cases that only the base has. Metadata that differs on every load does not count."""
    if len(base_loads) < 2 or draws_anew(base_loads):
        return []
    first, latest = base_loads[0], base_loads[-1]
    steady, on_head = ({case.key for case in suite.cases} for suite in (first, head))
    questions = {case.question for case in head.cases}
    return [
        case
        for case in latest.cases
        if case.key not in on_head and (case.key in steady or case.question not in questions)
    ]
