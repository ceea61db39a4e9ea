"""Request slots: at most so many in flight, and fewer for a host that has refused some."""

from collections import defaultdict, deque
from collections.abc import Callable
from typing import NamedTuple

from multivon_report.core.runner.traffic.asker import Asker, Peer
from multivon_report.core.runner.traffic.throttle import Throttle
from multivon_report.core.worker.endpoints import is_public
from multivon_report.core.worker.protocol import Acquire, Granted

_CAUTIOUS_START = 4  # as many as the engine's workers would send


class Call(NamedTuple):
    """A request that waits for a slot, or has one."""

    asker: Asker
    request: Acquire
    granted_at: float = 0.0


class Slots:
    """Queues the calls, and grants each a slot when its host has room."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        # By whether they are a judge's, host and model.
        self._queues: dict[tuple[bool, str, str], deque[Call]] = defaultdict(deque)
        self._granted: dict[tuple[Peer, int], Call] = {}
        # By host, since its models may draw on one limit.
        self.throttles: dict[str, Throttle] = {}

    def enqueue(self, call: Call) -> None:
        request = call.request
        if request.host not in self.throttles:
            # A public provider refuses what is too much. Another server may queue it.
            first = self._limit if is_public(request.host) else min(self._limit, _CAUTIOUS_START)
            self.throttles[request.host] = Throttle(first, self._limit)
        self._queues[request.role == "judge", request.host, request.model].append(call)

    def grant(self, now: float, refusal: Callable[[Call], str]) -> None:
        # The app's calls go first: each one that waits holds up all of its judges.
        for (_, host, _), queue in sorted(self._queues.items(), key=lambda item: item[0]):
            throttle = self.throttles[host]
            while queue:
                asker, request, _ = queue[0]
                if not (refused := refusal(queue[0])):
                    if len(self._granted) >= self._limit or not throttle.has_room(now):
                        break
                    throttle.in_flight += 1
                    self._granted[asker.worker, request.id] = Call(asker, request, now)
                queue.popleft()
                asker.worker.send(Granted(request.id, refused))

    def release(self, worker: Peer, slot: int) -> Call | None:
        if call := self._granted.pop((worker, slot), None):
            self.throttles[call.request.host].in_flight -= 1
        return call

    def in_flight(self) -> list[Call]:
        return list(self._granted.values())

    def waiting(self) -> list[Asker]:
        return [call.asker for queue in self._queues.values() for call in queue]

    def drop(self, worker: Peer) -> list[Call]:
        """Forgets a worker that is gone, and returns the calls that it had in flight."""
        for route, queue in self._queues.items():
            self._queues[route] = deque(call for call in queue if call.asker.worker is not worker)
        held = [slot for owner, slot in self._granted if owner is worker]
        return [call for slot in held if (call := self.release(worker, slot))]
