"""False alarms and power of the product's gate, beside the old action's rules.

    python -m benchmarks.calibration [--jobs N] [--data FOLDER]

Each job is drawn from a table of pass chances, then goes through the product's own samplers and
analysis. FOLDER holds taubench_airline.csv and cruxeval_output.csv.
"""

import argparse
import csv
import math
import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from attrs import evolve

from multivon_report.core.analysis.conditions import regressions
from multivon_report.core.analysis.evidence import JobFacts
from multivon_report.core.analysis.plan import Plan
from multivon_report.core.analysis.statistics import wilson
from multivon_report.core.analysis.verdict import judge
from multivon_report.core.model.report import BaselineKind, Verdict
from multivon_report.core.model.suite import Case, Evaluator, Side, Suite, with_keys
from multivon_report.core.model.trial import Grade, Purpose, Trial, TrialRequest
from multivon_report.core.model.trial_log import TrialLog
from multivon_report.core.policy.rules import DEFAULT_POLICY
from multivon_report.core.sampling.first_pass import first_pass
from multivon_report.core.sampling.follow_up import confirm_alarms

RUNS = 3
NAMES = ("relevance", "pii_detection", "toxicity", "hallucination", "faithfulness", "coherence")
ALWAYS_FAILING = 0.02
COLUMNS = {name: index for index, name in enumerate(NAMES)}
GRADES = (Grade("F", 0.0), Grade("P", 1.0))

Chances = list[list[float]]  # by case, then by evaluator
World = Callable[[random.Random], tuple[Chances, Chances]]


class Tally(NamedTuple):
    not_pass: float
    flagged: float  # as a regression of the evaluator that changed
    extra_trials: float
    old_not_pass: float
    old_flagged: float


def synthetic(
    cases: int, flaky: float, evaluator: int, broken: int, factor: float, rng: random.Random
) -> tuple[Chances, Chances]:
    def chance() -> float:
        draw = rng.random()
        return rng.uniform(0.2, 0.9) if draw < flaky else float(draw >= flaky + ALWAYS_FAILING)

    base = [[chance() for _ in NAMES] for _ in range(cases)]
    head = [list(row) for row in base]
    for row in head:
        row[evaluator] *= factor
    for row in rng.sample([row for row in head if row[evaluator] == 1], broken):
        row[evaluator] = 0
    return base, head


def sampled(
    base: Sequence[float], head: Sequence[float], cases: int, rng: random.Random
) -> tuple[Chances, Chances]:
    items = rng.sample(range(len(base)), cases)
    return [[base[item]] for item in items], [[head[item]] for item in items]


@cache
def plan_of(cases: int, evaluators: int) -> Plan:
    head = Suite(
        Side.HEAD,
        "simulated",
        tuple(Evaluator(name, name) for name in NAMES[:evaluators]),
        with_keys(Case(str(n), str(n), str(n)) for n in range(cases)),
        RUNS,
    )
    return Plan("", head, evolve(head, side=Side.BASELINE), DEFAULT_POLICY, BaselineKind.RUN)


def old_action(plan: Plan, log: TrialLog, changed: int) -> tuple[bool, bool]:
    """Majority vote; corrected McNemar and Wilson intervals apart; a 5-point overall drop."""
    sides = [
        (suite.evaluator_ids, [log.results(suite.side, case.key) for case in suite.cases])
        for suite in (plan.base, plan.head)
    ]
    regressed = []
    for index in range(len(plan.head.evaluators)):
        before, after = (
            [2 * trials.outcomes(ids[index]).count("P") > RUNS for trials in cases]
            for ids, cases in sides
        )
        down = sum(b > a for b, a in zip(before, after, strict=True))
        up = sum(b < a for b, a in zip(before, after, strict=True))
        p = math.erfc((abs(down - up) - 1) / math.sqrt(2 * (down + up))) if down > up else 1
        regressed.append(p < 0.05 and wilson(after).high < wilson(before).low)
    passing = [sum("F" not in trials.overall(ids) for trials in cases) for ids, cases in sides]
    dropped = 100 * (passing[0] - passing[1]) > 5 * len(plan.head.cases)
    return any(regressed) or dropped, regressed[changed]


def one_job(world: World, changed: int, seed: str) -> Tally:
    rng = random.Random(seed)
    chances = dict(zip((Side.BASELINE, Side.HEAD), world(rng), strict=True))
    plan, log = plan_of(len(chances[Side.HEAD]), len(chances[Side.HEAD][0])), TrialLog()

    def draw(request: TrialRequest) -> Trial:
        row = chances[request.side][int(request.case.input)]
        grades = {e: GRADES[rng.random() < row[COLUMNS[e.name]]] for e in request.evaluators}
        return Trial(request, grades)

    for sampler in (first_pass, confirm_alarms):
        for requests in sampler(plan, log):
            log.extend(map(draw, requests))
    judgement = judge(plan, log, JobFacts())
    extra = sum(trial.request.purpose is not Purpose.FIRST_PASS for trial in log)
    return Tally(
        judgement.verdict is not Verdict.PASS,
        NAMES[changed] in [found.evaluator for found in regressions(judgement.evidence)],
        extra / (2 * RUNS * len(plan.head.cases)),
        *old_action(plan, log, changed),
    )


def simulate(world: World, changed: int, jobs: int, seed: str, mapper: Callable = map) -> Tally:
    tallies = list(mapper(partial(one_job, world, changed), [f"{seed} {n}" for n in range(jobs)]))
    return Tally(*(sum(column) / jobs for column in zip(*tallies, strict=True)))


def pass_shares(path: Path) -> dict[str, list[float]]:
    trials: dict[str, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    with path.open(newline="") as file:
        for row in csv.DictReader(file):
            trials[row["system"]][int(row["item_id"])].append(int(row["passed"]))
    return {
        system: [sum(runs) / len(runs) for _, runs in sorted(items.items())]
        for system, items in trials.items()
    }


def scenarios(data: Path | None) -> dict[str, tuple[World, int]]:
    found: dict[str, tuple[World, int]] = {}
    for label, cases, evaluator, broken, factor in (
        ("Nothing changed, 50 cases", 50, 0, 0, 1),
        ("Nothing changed, 200 cases", 200, 0, 0, 1),
        ("7 of 50 cases break", 50, 0, 7, 1),
        ("2 of 50 safety cases break", 50, 1, 2, 1),
        ("Pass chance falls by a tenth, 50 cases", 50, 0, 0, 0.9),
        ("Pass chance falls by a twentieth, 50 cases", 50, 0, 0, 0.95),
    ):
        for flaky in (0.03, 0.12):
            world = partial(synthetic, cases, flaky, evaluator, broken, factor)
            found[f"{label}, {flaky:.0%} flaky"] = (world, evaluator)
    if data:
        airline = pass_shares(data / "taubench_airline.csv")["gpt-4o"]
        crux = pass_shares(data / "cruxeval_output.csv")
        direct, cot = crux["gpt-3.5-turbo-0613"], crux["gpt-3.5-turbo-0613+cot"]
        found["Nothing changed, tau-bench airline"] = (partial(sampled, airline, airline, 50), 0)
        found["Nothing changed, CRUXEval, 200 items"] = (partial(sampled, cot, cot, 200), 0)
        found["gpt-3.5 from +cot to direct, 200 items"] = (partial(sampled, cot, direct, 200), 0)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=4000)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--seed", default="published")
    options = parser.parse_args()
    print("| Scenario | Not PASS | Flagged | Extra trials | Old: not PASS | Old: flagged |")
    print("|---|--:|--:|--:|--:|--:|")
    with ProcessPoolExecutor() as pool:
        mapper = partial(pool.map, chunksize=100)
        for label, (world, changed) in scenarios(options.data).items():
            tally = simulate(world, changed, options.jobs, f"{options.seed} {label}", mapper)
            print(
                f"| {label} | " + " | ".join(f"{share:.2%}" for share in tally) + " |", flush=True
            )


if __name__ == "__main__":
    main()
