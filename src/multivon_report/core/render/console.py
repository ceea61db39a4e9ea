"""Lines for people, on standard error: masked, and inert in CI logs."""

import contextlib
import sys
from collections.abc import Iterator

from multivon_report.core.model.errors import UserError
from multivon_report.core.model.text import shorten
from multivon_report.core.model.trial import TrialRequest
from multivon_report.core.redaction.masking import mask
from multivon_report.core.render.escaping import log_text


def say(message: str) -> None:
    print(log_text(mask(message)), file=sys.stderr, flush=True)


def warn(message: str) -> None:
    say(f"warning: {message}")


def printed_lines(label: str, request: TrialRequest | None, text: str) -> str:
    """What the suite printed, each line under its side, case and run."""
    if request:
        case = shorten(" ".join(mask(request.case.label).split()), 40)
        label += f" · {case} · {'rerun' if request.purpose.is_rerun else 'run'} {request.run + 1}"
    return "\n".join(f"[{label}] {line}" for line in mask(text).splitlines())


@contextlib.contextmanager
def verdict_survives() -> Iterator[None]:
    """The verdict was paid for, so a file that cannot be written must not lose or change it."""
    try:
        yield
    except UserError as error:
        say(f"error: {error} The verdict stands.")
