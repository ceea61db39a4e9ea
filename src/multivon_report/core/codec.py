"""Our records to and from JSON, refusing values of the wrong type."""

import math
from typing import Any, TypeVar

import cattrs
from cattrs.preconf.json import make_converter

from multivon_report.core.errors import UserError

T = TypeVar("T")

MAX_NUMBER = 1e15


def _exactly(value: Any, kind: type) -> Any:
    # cattrs would coerce: "false" to True, a list to its repr.
    if type(value) is not kind:
        raise TypeError(f"expected {kind.__name__}")
    return value


def _number(value: Any, kind: type) -> Any:
    if type(value) not in (int, kind) or abs(value) > MAX_NUMBER or math.isnan(value):
        raise TypeError("expected a finite number")
    return kind(value)


_converter = make_converter(omit_if_default=False)
for _kind in (str, bool):
    _converter.register_structure_hook_func(lambda kind, k=_kind: kind is k, _exactly)  # type: ignore[misc]
_converter.register_structure_hook_func(lambda kind: kind in (int, float), _number)


def to_data(record: object) -> Any:
    return _converter.unstructure(record)


def from_data(data: Any, kind: type[T], label: str) -> T:
    try:
        return _converter.structure(data, kind)
    except (cattrs.BaseValidationError, TypeError, ValueError) as error:
        problem = cattrs.transform_error(error)[0][:300]
        raise UserError(f"{label} is damaged: {problem}. Restore it or write it again.") from error
