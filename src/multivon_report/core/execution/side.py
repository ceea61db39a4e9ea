"""One side of the comparison. It outlives its workers, which may hang or die."""

from collections.abc import Callable, Sequence
from typing import Any

from attrs import evolve

from multivon_report.core.execution.connection import Connection, SuiteFailed
from multivon_report.core.execution.description import Description, file_use, read_description
from multivon_report.core.execution.flight import Flight, Order
from multivon_report.core.execution.launch import Launch
from multivon_report.core.execution.process import Message, WorkerDied
from multivon_report.core.privacy import clean, cleaned, pii_indexes
from multivon_report.core.run import FileUse, Run, Trial
from multivon_report.core.traffic.broker import Broker

_MOST_RESTARTS = 40
_MOST_RESTARTS_WITH_NO_ANSWER = 4


class Side:
    def __init__(self, name: str, launch: Launch, broker: Broker) -> None:
        self.name, self._launch, self._broker = name, launch, broker
        self.description: Description | None = None
        self.reloaded: Run | None = None  # as the latest load described it
        self.failure = ""
        self.files = FileUse()
        self.questions: list[Sequence[str]] = []  # by evaluator
        self._connection: Connection | None = None
        self._positions: dict[str, int] = {}  # of cases, in the current worker's suite
        self._replayed: set[str] = set()
        self._suspects: set[str] = set()  # cases that were in flight when a worker died
        self._restarts = 0
        self._answered = False

    def load(self) -> None:
        if self._connection or self.failure:
            return
        self._connection = Connection(self.name, self._launch, self._broker)
        try:
            description = read_description(self._connection.wait_for("described"))
        except SuiteFailed as failure:
            self._fail(str(failure))
            return
        self.description = self.description or description
        self.reloaded = description.run
        self.files |= description.run.files
        self._positions = {case.key: n for n, case in enumerate(description.run.cases)}
        self._replayed = set()
        names = [[ev.name for ev in d.run.evaluators] for d in (description, self.description)]
        if names[0] != names[1]:
            self._fail("its evaluators differ from one load to the next")

    def stop(self, gently: bool = True) -> None:
        connection, self._connection = self._connection, None
        if connection:
            connection.close(gently)

    def abort(self) -> None:
        """Safe from another thread."""
        self.failure = self.failure or "the job was interrupted"
        if connection := self._connection:
            connection.worker.kill()

    def scan(self, **request: Any) -> Message:
        self.load()
        try:
            if self._connection:
                return self._connection.ask("scan", **request)
        except SuiteFailed as failure:
            self.stop(gently=False)
            return {"error": str(failure)}
        return {"error": self.failure}

    def run(
        self, orders: Sequence[Order], fresh: bool, width: int, advance: Callable[[], None]
    ) -> list[Trial]:
        """A trial for each order, of `width` evaluators. What could not be run is an error."""
        pending, done = dict(enumerate(orders)), {}

        def finish(number: int, trial: Trial) -> None:
            done[number] = trial
            del pending[number]
            self._answered |= not trial.error
            advance()

        while pending and not self._stop_reason():
            self.load()
            if self._connection and (batch := self._next_batch(pending)):
                self._attempt(self._connection, batch, fresh, width, finish)
            elif self._replayed:
                self.stop()
            else:
                break
        problem = self._stop_reason() or "The case is missing from a second load of the suite"
        done |= {number: Flight(order).trial(width, problem) for number, order in pending.items()}
        loose = self._broker.take_loose_cost(self.name)
        pii = pii_indexes(self.description.run.evaluators) if self.description else []
        return [cleaned(_with_share(done[n], loose, len(orders)), pii) for n in range(len(orders))]

    def _stop_reason(self) -> str:
        return self.failure or self._broker.stop_reason(self.name)

    def _fail(self, reason: str) -> None:
        self.failure = self.failure or clean(reason)
        self.stop(gently=False)

    def _next_batch(self, pending: dict[int, Order]) -> dict[int, Order]:
        batch = {n: order for n, order in pending.items() if order.key in self._positions}
        batch = {n: order for n, order in batch.items() if order.key not in self._suspects} or batch
        if self.description and self.description.recorded:
            once = {order.key: n for n, order in batch.items() if order.key not in self._replayed}
            self._replayed |= once.keys()
            return {n: batch[n] for n in once.values()}
        return batch

    def _attempt(
        self,
        connection: Connection,
        batch: dict[int, Order],
        fresh: bool,
        width: int,
        finish: Callable[[int, Trial], None],
    ) -> None:
        trials = [
            {"number": n, "case": self._positions[order.key], "evaluators": order.evaluators}
            for n, order in batch.items()
        ]
        # One at a time, so that the next death has one culprit.
        alone = all(order.key in self._suspects for order in batch.values())
        connection.worker.send(
            "run", trials=trials, fresh=fresh, alone=alone, questions=self.questions
        )
        flights: dict[int, Flight] = {}
        try:
            if self._follow(connection, batch, flights, width, finish):
                return
        except SuiteFailed as failure:
            self._fail(str(failure))
            return
        except WorkerDied as death:
            if len(flights) == 1:
                number, flight = flights.popitem()
                finish(number, flight.trial(width, f"The suite's process {death}", crashed=True))
            self._suspects |= {flight.order.key for flight in flights.values()}
        self.stop(gently=False)
        self._restarts += 1
        if self._restarts >= (_MOST_RESTARTS if self._answered else _MOST_RESTARTS_WITH_NO_ANSWER):
            self._fail(f"its process hung or died {self._restarts} times")

    def _follow(
        self,
        connection: Connection,
        batch: dict[int, Order],
        flights: dict[int, Flight],
        width: int,
        finish: Callable[[int, Trial], None],
    ) -> bool:
        """False if a trial hung: its thread cannot be stopped, so the worker must go."""
        timeout = self._launch.settings.timeout
        hung = halted = False
        silence = 0.0
        for message in connection.messages():
            number = message.get("trial", -1)
            match message["kind"]:
                case "started":
                    flights[number], silence = Flight(batch[number]), 0.0
                case "answered" | "graded" if number in flights:
                    flights[number].note(message)
                    if flights[number].complete:
                        finish(number, flights.pop(number).trial(width))
                case "done":
                    self.files |= file_use(message["usage"])
                    self.questions = message["questions"]
                    return True
                case "tick":
                    for number in flights.keys() - message["waiting"]:
                        flights[number].seconds += message["seconds"]
                        if flights[number].seconds > timeout:
                            problem = f"The trial took over {timeout:g} seconds (--timeout)"
                            finish(number, flights.pop(number).trial(width, problem, crashed=True))
                            hung = True
                    if not halted and (hung or self._stop_reason()):
                        halted = True
                        connection.worker.send("halt")
                    silence += 0 if flights or message["waiting"] else message["seconds"]
                    if silence > connection.patience:
                        raise SuiteFailed(
                            "its evaluators did not finish preparing. Raise --timeout"
                        )
                    if hung and not flights:
                        break
        return False


def _with_share(trial: Trial, loose_cost: float | None, trials: int) -> Trial:
    if loose_cost == 0 or trial.cost is None:
        return trial
    return evolve(trial, cost=None if loose_cost is None else trial.cost + loose_cost / trials)
