"""Turns requests into trials."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence

import greenlet

from multivon_report.core.model.settings import Settings
from multivon_report.core.model.suite import Side
from multivon_report.core.model.trial import Trial, TrialRequest
from multivon_report.core.runner.connection import State
from multivon_report.core.runner.host import Host
from multivon_report.core.runner.pool import Pool
from multivon_report.core.runner.traffic.account import Account
from multivon_report.core.runner.traffic.budget import Budget
from multivon_report.core.runner.traffic.control import Traffic
from multivon_report.core.runner.traffic.replies import Keeping
from multivon_report.core.worker import protocol

MOST_WORKERS = 16  # past which the pools of several suites stop growing
_TICK_SECONDS = 0.05
_LONGEST_TICK = 1.0  # a longer one was our own doing, such as making a worktree


class Runner:
    """Drives a pool of workers for each suite and side, on one thread and with one budget.

    With --serial, only one pool has a worker alive at a time.
    """

    def __init__(self, host: Host, settings: Settings, keeping: Keeping | None = None) -> None:
        self._host, self._settings = host, settings
        shards = settings.shard.count if settings.shard else 1
        self.budget = Budget(settings.max_cost and settings.max_cost / shards)
        self._traffic = Traffic(
            settings.max_requests, self.budget, settings.prices, host.now, keeping, settings.timeout
        )
        self._pools: dict[tuple[str, Side], Pool] = {}
        self._last_tick = host.now()
        self._scheduler: greenlet.greenlet | None = None

    def add_pool(self, suite: str, side: Side, settings: Settings | None = None) -> Pool:
        pool = Pool(suite, side, settings or self._settings, self._host, self._traffic)
        pool.may_grow = self._has_room
        self._pools[suite, side] = pool
        return pool

    def _has_room(self) -> bool:
        """Whether a pool may start a further worker. A suite that is alone always may."""
        alive = [pool for pool in self._pools.values() if pool.connections]
        alone = len({pool.suite for pool in alive}) == 1
        return alone or sum(len(pool.connections) for pool in alive) < MOST_WORKERS

    def account(self, suite: str) -> Account:
        return self._traffic.accounts[suite]

    def side_by_side(self, tasks: deque[Callable[[], None]], most: int) -> None:
        """Runs so many of the tasks at a time. They may add further ones.

        Each runs until it waits for a worker, so only one is ever at work and none needs a lock.
        """
        self._scheduler = greenlet.getcurrent()
        active: list[greenlet.greenlet] = []
        try:
            while tasks or active:
                while tasks and len(active) < most:
                    active.append(greenlet.greenlet(tasks.popleft()))
                for task in active:
                    task.switch()
                if (waiting := [task for task in active if not task.dead]) == active:
                    self._turn()
                active = waiting
        finally:
            self._scheduler = None
            for task in filter(None, active):  # those that are under way clean up
                task.throw()

    def wait(self) -> None:
        """Lets the workers and the other suites get on."""
        if self._scheduler:
            self._scheduler.switch()
        else:
            self._turn()

    def load(self, pools: Sequence[Pool]) -> None:
        """Afterwards each pool has described its suite, or has a failure."""
        for group in self._groups(pools):
            for pool in group:
                self.start(pool)
            self._wait_out(group, State.LOADING)

    def start(self, pool: Pool) -> None:
        if not (pool.connections or pool.failure or pool.listed):
            pool.start_worker()

    def run_command(self, pools: Sequence[Pool], option: str, command: str) -> None:
        """Runs a shell command in each pool's checkout. A pool where it fails has a failure."""
        for group in self._groups([pool for pool in pools if not pool.failure]):
            for pool in group:
                pool.start_worker(command)
            self._wait_out(group, State.SETTING_UP)
            for pool in group:
                if (result := pool.command_result) and result.status != 0:
                    pool.fail(f"{option} {result.how}: {result.last_words}")

    def run(self, requests: Iterable[TrialRequest]) -> Iterator[Trial]:
        """A trial for each request, as it finishes. What could not be run has a failure."""
        by_pool: dict[Pool, list[TrialRequest]] = {}
        for request in requests:
            by_pool.setdefault(self._pools[request.suite, request.worker_side], []).append(request)
        for pool in by_pool:
            self.account(pool.suite).try_again()
        for group in self._groups(list(by_pool)):
            for pool in group:
                pool.submit(by_pool[pool])
            while True:
                for pool in group:
                    pool.feed()
                    finished, pool.finished = pool.finished, []
                    yield from finished
                if not any(pool.busy for pool in group):
                    break
                self.wait()

    def scan(self, pool: Pool, scan: protocol.Scan) -> protocol.Scanned:
        self._wait_out([pool], State.DRAINING, State.QUITTING, State.PREPARING)
        self.load([pool])
        pool.scanned = None
        for connection in pool.in_state(State.LOADED, State.READY)[:1]:
            connection.enter(State.SCANNING, scan)
        self._wait_out([pool], State.SCANNING)
        return pool.scanned or protocol.Scanned(error=pool.failure)

    def stop(self, pools: Iterable[Pool] | None = None) -> None:
        """Ends the workers, and lets the suites' scripts clean up."""
        pools = list(self._pools.values() if pools is None else pools)
        for pool in pools:
            for connection in pool.in_state(State.LOADED, State.READY):
                connection.enter(State.QUITTING, protocol.Quit())
        self._wait_out(pools, State.QUITTING)
        for pool in pools:
            pool.kill()

    def kill(self) -> None:
        for pool in self._pools.values():
            pool.kill()

    def _groups(self, pools: Sequence[Pool]) -> Iterator[Sequence[Pool]]:
        """The pools that may work at the same time."""
        if not self._settings.serial:
            yield pools
            return
        for pool in sorted(pools, key=lambda pool: not pool.connections):
            self.stop(other for other in self._pools.values() if other is not pool)
            yield [pool]

    def _wait_out(self, pools: Sequence[Pool], *states: State) -> None:
        while any(pool.in_state(*states) for pool in pools):
            self.wait()

    def _turn(self) -> None:
        """Handles what the workers have said, and the time that has passed."""
        pools = [pool for pool in self._pools.values() if pool.connections]
        for process, event in self._host.receive(_TICK_SECONDS):
            for pool in pools:
                if connection := pool.connections.get(process):
                    pool.handle(connection, event)
        self._traffic.grant()
        if (seconds := self._host.now() - self._last_tick) >= _TICK_SECONDS:
            self._last_tick += seconds
            waiting = self._traffic.waiting()
            for pool in pools:
                pool.pass_time(min(seconds, _LONGEST_TICK), waiting)
