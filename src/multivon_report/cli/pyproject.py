"""The [tool.multivon-report] table, and the suites' own tables in it."""

import re
import shlex
import tomllib
from pathlib import Path

from multivon_report.cli.options import OPTIONS, Values
from multivon_report.core.model.errors import UserError, choices_hint
from multivon_report.core.store.files import MIB

MAX_PYPROJECT_BYTES = MIB
_RUN_MODES = ("shard", "from-shards", "audit", "tag", "case", "failed", "estimate")
_SUITE_KEYS = (
    *("suite", "suite-args", "model", "python", "baseline-python", "prepare", "baseline-setup"),
    *("shared-files", "runs-per-case", "workers", "evaluator-concurrency", "timeout", "lockfile"),
    "staleness",
)
# tomllib takes quadratic time over the parts of a key.
_MOST_PARTS = 64
_ENDLESS_KEY = re.compile(
    rb"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){%d}""" % _MOST_PARTS
)
_BY_NAME = {option.name: option for option in OPTIONS}


def read_table(raw: bytes, path: Path, skip_bad_keys: bool = False) -> Values | None:
    if b"multivon" not in raw.lower().replace(b"\0", b""):
        return None
    if _ENDLESS_KEY.search(raw):
        raise UserError(
            f"{path} has a key of over {_MOST_PARTS} dotted parts. Is it the right file?"
        )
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
        try:
            if key.lower() == "suites":
                values["suites"] = tuple(_suite_table(own, path) for own in _tables(value, path))
            else:
                values |= _values(key, value, path, path.parent, values)
        except UserError:
            if not skip_bad_keys:
                raise
    return values


def _tables(value: object, path: Path) -> list[dict[str, object]]:
    if not (isinstance(value, list) and all(isinstance(item, dict) for item in value)):
        raise UserError(
            f"{path}: give each suite a table [[tool.multivon-report.suites]], with two brackets. "
            "A plain list of files goes under `suite`."
        )
    return value


def _suite_table(table: dict[str, object], path: Path) -> Values:
    keys = {key.lower().replace("_", "-"): value for key, value in table.items()}
    values: Values = {}
    if len(keys) < len(table):
        raise UserError(f"{path}: a suite's table gives one key twice. Keep one.")
    if folder := str(keys.pop("working-directory", "")).strip():
        values["project"] = (path.parent / folder).resolve()
    for key, value in keys.items():
        if key not in _SUITE_KEYS:
            whole = " It holds for the whole job, so move it up." if key in _BY_NAME else ""
            raise UserError(
                f"{path}: a suite's table cannot have {key!r}.{whole} "
                f"{choices_hint(key, (*_SUITE_KEYS, 'working-directory'))}"
            )
        first = str(value[0] if isinstance(value, list) and value else value)
        from_root = not folder or Path(first.strip()).is_relative_to(folder)
        values |= _values(key, value, path, path.parent if from_root else values["project"], values)
    return values


def _values(key: str, value: object, path: Path, folder: Path, so_far: Values) -> Values:
    option = _BY_NAME.get(key.lower().replace("_", "-"))
    if option is None:
        raise UserError(
            f"{path}: unknown key {key!r} in [tool.multivon-report]. {choices_hint(key, _BY_NAME)}"
        )
    if isinstance(value, list) and option.name in ("suite-args", "prices"):
        value = (shlex.join if option.name == "suite-args" else ",".join)(map(str, value))
    if isinstance(value, list) and option.repeats:
        value = "\n".join(map(str, value))
    if isinstance(value, (list, dict)):
        raise UserError(f"{path}: {key} takes one value. {option.help}")
    if option.field in so_far:
        raise UserError(f"{path}: {option.name} is given twice. Keep one.")
    values = option.values(str(value), f"{path}: {key}", folder)
    if option.name in _RUN_MODES and any(values.values()):
        raise UserError(
            f"{path}: {key} would apply to every job, the required check too. Pass --{option.name} "
            "to the one command instead."
        )
    return values
