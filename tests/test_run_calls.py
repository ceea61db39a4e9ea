"""Every `run` call of a file is found and can be reached, and nothing acts on made-up results."""

import sys
import textwrap

import pytest

from multivon_report.core.model.settings import Settings
from multivon_report.core.model.suite import Side
from multivon_report.core.runner.checkout import Checkout
from multivon_report.core.runner.processes import Machine
from multivon_report.core.runner.runner import Runner

START = """
import asyncio, json, subprocess, sys
from multivon_eval import *
def model(q): return q
async def amodel(q): return q
def make(name):
    return EvalSuite(name).add_cases([EvalCase("q")]).add_evaluator(NotEmpty())
def publish(*anything): open("published", "w").write("x")
a, b, c = map(make, "abc")
"""
HELPER = """
def check(suite, model):
    report = suite.run(model)
    report.save_json("published")
    return report.pass_rate
def check_all(suites, model):
    for suite in suites:
        suite.run(model)
"""


@pytest.fixture
def load(tmp_path):
    """Loads the file in a real worker, and gives its pool."""
    runner = Runner(Machine(), Settings())

    def load_file(source, call=None, **others):
        for name, text in {
            "suite": START + textwrap.dedent(source),
            "helper": HELPER,
            **others,
        }.items():
            (tmp_path / f"{name}.py").write_text(text)
        pool = runner.add_pool("suite", Side.HEAD)
        pool.checkout = Checkout(
            tmp_path, "", sys.executable, tmp_path / "suite.py", tmp_path, tmp_path
        )
        pool.call = call
        runner.load([pool])
        runner.stop()
        assert not (tmp_path / "published").exists()
        return pool

    yield load_file
    runner.kill()


THREE = {
    "in a row": """
        r = a.run(model); r.save_json("published")
        with open("published", "w") as file:
            json.dump(r.to_dict(), file)
        failed = False
        if r.pass_rate < 1:
            failed = True
        if failed:
            sys.exit(1)
        print(b.run(model).pass_rate)
        later = make("c")
        assert later.run(model_fn=model).pass_rate
        publish()
    """,
    "a loop that collects": """
        def main():
            global total
            results, total = {}, 0
            for number, suite in enumerate([a, b, c]):
                results[number] = report = suite.run(model)
                total += report.passed
                publish(results)
                if number == 2:
                    publish()
            publish()
        main()
    """,
    "a comprehension": "ok = all([s.run(model).pass_rate > 0.9 for s in (a, b, c)])\npublish()",
    "a function of the file's": """
        def check(suite):
            report = suite.run(model)
            publish(report)
            return report.pass_rate
        first = check(a)
        publish(first)
        rates = [check(s) for s in (b, c)]
        publish()
    """,
    "a function of another file's": "import helper\nfor s in (a, b, c):\n    publish(helper.check(s, model))",
    "async": """
        async def main():
            publish(await a.run_async(amodel))
            publish(await asyncio.gather(b.run_async(amodel), c.run_async(amodel)))
        asyncio.run(main())
    """,
    "a branch that is not taken": """
        for s in (a, b, c):
            s.run(model)
        if "--more" in sys.argv:
            a.run(model)
        publish()
    """,
    "methods": """
        class Job:
            def go(self):
                self.report = a.run(model)
                publish(self.report)
                self.rest()
            def rest(self):
                b.run(model), c.run(model)
        Job().go()
    """,
    "tests": """
        import pytest
        @pytest.fixture(scope="module")
        def report():
            return a.run(model)
        def test_rate(report): publish()
        def test_more(report): publish()
        def test_unit(): publish()
        @pytest.fixture
        def bot(): yield model
        class TestAll:
            @pytest.mark.parametrize("name", "bc")
            def test_each(self, bot, name):
                assert make(name).run(bot).pass_rate == 1
                publish()
    """,
    "one test": """
        def test_all():
            for suite in (a, b):
                assert suite.run(model).pass_rate == 1
            publish(c.run(model))
    """,
}


@pytest.mark.parametrize("source", THREE.values(), ids=THREE)
def test_each_call_is_listed_and_the_last_is_reached(load, source):
    pool = load(source)
    assert [call["name"] for call in pool.listed.calls] == list("abc"), pool.failure
    assert load(source, pool.listed.calls[-1]).descriptions[0].suite.name == "c"


@pytest.mark.parametrize(
    "after",
    [
        'subprocess.run(["touch", "published"]); publish()',
        "class Agent:\n    def run(self, q): publish()\nagent = Agent()\nagent.run('hello')",
    ],
)
def test_another_kind_of_run_is_no_further_suite(load, after):
    assert load(f"for s in [a]:\n    s.run(model)\n{after}").descriptions[0].suite.name == "a"


def test_a_module_that_is_imported_later_may_run_one(load):
    more = "from multivon_eval import *\nsuite = EvalSuite('more')\nsuite.run(str)"
    pool = load("a.run(model)\nimport more", more=more)
    assert [call["name"] for call in pool.listed.calls] == ["a", "more"]


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("if a.run(model).pass_rate:\n    b.run(model)", "suite.py:11 cannot"),
        ("r = None\nr = a.run(model)\nr and b.run(model)", "suite.py:12 cannot"),
        ("r = a.run(model)\nb.add_cases(r.failed)\nb.run(model)", "suite.py:12 cannot"),
        ("all(s.run(model).passed for s in (a, b))", "suite.py:10 cannot"),
        ("a.run(model)\npublish()\nb.run(model)", "line 8 before it writes a file"),
        ("a.run(model)\nsubprocess.run(['touch', 'published'])\nb.run(model)", "starts a program"),
        ("import helper\nhelper.check_all([a, b], model)", "helper.py:8 cannot"),
        ("a.run(model)\nsys.exit(0)\nb.run(model)", "before the `run` call on line 12"),
        ("while True:\n    if a.run(model).passed: break", "over 200"),
        (
            "import concurrent.futures as f\nlist(f.ThreadPoolExecutor(1).map(lambda s: s.run(model), [a, b]))",
            "another thread",
        ),
    ],
)
def test_a_call_that_cannot_be_reached_safely_is_refused_by_its_line(load, source, said):
    assert said in load(source).failure


def test_a_test_that_fails_or_is_skipped_before_its_suite_is_not_passed_over(load):
    good = "import pytest\ndef test_a(): a.run(model)\n"
    assert (
        "KeyError: 1 (at suite.py:12)"
        in load(good + "def test_b(): {}[1]; b.run(model)").listed.error
    )
    skipped = load(good + "def test_b(): pytest.skip('no key'); b.run(model)")
    assert skipped.listed.skipped == ["test_b: no key"]
