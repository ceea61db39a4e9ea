"""Both sides, ready to run: their workers, and the log of their trials."""

import contextlib
import time
from collections.abc import Sequence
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
from multivon_report.core.render.console import printed_lines, say
from multivon_report.core.sampling.sampler import Sampler
from multivon_report.core.stages.caching import BaselineCache, open_cache
from multivon_report.core.stages.commons import Commons
from multivon_report.core.stages.planning import as_used, draws_anew, former_cases, steady_suite
from multivon_report.core.stages.resolve import Inputs
from multivon_report.core.stages.setup_commands import set_up
from multivon_report.core.stages.worlds import NoCheckout, Worlds
from multivon_report.core.worker import protocol

_TITLES = {
    Purpose.PROBE: "Probing",
    Purpose.FOLLOW_UP: "Following up",
    Purpose.CONFIRMATION: "Confirming",
}


class SeveralCalls(Exception):
    """A side's file holds tests or several `run` calls, and each needs its own Testbed."""


class NoSuite(UserError):
    pass


def open_testbed(inputs: Inputs, commons: Commons) -> "Testbed":
    worlds = Worlds(inputs, commons.cleanup, commons.worktree)
    return Testbed(inputs, worlds, commons, open_cache(inputs, worlds))


class Testbed:
    """Loads both sides of one suite into a Plan, and runs samplers into the log."""

    def __init__(
        self, inputs: Inputs, worlds: Worlds, commons: Commons, cache: BaselineCache | None
    ) -> None:
        self.inputs, self.worlds, self.commons, self.cache = inputs, worlds, commons, cache
        self.runner, self._account = commons.runner, commons.runner.account(inputs.key)
        self.bill = self._account.bill
        self.pools = {
            side: self.runner.add_pool(inputs.key, side, inputs.settings) for side in Side
        }
        self.head, self.base = self.pools[Side.HEAD], self.pools[Side.BASELINE]
        self.head.call, self.base.call = inputs.call, inputs.source.call
        for side, pool in self.pools.items():
            pool.show_printed = partial(self._show, side) if inputs.settings.verbose else None
        source = inputs.source
        self._runnable = source.baseline.kind is BaselineKind.RUN
        self.stored: Results | None = source.saved
        if cache and self._runnable:
            self.stored = cache.read(source.baseline.commit, source.suite, source.call)
        self.log = TrialLog(self.stored.trials_as(Purpose.STORED) if self.stored else ())
        self.uncrossable: set[EvaluatorId] = set()
        self.used_stored_replies = False  # in the first pass
        self._former: Sequence[Case] = ()
        self._redrawn = False
        self._any_cached = bool(self.stored and self._runnable)
        self._world_problem: Finding | None = None
        self._files_checked: tuple[FileUse, FileUse] | None = None
        self._started = time.time()
        self._suite_count = 0  # fixed by the first trial, so that samplers and the verdict agree
        self._cached_files = (
            self.stored.suite.files if self.stored and self._runnable else FileUse()
        )
        commons.files_read.append(
            lambda: self.head.files.read | self.base.files.read | self._cached_files.read
        )

    def load_head(self, with_baseline: bool = False) -> Plan:
        """The plan as far as it is known. Raises UserError if the head cannot be gated."""
        settings, path = self.inputs.settings, self.inputs.suite_path
        # A setup command may spend money, so it waits until the head is known to load.
        early = with_baseline and not (settings.serial or settings.baseline_setup)
        both = early and self._runnable and not self.stored
        self.commons.loading.add(self.inputs.key)
        try:
            self._load([Side.HEAD, Side.BASELINE] if both else [Side.HEAD])
        finally:
            self.commons.loading.remove(self.inputs.key)
        if self.head.failure:
            error = (
                NoSuite if self.head.load_failure and self.head.load_failure.no_suite else UserError
            )
            step = "prepare" if self.head.failure.startswith("--prepare") else "load"
            raise error(
                f"Cannot {step} the suite {path}: {excerpt(self.head.failure).rstrip('.')}."
            )
        plan = self.plan()
        for part, items in (("cases", plan.head.cases), ("evaluators", plan.head.evaluators)):
            if not items:
                raise UserError(f"The suite {path} has no {part}. Add some.")
        if self.commons.suite_count > 1:  # a name may be another suite's
            return plan
        try:
            check_names(plan.policy, [plan.head])
        except UserError:
            # What this change removed is for the gate to judge; it is not a typo.
            plan = self.load_baseline()
            check_names(plan.policy, [plan.head, plan.base or plan.head])
        return plan

    def load_baseline(self) -> Plan:
        """The whole plan. It has no base if the baseline cannot load."""
        if self._runnable and (self.worlds.may_be_stale or not self.stored):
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
        if settings.proposed.on_head and self.base.load_failure and not self.base.descriptions:
            self.base.load_again_with(settings.proposed.on_head)
            self.runner.load([self.base])
        if any(pool.listed for pool in pools) and not self.head.failure:
            raise SeveralCalls
        self._check_files()

    def calls(self, side: Side) -> list[protocol.RunCall] | None:
        """The `run` calls of the side's file, or None if it does not load."""
        pool = self.pools[side]
        if not (pool.listed or self._loads(side)):
            with contextlib.suppress(SeveralCalls):
                self._load([side])
        if pool.listed:
            return None if pool.listed.error and side is Side.BASELINE else pool.listed.calls
        if loads := self._loads(side):
            return [{"test": "", "index": 0, "name": loads[0].name}]
        return [] if pool.load_failure and pool.load_failure.no_suite else None

    def close(self) -> None:
        self.runner.stop(self.pools.values())

    def _open(self, sides: Sequence[Side]) -> None:
        """Makes and prepares the checkouts that these sides still lack."""
        pools = [self.pools[side] for side in sides]
        pools = [pool for pool in pools if not (pool.checkout or pool.failure)]
        for pool in pools:
            try:
                pool.checkout = self.worlds.checkout(pool.side)
            except NoCheckout as error:
                pool.fail(str(error))
        self._stop_for(set_up(pools, self.inputs.settings, self.worlds, self.commons))

    def _check_files(self) -> None:
        if self._files_checked != (files := (self.head.files, self.base.files)):
            self._files_checked = head, base = files
            self._stop_for(self.worlds.lacking_file(head, base | self._cached_files))

    def _stop_for(self, problem: Finding | None) -> None:
        if problem and not self._world_problem:
            self._world_problem = problem
            self._account.halted = "Not run, since the sides cannot be compared"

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
        head = evolve(head, path=inputs.file_key, test=inputs.call["test"] if inputs.call else "")
        base = None
        if self.stored:
            base = self.stored.suite
        elif self.base.descriptions:
            base, commit = steady_suite(self.base), inputs.source.baseline.commit
            base = evolve(base, commit=commit, created=self._started, runs_per_case=runs)
        return Plan(
            inputs.key,
            as_used(head, self.pools),
            base and as_used(base, self.pools),
            inputs.policy_for(base.name if base else "", head.name),
            BaselineKind.CACHED if self._any_cached else inputs.source.baseline.kind,
            self.worlds.edits,
            self._former,
            self._redrawn,
            frozenset(self.uncrossable),
            self.used_stored_replies,
            self._suite_count or self.commons.suite_count,
        )

    def sample(self, sampler: Sampler) -> None:
        # What the other suites read decides whether stored replies may be used.
        while self.commons.loading and not self._suite_count:
            self.runner.wait()
        self._suite_count = self._suite_count or self.commons.suite_count
        for requests in sampler:
            first = requests[0]
            title = "Grading" if first.regrade else _TITLES.get(first.purpose, "Running")
            self._open(sorted({request.worker_side for request in requests}))
            title = "Retrying errors" if first.retry else title
            with self.commons.progress(self._among_others(title), len(requests)) as advance:
                for trial in self.runner.run(requests):
                    self.log.append(trial)
                    self._check_files()
                    advance()

    def scan(self, scan: protocol.Scan, side: Side = Side.HEAD) -> protocol.Scanned:
        self._open([side])
        return self.runner.scan(self.pools[side], scan)

    def _among_others(self, label: str) -> str:
        return f"{self.inputs.key} · {label}" if self.commons.suite_count > 1 else label

    def _show(self, side: Side, request: TrialRequest | None, text: str) -> None:
        if text.strip():
            self.learn_secrets()
            say(printed_lines(self._among_others(side), request, text))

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
