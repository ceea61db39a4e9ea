"""Policy files. They are read as YAML nodes, which keep their lines and never expand an alias."""

from pathlib import Path

import yaml

from multivon_report.core.model.errors import UserError, choices_hint
from multivon_report.core.model.policy import Policy, Rule
from multivon_report.core.model.report import Verdict
from multivon_report.core.policy.expression import RuleError, parse_rule
from multivon_report.core.policy.rules import DEFAULT_POLICY, DEFAULT_RULES, with_defaults
from multivon_report.core.store.files import KIB, read_bytes

MAX_POLICY_BYTES = 64 * KIB
MAX_ENTRIES = 200

_EXAMPLE = 'A policy looks like: gates: [{rule: "regression", on_fail: NEEDS_REWORK}]'


def read_policy(path: Path) -> Policy:
    return parse_policy(read_bytes(path, "policy", MAX_POLICY_BYTES), path.name)


def parse_policy(raw: bytes, name: str) -> Policy:
    try:
        root = yaml.compose(raw, Loader=yaml.SafeLoader)
    except RecursionError:
        raise UserError(f"The policy {name} is nested too deeply. {_EXAMPLE}") from None
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{name}, line {mark.line + 1}" if mark else name
        problem = getattr(error, "problem", None) or getattr(error, "reason", "")
        raise UserError(
            f"{where}: not valid YAML ({problem}). Save it as UTF-8, indented with spaces."
        ) from error
    return _Reader(name).policy(root) if root else DEFAULT_POLICY


class _Reader:
    def __init__(self, name: str) -> None:
        self._name = name

    def policy(self, root: yaml.Node) -> Policy:
        fields = self._mapping(root, ("gates", "safety_evaluators"))
        names = self._list(fields.get("safety_evaluators"))
        return with_defaults(
            tuple(map(self._rule, self._list(fields.get("gates")))),
            tuple((self._text(node), self._origin(node)) for node in names),
        )

    def _rule(self, node: yaml.Node) -> Rule:
        fields = self._mapping(node, ("rule", "on_fail", "suite"))
        if "rule" not in fields:
            raise self._error(node, f"this entry has no rule. {_EXAMPLE}")
        try:
            expression = parse_rule(self._text(fields["rule"]))
        except RuleError as error:
            raise self._error(fields["rule"], str(error)) from error
        # Naming a default rule with no verdict must not lower it.
        usual = (r.verdict for r in DEFAULT_RULES if r.expression.measures == expression.measures)
        verdict: str = next(usual, Verdict.FIX_THEN_MERGE)
        if "on_fail" in fields:
            verdict = self._text(fields["on_fail"]).upper()
        if verdict not in Verdict.__members__:
            hint = choices_hint(verdict, Verdict.__members__)
            raise self._error(fields["on_fail"], f"unknown verdict {verdict!r}. {hint}")
        suite = self._text(fields["suite"]) if "suite" in fields else ""
        return Rule(expression, Verdict(verdict), self._origin(fields["rule"]), suite)

    def _mapping(self, node: yaml.Node, keys: tuple[str, ...]) -> dict[str, yaml.Node]:
        if not isinstance(node, yaml.MappingNode):
            raise self._error(node, f"expected the keys {', '.join(keys)}. {_EXAMPLE}")
        fields = {}
        for key_node, value in node.value:
            key = self._text(key_node).lower()
            if key not in keys:
                raise self._error(key_node, f"unknown key {key!r}. {choices_hint(key, keys)}")
            if key in fields:
                raise self._error(key_node, f"{key} is given twice. Keep one.")
            fields[key] = value
        return fields

    def _list(self, node: yaml.Node | None) -> list[yaml.Node]:
        if node is None or node.tag.endswith(":null"):
            return []
        if not isinstance(node, yaml.SequenceNode):
            raise self._error(node, "expected a list. Start each entry with a dash.")
        if len(node.value) > MAX_ENTRIES:
            raise self._error(node, f"a list may have {MAX_ENTRIES} entries. Join rules with or.")
        return list(node.value)

    def _text(self, node: yaml.Node) -> str:
        if not isinstance(node, yaml.ScalarNode):
            raise self._error(node, "expected text. Put it in quotes.")
        return str(node.value).strip()

    def _origin(self, node: yaml.Node) -> str:
        return f"{self._name}, line {node.start_mark.line + 1}"

    def _error(self, node: yaml.Node, problem: str) -> UserError:
        return UserError(f"{self._origin(node)}: {problem}")
