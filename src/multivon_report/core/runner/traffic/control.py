"""Answers every worker's requests for a slot or a shared reply, and keeps the budget."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping

from multivon_report.core.model.report import SpendLine
from multivon_report.core.model.settings import Price
from multivon_report.core.model.suite import Side
from multivon_report.core.model.trial import Usage
from multivon_report.core.runner.traffic.account import Account
from multivon_report.core.runner.traffic.asker import Asker, Peer
from multivon_report.core.runner.traffic.budget import UNOBSERVED, Budget
from multivon_report.core.runner.traffic.prices import price_call
from multivon_report.core.runner.traffic.replies import Keeping, SharedReplies
from multivon_report.core.runner.traffic.slots import Call, Slots
from multivon_report.core.runner.traffic.throttle import Health
from multivon_report.core.worker import protocol

_OVER_BUDGET = "Not run, to keep within --max-cost"


class Traffic:
    """All of a job's requests to providers pass through one of these."""

    def __init__(
        self,
        max_requests: int,
        budget: Budget,
        prices: Mapping[str, Price],
        clock: Callable[[], float],
        keeping: Keeping | None = None,
        timeout: float = math.inf,
    ) -> None:
        self.budget, self._prices, self._clock = budget, prices, clock
        self.accounts: dict[str, Account] = defaultdict(lambda: Account(Budget(whole=budget)))
        self._slots = Slots(max_requests)
        self._replies = SharedReplies(lambda asker: self.accounts[asker.suite].bill, keeping)
        self._timeout = timeout
        self._unanswered_since: dict[tuple[Peer, int | None], float] = {}

    def stop_reason(self, suite: str, side: Side) -> str:
        """Why this side should start no more trials."""
        account = self.accounts[suite]
        return (
            _OVER_BUDGET
            if self.budget.stop
            else account.halted or account.judge_outages.get(side, "")
        )

    def handle(self, asker: Asker, message: protocol.AboutTraffic) -> None:
        match message:
            case protocol.Acquire():
                self._unanswered_since.setdefault((asker.worker, asker.trial), self._clock())
                self._slots.enqueue(Call(asker, message))
            case protocol.Release():
                call = self._slots.release(asker.worker, message.slot)
                usage = self._settle(call, message) if call else Usage()
                asker.worker.send(protocol.Receipt(message.id, *usage[1:]))
            case protocol.Cancel():
                self._slots.release(asker.worker, message.slot)
            case protocol.Claim():
                self._replies.claim(asker, message)
            case protocol.Offer():
                self._replies.offer(message)
            case protocol.Forget():
                self._replies.forget(message.keys)
            case protocol.Keyless():
                self.accounts[asker.suite].judge_outages[asker.side] = message.failure
            case protocol.Unobserved():
                self._record(asker, message.role, UNOBSERVED, None)
                self.budget.note_unpriced(message.role, None)

    def grant(self) -> None:
        """Hands out the slots that are free now."""
        self._slots.grant(self._clock(), self._refusal)

    def waiting(self) -> set[tuple[Peer, int | None]]:
        """The trials that wait for a slot or for another trial's reply."""
        return {(a.worker, a.trial) for a in (*self._slots.waiting(), *self._replies.waiting())}

    def seconds_unanswered(self, worker: Peer, trial: int) -> float:
        """How long the trial has gone without the reply that it asked a provider for."""
        owners = ((worker, trial), (worker, None))
        since = [
            call.granted_at
            for call in self._slots.in_flight()
            if (call.asker.worker, call.asker.trial) in owners
        ]
        since += [self._unanswered_since[o] for o in owners if o in self._unanswered_since]
        return self._clock() - min(since) if since else 0.0

    def drop(self, worker: Peer) -> None:
        """The worker is gone."""
        for call in self._slots.drop(worker):
            self._record_lost_reply(call)
        self._replies.drop(worker)

    def _health_of(self, call: Call) -> Health:
        return self.accounts[call.asker.suite].health[
            call.asker.side, call.request.host, call.request.model
        ]

    def _refusal(self, call: Call) -> str:
        down = self._health_of(call).down
        # A model may have a fallback, but without its judge a trial is money wasted.
        if down and call.request.role == "judge":
            self.accounts[call.asker.suite].judge_outages[call.asker.side] = down
        return down if self.budget.allows_request() else _OVER_BUDGET

    def _settle(self, call: Call, result: protocol.Release) -> Usage:
        request, status, now = call.request, result.status, self._clock()
        throttle, health = self._slots.throttles[request.host], self._health_of(call)
        self.accounts[call.asker.suite].bill.seconds[request.role] += now - call.granted_at
        if result.failure:
            health.failed(status, result.failure, now)
        else:
            self._unanswered_since.pop((call.asker.worker, call.asker.trial), None)
        if status == 429 and result.failure:
            throttle.rate_limited(call.granted_at, now, result.retry_after)
        if result.timed_out:
            throttle.timed_out(call.granted_at, now)
        throttle.pause_for(result.pause, now)
        if status is None and result.arrived:
            self._record_lost_reply(call)
            return Usage(1, None)
        failed = bool(result.failure or result.refused)
        billed = any(key.startswith("usage") for key in result.billing)
        if status is None or status >= 300 or (failed and not billed):
            return Usage()
        if not failed:
            throttle.answered(call.granted_at, now, min(result.timeout or math.inf, self._timeout))
            health.succeeded()
        usage = price_call(request.host, request.path, request.model, result.billing, self._prices)
        self._record(call.asker, request.role, request.model, usage.usd)
        if usage.usd is None:
            self.budget.note_unpriced(request.role, request.model)
        return usage

    def _record_lost_reply(self, call: Call) -> None:
        """It may yet be billed. That is one call's worth, so it does not end a capped job."""
        self._record(call.asker, call.request.role, call.request.model, None)

    def _record(self, asker: Asker, role: str, model: str, usd: float | None) -> None:
        purpose = "confirmation" if asker.confirming else role
        self.accounts[asker.suite].bill.record(SpendLine(asker.side.value, purpose, model, 1, usd))
