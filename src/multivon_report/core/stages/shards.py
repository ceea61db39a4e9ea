"""A job as one shard of many, and as the one that gives the verdict on them all."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from multivon_report.core.analysis.evidence import JobFacts
from multivon_report.core.analysis.plan import Plan
from multivon_report.core.model.errors import UserError
from multivon_report.core.model.findings import Worded
from multivon_report.core.model.report import BaselineKind
from multivon_report.core.model.results import Results
from multivon_report.core.model.settings import Shard
from multivon_report.core.model.suite import Side
from multivon_report.core.model.text import short_hash
from multivon_report.core.model.trial import Purpose
from multivon_report.core.render.findings import sentence
from multivon_report.core.render.words import quote
from multivon_report.core.sampling.first_pass import first_pass
from multivon_report.core.sampling.shard import keys_of_shard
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
        (inputs.suite_path, settings.suite_args, settings.model, head.runs_per_case),
        sorted(case.key for case in head.cases),
        [
            (ev.name, ev.definition.get("judge"), ev.definition.get("threshold"))
            for ev in head.evaluators
        ],
    )
    return short_hash(repr(parts))


def save_shard(testbed: Testbed, shard: Shard) -> Path:
    inputs, settings = testbed.inputs, testbed.inputs.settings
    testbed.load_head(with_baseline=True)
    plan = testbed.load_baseline()
    keys = set(keys_of_shard(plan.head, shard))
    testbed.sample(first_pass(plan, testbed.log, keys))
    problems = testbed.problems()
    measurement = measurement_so_far(testbed, JobFacts(problems))
    plan, log = measurement.plan, measurement.log
    base = None
    if plan.base and plan.runnable:
        # The cache may know other shards' cases, which are theirs to report.
        ours = (pair.base.key for pair in plan.cases.pairs if pair.head.key in keys)
        base = Results(plan.base, {key: log.results(Side.BASELINE, key) for key in ours})
    label = ShardLabel(
        shard,
        _identity(inputs, plan),
        baseline_used(inputs.source.baseline, plan, log),
        measurement.spend,
        tuple(map(sentence, problems)),
    )
    name = f"{shard.index}-of-{shard.count}.json"
    path = settings.save_report or settings.project / DEFAULT_FOLDER / name
    write_shard(path, ShardFile(label, Results.from_log(plan.head, log), base))
    if not problems:
        cache_baseline(inputs, testbed.cache, measurement)
    return path


def measure_from_shards(testbed: Testbed, folder: Path) -> Measurement:
    plan = testbed.load_head()
    shards, problems = _read_shards(folder, _identity(testbed.inputs, plan))
    problems += [text for shard in shards for text in shard.label.problems]
    for shard in shards:
        testbed.runner.budget.absorb(shard.label.spend)
        cached = shard.label.baseline.kind is BaselineKind.CACHED
        testbed.preload(shard.head, Purpose.FIRST_PASS)
        if shard.base:
            testbed.preload(shard.base, Purpose.STORED if cached else Purpose.FIRST_PASS)
    if shards:
        testbed.load_baseline()
    if not (problems or all(testbed.log.results(Side.HEAD, case.key) for case in plan.head.cases)):
        problems.append("The shards leave out some of the suite's cases.")
    return follow_up(testbed, list(map(Worded, dict.fromkeys(problems))))


def _read_shards(folder: Path, job: str) -> tuple[list[ShardFile], list[str]]:
    """The shards of this job, and what is wrong with the set."""
    shards, problems = [], []
    for path in sorted(folder.rglob("*.json")):
        try:
            shard = read_shard(path)
        except UserError as error:
            problems.append(f"A shard cannot be read: {quote(str(error))}.")
            continue
        if shard and shard.label.job == job:
            shards.append(shard)
        elif shard:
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
