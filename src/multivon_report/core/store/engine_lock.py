"""The engine's suite.lock, and the evaluator entries that its reports share with it."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from multivon_report.core.model.errors import WRONG_SHAPE, UserError
from multivon_report.core.model.suite import Evaluator, Lock
from multivon_report.core.model.text import numbered, short_hash
from multivon_report.core.redaction.masking import learn_environment, mask_name
from multivon_report.core.store.files import MIB, parse_json, read_bytes

MAX_LOCK_BYTES = 16 * MIB

_HASHED_NONE = {"sha256": hashlib.sha256(b"null").hexdigest()}
_GENERATED = {"_questions", "_used_fallback", "_model_fn"}


def read_lock(path: Path) -> Lock:
    data = parse_json(read_bytes(path, "lock", MAX_LOCK_BYTES), f"The lock {path}")
    try:
        evaluators = evaluators_from_lock(data["evaluators"])
        name = str(data["suite_name"])
        return Lock(name, int(data["case_count"]), data["cases_hash"], evaluators)
    except WRONG_SHAPE as error:
        raise UserError(
            f"{path} is not a suite lock ({type(error).__name__}: {str(error)[:100]}). "
            "Write one with suite.write_lock(path)."
        ) from error


def evaluators_from_lock(entries: Sequence[Mapping[str, Any]]) -> tuple[Evaluator, ...]:
    urls = (str((entry.get("judge") or {}).get("base_url")) for entry in entries)
    learn_environment({"judge URLs": " ".join(urls)})
    definitions = list(map(_definition, entries))
    families = [
        # A custom evaluator need not name itself.
        mask_name(parts["class"] if entry["name"] == "evaluator" else str(entry["name"]))
        for entry, parts in zip(entries, definitions, strict=True)
    ]
    return tuple(
        Evaluator(name, family, parts["class"] == "PIIEvaluator", parts)
        for name, family, parts in zip(numbered(families), families, definitions, strict=True)
    )


def _definition(entry: Mapping[str, Any]) -> dict[str, str]:
    """The parts of a lock's entry that travel: no package list, endpoint or module path."""
    entry = json.loads(json.dumps(entry), parse_int=float)  # formatters such as jq turn 1.0 into 1
    config = (entry.get("extra") or {}).get("config") or {}
    parts = {"class": str(entry["class_path"]).rpartition(".")[2]}
    # A calibrated evaluator overwrites its threshold as it runs.
    if config.get("_explicit_threshold") != _HASHED_NONE:
        parts["threshold"] = str(entry["threshold"])
    elif calibration := entry.get("calibration"):
        parts["calibrated threshold"] = str(calibration["threshold"])
    if judge := entry.get("judge"):
        parts["judge"] = (
            f"{judge['provider']}/{judge['model']} at {float(judge['temperature'] or 0)}"
        )
    if entry.get("prompt_hash"):
        parts["prompt"] = str(entry["prompt_hash"])[:16]
    for name, value in config.items():
        if name not in _GENERATED:
            parts[f"config {name.lstrip('_')}"] = short_hash(json.dumps(value, sort_keys=True))
    return parts
