"""Rules: parsed with Python's grammar, checked against a short list of forms, never executed."""

import ast
import operator
import warnings
from collections.abc import Callable

from multivon_report.core.analysis.measures import MEASURES, Kind
from multivon_report.core.model.errors import choices_hint
from multivon_report.core.model.policy import Expression, Figures, Measure

MAX_RULE_LENGTH = 500

_Term = Callable[[Figures], float | None]

_COMPARISONS: dict[type, Callable[[float, float], bool]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}
_FORMS = "Use names, numbers, <, <=, >, >=, ==, !=, and, or, not."


class RuleError(ValueError):
    pass


def parse_rule(text: str) -> Expression:
    if len(text) > MAX_RULE_LENGTH:
        raise RuleError(f"A rule may have {MAX_RULE_LENGTH} characters. Split it into several.")
    text = " ".join(text.split())
    parser = _Parser()
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text, mode="eval")
        evaluate = parser.condition(tree.body)
    except RuleError:
        raise
    except (SyntaxError, ValueError, RecursionError, MemoryError, OverflowError):
        raise RuleError(f"Cannot read the rule {text!r}. {_FORMS}") from None
    if not parser.measures:
        raise RuleError(f"The rule {text!r} names no figure. {choices_hint('', MEASURES)}")
    return Expression(text, tuple(dict.fromkeys(parser.measures)), evaluate)


class _Parser:
    def __init__(self) -> None:
        self.measures: list[Measure] = []

    def condition(self, node: ast.expr) -> _Term:
        match node:
            case ast.BoolOp(op, values):
                return _joined([self.condition(value) for value in values], isinstance(op, ast.Or))
            case ast.UnaryOp(ast.Not(), operand):
                inner = self.condition(operand)
                return lambda figures: None if (value := inner(figures)) is None else not value
            case ast.Compare(left, ops, comparators):
                links = zip([left, *comparators], ops, comparators, strict=False)
                return _joined([self._comparison(*link) for link in links], any_will_do=False)
        measure = self._measure(node)
        if MEASURES[measure.name].kind not in (Kind.CONDITION, Kind.COUNT):
            raise RuleError(f"{measure} is a number. Compare it, as in {measure} < 0.9.")
        return lambda figures: figures(measure)

    def _comparison(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> _Term:
        if type(op) not in _COMPARISONS:
            raise RuleError(_FORMS)
        operands = [self._operand(left), self._operand(right)]
        kinds = {MEASURES[item.name].kind for item in operands if isinstance(item, Measure)}
        numbers = [item for item in operands if not isinstance(item, Measure)]
        if Kind.CONDITION in kinds:
            raise RuleError("A condition is true or false. Use it alone, or with not.")
        if Kind.SHARE in kinds and any(not 0 <= number <= 1 for number in numbers):
            raise RuleError("Pass rates, scores and p-values run from 0 to 1. Write 90% as 0.9.")
        if Kind.CHANGE in kinds and any(not -1 <= number <= 1 for number in numbers):
            raise RuleError("A change in a score runs from -1 to 1. Write ten points as 0.1.")

        def evaluate(figures: Figures) -> float | None:
            a, b = (figures(item) if isinstance(item, Measure) else item for item in operands)
            return None if a is None or b is None else _COMPARISONS[type(op)](a, b)

        return evaluate

    def _operand(self, node: ast.expr) -> Measure | float:
        match node:
            case ast.Constant(int(number) | float(number)):
                return float(number)
            case ast.UnaryOp(
                ast.USub() | ast.UAdd() as sign, ast.Constant(int(number) | float(number))
            ):
                return float(-number if isinstance(sign, ast.USub) else number)
        return self._measure(node)

    def _measure(self, node: ast.expr) -> Measure:
        match node:
            case ast.Name(name):
                measure = Measure(name.lower())
            case ast.Attribute(ast.Name(owner), attribute):
                measure = Measure(f"{owner}.{attribute}".lower())
            case ast.Attribute(
                ast.Call(ast.Name(owner), [ast.Constant(str(subject))], []), attribute
            ):
                measure = Measure(f"{owner}.{attribute}".lower(), subject)
            case _:
                raise RuleError(
                    f"Cannot use {ast.unparse(node)!r} in a rule. {_FORMS} "
                    "Quote a name, as in evaluator('faithfulness').pass_rate."
                )
        forms = [
            str(Measure(name, measure.subject or "NAME") if _has_subject(name) else name)
            for name in MEASURES
        ]
        if measure.name not in MEASURES or _has_subject(measure.name) != (
            measure.subject is not None
        ):
            raise RuleError(f"Unknown name {str(measure)!r}. {choices_hint(str(measure), forms)}")
        self.measures.append(measure)
        return measure


def _has_subject(name: str) -> bool:
    return name.startswith(("evaluator.", "tag."))


def _joined(terms: list[_Term], any_will_do: bool) -> _Term:
    def evaluate(figures: Figures) -> float | None:
        values = [term(figures) for term in terms]
        if any(value is not None and bool(value) == any_will_do for value in values):
            return any_will_do
        return None if None in values else not any_will_do

    return evaluate
