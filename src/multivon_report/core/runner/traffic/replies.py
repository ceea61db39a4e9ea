"""Replies that identical requests share, and who is waiting for which."""

from multivon_report.core.runner.traffic.asker import Asker, Peer
from multivon_report.core.runner.traffic.budget import Budget
from multivon_report.core.worker.protocol import Claim, Offer, Shared


class SharedReplies:
    """The first to claim a key makes the request. The others wait for its offer."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._replies: dict[str, Offer] = {}
        self._claims: dict[str, list[tuple[Asker, Claim]]] = {}

    def claim(self, asker: Asker, claim: Claim) -> None:
        if offer := self._replies.get(claim.key):
            self._budget.shared_calls += 1
            asker.worker.send(Shared(claim.id, offer.reply, offer.usd))
            return
        line = self._claims.setdefault(claim.key, [])
        line.append((asker, claim))
        if len(line) == 1:
            asker.worker.send(Shared(claim.id))

    def offer(self, offer: Offer) -> None:
        if offer.reply is not None:
            self._replies[offer.key] = offer
        for asker, claim in self._claims.pop(offer.key, [])[1:]:
            self.claim(asker, claim)

    def forget(self, keys: list[str]) -> None:
        for key in keys:
            self._replies.pop(key, None)

    def waiting(self) -> list[Asker]:
        return [asker for line in self._claims.values() for asker, _ in line[1:]]

    def drop(self, worker: Peer) -> None:
        for key, (first, *others) in list(self._claims.items()):
            self._claims[key] = [first, *(o for o in others if o[0].worker is not worker)]
            if first[0].worker is worker:
                self.offer(Offer(key, None))
