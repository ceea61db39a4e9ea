"""A worker's account of its suite, as a Run with no trials yet."""

from attrs import evolve, frozen

from multivon_report.core.definitions import evaluators_from_lock
from multivon_report.core.execution.process import Message
from multivon_report.core.privacy import clean
from multivon_report.core.run import Case, FileUse, Run, case_key, short_hash

_DEFAULT_RUNS = 3


@frozen
class Description:
    run: Run
    cases_hash: str | None  # as in the engine's lock
    recorded: bool  # outputs come with the suite (run_on_cases), so a new run needs a new load
    traced: bool
    run_calls: int


def file_use(usage: Message) -> FileUse:
    return FileUse(tuple(usage["imported"]), tuple(usage["opened"]), tuple(usage["listed"]))


def read_description(message: Message) -> Description:
    entries = message["evaluators"]
    evaluators = tuple(
        evolve(locked, pii=entry["pii"], fingerprint=entry["fingerprint"])
        for locked, entry in zip(
            evaluators_from_lock([e["lock"] for e in entries]), entries, strict=True
        )
    )
    cases = tuple(
        Case(
            key=case_key(case["digest"], case["occurrence"]),
            input=clean(case["input"]),
            input_hash=short_hash(case["input"]),
            digest=case["digest"],
            id=clean(case["id"]),
            tags=tuple(map(clean, case["tags"])),
            tools=tuple(case["tools"]),
        )
        for case in message["cases"]
    )
    runs = message["runs"] or _DEFAULT_RUNS
    run = Run(
        clean(message["name"]),
        evaluators,
        cases,
        runs,
        message["engine"],
        files=file_use(message["usage"]),
    )
    return Description(
        run, message["cases_hash"], message["recorded"], message["traced"], message["run_calls"]
    )
