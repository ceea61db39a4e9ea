"""The one list of options, behind the flags, the CI inputs and the keys of pyproject.toml."""

import math
import os
import re
import shlex
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

from multivon_report.core.model.errors import UserError, choices_hint
from multivon_report.core.model.settings import (
    NO_BASELINE,
    CommentMode,
    FailOn,
    Price,
    ProviderName,
    Shard,
)

Values = dict[str, Any]  # by field of Settings


class Option(NamedTuple):
    name: str
    parse: Callable[[str], Any]  # raises ValueError with the fix
    metavar: str  # empty for a switch
    default: str  # as people read it; Settings holds the value
    help: str
    repeats: bool = False  # its values come one a line

    @property
    def field(self) -> str:
        return self.name.replace("-", "_")

    @property
    def variable(self) -> str:
        """How the action and the GitLab template hand over an input without a shell seeing it."""
        return f"MULTIVON_INPUT_{self.field.upper()}"

    def values(self, text: str, origin: str, folder: Path) -> Values:
        """The setting that this text gives, if any. Paths start at `folder`."""
        if not (text := text.strip()):
            return {}
        try:
            value = self.parse(text)
        except ValueError as error:
            raise UserError(f"{origin} cannot be {text[:200]!r}. {error}") from error
        if self.name.endswith("python") and os.sep in value:
            value = str(_absolute(Path(value), folder))
        return {self.field: _absolute(value, folder)}


def _absolute(value: Any, folder: Path) -> Any:
    if isinstance(value, tuple):
        return tuple(_absolute(item, folder) for item in value)
    if isinstance(value, Path):
        return Path(os.path.abspath(folder / os.path.expanduser(value)))
    return value


def _lines(text: str) -> tuple[str, ...]:
    return tuple(line.strip() for line in text.splitlines() if line.strip())


def _globs(text: str) -> tuple[Path, ...]:
    return tuple(map(Path, _lines(text)))


def _one_of(kind: type[StrEnum]) -> Callable[[str], StrEnum]:
    def parse(text: str) -> StrEnum:
        for member in kind:
            if member.lower() == text.lower():
                return member
        raise ValueError(choices_hint(text, kind))

    return parse


def _whole_number(highest: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not re.fullmatch(r"[0-9]{1,9}(\.0)?", text) or not 1 <= float(text) <= highest:
            raise ValueError(f"Give a whole number from 1 to {highest}.")
        return int(float(text))

    return parse


def _positive_number(text: str) -> float:
    if not re.fullmatch(r"[0-9]*\.?[0-9]+(e-?[0-9]+)?", text) or not 0 < float(text) < math.inf:
        raise ValueError("Give a number above zero, such as 2.5, with no unit.")
    return float(text)


def _switch(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise ValueError("Give true or false.")
    return text.lower() == "true"


def _shard(text: str) -> Shard:
    match = re.fullmatch(r"([0-9]{1,3})/([0-9]{1,3})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise ValueError("Give I/N with I from 1 to N, such as 2/4.")
    return Shard(int(match[1]), int(match[2]))


def _prices(text: str) -> dict[str, Price]:
    prices = {}
    for entry in filter(str.strip, re.split("[,\n]", text)):
        match = re.fullmatch(r"\s*(\S+?)\s*=\s*([0-9]*\.?[0-9]+)\s*/\s*([0-9]*\.?[0-9]+)\s*", entry)
        if not match:
            raise ValueError("Give MODEL=IN/OUT in dollars per million tokens: my-model=0.5/1.5.")
        prices[match[1]] = Price(float(match[2]), float(match[3]))
    return prices


def _model(text: str) -> str:
    if not re.fullmatch(r"[\w.]+:[\w.]+", text):
        raise ValueError("Give package.module:function.")
    return text


def _baseline(text: str) -> Path | str:
    if text.lower().endswith(".json"):
        return Path(text)
    if text.lower() == NO_BASELINE:
        return NO_BASELINE
    if re.match("[-+]", text) or re.search(r"[:*\s]", text):
        raise ValueError("Give a git ref, or the path of a saved .json report.")
    return text


def _arguments(text: str) -> tuple[str, ...]:
    return tuple(shlex.split(text))


# fmt: off
OPTIONS = (
    Option("provider", _one_of(ProviderName), "NAME", "detected",
           "Where the verdict goes: local, github or gitlab."),
    Option("suite", _globs, "FILE", "all that are found",
           "Python file of a suite, or a glob. Repeatable.", repeats=True),
    Option("suite-args", _arguments, "ARGS", "none",
           "Arguments for the suite file, quoted as in a shell. Those after -- do the same."),
    Option("model", _model, "MODULE:FUNCTION", "found in the suite file",
           "The function under test."),
    Option("python", str, "PATH", "the first one with multivon-eval",
           "Interpreter that runs the suite."),
    Option("baseline", _baseline, "REF|FILE", "the change's base",
           "Git ref, a saved .json report, or none to run the head alone. "
           "MULTIVON_BASELINE_REPORT wins over it."),
    Option("baseline-python", str, "PATH", "the head's, with the base's pinned versions",
           "Interpreter that runs the baseline."),
    Option("baseline-setup", str, "COMMAND", "none",
           "Shell command to run in the baseline's worktree first."),
    Option("prepare", str, "COMMAND", "none",
           "Shell command to run on each side first, such as one that builds an index."),
    Option("shared-files", _globs, "GLOB", "none",
           "Ignored files that both sides read as they are, such as downloaded data. Repeatable.",
           repeats=True),
    Option("fail-on", _one_of(FailOn), "LEVEL", "PR_NEEDS_REWORK",
           "NEVER, PR_NEEDS_REWORK, PR_FIX_THEN_MERGE or ANY_REGRESSION."),
    Option("runs-per-case", _whole_number(100), "N", "the suite's own, else 3",
           "Runs of each case on each side."),
    Option("workers", _whole_number(256), "N", "the suite's own, else 4",
           "Concurrent calls of the model function, per side."),
    Option("evaluator-concurrency", _whole_number(256), "N", "unbounded",
           "Concurrent evaluators per trial. A suite's own value bounds them over all trials."),
    Option("max-requests", _whole_number(256), "N", "32",
           "Provider requests in flight, over both sides."),
    Option("max-cost", _positive_number, "DOLLARS", "none",
           "Stop as INCONCLUSIVE once the job has spent this much."),
    Option("prices", _prices, "MODEL=IN/OUT,...", "those of genai-prices",
           "Your own prices, in dollars per million input and output tokens."),
    Option("timeout", _positive_number, "SECONDS", "300",
           "Time for one trial, not counting waits in the request queue."),
    Option("serial", _switch, "", "off",
           "Run one side after the other, for apps that hold a port or a database."),
    Option("comment-mode", _one_of(CommentMode), "MODE", "replace",
           "replace, append or off."),
    Option("gate-policy", Path, "FILE", "none",
           "YAML file of gate rules."),
    Option("lockfile", Path, "FILE", "none",
           "A suite.lock to check the suite against."),
    Option("staleness", Path, "DIR", "none",
           "Repository path for the prompt-drift report."),
    Option("accept-label", str, "LABEL", "none",
           "A PR or MR label that lets a failing verdict through, visibly."),
    Option("save-report", Path, "FILE", "none",
           "Save the head's run, to commit as a baseline. With --shard, the shard's file."),
    Option("json", Path, "FILE", "none",
           "Write the Report as JSON."),
    Option("markdown", Path, "FILE", "none",
           "Write the Report as Markdown."),
    Option("junit", Path, "FILE", "none",
           "Write the Report as JUnit XML."),
    Option("html", Path, "FILE", "none",
           "Write the Report as one self-contained page."),
    Option("cache-dir", Path, "DIR", "the user's cache folder",
           "Where baseline runs and replies are stored."),
    Option("no-cache", _switch, "", "off",
           "Neither read nor store baseline runs and replies."),
    Option("no-replay", _switch, "", "off",
           "Send every request, even one that the other side or an earlier job has sent."),
    Option("shard", _shard, "I/N", "none",
           "Run one share of the cases and save it, with no verdict."),
    Option("from-shards", Path, "DIR", "none",
           "Give the verdict on the shards saved under this folder."),
    Option("audit", _switch, "", "off",
           "Run only the cases that the change can affect, for a check before a push."),
    Option("audit-seconds", _positive_number, "SECONDS", "60",
           "About how long the audit's first pass may take."),
    Option("tag", _lines, "NAME", "all cases",
           "Run only the cases with this tag. Repeatable.", repeats=True),
    Option("case", _lines, "TEXT", "all cases",
           "Run only the cases whose input or id holds this text. Repeatable.", repeats=True),
    Option("failed", _switch, "", "off",
           "Run only the cases that got worse in the last run on this machine."),
    Option("estimate", _switch, "", "off",
           "Probe a few cases, and say what the job would take in calls, dollars and minutes."),
    Option("verbose", _switch, "", "off",
           "Show what the suite prints, masked, by side and case."),
)
# fmt: on
