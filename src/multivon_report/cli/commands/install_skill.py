"""Installs the eval-audit skill for Claude Code."""

import argparse
from importlib.resources import files
from pathlib import Path

from multivon_report.core.git.repository import Repo
from multivon_report.core.model.errors import UserError
from multivon_report.core.render.console import say
from multivon_report.core.store.files import write_whole


def run(arguments: argparse.Namespace) -> int:
    repo = None if arguments.user else Repo.around(Path.cwd())
    home = Path.home() if arguments.user else repo.root if repo else Path.cwd()
    folder = home / ".claude" / "skills" / "eval-audit"
    target = folder / "SKILL.md"
    text = (files("multivon_report") / "skill" / "SKILL.md").read_text(encoding="utf-8")
    # The engine installs its own skill of this name as a link into its package.
    link = next((path for path in (folder, target) if path.is_symlink()), None)
    differs = target.exists() and target.read_bytes() != text.encode()
    if (link or differs) and not arguments.force:
        what = f"{link} is a link to another skill" if link else f"{target} holds another version"
        raise UserError(f"{what}. Pass --force to replace it.")
    if link:
        link.unlink()
    write_whole(target, text)
    say(f"Installed {target}.")
    return 0
