"""Settings from flags, then CI inputs, then pyproject.toml."""

import argparse
import os
import shlex
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from attrs import evolve

from multivon_report.cli.options import OPTIONS, Option
from multivon_report.core.discovery import suite_candidates
from multivon_report.core.errors import UserError, choices_hint
from multivon_report.core.files import MIB, read_bytes
from multivon_report.core.jobs.anchor import Anchor
from multivon_report.core.settings import Settings

MAX_PYPROJECT_BYTES = MIB
_BY_NAME = {option.name: option for option in OPTIONS}
# These decide how a change is judged, so it does not get to edit them.
_GUARDED = ("baseline", "gate_policy", "fail_on", "accept_label")

Values = dict[str, Any]


def _parsed(option: Option, text: str, origin: str, folder: Path) -> Values:
    if not (text := text.strip()):
        return {}
    try:
        value = option.parse(text)
    except ValueError as error:
        raise UserError(f"{origin} cannot be {text[:200]!r}. {error}") from error
    if isinstance(value, Path) or (option.name == "python" and os.sep in value):
        path = Path(os.path.abspath(folder / os.path.expanduser(value)))
        value = path if isinstance(value, Path) else str(path)
    return {option.field: value}


def explicit_values(arguments: argparse.Namespace, env: Mapping[str, str]) -> Values:
    values: Values = {}
    here = Path.cwd()
    for option in OPTIONS:
        if hasattr(arguments, option.field):
            values |= _parsed(
                option, env.get(option.variable, ""), f"The input {option.name}", here
            )
            values |= _parsed(
                option, getattr(arguments, option.field) or "", f"--{option.name}", here
            )
    if saved := env.get("MULTIVON_BASELINE_REPORT", "").strip():
        values["baseline"] = Path(os.path.abspath(saved))
    return values


def _table(raw: bytes, path: Path) -> Values | None:
    if b"multivon" not in raw.lower().replace(b"\0", b""):
        return None
    try:
        tools = tomllib.loads(raw.decode("utf-8-sig")).get("tool", {})
    except (ValueError, RecursionError) as error:
        raise UserError(
            f"{path} is not valid UTF-8 TOML ({error}). Fix it and run again."
        ) from error
    names = (
        [name for name in tools if name.lower().replace("_", "-") == "multivon-report"]
        if isinstance(tools, dict)
        else []
    )
    if not names:
        return None
    if len(names) > 1 or not isinstance(tools[names[0]], dict):
        raise UserError(f"{path} needs exactly one table [tool.multivon-report].")
    values: Values = {}
    for key, value in tools[names[0]].items():
        option = _BY_NAME.get(key.lower().replace("_", "-"))
        if option is None:
            raise UserError(
                f"{path}: unknown key {key!r} in [tool.multivon-report]. "
                f"{choices_hint(key, _BY_NAME)}"
            )
        if isinstance(value, list) and option.name in ("suite-args", "prices"):
            value = (shlex.join if option.name == "suite-args" else ",".join)(map(str, value))
        if isinstance(value, (list, dict)):
            raise UserError(f"{path}: {key} takes one value. {option.help}")
        if option.field in values:
            raise UserError(f"{path}: {option.name} is given twice. Keep one.")
        values |= _parsed(option, str(value), f"{path}: {key}", path.parent)
    return values


def _folders_up(start: Path) -> list[Path]:
    """From here to the root of the checkout, if there is one."""
    folders = [start, *start.parents]
    top = next((n for n, folder in enumerate(folders) if (folder / ".git").exists()), 0)
    return folders[: top + 1]


def load_settings(explicit: Values) -> Settings:
    here = Path.cwd().resolve()
    stored: Values = {}
    project = here
    for folder in _folders_up(here):
        file = folder / "pyproject.toml"
        table = (
            _table(read_bytes(file, "file", MAX_PYPROJECT_BYTES), file) if file.is_file() else None
        )
        if table is not None:
            stored, project = table, folder
            break
    suite = (stored | explicit).get("suite")
    if "suite" in explicit:
        # Its relative paths work as under `python SUITE`, or from the folder that holds both.
        shared = Path(os.path.commonpath([here, explicit["suite"].resolve()]))
        project = shared if shared in _folders_up(here) else here
    elif suite is None:
        project = next(
            (folder for folder in _folders_up(here) if suite_candidates(folder)), project
        )
    return _checked(Settings(project=project, **(stored | explicit)))


def as_the_base_has_it(settings: Settings, explicit: Values, anchor: Anchor) -> Settings:
    for folder in _folders_up(Path.cwd().resolve()):
        file = folder / "pyproject.toml"
        try:
            table = _table(anchor.base_version(file, MAX_PYPROJECT_BYTES) or b"", file)
        except UserError:
            continue  # this change may be the one that mends it
        if table is None:
            continue
        for name in _GUARDED:
            if name in table and name not in explicit and table[name] != getattr(settings, name):
                settings = evolve(settings, **{name: table[name]})
                key = name.replace("_", "-")
                anchor.notes.append(
                    f"This change edits `{key}` in `pyproject.toml`. The base's value was used."
                )
        break
    return settings


def _checked(settings: Settings) -> Settings:
    modes = {
        "--audit": settings.audit,
        "--shard": settings.shard,
        "--from-shards": settings.from_shards,
    }
    chosen = [name for name, value in modes.items() if value]
    if len(chosen) > 1:
        raise UserError(f"{' and '.join(chosen)} do not go together. Choose one.")
    if settings.audit and settings.save_report:
        raise UserError(
            "An audit leaves cases out, so it makes no baseline. Drop --audit or --save-report."
        )
    written = [settings.json, settings.markdown, settings.junit, settings.html]
    kept = [
        settings.baseline,
        settings.save_report,
        settings.suite,
        settings.gate_policy,
        settings.lockfile,
    ]
    for path in filter(None, written):
        if path in kept or written.count(path) > 1:
            raise UserError(
                f"Two options name {path}, and one would overwrite it. Give each its own file."
            )
    if settings.shard and settings.save_report and settings.save_report == settings.baseline:
        raise UserError("A shard would overwrite the baseline. Give --save-report another file.")
    return settings
