"""Settings from flags, then CI inputs, then pyproject.toml."""

import argparse
import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from multivon_report.cli.options import OPTIONS, Values
from multivon_report.cli.pyproject import MAX_PYPROJECT_BYTES, read_table
from multivon_report.core.git.discovery import WorkingTree, suites_in
from multivon_report.core.model.errors import UserError
from multivon_report.core.model.settings import Settings
from multivon_report.core.store.files import read_bytes


def explicit_values(arguments: argparse.Namespace, env: Mapping[str, str]) -> Values:
    values: Values = {}
    here = Path.cwd()
    for option in OPTIONS:
        if hasattr(arguments, option.field):
            values |= option.values(env.get(option.variable, ""), f"The input {option.name}", here)
            values |= option.values(
                getattr(arguments, option.field) or "", f"--{option.name}", here
            )
    if saved := env.get("MULTIVON_BASELINE_REPORT", "").strip():
        values["baseline"] = Path(os.path.abspath(saved))
    return values


def folders_up(start: Path) -> list[Path]:
    """From here to the root of the checkout, if there is one."""
    folders = [start, *start.parents]
    top = next((n for n, folder in enumerate(folders) if (folder / ".git").exists()), 0)
    return folders[: top + 1]


class Configuration(NamedTuple):
    project: Path
    table: Values  # of pyproject.toml
    explicit: Values  # flags and CI inputs

    def settings(self, own: Values | None = None) -> Settings:
        """The job's or, with the values of its own table, one suite's."""
        values: Values = {"project": self.project, **self.table, **(own or {}), **self.explicit}
        return _checked(Settings(**{name: v for name, v in values.items() if name != "suites"}))


def load_configuration(explicit: Values) -> Configuration:
    here = Path.cwd().resolve()
    stored: Values = {}
    project = here
    for folder in folders_up(here):
        file = folder / "pyproject.toml"
        table = (
            read_table(read_bytes(file, "file", MAX_PYPROJECT_BYTES), file)
            if file.is_file()
            else None
        )
        if table is not None:
            stored, project = table, folder
            break
    if "suite" in explicit:
        # Its relative paths work as under `python SUITE`, or from the folder that holds both.
        shared = Path(os.path.commonpath([here, *(path.resolve() for path in explicit["suite"])]))
        project = shared if shared in folders_up(here) else here
    elif not (stored.get("suite") or stored.get("suites")):
        project = next((f for f in folders_up(here) if suites_in(WorkingTree(f), f)), project)
    return Configuration(project, stored, explicit)


def _checked(settings: Settings) -> Settings:
    modes = {
        "--audit": settings.audit,
        "--shard": settings.shard,
        "--from-shards": settings.from_shards,
    }
    chosen = [name for name, value in modes.items() if value]
    filters = [f"--{name}" for name in ("tag", "case", "failed") if getattr(settings, name)]
    if chosen:
        chosen += [*filters, *["--estimate"] * settings.estimate][:1]
    if filters and settings.save_report:
        raise UserError(
            f"{filters[0]} leaves cases out, so it makes no baseline. Drop it or --save-report."
        )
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
        *settings.suite,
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
