"""Our records to and from JSON, refusing values of the wrong type."""

import math
from typing import Any, TypeVar

import cattrs

from multivon_report.core.model.errors import UserError
from multivon_report.core.model.trial import Usage

T = TypeVar("T")

MAX_NUMBER = 1e15


def _text(value: Any, kind: type) -> Any:
    if not isinstance(value, str):
        raise TypeError("expected text")
    return kind(value)  # `kind` may be an enum


def _switch(value: Any, kind: type) -> bool:
    if not isinstance(value, bool):
        raise TypeError("expected true or false")
    return value


def _number(value: Any, kind: type) -> Any:
    if type(value) not in (int, kind) or abs(value) > MAX_NUMBER or math.isnan(value):
        raise TypeError("expected a finite number")
    return kind(value)


# cattrs would coerce: "false" to True, null to "None".
_converter = cattrs.Converter()
for _kind, _hook in ((str, _text), (bool, _switch), (int, _number), (float, _number)):
    _converter.register_structure_hook(_kind, _hook)


def _usage(value: Any, kind: type) -> Usage:
    """By hand, since every saved trial has one and cattrs is slow on tuples."""
    calls, usd, tokens_in, tokens_out = value
    if not (type(calls) is type(tokens_in) is type(tokens_out) is int):
        raise TypeError("expected whole numbers")
    if not 0 <= calls | tokens_in | tokens_out <= MAX_NUMBER:
        raise TypeError("expected counts")
    return Usage(calls, None if usd is None else _number(usd, float), tokens_in, tokens_out)


_converter.register_structure_hook(Usage, _usage)


def to_data(record: object) -> Any:
    return _converter.unstructure(record)


def from_data(data: Any, kind: type[T], label: str) -> T:
    try:
        return _converter.structure(data, kind)
    except (cattrs.BaseValidationError, TypeError, ValueError) as error:
        problem = cattrs.transform_error(error)[0][:300]
        raise UserError(f"{label} is damaged: {problem}. Restore it or write it again.") from error
