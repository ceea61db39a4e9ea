"""Bounded reads and whole-or-nothing writes."""

import json
import os
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Any

from multivon_report.core.model.errors import UserError

KIB = 1024
MIB = 1024 * KIB


def check_size(size: int, limit: int, label: str) -> None:
    if size > limit:
        shown = f"{limit // MIB} MiB" if limit >= MIB else f"{limit // KIB} KiB"
        raise UserError(f"{label} is larger than the limit of {shown}. Is it the right file?")


def read_bytes(path: Path, what: str, limit: int) -> bytes:
    try:
        check_size(path.stat().st_size, limit, f"The {what} {path}")
        if not path.is_file():
            raise UserError(f"The {what} {path} is not a file. Check the path.")
        return path.read_bytes()
    except OSError as error:
        raise UserError(
            f"Cannot read the {what} {path}: {error.strerror}. Check the path."
        ) from error


def parse_json(
    raw: bytes, label: str, object_hook: Callable[[dict[str, Any]], Any] | None = None
) -> Any:
    try:
        return json.loads(raw, object_hook=object_hook)
    except RecursionError:
        raise UserError(f"{label} is nested too deeply. Is it the right file?") from None
    except ValueError as error:
        raise UserError(
            f"{label} is not valid UTF-8 JSON ({error}). Restore it or write it again."
        ) from error


def check_writable(path: Path) -> None:
    """Fail now, before money is spent on a result that has nowhere to go."""
    if path.is_char_device() or path.is_fifo():
        return
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if path.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
        raise UserError(f"Cannot write {path}. Name a file in a folder that you can write to.")


def write_whole(path: Path, text: str) -> None:
    data = text.encode(errors="replace")
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.tmp")
    try:
        if path.exists() and not path.is_file():
            # A device or pipe, such as /dev/stdout, must not be replaced by a file.
            path.write_bytes(data)
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(data)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from error


def append_text(path: Path, text: str) -> None:
    """For files that a CI runner owns and other steps also write to."""
    with path.open("a", encoding="utf-8", errors="replace") as file:
        file.write(text)
