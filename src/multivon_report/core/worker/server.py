"""Describes the loaded suite, then answers "these cases, this many times" until told to quit."""

from __future__ import annotations

import contextlib
import importlib
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from . import engine_private, scans
from .calls import Caller, error_text
from .channel import Channel, Message
from .describe import describe_suite
from .loading import Plan
from .meter import Meter
from .paths import Tree
from .scheduler import Scheduler, is_judge
from .sharing import share_judge_calls
from .step import Step
from .watch import Watch

_DEFAULT_WORKERS = 4
_SDKS = {"anthropic": "anthropic", "openai": "openai", "ollama": "openai"}


class Server:
    def __init__(self, channel: Channel, config: Message, tree: Tree, watch: Watch) -> None:
        self._channel, self._config, self._tree, self._watch = channel, config, tree, watch
        self._meter = Meter(channel)
        self._prepared: set[int] = set()
        self._meter.install()
        engine_private.bypass_judge_cache()
        engine_private.reuse_http_clients()
        share_judge_calls(channel)

    def serve(self, plan: Plan) -> None:
        try:
            self._serve(plan)
        except Exception as error:  # the script around us might swallow it
            self._channel.send("failed", error=error_text(error), env={})

    def _serve(self, plan: Plan) -> None:
        config, evaluators = self._config, plan.suite.evaluators
        with self._watch.paused():
            description = describe_suite(plan, self._tree, config["suite"])
        self._channel.send("described", **description, usage=self._watch.usage())
        self._meter.idle_role = "model"
        scheduler = Scheduler(
            self._channel,
            Caller(plan),
            evaluators,
            # A tracer has one trace, so it can follow only one call at a time.
            1 if plan.tracer else config["workers"] or plan.workers or _DEFAULT_WORKERS,
            config["evaluator_concurrency"] or plan.evaluator_concurrency,
            config["max_requests"],
        )
        while (request := self._channel.requests.get())["kind"] != "quit":
            if request["kind"] == "scan":
                with self._watch.paused():
                    self._channel.send("done", **scans.scan(request))
                continue
            scheduler.run(request, self._prepare(evaluators, request["questions"]))
            questions = [getattr(ev, "resolved_questions", None) or [] for ev in evaluators]
            self._channel.send("done", usage=self._watch.usage(), questions=questions)

    def _prepare(self, evaluators: list[Any], questions: list[list[str]]) -> dict[int, str]:
        """Why each evaluator that is not ready is not. The next request tries those again."""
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
            failures = list(pool.map(_failure_to_prepare, (evaluators[n] for n in waiting)))
        outcomes = dict(zip(waiting, failures, strict=True))
        self._prepared |= {index for index, failure in outcomes.items() if not failure}
        return {index: failure for index, failure in outcomes.items() if failure}


def _failure_to_prepare(evaluator: Any) -> str:
    with Step("judge").active() as step:
        try:
            evaluator.prepare()
        except Exception as error:
            return step.provider_failure or error_text(error)
    return ""
