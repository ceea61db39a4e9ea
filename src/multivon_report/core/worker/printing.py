"""For --verbose: tells the command which trial printed what."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import Any

from . import protocol
from .channel import Channel
from .step import current_step


class _TrialStream:
    """What is written outside a trial goes to the real stream, which the command reads too."""

    def __init__(self, stream: Any, channel: Channel) -> None:
        self._stream, self._channel = stream, channel

    def write(self, text: str) -> int:
        step = current_step.get()
        if step and step.running and step.trial is not None and self._channel.usable:
            self._channel.send(protocol.Printed(step.trial, str(text)))
        else:
            self._stream.write(text)
            self._stream.flush()
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        self.write("".join(lines))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def send_what_trials_print(channel: Channel) -> None:
    sys.stdout, sys.stderr = (_TrialStream(stream, channel) for stream in (sys.stdout, sys.stderr))
