"""The workflow for GitHub Actions."""

import os
import re
from collections.abc import Mapping

import yaml

from multivon_report.cli.setup.ci_job import Files, ask_to_add, works_in
from multivon_report.cli.setup.installs import Install
from multivon_report.cli.setup.needs import Needs
from multivon_report.cli.setup.source import ASK_FOR_SOURCE, GITHUB, Source, remote_of
from multivon_report.cli.setup.yaml_text import (
    Document,
    child,
    from_template,
    indented,
    items,
    literal,
    pairs,
    quoted,
    text_of,
)
from multivon_report.core.git.history import default_branch_name
from multivon_report.core.git.repository import Repo
from multivon_report.core.model.errors import UserError


class GitHubJob:
    oldest_python_minor = 10  # the action brings its own

    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        self.document = Document(repo.root / ".github" / "workflows" / "multivon-report.yml")
        jobs = child(self.document.root, "jobs")
        each = jobs.value if isinstance(jobs, yaml.MappingNode) else ()
        steps = [step for _, job in each for step in items(child(job, "steps"))]
        self._steps = steps
        self._gate = next(filter(_is_the_gate, steps), None)
        self.exists = os.path.lexists(self.document.path)
        if self.exists and not self._gate:
            raise UserError(
                f"{self.document.path} has no step that uses multivon-report, and was left as it "
                "is. Rename or delete it to start again."
            )
        self.inputs = child(self._gate, "with")
        self.python = next(
            filter(None, (text_of(s, "with", "python-version") for s in steps)), None
        )

    def create(self, source: Source, needs: Needs, inputs: Mapping[str, str]) -> Files:
        own, (copy, ref) = remote_of(self._repo), source
        if copy.host not in (GITHUB, own and own.host) or copy.path.count("/") != 1:
            raise UserError(
                f"GitHub cannot use an action from {copy.server}/{copy.path}. Push a copy to your "
                f"GitHub. {ASK_FOR_SOURCE}"
            )
        gate = [f"uses: {copy.path}@{ref}"]
        gate += ["with:", *indented(pairs(inputs))] if inputs else []
        gate += ["env:", *indented(_secrets(needs.keys))] if needs.keys else []
        branch = re.sub(r"[+!]", r"\\\g<0>", default_branch_name(self._repo))  # it is a pattern
        text = from_template(
            "github.yml",
            branch=[f"- {quoted(branch)}"],
            python=pairs({"python-version": needs.python}),
            installs=_steps(needs.installs),
            gate=gate,
        )
        return {self.document.path: text}

    def installs_in(self, folder: str) -> bool:
        return any(
            os.path.normpath(text_of(step, "working-directory")) == folder
            or works_in(text_of(step, "run"), folder)
            for step in self._steps
        )

    def extend(self, needs: Needs) -> Files:
        document, env = self.document, child(self._gate, "env")
        if not document.add_item_before(self._gate, steps := _steps(needs.installs)):
            ask_to_add(document, "before the gate's step", steps)
        if secrets := _secrets([key for key in needs.keys if not document.mentions(key)]):
            place, lines = (env, secrets) if env else (self._gate, ["env:", *indented(secrets)])
            if not document.add_keys(place, lines):
                ask_to_add(document, "to the env of the gate's step", secrets)
        return {document.path: document.edited}

    def next_steps(self, keys: list[str]) -> str:
        secrets = f"add the repository secrets {', '.join(keys)}, " if keys else ""
        return f"Next: {secrets}commit, open a pull request, and make `evals` a required check."


def _is_the_gate(step: yaml.Node) -> bool:
    return text_of(step, "id") == "evals" or "multivon-report" in text_of(step, "uses")


def _steps(installs: list[Install]) -> list[str]:
    lines = []
    for folder, commands in installs:
        lines.append(f"- name: {quoted('Install ' + ('the project' if folder == '.' else folder))}")
        lines += indented(pairs({"working-directory": folder} if folder != "." else {}))
        lines += ["  run: |", *indented(map(literal, commands), 4)]
    return lines


def _secrets(keys: list[str]) -> list[str]:
    return [f"{key}: ${{{{ secrets.{key} }}}}" for key in keys]
