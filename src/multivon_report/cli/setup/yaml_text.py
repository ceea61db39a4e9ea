"""Writing YAML, and adding lines to a user's YAML without touching the ones it has."""

import json
import re
from collections.abc import Iterable, Mapping
from importlib.resources import files
from pathlib import Path

import yaml

from multivon_report.core.model.errors import UserError
from multivon_report.core.store.files import MIB, read_bytes

Node = yaml.Node | None


def literal(text: str) -> str:
    """Both forges fill in their expressions even inside quotes."""
    if not text.isprintable() or "${{" in text or "$[[" in text:
        raise UserError(f"{text!r} cannot be written into a CI configuration as text. Rename it.")
    return text


def quoted(text: str) -> str:
    return json.dumps(literal(text), ensure_ascii=False)  # a JSON string is a YAML string


def pairs(values: Mapping[str, str]) -> list[str]:
    return [f"{name}: {quoted(value)}" for name, value in values.items()]


def indented(lines: Iterable[str], columns: int = 2) -> list[str]:
    return [" " * columns + line for line in lines]


def from_template(name: str, **parts: list[str]) -> str:
    """A line that holds only <part> becomes that part's lines."""

    def filled(match: re.Match[str]) -> str:
        return "".join(f"{match[1]}{line}\n" for line in parts[match[2]])

    text = (files("multivon_report") / "templates" / name).read_text(encoding="utf-8")
    return re.sub(r"(?m)^( *)<(\w+)>\n", filled, text)


def child(node: Node, *keys: str) -> Node:
    for key in keys:
        entries = node.value if isinstance(node, yaml.MappingNode) else ()
        node = next((value for name, value in entries if name.value == key), None)
    return node


def items(node: Node) -> list[yaml.Node]:
    """Of a list, or one value where a list could be."""
    return list(node.value) if isinstance(node, yaml.SequenceNode) else [node] if node else []


def text_of(node: Node, *keys: str) -> str:
    found = child(node, *keys)
    return str(found.value) if isinstance(found, yaml.ScalarNode) else ""


class Document:
    def __init__(self, path: Path) -> None:
        self.path = path
        raw = read_bytes(path, "file", MIB) if path.exists() else b""
        try:
            self.text = raw.decode()
            # Nodes keep their place in the text, and take tags such as GitLab's !reference.
            self.root: Node = [None, *yaml.compose_all(self.text, yaml.SafeLoader)][-1]
        except (ValueError, yaml.YAMLError, RecursionError) as error:
            raise UserError(
                f"{path} is not valid UTF-8 YAML ({error}). Fix it and run again."
            ) from error
        self._added: list[tuple[int, list[str]]] = []

    def mentions(self, word: str) -> bool:
        return bool(re.search(rf"\b{re.escape(word)}\b", self.text))

    def add_item_before(self, item: Node, lines: list[str]) -> bool:
        """False, like the other methods, if the layout has no safe place for the lines."""
        start = self._line_up_to(item)
        dash = re.fullmatch("( *)- +", start or "")
        return bool(item and dash and self._add(item.start_mark.line, lines, len(dash[1])))

    def add_keys(self, mapping: Node, lines: list[str]) -> bool:
        block = isinstance(mapping, yaml.MappingNode) and not mapping.flow_style
        keys = [key for key, _ in mapping.value] if mapping and block else []
        key = next((key for key in keys if not (self._line_up_to(key) or "").strip()), None)
        return bool(key and self._add(key.start_mark.line, lines, key.start_mark.column))

    def add_text_lines(self, scalar: Node, lines: list[str]) -> bool:
        if not (isinstance(scalar, yaml.ScalarNode) and scalar.style == "|" and scalar.value):
            return False
        first = scalar.start_mark.line + 1
        text = next(line for line in self.text.splitlines()[first:] if line.strip())
        return self._add(first, lines, len(text) - len(text.lstrip()))

    def add_at_the_end(self, lines: list[str]) -> bool:
        block = isinstance(self.root, yaml.MappingNode) and not self.root.flow_style
        if self.root and not (block and self.root.end_mark.index == len(self.text)):
            return False
        column = self.root.start_mark.column if self.root else 0
        return self._add(len(self.text.splitlines()), [""] * bool(self.text) + lines, column)

    @property
    def edited(self) -> str:
        if not self._added:
            return self.text
        newline = "\r\n" if "\r\n" in self.text else "\n"
        lines = [line + newline * (line[-1] not in "\r\n") for line in self.text.splitlines(True)]
        for place, added in sorted(self._added, key=lambda it: it[0], reverse=True):
            lines[place:place] = [line + newline for line in added]
        return "".join(lines)

    def _line_up_to(self, node: Node) -> str | None:
        mark = node.start_mark if node else None
        return self.text[mark.index - mark.column : mark.index] if mark else None

    def _add(self, line: int, lines: list[str], column: int) -> bool:
        if lines:
            self._added.append((line, indented(lines, column)))
        return True
