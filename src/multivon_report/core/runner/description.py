"""A worker's account of its suite, as a Suite."""

from attrs import evolve, frozen

from multivon_report.core.model.settings import DEFAULT_RUNS
from multivon_report.core.model.suite import Case, Side, Suite, with_keys
from multivon_report.core.model.text import short_hash
from multivon_report.core.store.engine_lock import evaluators_from_lock
from multivon_report.core.worker import protocol


@frozen
class Description:
    """One load of a suite file. The fields after `suite` are those of protocol.Described."""

    suite: Suite
    lanes: int
    recorded: bool
    traced: bool
    workers: int


def read_description(message: protocol.Described, side: Side) -> Description:
    locked = evaluators_from_lock([entry["lock"] for entry in message.evaluators])
    evaluators = tuple(
        evolve(
            evaluator,
            pii=entry["pii"],
            fingerprint=entry["fingerprint"],
            parts=entry["parts"],
            shared=entry["shared"],
            custom=entry["custom"],
            calls_app=entry["calls_app"],
        )
        for evaluator, entry in zip(locked, message.evaluators, strict=True)
    )
    cases = with_keys(
        Case(
            input=case["input"],
            input_hash=short_hash(case["input"]),
            digest=case["digest"],
            question=case["question"],
            content=case["content"],
            task=case["task"],
            expected=case["expected"],
            packed=case["packed"],
            id=case["id"],
            tags=tuple(case["tags"]),
            tools=tuple(case["tools"]),
        )
        for case in message.cases
    )
    runs = message.runs or DEFAULT_RUNS
    suite = Suite(
        side,
        message.name,
        evaluators,
        cases,
        runs,
        message.engine,
        cases_hash=message.cases_hash,
        fail_threshold=message.fail_threshold,
    )
    return Description(suite, message.lanes, message.recorded, message.traced, message.workers)
