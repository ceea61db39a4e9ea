"""Prepares the process, then hands it to the suite file."""

from __future__ import annotations

import os
import traceback
from pathlib import Path

from .channel import Channel
from .paths import Tree
from .watch import Watch


def main() -> None:
    channel = Channel()
    config = channel.requests.get()
    tree = Tree(Path(config["root"]), Path(config["head_root"]))
    watch = Watch(tree)
    try:
        tree.take_over_imports(Path(config["suite"]))
        # The engine comes after the path is right, since a project may carry its own copy.
        from .loading import Refusal, load_suite
        from .server import Server

        server = Server(channel, config, tree, watch)
        try:
            load_suite(config["suite"], config["args"], config["model"], server.serve)
        except Refusal as refusal:
            channel.send("failed", error=str(refusal), env=dict(os.environ))
    except BaseException as error:
        channel.send("failed", error=_describe(error, tree), env=dict(os.environ))
    watch.remove_empty_folders()
    channel.send("finished")


def _describe(error: BaseException, tree: Tree) -> str:
    text = "".join(traceback.format_exception_only(error)[-1:]).strip()
    places = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename:
        places.append((error.filename, error.lineno))
    for filename, line in reversed(places):
        if name := tree.relative(filename):
            return f"{text} ({name}, line {line})"
    return text
