"""Keeps other people's text inert in logs, terminals and Markdown."""

import re

# Control characters, bidirectional overrides, lone surrogates and what XML forbids.
_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_JOINER = "\u2060"
_MARKUP = re.compile(r"[\\`*_\[\]<>|~$&]")
# Mentions, references, emoji codes and bare links, on GitHub or GitLab.
_LINK_START = re.compile(r"[@#!$%&~:](?=[\w\"/\\])|GH-|www(?=\.)", re.IGNORECASE)


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("\ufffd", text.replace("\r\n", "\n"))


def log_text(text: str) -> str:
    """GitHub's runner obeys `::command` after any indent, and `##[command]` anywhere."""
    inert = printable(text).replace("##[", "## [")
    return re.sub(r"(?m)^([^\S\n]*)::", r"\1: :", inert)


def _one_line(text: str) -> str:
    return " ".join(printable(text).split())


def markdown_sentence(text: str) -> str:
    """One line of prose, safe in a table cell, in which `backticked` parts become code."""
    parts = re.split(r"`([^`]+)`", _one_line(text))
    # Two code spans that touch would merge their delimiters.
    rendered = [
        _code(part) if index % 2 else _prose(part) or (" " if 0 < index < len(parts) - 1 else "")
        for index, part in enumerate(parts)
    ]
    line = "".join(rendered)
    # At the start of a line these would open a block, or a GitLab quick action.
    return _JOINER + line if re.match(r"[/#+=-]|\d+[.)]( |$)", line) else line


def _prose(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", _LINK_START.sub(rf"\g<0>{_JOINER}", text))


def _code(text: str) -> str:
    # A pipe splits a table cell even inside code, and its escape would show outside a table.
    return "`" + text.replace("|", "¦") + "`"


def markdown_block(text: str, language: str = "text") -> str:
    """A plain three-backtick fence, the only kind that every GitLab release recognises."""
    body = re.sub("``(?=`)", f"``{_JOINER}", printable(text))
    body = re.sub(r"(?m)^(?=/|>>>)", " ", body)
    return f"```{language}\n{body}\n```"
