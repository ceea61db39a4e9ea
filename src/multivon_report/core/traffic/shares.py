"""Judge replies that identical requests may have, and who is waiting for which."""

from collections.abc import Callable
from typing import Any, NamedTuple


class Asker(NamedTuple):
    side: str
    trial: int | None
    answer: Callable[..., None]


class Shares:
    def __init__(self) -> None:
        self._replies: dict[str, tuple[str, float | None]] = {}
        self._claims: dict[str, list[Asker]] = {}  # the first asker is making the request
        self.saved_calls = 0

    def claim(self, key: str, asker: Asker) -> None:
        if key in self._replies:
            self._hand_over(key, asker)
            return
        self._claims.setdefault(key, []).append(asker)
        if len(self._claims[key]) == 1:
            asker.answer(reply=None)

    def offer(self, key: str, reply: str | None, cost: float | None) -> None:
        """With no usable reply, the next in line makes the request itself."""
        if reply is not None:
            self._replies[key] = (reply, cost)
        for asker in self._claims.pop(key, [])[1:]:
            self.claim(key, asker)

    def forget(self, keys: list[Any]) -> None:
        for key in keys:
            self._replies.pop(key, None)

    def waiting(self) -> list[Asker]:
        return [asker for askers in self._claims.values() for asker in askers[1:]]

    def drop(self, side: str) -> None:
        for key, (owner, *others) in list(self._claims.items()):
            self._claims[key] = [owner, *(asker for asker in others if asker.side != side)]
            if owner.side == side:
                self.offer(key, None, None)

    def _hand_over(self, key: str, asker: Asker) -> None:
        reply, cost = self._replies[key]
        self.saved_calls += 1
        asker.answer(reply=reply, cost=cost)
