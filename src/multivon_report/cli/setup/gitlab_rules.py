"""Whether a project's own jobs form a pipeline for each merge request."""

import glob
import re
from enum import IntEnum
from pathlib import Path

import yaml

from multivon_report.cli.setup.yaml_text import Document, Node, child, items, text_of


class Runs(IntEnum):
    """In this order, `min` is "and" and `max` is "or"."""

    NEVER = 0
    MAYBE = 1
    ALWAYS = 2


Variables = dict[str, str]  # any that is not listed may hold anything

_MERGE_REQUEST = {
    "$CI_PIPELINE_SOURCE": "merge_request_event",
    "$CI_MERGE_REQUEST_ID": "1",
    "$CI_MERGE_REQUEST_IID": "1",
    "$CI_OPEN_MERGE_REQUESTS": "group/project!1",
    "$CI_COMMIT_BRANCH": "",
    "$CI_COMMIT_TAG": "",
    "$CI_DEFAULT_BRANCH": "(default)",
    "null": "",
}
_ITS_BRANCH = _MERGE_REQUEST | {
    "$CI_PIPELINE_SOURCE": "push",
    "$CI_MERGE_REQUEST_ID": "",
    "$CI_MERGE_REQUEST_IID": "",
    "$CI_COMMIT_BRANCH": "(feature)",
}
_NOT_JOBS = {"default", "include", "stages", "variables", "workflow", "image", "services", "cache"}
_DEEPEST = 11  # GitLab's limit for `extends`


class Pipeline:
    """.gitlab-ci.yml with its local includes. Others cannot be read from here."""

    def __init__(self, main: Document) -> None:
        documents, root = [main], main.path.parent
        for document in documents:
            for include in items(child(document.root, "include")):
                pattern = (text_of(include, "local") or text_of(include)).lstrip("/")
                found = (root / name for name in glob.glob(pattern, root_dir=root, recursive=True))
                seen = {known.path for known in documents}
                documents += [Document(p) for p in map(Path.resolve, found) if p not in seen]
        self.documents = documents
        self._top: dict[str, list[yaml.Node]] = {}
        for node in (d.root for d in documents if isinstance(d.root, yaml.MappingNode)):
            for key, value in node.value:
                self._top.setdefault(str(key.value), []).append(value)

    def get(self, name: str, *keys: str) -> Node:
        return next(filter(None, (child(node, *keys) for node in self._top.get(name, ()))), None)

    def for_merge_requests(self) -> Runs:
        return min(self._allows(_MERGE_REQUEST), self._any_job())

    def leaves_merge_requests_empty(self) -> bool:
        """The workflow allows both kinds, so a job with no rules could form one by itself."""
        both = self._allows(_MERGE_REQUEST) and self._allows(_ITS_BRANCH)
        return bool(self.get("workflow", "rules") and both) and self._any_job() is Runs.NEVER

    def _allows(self, variables: Variables) -> Runs:
        workflow = self.get("workflow", "rules")
        return self._rules(workflow, variables) if workflow else Runs.ALWAYS

    def _any_job(self) -> Runs:
        has_workflow = bool(self.get("workflow", "rules"))
        names = [n for n in self._top if n not in _NOT_JOBS and not n.startswith(".")]
        return max((self._job(name, has_workflow) for name in names), default=Runs.NEVER)

    def _job(self, name: str, has_workflow: bool) -> Runs:
        def setting(key: str) -> Node:
            return self._inherited(self._top[name], key, _DEEPEST)

        if text_of(setting("stage")) in (".pre", ".post"):
            return Runs.NEVER  # such jobs alone form no pipeline
        if rules := setting("rules"):
            return self._rules(rules, _MERGE_REQUEST)
        runs = Runs.ALWAYS if has_workflow else Runs.NEVER
        if only := setting("only"):
            named = "merge_requests" in map(text_of, items(child(only, "refs") or only))
            narrowed = child(only, "changes") or child(only, "variables")
            runs = Runs.NEVER if not named else Runs.MAYBE if narrowed else Runs.ALWAYS
        return min(runs, Runs.MAYBE) if setting("except") else runs

    def _inherited(self, nodes: list[yaml.Node], key: str, depth: int) -> Node:
        for node in nodes if depth else ():
            names = map(text_of, reversed(items(child(node, "extends"))))
            parents = items(child(node, "<<")) + [p for n in names for p in self._top.get(n, ())]
            if found := child(node, key) or self._inherited(parents, key, depth - 1):
                return found
        return None

    def _flat(self, node: Node, depth: int = _DEEPEST) -> list[Node]:
        if node and node.tag == "!reference" and depth:
            return self._flat(self.get(*map(text_of, items(node))), depth - 1)
        if isinstance(node, yaml.SequenceNode) and depth:
            return [rule for item in node.value for rule in self._flat(item, depth - 1)]
        return [node]

    def _rules(self, rules: Node, variables: Variables) -> Runs:
        outcomes = set()
        for rule in self._flat(rules):
            if not isinstance(rule, yaml.MappingNode):
                return Runs.MAYBE
            rule_text = text_of(self._inherited([rule], "if", _DEEPEST))
            matches = _condition(rule_text, variables) if rule_text else Runs.ALWAYS
            if child(rule, "changes") or child(rule, "exists"):
                matches = min(matches, Runs.MAYBE)
            if matches:
                outcomes.add(Runs.NEVER if text_of(rule, "when") == "never" else Runs.ALWAYS)
            if matches is Runs.ALWAYS:
                break
        else:
            outcomes.add(Runs.NEVER)
        return outcomes.pop() if len(outcomes) == 1 else Runs.MAYBE


def _condition(text: str, variables: Variables) -> Runs:
    if "(" in text:
        return Runs.MAYBE
    return max(
        min(_comparison(part, variables) for part in either.split("&&"))
        for either in text.split("||")
    )


def _comparison(text: str, variables: Variables) -> Runs:
    left, operator, right = [*map(str.strip, re.split("(==|!=)", text)), "!=", "null"][:3]
    values = [it[1:-1] if it[:1] in "'\"" else variables.get(it) for it in (left, right)]
    if None in values:
        return Runs.MAYBE
    return Runs.ALWAYS if (values[0] == values[1]) == (operator == "==") else Runs.NEVER
