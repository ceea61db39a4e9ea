"""The cases that got worse when a suite was last run here, for --failed. It keeps only digests."""

import contextlib
from collections.abc import Collection
from pathlib import Path

from multivon_report.core.model.errors import UserError
from multivon_report.core.model.text import short_hash
from multivon_report.core.store.files import write_whole


def _path(folder: Path, suite: str) -> Path:
    return folder / "worse" / short_hash(suite)


def read_worse_cases(folder: Path, suite: str) -> set[str]:
    with contextlib.suppress(OSError):
        return set(_path(folder, suite).read_text(errors="replace").split())
    return set()


def update_worse_cases(
    folder: Path, suite: str, measured: Collection[str], worse: Collection[str]
) -> None:
    """What was not measured this time stays as it was."""
    earlier = read_worse_cases(folder, suite)
    if (now := earlier.difference(measured).union(worse)) != earlier:
        with contextlib.suppress(UserError):  # --failed then says that it knows of none
            write_whole(_path(folder, suite), "\n".join(sorted(now)))
