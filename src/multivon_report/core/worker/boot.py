"""Prepares the process, then hands it to the suite file."""

from __future__ import annotations

import gc
import os
import random
import sys
import traceback

from . import protocol
from .channel import Channel
from .children import pass_on
from .paths import Tree
from .watch import Watch

# With Python's 700, importing an SDK spends a fifth of its time looking for garbage.
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def main() -> None:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    channel = Channel.on_standard_streams()
    load = channel.tasks.get()
    assert isinstance(load, protocol.Load)
    tree = Tree(load.root, load.home, load.packages, load.hidden)
    pass_on(tree)
    if load.command:
        from .commands import run_command

        run_command(channel, load.command)
    watch = Watch(tree)

    def report(outcome: protocol.LoadFailed | protocol.Listed) -> None:
        channel.send(protocol.Secrets(dict(os.environ)))
        if files := watch.news():
            channel.send(files)
        watch.remove_empty_folders()
        channel.send(outcome)

    try:
        tree.take_over_imports()
        sys.path.insert(0, os.path.dirname(load.suite))
        if load.seed:
            random.seed(load.seed)
        # The engine comes after the path is right, since a project may carry its own copy.
        from .loading import Loader, NoSuite
        from .passing import Refusal
        from .pytest_suites import holds_tests, run_tests
        from .server import Server

        server = Server(channel, load, tree, watch)
        loader, skipped = Loader(load, tree, server.serve), []
        try:
            loader.intercept()
            if holds_tests(loader):
                skipped = run_tests(loader, load)
            else:
                loader.run_script()
            if load.call and not loader.served:
                raise Refusal("its `run` calls differ from one load to the next")
            if not loader.served:
                report(protocol.Listed(loader.found, skipped))
        except Exception as error:
            if load.call or not loader.found:
                raise
            report(protocol.Listed(loader.found, [], _describe(error, tree)))
        except Refusal as refusal:
            report(protocol.LoadFailed(str(refusal), no_suite=isinstance(refusal, NoSuite)))
    except BaseException as error:
        report(protocol.LoadFailed(_describe(error, tree)))
    watch.remove_empty_folders()
    channel.send(protocol.Finished())


def _describe(error: BaseException, tree: Tree) -> str:
    text = "".join(traceback.format_exception_only(error)[-1:]).strip()
    if "multivon_eval" in sys.modules:
        from .personal_data import cleared_without_a_suite

        text = cleared_without_a_suite(text)
    frames = traceback.extract_tb(error.__traceback__)
    if isinstance(error, SyntaxError) and error.filename:
        frames.append(traceback.FrameSummary(error.filename, error.lineno, ""))
    text = tree.with_own_frames(text, frames)
    return text + _data_file_advice(error, tree)


def _data_file_advice(error: BaseException, tree: Tree) -> str:
    """The engine's loaders name neither the file nor the form that they expect."""
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if frame.f_globals.get("__name__") == "multivon_eval.dataset":
            path = str(frame.f_locals.get("path"))
            return (
                f". The engine could not load {tree.relative(path) or path}. Save it as UTF-8 "
                "with no byte order mark: a .jsonl file with one object a line, or a "
                "comma-separated .csv file with a header row. Each case needs an `input`"
            )
    return ""
