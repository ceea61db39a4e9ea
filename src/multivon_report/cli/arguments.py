"""The command line. Values stay text here, like those from every other source."""

import argparse
import shlex
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NoReturn

from multivon_report import __version__
from multivon_report.cli.options import OPTIONS
from multivon_report.core.model.errors import UserError, choices_hint

_OUTPUTS = ("json", "markdown", "junit", "html")
_COMMANDS = {
    "demo": ("Gate a harmful change to a small app in a throwaway repository.", _OUTPUTS),
    "compare": ("Give the verdict on two saved runs.", ("fail-on", "gate-policy", *_OUTPUTS)),
    "publish": (
        "Post a Report that --json saved.",
        ("provider", "comment-mode", "fail-on", *_OUTPUTS),
    ),
    "init": (
        "Check the suites and write the CI configuration, or add to it.",
        ("provider", "suite", "suite-args", "model", "python"),
    ),
    "install-skill": ("Install the eval-audit skill for Claude Code.", ()),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}. See {self.prog} --help.")


def _parser(command: str, description: str, names: Collection[str], epilog: str = "") -> _Parser:
    parser = _Parser(
        prog=f"multivon-report {command}".strip(),
        usage=None if command else "%(prog)s [COMMAND] [options] [-- suite arguments]",
        description=description,
        epilog=epilog,
        allow_abbrev=False,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    for option in OPTIONS:
        if option.name in names:
            text = f"{option.help} Default: {option.default}."
            if option.metavar:
                action = "append" if option.repeats else "store"
                parser.add_argument(
                    f"--{option.name}", action=action, metavar=option.metavar, help=text
                )
            else:
                parser.add_argument(
                    f"--{option.name}", action="store_const", const="true", help=text
                )
    return parser


def parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    words, suite_args = list(argv), None
    if "--" in words:
        words, suite_args = words[: words.index("--")], words[words.index("--") + 1 :]
    command = words.pop(0) if words and words[0] in _COMMANDS else "gate"
    names: Collection[str] = [option.name for option in OPTIONS]
    if command == "gate":
        listing = "\n".join(f"  {name:15}{text}" for name, (text, _) in _COMMANDS.items())
        description = (
            "Runs a multivon-eval suite on a change and on its baseline, and gives a verdict."
        )
        parser = _parser("", description, names, f"commands:\n{listing}")
        parser.add_argument("--version", action="version", version=f"multivon-report {__version__}")
    else:
        description, names = _COMMANDS[command]
        parser = _parser(command, description, names)
    if command == "compare":
        parser.add_argument("base", metavar="BASE.json", type=Path)
        parser.add_argument("head", metavar="HEAD.json", type=Path)
    elif command == "publish":
        parser.add_argument("report", metavar="REPORT.json", type=Path)
    elif command == "init":
        parser.add_argument(
            "--source",
            metavar="REPOSITORY@COMMIT",
            help="Where CI gets multivon-report: OWNER/NAME on GitHub, or a git URL. "
            "Default: where this copy was installed from.",
        )
    elif command == "install-skill":
        parser.add_argument(
            "--user", action="store_true", help="For all your projects, not only this one."
        )
        parser.add_argument("--force", action="store_true", help="Replace a skill of that name.")
    arguments, unknown = parser.parse_known_args(words)
    if unknown:
        flags = [f"--{name.replace('_', '-')}" for name in vars(arguments)]
        help_text = parser.format_help()
        flags = [flag for flag in flags if flag in help_text]  # no positional ones
        known = flags if unknown[0].startswith("-") else _COMMANDS
        raise UserError(f"Unknown argument {unknown[0]!r}. {choices_hint(unknown[0], known)}")
    for name, value in vars(arguments).items():
        if isinstance(value, list):
            setattr(arguments, name, "\n".join(value))
    arguments.command = command
    if suite_args:
        arguments.suite_args = shlex.join(suite_args)
    return arguments
