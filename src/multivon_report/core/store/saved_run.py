"""The one format of --save-report, the cache and shards: a slim engine report, plus our section.

Format 2 adds each run's scores, latency and the app's usage. Format 1 has their means, or nothing.
"""

import json
from collections.abc import Sequence
from typing import Any

from multivon_report.core.model.errors import WRONG_SHAPE, UserError
from multivon_report.core.model.results import Results
from multivon_report.core.model.suite import Case, EvaluatorId, Side
from multivon_report.core.model.text import short_hash
from multivon_report.core.model.trial import (
    ERROR,
    FAILED,
    NO_RUNS,
    PASSED,
    SKIPPED,
    Trial,
    measured,
)
from multivon_report.core.store.codec import from_data, to_data
from multivon_report.core.store.engine_report import drop_evidence, read_engine_report
from multivon_report.core.store.files import MIB, parse_json
from multivon_report.core.store.records import SuiteRecord, results_from_record, usual_scores

MAX_RUN_BYTES = 1024 * MIB
SECTION = "multivon_report"
FORMAT = 2
_SEVERAL = "multivon_report_suites"
# What the old action and the engine's bootstrap answer when no model is wired up.
_PLACEHOLDERS = ("[no model_fn configured", "[stub model")

Data = dict[str, Any]


def results_data(results: Results) -> Data:
    """The JSON data of results that are already redacted."""
    suite, ids = results.suite, results.suite.evaluator_ids
    by_case = [results.trials.get(case.key, NO_RUNS) for case in suite.cases]
    overall = [trials.overall(ids) for trials in by_case]
    judged = [runs for runs in overall if runs and measured(runs) == runs]
    passed = sum(FAILED not in runs for runs in judged)
    return {
        "schema": "multivon.report/v2",
        "suite": suite.name,
        "model": "",
        "summary": {
            "total": len(suite.cases),
            "evaluated": len(judged),
            "passed": passed,
            "pass_rate": round(passed / len(judged), 4) if judged else 0.0,
            "runs_per_case": suite.runs_per_case,
        },
        SECTION: {
            "format": FORMAT,
            "engine": suite.engine,
            "commit": suite.commit,
            "created": suite.created,
            "runs_per_case": suite.runs_per_case,
            "evaluators": to_data(suite.evaluators),
            "files": to_data(suite.files),
            "fail_threshold": suite.fail_threshold,
            "path": suite.path,
            "test": suite.test,
        },
        "cases": [_case_data(*row, ids) for row in zip(suite.cases, by_case, overall, strict=True)],
    }


def saved_text(runs: Sequence[Results]) -> str:
    """Several suites are a list of saved runs."""
    texts = [to_text(results_data(results)) for results in runs]
    return texts[0] if len(texts) == 1 else f'{{"{_SEVERAL}":[\n{",".join(texts)}]}}\n'


def to_text(data: Data) -> str:
    """A line for each case, which keeps the diff of a committed baseline readable."""
    compact = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False).encode
    header = compact({key: value for key, value in data.items() if key != "cases"})
    return f'{header[:-1]},"cases":[\n' + ",\n".join(map(compact, data["cases"])) + "\n]}\n"


def _case_data(
    case: Case, trials: Sequence[Trial], overall: str, ids: Sequence[EvaluatorId]
) -> Data:
    data: Data = {
        "input": case.input,
        "output": trials[0].output if trials else "",
        "case_id": case.id or None,
        "case_digest": case.digest or None,
        "tags": case.tags,
        "runs": max(1, len(trials)),
        "pass_count": overall.count(PASSED),
        "latency_ms": round(sum(t.latency_ms or 0 for t in trials) / max(1, len(trials)), 1),
        "evaluators": [_vote(trials, evaluator) for evaluator in ids if trials],
    }
    if failure := next((trial.failure for trial in trials if trial.failure), None):
        data["model_error"] = failure.text
    elif ERROR in overall:
        data["evaluator_error"] = "An evaluator or its judge failed."
    elif not trials or SKIPPED in overall:
        data["skipped"] = True
    ours: Data = {"trials": _trials_data(trials, ids)}
    if case.input_hash != short_hash(case.input):
        ours["input_hash"] = case.input_hash
    if case.question:
        ours["question"] = case.question
    if case.content != case.question:
        ours["content"] = case.content
    if case.tools:
        ours["tools"] = case.tools
    return data | {SECTION: ours}


def _vote(trials: Sequence[Trial], evaluator: EvaluatorId) -> Data:
    """The engine's summary of one evaluator's runs."""
    grades = [trial.grades[evaluator] for trial in trials if evaluator in trial.grades]
    graded = [grade for grade in grades if grade.outcome in (PASSED, FAILED)]
    passes = sum([grade.outcome == PASSED for grade in graded])
    score = sum([grade.score for grade in graded]) / max(1, len(graded))
    vote = {"name": evaluator.name, "score": round(score, 3), "passed": 2 * passes > len(graded)}
    if passes < len(grades) and (reason := next((g.reason for g in grades if g.reason), "")):
        vote["reason"] = reason
    return vote if graded else vote | {"metadata": {"skipped": True}}


def _trials_data(trials: Sequence[Trial], ids: Sequence[EvaluatorId]) -> list[Data]:
    """Of runs with equal outcomes, only the first keeps its output."""
    rows: list[Data] = []
    seen = set()
    for trial in trials:
        verdicts = "".join([trial.outcome(evaluator) for evaluator in ids])
        row: Data = {"verdicts": verdicts, "cost": trial.cost}
        if rows and verdicts not in seen:
            row["output"] = trial.output
        seen.add(verdicts)
        scores = [trial.grades[e].score if e in trial.grades else 0.0 for e in ids]
        if scores != usual_scores(verdicts):
            row["scores"] = scores
        if trial.latency_ms is not None:
            row["latency_ms"] = round(trial.latency_ms, 2)
        if trial.usage:
            row["usage"] = trial.usage
        if trial.requests:
            row["requests"] = trial.requests
        if trial.failure:
            row |= {"error": trial.failure.text, "crashed": trial.failure.crashed}
            flags = ("unfit", "handled", "late")
            row |= {flag: True for flag in flags if getattr(trial.failure, flag)}
        if trial.mended:
            row["mended"] = trial.mended
        if trial.output_type:
            row["output_type"] = trial.output_type
        if ERROR in verdicts and not trial.failure:
            own = (n for n, e in enumerate(ids) if e in trial.erred and not trial.grades[e].outage)
            row["own_errors"] = list(own)
        if trial.tools:
            row["tools"] = sorted(set(trial.tools))
        rows.append(row)
    return rows


def parse_results(raw: bytes, name: str, side: Side) -> Results:
    """Reads our own files, and the engine's from any release, as the results of `side`."""
    return results_from_data(parse_json(raw, name, object_hook=drop_evidence), name, side)


def parse_saved(raw: bytes, name: str, side: Side) -> list[Results]:
    """The same for a file that may hold several suites."""
    data = parse_json(raw, name, object_hook=drop_evidence)
    several = data.get(_SEVERAL) if isinstance(data, dict) else None
    parts = several if several and isinstance(several, list) else [data]
    return [results_from_data(part, name, side) for part in parts]


def results_from_data(data: Any, name: str, side: Side) -> Results:
    if isinstance(data, dict) and str(data.get("schema")).startswith("multivon-report/"):
        raise UserError(f"{name} is a Report from --json. A baseline is written by --save-report.")
    if not isinstance(data, dict) or not isinstance(data.get("cases"), list):
        raise UserError(
            f"{name} is not a saved eval report: it has no cases. Write one with --save-report."
        )
    try:
        fields = _fields(data, name) if SECTION in data else read_engine_report(data)
        record = from_data(fields, SuiteRecord, name)
        results = results_from_record(record, side)
    except WRONG_SHAPE as error:
        raise UserError(
            f"{name} is damaged, or is not a saved eval report ({type(error).__name__}: "
            f"{str(error)[:100]}). Write it again with --save-report."
        ) from error
    outputs = (trial.output for case in record.cases for trial in case.trials)
    if SECTION not in data and any(output.startswith(_PLACEHOLDERS) for output in outputs):
        raise UserError(
            f"{name} grades a placeholder instead of a model, so any change would look good "
            "beside it. Name a model in the suite, and save it again with --save-report."
        )
    return results


def _fields(data: Data, name: str) -> Data:
    section = data[SECTION]
    if section["format"] > FORMAT:
        raise UserError(f"{name} was saved by a newer multivon-report. Upgrade to read it.")
    cases = [
        {
            **case[SECTION],
            "input": case["input"],
            "input_hash": case[SECTION].get("input_hash") or short_hash(case["input"]),
            "digest": case["case_digest"] or "",
            "id": case["case_id"] or "",
            "tags": case["tags"],
            "reasons": [vote.get("reason", "") for vote in case["evaluators"]],
            "trials": _trial_fields(case, section["format"]),
        }
        for case in data["cases"]
    ]
    return {**section, "name": data["suite"], "cases": cases}


def _trial_fields(case: Data, version: int) -> list[Data]:
    trials: list[Data] = case[SECTION]["trials"]
    outputs: dict[str, str] = {}
    for trial in trials:
        own: Any = trial.setdefault("output", case["output"])
        trial["output"] = outputs.setdefault(trial["verdicts"], own)
        if version == 1:
            trial["scores"] = [vote["score"] for vote in case["evaluators"]]
            trial["latency_ms"] = case["latency_ms"]
    return trials
