import pytest

from multivon_report.core.redaction.masking import learn_environment, mask
from multivon_report.core.redaction.withholding import LONGEST_TEXT, excerpt
from tests.support import apps
from tests.support.server import Reply

FILES = [
    "--markdown",
    "out/r.md",
    "--junit",
    "out/r.xml",
    "--html",
    "out/r.html",
    "--cache-dir",
    "out",
]


def everything_written(project, result):
    files = [
        path.read_text(errors="replace")
        for path in (project.root / "out").rglob("*")
        if path.is_file()
    ]
    assert len(files) >= 4
    return "\n".join([result.out, result.err, str(result.report), *files])


@pytest.fixture(autouse=True)
def step_summary(project):
    project.env["GITHUB_STEP_SUMMARY"] = str(project.root / "out" / "summary.md")


@pytest.mark.parametrize("source", ["environment", "dotenv", "code"])
def test_a_key_that_a_provider_echoes(project, llm, source):
    key = "zebra0unusual0credential"
    llm.refuse = lambda request, _: Reply(401, {"error": request.headers["authorization"][7:]})
    app = {
        "environment": apps.LLM_APP,
        "dotenv": f"import dotenv; dotenv.load_dotenv(override=True)\n{apps.LLM_APP}",
        "code": apps.LLM_APP.replace("OpenAI()", f"OpenAI(api_key={key!r})"),
    }[source]
    project.start({**apps.shop(app, cases=2), ".gitignore": ".env"})
    project.write({".env": f"OPENAI_API_KEY={key}"} if source == "dotenv" else {})
    result = project.run(*FILES, env={"OPENAI_API_KEY": key} if source == "environment" else {})
    assert '{"error": "***"}' in result.report["reason"]
    assert key not in everything_written(project, result)


def test_a_password_in_a_judge_url_and_a_leak_that_a_judge_quotes(project, llm):
    url = llm.url.replace("//", "//judge:hunter2hunter2@") + "/v1"
    evaluators = f"PIIEvaluator(), Faithfulness(judge=JudgeConfig(base_url={url!r}))"
    app = apps.APP.replace("XYLOPHONE", "XYLOPHONE WRONG").replace(
        '    if f"leak', "    print(f'person{n}@example.org')\n    if f\"leak"
    )
    project.start({**apps.shop(app, evaluators=evaluators, cases=14), **apps.faults("leak", 1)})
    result = project.write(apps.faults("leak", 13)).run(*FILES, "--save-report", "out/saved.json")
    written = everything_written(project, result)
    assert result.row("faithfulness")["fell"] == 12
    assert "withheld" in written
    assert not [secret for secret in ("hunter2", "example.org", "XYLOPHONE") if secret in written]


def test_a_secret_in_a_load_error(project):
    app = "import dotenv, os; dotenv.load_dotenv(); raise ValueError(os.environ['DB_PASSWORD'])"
    result = project.start(apps.shop(app)).write({".env": "DB_PASSWORD=open-sesame"}).run()
    assert "ValueError: *** (at app.py:1, from eval.py:4)" in result.err


def test_what_is_masked_and_what_is_not():
    learn_environment(
        {"MY_TOKEN": "a/b+secret\n", "DB": "pg://me:p%40ssword@db", "MAX_TOKENS": "100000"}
    )
    text = "a/b+secret a%2Fb%2Bsecret p@ssword https://u:pw@host/x?key=abc&n=100000"
    text += " é@example.org @team"
    assert mask(text) == "*** *** *** https://***@host/x?key=***&n=100000 [e-mail] @team"
    assert "a/b" not in excerpt("x" * (LONGEST_TEXT - 6) + "a/b+secret" + "x" * 20)


def test_every_dotenv_value_is_masked_and_no_name_that_a_rule_uses(project):
    app = "def model(q): return 'answer' if not open('prompt.txt').read() else open('conf/.env.local').read() + open('.env').read()"
    policy = "gates: [{rule: \"tag('vip-cases').pass_rate < 1\", on_fail: NEEDS_REWORK}]"
    files = apps.shop(app, evaluators="Contains(['answer'])", cases=8)
    project.start(
        {
            **files,
            "eval.py": files["eval.py"].replace("vip", "vip-cases"),
            "p.yaml": policy,
            ".gitignore": ".env*",
        }
    )
    env = {
        ".env": b"\xef\xbb\xbfexport TENANT='acme-internal'\r\nA=contains\r\nB=vip-cases",
        "conf/.env.local": "HOST=db.inside",
    }
    result = project.write({"prompt.txt": "x", **env}).run(
        *FILES, "--gate-policy", "p.yaml", "--shared-files", "conf"
    )
    assert (result.verdict, result.row("contains")["status"]) == ("NEEDS_REWORK", "regression")
    assert not [
        v for v in ("acme-internal", "db.inside") if v in everything_written(project, result)
    ]


@pytest.mark.parametrize("evaluators", [apps.BASIC, "NotEmpty()"], ids=["kept", "removed"])
def test_personal_data_in_an_exception_is_withheld(project, evaluators):
    project.start(apps.shop(apps.APP.replace('"the app is broken"', "'SSN 536-' + '22-8714'")))
    result = project.write({"prompt.txt": "crash1", "eval.py": apps.suite(evaluators)}).run(*FILES)
    assert "RuntimeError: [withheld" in result.out
    assert "22-8714" not in everything_written(project, result).replace("'22-8714'", "")
