"""A step of the action: prints the commits that name its entries in actions/cache."""

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path

from multivon_report.core.git.base import BaseCommit
from multivon_report.core.git.ownership import trust_workspace
from multivon_report.core.git.repository import Repo
from multivon_report.core.model.errors import UserError
from multivon_report.core.model.settings import Settings
from multivon_report.providers import ci
from multivon_report.providers.github import connect


def cache_keys(folder: Path, env: Mapping[str, str]) -> dict[str, str]:
    """`base` is the commit that the gate will compare with, and `own` names what this job saves."""
    head, base = env.get("GITHUB_SHA", ""), ""
    with contextlib.suppress(UserError):  # the gate will meet it too, and explain it
        repo = Repo.around(folder)
        change = connect(Settings(), env).change(repo)
        base = change.base_commit or BaseCommit(repo, change, None).trusted_commit or ""
    base = base or head
    # A pushed commit is the base of what follows it.
    return {"base": base, "own": head if env.get("GITHUB_EVENT_NAME") == "push" else base}


if __name__ == "__main__":
    trust_workspace(ci.workspace(os.environ))
    for name, commit in cache_keys(Path.cwd(), os.environ).items():
        print(f"{name}={commit}")
