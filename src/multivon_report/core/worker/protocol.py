"""The messages between the command and a worker. Both import this module, and it imports neither.

Each message is one JSON line. Cases and evaluators go by their position in the worker's suite, and
trials by a number that the command chooses.
"""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict, get_args

Role = Literal["setup", "model", "judge"]
# Whom a request goes to: a public provider, another host, or one that the side may have started.
Server = Literal["public", "private", "own"]
WITHHELD = "[withheld: did not pass a PII evaluator]"
MOST_SUITES = 200  # in one job
ANY_FILE = "*"  # what the app or an evaluator may have read, if it started a program


class CaseData(TypedDict):
    digest: str
    question: str
    content: str
    task: str
    packed: str  # for the other side's worker; empty if it cannot travel
    id: str
    input: str
    expected: str
    tags: list[str]
    tools: list[str]


class EvaluatorData(TypedDict):
    pii: bool
    lock: dict[str, Any]  # its entry in the engine's lock
    fingerprint: dict[str, str]
    parts: dict[str, str]
    shared: dict[str, str]
    custom: bool
    calls_app: bool


# The evaluator, outcome, score and reason, whether an error was an outage, and the dollars.
# They have no names, since grades are most of the bytes.
GradeData = tuple[int, str, float, str, bool, float | None]


class RunCall(TypedDict):
    """One of a file's `run` calls."""

    test: str  # pytest's name for the test that makes it, if any does
    index: int  # among the file's or that test's calls
    name: str  # of its suite


class OutputData(TypedDict):
    text: str
    trace: str  # packed, and opened only by a worker
    latency_ms: float | None


# From the command.


@dataclass
class Load:
    """Always the first message. The worker answers with Described, Listed or LoadFailed."""

    root: str
    home: str
    suite: str
    args: list[str]
    model: str | None
    workers: int | None
    evaluator_concurrency: int | None
    max_requests: int
    packages: str = ""  # a folder that comes before site-packages
    hidden: list[str] = field(default_factory=list)  # modules that this side does not have
    seed: str = ""  # for `random` while the suite loads, so that all shards draw the same cases
    replay: bool = True
    own_servers: bool = False  # a command of this side's has run, and may have started one
    call: RunCall | None = None  # the one to serve, if the file has listed its calls
    verbose: bool = False  # send what is printed during a trial as Printed
    command: str = ""  # run this in a shell and exit with its status, instead of loading


@dataclass
class Prepare:
    """Get the evaluators ready, with these add_check questions where there are any."""

    questions: list[list[str]]


@dataclass
class RunTrial:
    """Answered with Started, Answered, and a Graded for each grade that Answered lacks."""

    trial: int
    case: int | str  # a position, or a packed case
    evaluators: list[int]
    fresh: bool = False  # a judge's reply is shared only within the draw
    output: OutputData | None = None  # grade this, and do not call the app
    draw: str = ""  # names this run of this case, alike on both sides and in every job


@dataclass
class Scan:
    """Run the engine's staleness report on a folder, its prompt scanner on some sources, or the
    PII evaluators on some texts."""

    staleness: str = ""
    sources: list[str] = field(default_factory=list)
    texts: list[list[str]] = field(default_factory=list)  # each as lines


@dataclass
class Quit:
    """Let the suite's script clean up. The worker answers with Finished."""


@dataclass
class Granted:
    """The answer to Acquire."""

    id: int
    refused: str = ""


@dataclass
class Receipt:
    """The answer to Release."""

    id: int
    usd: float | None = 0.0
    input_tokens: int = 0
    output_tokens: int = 0


@dataclass
class Shared:
    """The answer to Claim. With no reply, the asker makes the request and then sends Offer."""

    id: int
    reply: str | None = None
    usd: float | None = 0.0


# From the worker, about the suite and its trials.


@dataclass
class Described:
    name: str
    engine: str
    cases: list[CaseData]
    cases_hash: str | None
    evaluators: list[EvaluatorData]
    runs: int | None
    lanes: int  # calls of the model function at a time
    recorded: bool  # outputs come with the suite (run_on_cases), so a new run needs a new load
    traced: bool
    fail_threshold: float | None = None
    workers: int = 1  # calls at a time that the suite allows, over all of a side's processes


@dataclass
class Listed:
    """In place of Described, from a file of tests or of several `run` calls."""

    calls: list[RunCall]
    skipped: list[str]  # the tests that pytest skipped, and why
    error: str = ""  # that may have kept further calls from being found


@dataclass
class LoadFailed:
    error: str
    no_suite: bool = False  # the file runs, and holds no suite with a model


@dataclass
class Prepared:
    questions: list[list[str]]


@dataclass
class Started:
    trial: int


@dataclass
class Answered:
    trial: int
    output: OutputData
    grades: list[GradeData]
    error: str = ""
    crashed: bool = False
    unfit: bool = False  # this side cannot take the case
    tools: list[str] = field(default_factory=list)
    calls: int = 0
    usd: float | None = 0.0
    input_tokens: int = 0
    output_tokens: int = 0
    output_type: str = ""  # unless it is text
    requests: str = ""  # a digest of what the app asked its models
    worked: bool = False  # the app used the network or drew a random number
    cpu_seconds: float = 0.0
    handled: bool = False
    late: bool = False
    mended_refusal: str = ""  # a request was refused, and another took its place
    sent: list[list[str]] = field(default_factory=list)  # each request, as lines to compare


@dataclass
class Graded:
    trial: int
    grade: GradeData


@dataclass
class Printed:
    trial: int
    text: str


@dataclass
class FilesUsed:
    """The project's files that were used since the last such message."""

    imported: list[str] = field(default_factory=list)
    opened: list[str] = field(default_factory=list)  # outside of grading
    listed: list[str] = field(default_factory=list)
    probed: list[str] = field(default_factory=list)  # asked whether it exists
    written: list[str] = field(default_factory=list)
    missed: list[str] = field(default_factory=list)  # not there when it was first wanted
    graded_with: list[tuple[int, str]] = field(default_factory=list)  # opened by this evaluator
    head_modules: list[str] = field(default_factory=list)  # taken from the user's own checkout
    head_files: list[str] = field(default_factory=list)
    installed_copies: list[str] = field(default_factory=list)


@dataclass
class Listening:
    """The app holds a port."""


@dataclass
class Secrets:
    """What the command must mask from now on."""

    env: dict[str, str] = field(default_factory=dict)
    values: list[str] = field(default_factory=list)


@dataclass
class Scanned:
    error: str = ""
    text: str = ""
    counts: dict[str, int] = field(default_factory=dict)
    prompts: list[dict[str, str]] = field(default_factory=list)
    cleared: list[list[bool]] = field(default_factory=list)  # whether each line may be shown


@dataclass
class Finished:
    pass


# From the worker, about its requests to providers.


@dataclass
class Acquire:
    """Asks for a request slot. The slot goes by this message's id."""

    id: int
    trial: int | None
    role: Role
    host: str
    path: str
    model: str


@dataclass
class Release:
    """Gives a slot back, with what became of the request."""

    id: int
    slot: int
    status: int | None  # None: no reply came
    failure: str = ""  # if it is the provider's fault
    arrived: bool = True  # whether the provider may have seen it
    retry_after: float | None = None
    billing: dict[str, Any] = field(default_factory=dict)
    refused: bool = False  # it failed, and the request is at fault
    timed_out: bool = False
    timeout: float | None = None  # the client's own, in seconds
    pause: float = 0.0  # the provider says that its rate limit is used up for so long


@dataclass
class Cancel:
    """Gives back a slot that was never used."""

    slot: int


@dataclass
class Claim:
    """Asks for the reply to a request that another trial may have made."""

    id: int
    trial: int | None
    key: str
    role: Role = "judge"
    server: Server = "own"


@dataclass
class Offer:
    """Ends a claim. With no usable reply, the next in line makes the request itself."""

    key: str
    reply: str | None
    usd: float | None = 0.0


@dataclass
class Forget:
    """These shared replies made an evaluator fail."""

    keys: list[str]


@dataclass
class Keyless:
    """A judge has no API key."""

    failure: str


@dataclass
class Unobserved:
    """A step used the network or a subprocess, with no call that could be metered."""

    trial: int | None
    role: Role


Answer = Granted | Receipt | Shared
Task = Load | Prepare | RunTrial | Scan | Quit
ToWorker = Task | Answer
Question = Acquire | Release | Claim
AboutTraffic = Question | Cancel | Offer | Forget | Keyless | Unobserved
AboutSuite = (
    Described
    | Listed
    | LoadFailed
    | Prepared
    | FilesUsed
    | Listening
    | Secrets
    | Scanned
    | Finished
)
FromWorker = AboutSuite | Started | Answered | Graded | Printed | AboutTraffic

_MARK = b'["multivon",'
_TO_WORKER: dict[str, type[ToWorker]] = {kind.__name__: kind for kind in get_args(ToWorker)}
_FROM_WORKER: dict[str, type[FromWorker]] = {kind.__name__: kind for kind in get_args(FromWorker)}


def encode(message: ToWorker | FromWorker) -> bytes:
    # The leading newline parts it from whatever was printed before the worker took the stream.
    return f"\n{json.dumps(['multivon', type(message).__name__, vars(message)])}\n".encode()


def is_message(line: bytes) -> bool:
    return line.startswith(_MARK)


def decode_to_worker(line: bytes) -> ToWorker:
    _, kind, fields = json.loads(line.decode())
    return _TO_WORKER[kind](**fields)


def decode_from_worker(line: bytes) -> FromWorker:
    _, kind, fields = json.loads(line.decode())
    return _FROM_WORKER[kind](**fields)
