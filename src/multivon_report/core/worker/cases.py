"""A case's identity, and the form in which it travels to the other side."""

from __future__ import annotations

import copy
import dataclasses
import hashlib
import os
import re
from collections.abc import Callable
from pathlib import Path, PurePath
from typing import Any

from .fingerprint import Encoder, digest
from .packing import pack, unpack
from .paths import Tree
from .protocol import CaseData

_BOOKKEEPING_FIELDS = {"tags", "case_id", "revision", "source_id", "reference_output"}
_BOOKKEEPING_METADATA = {"_provenance", "generation"}  # stamped by the engine's generators
# Such a file is part of the case that names it. Any other may be part of the app.
_MEDIA = re.compile(
    r"\.(png|jpe?g|gif|webp|bmp|tiff?|pdf|wav|mp3|m4a|ogg|flac|mp4|mov|webm)$", re.I
)
_ROOT = "\0root\0"


def describe_case(case: Any, tree: Tree, recorded: bool) -> CaseData:
    if recorded:  # the trace is then part of the answer, not of the question
        case = dataclasses.replace(case, agent_trace=None)
    media: list[str] = []

    def for_travel(text: str) -> str:
        if _MEDIA.search(text[-5:]) and os.path.isfile(text) and tree.relative(text):
            media.append(hashlib.sha256(Path(text).read_bytes()).hexdigest())
            return os.path.abspath(text)
        return text.replace(tree.root + os.sep, _ROOT)

    travelling = _with_text(case, for_travel)
    travelling.reference_output = None
    fields = {k: v for k, v in vars(case).items() if v is not None and k not in _BOOKKEEPING_FIELDS}
    metadata = fields.pop("metadata", None) or {}
    metadata = {k: v for k, v in metadata.items() if k not in _BOOKKEEPING_METADATA}
    encode = Encoder(tree).encode
    encoded = {name: encode(value) for name, value in fields.items()}
    question = digest([encoded, media])[:24]
    return {
        "digest": _engine_digest(case, tree),
        "question": question,
        "content": digest([question, encode(metadata)])[:24] if metadata else question,
        "task": digest([{**encoded, "context": True}, media])[:24] if case.context else question,
        "id": str(case.case_id or ""),
        "input": tree.neutral(str(case.input)),
        "expected": str(case.expected_output or ""),
        "tags": [str(tag) for tag in case.tags or ()],
        "tools": [str(tool) for tool in case.expected_tool_calls or ()],
        "packed": pack(travelling),
    }


def unpack_case(packed: str, tree: Tree) -> Any:
    """Paths into the other side's checkout now lead into ours, but for media files."""

    def on_arrival(text: str) -> str:
        if _MEDIA.search(text[-5:]):
            tree.lent.add(text)
        return text.replace(_ROOT, tree.root + os.sep)

    return _with_text(unpack(packed), on_arrival)


def _with_text(case: Any, change: Callable[[str], str]) -> Any:
    def visit(value: Any, depth: int = 0) -> Any:
        kind = type(value)
        if kind is str:
            return change(value)
        if not _may_hold_text(kind) or depth > 20:
            return value
        if kind is dict:
            return {key: visit(item, depth + 1) for key, item in value.items()}
        if kind in (list, tuple):
            return kind(visit(item, depth + 1) for item in value)
        return kind(change(str(value)))

    changed = copy.copy(case)
    vars(changed).update(visit(vars(case)))
    return changed


def _may_hold_text(kind: type) -> bool:
    return kind in (dict, list, tuple) or issubclass(kind, PurePath)


def _engine_digest(case: Any, tree: Tree) -> str:
    """By this a case pairs with one in the engine's reports, and in saved runs of format 1."""
    shown = repr(case)
    if tree.neutral(shown) == shown:
        try:
            return str(case.identity()[1])
        except (AttributeError, TypeError, ValueError):
            pass  # the engine identifies only cases that are plain JSON
    content = {**vars(case), "case_id": None, "reference_output": None}
    return digest(Encoder(tree).encode(content))
