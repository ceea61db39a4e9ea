"""Sharing, the request limit and rate limits."""

import collections
import ssl

import pytest
import trustme

from multivon_report.core.runner.traffic.throttle import Health, Throttle
from multivon_report.core.worker.replies import pause_asked
from tests.support import apps
from tests.support.llm import APP_MODEL, Llm, default_answer


def judged(llm):
    return collections.Counter(prompt for model, prompt in llm.calls if model != APP_MODEL)


def test_a_judge_request_is_sent_once_and_the_models_once_a_run(project, llm):
    project.start(apps.shop(apps.LLM_APP, evaluators="Toxicity()", cases=6)).run()
    assert list(judged(llm).values()) == [1] * 6 * 4
    assert len(llm.calls) == 6 * 4 + 6 * 3


def test_a_judge_with_a_temperature_is_asked_once_a_run(project, llm):
    project.start(
        apps.shop(evaluators="Toxicity(judge=JudgeConfig(temperature=0.5))", cases=2)
    ).run()
    assert set(judged(llm).values()) == {3}


def test_an_unparseable_reply_is_never_shared(project, llm):
    llm.answer = lambda prompt: "Hmm" if "threats" in prompt else default_answer(prompt)
    project.start(apps.shop(evaluators="Toxicity()", cases=1)).run()
    assert {("threats" in prompt, count) for prompt, count in judged(llm).items()} == {
        (True, 6),
        (False, 1),
    }


@pytest.mark.slow
def test_a_judges_one_off_mistake_is_cleared_by_fresh_runs(project, llm):
    asked = set()

    def mistaken_at_first(prompt):
        first = prompt not in asked
        asked.add(prompt)
        return default_answer(prompt + " WRONG" * (first and "new " in prompt))

    llm.answer = mistaken_at_first
    project.start(apps.shop(apps.LLM_APP, evaluators="Toxicity()", cases=6))
    result = project.write({"prompt.txt": "new "}).run()
    assert (result.verdict, result.row("toxicity")["confirmation"]) == ("PASS", "not_reproduced")
    assert "confirmation" in {line["purpose"] for line in result.report["spend"]["lines"]}


@pytest.mark.slow
def test_the_limit_holds_over_both_sides_and_waiting_counts_for_nothing(project, llm):
    llm.latency = 0.1
    project.start(apps.shop(apps.LLM_APP, evaluators="MaxLatency(1500), Toxicity()", cases=16))
    # Unqueued a trial takes 0.5 s; queued, its model call takes up to 3 s and all of it 8 s.
    result = project.run("--max-requests", 2, "--workers", 16, "--timeout", 4, "--runs-per-case", 2)
    assert (result.report["pass_rate"], result.report["notes"][1:], llm.peak) == (1, [], 2)
    assert len(llm.calls) == 16 * 4 + 16 * 2


@pytest.mark.slow
def test_a_low_rate_limit_costs_time_and_never_a_case(project, llm):
    llm.latency, llm.capacity = 0.03, 8
    project.start(apps.shop(evaluators="Toxicity(), Bias()", cases=40))
    result = project.write(apps.faults("wrong", 12)).run()
    assert llm.refused > 0
    assert (result.verdict, result.report["paired_count"]) == ("NEEDS_REWORK", 40)
    assert result.report["notes"] == []


@pytest.mark.parametrize("trusted", [True, False])
@pytest.mark.slow
def test_reused_clients_trust_the_same_certificates(project, trusted):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    bundle = project.scratch / "ca.pem"
    (authority if trusted else trustme.CA()).cert_pem.write_to_path(bundle)
    project.start(apps.shop(evaluators="Toxicity()", cases=6))
    with Llm().running(tls) as llm:
        result = project.run(env={**llm.env, "SSL_CERT_FILE": str(bundle)})
    assert (result.verdict, bool(llm.calls)) == (
        ("PASS", True) if trusted else ("INCONCLUSIVE", False)
    )


@pytest.mark.parametrize(
    ("status", "failures", "seconds", "down"),
    [
        (500, 40, 1, False),
        (500, 3, 60, False),
        (500, 12, 6, True),
        (429, 99, 60, False),
        (429, 3, 80, True),
    ],
)
def test_only_a_lasting_failure_is_an_outage(status, failures, seconds, down):
    health = Health()
    for n in range(failures):
        health.failed(status, "failure", now=seconds * n / (failures - 1))
    assert bool(health.down) is down


def test_the_throttle_settles_at_what_the_provider_accepts_and_recovers():
    throttle, limits = Throttle(32, 32), []
    for second, capacity in enumerate([8] * 200 + [99] * 200):
        limits.append(sent := throttle.limit)
        for remaining in range(sent - 1, capacity - 1, -1):
            throttle.in_flight = remaining
            throttle.rate_limited(granted_at=second, now=second + 0.1, retry_after=0.5)
            assert not throttle.has_room(second + 0.5)
        for _ in range(min(sent, capacity)):
            throttle.succeeded()
    assert limits[:200].count(8) > 190
    assert limits[-1] == 32


def test_a_provider_that_keeps_asking_for_no_wait_is_not_hammered():
    throttle, now, requests = Throttle(32, 32), 0.0, 0
    while now < 75 and requests < 100:
        throttle.rate_limited(granted_at=now, now=now, retry_after=0)
        now, requests = throttle.resume_at, requests + 1
    assert requests < 15


def test_a_server_that_queues_is_never_pushed_to_the_timeout():
    throttle, now, free_at, answers, slowest = Throttle(4, 32), 0.0, 0.0, [], 0.0
    for _ in range(500):
        while throttle.has_room(now):
            throttle.in_flight, free_at = throttle.in_flight + 1, max(free_at, now) + 5
            answers.append((now, free_at))
        sent, now = answers.pop(0)
        throttle.in_flight, slowest = throttle.in_flight - 1, max(slowest, now - sent)
        throttle.answered(sent, now, timeout=30)
    assert slowest < 30


def test_a_server_that_does_not_queue_soon_gets_every_slot_and_a_timeout_halves_them():
    throttle = Throttle(4, 32)
    for _ in range(28):
        throttle.answered(0, 0.2, timeout=30)
    assert throttle.limit == 32
    throttle.in_flight = 31
    throttle.timed_out(1, 31)
    throttle.timed_out(1, 31)  # of the same round
    assert throttle.limit == 16


@pytest.mark.parametrize(("remaining", "pause"), [("0", 90.5), ("400", 0), ("many", 0)])
def test_a_rate_limit_that_is_used_up_asks_for_a_pause(remaining, pause):
    values = {"limit": "500", "remaining": remaining, "reset": "1m30s500ms"}
    assert pause_asked({f"x-ratelimit-{k}-requests": v for k, v in values.items()}) == pause
