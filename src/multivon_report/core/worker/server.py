"""Describes the loaded suite, then does the command's tasks until it is told to quit."""

from __future__ import annotations

import contextlib
import importlib
import os
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from . import engine_private, http_clients, protocol, scans
from .calls import error_text
from .channel import Channel
from .describe import describe_suite
from .evaluators import is_judge
from .keys import watch_keys
from .loading import LoadedSuite
from .meter import Meter
from .paths import Tree
from .printing import send_what_trials_print
from .replay import Replayer
from .sharing import share_judge_calls
from .step import Step, carry_steps_into_pools, note_random_draws
from .trials import TrialMaker
from .watch import Watch

_DEFAULT_WORKERS = 4
_SDKS = {"anthropic": "anthropic", "openai": "openai", "ollama": "openai"}


class Server:
    """Made before the suite loads, so that what the suite spends on loading is metered too."""

    def __init__(self, channel: Channel, load: protocol.Load, tree: Tree, watch: Watch) -> None:
        self._channel, self._load, self._tree, self._watch = channel, load, tree, watch
        self._replayer = Replayer(channel, watch, load.replay)
        self._meter = Meter(channel, self._replayer)
        watch.may_serve |= load.own_servers
        watch.on_listening(lambda: channel.send(protocol.Listening()) if channel.usable else None)
        self._prepared: set[int] = set()
        http_clients.install(self._meter)
        carry_steps_into_pools()
        note_random_draws()
        watch_keys()
        if load.verbose:
            send_what_trials_print(channel)
        engine_private.bypass_judge_cache()
        engine_private.reuse_http_clients()
        share_judge_calls(channel, self._replayer)

    def serve(self, loaded: LoadedSuite) -> None:
        if self._load.seed:
            random.seed()
        workers = self._load.workers or loaded.workers or _DEFAULT_WORKERS
        try:
            with self._watch.paused():
                described = describe_suite(loaded, self._tree, workers)
            trials = TrialMaker(
                self._channel,
                self._watch,
                self._tree,
                self._replayer,
                loaded,
                self._load,
                described,
            )
        except Exception as error:  # the script around us might swallow it
            self._channel.send(protocol.LoadFailed(error_text(error)))
            return
        self._channel.send(protocol.Secrets(dict(os.environ)))
        if files := self._watch.news():
            self._channel.send(files)
        self._channel.send(described)
        self._meter.idle_role = "model"
        for _ in range(described.lanes - 1):
            threading.Thread(target=self._lane, args=(loaded, trials), daemon=True).start()
        # With one worker the model stays on the script's thread, as under the engine.
        self._lane(loaded, trials)

    def _lane(self, loaded: LoadedSuite, trials: TrialMaker) -> None:
        tasks, evaluators = self._channel.tasks, loaded.suite.evaluators
        try:
            while not isinstance(task := tasks.get(), protocol.Quit):
                if isinstance(task, protocol.RunTrial):
                    trials.run(task)
                elif isinstance(task, protocol.Prepare):
                    trials.unprepared = self._prepare(evaluators, task.questions)
                    questions = [getattr(ev, "resolved_questions", None) or [] for ev in evaluators]
                    self._channel.send(protocol.Prepared(questions))
                elif isinstance(task, protocol.Scan):
                    with self._watch.paused():
                        self._channel.send(scans.scan(task, evaluators))
            tasks.put(task)  # for the other lanes
        except Exception as error:
            self._channel.send(protocol.LoadFailed(error_text(error)))

    def _prepare(self, evaluators: list[Any], questions: list[list[str]]) -> dict[int, str]:
        """Why each evaluator that is not ready is not. The next Prepare tries those again."""
        for evaluator, pinned in zip(evaluators, questions, strict=False):
            if pinned:
                engine_private.pin_questions(evaluator, pinned)
        for evaluator in filter(is_judge, evaluators):
            # Up front, since a hundred threads importing one SDK at once can deadlock.
            with contextlib.suppress(AttributeError, KeyError, ValueError):
                importlib.import_module(_SDKS[engine_private.judge_of(evaluator).provider])
        waiting = [
            index
            for index, evaluator in enumerate(evaluators)
            if hasattr(evaluator, "prepare") and index not in self._prepared
        ]
        with ThreadPoolExecutor() as pool:
            failures = list(
                pool.map(_failure_to_prepare, waiting, map(evaluators.__getitem__, waiting))
            )
        outcomes = dict(zip(waiting, failures, strict=True))
        self._prepared |= {index for index, failure in outcomes.items() if not failure}
        return {index: failure for index, failure in outcomes.items() if failure}


def _failure_to_prepare(index: int, evaluator: Any) -> str:
    with Step("judge", evaluator=index) as step:
        try:
            evaluator.prepare()
        except Exception as error:
            return failure.text if (failure := step.failure()) else error_text(error)
    return ""
