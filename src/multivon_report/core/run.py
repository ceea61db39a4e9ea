"""A Run: one side's suite, and what each trial of each case gave."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from attrs import evolve, field, frozen

PASSED, FAILED, SKIPPED, ERROR = "PFSE"
NOT_ASKED = "-"  # a rerun grades only the evaluators in question


def short_hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def measured(verdicts: str) -> str:
    """Errors and skips are neither passes nor failures."""
    return verdicts.replace(SKIPPED, "").replace(ERROR, "").replace(NOT_ASKED, "")


def numbered(names: Iterable[str]) -> list[str]:
    """The engine merges evaluators that share a name; we keep them apart."""
    seen: Counter[str] = Counter()
    unique = []
    for name in names:
        seen[name] += 1
        unique.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return unique


@frozen
class Evaluator:
    name: str  # unique in its suite
    family: str  # the name as the suite has it
    pii: bool = False
    definition: dict[str, str] = field(factory=dict)  # what the engine's lock says of it
    fingerprint: dict[str, str] = field(factory=dict)  # digests of its code and settings
    questions: tuple[str, ...] = ()  # as add_check generated them


@frozen
class Trial:
    verdicts: str  # one letter for each of the run's evaluators
    output: str = ""
    reasons: Mapping[int, str] = field(factory=dict)  # by evaluator, unless it passed
    scores: Sequence[float] = ()
    error: str = ""  # why there is no output
    crashed: bool = False  # the error is the app's own
    cost: float | None = None  # dollars, with shared calls at their original price
    latency_ms: float = 0.0
    tools: Sequence[str] = ()

    def overall(self, evaluators: Sequence[int]) -> str:
        """The engine's verdict on the trial as a whole."""
        letters = [self.verdicts[index] for index in evaluators]
        for verdict in (ERROR, FAILED, PASSED):
            if verdict in letters:
                return verdict
        return SKIPPED


@frozen
class Case:
    key: str  # unique in its suite; the same content gives the same key
    input: str
    input_hash: str  # of the input before masking
    digest: str = ""  # the engine's; reports from before 0.20 have none
    id: str = ""  # only if the suite gives one
    tags: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()  # expected
    trials: tuple[Trial, ...] = ()  # none if the case was not part of this job

    @property
    def label(self) -> str:
        return self.id or self.input

    def verdicts(self, evaluator: int) -> str:
        return "".join([trial.verdicts[evaluator] for trial in self.trials])

    def overall(self, evaluators: Sequence[int]) -> str:
        return "".join([trial.overall(evaluators) for trial in self.trials])


def case_key(digest: str, occurrence: int) -> str:
    return f"{digest[:24]}.{occurrence}"


@frozen
class FileUse:
    """Paths from the repository's root."""

    imported: tuple[str, ...] = ()
    opened: tuple[str, ...] = ()
    listed: tuple[str, ...] = ()  # folders

    def __or__(self, other: "FileUse") -> "FileUse":
        return FileUse(
            tuple(sorted({*self.imported, *other.imported})),
            tuple(sorted({*self.opened, *other.opened})),
            tuple(sorted({*self.listed, *other.listed})),
        )


@frozen
class Run:
    suite: str
    evaluators: tuple[Evaluator, ...]
    cases: tuple[Case, ...]
    runs_per_case: int
    engine: str = ""
    commit: str = ""
    created: float | None = None  # Unix time
    files: FileUse = field(factory=FileUse)

    def with_trials(self, trials: Mapping[str, Sequence[Trial]]) -> "Run":
        cases = (
            evolve(c, trials=tuple(trials[c.key])) if c.key in trials else c for c in self.cases
        )
        return evolve(self, cases=tuple(cases))
