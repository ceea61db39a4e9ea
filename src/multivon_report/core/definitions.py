"""What defines an evaluator, and whether two definitions are the same."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any

from attrs import evolve

from multivon_report.core.masking import learn_environment, mask
from multivon_report.core.privacy import clean
from multivon_report.core.render.words import quote
from multivon_report.core.run import Evaluator, numbered, short_hash

_HASHED_NONE = {"sha256": hashlib.sha256(b"null").hexdigest()}
_GENERATED = {"_questions", "_used_fallback", "_model_fn"}
_SHOWN = ("class", "threshold", "judge", "calibrated threshold")


def evaluators_from_lock(entries: Sequence[Mapping[str, Any]]) -> tuple[Evaluator, ...]:
    urls = (str((entry.get("judge") or {}).get("base_url")) for entry in entries)
    learn_environment({"judge URLs": " ".join(urls)})
    definitions = [{k: mask(v) for k, v in _definition(entry).items()} for entry in entries]
    families = [
        # A custom evaluator need not name itself.
        clean(parts["class"] if entry["name"] == "evaluator" else str(entry["name"]))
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


def steady_part(first: Evaluator, second: Evaluator) -> Evaluator:
    """Without what differs between two loads of the same code, such as a timestamp."""
    return evolve(first, fingerprint=dict(first.fingerprint.items() & second.fingerprint.items()))


def differences(before: Evaluator, after: Evaluator) -> list[str]:
    """Only what both record is compared, since engines of other ages record other things."""
    old, new = before.definition, after.definition
    if before.fingerprint and after.fingerprint:
        # Ours cover the settings too, and do not vary with the checkout's path.
        old = {k: v for k, v in old.items() if not k.startswith("config ")} | before.fingerprint
        new = new | after.fingerprint
    return [
        f"{part} {quote(old[part], 60)} → {quote(new[part], 60)}"
        if part in _SHOWN
        else quote(part, 60)
        for part in sorted(new, key=lambda part: (part not in _SHOWN, part))
        if part in old and old[part] != new[part]
    ]
