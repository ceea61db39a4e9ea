"""The memory of a process with all its descendants, on Linux."""

import contextlib
import re
import threading
from collections.abc import Iterator
from pathlib import Path

_SECONDS_BETWEEN_SAMPLES = 0.2


def _megabytes(pid: int) -> float:
    """Proportional set size, so that pages which processes share count once."""
    folder = Path("/proc") / str(pid)
    with contextlib.suppress(OSError):  # it has just ended
        own = sum(map(int, re.findall(r"(?m)^Pss: +(\d+)", (folder / "smaps_rollup").read_text())))
        children = [c for file in folder.glob("task/*/children") for c in file.read_text().split()]
        return own / 1024 + sum(_megabytes(int(child)) for child in children)
    return 0.0


@contextlib.contextmanager
def peak_memory(pid: int) -> Iterator[list[float]]:
    """The samples, in megabytes."""
    samples, done = [0.0], threading.Event()

    def sample() -> None:
        while not done.wait(_SECONDS_BETWEEN_SAMPLES):
            samples.append(_megabytes(pid))

    threading.Thread(target=sample, daemon=True).start()
    try:
        yield samples
    finally:
        done.set()
