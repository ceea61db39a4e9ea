"""Notices an app that answers from a cache of its own, since such a run is no new draw."""

from pathlib import Path

from multivon_report.core.model.suite import FileUse
from multivon_report.core.worker import protocol


class Echoes:
    """An echo is an output that once took a call or a random draw, and now takes neither."""

    def __init__(self) -> None:
        self.heard = False
        self._earned: set[tuple[str, int]] = set()

    def is_echo(self, case: str, answered: protocol.Answered) -> bool:
        answer = (case, hash(answered.output["text"]))
        if answered.worked and not answered.error:
            self._earned.add(answer)
        echo = not (answered.worked or answered.error) and answer in self._earned
        self.heard |= echo
        return echo


def remove_app_caches(root: Path, files: FileUse) -> None:
    """The project's files that the app created in this job, and read back."""
    for name in {*files.missed} & {*files.opened}:
        for path in (root / f"{name}{ending}" for ending in ("", "-wal", "-shm")):  # SQLite's
            if path.is_file():
                path.unlink()
