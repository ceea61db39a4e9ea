"""A job as one shard of many, and as the one that gives the verdict on them all."""

import functools
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from attrs import evolve

from multivon_report.core.analysis.evidence import JobFacts
from multivon_report.core.analysis.plan import Plan
from multivon_report.core.model.errors import UserError
from multivon_report.core.model.findings import Worded
from multivon_report.core.model.report import BaselineKind
from multivon_report.core.model.results import Results
from multivon_report.core.model.settings import Settings, Shard
from multivon_report.core.model.suite import EvaluatorId, Side
from multivon_report.core.model.text import short_hash
from multivon_report.core.model.trial import Purpose
from multivon_report.core.model.trial_log import TrialLog
from multivon_report.core.render.findings import sentence
from multivon_report.core.render.words import quote
from multivon_report.core.sampling.first_pass import cases_run, first_pass
from multivon_report.core.sampling.shard import keys_of_shard
from multivon_report.core.stages.crossing import grade_across
from multivon_report.core.stages.measure import Measurement, follow_up, measurement_so_far
from multivon_report.core.stages.report import baseline_used
from multivon_report.core.stages.resolve import Inputs
from multivon_report.core.stages.store import cache_baseline
from multivon_report.core.stages.testbed import Testbed
from multivon_report.core.store.shards import ShardFile, ShardLabel, read_shard, write_shard

DEFAULT_FOLDER = "multivon-shards"
_MOST_SHARDS = 1000


def _identity(inputs: Inputs, plan: Plan) -> str:
    """The same for shards that belong together."""
    settings, head, baseline = inputs.settings, plan.head, inputs.source.baseline
    repo = inputs.repo if inputs.commit else None
    edits = repo.run("diff", "--no-ext-diff", inputs.commit) if repo else ""
    parts = (
        (inputs.commit, edits, baseline.commit, baseline.kind.value),
        (
            inputs.file_key,
            inputs.call["index"] if inputs.call else 0,
            head.test,
            settings.suite_args,
            settings.model,
            head.runs_per_case,
        ),
        sorted(case.key for case in head.cases),
        [
            (ev.name, ev.definition.get("judge"), ev.definition.get("threshold"))
            for ev in head.evaluators
        ],
    )
    return short_hash(repr(parts))


def measure_shard(testbed: Testbed, shard: Shard) -> tuple[Results, ShardFile]:
    inputs = testbed.inputs
    testbed.load_head(with_baseline=True)
    plan = testbed.load_baseline()
    keys = keys_of_shard(plan, shard)
    testbed.sample(first_pass(plan, testbed.log, keys))
    if plan.runnable:
        grade_across(testbed)
    problems = testbed.problems()
    measurement = measurement_so_far(testbed, JobFacts(problems))
    plan, log = measurement.plan, measurement.log
    label = ShardLabel(
        shard,
        _identity(inputs, plan),
        baseline_used(inputs.source.baseline, plan, log),
        measurement.spend,
        tuple(map(sentence, problems)),
        tuple(sorted(plan.uncrossable)),
    )
    if not (problems or testbed.stored):  # only the verdict can tell if a stored run is to go
        cache_baseline(measurement)
    return Results.from_log(plan.head, log), ShardFile(label, _parts(plan, log, keys))


def save_shard(
    settings: Settings, shard: Shard, suites: Sequence[tuple[Results, ShardFile]]
) -> Path:
    name = f"{shard.index}-of-{shard.count}.json"
    path = settings.save_report or settings.project / DEFAULT_FOLDER / name
    write_shard(path, suites)
    return path


def _parts(plan: Plan, log: TrialLog, keys: Sequence[str]) -> list[tuple[Side, Results]]:
    """The cache may know other shards' cases, which are theirs to report."""
    suites = [plan.head, *([plan.base] if plan.base and plan.runnable else [])]
    cases = (*plan.head.cases, *plan.former)
    return [
        (app, Results(evolve(graders, cases=cases), {key: log.results(app, key) for key in keys}))
        for app in (suite.side for suite in suites)
        for graders in sorted(suites, key=lambda suite: suite.side is not app)
        if graders.side is app or plan.crossing(app)
    ]


def measure_from_shards(testbed: Testbed, folder: Path) -> Measurement:
    plan = testbed.load_head()
    shards, problems = _read_shards(folder, _identity(testbed.inputs, plan))
    problems += [text for shard in shards for text in shard.label.problems]
    for shard in shards:
        testbed.uncrossable |= {EvaluatorId(*evaluator) for evaluator in shard.label.uncrossable}
        for app, part in shard.parts:
            cached = app is Side.BASELINE and shard.label.baseline.kind is BaselineKind.CACHED
            testbed.preload(app, part, Purpose.STORED if cached else Purpose.FIRST_PASS)
    if shards:
        plan = testbed.load_baseline()
    for shard in shards:
        testbed.bill.absorb(shard.label.spend)
    if not (
        problems or len(cases_run(plan, testbed.log)) == len(plan.head.cases) + len(plan.former)
    ):
        problems.append("The shards leave out some of the suite's cases.")
    return follow_up(testbed, list(map(Worded, dict.fromkeys(problems))))


@functools.lru_cache(maxsize=_MOST_SHARDS)
def _read_once(path: Path, version: int) -> list[ShardFile] | None:
    """Each suite of the job looks into every file."""
    return read_shard(path)


def _read_shards(folder: Path, job: str) -> tuple[list[ShardFile], list[str]]:
    """The shards of this job, and what is wrong with the set."""
    shards, problems = [], []
    for path in sorted(folder.rglob("*.json")):
        try:
            suites = _read_once(path, path.stat().st_mtime_ns)
        except UserError as error:
            problems.append(f"A shard cannot be read: {quote(str(error))}.")
            continue
        if ours := [shard for shard in suites or () if shard.label.job == job]:
            shards += ours
        elif suites is not None:
            problems.append(
                f"The shard {quote(path.name)} is from another commit, suite or set of options."
            )
    return shards, problems + _gaps([shard.label.shard for shard in shards], folder)


def _gaps(shards: Sequence[Shard], folder: Path) -> list[str]:
    counts = {shard.count for shard in shards}
    if not counts:
        return [f"There is no shard of this job under {quote(folder.name)}."]
    if len(counts) > 1:
        return ["The shards disagree on how many there are."]
    total = min(counts.pop(), _MOST_SHARDS)
    seen = Counter(shard.index for shard in shards)
    return [
        f"Shard {index}/{total} is {'repeated' if seen[index] else 'missing'}."
        for index in range(1, total + 1)
        if seen[index] != 1
    ]
