"""The installed command beside the yardstick: the engine run on each side in turn.

    python -m benchmarks.speed [SCENARIO ...] [--no-yardstick] [--command PATH]

All of it takes about 40 minutes, nearly all of that the yardstick's.
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks import workloads
from benchmarks.memory import peak_memory
from tests.support.llm import Llm, default_answer
from tests.support.project import BIN, COMMAND, Project

LATENCY = 0.2


class Timing(NamedTuple):
    seconds: float
    calls: int
    megabytes: float  # the peak of the whole process tree
    cpu_seconds: float
    verdict: str = ""


class Bench:
    def __init__(self, scratch: Path, llm: Llm, with_yardstick: bool, command: str) -> None:
        self.command = command
        self.scratch, self.llm, self.with_yardstick = scratch, llm, with_yardstick

    def project(self, files: dict, change: dict) -> Project:
        project = Project(Path(tempfile.mkdtemp(dir=self.scratch))).start(files)
        project.env |= self.llm.env
        project.commit(change)
        return project

    def time(self, project: Project, *command: object, env: dict | None = None) -> Timing:
        self.llm.reset()
        started = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)),
            cwd=project.root,
            env=project.env | (env or {}),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        with peak_memory(process.pid) as peak:
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - started
        assert os.waitstatus_to_exitcode(status) in (0, 1), command
        return Timing(seconds, len(self.llm.calls), max(peak), usage.ru_utime + usage.ru_stime)

    def ours(self, project: Project, *options: object) -> Timing:
        path = project.scratch / "report.json"
        timing = self.time(project, self.command, *options, "--json", path)
        report = json.loads(path.read_text())
        assert report["paired_count"] == report["case_count"], report["reason"]
        return timing._replace(verdict=report["verdict"])

    def yardstick(self, project: Project, keep_reports: bool = False) -> Timing | None:
        if not self.with_yardstick:
            return None
        sides = []
        for branch in ("main", "feature"):
            project.git("checkout", "--quiet", branch)
            env = {"ENGINE_REPORT": str(project.scratch / f"{branch}.json")} if keep_reports else {}
            sides.append(self.time(project, sys.executable, "-B", "eval.py", env=env))
        return _together(sides)


def _together(parts: list[Timing]) -> Timing:
    seconds, calls, megabytes, cpu_seconds, _ = zip(*parts, strict=True)
    return Timing(sum(seconds), sum(calls), max(megabytes), sum(cpu_seconds))


def row(label: str, ours: Timing, other: Timing | None = None, remark: str = "") -> str:
    versus = ["", ""]
    if other:
        share = f", {ours.calls / other.calls:.1%} of the calls" if other.calls else ""
        versus = [_shown(other), f"{other.seconds / ours.seconds:.1f}×{share}"]
    return (
        "| " + " | ".join([label, _shown(ours), *versus, f"{ours.verdict} {remark}".strip()]) + " |"
    )


def _shown(timing: Timing) -> str:
    used = f"{timing.cpu_seconds:.1f} s of CPU, {timing.megabytes:.0f} MB"
    return f"{timing.seconds:.1f} s, {timing.calls:,} calls, {used}"


def _preset(bench: Bench, change: dict | None = None) -> Project:
    files = workloads.judged(50, "eu_ai_act_high_risk", "openai", "sync")
    return bench.project(files, change or workloads.a_tenth_changed(50, " Briefly."))


def stable(bench: Bench) -> Iterator[str]:
    project = _preset(bench)
    yardstick = bench.yardstick(project)
    yield row("Stable outputs, a tenth changed", bench.ours(project), yardstick)
    project.commit(workloads.a_tenth_changed(50, " In short."))
    sent = set(bench.llm.calls)
    second = bench.ours(project)
    yield row("Second push", second, yardstick, f"with {len(sent & {*bench.llm.calls})} repeats")
    bench.llm.capacity = 8
    limited = bench.ours(project, "--no-cache")
    bench.llm.capacity = None
    yield row("Provider allows 8 at a time", limited, yardstick, f"after {bench.llm.refused} 429s")
    project.commit(workloads.a_tenth_changed(50, " WRONG."))
    yield row(
        "The tenth fails every judge, and is confirmed",
        bench.ours(project, "--no-cache"),
        yardstick,
    )


def varied(bench: Bench) -> Iterator[str]:
    serial = itertools.count()

    def answer(prompt: str) -> str:
        text = default_answer(prompt)
        return f"{text} Take {next(serial)}." if text.startswith("Answer to") else text

    bench.llm.answer = answer
    yardstick = bench.yardstick(_preset(bench))
    for label, change, options in (
        ("Alters no request", lambda words: {"notes.json": json.dumps({"": words})}, ()),
        ("Alters a tenth of the requests", partial(workloads.a_tenth_changed, 50), ()),
        ("Alters every request, 1 run", partial(workloads.all_changed, 50), ("--runs-per-case", 1)),
    ):
        project = _preset(bench, change(" Briefly."))
        yield row(label, bench.ours(project, *options), yardstick)
        project.commit(change(" In short."))
        yield row("Second push", bench.ours(project, *options), yardstick)
    project = _preset(bench, workloads.all_changed(50, " Briefly."))
    for limit in (32, 4):
        timing = bench.ours(project, "--no-cache", "--max-requests", limit)
        floor = timing.calls * LATENCY / limit
        remark = f"in {timing.seconds / floor:.2f}× calls × latency ÷ limit"
        yield row(f"Alters every request, `--max-requests {limit}`", timing, yardstick, remark)
    bench.llm.answer = default_answer


def large(bench: Bench) -> Iterator[str]:
    for cases in (500, 5000):
        project = bench.project(workloads.deterministic(cases), {"prompt.txt": "Of course"})
        engine = compared = bench.yardstick(project, keep_reports=True)
        full = [project.scratch / f"{branch}.json" for branch in ("main", "feature")]
        if engine:
            compared = bench.time(project, BIN / "multivon-eval", "compare", *full)
            engine = _together([engine, compared])
        slim = [project.scratch / "base-run.json", project.scratch / "head-run.json"]
        yield row(
            f"{cases:,} deterministic cases", bench.ours(project, "--save-report", slim[1]), engine
        )
        project.git("checkout", "--quiet", "main")
        bench.ours(project, "--save-report", slim[0])
        size = f"at {slim[0].stat().st_size / cases:.0f} bytes a case"
        yield row(
            f"`compare`, {cases:,} cases", bench.ours(project, "compare", *slim), compared, size
        )
        if engine:
            ours = bench.ours(project, "compare", *full)
            yield row(f"`compare`, {cases:,} cases, the engine's own files", ours, compared)


def others(bench: Bench) -> Iterator[str]:
    for label, cases, preset, judge, kind in (
        (
            "Anthropic judge, support-bot preset, 30 cases",
            30,
            "for_support_bot",
            "anthropic",
            "sync",
        ),
        ("Async model, RAG preset, 20 cases", 20, "for_rag", "openai", "async"),
    ):
        files = workloads.judged(cases, preset, judge, kind)
        project = bench.project(files, workloads.a_tenth_changed(cases, " Briefly."))
        yield row(label, bench.ours(project), bench.yardstick(project))


def audit(bench: Bench) -> Iterator[str]:
    project = bench.project(workloads.agent(), {})
    project.edit(
        "tools.py", 'Customer {number}: active."', 'Customer {number}: c{number}@example.com."'
    )
    project.edit("eval.py", "tracer=tracer)", "tracer=tracer, runs=3, verbose=False)")
    project.git("commit", "--quiet", "--message=three runs", "eval.py")
    project.git("branch", "--force", "main")
    project.commit()
    full = bench.ours(project, "--no-cache")
    yield row("Agent with a tracer, 200 cases", full, bench.yardstick(project))
    audited = bench.ours(project, "--no-cache", "--audit")
    yield row("`--audit` of one of its 8 tools, against our full run", audited, full)


def estimate(bench: Bench) -> Iterator[str]:
    """What --estimate says, beside the job that follows it."""
    agent = {"prompt.md": "Name the one tool that answers the customer. The tools: {tools}."}
    for label, files, change in (
        (
            "EU preset, 50 cases",
            workloads.judged(50, "eu_ai_act_high_risk", "openai", "sync"),
            workloads.all_changed(50, " Briefly."),
        ),
        (
            "Async RAG, 100 cases, a tenth changed",
            workloads.judged(100, "for_rag", "openai", "async"),
            workloads.a_tenth_changed(100, " Briefly."),
        ),
        (
            "Anthropic judge, 30 cases",
            workloads.judged(30, "for_support_bot", "anthropic", "sync"),
            workloads.all_changed(30, " Briefly."),
        ),
        ("Agent with a tracer, 200 cases", workloads.agent(), agent),
    ):
        project, path = bench.project(files, change), bench.scratch / "estimate.json"
        bench.time(project, bench.command, "--estimate", "--json", path)
        said, job = json.loads(path.read_text()), bench.ours(project)
        shares = (
            said["calls"] / job.calls,
            said["cost_usd"] / bench.llm.billed,
            60 * said["minutes"] / job.seconds,
        )
        yield row(
            label,
            job,
            remark="Estimate: {:.0%} of calls, {:.0%} of cost, {:.0%} of time".format(*shares),
        )


def several(bench: Bench) -> Iterator[str]:
    def suites(count: int, cases: int) -> tuple[Project, list[str]]:
        text = workloads.judged(cases, "for_rag", "openai", "sync")["eval.py"]
        text = text.replace("EvalSuite.for_rag()", "EvalSuite('s').add_evaluator(Relevance())")
        text = text.replace("configure\n", "configure, Relevance\n")
        files = {f"evals/s{n}.py": text.replace("Topic ", f"Topic {n}.") for n in range(count)}
        notes = {f"Topic {n}.0?": " Briefly." for n in range(count)}
        project = bench.project({**files, "notes.json": "{}"}, {"notes.json": json.dumps(notes)})
        return project, list(files)

    project, names = suites(5, 50)
    for latency in (1.0, LATENCY):
        bench.llm.latency = latency
        in_a_row = _together([bench.ours(project, "--no-cache", "--suite", name) for name in names])
        label = f"Five suites at {latency:g} s a call, against five of our jobs"
        yield row(label, bench.ours(project, "--no-cache"), in_a_row)
    project, _ = suites(50, 5)
    yield row("Fifty suites of 5 cases", bench.ours(project, "--no-cache"))


SCENARIOS = {s.__name__: s for s in (stable, varied, large, others, audit, estimate, several)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", help=", ".join(SCENARIOS))
    parser.add_argument("--no-yardstick", action="store_true")
    parser.add_argument("--command", default=COMMAND, help="Another install, to compare with.")
    options = parser.parse_args()
    print("| Scenario | multivon-report | Yardstick | Faster by | Verdict |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch, Llm(LATENCY).running() as llm:
        bench = Bench(Path(scratch), llm, not options.no_yardstick, options.command)
        for name in options.scenarios or SCENARIOS:
            for line in SCENARIOS[name](bench):
                print(line, flush=True)


if __name__ == "__main__":
    main()
