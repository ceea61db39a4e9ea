"""Lines for people, on standard error: masked, and inert in CI logs."""

import contextlib
import sys
from collections.abc import Iterator

from multivon_report.core.model.errors import UserError
from multivon_report.core.redaction.masking import mask
from multivon_report.core.render.escaping import log_text


def say(message: str) -> None:
    print(log_text(mask(message)), file=sys.stderr, flush=True)


def warn(message: str) -> None:
    say(f"warning: {message}")


@contextlib.contextmanager
def verdict_survives() -> Iterator[None]:
    """The verdict was paid for, so a file that cannot be written must not lose or change it."""
    try:
        yield
    except UserError as error:
        say(f"error: {error} The verdict stands.")
