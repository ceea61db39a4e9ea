"""Our records to and from JSON, refusing values of the wrong type."""

import math
from typing import Any, TypeVar

import cattrs

from multivon_report.core.model.errors import UserError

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


def to_data(record: object) -> Any:
    return _converter.unstructure(record)


def from_data(data: Any, kind: type[T], label: str) -> T:
    try:
        return _converter.structure(data, kind)
    except (cattrs.BaseValidationError, TypeError, ValueError) as error:
        problem = cattrs.transform_error(error)[0][:300]
        raise UserError(f"{label} is damaged: {problem}. Restore it or write it again.") from error
