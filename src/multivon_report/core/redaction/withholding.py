"""What of a suite's and its trials' text may be shown or stored."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache

from attrs import evolve

from multivon_report.core.model.suite import Case, EvaluatorId, Side, Suite
from multivon_report.core.model.text import abridge
from multivon_report.core.model.trial import ERROR, PASSED, SKIPPED, Failure, Trial
from multivon_report.core.redaction.masking import mask, mask_name
from multivon_report.core.worker.protocol import WITHHELD

LONGEST_TEXT = 4000


def excerpt(text: str) -> str:
    """The text, masked and cut to size. Masked first, so that no half of a secret is left."""
    return text and abridge(mask(text[: 16 * LONGEST_TEXT]), LONGEST_TEXT)


def redact_suite(suite: Suite) -> Suite:
    return evolve(
        suite,
        name=excerpt(suite.name),
        test=mask_name(suite.test),
        cases=tuple(map(_redact_case, suite.cases)),
    )


def _redact_case(case: Case) -> Case:
    text, name, tags = excerpt(case.input), excerpt(case.id), tuple(map(mask_name, case.tags))
    expected = excerpt(case.expected)
    same = (text, name, tags, expected) == (case.input, case.id, case.tags, case.expected)
    return case if same else evolve(case, input=text, id=name, tags=tags, expected=expected)


def trial_redactor(pii_checks: Mapping[Side, Sequence[EvaluatorId]]) -> Callable[[Trial], Trial]:
    """Masks a trial's text, and withholds it unless each of its side's PII checks cleared it."""
    masked = cache(excerpt)  # the runs of a case often say the same

    def redact(trial: Trial) -> Trial:
        checks = pii_checks[trial.request.side]
        cleared = all(trial.outcome(check) in (PASSED, SKIPPED) for check in checks)
        more_text = (
            trial.first_failure
            or trial.trace
            or trial.sent
            or any(g.reason for g in trial.grades.values())
        )
        if cleared and not more_text and masked(trial.output) == trial.output:
            return trial
        grades = dict(trial.grades)
        for evaluator, grade in trial.grades.items():
            if grade.reason:
                reason = masked(grade.reason)
                # Judges quote the output, so every reason goes with it, but for an error's type.
                if not cleared:
                    reason = reason.partition(":")[0] if grade.outcome == ERROR else WITHHELD
                grades[evaluator] = grade._replace(reason=reason)
        # The worker holds an error's text to its own side's checks. The other's have not seen it.
        unseen = any(check.side is not trial.request.side for check in checks)
        failure, mended = (
            found
            and found._replace(
                text=_withheld_error(found) if unseen and found.crashed else masked(found.text)
            )
            for found in (trial.failure, trial.mended)
        )
        output = masked(trial.output) if cleared or not trial.output else WITHHELD
        return trial._replace(
            grades=grades, output=output, failure=failure, mended=mended, trace="", sent=()
        )

    return redact


def _withheld_error(failure: Failure) -> str:
    kind = re.match(r"[\w.]+: ", failure.text)
    return f"{kind[0]}{WITHHELD}" if kind else excerpt(failure.text)  # else it is in our own words
