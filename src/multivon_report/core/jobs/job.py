"""One job's two sides: loading them, measuring cases, and confirming alarms."""

import contextlib
import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from attrs import evolve

from multivon_report.core.analysis.comparison import Comparison
from multivon_report.core.analysis.confirmation import Target, confirm
from multivon_report.core.analysis.evidence import Circumstances, Evidence
from multivon_report.core.analysis.gate import alarms_of, rests_on_baseline
from multivon_report.core.analysis.pairing import pair_cases, pair_evaluators
from multivon_report.core.analysis.reporting import comparison_for_display
from multivon_report.core.definitions import steady_part
from multivon_report.core.errors import UserError
from multivon_report.core.execution.description import Description
from multivon_report.core.execution.flight import Order
from multivon_report.core.execution.interpreter import find_interpreter
from multivon_report.core.execution.launch import Launch
from multivon_report.core.execution.process import Message
from multivon_report.core.execution.side import Side
from multivon_report.core.execution.sides import Progress, Sides, Work
from multivon_report.core.jobs.baseline import BaselineSide
from multivon_report.core.jobs.inputs import Inputs
from multivon_report.core.render.words import quote
from multivon_report.core.report import BaselineKind
from multivon_report.core.run import Run, Trial
from multivon_report.core.storage.cache import Cache
from multivon_report.core.traffic.broker import Broker


@contextlib.contextmanager
def open_job(inputs: Inputs, progress: Progress) -> Iterator["Job"]:
    settings = inputs.settings
    cap = settings.max_cost and settings.max_cost / (settings.shard.count if settings.shard else 1)
    broker = Broker(settings.max_requests, cap, settings.prices)
    sides = Sides(broker, settings.serial, progress)
    with contextlib.ExitStack() as cleanup:
        finished = False
        try:
            yield Job(inputs, broker, sides, cleanup)
            finished = True
        finally:
            sides.close(gently=finished)


class Job:
    def __init__(
        self, inputs: Inputs, broker: Broker, sides: Sides, cleanup: contextlib.ExitStack
    ) -> None:
        self.inputs, self.broker, self.sides = inputs, broker, sides
        settings = inputs.settings
        python = find_interpreter(settings.python, [settings.project, inputs.root])
        launch = Launch(python.path, settings, inputs.root, inputs.root, inputs.suite)
        self.cache = (
            Cache(inputs.repo, settings, python, inputs.env_folders) if inputs.repo else None
        )
        self.head_side = sides.add("head", launch)
        self.base = BaselineSide(inputs, launch, sides, self.cache, cleanup)
        self.problems: list[str] = []
        self.description = self._load()
        runs = settings.runs_per_case or self.description.run.runs_per_case
        self.head = evolve(
            self.description.run, runs_per_case=runs, commit=inputs.commit, created=time.time()
        )
        self._check_suite()

    def _load(self) -> Description:
        settings = self.inputs.settings
        # A setup command may spend money, and an audit or a merge may never need the baseline.
        later = settings.serial or settings.baseline_setup or settings.audit or settings.from_shards
        early = self.base.runnable and self.base.run is None and not later
        self.sides.each([self.head_side, *([self.base.side()] if early else [])], Side.load)
        if self.head_side.failure or self.head_side.description is None:
            raise UserError(
                f"Cannot load the suite {self.inputs.suite_path}: {self.head_side.failure}."
            )
        return self.head_side.description

    def _check_suite(self) -> None:
        for part, items in (("cases", self.head.cases), ("evaluators", self.head.evaluators)):
            if not items:
                raise UserError(f"The suite {self.inputs.suite_path} has no {part}. Add some.")
        try:
            self.inputs.policy.check_names([self.head])
        except UserError:
            # What this change removed is for the gate to judge; it is not a typo.
            self.base.describe()
            self.inputs.policy.check_names([self.head, self.base.run or self.head])

    def measure(self, keys: Collection[str]) -> None:
        """Runs these of the head's cases and their partners, wherever results are lacking."""
        self.base.describe()
        wanted, runs = set(keys), self.head.runs_per_case
        on_head = [case.key for case in self.head.cases if case.key in wanted and not case.trials]
        work = {self.head_side: _whole_runs(self.head, on_head, runs)}
        if base := self.base.run:
            self._pin_questions(base)
            partners = {
                p.base.key for p in pair_cases(base, self.head).pairs if p.head.key in wanted
            }
            if lacking := self.base.lacking(partners, runs):
                # The baseline first: under --serial it is the one that is loaded.
                work = {self.base.side(): _whole_runs(base, lacking, runs), **work}
        for side, trials in self.sides.run("Running", work).items():
            run = _with_results(work[side], trials, side)
            if side is self.head_side:
                self.head = run
            else:
                self.base.run, self.base.measured_anew = evolve(run, runs_per_case=runs), True

    def _pin_questions(self, base: Run) -> None:
        """Both sides of an add_check must be asked the same questions."""
        if not self.head_side.questions:
            self.head_side.questions = [
                base.evaluators[column.base].questions
                if column.base is not None and column.comparable
                else ()
                for column in pair_evaluators(base.evaluators, self.head.evaluators)[0]
            ]

    def scan(self, **request: object) -> Message:
        return self.sides.each([self.head_side], lambda side: side.scan(**request))[self.head_side]

    def comparison(self) -> Comparison:
        return comparison_for_display(self.base.run, self.head)

    def decide(self, circumstances: Circumstances) -> Evidence:
        self._ignore_unsteady_settings()
        policy, comparison = self.inputs.policy, self.comparison()
        cached = self.base.info.kind is BaselineKind.CACHED
        if cached and not self.all_problems() and rests_on_baseline(comparison, policy):
            # The provider may have drifted since, so nothing is held against a stored baseline.
            self.base.forget_cached()
            self.measure([case.key for case in comparison.cases])
            comparison = self.comparison()
        alarms = alarms_of(comparison, policy, trusted=not cached)
        outcomes = confirm(alarms, self._rerun if self.base.runnable else None)
        circumstances = evolve(
            circumstances, problems=self.all_problems(), cost_usd=self.broker.spend().usd
        )
        return Evidence(comparison, policy, circumstances, outcomes)

    def _ignore_unsteady_settings(self) -> None:
        """Before calling an evaluator redefined, see that the head agrees with itself."""
        columns, _ = pair_evaluators(
            self.base.run.evaluators if self.base.run else (), self.head.evaluators
        )
        if any(column.changes for column in columns):
            self.head_side.stop()
            self.sides.each([self.head_side], Side.load)
            if self.head_side.reloaded and not self.head_side.failure:
                steady = map(steady_part, self.head.evaluators, self.head_side.reloaded.evaluators)
                self.head = evolve(self.head, evaluators=tuple(steady))

    def all_problems(self) -> list[str]:
        found = [self.broker.budget_stop, *self.problems]
        if self.base.failure:
            found.append(f"The baseline could not run: {quote(self.base.failure, 400)}.")
        if self.head_side.failure:
            found.append(f"The head could not finish: {quote(self.head_side.failure, 400)}.")
        return list(dict.fromkeys(filter(None, found)))

    def _rerun(
        self, targets: Sequence[Target], runs: int
    ) -> list[tuple[Sequence[Trial], Sequence[Trial]]]:
        assert self.base.run
        base_side = self.base.side()
        on_base = [
            Order(t.pair.base.key, [c.base for c in t.columns if c.base is not None])
            for t in targets
        ]
        on_head = [Order(t.pair.head.key, [c.head for c in t.columns]) for t in targets]
        work = {
            self.head_side: Work(self.head, on_head * runs),
            base_side: Work(self.base.run, on_base * runs),
        }
        trials = self.sides.run("Confirming", work, confirming=True)
        step = len(targets)
        return [(trials[base_side][n::step], trials[self.head_side][n::step]) for n in range(step)]


def _whole_runs(run: Run, keys: Sequence[str], runs: int) -> Work:
    """Every case once before any case twice, so that a stop leaves each with something."""
    everything = list(range(len(run.evaluators)))
    return Work(run, [Order(key, everything) for key in keys] * runs)


def _with_results(work: Work, trials: Sequence[Trial], side: Side) -> Run:
    by_case = defaultdict(list)
    for order, trial in zip(work.orders, trials, strict=True):
        by_case[order.key].append(trial)
    evaluators = work.run.evaluators
    if len(side.questions) == len(evaluators):
        evaluators = tuple(
            evolve(ev, questions=tuple(q)) for ev, q in zip(evaluators, side.questions, strict=True)
        )
    return evolve(
        work.run.with_trials(by_case), evaluators=evaluators, files=work.run.files | side.files
    )
