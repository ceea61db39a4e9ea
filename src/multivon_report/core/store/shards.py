"""The file that one shard saves."""

from pathlib import Path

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


@frozen
class ShardFile:
    label: ShardLabel
    head: Results
    base: Results | None  # None when the baseline is a saved file, or there is none


def write_shard(path: Path, shard: ShardFile) -> None:
    base = results_data(shard.base) if shard.base else None
    section = {"label": to_data(shard.label), "base": base}
    write_whole(path, to_text(results_data(shard.head) | {_SECTION: section}))


def read_shard(path: Path) -> ShardFile | None:
    """None for JSON that is not a shard."""
    name = f"The shard {path.name}"
    data = parse_json(read_bytes(path, "shard", MAX_RUN_BYTES), name)
    section = data.get(_SECTION) if isinstance(data, dict) else None
    if not isinstance(section, dict):
        return None
    return ShardFile(
        from_data(section.get("label"), ShardLabel, name),
        results_from_data(data, name, Side.HEAD),
        results_from_data(section["base"], name, Side.BASELINE) if section.get("base") else None,
    )
