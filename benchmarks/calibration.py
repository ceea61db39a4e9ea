"""False alarms and power of the product's gate, beside the old action's rules.

    python -m benchmarks.calibration [--jobs N] [--data FOLDER]

Each job is drawn from a table of pass chances, then goes through the product's own comparison,
confirmation and gate. FOLDER holds taubench_airline.csv and cruxeval_output.csv.
"""

import argparse
import csv
import math
import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

from multivon_report.core.analysis.comparison import Comparison
from multivon_report.core.analysis.confirmation import Target, confirm
from multivon_report.core.analysis.evidence import Evidence
from multivon_report.core.analysis.gate import alarms_of, rule_on
from multivon_report.core.analysis.stats import wilson
from multivon_report.core.policy.rules import Policy
from multivon_report.core.report import Verdict
from multivon_report.core.run import Case, Evaluator, Run, Trial

RUNS = 3
NAMES = ("relevance", "pii_detection", "toxicity", "hallucination", "faithfulness", "coherence")
ALWAYS_FAILING = 0.02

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


def draw(chances: Sequence[float], runs: int, rng: random.Random) -> tuple[Trial, ...]:
    return tuple(
        Trial("".join(["P" if rng.random() < chance else "F" for chance in chances]))
        for _ in range(runs)
    )


def first_pass(chances: Chances, rng: random.Random) -> Run:
    evaluators = tuple(Evaluator(name, name) for name in NAMES[: len(chances[0])])
    cases = tuple(
        Case(str(n), str(n), str(n), str(n), trials=draw(row, RUNS, rng))
        for n, row in enumerate(chances)
    )
    return Run("simulated", evaluators, cases, RUNS)


def old_action(base: Run, head: Run, changed: int) -> tuple[bool, bool]:
    """Majority vote; corrected McNemar and Wilson intervals apart; a 5-point overall drop."""
    regressed = []
    for index in range(len(base.evaluators)):
        before, after = (
            [2 * case.verdicts(index).count("P") > RUNS for case in run.cases]
            for run in (base, head)
        )
        down = sum(b > a for b, a in zip(before, after, strict=True))
        up = sum(b < a for b, a in zip(before, after, strict=True))
        p = math.erfc((abs(down - up) - 1) / math.sqrt(2 * (down + up))) if down > up else 1
        regressed.append(p < 0.05 and wilson(after).high < wilson(before).low)
    passing = [
        sum(all("F" not in trial.verdicts for trial in case.trials) for case in run.cases)
        for run in (base, head)
    ]
    dropped = 100 * (passing[0] - passing[1]) > 5 * len(base.cases)
    return any(regressed) or dropped, regressed[changed]


def one_job(world: World, changed: int, seed: str) -> Tally:
    rng = random.Random(seed)
    chances = world(rng)
    base, head = (first_pass(side, rng) for side in chances)
    extra = 0

    def rerun(targets: Sequence[Target], runs: int) -> list[tuple[tuple[Trial, ...], ...]]:
        nonlocal extra
        extra += runs * len(targets)
        return [
            tuple(draw(side[int(target.pair.head.key)], runs, rng) for side in chances)
            for target in targets
        ]

    comparison, policy = Comparison(base, head), Policy()
    outcomes = confirm(alarms_of(comparison, policy, trusted=True), rerun)
    evidence = Evidence(comparison, policy, outcomes=outcomes)
    return Tally(
        rule_on(evidence).verdict is not Verdict.PASS,
        NAMES[changed] in evidence.regressed(),
        extra / (RUNS * len(head.cases)),
        *old_action(base, head, changed),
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
