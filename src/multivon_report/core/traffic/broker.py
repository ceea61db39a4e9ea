"""Answers both workers' requests for a slot or a shared reply, and keeps the budget."""

import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from attrs import evolve

from multivon_report.core.privacy import clean
from multivon_report.core.render.words import dollars, quote
from multivon_report.core.report import Spend, SpendLine
from multivon_report.core.settings import Price
from multivon_report.core.traffic.ledger import UNOBSERVED, Ledger, price_call
from multivon_report.core.traffic.shares import Asker, Shares
from multivon_report.core.traffic.throttle import Health, Throttle

Message = Mapping[str, Any]
Route = tuple[str, str]  # host and model


BROKER_MESSAGES = {
    "acquire",
    "release",
    "cancel",
    "claim",
    "offer",
    "forget",
    "keyless",
    "unobserved",
}


class _Call(NamedTuple):
    asker: Asker
    message: Message
    granted_at: float = 0.0

    @property
    def route(self) -> Route:
        return self.message["host"], self.message["model"]


class Broker:
    def __init__(
        self, max_requests: int, max_cost: float | None, prices: Mapping[str, Price]
    ) -> None:
        self._max_requests, self._max_cost, self._prices = max_requests, max_cost, prices
        self._lock = threading.RLock()
        self._shares = Shares()
        # Calls of the model go first: each one that waits holds up all of its judges.
        self._queues: dict[bool, dict[Route, deque[_Call]]] = {
            urgent: defaultdict(deque) for urgent in (True, False)
        }
        self._leases: dict[tuple[str, int], _Call] = {}
        # By host, since its models may draw on one limit.
        self._throttles: dict[str, Throttle] = defaultdict(
            lambda: Throttle(max_requests, max_requests)
        )
        self._health: dict[tuple[str, Route], Health] = defaultdict(Health)
        self._judge_outages: dict[str, str] = {}
        self._loose_costs: dict[str, list[float | None]] = defaultdict(list)
        self._confirming = False
        self.ledger = Ledger()
        self.budget_stop = ""

    def begin_pass(self, confirming: bool) -> None:
        with self._lock:
            self._confirming = confirming
            self._judge_outages.clear()
            for health in self._health.values():
                health.try_again()

    def stop_reason(self, side: str) -> str:
        """Why this side should start no more trials."""
        return self.budget_stop or self._judge_outages.get(side, "")

    def spend(self) -> Spend:
        spend = self.ledger.spend()
        return evolve(spend, shared_calls=spend.shared_calls + self._shares.saved_calls)

    def take_loose_cost(self, side: str) -> float | None:
        """Of model calls on the app's own threads, which belong to no trial that we can name."""
        with self._lock:
            costs = self._loose_costs.pop(side, [])
        return None if None in costs else sum(filter(None, costs))

    def handle(self, side: str, message: Message, send: Callable[..., None]) -> None:
        asker = Asker(side, message.get("trial"), partial(send, "answer", id=message.get("id")))
        with self._lock:
            match message["kind"]:
                case "acquire":
                    call = _Call(asker, message)
                    self._queues[message["role"] != "judge"][call.route].append(call)
                case "release":
                    asker.answer(
                        cost=self._settle(self._end_lease(side, message["lease"]), message)
                    )
                case "cancel" if (side, message["lease"]) in self._leases:
                    self._end_lease(side, message["lease"])
                case "claim":
                    self._shares.claim(message["key"], asker)
                case "offer":
                    self._shares.offer(message["key"], message["reply"], message["cost"])
                case "forget":
                    self._shares.forget(message["keys"])
                case "keyless":
                    self._judge_outages[side] = clean(message["failure"])
                case "unobserved":
                    self._record(side, message["role"], UNOBSERVED, None)
            self._dispatch()

    def waiting_trials(self, side: str) -> set[int | None]:
        """Also the clock that ends a pause, since each side asks several times a second."""
        with self._lock:
            self._dispatch()
            queued = [c.asker for qs in self._queues.values() for q in qs.values() for c in q]
            return {a.trial for a in (*queued, *self._shares.waiting()) if a.side == side}

    def drop(self, side: str) -> None:
        """The side's worker is gone."""
        with self._lock:
            for queues in self._queues.values():
                for route, queue in queues.items():
                    queues[route] = deque(call for call in queue if call.asker.side != side)
            for key in [key for key in self._leases if key[0] == side]:
                self._record_lost_reply(self._end_lease(*key))
            self._shares.drop(side)
            self._dispatch()

    def _dispatch(self) -> None:
        now = time.monotonic()
        for queues in self._queues.values():
            for route, queue in queues.items():
                throttle = self._throttles[route[0]]
                while queue:
                    if refusal := self._refusal(queue[0]):
                        queue.popleft().asker.answer(refused=refusal)
                    elif len(self._leases) < self._max_requests and throttle.has_room(now):
                        call = queue.popleft()
                        throttle.in_flight += 1
                        self._leases[call.asker.side, call.message["id"]] = call._replace(
                            granted_at=now
                        )
                        call.asker.answer(refused="")
                    else:
                        break

    def _refusal(self, call: _Call) -> str:
        if self._max_cost is not None and self.ledger.known_usd >= self._max_cost:
            self.budget_stop = self.budget_stop or (
                f"The budget of `{dollars(self._max_cost)}` ran out. Raise `--max-cost`."
            )
        down = self._health[call.asker.side, call.route].down
        # A model may have a fallback, but without its judge a trial is money wasted.
        if down and call.message["role"] == "judge":
            self._judge_outages[call.asker.side] = down
        return self.budget_stop or down

    def _end_lease(self, side: str, lease: int) -> _Call:
        call = self._leases.pop((side, lease))
        self._throttles[call.route[0]].in_flight -= 1
        return call

    def _settle(self, call: _Call, result: Message) -> float | None:
        side, status, now = call.asker.side, result["status"], time.monotonic()
        throttle, health = self._throttles[call.route[0]], self._health[side, call.route]
        if result["failure"]:
            health.failed(status, clean(result["failure"]), now)
        if status == 429:
            throttle.rate_limited(call.granted_at, now, result["retry_after"])
        if status is None and result["arrived"]:
            self._record_lost_reply(call)
            return None
        if status is None or status >= 300:
            return 0.0
        throttle.succeeded()
        health.succeeded()
        host, model = call.route
        cost = price_call(host, call.message["path"], model, result["billing"], self._prices)
        self._record(side, call.message["role"], model, cost)
        if call.asker.trial is None and call.message["role"] == "model":
            self._loose_costs[side].append(cost)
        return cost

    def _purpose(self, role: str) -> str:
        return "confirmation" if self._confirming else role

    def _record_lost_reply(self, call: _Call) -> None:
        """It may yet be billed. That is one call's worth, so it does not end a capped job."""
        purpose = self._purpose(call.message["role"])
        self.ledger.record(SpendLine(call.asker.side, purpose, call.route[1], 1, None))

    def _record(self, side: str, role: str, model: str, cost: float | None) -> None:
        self.ledger.record(SpendLine(side, self._purpose(role), model, 1, cost))
        if cost is None and self._max_cost is not None:
            self.budget_stop = self.budget_stop or (
                f"`--max-cost` cannot be kept: the {role} makes calls that we cannot see. "
                "Use the OpenAI or Anthropic SDK for them, or drop the cap."
                if model == UNOBSERVED
                else f"`--max-cost` cannot be kept: {quote(clean(model))} has no known price. "
                "Give one with `--prices MODEL=IN/OUT`."
            )
