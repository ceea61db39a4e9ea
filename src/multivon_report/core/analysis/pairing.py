"""Which case and which evaluator on the head answers to which on the baseline."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from attrs import evolve, frozen

from multivon_report.core.model.findings import DefinitionChange
from multivon_report.core.model.suite import Case, Evaluator, Side

T = TypeVar("T")


class Pair(NamedTuple):
    base: Case
    head: Case

    def on(self, side: Side) -> Case:
        return self.head if side is Side.HEAD else self.base


@frozen
class CasePairing:
    pairs: Sequence[Pair] = ()
    edited: Sequence[Pair] = ()
    added: Sequence[Case] = ()
    removed: Sequence[Case] = ()


@frozen
class EvaluatorPair:
    """An evaluator on both sides, or on one if the change added or removed it."""

    base: Evaluator | None
    head: Evaluator | None
    changes: tuple[DefinitionChange, ...] = ()

    @property
    def name(self) -> str:
        evaluator = self.head or self.base
        assert evaluator
        return evaluator.name

    @property
    def unchanged(self) -> bool:
        return bool(self.base and self.head and not self.changes)


def _match(
    bases: Iterable[T], heads: Iterable[T], key: Callable[[T], str]
) -> tuple[list[tuple[T, T]], list[T], list[T]]:
    """Pairs equal, non-empty keys in order, and returns what is left of each side."""
    waiting: dict[str, list[T]] = defaultdict(list)
    for base in reversed(list(bases)):
        waiting[key(base)].append(base)
    pairs, unmatched = [], []
    for head in heads:
        if key(head) and waiting[key(head)]:
            pairs.append((waiting[key(head)].pop(), head))
        else:
            unmatched.append(head)
    return pairs, [base for group in waiting.values() for base in group], unmatched


def pair_cases(base: Sequence[Case], head: Sequence[Case]) -> CasePairing:
    by_content = all(case.digest for case in (*base, *head))
    content: Callable[[Case], str] = (
        (lambda c: c.digest) if by_content else (lambda c: c.input_hash)
    )
    # Cases with equal content but different ids keep their own partners.
    named, bases, heads = _match(base, head, lambda c: c.id and c.id + content(c))
    same, bases, heads = _match(bases, heads, content)
    same_id, bases, heads = _match(bases, heads, lambda case: case.id)
    same_input, bases, heads = _match(bases, heads, lambda case: case.input_hash)
    return CasePairing(
        pairs=[Pair(*pair) for pair in (*named, *same)],
        edited=[Pair(*pair) for pair in (*same_id, *same_input)],
        added=heads,
        removed=bases,
    )


def pair_evaluators(base: Sequence[Evaluator], head: Sequence[Evaluator]) -> list[EvaluatorPair]:
    """The head's evaluators in their order, then those that only the baseline has."""
    free = list(base)
    partners: dict[str, Evaluator] = {}
    # Unchanged ones first: of two with one name, the new one may have been put in front.
    for unchanged_only in (True, False):
        for evaluator in head:
            for other in free:
                fits = other.family == evaluator.family and evaluator.name not in partners
                if fits and not (unchanged_only and differences(other, evaluator)):
                    partners[evaluator.name] = other
                    free.remove(other)
                    break
    pairs = [
        EvaluatorPair(partner, ev, differences(partner, ev))
        if (partner := partners.get(ev.name))
        else EvaluatorPair(None, ev)
        for ev in head
    ]
    return [*pairs, *(EvaluatorPair(evaluator, None) for evaluator in free)]


def differences(before: Evaluator, after: Evaluator) -> tuple[DefinitionChange, ...]:
    """Only what both record is compared, since engines of other ages record other things."""
    old, new = before.definition, after.definition
    if before.fingerprint and after.fingerprint:
        # Ours cover the settings too, and do not vary with the checkout's path.
        old = {k: v for k, v in old.items() if not k.startswith("config ")} | before.fingerprint
        new = new | after.fingerprint
    return tuple(
        DefinitionChange(part, old[part], new[part])
        for part in sorted(new)
        if part in old and old[part] != new[part]
    )


def steady_part(first: Evaluator, second: Evaluator) -> Evaluator:
    """The evaluator without what differs between two loads of it, such as a timestamp."""
    return evolve(first, fingerprint=dict(first.fingerprint.items() & second.fingerprint.items()))
