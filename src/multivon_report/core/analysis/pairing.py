"""Which case and which evaluator on the head answers to which on the baseline."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from attrs import frozen

from multivon_report.core.definitions import differences
from multivon_report.core.run import Case, Evaluator, Run

T = TypeVar("T")


class Pair(NamedTuple):
    base: Case
    head: Case


@frozen
class Pairing:
    pairs: list[Pair]
    edited: list[Pair]
    added: list[Case]
    removed: list[Case]


@frozen
class Column:
    """One of the head's evaluators, by its position on each side."""

    name: str
    head: int
    base: int | None = None
    changes: tuple[str, ...] = ()

    @property
    def comparable(self) -> bool:
        return self.base is not None and not self.changes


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


def pair_cases(base: Run, head: Run) -> Pairing:
    by_content = all(case.digest for run in (base, head) for case in run.cases)
    content: Callable[[Case], str] = (
        (lambda c: c.digest) if by_content else (lambda c: c.input_hash)
    )
    # Cases with equal content but different ids keep their own partners.
    named, bases, heads = _match(base.cases, head.cases, lambda c: c.id and c.id + content(c))
    same, bases, heads = _match(bases, heads, content)
    same_id, bases, heads = _match(bases, heads, lambda case: case.id)
    same_input, bases, heads = _match(bases, heads, lambda case: case.input_hash)
    return Pairing(
        pairs=[Pair(*pair) for pair in (*named, *same)],
        edited=[Pair(*pair) for pair in (*same_id, *same_input)],
        added=heads,
        removed=bases,
    )


def pair_evaluators(
    base: Sequence[Evaluator], head: Sequence[Evaluator]
) -> tuple[list[Column], list[Evaluator]]:
    """The head's columns, and the baseline's evaluators that are gone."""
    free = dict(enumerate(base))
    partners: dict[int, int] = {}
    # Unchanged ones first: of two with one name, the new one may have been put in front.
    for unchanged_only in (True, False):
        for position, evaluator in enumerate(head):
            for index, other in free.items():
                fits = other.family == evaluator.family and position not in partners
                if fits and not (unchanged_only and differences(other, evaluator)):
                    partners[position] = index
                    del free[index]
                    break
    columns = [
        Column(ev.name, n, partners[n], tuple(differences(base[partners[n]], ev)))
        if n in partners
        else Column(ev.name, n)
        for n, ev in enumerate(head)
    ]
    return columns, list(free.values())
