"""Errors that people can act on."""

from collections.abc import Iterable
from difflib import get_close_matches

# What walking a file's JSON raises when it has another shape than expected.
WRONG_SHAPE = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError)


class UserError(Exception):
    """Bad options, policy, suite or baseline. The message names the cause and the fix."""


def choices_hint(wrong: str, choices: Iterable[str]) -> str:
    known = sorted(set(map(str, choices)))
    close = get_close_matches(wrong, known, n=1)
    suggestion = f"Did you mean {close[0]!r}? " if close else ""
    return f"{suggestion}Choose from: {', '.join(known) or '(there are none)'}."
