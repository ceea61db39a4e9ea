"""Which case and which evaluator on the head answers to which on the baseline."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from attrs import evolve, frozen

from multivon_report.core.model.findings import DefinitionChange
from multivon_report.core.model.suite import Case, Evaluator, Side


class Pair(NamedTuple):
    base: Case
    head: Case

    def on(self, side: Side) -> Case:
        return self.head if side is Side.HEAD else self.base


@frozen
class CaseChanges:
    """What the change did to the suite's cases."""

    kept: Sequence[Pair] = ()  # but perhaps for tags, ids and metadata
    edited: Sequence[Pair] = ()
    added: Sequence[Case] = ()
    removed: Sequence[Case] = ()


@frozen
class EvaluatorPair:
    """An evaluator on both sides, or on one if the change added or removed it."""

    base: Evaluator | None
    head: Evaluator | None
    changes: tuple[DefinitionChange, ...] = ()
    touched: bool = False  # the change edits something else that it may depend on

    @property
    def name(self) -> str:
        evaluator = self.head or self.base
        assert evaluator
        return evaluator.name

    def on(self, side: Side) -> Evaluator | None:
        return self.head if side is Side.HEAD else self.base

    @property
    def unchanged(self) -> bool:
        return bool(self.base and self.head and not self.changes)

    @property
    def tightened(self) -> bool:
        """Whether all that changed is a higher threshold."""
        if not (self.base and self.head and self.changes):
            return False
        before, after = threshold_of(self.base), threshold_of(self.head)
        only = all(change.part in _THRESHOLD_PARTS for change in self.changes)
        return only and before is not None and after is not None and after >= before


_THRESHOLD_PARTS = {"threshold", "setting explicit_threshold", "config explicit_threshold"}


def threshold_of(evaluator: Evaluator) -> float | None:
    parts = evaluator.definition
    try:
        return float(parts.get("threshold") or parts["calibrated threshold"])
    except (KeyError, ValueError):
        return None


def _match(
    bases: Iterable[Case], heads: Iterable[Case], key: Callable[[Case], str]
) -> tuple[list[Pair], list[Case], list[Case]]:
    """Pairs equal, non-empty keys in order, and returns what is left of each side."""
    waiting: dict[str, list[Case]] = defaultdict(list)
    for base in reversed(list(bases)):
        waiting[key(base)].append(base)
    pairs, unmatched = [], []
    for head in heads:
        if (wanted := key(head)) and waiting[wanted]:
            pairs.append(Pair(waiting[wanted].pop(), head))
        else:
            unmatched.append(head)
    return pairs, [base for group in waiting.values() for base in group], unmatched


def pair_cases(base: Sequence[Case], head: Sequence[Case]) -> CaseChanges:
    # By the best identity that both sides have. Older files have fewer.
    content: Callable[[Case], str] = next(
        identity
        for identity in (lambda c: c.content, lambda c: c.digest, lambda c: c.input_hash)
        if all(map(identity, (*base, *head)))
    )
    # Cases with equal content but different ids keep their own partners.
    named, bases, heads = _match(base, head, lambda c: c.id and c.id + content(c))
    same, bases, heads = _match(bases, heads, content)
    same_question, bases, heads = _match(bases, heads, lambda case: case.question)
    same_id, bases, heads = _match(bases, heads, lambda case: case.id)
    same_input, bases, heads = _match(bases, heads, lambda case: case.input_hash)
    return CaseChanges([*named, *same, *same_question], [*same_id, *same_input], heads, bases)


def pair_evaluators(base: Sequence[Evaluator], head: Sequence[Evaluator]) -> list[EvaluatorPair]:
    """The head's evaluators in their order, then those that only the baseline has."""

    def namesake(pair: EvaluatorPair) -> bool:
        return bool(pair.base and pair.head and pair.base.family == pair.head.family)

    def renamed(pair: EvaluatorPair) -> bool:
        known = pair.base and pair.head and pair.base.definition and pair.head.definition
        return bool(known) and (pair.unchanged or pair.tightened)

    free = list(base)
    pairs: dict[str, EvaluatorPair] = {}
    # Unchanged ones first: of two with one name, the new one may have been put in front.
    for fits in (lambda pair: namesake(pair) and pair.unchanged, namesake, renamed):
        for evaluator in (evaluator for evaluator in head if evaluator.name not in pairs):
            offers = (EvaluatorPair(b, evaluator, _differences(b, evaluator)) for b in free)
            if (pair := next(filter(fits, offers), None)) and pair.base:
                pairs[evaluator.name] = pair
                free.remove(pair.base)
    on_head = [pairs.get(evaluator.name, EvaluatorPair(None, evaluator)) for evaluator in head]
    return [*on_head, *(EvaluatorPair(evaluator, None) for evaluator in free)]


def _differences(before: Evaluator, after: Evaluator) -> tuple[DefinitionChange, ...]:
    """Only what both record is compared, since files of other ages record other things."""
    old, new = before.definition, after.definition
    # Our digests cover the lock's settings too, and do not vary with the checkout's path.
    common = {part: value for part, value in old.items() if not part.startswith("config ")}
    if before.parts and after.parts:
        old, new = common | before.parts, new | after.parts
        if before.custom and after.custom and before.parts.get("kind") == after.parts.get("kind"):
            old.pop("class", None)  # what a class of the project's is called changes nothing
    elif before.fingerprint and after.fingerprint:
        old, new = common | before.fingerprint, new | after.fingerprint
    return tuple(
        DefinitionChange(part, old[part], new[part])
        for part in sorted(new)
        if part in old and old[part] != new[part]
    )


def steady_part(first: Evaluator, second: Evaluator) -> Evaluator:
    """The evaluator without what differs between two loads of it, such as a timestamp."""
    return evolve(
        first,
        fingerprint=dict(first.fingerprint.items() & second.fingerprint.items()),
        parts=dict(first.parts.items() & second.parts.items()),
        shared=dict(first.shared.items() & second.shared.items()),
    )
