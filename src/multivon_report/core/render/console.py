"""Lines for people, on standard error: masked, and inert in CI logs."""

import sys

from multivon_report.core.redaction.masking import mask
from multivon_report.core.render.escaping import log_text


def say(message: str) -> None:
    print(log_text(mask(message)), file=sys.stderr, flush=True)


def warn(message: str) -> None:
    say(f"warning: {message}")
