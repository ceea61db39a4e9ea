"""Which cache a job uses, and under which key."""

import hashlib

from multivon_report import __version__
from multivon_report.core.git.repository import environment_without_repository
from multivon_report.core.runner.interpreter import Interpreter
from multivon_report.core.stages.resolve import Inputs
from multivon_report.core.store.cache import Cache, deciding_variables, default_folder


def open_cache(inputs: Inputs, interpreter: Interpreter) -> Cache | None:
    repo, settings = inputs.repo, inputs.settings
    if repo is None or settings.no_cache:
        return None
    folder = settings.cache_dir or default_folder()
    # A change must not be able to bring its own baseline along.
    if (inside := repo.relative(folder.resolve())) and repo.paths("ls-files", "--", inside):
        return None
    env_files = [parent / ".env" for parent in inputs.env_folders]
    setting = [
        __version__,
        repo.relative(settings.project),
        [settings.suite_args, settings.model, settings.baseline_setup, settings.runs_per_case],
        [settings.workers, settings.timeout, repr(sorted(settings.prices.items()))],
        [interpreter.version, interpreter.packages],
        [hashlib.sha256(file.read_bytes()).hexdigest() for file in env_files if file.is_file()],
        deciding_variables(environment_without_repository(), repo.root),
    ]
    return Cache(folder, setting)
