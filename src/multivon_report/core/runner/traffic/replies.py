"""Replies that identical requests share, and who is waiting for which."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from multivon_report.core.runner.traffic.asker import Asker, Peer
from multivon_report.core.runner.traffic.budget import Budget
from multivon_report.core.store.files import MIB
from multivon_report.core.store.replies import ReplyStore
from multivon_report.core.worker.protocol import Claim, Offer, Shared

# Embeddings are large, and the other side is seldom far behind.
_MOST_IN_MEMORY = 64 * MIB


class Keeping(NamedTuple):
    """Where replies outlast the job."""

    store: ReplyStore
    read: bool
    servers_unchanged: Callable[[], bool]  # whether the change cannot have built a private host


class SharedReplies:
    """The first to claim a key makes the request. The others wait for its offer."""

    def __init__(self, bill_of: Callable[[Asker], Budget], keeping: Keeping | None = None) -> None:
        self._bill_of, self._keeping = bill_of, keeping
        self._replies: dict[str, Offer] = {}
        self._oldest_first: deque[tuple[str, int]] = deque()  # keys and sizes
        self._size = 0
        self._claims: dict[str, list[tuple[Asker, Claim]]] = {}

    def claim(self, asker: Asker, claim: Claim) -> None:
        if offer := self._replies.get(claim.key) or self._stored(asker, claim):
            self._bill_of(asker).record_reuse(claim.role == "judge", offer.usd)
            asker.worker.send(Shared(claim.id, offer.reply, offer.usd))
            return
        line = self._claims.setdefault(claim.key, [])
        line.append((asker, claim))
        if len(line) == 1:
            asker.worker.send(Shared(claim.id))

    def offer(self, offer: Offer) -> None:
        line = self._claims.pop(offer.key, [])
        if offer.reply is not None:
            self._remember(offer)
            if line and (store := self._store_for(*line[0])):
                store.put(offer.key, offer.reply, offer.usd)
                self._bill_of(line[0][0]).kept_calls += 1
        for asker, claim in line[1:]:
            self.claim(asker, claim)

    def forget(self, keys: list[str]) -> None:
        for key in keys:
            self._replies.pop(key, None)
            if self._keeping:
                self._keeping.store.forget(key)

    def _stored(self, asker: Asker, claim: Claim) -> Offer | None:
        wanted = self._keeping and self._keeping.read and not asker.anew
        store = wanted and claim.key not in self._claims and self._store_for(asker, claim)
        if not (store and (found := store.get(claim.key))):
            return None
        self._bill_of(asker).stored_calls += 1
        self._remember(offer := Offer(claim.key, *found))
        return offer

    def _remember(self, offer: Offer) -> None:
        self._replies[offer.key] = offer
        self._oldest_first.append((offer.key, size := len(offer.reply or "")))
        self._size += size
        while self._size > _MOST_IN_MEMORY and len(self._oldest_first) > 1:
            key, size = self._oldest_first.popleft()
            self._replies.pop(key, None)
            self._size -= size

    def _store_for(self, asker: Asker, claim: Claim) -> ReplyStore | None:
        keeping = self._keeping
        if keeping is None or asker.confirming or claim.server == "own":
            return None
        return keeping.store if claim.server == "public" or keeping.servers_unchanged() else None

    def waiting(self) -> list[Asker]:
        return [asker for line in self._claims.values() for asker, _ in line[1:]]

    def drop(self, worker: Peer) -> None:
        for key, (first, *others) in list(self._claims.items()):
            self._claims[key] = [first, *(o for o in others if o[0].worker is not worker)]
            if first[0].worker is worker:
                self.offer(Offer(key, None))
