"""Both sides, ready to run: their checkouts, their workers, and the log of their trials."""

import contextlib
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager

from attrs import evolve

from multivon_report.core.analysis.pairing import steady_part
from multivon_report.core.analysis.plan import Plan
from multivon_report.core.git.repository import GitError
from multivon_report.core.git.worktree import worktree
from multivon_report.core.model import findings
from multivon_report.core.model.errors import UserError
from multivon_report.core.model.findings import Finding
from multivon_report.core.model.report import BaselineKind
from multivon_report.core.model.results import Results
from multivon_report.core.model.suite import Side, Suite
from multivon_report.core.model.trial import Purpose
from multivon_report.core.model.trial_log import TrialLog
from multivon_report.core.policy.rules import check_names
from multivon_report.core.redaction.withholding import excerpt
from multivon_report.core.runner.checkout import Checkout, SideFailed
from multivon_report.core.runner.host import Host
from multivon_report.core.runner.interpreter import find_interpreter
from multivon_report.core.runner.processes import Machine
from multivon_report.core.runner.runner import Runner
from multivon_report.core.runner.setup import run_setup
from multivon_report.core.sampling.sampler import Sampler
from multivon_report.core.stages.caching import open_cache
from multivon_report.core.stages.resolve import Inputs
from multivon_report.core.worker import protocol

Progress = Callable[[str, int], AbstractContextManager[Callable[[], None]]]
"""Shows a titled batch of so many trials, and gives the function to call after each."""

_TITLES = {Purpose.PROBE: "Probing", Purpose.CONFIRMATION: "Confirming"}


@contextlib.contextmanager
def open_testbed(inputs: Inputs, progress: Progress) -> Iterator["Testbed"]:
    with contextlib.ExitStack() as cleanup:
        testbed = Testbed(inputs, Machine(), progress, cleanup)
        try:
            yield testbed
            testbed.runner.stop()
        finally:
            testbed.runner.kill()


class Testbed:
    """Loads the suites into a Plan, and runs samplers into the log."""

    def __init__(
        self, inputs: Inputs, host: Host, progress: Progress, cleanup: contextlib.ExitStack
    ) -> None:
        self.inputs, self._progress, self._cleanup = inputs, progress, cleanup
        settings, path, source = inputs.settings, inputs.suite_path, inputs.source
        python = find_interpreter(settings.python, [settings.project, inputs.root])
        self._head_checkout = Checkout(
            inputs.root, inputs.commit, python.path, inputs.suite, inputs.root, settings.project
        )
        self.runner = Runner(host, settings)
        self.head = self.runner.add_pool(path, Side.HEAD, lambda: self._head_checkout)
        self.base = self.runner.add_pool(path, Side.BASELINE, self._open_baseline)
        self.cache = open_cache(inputs, python)
        self._runnable = source.baseline.kind is BaselineKind.RUN
        self.stored: Results | None = source.saved
        if self.cache and self._runnable and inputs.repo:
            self.stored = self.cache.read(inputs.repo.tree(source.baseline.commit), source.suite)
        self.log = TrialLog(self.stored.trials_as(Purpose.STORED) if self.stored else ())
        self._started = time.time()

    def preload(self, results: Results, purpose: Purpose) -> None:
        """Takes over what a shard measured."""
        self.log.extend(results.trials_as(purpose))
        suite = results.suite
        pool = self.head if suite.side is Side.HEAD else self.base
        pool.files |= suite.files
        pool.questions |= {evaluator.name: evaluator.questions for evaluator in suite.evaluators}
        if purpose is Purpose.STORED:
            self.stored = self.stored or results

    def _open_baseline(self) -> Checkout:
        inputs, commit = self.inputs, self.inputs.source.baseline.commit
        assert inputs.repo
        try:
            root = self._cleanup.enter_context(worktree(inputs.repo, commit, inputs.env_folders))
            changed = frozenset(inputs.repo.changed_since(commit))
        except GitError as error:
            raise SideFailed(str(error)) from error
        suite = root / inputs.source.suite
        checkout = evolve(
            self._head_checkout, root=root, commit=commit, suite=suite, changed=changed
        )
        if inputs.settings.baseline_setup:
            run_setup(checkout, inputs.settings.baseline_setup)
        return checkout

    def load_head(self, with_baseline: bool = False) -> Plan:
        """The plan as far as it is known. Raises UserError if the head cannot be gated."""
        settings, path = self.inputs.settings, self.inputs.suite_path
        # A setup command may spend money, so it waits until the head is known to load.
        early = with_baseline and not (settings.serial or settings.baseline_setup)
        both = early and self._runnable and not self.stored
        if not self.head.descriptions:
            self.runner.load([self.head, self.base] if both else [self.head])
        if self.head.failure:
            raise UserError(f"Cannot load the suite {path}: {excerpt(self.head.failure)}.")
        plan = self.plan()
        for part, items in (("cases", plan.head.cases), ("evaluators", plan.head.evaluators)):
            if not items:
                raise UserError(f"The suite {path} has no {part}. Add some.")
        try:
            check_names(plan.policy, [plan.head])
        except UserError:
            # What this change removed is for the gate to judge; it is not a typo.
            plan = self.load_baseline()
            check_names(plan.policy, [plan.head, plan.base or plan.head])
        return plan

    def load_baseline(self) -> Plan:
        """The whole plan. It has no base if the baseline cannot load."""
        if self._runnable and not (self.stored or self.base.descriptions):
            self.runner.load([self.base])
        plan = self.plan()
        if any(pair.changes for pair in plan.evaluators) and len(self.head.descriptions) == 1:
            # Before calling an evaluator redefined, see that the head agrees with itself.
            self.runner.stop([self.head])
            self.runner.load([self.head])
            plan = self.plan()
        # Both sides of an add_check must be asked the same questions.
        for pair in plan.evaluators:
            if pair.base and pair.base.questions:
                self.base.questions.setdefault(pair.base.name, pair.base.questions)
                if pair.unchanged:
                    self.head.questions.setdefault(pair.name, pair.base.questions)
        return plan

    def plan(self) -> Plan:
        """From all that the workers have said so far."""
        inputs, kind = self.inputs, self.inputs.source.baseline.kind
        first, latest = (self.head.descriptions[n].suite for n in (0, -1))
        runs = inputs.settings.runs_per_case or first.runs_per_case
        steady = tuple(map(steady_part, first.evaluators, latest.evaluators))
        head = evolve(first, evaluators=steady, commit=inputs.commit, created=self._started)
        base = None
        if self.stored:
            base, kind = self.stored.suite, BaselineKind.CACHED if self._runnable else kind
        elif self.base.descriptions:
            loaded, commit = self.base.descriptions[0].suite, inputs.source.baseline.commit
            base = evolve(loaded, commit=commit, created=self._started, runs_per_case=runs)
        head = self._as_used(evolve(head, runs_per_case=runs))
        return Plan(inputs.suite_path, head, base and self._as_used(base), inputs.policy, kind)

    def _as_used(self, suite: Suite) -> Suite:
        pool = self.head if suite.side is Side.HEAD else self.base
        evaluators = (
            evolve(ev, questions=tuple(pool.questions.get(ev.name, ev.questions)))
            for ev in suite.evaluators
        )
        return evolve(suite, evaluators=tuple(evaluators), files=suite.files | pool.files)

    def sample(self, sampler: Sampler) -> None:
        for requests in sampler:
            first = requests[0]
            title = "Retrying errors" if first.retry else _TITLES.get(first.purpose, "Running")
            with self._progress(title, len(requests)) as advance:
                for trial in self.runner.run(requests):
                    self.log.append(trial)
                    advance()

    def scan(self, scan: protocol.Scan) -> protocol.Scanned:
        return self.runner.scan(self.head, scan)

    def problems(self) -> list[Finding]:
        """What has gone so wrong that the job is inconclusive."""
        failed = (pool for pool in (self.base, self.head) if pool.failure)
        stop = self.runner.budget.stop
        return [
            *([stop] if stop else []),
            *(findings.SideFailed(p.side, p.failure) for p in failed),
        ]
