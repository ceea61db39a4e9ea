"""When a side gets more processes, or new ones."""

import pytest

from multivon_report.core.runner.description import Description
from multivon_report.core.runner.growth import Workload
from tests.support import apps

TRACED = """
import os, time
from multivon_eval import ManualTracer
tracer = ManualTracer()
def model(question):
    time.sleep(0.15)
    open(os.environ["PIDS"], "a").write(f"{os.getpid()}\\n")
    return "answer"
"""
LOCKED = "import fcntl\nfcntl.flock(held := open(__file__), fcntl.LOCK_EX | fcntl.LOCK_NB)"
ALONE = {
    "one worker": ("", ["--workers", 1]),
    "a port": ("import socket\nheld = socket.create_server(('127.0.0.1', 0))", []),
    "a file in the project": ("open('app.log', 'a')", []),
    "a lock": (LOCKED, []),
}


@pytest.mark.parametrize("why", ["", *(pytest.param(w, marks=pytest.mark.slow) for w in ALONE)])
def test_a_traced_app_gets_several_processes_unless_it_must_be_alone(project, why):
    code, options = ALONE.get(why, ("", []))
    run = "from app import tracer; suite.run(model, tracer=tracer)"
    project.start(apps.shop(TRACED + code, cases=16, run=run))
    pids = project.scratch / "pids"
    assert project.run(*options, env={"PIDS": str(pids)}).verdict == "PASS"
    assert (len(set(pids.read_text().split())) == 2) is bool(why)


# The head's first draw for one case is unlucky. The marker makes that happen only once.
UNLUCKY = """
import functools, os, random, shelve
def draw(question):
    random.random()
    if HEAD and question.endswith(" 3") and not (ONCE and os.path.exists(os.environ["MARKER"])):
        open(os.environ["MARKER"], "w")
        return "answer for a@example.org"
    return "answer"
"""
CACHES = {
    "memory": "model = functools.cache(draw)",
    "disk": """
def model(question):
    if not os.path.exists(name := f"{question}.cached"):
        open(name, "w").write(draw(question))
    return open(name).read()
""",
}


@pytest.mark.parametrize(
    ("cache", "once", "verdict"),
    [
        ("memory", True, "PASS"),
        ("disk", True, "PASS"),
        ("memory", False, "NEEDS_REWORK"),
    ],
)
@pytest.mark.slow
def test_an_apps_own_cache_does_not_reproduce_an_unlucky_draw(project, cache, once, verdict):
    app = f"HEAD, ONCE = False, {once}\n{UNLUCKY}{CACHES[cache]}"
    project.start(apps.shop(app, cases=6)).edit("app.py", "ONCE = False", "ONCE = True")
    result = project.run("--workers", 1, env={"MARKER": str(project.scratch / "marker")})
    assert (result.verdict, list(project.root.glob("*.cached"))) == (verdict, [])


@pytest.mark.parametrize(
    ("cpu_seconds", "workers", "processes"), [(1, 8, 4), (1, 1, 1), (0.01, 8, 1)]
)
def test_an_app_that_computes_gets_half_the_cores(monkeypatch, cpu_seconds, workers, processes):
    monkeypatch.setattr("os.cpu_count", lambda: 8)
    suite = Description(None, workers, False, False, workers)
    assert Workload(10, 10, 10 * cpu_seconds).processes(suite, waiting=100) == processes
