"""The keys of pyproject.toml that decide what is judged, or how strictly, are the base's.

What the change adds or edits there applies only where it is stricter, or where the base's value
cannot work any more.
"""

from pathlib import Path
from typing import Any

from attrs import evolve, fields_dict

from multivon_report.cli.configuration import folders_up
from multivon_report.cli.options import Values
from multivon_report.cli.pyproject import MAX_PYPROJECT_BYTES, read_table
from multivon_report.core.git.base import BaseCommit
from multivon_report.core.model.errors import UserError
from multivon_report.core.model.findings import KeyWaits
from multivon_report.core.model.settings import DEFAULT_RUNS, FailOn, Proposed, Settings

_ALWAYS_THE_BASES = ("baseline", "accept_label", "provider", "comment_mode", "audit_seconds")
# A project cannot be run without them, so the change that adopts the tool may set them.
_SET_ON_ADOPTION = ("python", "baseline_python", "baseline_setup", "shared_files", "timeout")
_STRICTER_IF_ADDED = ("lockfile", "staleness")
_EACH_SIDES_OWN = ("model", "suite_args")  # they say what the app is, as the suite file does
_DEFAULTS = {name: field.default for name, field in fields_dict(Settings).items()}


def as_the_base_has_it(
    settings: Settings, explicit: Values, table: Values | None, base: BaseCommit
) -> Settings:
    if not (base.repo and (table is not None or base.trusted_commit)):
        return settings
    old = table or {}

    def differs(name: str) -> bool:
        return name not in explicit and getattr(settings, name) != old.get(name, _DEFAULTS[name])

    kept = [*_ALWAYS_THE_BASES, *(_SET_ON_ADOPTION if table is not None else ())]
    kept += [name for name in _STRICTER_IF_ADDED if name in old and old[name].exists()]
    if "python" in old and "/" in old["python"] and not Path(old["python"]).exists():
        kept.remove("python")
    levels = list(FailOn)
    if levels.index(settings.fail_on) < levels.index(old.get("fail_on", Settings().fail_on)):
        kept.append("fail_on")
    if (settings.runs_per_case or 0) < old.get("runs_per_case", DEFAULT_RUNS):
        kept.append("runs_per_case")
    waiting = list(filter(differs, kept))
    on_head = {name: getattr(settings, name) for name in filter(differs, _EACH_SIDES_OWN)}
    values: dict[str, Any] = {name: old.get(name, _DEFAULTS[name]) for name in (*waiting, *on_head)}
    proposed = Proposed(on_head)
    if differs("gate_policy"):
        values["gate_policy"] = old.get("gate_policy")
        proposed = evolve(proposed, gate_policy=settings.gate_policy, edits_policy_key=True)
    if table is not None and differs("prepare"):  # each side is built as its own commit says
        proposed = evolve(proposed, base_prepare=old.get("prepare", ""))
    if "prices" not in explicit and settings.prices != old.get("prices", {}):
        added = {model: evolve(p, unless_listed=True) for model, p in settings.prices.items()}
        values["prices"] = added | old.get("prices", {})
    base.notes += [KeyWaits(name.replace("_", "-")) for name in waiting]
    return evolve(settings, proposed=proposed, **values)


def table_of_the_base(base: BaseCommit) -> Values | None:
    for folder in folders_up(Path.cwd().resolve()):
        file = folder / "pyproject.toml"
        try:
            raw = base.base_version(file, MAX_PYPROJECT_BYTES) or b""
            # This change may be the one that mends a key, and the others still hold.
            table = read_table(raw, file, skip_bad_keys=True)
        except UserError:
            continue
        if table is not None:
            return table
    return None
