"""What of a trial's text may be kept."""

from collections.abc import Sequence

from attrs import evolve

from multivon_report.core.masking import mask
from multivon_report.core.render.words import shorten
from multivon_report.core.run import ERROR, PASSED, SKIPPED, Evaluator, Run, Trial

LONGEST_TEXT = 4000
WITHHELD = "[withheld: did not pass a PII evaluator]"


def clean(text: str) -> str:
    """Masked first, so that the cut cannot leave half of a secret behind."""
    return shorten(mask(text[: 16 * LONGEST_TEXT]), LONGEST_TEXT)


def checks_pii(evaluator: Evaluator) -> bool:
    return evaluator.pii or "pii" in evaluator.name.lower()


def _withheld(trial: Trial) -> Trial:
    # Judges quote the output, so every verdict's reason goes with it.
    reasons = {
        index: WITHHELD if trial.verdicts[index] != ERROR else reason.partition(":")[0]
        for index, reason in trial.reasons.items()
    }
    return evolve(trial, output=WITHHELD if trial.output else "", reasons=reasons)


def cleaned(trial: Trial, pii_evaluators: Sequence[int]) -> Trial:
    reasons = {index: clean(reason) for index, reason in trial.reasons.items()}
    trial = evolve(trial, output=clean(trial.output), error=clean(trial.error), reasons=reasons)
    cleared = all(trial.verdicts[index] in (PASSED, SKIPPED) for index in pii_evaluators)
    return trial if cleared else _withheld(trial)


def pii_indexes(evaluators: Sequence[Evaluator]) -> list[int]:
    return [index for index, evaluator in enumerate(evaluators) if checks_pii(evaluator)]


def without_text(run: Run) -> Run:
    """For a side that lacks a PII evaluator of the other: nothing has cleared its outputs."""
    return run.with_trials({case.key: list(map(_withheld, case.trials)) for case in run.cases})
