"""Reports that the engine wrote itself, as the fields of a SuiteRecord."""

import re
from typing import Any

from multivon_report.core.model.text import numbered, short_hash
from multivon_report.core.model.trial import ERROR, FAILED, PASSED, SKIPPED
from multivon_report.core.redaction.masking import mask_name
from multivon_report.core.store.codec import to_data
from multivon_report.core.store.engine_lock import evaluators_from_lock
from multivon_report.core.store.records import MOST_RUNS

Data = dict[str, Any]

_VOTE = re.compile(r"avg over \d+ runs \(passed (\d{1,4})/(\d{1,4})\)")
_ERROR_MARKS = ("[judge unavailable", "[evaluator error", "[skipped — model error")


def drop_evidence(item: Data) -> Data:
    """Called on each object as it is parsed, since evidence is nearly all of a report's size."""
    if item.get("schema") == "multivon.trial/v1":
        for key in ("provider_evidence", "execution", "evaluation_case", "evidence_gaps"):
            item.pop(key, None)
    return item


def read_engine_report(data: Data) -> Data:
    rows = _merge_regraded(data["cases"])
    results = [_results(row) for row in rows]
    names = max((run[0] for runs in results for run in runs), key=len, default=[])
    cases = []
    for row, runs in zip(rows, results, strict=True):
        digest, input_hash = row.get("case_digest") or "", short_hash(row["input"])
        case_id = row.get("case_id") or ""
        definition = (row.get("trials") or [{}])[0].get("case") or {}
        cases.append(
            {
                "input": row["input"],
                "input_hash": input_hash,
                "digest": digest,
                "id": "" if case_id == f"sha256:{digest}" else case_id,
                "tags": row.get("tags") or (),
                "tools": definition.get("expected_tool_calls") or (),
                "trials": [_in_order(names, *run) for run in runs],
            }
        )
    lock = data.get("suite_lock") or {}
    return {
        "name": data.get("suite") or "suite",
        "engine": lock.get("library_version", ""),
        "evaluators": _evaluators(names, lock.get("evaluators") or []),
        "cases": cases,
        "runs_per_case": max(map(len, results), default=0),
    }


def _merge_regraded(rows: list[Data]) -> list[Data]:
    """`regrade` writes a row for each run, which would pass for so many independent cases."""
    merged: dict[object, Data] = {}
    for position, row in enumerate(rows):
        trials = row.get("trials") or []
        key = row["case_id"] if trials and trials[0].get("origin") == "regrade" else position
        merged[key] = {**row, "trials": [*merged[key]["trials"], *trials]} if key in merged else row
    return list(merged.values())


def _evaluators(names: list[str], entries: list[Data]) -> Any:
    if len(entries) == len(names):
        return to_data(evaluators_from_lock(entries))
    families = list(map(mask_name, names))
    return [{"name": n, "family": f} for n, f in zip(numbered(families), families, strict=True)]


def _results(row: Data) -> list[tuple[list[str], list[Data], Data]]:
    """For each run: the evaluators' names, their grades, and the record with its output."""
    if trials := row.get("trials"):
        last = max(trial["attempt"] for trial in trials)
        records = [(trial["evaluators"], trial) for trial in trials if trial["attempt"] == last]
    elif row.get("runs", 1) > 1:
        records = [(grades, row) for grades in _unvoted(row)]
    else:
        records = [(row["evaluators"], row)]
    return [([grade["name"] for grade in grades], grades, record) for grades, record in records]


def _unvoted(row: Data) -> list[list[Data]]:
    """Older reports keep only how many runs passed, and count an error as a failure."""
    runs = row["runs"]
    if runs > MOST_RUNS:
        raise ValueError(f"over {MOST_RUNS} runs of one case")
    erred = any(row.get(key) for key in ("model_error", "judge_error", "evaluator_error"))
    columns = []
    for grade in row["evaluators"]:
        if not (vote := _VOTE.fullmatch(grade.get("reason") or "")):
            columns.append([grade] * runs)
            continue
        passes, total = int(vote[1]), int(vote[2])
        sharing = min(max(1, total // runs), 20)  # evaluators of one name were merged into one vote
        if sharing > 1:
            letters = (PASSED if passes == total else ERROR if passes else FAILED) * runs
        else:
            letters = (PASSED * passes + FAILED * (total - passes)).ljust(runs, SKIPPED)
        letters = letters.replace(FAILED, ERROR) if erred else letters
        # The order is lost. Turning it by case keeps the first runs from being the good ones.
        turn = int(short_hash(row["input"]), 16) % runs
        letters = letters[turn:runs] + letters[:turn]
        columns += [[{**grade, "verdict": letter} for letter in letters]] * sharing
    return [[column[run] for column in columns] for run in range(runs)]


def _verdict(grade: Data) -> str:
    metadata, reason = grade.get("metadata") or {}, grade.get("reason") or ""
    if "verdict" in grade:
        return str(grade["verdict"])
    if metadata.get("error_kind") or reason.startswith(_ERROR_MARKS):
        return ERROR
    if metadata.get("skipped") or reason.startswith("[skipped]"):
        return SKIPPED
    if not isinstance(grade["passed"], bool):
        raise TypeError("passed is neither true nor false")
    return PASSED if grade["passed"] else FAILED


def _in_order(names: list[str], own_names: list[str], grades: list[Data], record: Data) -> Data:
    if own_names != names:
        by_name = dict(zip(numbered(own_names), grades, strict=True))
        grades = [by_name.get(name, {"verdict": ERROR, "score": 0.0}) for name in numbered(names)]
    verdicts = "".join(map(_verdict, grades))
    # A row of several runs names an error if any one of them had it.
    whole_row = record.get("runs", 1) > 1
    error = "" if whole_row and PASSED in verdicts else record.get("model_error") or ""
    steps = record.get("agent_trace") or ()
    return {
        "verdicts": ERROR * len(names) if error else verdicts,
        "output": "" if error else str(record["output"]),
        "reasons": [grade.get("reason") or "" for grade in grades],
        "scores": [grade["score"] for grade in grades],
        "error": error,
        "crashed": bool(error),
        "latency_ms": record.get("latency_ms"),
        "tools": [call["name"] for step in steps for call in step.get("tool_calls") or ()],
    }
