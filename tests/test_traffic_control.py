"""Slots, shared replies and the budget, in any order of events."""

import itertools

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from multivon_report.core.model.settings import Price
from multivon_report.core.model.suite import Side
from multivon_report.core.runner.traffic.asker import Asker
from multivon_report.core.runner.traffic.budget import Budget
from multivon_report.core.runner.traffic.control import Traffic
from multivon_report.core.worker import protocol

LIMIT, CAP = 3, 4.0
A_DOLLAR = {"usage": {"prompt_tokens": 1_000_000, "completion_tokens": 0}}
WORKERS, PICK = st.integers(0, 1), st.integers(0, 99)


class Worker:
    def __init__(self, side):
        self.side, self.inbox = side, []
        self.send = self.inbox.append


class TrafficMachine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.now, self.ids = 0.0, itertools.count()
        self.traffic = Traffic(LIMIT, Budget(CAP), {"m": Price(1, 0)}, lambda: self.now)
        self.workers = [Worker(side) for side in Side]
        self.asking, self.holding, self.claiming, self.fetching = {}, {}, {}, {}
        self.replies, self.billed, self.shared = {}, 0, 0
        self.paused_until = {"a": 0, "b": 0}

    def tell(self, worker, message):
        self.traffic.handle(Asker(worker, worker.side), message)
        self.listen()

    def listen(self):
        self.traffic.grant()
        for worker in self.workers:
            while worker.inbox:
                self.hear(worker, worker.inbox.pop(0))

    def hear(self, worker, answer):
        if isinstance(answer, protocol.Granted):
            _, host = self.asking.pop(answer.id)
            if not answer.refused:
                assert self.billed < CAP and self.now >= self.paused_until[host]
                self.holding[answer.id] = worker, host
        elif isinstance(answer, protocol.Shared):
            _, key = self.claiming.pop(answer.id)
            assert answer.reply == self.replies.get(key)
            if answer.reply is None:
                assert key not in self.fetching
                self.fetching[key] = worker
            else:
                self.shared += 1

    @rule(n=WORKERS, host=st.sampled_from("ab"), role=st.sampled_from(["model", "judge"]))
    def acquire(self, n, host, role):
        self.asking[id_ := next(self.ids)] = self.workers[n], host
        self.tell(
            self.workers[n], protocol.Acquire(id_, None, role, host, "/chat/completions", "m")
        )

    @precondition(lambda self: self.holding)
    @rule(pick=PICK, status=st.sampled_from([200, 200, 429, 500]))
    def release(self, pick, status):
        slot = list(self.holding)[pick % len(self.holding)]
        worker, host = self.holding.pop(slot)
        self.billed += status == 200
        if status == 429:
            self.paused_until[host] = self.now + 2
        failure = "" if status == 200 else "refused"
        self.tell(worker, protocol.Release(-1, slot, status, failure, True, 2, A_DOLLAR))

    @rule(n=WORKERS, key=st.sampled_from("xy"))
    def claim(self, n, key):
        self.claiming[id_ := next(self.ids)] = self.workers[n], key
        self.tell(self.workers[n], protocol.Claim(id_, None, key))

    @precondition(lambda self: self.fetching)
    @rule(pick=PICK, usable=st.booleans())
    def offer(self, pick, usable):
        key = list(self.fetching)[pick % len(self.fetching)]
        if usable:
            self.replies[key] = f"reply {next(self.ids)}"
        self.tell(self.fetching.pop(key), protocol.Offer(key, self.replies.get(key)))

    @rule(n=WORKERS)
    def lose_a_worker(self, n):
        gone = self.workers[n]
        self.workers[n] = Worker(gone.side)
        for name in ("asking", "holding", "claiming"):
            setattr(self, name, {k: v for k, v in getattr(self, name).items() if v[0] is not gone})
        self.fetching = {key: w for key, w in self.fetching.items() if w is not gone}
        self.traffic.drop(gone)
        self.listen()

    @rule()
    def wait_out_any_pause(self):
        self.now += 61
        self.listen()
        assert self.holding or not self.asking  # nobody waits while every slot is free

    @invariant()
    def limits_hold_and_the_bill_is_right(self):
        spend = self.traffic.accounts[""].bill.spend()
        assert len(self.holding) <= LIMIT
        assert (spend.known_usd, spend.shared_calls) == (self.billed, self.shared)
        assert self.billed < CAP + LIMIT
        assert all(key in self.fetching for _, key in self.claiming.values())


TestTraffic = TrafficMachine.TestCase
TestTraffic.settings = settings(max_examples=60, stateful_step_count=60)


def test_the_apps_calls_go_before_the_judges():
    traffic, worker = Traffic(1, Budget(), {}, lambda: 0), Worker(Side.HEAD)
    for id_, role in enumerate(["judge", "model"]):
        traffic.handle(Asker(worker, Side.HEAD), protocol.Acquire(id_, None, role, "a", "/", "m"))
    traffic.grant()
    assert worker.inbox == [protocol.Granted(1)]
