"""The entry point, and the one place that turns an error into an exit code."""

import codecs
import gc
import io
import os
import signal
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module
from types import FrameType
from typing import Any, TextIO

from multivon_report.cli.arguments import parse_arguments
from multivon_report.core.model.errors import UserError
from multivon_report.core.redaction.masking import learn_environment
from multivon_report.core.render.console import say

_OUR_BUG = 70
_ASCII = {
    "−": "-",
    "–": "-",
    "—": "-",
    "·": "|",
    "×": "x",
    "Δ": "Delta",
    "→": "->",
    "…": "...",
    "✓": "+",
    "✗": "x",
    "⚠": "!",
}


class _Interrupted(BaseException):
    pass


def _interrupt(number: int, frame: FrameType | None) -> None:
    # A second signal must not cut the clean-up short.
    for name in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(name, signal.SIG_IGN)
    raise _Interrupted(number)


def _spell_in_ascii(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    return "".join(_ASCII.get(c, "?") for c in error.object[error.start : error.end]), error.end


class _ForgivingFile(io.FileIO):
    """A reader that has gone, as with `| head -1`, must not change the exit code."""

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError:
            return len(data)


def _forgiving(stream: TextIO | None) -> TextIO:
    file = (
        _ForgivingFile(stream.fileno(), "w", closefd=False)
        if stream
        else io.FileIO(os.devnull, "w")
    )
    encoding = stream.encoding if stream else None
    return io.TextIOWrapper(
        io.BufferedWriter(file), encoding, "multivon-report", line_buffering=True
    )


def main(argv: Sequence[str] | None = None) -> int:
    if os.name != "posix":
        say("error: multivon-report needs Linux or macOS. On Windows, run it under WSL.")
        return 2
    codecs.register_error("multivon-report", _spell_in_ascii)
    sys.stdout, sys.stderr = map(_forgiving, (sys.stdout, sys.stderr))
    for name in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(name, _interrupt)
    gc.set_threshold(100_000)  # a log holds many small objects and no cycles
    learn_environment(os.environ)
    try:
        arguments = parse_arguments(sys.argv[1:] if argv is None else argv)
        # Imported on demand, so that --help and each command pay only for what they use.
        command = import_module(
            f"multivon_report.cli.commands.{arguments.command.replace('-', '_')}"
        )
        return int(command.run(arguments))
    except UserError as error:
        say(f"error: {error}")
        return 2
    except _Interrupted as interruption:
        say("Interrupted.")
        return 128 + int(interruption.args[0])
    except Exception:
        say(f"{traceback.format_exc()}This is a fault in multivon-report. Please report it.")
        return _OUR_BUG
