"""The file that one shard saves."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from attrs import frozen

from multivon_report.core.model.report import Baseline, Spend
from multivon_report.core.model.results import Results
from multivon_report.core.model.settings import Shard
from multivon_report.core.model.suite import Side
from multivon_report.core.store.codec import from_data, to_data
from multivon_report.core.store.files import parse_json, read_bytes, write_whole
from multivon_report.core.store.saved_run import (
    MAX_RUN_BYTES,
    results_data,
    results_from_data,
    to_text,
)

_SECTION = "multivon_report_shard"


@frozen
class ShardLabel:
    shard: Shard
    job: str  # a digest of the commits, the suite and the options
    baseline: Baseline
    spend: Spend
    problems: tuple[str, ...]
    uncrossable: tuple[tuple[Side, str], ...] = ()


@frozen
class ShardFile:
    """`parts` are all its trials: by whose app gave the output, graded by the Results' suite."""

    label: ShardLabel
    parts: Sequence[tuple[Side, Results]]


def write_shard(path: Path, suites: Sequence[tuple[Results, ShardFile]]) -> None:
    """The first suite's head makes the file a saved run like any other."""
    section = [
        {
            "label": to_data(shard.label),
            "parts": [[app, part.suite.side, results_data(part)] for app, part in shard.parts],
        }
        for _, shard in suites
    ]
    write_whole(path, to_text(results_data(suites[0][0]) | {_SECTION: section}))


def read_shard(path: Path) -> list[ShardFile] | None:
    """One for each suite, or None for JSON that is not a shard."""
    name = f"The shard {path.name}"
    data = parse_json(read_bytes(path, "shard", MAX_RUN_BYTES), name)
    if not (isinstance(data, dict) and _SECTION in data):
        return None
    # A shard from 0.1.0 has no list. It is of another job, since its cases have other keys.
    suites = data[_SECTION] if isinstance(data[_SECTION], list) else []
    return [_shard(section, name) for section in from_data(suites, list[dict[str, Any]], name)]


def _shard(section: dict[str, Any], name: str) -> ShardFile:
    parts = from_data(section.get("parts"), list[tuple[Side, Side, Any]], name)
    return ShardFile(
        from_data(section.get("label"), ShardLabel, name),
        [(app, results_from_data(part, name, grader)) for app, grader, part in parts],
    )
