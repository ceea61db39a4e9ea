"""Checks that the suites load, then writes one CI configuration for them, or adds to it."""

import argparse
import os
from pathlib import Path

from multivon_report.cli.configuration import Configuration, explicit_values, folders_up
from multivon_report.cli.options import Values
from multivon_report.cli.setup.checking import Checked, check_suites
from multivon_report.cli.setup.ci_job import CiJob
from multivon_report.cli.setup.github_job import GitHubJob
from multivon_report.cli.setup.gitlab_job import MAIN_FILE, GitLabJob
from multivon_report.cli.setup.listing import Listing, list_suites, table_in
from multivon_report.cli.setup.needs import needs_of
from multivon_report.cli.setup.source import installed_source, named_source, remote_of
from multivon_report.cli.setup.yaml_text import text_of
from multivon_report.core.git.repository import Repo
from multivon_report.core.model.errors import UserError
from multivon_report.core.model.settings import FailOn, ProviderName
from multivon_report.core.render.console import say, warn
from multivon_report.core.store.files import check_writable, write_whole

_NEW_INPUTS = {"fail-on": FailOn.PR_FIX_THEN_MERGE.value, "accept-label": "evals-accepted"}


def run(arguments: argparse.Namespace) -> int:
    explicit, here = explicit_values(arguments, {}), Path.cwd().resolve()
    if (repo := Repo.around(here)) is None:
        raise UserError("This folder is not a git checkout. Run git init first.")
    top = next((folder for folder in folders_up(here) if table_in(folder) is not None), repo.root)
    job = _job(repo, explicit.get("provider") or (table_in(top) or {}).get("provider"))
    source = named_source(arguments.source) if arguments.source else None
    if job.exists:
        top = (repo.root / text_of(job.inputs, "working-directory")).resolve()
    else:
        source = source or installed_source()
    names = repo.paths("ls-files", "--cached", "--others", "--exclude-standard")
    known = {repo.root / name for name in names}
    listing = list_suites(top, explicit, known, job.exists)
    python = {"python": explicit["python"]} if "python" in explicit else {}
    suites = check_suites(Configuration(top, listing.table, python), repo)
    needs = needs_of(suites, repo.root, known, job.python, job.oldest_python_minor)
    if source and not job.exists:
        files = job.create(source, needs, _inputs(repo, top, listing.table))
    else:
        lacking = [
            install
            for install in needs.installs
            if not _serves_the_job(repo.root / install.folder, listing, suites)
            and (install.folder == "." or not job.installs_in(install.folder))
        ]
        files = job.extend(needs._replace(installs=lacking))
    if listing.addition:
        files[listing.file] = (_text(listing.file) or "") + listing.addition
    if _write({path: text for path, text in files.items() if text != _text(path)}):
        say(job.next_steps(needs.keys))
    else:
        say(f"{os.path.relpath(job.document.path)} covers these suites already.")
    for name in (key.replace("_API_KEY", "_BASE_URL") for key in needs.keys):
        if os.environ.get(name) and not job.document.mentions(name):
            warn(f"{name} is set here. Set it in CI too, or the key goes to the default address.")
    if text_of(job.inputs, "suite"):
        warn(f"{job.document.path} gates only its input `suite`. Delete that to gate them all.")
    if job.exists and source and not job.document.mentions(source.ref):
        warn(f"--source is for a new configuration. Change the address in {job.document.path}.")
    return 0


def _job(repo: Repo, provider: ProviderName | None) -> CiJob:
    if provider is ProviderName.LOCAL:
        raise UserError("Local use needs no set-up. Choose --provider github or --provider gitlab.")
    remote = remote_of(repo)
    on_gitlab = (repo.root / MAIN_FILE).exists() or (remote and "gitlab" in remote.host)
    if provider is ProviderName.GITLAB or (on_gitlab and not provider):
        return GitLabJob(repo)
    return GitHubJob(repo)


def _inputs(repo: Repo, top: Path, table: Values) -> dict[str, str]:
    """An input would override what the project has chosen in its table."""
    inputs = {k: value for k, value in _NEW_INPUTS.items() if k.replace("-", "_") not in table}
    folder = top.relative_to(repo.root).as_posix()
    return inputs if folder == "." else {"working-directory": folder, **inputs}


def _serves_the_job(folder: Path, listing: Listing, suites: list[Checked]) -> bool:
    """Any command may be the install of the job's own folder. If a suite used it, there is one."""
    gated = {entry.path for entry in listing.before}
    in_use = any(suite.path in gated for suite in suites if suite.virtualenv_folder == folder)
    return in_use and listing.file.is_relative_to(folder)


def _text(path: Path) -> str | None:
    return path.read_bytes().decode() if path.is_file() else None


def _write(files: dict[Path, str]) -> bool:
    for path in files:
        check_writable(path)
    for path, text in files.items():
        verb = "Added to" if path.exists() else "Wrote"
        write_whole(path, text)
        say(f"{verb} {os.path.relpath(path)}.")
    return bool(files)
