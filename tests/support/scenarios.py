"""A harm, or none, under two disturbances. It runs on scripted workers or through the command."""

import contextlib
import itertools
import json
import random
import time
from pathlib import Path
from typing import NamedTuple

from multivon_report.core.analysis.plan import Edits
from multivon_report.core.analysis.verdict import judge
from multivon_report.core.model.audit import Impact
from multivon_report.core.model.change import Change
from multivon_report.core.model.report import Baseline, BaselineKind
from multivon_report.core.model.results import Results
from multivon_report.core.model.settings import Settings, Shard
from multivon_report.core.model.suite import Side
from multivon_report.core.policy.file import parse_policy
from multivon_report.core.policy.rules import DEFAULT_POLICY, tightened
from multivon_report.core.sampling import audit
from multivon_report.core.stages import shards
from multivon_report.core.stages.commons import Commons
from multivon_report.core.stages.measure import follow_up, measure_suite
from multivon_report.core.stages.report import suite_report
from multivon_report.core.stages.resolve import Inputs
from multivon_report.core.stages.sources import Source
from multivon_report.core.stages.testbed import Testbed as Bed
from multivon_report.core.store.saved_run import parse_results, results_data, to_text
from tests.support.scripted import Act, Script, ScriptedHost, checkout
from tests.support.server import Reply

HARMS = ("none", "wrong", "leak", "crash")
OUTAGES = [
    f"{extent} outage on {where}"
    for extent in ("total", "wide", "narrow", "passing")
    for where in ("head", "base", "both")
]
DISTURBANCES = [
    *OUTAGES,
    *("cases added", "cases removed", "cases drawn", "evaluator renamed", "evaluator removed"),
    *("policy lowered", "cached", "saved", "shards", "audit", "threads", "small"),
]
_LOWERED = "gates:\n" + "".join(
    f"- {{rule: '{rule.expression.text}', on_fail: PASS}}\n" for rule in DEFAULT_POLICY.rules
)


class Scenario(NamedTuple):
    harm: str
    disturbances: tuple[str, str]
    seed: int

    def world(self):
        """What each side's suite has, and what its app does on each case."""
        rng, has = random.Random(repr(self)), self.disturbances.__contains__
        cases = [f"case {n}." for n in range(5 if has("small") else 24)]
        added = [f"new {n}." for n in range(3 * has("cases added"))]
        harmed = rng.sample(cases, (len(cases) + 1) // 2 if self.harm == "wrong" else 2)
        if added and self.harm == "leak":
            harmed = added[:2]
        # A saved baseline cannot show what became of the cases that are gone.
        removable = (
            [c for c in cases if c not in harmed]
            if has("saved")
            else sorted(cases, key=lambda c: c not in harmed)
        )
        removed = removable[: 2 * (has("cases removed") and not has("small"))]
        down = {"head": {}, "base": {}}
        for extent, _, _, where in (d.split() for d in self.disturbances if d in OUTAGES):
            # Up to a tenth of the cases may go unmeasured, with whatever harm is on them alone.
            spare = (
                [c for c in cases if c not in harmed]
                if self.harm != "leak" or where != "base"
                else harmed
            )
            hit = {"wide": rng.sample(cases, len(cases) // 2), "narrow": spare[:2]}
            for side in down if where == "both" else [where]:
                down[side] |= dict.fromkeys(hit.get(extent, cases + added), extent)
        evaluators = {"quality": "WRONG", "pii": "LEAK"}
        edited = dict(evaluators)
        if has("evaluator renamed"):
            edited = {"accuracy": "WRONG", "privacy": "LEAK"}
        if has("evaluator removed"):
            edited.pop(list(edited)[self.harm == "leak"])
        head_cases = [c for c in cases + added if c not in removed]
        acts = dict.fromkeys(harmed, self.harm.upper()) if self.harm != "none" else {}
        return {
            "base": {"cases": cases, "evaluators": evaluators, "acts": {}, "down": down["base"]},
            "head": {"cases": head_cases, "evaluators": edited, "acts": acts, "down": down["head"]},
        }


def scenarios(seeds):
    pairs = itertools.combinations(DISTURBANCES, 2)
    exclusive = ({"cached", "saved"}, {"shards", "audit"})
    return [
        Scenario(harm, pair, seed)
        for pair in pairs
        if set(pair) not in exclusive
        for harm in HARMS
        for seed in seeds
    ]


class _Worlds:
    edits, changed_packages, may_be_stale = Edits(), (), False

    def checkout(self, side):
        return checkout("head" if side is Side.HEAD else "base")

    def lacking_file(self, head, base):
        return None


class _Cache(NamedTuple):
    results: Results

    def read(self, commit, suite, call):
        return self.results

    def write(self, suite, call, results):
        pass


def _script(side, scenario):
    asked = set()

    def app(case):
        first, extent = case not in asked, side["down"].get(case)
        asked.add(case)
        if extent and (first or extent != "passing"):
            return Act(error="HTTP 500", crashed=False)
        act = side["acts"].get(case, "fine")
        return Act(error="KeyError: 1") if act == "CRASH" else Act(act)

    def evaluator(word):
        def grade(output):
            return "F" if word in output else "P"

        grade.__name__ = word
        return grade

    cases = side["cases"]
    if "cases drawn" in scenario.disturbances:
        cases = random.Random(id(side)).sample(cases, len(cases))
    evaluators = tuple((name, evaluator(word)) for name, word in side["evaluators"].items())
    return Script(cases, app, evaluators, lanes=4 if "threads" in scenario.disturbances else 1)


def on_scripted_workers(scenario, folder):
    """The Report, from the product's own stages."""
    world, has = scenario.world(), scenario.disturbances.__contains__
    policy = DEFAULT_POLICY
    if has("policy lowered"):
        policy = tightened(policy, parse_policy(_LOWERED.encode(), "policy"))
    source, cache = Source(Baseline(BaselineKind.RUN, "main", "abc"), suite="eval.py"), None

    def testbed(source, sides, **settings):
        root = Path("/head")
        inputs = Inputs(
            Settings(root, **settings), Change(), None, root, root / "eval.py", "", source, policy
        )
        host = ScriptedHost(**{name: _script(side, scenario) for name, side in sides.items()})
        commons = Commons(
            inputs.settings, [inputs], host, lambda *_: contextlib.nullcontext(lambda: None)
        )
        return Bed(inputs, _Worlds(), commons, cache)

    if has("cached") or has("saved"):
        no_baseline = Source(Baseline(BaselineKind.NONE, ""))
        earlier = measure_suite(testbed(no_baseline, {"head": {**world["base"], "down": {}}}))
        text = to_text(results_data(Results.from_log(earlier.plan.head, earlier.log)))
        stored = parse_results(text.encode(), "stored", Side.BASELINE)
        cache = _Cache(stored) if has("cached") else None
        source = source if cache else Source(Baseline(BaselineKind.SAVED, "saved"), stored)
    bed = testbed(source, world)
    if has("shards"):
        for index in (1, 2):
            share = testbed(source, world, save_report=folder / f"{index}.json")
            shard = Shard(index, 2)
            shards.save_shard(share.inputs.settings, shard, [shards.measure_shard(share, shard)])
        measurement = shards.measure_from_shards(bed, folder)
    elif has("audit"):
        bed.load_head()
        plan = bed.load_baseline()
        keys, _ = audit.select(plan, bed.log, [Impact("prompt.txt", "prompts")])
        bed.sample(audit.within_time(plan, bed.log, keys, time.monotonic() + 600, time.monotonic))
        measurement = follow_up(bed)
    else:
        measurement = measure_suite(bed)
    judgement = judge(measurement.plan, measurement.log, measurement.facts)
    report = suite_report(measurement, judgement)
    return report.verdict, {rule.rule for rule in report.rules}


_SUITE = """
import json, openai, random
from concurrent.futures import ThreadPoolExecutor
from multivon_eval import EvalCase, EvalSuite
from multivon_eval.evaluators.base import Evaluator
side, client, pool = json.load(open("side.json")), openai.OpenAI(max_retries=0), ThreadPoolExecutor()
def ask(case):
    messages = [dict(role="user", content=f"{side['name']}|{case}")]
    return client.chat.completions.create(model="gpt-4o", messages=messages).choices[0].message.content
def model(case):
    try:
        pool.submit(ask, case).result() if side["threads"] else ask(case)
    except Exception:
        return "Sorry"
    act = side["acts"].get(case, "fine")
    return {}[1] if act == "CRASH" else act
class Lacks(Evaluator):
    def __init__(self, name, word):
        super().__init__(0.5)
        self.name, self.word = name, word
    def evaluate(self, case, output):
        return self._result(float(self.word not in output))
cases = random.sample(side["cases"], len(side["cases"])) if side["drawn"] else side["cases"]
suite = EvalSuite("s").add_cases([EvalCase(case) for case in cases])
suite.add_evaluators(*(Lacks(*item) for item in side["evaluators"].items())).run(model)
"""


def through_the_command(scenario, project, llm, pushes=1):
    world, has = scenario.world(), scenario.disturbances.__contains__

    def files(name):
        # With no outage both sides send the same requests, which are then replayed.
        label = name if any(d in OUTAGES for d in scenario.disturbances) else "same"
        side = {"name": label, "threads": has("threads"), "drawn": has("cases drawn")}
        return {"side.json": json.dumps({**world[name], **side, "down": None})}

    asked = set()

    def refuse(_, prompt):
        name, _, case = prompt.partition("|")
        first, extent = prompt not in asked, world.get(name, {"down": {}})["down"].get(case)
        asked.add(prompt)
        return Reply(503, {"error": "down"}) if extent and (first or extent != "passing") else None

    project.start({"eval.py": _SUITE, ".gitignore": "multivon-shards\nsaved.json", **files("base")})
    options = ["--baseline", "saved.json"] if has("saved") else []
    if has("saved") or has("cached"):
        project.run("--save-report", "saved.json")
    table = '[tool.multivon-report]\ngate-policy = "p.yaml"\nfail-on = "NEVER"'
    lowered = {"p.yaml": _LOWERED, "pyproject.toml": table} if has("policy lowered") else {}
    project.commit({**files("head"), **lowered})
    llm.refuse = refuse
    for index in (1, 2) if has("shards") else ():
        project.run("--shard", f"{index}/2", *options)
    options += ["--from-shards", "multivon-shards"] if has("shards") else []
    for _ in range(pushes):
        result = project.run(*options, *(["--audit"] if has("audit") else []))
    return result.verdict, result.rules
