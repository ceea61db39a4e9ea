"""The cases that --tag, --case and --failed choose."""

from multivon_report.core.analysis.comparison import Comparison
from multivon_report.core.analysis.plan import Plan
from multivon_report.core.analysis.worse import worse_cases
from multivon_report.core.model.errors import UserError, choices_hint
from multivon_report.core.model.trial import FAILED
from multivon_report.core.stages.resolve import Inputs
from multivon_report.core.store.worse_cases import read_worse_cases, update_worse_cases


class NoCaseChosen(UserError):
    pass


def selected_cases(inputs: Inputs, plan: Plan) -> list[str] | None:
    """Their keys, or None for all. A case must meet every option, by any one of its values."""
    settings, cases = inputs.settings, [*plan.head.cases, *plan.former]
    if not settings.filters_cases:
        return None
    if settings.tag:
        tagged = {key for tag in settings.tag for key in plan.tagged(tag)}
        if not tagged:
            known = (tag for case in cases for tag in case.tags)
            tag = settings.tag[0]
            raise NoCaseChosen(f"No case has the tag {tag!r}. {choices_hint(tag, known)}")
        cases = [case for case in cases if case.key in tagged]
    if settings.case:
        wanted = [text.casefold() for text in settings.case]
        cases = [
            c for c in cases if any(text in f"{c.id}\n{c.input}".casefold() for text in wanted)
        ]
    if settings.failed:
        worse = read_worse_cases(inputs.cache_folder, inputs.identity)
        if not worse:
            raise NoCaseChosen(
                "No case got worse in the last run here. Run again without --failed."
            )
        cases = [case for case in cases if case.key in worse]
    if not cases:
        raise NoCaseChosen(
            "No case meets all of --tag, --case and --failed. --case takes a part of a case's "
            "input or id."
        )
    return [case.key for case in cases]


def remember_worse_cases(inputs: Inputs, comparison: Comparison) -> None:
    """With no baseline, those are the ones that fail."""
    ran = comparison.head_trials
    if comparison.plan.base:
        worse = [case.key for case in worse_cases(comparison)]
    else:
        ids = comparison.plan.head.evaluator_ids
        worse = [key for key, runs in ran.items() if FAILED in runs.overall(ids) + runs.answers]
    measured = [key for key, runs in ran.items() if all(trial.complete for trial in runs)]
    measured += [runs.pair.head.key for runs in comparison.former]
    update_worse_cases(inputs.cache_folder, inputs.identity, measured, worse)
