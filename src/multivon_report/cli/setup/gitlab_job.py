"""The job for GitLab CI, in the kind of pipeline that the project already runs."""

import os
import re
from collections.abc import Mapping

import yaml

from multivon_report.cli.setup.ci_job import Files, ask_to_add, entering, works_in
from multivon_report.cli.setup.gitlab_rules import Pipeline, Runs
from multivon_report.cli.setup.installs import Install
from multivon_report.cli.setup.needs import Needs
from multivon_report.cli.setup.source import GITHUB, Source, remote_of
from multivon_report.cli.setup.yaml_text import (
    Document,
    child,
    from_template,
    indented,
    items,
    literal,
    pairs,
    text_of,
)
from multivon_report.core.git.repository import Repo
from multivon_report.core.model.errors import UserError
from multivon_report.core.render.console import say, warn

MAIN_FILE = ".gitlab-ci.yml"
_OWN_FILE = ".gitlab/multivon-report.yml"
_TEMPLATE = ".gitlab-ci-template.yml"
_MERGE_REQUEST_RULES = [
    "# Your jobs run in merge request pipelines, so the gate joins them there.",
    "rules:",
    '  - if: $CI_PIPELINE_SOURCE == "merge_request_event"',
    "  - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH",
]
_BRANCH_RULES = [
    "# Your jobs run only in branch pipelines, so the gate stays with them.",
    "rules:",
    "  - if: $CI_COMMIT_BRANCH",
]


class GitLabJob:
    oldest_python_minor = 11  # the image's Python runs the gate too

    def __init__(self, repo: Repo) -> None:
        self._repo, self._main = repo, Document(repo.root / MAIN_FILE)
        self._pipeline, own = Pipeline(self._main), Document(repo.root / _OWN_FILE)
        found = (
            (document, include)
            for document in (*self._pipeline.documents, own)
            for include in items(child(document.root, "include"))
            if _is_the_template(include)
        )
        self.document, include = next(found, (own, None))
        self.exists = include is not None
        if not self.exists and os.path.lexists(own.path):
            raise UserError(
                f"{own.path} does not include {_TEMPLATE}, and was left as it is. Rename or delete "
                "it to start again."
            )
        self.inputs = child(include, "inputs")
        version = re.search(r"python:(3\.[\d.]+)", text_of(self.inputs, "image") or "python:3.12")
        self.python = version[1] if version and self.exists else None

    def create(self, source: Source, needs: Needs, inputs: Mapping[str, str]) -> Files:
        place, install_source = self._addresses(source)
        own = {"install-source": install_source, "image": f"python:{needs.python}", **self._stage()}
        setup = _setup(needs.installs, inputs.get("working-directory", "."))
        first, *others = pairs(place)
        text = from_template(
            "gitlab.yml",
            template=[f"- {first}", *indented(others)],
            inputs=[*pairs({**own, **inputs}), "setup: |", *indented(setup)],
        )
        if overrides := self._overrides():
            text += "\nmultivon-report:\n" + "".join(f"  {line}\n" for line in overrides)
        return {self.document.path: text, **self._included()}

    def installs_in(self, folder: str) -> bool:
        path = os.path.relpath(folder, text_of(self.inputs, "working-directory") or ".")
        return works_in(text_of(self.inputs, "setup"), path)

    def extend(self, needs: Needs) -> Files:
        lines = _setup(needs.installs, text_of(self.inputs, "working-directory") or ".")
        if not self.document.add_text_lines(child(self.inputs, "setup"), lines):
            ask_to_add(self.document, "to the input `setup`", lines)
        return {self.document.path: self.document.edited, **self._included()}

    def next_steps(self, keys: list[str]) -> str:
        names = ", ".join(["MULTIVON_GITLAB_TOKEN (api scope, Reporter role)", *keys])
        return (
            f"Next: add the masked, unprotected CI/CD variables {names}, commit, and open a merge "
            "request."
        )

    def _addresses(self, source: Source) -> tuple[dict[str, str], str]:
        """Of the template, and of the code."""
        own, (copy, ref) = remote_of(self._repo), source
        url = f"{copy.server}/{copy.path}"
        if copy.host == GITHUB:
            place = {"remote": f"https://raw.githubusercontent.com/{copy.path}/{ref}/{_TEMPLATE}"}
        elif own and own.host == copy.host:
            place = {"project": copy.path, "ref": ref, "file": _TEMPLATE}
            url = url.replace("://", "://gitlab-ci-token:${CI_JOB_TOKEN}@")
        else:
            place = {"remote": f"{url}/-/raw/{ref}/{_TEMPLATE}"}
        if "remote" in place:
            say(
                f"GitLab includes the template from {copy.host} without signing in: keep it public."
            )
        return place, f"git+{url}.git@{ref}"

    def _stage(self) -> dict[str, str]:
        listed = map(text_of, items(self._pipeline.get("stages")))
        stages = [name for name in listed if name and name not in (".pre", ".post")]
        if not stages or "test" in stages:
            return {}
        return {"stage": next((name for name in stages if "test" in name.lower()), stages[0])}

    def _overrides(self) -> list[str]:
        pipeline, lines = self._pipeline, []
        runs = pipeline.for_merge_requests()
        if runs is Runs.ALWAYS:
            lines += _MERGE_REQUEST_RULES
        elif pipeline.leaves_merge_requests_empty():
            lines += _BRANCH_RULES
        if runs is Runs.ALWAYS or pipeline.get("workflow", "rules"):
            say("The gate joins the pipelines that your rules start.")
        elif runs is Runs.MAYBE:
            warn(
                "Some of your jobs may start a merge request pipeline. GitLab then decides by that "
                "one alone, and the gate runs in the branch pipeline. Add `workflow: rules`, so "
                "that all jobs share one pipeline."
            )
        else:
            say("The gate runs in branch pipelines, and finds the merge request from there.")
        for key in ("before_script", "after_script"):
            if pipeline.get("default", key) or pipeline.get(key):
                lines += [f"{key}: [] # yours is written for another image"]
        return lines

    def _included(self) -> Files:
        main = self._main
        if self.document.path in {document.path for document in self._pipeline.documents}:
            return {}
        includes, line = child(main.root, "include"), f"- local: {_OWN_FILE}"
        if includes:
            added = main.add_item_before(next(iter(items(includes)), None), [line])
        else:
            added = main.add_at_the_end(["include:", f"  {line}"])
        if not added:
            ask_to_add(main, "to its list under `include`", [line])
        return {main.path: main.edited}


def _is_the_template(include: yaml.Node) -> bool:
    places = (text_of(include), *(text_of(include, key) for key in ("remote", "file", "local")))
    named = any(place.endswith(_TEMPLATE) for place in places)
    return named and (
        child(include, "inputs", "install-source") is not None
        or any("multivon" in text for text in (*places, text_of(include, "project")))
    )


def _setup(installs: list[Install], start: str) -> list[str]:
    lines = []
    for folder, commands in installs:
        if (path := os.path.relpath(folder, start)) == ".":
            lines += commands
        else:
            lines += [entering(path).removesuffix("\n"), *indented(commands), ")"]
    return list(map(literal, lines))
