"""False alarms and power of the product's gate, beside the old action's rules.

    python -m benchmarks.calibration [--jobs N] [--runs-per-case N] [--only TEXT] [--data FOLDER]

Each job is drawn from a table of pass chances, then goes through the product's own samplers and
analysis. FOLDER holds taubench_airline.csv and cruxeval_output.csv.
"""

import argparse
import csv
import math
import random
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from attrs import evolve

from multivon_report.core.analysis.conditions import regressions
from multivon_report.core.analysis.evidence import JobFacts
from multivon_report.core.analysis.plan import Plan
from multivon_report.core.analysis.scope import Scope
from multivon_report.core.analysis.statistics import paired_interval, wilson
from multivon_report.core.analysis.verdict import judge
from multivon_report.core.model.report import BaselineKind, Verdict
from multivon_report.core.model.suite import Case, Evaluator, Side, Suite, with_keys
from multivon_report.core.model.trial import Failure, Grade, Trial, TrialRequest
from multivon_report.core.model.trial_log import TrialLog
from multivon_report.core.policy.rules import DEFAULT_POLICY
from multivon_report.core.sampling.first_pass import first_pass
from multivon_report.core.sampling.follow_up import follow_up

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
    calls: float  # as a share of a plain job of three runs
    covered: float  # the interval shown holds the true change
    p_below_5: float  # the p-value shown
    old_not_pass: float
    old_flagged: float


class Scenario(NamedTuple):
    world: World
    changed: int = 0  # the evaluator
    saved: bool = False  # the baseline cannot run again
    crashes: float = 0.0  # the share of runs that crash, and that meet an outage, on each side
    suites: int = 1  # in the job


def synthetic(
    cases: int,
    flaky: float,
    rng: random.Random,
    evaluator: int = 0,
    broken: int = 0,
    fixed: int = 0,
    factor: float = 1.0,
    steady: float = 1.0,
) -> tuple[Chances, Chances]:
    def chance() -> float:
        draw = rng.random()
        return rng.uniform(0.2, 0.9) if draw < flaky else steady * (draw >= flaky + ALWAYS_FAILING)

    base = [[chance() for _ in NAMES] for _ in range(cases)]
    head = [list(row) for row in base]
    for row in head:
        row[evaluator] *= factor
    moved = rng.sample([n for n, row in enumerate(head) if row[evaluator] == 1], broken + fixed)
    for position, case in enumerate(moved):
        (head if position < broken else base)[case][evaluator] = 0
    return base, head


def sampled(
    base: Sequence[float], head: Sequence[float], cases: int, rng: random.Random
) -> tuple[Chances, Chances]:
    items = rng.sample(range(len(base)), cases)
    return [[base[item]] for item in items], [[head[item]] for item in items]


@cache
def plan_of(cases: int, evaluators: int, runs: int, saved: bool) -> Plan:
    head = Suite(
        Side.HEAD,
        "simulated",
        tuple(Evaluator(name, name) for name in NAMES[:evaluators]),
        with_keys(Case(str(n), str(n), str(n)) for n in range(cases)),
        runs,
    )
    kind = BaselineKind.SAVED if saved else BaselineKind.RUN
    return Plan("", head, evolve(head, side=Side.BASELINE), DEFAULT_POLICY, kind)


def old_action(plan: Plan, log: TrialLog, changed: int) -> tuple[bool, bool]:
    """Majority vote; corrected McNemar and Wilson intervals apart; a 5-point overall drop."""
    sides = [
        (suite.evaluator_ids, [log.results(suite.side, case.key) for case in suite.cases])
        for suite in (plan.base, plan.head)
    ]
    regressed = []
    for index in range(len(plan.head.evaluators)):
        before, after = (
            [2 * trials.outcomes(ids[index]).count("P") > len(trials) for trials in cases]
            for ids, cases in sides
        )
        down = sum(b > a for b, a in zip(before, after, strict=True))
        up = sum(b < a for b, a in zip(before, after, strict=True))
        p = math.erfc((abs(down - up) - 1) / math.sqrt(2 * (down + up))) if down > up else 1
        regressed.append(p < 0.05 and wilson(after).high < wilson(before).low)
    passing = [sum("F" not in trials.overall(ids) for trials in cases) for ids, cases in sides]
    dropped = 100 * (passing[0] - passing[1]) > 5 * len(plan.head.cases)
    return any(regressed) or dropped, regressed[changed]


def one_job(scenario: Scenario, runs: int, seed: str) -> Tally:
    rng, changed = random.Random(seed), scenario.changed
    base, head = scenario.world(rng)
    chances = {Side.BASELINE: base, Side.HEAD: head}
    plan, log, calls = plan_of(len(head), len(head[0]), runs, scenario.saved), TrialLog(), 0
    plan = evolve(plan, suite_count=scenario.suites) if scenario.suites > 1 else plan

    def draw(request: TrialRequest) -> Trial:
        """The app takes one call, and so does each evaluator."""
        nonlocal calls
        calls += (not request.regrade) + len(request.evaluators)
        if scenario.crashes and not request.regrade and rng.random() < 2 * scenario.crashes:
            return Trial(request, {}, failure=Failure("failed", crashed=rng.random() < 0.5))
        row = chances[request.side][int(request.case.input)]
        grades = {e: GRADES[rng.random() < row[COLUMNS[e.name]]] for e in request.evaluators}
        return Trial(request, grades)

    both_run = evolve(plan, baseline=BaselineKind.RUN)
    for requests in chain(first_pass(both_run, log), follow_up(plan, log)):
        log.extend(map(draw, requests))
    judgement = judge(plan, log, JobFacts())
    shown = judgement.evidence.comparison.difference(Scope(plan.rulers[changed]))
    low, high = paired_interval([(c.after - c.before) / c.runs for c in shown.cases])
    truth = math.fsum(h[changed] - b[changed] for b, h in zip(base, head, strict=True)) / len(head)
    return Tally(
        judgement.verdict is not Verdict.PASS,
        NAMES[changed] in [found.evaluator for found in regressions(judgement.evidence)],
        calls / (2 * RUNS * len(head) * (1 + len(head[0]))),
        low <= truth <= high,
        shown.significant,
        *old_action(plan, log, changed),
    )


def simulate(
    scenario: Scenario, jobs: int, seed: str, runs: int = RUNS, mapper: Callable = map
) -> Tally:
    tallies = list(mapper(partial(one_job, scenario, runs), [f"{seed} {n}" for n in range(jobs)]))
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


def scenarios(data: Path | None) -> dict[str, Scenario]:
    found = {}
    for label, cases, change, job in (
        ("Nothing changed, 50 cases", 50, {}, {}),
        ("Nothing changed, 200 cases", 200, {}, {}),
        ("Nothing changed, steady cases fail 1% of runs", 50, {"steady": 0.99}, {}),
        ("Nothing changed, 2% of runs crash and 2% err", 50, {}, {"crashes": 0.02}),
        ("7 of 50 cases break", 50, {"broken": 7}, {}),
        ("2 of 50 safety cases break", 50, {"evaluator": 1, "broken": 2}, {"changed": 1}),
        ("3 of 50 cases break and 3 are fixed", 50, {"broken": 3, "fixed": 3}, {}),
        ("Pass chance falls by a tenth", 50, {"factor": 0.9}, {}),
        ("Pass chance falls by a twentieth", 50, {"factor": 0.95}, {}),
        ("Saved baseline, nothing changed", 50, {}, {"saved": True}),
        ("Saved baseline, 7 of 50 cases break", 50, {"broken": 7}, {"saved": True}),
        ("Saved baseline, pass chance falls by a tenth", 50, {"factor": 0.9}, {"saved": True}),
    ):
        for flaky in (0.03, 0.12):
            world = partial(synthetic, cases, flaky, **change)
            found[f"{label}, {flaky:.0%} flaky"] = Scenario(world, **job)
    if data:
        airline = pass_shares(data / "taubench_airline.csv")["gpt-4o"]
        crux = pass_shares(data / "cruxeval_output.csv")
        direct, cot = crux["gpt-3.5-turbo-0613"], crux["gpt-3.5-turbo-0613+cot"]
        for label, *sides in (
            ("Nothing changed, tau-bench airline", airline, airline, 50),
            ("Nothing changed, CRUXEval, 200 items", cot, cot, 200),
            ("gpt-3.5 from +cot to direct, 200 items", cot, direct, 200),
        ):
            found[label] = Scenario(partial(sampled, *sides))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=2000)
    parser.add_argument("--runs-per-case", type=int, default=RUNS)
    parser.add_argument("--only", default="", help="a pattern that a scenario's name must hold")
    parser.add_argument("--suites", type=int, default=1, help="in the job; figures are of one")
    parser.add_argument("--data", type=Path)
    parser.add_argument("--seed", default="held out")
    options = parser.parse_args()
    print(
        "| Scenario | Not PASS | Flagged | Calls | Interval covers | p < 0.05 "
        "| Old: not PASS | Old: flagged |\n|---" + "|--:" * len(Tally._fields) + "|"
    )
    with ProcessPoolExecutor() as pool:
        mapper = partial(pool.map, chunksize=25)
        for label, scenario in scenarios(options.data).items():
            if re.search(options.only, label):
                seed = f"{options.seed} {label}"
                tally = simulate(
                    scenario._replace(suites=options.suites),
                    options.jobs,
                    seed,
                    options.runs_per_case,
                    mapper,
                )
                cells = " | ".join(f"{share:.2%}" for share in tally)
                print(f"| {label} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
