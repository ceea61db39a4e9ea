"""The cases that the change made worse."""

from multivon_report.core.analysis.comparison import Comparison
from multivon_report.core.analysis.scope import ANSWERS, Aspect, Scope
from multivon_report.core.model.suite import Case


def lower_scores(comparison: Comparison) -> dict[tuple[str, str], tuple[float, float]]:
    """By evaluator and case: the scores before and after, where that evaluator's clearly fell."""
    return {
        (ruler.name, case.trials.pair.head.key): (case.before, case.after)
        for ruler in reversed(comparison.plan.rulers)
        if (scores := comparison.amounts(Scope(ruler, aspect=Aspect.SCORE)))
        if scores.delta < 0 and scores.clearly_moved
        for case in scores.moved
        if case.gain < 0
    }


def worse_cases(comparison: Comparison) -> list[Case]:
    """They pass fewer runs, crash more often, or score lower."""
    rulers = comparison.plan.rulers
    scopes = [ANSWERS, *(Scope(r, former=former) for r in rulers for former in (False, True))]
    keys = {key for _, key in lower_scores(comparison)}
    for difference in filter(None, map(comparison.difference, scopes)):
        keys.update(case.trials.pair.head.key for case in difference.fell)
    return [c for c in (*comparison.plan.head.cases, *comparison.plan.former) if c.key in keys]
