"""From a verdict to its fix: choosing cases, seeing what the model saw, and known causes."""

import re

import pytest

from tests.support import apps
from tests.support.llm import default_answer
from tests.support.server import Reply


def inputs(result):
    return sorted(int(case["input"].split()[-1]) for case in result.report["cases"])


def test_failed_reruns_what_got_worse_until_it_is_fixed(project):
    project.start(apps.shop(cases=20))
    assert "No case got worse" in project.run("--failed").err
    project.write(apps.faults("wrong", 4, start=1)).run()
    tagged = project.run("--tag", "vip")
    assert (inputs(tagged), tagged.report["notes"][0]) == (
        [0, 1, 2],
        "Only 3 of the suite's 20 cases ran, as asked.",
    )
    assert inputs(project.write(apps.faults("wrong", 1, start=4)).run("--failed")) == [1, 2, 3, 4]
    assert inputs(project.run("--failed")) == [4]


def test_filters_meet_and_never_make_a_baseline(project):
    project.start(apps.shop(cases=20))
    assert inputs(project.run("--case", "TION 1", "--case", "n 7", "--tag", "vip")) == [1]
    for options, said in [
        (["--tag", "vib"], "Did you mean 'vip'"),
        (["--case", "nothing"], "No case meets"),
        (["--tag", "vip", "--save-report", "b.json"], "makes no baseline"),
        (["--tag", "vip", "--audit"], "do not go together"),
    ]:
        result = project.run(*options)
        assert (result.code, said in result.err) == (2, True)
    project.write({"pyproject.toml": '[tool.multivon-report]\ntag = "vip"'})
    assert "the required check too" in project.run().err


def test_the_head_alone_shows_its_failures(project):
    project.start({**apps.shop(cases=5), **apps.faults("wrong", 1)})
    result = project.run("--baseline", "none")
    assert (result.report["baseline"]["kind"], result.report["pass_rate"]) == ("none", 0.8)
    assert "Fails: question 0" in result.out
    assert "Why contains: Missing" in result.out


NOISY = """
import logging, os, subprocess, sys
os.environ["SHOP_TOKEN"] = "tok-5511-hidden"
print("loading", os.environ["SHOP_TOKEN"])
def model(question):
    for part in ("seen by tok-55", "11-hidden\\n::error::", question):
        sys.stdout.write(part)
    logging.warning("about %s", question)
    subprocess.run(["echo", "from a child"])
    return "answer"
"""


def test_verbose_shows_what_is_printed_masked_and_by_side_and_case(project):
    project.start(apps.shop(NOISY, cases=2))
    assert "seen by" not in project.run("--no-cache").err
    said = project.run("--verbose", "--runs-per-case", 1).err
    for side in ("head", "baseline"):
        assert f"[{side}] loading ***" in said
        assert f"[{side}] from a child" in said
        assert f"[{side} · question 1 · run 1] seen by ***" in said
        assert re.search(rf"\[{side} · question 0 · run 1] .*about question 0", said)
    assert not re.search("(?m)hidden|^::", said)


AGENT = """
import openai
client, VERSION = openai.OpenAI(), open("prompt.txt").read()
def ask(system, question, **more):
    messages = [dict(role="system", content=system), dict(role="user", content=question)]
    return client.chat.completions.create(model="gpt-4o", messages=messages, **more).choices[0].message.content
def model(question):
    n = int(question.split()[-1])
    ask("Plan.", question)
    if VERSION and n < 3:
        return ask(f"{'Filler. ' * 90}Be WRONG about {question}.", question)
    if VERSION and n == 3:
        return ask("Be WRONG.\\nAnn's phone is 415-555-0134\\nkey sk-stand-in-openai-key", question, temperature=2)
    reply = ask(f"{'Filler. ' * 90}Be right about {question}.", question)
    return "WRONG" if VERSION and n == 4 else reply
"""


def test_the_request_difference_is_grouped_masked_and_withheld(project, llm):
    llm.answer = lambda prompt: "no" if "WRONG" in prompt else "answer"
    project.start(apps.shop(AGENT, cases=8, evaluators='Contains(["answer"])'))
    report = project.write({"prompt.txt": "2"}).run("--html", project.scratch / "page.html").report
    shared, personal, same = report["changed_requests"]
    assert (len(shared["cases"]), shared["call"], same["diff"]) == (3, 2, "")
    assert re.search(
        r"(?m)^-system: ….{50,70}right about question 0.\n\+system: ….*WRONG", shared["diff"]
    )
    assert "+system: Be WRONG.\n+[withheld" in personal["diff"]
    assert "+temperature: 2" in personal["diff"]
    written = [
        str(report),
        *(
            p.read_text(errors="replace")
            for p in project.scratch.glob("**/*.*")
            if p.suffix in (".html", ".json")
        ),
    ]
    assert not any("0134" in text or "stand-in-openai" in text for text in written)


LOOP = """
import sqlite3
database = sqlite3.connect(":memory:")
def model(question):
    return database.execute("select 'answer'").fetchone()[0]
"""


def test_an_app_bound_to_one_thread_is_told_the_fix_and_the_fix_works(project):
    project.start(apps.shop(LOOP, cases=30))
    assert "--workers 1" in project.run().out
    assert project.run("--workers", 1).report["pass_rate"] == 1


@pytest.mark.slow
@pytest.mark.parametrize("refuses", [False, True])
def test_a_reasoning_judge_is_named(project, llm, refuses):
    llm.answer = lambda prompt: "" if "Yes" in prompt else default_answer(prompt)
    said = "Unsupported value: 'temperature' does not support 0 with this model."
    llm.refuse = lambda *_: Reply(400, {"error": {"message": said}}) if refuses else None
    result = project.start(apps.shop(evaluators="Toxicity()", cases=2)).run()
    assert (result.verdict, "A reasoning model may be the judge" in result.out) == (
        "INCONCLUSIVE",
        True,
    )


def test_a_data_file_that_the_engine_cannot_load_is_named(project):
    files = {
        **apps.shop(extra='suite.add_cases(load("more.csv"))'),
        "more.csv": "\ufeffinput\nhello",
    }
    said = project.start(files).run().err
    assert re.search(
        r"KeyError: 'input' \(at eval.py:\d+\).*could not load more.csv.*byte order", said
    )


def test_a_long_error_keeps_its_end_and_an_evaluators_names_its_line(project):
    broken = "class Picky(Evaluator):\n    def evaluate(self, case, output):\n        raise ValueError('x ' * 9000 + 'Do this.')"
    result = project.start(apps.shop(evaluators="Picky()", extra=broken, cases=2)).run()
    assert re.search(r"ValueError: x .*Do this. \(at eval.py:\d+\)", result.report["reason"])


def test_a_failed_rubric_does_not_read_as_praise(project, llm):
    files = apps.shop(
        evaluators="NotEmpty()", extra='suite.add_check("The response is polite")', cases=2
    )
    result = project.start(files).write(apps.faults("wrong", 2)).run()
    assert "Criterion not met: The response is polite Failed check: Is it polite?" in result.out
    assert "--fail-on PR_FIX_THEN_MERGE" in result.err
