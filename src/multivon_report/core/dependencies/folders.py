"""The cache of overlay folders."""

import contextlib
import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

_MAX_IDLE_SECONDS = 7 * 24 * 3600
_MOST_KEPT = 8
_MAY_BE_IN_USE_SECONDS = 24 * 3600
_ENTRY = re.compile(r"overlay-[0-9a-f]{32}(\.\w+)?")


def cached_folder(cache: Path, digest: str, fill: Callable[[Path], None]) -> Path:
    """The folder appears by one rename, so a job sees all of it or none."""
    folder = cache.absolute() / f"overlay-{digest[:32]}"
    if not folder.is_dir():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=f"{folder.name}.", dir=folder.parent) as scratch:
            draft = Path(scratch, "packages")
            fill(draft)
            try:
                draft.rename(folder)
            except OSError:
                if not folder.is_dir():  # or else another job finished first
                    raise
    with contextlib.suppress(OSError):  # a read-only cache, or another job is tidying up too
        os.utime(folder)
        _evict(folder.parent)
    return folder


def _evict(cache: Path) -> None:
    entries = (path for path in cache.iterdir() if _ENTRY.fullmatch(path.name))
    by_idleness = sorted((time.time() - path.stat().st_mtime, path) for path in entries)
    for rank, (idle, path) in enumerate(by_idleness):
        if idle > (_MAX_IDLE_SECONDS if rank < _MOST_KEPT else _MAY_BE_IN_USE_SECONDS):
            # Renamed first, so that an interrupted removal leaves no half of an overlay.
            shutil.rmtree(path.rename(path.with_suffix(f".old{os.getpid()}")), ignore_errors=True)
