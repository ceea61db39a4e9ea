"""Both sides, ready to run: their workers, and the log of their trials."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import partial

from attrs import evolve

from multivon_report.core.analysis.plan import Plan
from multivon_report.core.model import findings
from multivon_report.core.model.errors import UserError
from multivon_report.core.model.findings import Finding
from multivon_report.core.model.report import BaselineKind
from multivon_report.core.model.results import Results
from multivon_report.core.model.suite import Case, EvaluatorId, FileUse, Side, Suite
from multivon_report.core.model.trial import Purpose, TrialRequest
from multivon_report.core.model.trial_log import TrialLog
from multivon_report.core.policy.rules import check_names
from multivon_report.core.redaction.masking import learn_dotenv
from multivon_report.core.redaction.withholding import excerpt
from multivon_report.core.render.console import printed_lines, say, warn
from multivon_report.core.runner.host import Host
from multivon_report.core.runner.processes import Machine
from multivon_report.core.runner.runner import Runner
from multivon_report.core.sampling.sampler import Sampler
from multivon_report.core.stages.caching import BaselineCache, open_cache, open_replies
from multivon_report.core.stages.planning import as_used, draws_anew, former_cases, steady_suite
from multivon_report.core.stages.resolve import Inputs
from multivon_report.core.stages.worlds import NoCheckout, Worlds
from multivon_report.core.worker import protocol

Progress = Callable[[str, int], AbstractContextManager[Callable[[], None]]]
"""Shows a titled batch of so many trials, and gives the function to call after each."""

_TITLES = {
    Purpose.PROBE: "Probing",
    Purpose.FOLLOW_UP: "Following up",
    Purpose.CONFIRMATION: "Confirming",
}


@contextlib.contextmanager
def open_testbed(inputs: Inputs, progress: Progress) -> Iterator["Testbed"]:
    with contextlib.ExitStack() as cleanup:
        worlds = Worlds(inputs, cleanup)
        testbed = Testbed(inputs, worlds, Machine(), open_cache(inputs, worlds), progress)
        try:
            yield testbed
            testbed.runner.stop()
        finally:
            testbed.runner.kill()
            if testbed.keeping:
                testbed.keeping.store.close()
                if trouble := testbed.keeping.store.trouble:
                    warn(f"{trouble} Delete the file, or choose another --cache-dir.")


class Testbed:
    """Loads the suites into a Plan, and runs samplers into the log."""

    def __init__(
        self,
        inputs: Inputs,
        worlds: Worlds,
        host: Host,
        cache: BaselineCache | None,
        progress: Progress,
    ) -> None:
        self.inputs, self.worlds, self.cache, self._progress = inputs, worlds, cache, progress
        self.keeping = open_replies(inputs, worlds, self._files_used)
        self.runner = Runner(host, inputs.settings, self.keeping)
        self.pools = {side: self.runner.add_pool(inputs.suite_path, side) for side in Side}
        self.head, self.base = self.pools[Side.HEAD], self.pools[Side.BASELINE]
        for side, pool in self.pools.items():
            pool.show_printed = partial(self._show, side) if inputs.settings.verbose else None
        source = inputs.source
        self._runnable = source.baseline.kind is BaselineKind.RUN
        self.stored: Results | None = source.saved
        if cache and self._runnable:
            self.stored = cache.read(source.baseline.commit, source.suite)
        self.log = TrialLog(self.stored.trials_as(Purpose.STORED) if self.stored else ())
        self.uncrossable: set[EvaluatorId] = set()
        self.used_stored_replies = False  # in the first pass
        self._former: Sequence[Case] = ()
        self._redrawn = False
        self._any_cached = bool(self.stored and self._runnable)
        self._world_problem: Finding | None = None
        self._files_checked: tuple[FileUse, FileUse] | None = None
        self._started = time.time()

    def load_head(self, with_baseline: bool = False) -> Plan:
        """The plan as far as it is known. Raises UserError if the head cannot be gated."""
        settings, path = self.inputs.settings, self.inputs.suite_path
        # A setup command may spend money, so it waits until the head is known to load.
        early = with_baseline and not (settings.serial or settings.baseline_setup)
        both = early and self._runnable and not self.stored
        self._load([Side.HEAD, Side.BASELINE] if both else [Side.HEAD])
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
        settings = self.inputs.settings
        # Only a run of the setup shows whether the head's artefacts are up to date.
        if self._runnable and (settings.baseline_setup or not self.stored):
            (self._open if self.stored else self._load)([Side.BASELINE])
        plan = self.plan()
        if plan.base is None:
            return plan
        # Before calling anything redefined or removed, see that a second load agrees.
        lost_cases = {c.key for c in plan.base.cases} - {c.key for c in plan.head.cases}
        doubts = {
            Side.HEAD: any(pair.changes or pair.touched for pair in plan.evaluators)
            or (not plan.runnable and bool(plan.cases.removed or plan.cases.edited)),
            Side.BASELINE: plan.runnable and bool(lost_cases),
        }
        self.reload([side for side in Side if doubts[side] and len(self._loads(side)) < 2])
        self._redrawn = draws_anew(self._loads(Side.BASELINE if plan.runnable else Side.HEAD))
        self._former = former_cases(self._loads(Side.BASELINE), plan.head)
        plan = self.plan()
        # Both sides of an add_check must be asked the same questions.
        for pair in plan.evaluators:
            if pair.base and pair.base.questions:
                self.base.questions.setdefault(pair.base.name, pair.base.questions)
                if pair.unchanged or pair.tightened:
                    self.head.questions.setdefault(pair.name, pair.base.questions)
        return plan

    def reload(self, sides: Sequence[Side]) -> None:
        """Gives these sides a worker that has not called the app."""
        self.runner.stop(self.pools[side] for side in sides)
        self._load(sides)

    def _loads(self, side: Side) -> list[Suite]:
        cached = [self.stored.suite] if self.stored and side is Side.BASELINE else []
        return cached + [description.suite for description in self.pools[side].descriptions]

    def _load(self, sides: Sequence[Side]) -> None:
        settings = self.inputs.settings
        if Side.HEAD in sides and not (settings.prepare or settings.serial):
            self._open([Side.HEAD])
            self.runner.start(self.head)  # it loads while the worktree is made
        self._open(sides)
        pools = [self.pools[side] for side in sides]
        self.runner.load(pools)
        # The change may be the first to name the model function, or to give the suite arguments.
        if settings.proposed.on_head and self.base.failed_to_load and not self.base.descriptions:
            self.base.load_again_with(settings.proposed.on_head)
            self.runner.load([self.base])
        self._check_files()

    def _open(self, sides: Sequence[Side]) -> None:
        """Makes and prepares the checkouts that these sides still lack."""
        pools = [self.pools[side] for side in sides]
        pools = [pool for pool in pools if not (pool.checkout or pool.failure)]
        for pool in pools:
            try:
                pool.checkout = self.worlds.checkout(pool.side)
            except NoCheckout as error:
                pool.fail(str(error))
        settings = self.inputs.settings
        worktrees = [p for p in pools if p.checkout and p.checkout.root != p.checkout.home]
        commands = dict.fromkeys(Side, settings.prepare)
        if settings.proposed.base_prepare is not None:
            commands[Side.BASELINE] = settings.proposed.base_prepare
        builds = self.base in worktrees and (settings.baseline_setup or commands[Side.BASELINE])
        build = self.worlds.watch_setup() if builds else None
        if settings.baseline_setup:
            self.runner.run_command(worktrees, "--baseline-setup", settings.baseline_setup)
        for command in filter(None, dict.fromkeys(commands.values())):
            theirs = [pool for pool in pools if commands[pool.side] == command]
            self.runner.run_command(theirs, "--prepare", command)
        if build and not self.base.failure:
            self._stop_for(build.stale_artefact() or build.overwritten())

    def _files_used(self) -> FileUse:
        cached = self.stored.suite.files if self.stored and self._runnable else FileUse()
        return self.head.files | self.base.files | cached

    def _check_files(self) -> None:
        if self._files_checked != (files := (self.head.files, self.base.files)):
            self._files_checked = head, base = files
            cached = self.stored.suite.files if self.stored and self._runnable else FileUse()
            self._stop_for(self.worlds.lacking_file(head, base | cached))

    def _stop_for(self, problem: Finding | None) -> None:
        if problem and not self._world_problem:
            self._world_problem = problem
            self.runner.halt("Not run, since the sides cannot be compared")

    def preload(self, app: Side, results: Results, purpose: Purpose) -> None:
        """Takes over what a shard measured of this app, with one side's evaluators."""
        for trial in results.trials_as(purpose):
            regrade = None if results.suite.side is app else trial
            self.log.append(
                trial._replace(request=trial.request._replace(side=app, regrade=regrade))
            )
        self._any_cached |= purpose is Purpose.STORED
        pool = self.pools[results.suite.side]
        pool.files |= results.suite.files
        for evaluator in results.suite.evaluators:
            pool.questions[evaluator.name] = evaluator.questions
            pool.evaluator_files[evaluator.name].update(evaluator.files)

    def plan(self) -> Plan:
        """From all that the workers have said so far."""
        inputs = self.inputs
        head = steady_suite(self.head)
        runs = inputs.settings.runs_per_case or head.runs_per_case
        head = evolve(head, commit=inputs.commit, created=self._started, runs_per_case=runs)
        base = None
        if self.stored:
            base = self.stored.suite
        elif self.base.descriptions:
            base, commit = steady_suite(self.base), inputs.source.baseline.commit
            base = evolve(base, commit=commit, created=self._started, runs_per_case=runs)
        return Plan(
            inputs.suite_path,
            as_used(head, self.pools),
            base and as_used(base, self.pools),
            inputs.policy,
            BaselineKind.CACHED if self._any_cached else inputs.source.baseline.kind,
            self.worlds.edits,
            self._former,
            self._redrawn,
            frozenset(self.uncrossable),
            self.used_stored_replies,
        )

    def sample(self, sampler: Sampler) -> None:
        for requests in sampler:
            first = requests[0]
            title = "Grading" if first.regrade else _TITLES.get(first.purpose, "Running")
            self._open(sorted({request.worker_side for request in requests}))
            with self._progress(
                "Retrying errors" if first.retry else title, len(requests)
            ) as advance:
                for trial in self.runner.run(requests):
                    self.log.append(trial)
                    self._check_files()
                    advance()

    def scan(self, scan: protocol.Scan, side: Side = Side.HEAD) -> protocol.Scanned:
        self._open([side])
        return self.runner.scan(self.pools[side], scan)

    def _show(self, side: Side, request: TrialRequest | None, text: str) -> None:
        if text.strip():
            self.learn_secrets()
            say(printed_lines(side, request, text))

    def learn_secrets(self) -> None:
        """The suite may have read a `.env` file that is not beside it."""
        for pool in self.pools.values():
            learn_dotenv(self.inputs.root / name for name in pool.files.read)

    def problems(self) -> list[Finding]:
        """What has gone so wrong that the job is inconclusive."""
        found = [self.runner.budget.stop, self._world_problem]
        found += [
            findings.SideFailed(p.side, p.failure) for p in (self.base, self.head) if p.failure
        ]
        return list(filter(None, found))
