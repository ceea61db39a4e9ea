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


def write_shard(path: Path, head: Results, shard: ShardFile) -> None:
    """`head` makes the file a saved run like any other."""
    parts = [[app, part.suite.side, results_data(part)] for app, part in shard.parts]
    section = {"label": to_data(shard.label), "parts": parts}
    write_whole(path, to_text(results_data(head) | {_SECTION: section}))


def read_shard(path: Path) -> ShardFile | None:
    """None for JSON that is not a shard."""
    name = f"The shard {path.name}"
    data = parse_json(read_bytes(path, "shard", MAX_RUN_BYTES), name)
    section = data.get(_SECTION) if isinstance(data, dict) else None
    if not isinstance(section, dict):
        return None
    # A shard from 0.1.0 is of another job in any case, since its cases have other keys.
    parts = from_data(section.get("parts", []), list[tuple[Side, Side, Any]], name)
    return ShardFile(
        from_data(section.get("label"), ShardLabel, name),
        [(app, results_from_data(part, name, grader)) for app, grader, part in parts],
    )
