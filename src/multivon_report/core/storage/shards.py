"""One CI job's share of the first pass, and putting the shares together."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from attrs import frozen

from multivon_report.core.codec import from_data, to_data
from multivon_report.core.errors import UserError
from multivon_report.core.files import parse_json, read_bytes, write_whole
from multivon_report.core.render.words import quote
from multivon_report.core.report import Baseline, Spend
from multivon_report.core.run import Run
from multivon_report.core.settings import Shard
from multivon_report.core.storage.saved_run import MAX_RUN_BYTES, run_data, run_from_data, to_text

_SECTION = "multivon_report_shard"


@frozen
class Label:
    shard: Shard
    job: str  # a digest of the commits, the suite and the options
    baseline: Baseline
    spend: Spend
    problems: tuple[str, ...]


@frozen
class Share:
    label: Label
    head: Run
    base: Run | None  # None when the baseline is a saved file, or there is none


def keys_of(run: Run, shard: Shard) -> list[str]:
    return sorted(case.key for case in run.cases)[shard.index - 1 :: shard.count]


def write_share(path: Path, share: Share) -> None:
    section = {"label": to_data(share.label), "base": run_data(share.base) if share.base else None}
    write_whole(path, to_text(run_data(share.head) | {_SECTION: section}))


def read_shares(folder: Path, job: str) -> tuple[list[Share], list[str]]:
    """The shares of this job, and what is wrong with the set."""
    shares, problems = [], []
    for path in sorted(folder.rglob("*.json")):
        try:
            share = _read_share(path)
        except UserError as error:
            problems.append(f"A shard cannot be read: {quote(str(error))}.")
            continue
        if share and share.label.job == job:
            shares.append(share)
        elif share:
            problems.append(
                f"The shard {quote(path.name)} is from another commit, suite or set of options."
            )
    return shares, problems + _gaps([share.label.shard for share in shares], folder)


def _read_share(path: Path) -> Share | None:
    name = f"The shard {path.name}"
    data = parse_json(read_bytes(path, "shard", MAX_RUN_BYTES), name)
    section = data.get(_SECTION) if isinstance(data, dict) else None
    if not isinstance(section, dict):
        return None
    base = run_from_data(section["base"], name) if section.get("base") else None
    return Share(from_data(section.get("label"), Label, name), run_from_data(data, name), base)


def _gaps(shards: Sequence[Shard], folder: Path) -> list[str]:
    counts = {shard.count for shard in shards}
    if not counts:
        return [f"There is no shard of this job under {quote(folder.name)}."]
    if len(counts) > 1:
        return ["The shards disagree on how many there are."]
    total = min(counts.pop(), 1000)
    seen = Counter(shard.index for shard in shards)
    return [
        f"Shard {index}/{total} is {'repeated' if seen[index] else 'missing'}."
        for index in range(1, total + 1)
        if seen[index] != 1
    ]


def merged(runs: Sequence[Run], into: Run) -> Run:
    return into.with_trials({c.key: c.trials for run in runs for c in run.cases if c.trials})
