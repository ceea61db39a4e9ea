"""Who a request for a slot or a reply comes from."""

from typing import NamedTuple, Protocol

from multivon_report.core.model.suite import Side
from multivon_report.core.worker import protocol


class Peer(Protocol):
    def send(self, message: protocol.ToWorker) -> None: ...


class Asker(NamedTuple):
    worker: Peer
    side: Side
    trial: int | None = None
    confirming: bool = False
    anew: bool = False  # it must not get a reply that an earlier job bought
    suite: str = ""
