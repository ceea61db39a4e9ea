"""The baseline's results: from a file, from the cache, or from its own code in a worktree."""

import contextlib
import time
from collections.abc import Collection

from attrs import evolve

from multivon_report.core.execution.launch import Launch
from multivon_report.core.execution.side import Side
from multivon_report.core.execution.sides import Sides
from multivon_report.core.git import GitError
from multivon_report.core.jobs.inputs import Inputs
from multivon_report.core.privacy import clean
from multivon_report.core.report import Baseline, BaselineKind
from multivon_report.core.run import Run
from multivon_report.core.storage.cache import Cache
from multivon_report.core.worktree import worktree


class BaselineSide:
    def __init__(
        self,
        inputs: Inputs,
        head: Launch,
        sides: Sides,
        cache: Cache | None,
        cleanup: contextlib.ExitStack,
    ) -> None:
        self._inputs, self._head, self._sides, self._cache = inputs, head, sides, cache
        self._cleanup = cleanup
        self._side: Side | None = None
        self.info: Baseline = inputs.source.baseline
        self.runnable = self.info.kind is BaselineKind.RUN
        self.run: Run | None = inputs.source.saved
        self.measured_anew = False
        if (
            cache
            and self.runnable
            and (cached := cache.read(self.info.commit, inputs.source.suite))
        ):
            age = max(0.0, time.time() - (cached.created or 0))
            self.run, self.info = (
                cached,
                evolve(self.info, kind=BaselineKind.CACHED, age_seconds=age),
            )

    @property
    def failure(self) -> str:
        return self._side.failure if self._side else ""

    def side(self) -> Side:
        """The worktree is made only when the baseline's code must really run."""
        if self._side is None:
            inputs = self._inputs
            assert inputs.repo
            launch, failure = self._head, ""
            try:
                root = self._cleanup.enter_context(
                    worktree(inputs.repo, self.info.commit, inputs.env_folders)
                )
                changed = frozenset(inputs.repo.changed_since(self.info.commit))
                launch = evolve(
                    launch, root=root, suite=root / inputs.source.suite, changed=changed
                )
                if inputs.settings.baseline_setup:
                    failure = launch.run_setup(inputs.settings.baseline_setup)
            except GitError as error:
                failure = clean(str(error))
            self._side = self._sides.add("baseline", launch)
            self._side.failure = failure
            self._side.questions = [ev.questions for ev in self.run.evaluators] if self.run else []
        return self._side

    def describe(self) -> None:
        """Gives `run` its cases and evaluators, unless the baseline cannot load."""
        if self.runnable and self.run is None:
            side = self.side()
            if side.description is None:
                self._sides.each([side], Side.load)
            if side.description:
                self.run = evolve(
                    side.description.run, commit=self.info.commit, created=time.time()
                )

    def forget_cached(self) -> None:
        assert self.run
        self.run = evolve(
            self.run.with_trials({case.key: () for case in self.run.cases}), created=time.time()
        )
        self.info = self._inputs.source.baseline

    def lacking(self, keys: Collection[str], runs: int) -> list[str]:
        if not (self.runnable and self.run):
            return []
        return [case.key for case in self.run.cases if case.key in keys and len(case.trials) < runs]

    def store(self) -> None:
        if self._cache and self.run and self.measured_anew:
            self._cache.write(self.info.commit, self._inputs.source.suite, self.run)
