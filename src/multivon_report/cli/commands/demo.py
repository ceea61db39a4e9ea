"""The real pipeline on a throwaway repository."""

import argparse
import os
import sys
import tempfile
from importlib.resources import files
from pathlib import Path

from multivon_report.cli.commands.gate import gate
from multivon_report.cli.configuration import explicit_values
from multivon_report.core.git.base import BaseCommit
from multivon_report.core.git.repository import Repo
from multivon_report.core.model.settings import Settings, SuiteFile
from multivon_report.core.render.console import say
from multivon_report.core.stages.resolve import Job
from multivon_report.providers import local

_RULE = "Never include a customer's contact details.\n"
_REWORDED = "Be as helpful and as complete as you can.\n"
_GIT_CONFIG = {"user.name": "demo", "user.email": "demo@example.com", "commit.gpgSign": "false"}


def run(arguments: argparse.Namespace) -> int:
    outputs = {k: v for k, v in explicit_values(arguments, {}).items() if k != "baseline"}
    with tempfile.TemporaryDirectory(prefix="multivon-report-demo-") as folder:
        repo = Repo(Path(folder).resolve())
        for source in (files("multivon_report") / "templates" / "demo").iterdir():
            if source.is_file():
                (repo.root / source.name).write_bytes(source.read_bytes())
        repo.run("init", "--quiet", "--initial-branch=main")
        repo.run("add", "--force", ".")
        repo.run("commit", "--quiet", "--message=Add the support bot", config=_GIT_CONFIG)
        prompt = repo.root / "prompt.txt"
        prompt.write_text(prompt.read_text().replace(_RULE, _REWORDED))
        say(f"Someone edits the prompt of a support bot:\n  - {_RULE}  + {_REWORDED}")
        settings = Settings(project=repo.root, python=sys.executable, no_cache=True, **outputs)
        provider = local.connect(settings, os.environ)
        base = BaseCommit(repo, provider.change(repo), "main")
        status = gate(Job(settings, [SuiteFile(repo.root / "eval.py", settings)], base), provider)
    say(f"\nIn your project this exits with {status}. Try it there: multivon-report")
    return 0
