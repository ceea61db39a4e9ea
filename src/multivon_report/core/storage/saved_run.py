"""The one format of --save-report, the cache and shards: a slim engine report, plus our section."""

import json
from collections import Counter
from collections.abc import Mapping
from typing import Any

from multivon_report.core.codec import from_data, to_data
from multivon_report.core.errors import WRONG_SHAPE, UserError
from multivon_report.core.files import MIB, parse_json
from multivon_report.core.privacy import cleaned, pii_indexes
from multivon_report.core.run import (
    ERROR,
    FAILED,
    PASSED,
    SKIPPED,
    Case,
    Run,
    Trial,
    case_key,
    measured,
    short_hash,
)
from multivon_report.core.storage.engine_report import drop_evidence, read_engine_report

MAX_RUN_BYTES = 1024 * MIB
SECTION = "multivon_report"
FORMAT = 1
# What the old action and the engine's bootstrap answer when no model is wired up.
_PLACEHOLDERS = ("[no model_fn configured", "[stub model")

Data = dict[str, Any]


def run_data(run: Run) -> Data:
    everything = range(len(run.evaluators))
    outcomes = [case.overall(everything) for case in run.cases]
    judged = [runs for runs in outcomes if runs and measured(runs) == runs]
    passed = sum(FAILED not in runs for runs in judged)
    return {
        "schema": "multivon.report/v2",
        "suite": run.suite,
        "model": "",
        "summary": {
            "total": len(run.cases),
            "evaluated": len(judged),
            "passed": passed,
            "pass_rate": round(passed / len(judged), 4) if judged else 0.0,
            "runs_per_case": run.runs_per_case,
        },
        SECTION: {
            "format": FORMAT,
            "engine": run.engine,
            "commit": run.commit,
            "created": run.created,
            "runs_per_case": run.runs_per_case,
            "evaluators": to_data(run.evaluators),
            "files": to_data(run.files),
        },
        "cases": [
            _case_data(run, case, runs) for case, runs in zip(run.cases, outcomes, strict=True)
        ],
    }


def to_text(data: Data) -> str:
    """A line for each case, which keeps the diff of a committed baseline readable."""
    compact = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False).encode
    header = compact({key: value for key, value in data.items() if key != "cases"})
    return f'{header[:-1]},"cases":[\n' + ",\n".join(map(compact, data["cases"])) + "\n]}\n"


def _case_data(run: Run, case: Case, outcomes: str) -> Data:
    trials = case.trials
    data: Data = {
        "input": case.input,
        "output": trials[0].output if trials else "",
        "case_id": case.id or None,
        "case_digest": case.digest or None,
        "tags": case.tags,
        "runs": max(1, len(trials)),
        "pass_count": outcomes.count(PASSED),
        "latency_ms": round(sum(t.latency_ms for t in trials) / max(1, len(trials)), 1),
        "evaluators": [_vote(case, n, ev.name) for n, ev in enumerate(run.evaluators) if trials],
    }
    if error := next((trial.error for trial in trials if trial.error), ""):
        data["model_error"] = error
    elif ERROR in outcomes:
        data["evaluator_error"] = "An evaluator or its judge failed."
    elif not trials or SKIPPED in outcomes:
        data["skipped"] = True
    ours: Data = {"trials": [_trial_data(case, trial) for trial in trials]}
    if case.input_hash != short_hash(case.input):
        ours["input_hash"] = case.input_hash
    if case.tools:
        ours["tools"] = case.tools
    return data | {SECTION: ours}


def _vote(case: Case, index: int, name: str) -> Data:
    graded = [t for t in case.trials if t.verdicts[index] in (PASSED, FAILED)]
    passes = sum(trial.verdicts[index] == PASSED for trial in graded)
    score = sum(trial.scores[index] for trial in graded if trial.scores) / max(1, len(graded))
    vote: Data = {"name": name, "score": round(score, 3), "passed": 2 * passes > len(graded)}
    if reason := next((t.reasons[index] for t in case.trials if index in t.reasons), ""):
        vote["reason"] = reason
    return vote if graded else vote | {"metadata": {"skipped": True}}


def _trial_data(case: Case, trial: Trial) -> Data:
    """Runs with equal verdicts are illustrated by the first of them."""
    data: Data = {"verdicts": trial.verdicts, "cost": trial.cost}
    first = next(other for other in case.trials if other.verdicts == trial.verdicts)
    if trial is first and trial is not case.trials[0]:
        data["output"] = trial.output
    extras = {"error": trial.error, "crashed": trial.crashed, "tools": sorted(set(trial.tools))}
    return data | {key: value for key, value in extras.items() if value}


def parse_run(raw: bytes, name: str) -> Run:
    """Reads our own files, and the engine's from any release."""
    return run_from_data(parse_json(raw, name, object_hook=drop_evidence), name)


def run_from_data(data: Any, name: str) -> Run:
    if isinstance(data, dict) and str(data.get("schema")).startswith("multivon-report/"):
        raise UserError(f"{name} is a Report from --json. A baseline is written by --save-report.")
    if not isinstance(data, dict) or not isinstance(data.get("cases"), list):
        raise UserError(
            f"{name} is not a saved eval report: it has no cases. Write one with --save-report."
        )
    try:
        run = from_data(
            _fields(data, name) if SECTION in data else read_engine_report(data), Run, name
        )
    except WRONG_SHAPE as error:
        raise UserError(
            f"{name} is damaged, or is not a saved eval report ({type(error).__name__}: "
            f"{str(error)[:100]}). Write it again with --save-report."
        ) from error
    _check(run, name)
    if SECTION in data:
        return run
    if any(t.output.startswith(_PLACEHOLDERS) for case in run.cases for t in case.trials):
        raise UserError(
            f"{name} grades a placeholder instead of a model, so any change would look good "
            "beside it. Name a model in the suite, and save it again with --save-report."
        )
    pii = pii_indexes(run.evaluators)
    return run.with_trials({c.key: [cleaned(t, pii) for t in c.trials] for c in run.cases})


def _fields(data: Data, name: str) -> Data:
    section = data[SECTION]
    if section["format"] > FORMAT:
        raise UserError(f"{name} was saved by a newer multivon-report. Upgrade to read it.")
    seen: Counter[str] = Counter()
    cases = []
    for case in data["cases"]:
        input_hash = case[SECTION].get("input_hash") or short_hash(case["input"])
        digest = case["case_digest"] or ""
        seen[digest or input_hash] += 1
        cases.append(
            {
                "key": case_key(digest or input_hash, seen[digest or input_hash]),
                "input": case["input"],
                "input_hash": input_hash,
                "digest": digest,
                "id": case["case_id"] or "",
                "tags": case["tags"],
                "tools": case[SECTION].get("tools", ()),
                "trials": _trial_fields(case),
            }
        )
    return {**section, "suite": data["suite"], "cases": cases}


def _trial_fields(case: Data) -> list[Data]:
    votes: list[Mapping[str, Any]] = case["evaluators"]
    scores = [vote["score"] for vote in votes]
    outputs: dict[str, str] = {}
    trials = []
    for trial in case[SECTION]["trials"]:
        verdicts = trial["verdicts"]
        output = outputs.setdefault(verdicts, trial.get("output", case["output"]))
        reasons = {
            n: v["reason"] for n, v in enumerate(votes) if "reason" in v and verdicts[n] != PASSED
        }
        shared = {"scores": scores, "latency_ms": case["latency_ms"]}
        trials.append({**trial, **shared, "output": output, "reasons": reasons})
    return trials


def _check(run: Run, name: str) -> None:
    trials = [trial for case in run.cases for trial in case.trials]
    width = len(run.evaluators)
    sound = (
        len({evaluator.name for evaluator in run.evaluators}) == width
        and not run.commit.strip("0123456789abcdef")
        and all(len(case.trials) <= 1000 for case in run.cases)
        and all(
            len(t.verdicts) == len(t.scores) == width
            and not t.verdicts.strip("PFSE")
            and (t.cost or 0) >= 0
            for t in trials
        )
    )
    if not sound:
        raise UserError(
            f"{name} is damaged: its parts do not fit together. Write it again with --save-report."
        )
