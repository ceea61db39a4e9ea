"""A suite's cases and evaluators, with no results."""

from collections import Counter
from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from attrs import astuple, evolve, field, frozen


class Side(StrEnum):
    HEAD = "head"
    BASELINE = "baseline"

    @property
    def other(self) -> "Side":
        return Side.BASELINE if self is Side.HEAD else Side.HEAD


class EvaluatorId(NamedTuple):
    """An evaluator as one side's suite defines it."""

    side: Side
    name: str


@frozen
class Evaluator:
    """One of a suite's evaluators, and what defines it."""

    name: str  # unique in its suite
    family: str  # the name as the suite has it
    pii: bool = False
    definition: dict[str, str] = field(factory=dict)  # what the engine's lock says of it
    fingerprint: dict[str, str] = field(factory=dict)  # coarse digests, as format 1 has them
    questions: tuple[str, ...] = ()  # as add_check generated them
    parts: dict[str, str] = field(factory=dict)  # a digest of each method, setting and constant
    shared: dict[str, str] = field(factory=dict)  # the same, of what the app may use too
    files: tuple[str, ...] = ()  # that it read while grading
    custom: bool = False  # it runs the project's code
    calls_app: bool = False

    @property
    def checks_pii(self) -> bool:
        return self.pii or "pii" in self.name.lower()


@frozen
class Case:
    """One of a suite's cases. `with_keys` gives it its key."""

    input: str
    input_hash: str  # of the input before masking
    digest: str = ""  # the engine's; reports from before 0.20 have none
    id: str = ""  # only if the suite gives one
    tags: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()  # expected
    question: str = ""  # a digest of all but its metadata, tags and ids; format 1 has none
    content: str = ""  # the same with its metadata, but for the engine's own stamps
    task: str = field(default="", eq=False)  # as `question`, but for its context; never stored
    expected: str = field(default="", eq=False)  # output, to show; never stored
    packed: str = field(default="", eq=False, repr=False)  # opened only by a worker; never stored
    key: str = ""  # unique in its suite; the same content gives the same key

    @property
    def label(self) -> str:
        return self.id or self.input


def with_keys(cases: Iterable[Case]) -> tuple[Case, ...]:
    """Keys each case by its content, and numbers the cases whose content is the same."""
    seen: Counter[str] = Counter()
    keyed = []
    for case in cases:
        content = case.content or case.digest or case.input_hash
        seen[content] += 1
        keyed.append(evolve(case, key=f"{content[:24]}.{seen[content]}"))
    return tuple(keyed)


@frozen
class FileUse:
    """The project's files that a suite used, as paths from the repository's root."""

    imported: tuple[str, ...] = ()
    opened: tuple[str, ...] = ()
    listed: tuple[str, ...] = ()  # folders
    probed: tuple[str, ...] = ()  # asked whether it exists
    written: tuple[str, ...] = ()
    missed: tuple[str, ...] = ()  # not there when it was first wanted
    graded_with: tuple[str, ...] = ()  # opened by an evaluator; `opened` has the others

    @property
    def read(self) -> set[str]:
        return {*self.imported, *self.opened, *self.graded_with}

    def __or__(self, other: "FileUse") -> "FileUse":
        return FileUse(
            *(
                tuple(sorted({*a, *b}))
                for a, b in zip(
                    astuple(self, recurse=False), astuple(other, recurse=False), strict=True
                )
            )
        )


@frozen
class Suite:
    """The cases and evaluators that one side defines."""

    side: Side
    name: str
    evaluators: tuple[Evaluator, ...]
    cases: tuple[Case, ...]
    runs_per_case: int
    engine: str = ""
    commit: str = ""
    created: float | None = None  # Unix time
    files: FileUse = field(factory=FileUse)
    cases_hash: str | None = None  # as in the engine's lock
    fail_threshold: float | None = None  # as given to its `run` call
    path: str = ""  # of its file, from the repository's root; format 1 has none
    test: str = ""  # pytest's name for the test that holds it

    def id_of(self, evaluator: Evaluator) -> EvaluatorId:
        return EvaluatorId(self.side, evaluator.name)

    @property
    def evaluator_ids(self) -> tuple[EvaluatorId, ...]:
        return tuple(map(self.id_of, self.evaluators))


@frozen
class Lock:
    """The parts of a suite.lock that are the same on every machine."""

    suite: str
    case_count: int
    cases_hash: str | None
    evaluators: tuple[Evaluator, ...]
