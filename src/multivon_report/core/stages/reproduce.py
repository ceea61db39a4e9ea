"""The command that repeats a job on a developer's machine."""

import os
import shlex
from pathlib import Path

from multivon_report.core.model.report import BaselineKind
from multivon_report.core.stages.resolve import Inputs


def reproduce_command(inputs: Inputs) -> str:
    settings, base = inputs.settings, inputs.source.baseline

    def shown(value: object) -> str:
        return os.path.relpath(value, settings.project) if isinstance(value, Path) else str(value)

    options = {
        "suite": inputs.suite,
        "baseline": base.commit[:12] if base.kind is BaselineKind.RUN else settings.baseline,
        "baseline-setup": settings.baseline_setup,
        "prepare": settings.prepare,
        "model": settings.model,
        "runs-per-case": settings.runs_per_case,
        "gate-policy": settings.gate_policy,
        "lockfile": settings.lockfile,
        "staleness": settings.staleness,
    }
    words = ["multivon-report", *(["--serial"] if settings.serial else [])]
    words += [
        word for name, value in options.items() if value for word in (f"--{name}", shown(value))
    ]
    words += [word for glob in settings.shared_files for word in ("--shared-files", shown(glob))]
    words += [word for tag in settings.tag for word in ("--tag", tag)]
    words += [word for text in settings.case for word in ("--case", text)]
    command = shlex.join([*words, *(["--", *settings.suite_args] if settings.suite_args else [])])
    folder = os.path.relpath(settings.project, inputs.root)
    return command if folder == "." else f"cd {shlex.quote(folder)} && {command}"
