"""One side's workers. The pool outlives them, since they may hang or die."""

from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

from attrs import evolve

from multivon_report.core.model.settings import Settings
from multivon_report.core.model.suite import FileUse, Side
from multivon_report.core.model.trial import Failure, Purpose, Trial, TrialRequest
from multivon_report.core.redaction.masking import learn_environment, learn_secrets
from multivon_report.core.runner.assignment import unanswered
from multivon_report.core.runner.checkout import Checkout
from multivon_report.core.runner.connection import Connection, State
from multivon_report.core.runner.description import Description, read_description
from multivon_report.core.runner.echoes import Echoes, remove_app_caches
from multivon_report.core.runner.growth import Workload
from multivon_report.core.runner.host import Event, Exited, Host, Process
from multivon_report.core.runner.isolation import check_isolation
from multivon_report.core.runner.orders import from_the_other_end, load_order
from multivon_report.core.runner.traffic.asker import Asker, Peer
from multivon_report.core.runner.traffic.control import Traffic
from multivon_report.core.worker import protocol

_MOST_RESTARTS = 40
_MOST_RESTARTS_WITH_NO_ANSWER = 4
_SHORTEST_LOAD_SECONDS = 60
_QUIT_SECONDS = 5
_ECHO = "The app answered from its own cache, so this was no new run. Turn that cache off in evals"
_COMMAND_TIMEOUTS = 10  # building an index takes far longer than a trial


class Pool:
    """Hands queued requests to workers, and gives every one of them a Trial in `finished`."""

    def __init__(
        self,
        suite: str,
        side: Side,
        settings: Settings,
        host: Host,
        traffic: Traffic,
    ) -> None:
        self.suite, self.side = suite, side
        self.call: protocol.RunCall | None = None  # which of the file's it serves
        self.listed: protocol.Listed | None = None
        self.may_grow: Callable[[], bool] = lambda: True
        self._settings = evolve(settings, **settings.proposed.on_head if side is Side.HEAD else {})
        self.checkout: Checkout | None = None  # set before its first worker starts
        self._host, self._traffic = host, traffic
        self.connections: dict[Process, Connection] = {}
        self.finished: list[Trial] = []
        self.descriptions: list[Description] = []  # of the first load and the latest
        self.failure = ""
        self.load_failure: protocol.LoadFailed | None = None
        self.files = FileUse()
        self.evaluator_files: dict[str, set[str]] = defaultdict(set)
        self.refused_models: set[str] = set()  # though the app then got a reply in another way
        self.command_result: Exited | None = None
        self.questions: dict[str, Sequence[str]] = {}  # add_check's, by evaluator
        self.scanned: protocol.Scanned | None = None
        self.show_printed: Callable[[TrialRequest | None, str], None] | None = None
        self._queue: deque[TrialRequest] = deque()
        self._deferred: deque[TrialRequest] = deque()  # until the queue is empty
        self._suspects: set[str] = set()  # cases that were under way when a worker died
        self._restarts = 0
        self._last_loss: Failure | None = None
        self._ever_answered = False
        self._workload, self._echoes = Workload(), Echoes()

    @property
    def busy(self) -> bool:
        return bool(self._queue or self._deferred or any(c.open for c in self.connections.values()))

    def in_state(self, *states: State) -> list[Connection]:
        return [c for c in self.connections.values() if c.state in states]

    def start_worker(self, command: str = "") -> None:
        """With a shell command, the worker runs that instead of loading the suite."""
        settings, checkout = self._settings, self.checkout
        assert checkout
        process = self._host.start(checkout)
        self.connections[process] = Connection(process)
        self.connections[process].spare = bool(self.in_state(State.READY))
        load = load_order(settings, checkout, self.call, command, first=not self.descriptions)
        self.connections[process].enter(State.SETTING_UP if command else State.LOADING, load)

    def load_again_with(self, values: Mapping[str, Any]) -> None:
        """Forgets that the suite did not load, and tries other settings."""
        self._settings, self.failure = evolve(self._settings, **values), ""
        self.load_failure = None

    def submit(self, requests: Iterable[TrialRequest]) -> None:
        one_by_one = not self.descriptions or self.descriptions[0].workers == 1
        as_given = self.side is Side.HEAD or one_by_one or self._settings.no_replay
        self._queue += requests if as_given else from_the_other_end(requests)
        for connection in self.in_state(State.READY):
            connection.enter(State.LOADED)  # an evaluator that failed to prepare tries again

    def feed(self) -> None:
        """Gives the workers as much as they have room for, starting one if there is none."""
        if reason := self.failure or self._traffic.stop_reason(self.suite, self.side):
            # An app that has only ever hung or died would do so on the other cases too.
            hopeless = self._restarts >= _MOST_RESTARTS_WITH_NO_ANSWER and not self._ever_answered
            failure = (hopeless and self._last_loss) or Failure(reason)
            self.finished += [unanswered(r, failure) for r in (*self._queue, *self._deferred)]
            self._queue, self._deferred = deque(), deque()
        if not (self._queue or self._deferred):
            return
        for _ in range(self._processes_wanted() - len(self.connections)):
            if not self.connections or self.may_grow():
                self.start_worker()
        for connection in self.in_state(State.LOADED):
            names = (evaluator.name for evaluator in self.descriptions[0].suite.evaluators)
            questions = [list(self.questions.get(name, ())) for name in names]
            connection.enter(State.PREPARING, protocol.Prepare(questions))
        for connection in self.in_state(State.READY):
            self._feed(connection)

    def _processes_wanted(self) -> int:
        if self._settings.serial or self.files.written or self._echoes.heard or self._restarts:
            return 1
        ready = self.in_state(State.READY)
        return self._workload.processes(self.descriptions[0], len(self._queue)) if ready else 1

    def _feed(self, connection: Connection) -> None:
        room = connection.room(self._host.now())
        while room > 0 and self._queue:
            request = self._queue.popleft()
            if request.case.key in self._suspects or self._used_up(connection, request):
                self._deferred.append(request)
            else:
                self._assign(connection, request)
                room -= 1
        while self._deferred and not (self._queue or connection.open):
            if self._used_up(connection, self._deferred[0]):
                self._queue, self._deferred = self._deferred, deque()
                connection.enter(State.QUITTING, protocol.Quit())
                return
            # One at a time, so that the next death has one culprit.
            self._assign(connection, self._deferred.popleft())

    def _used_up(self, connection: Connection, request: TrialRequest) -> bool:
        """A suite that brings its outputs along, or remembers them, has one a case and load."""
        once = self.descriptions[0].recorded or (self._echoes.heard and request.purpose.is_rerun)
        return once and not request.regrade and request.case.key in connection.answered_cases

    def _assign(self, connection: Connection, request: TrialRequest) -> None:
        if connection.can_take(request.case):
            connection.assign(request)
        else:
            failure = Failure("The case cannot be handed to this side's process", unfit=True)
            self.finished.append(unanswered(request, failure))

    def handle(self, connection: Connection, event: Event) -> None:
        match event:
            case protocol.Started() | protocol.Answered() | protocol.Graded():
                self._progressed(connection, event)
            case protocol.Printed():
                connection.note_printed(event)
            case protocol.Listening():
                self._workload.must_be_alone = True
            case protocol.LoadFailed() | Exited() if connection.spare and not connection.open:
                self._workload.must_be_alone = True  # it may hold a lock
                self._remove(connection)
            case protocol.Described():
                self._described(connection, read_description(event, self.side))
            case protocol.Listed():
                self.listed = event
                self._remove(connection)
            case protocol.Prepared():
                names = (evaluator.name for evaluator in self.descriptions[0].suite.evaluators)
                self.questions = dict(zip(names, event.questions, strict=True))
                connection.enter(State.READY)
            case protocol.FilesUsed():
                self._note_files(event)
            case protocol.Secrets():
                learn_environment(event.env)
                learn_secrets(event.values)
            case protocol.Scanned():
                self.scanned = event
                connection.enter(State.LOADED)
            case protocol.LoadFailed():
                self.load_failure = event
                self.fail(event.error)
            case protocol.Finished():
                self._lost(connection, Exited("stopped early"))
            case Exited():
                self._lost(connection, event)
            case _:
                if isinstance(event, protocol.Acquire) and event.role == "setup":
                    self._workload.must_be_alone = True  # each process would pay for that again
                number = getattr(event, "trial", None)
                trial_open = connection.open.get(-1 if number is None else number)
                confirming = bool(trial_open and trial_open.request.purpose is Purpose.CONFIRMATION)
                anew = bool(trial_open and trial_open.request.anew)
                self._traffic.handle(
                    Asker(connection.process, self.side, number, confirming, anew, self.suite),
                    event,
                )
        # While it loads, it has not yet told us its secrets.
        if connection.state is not State.LOADING and connection.process in self.connections:
            self._pass_on_printed(connection)

    def _pass_on_printed(self, connection: Connection) -> None:
        if self.show_printed:
            for request, text in connection.take_printed():
                self.show_printed(request, text)

    def _progressed(
        self, connection: Connection, event: protocol.Started | protocol.Answered | protocol.Graded
    ) -> None:
        assignment = connection.open.get(event.trial)
        trial = connection.note(event, self._host.now())
        if not (trial and assignment and assignment.answered):
            return
        request = trial.request
        self._ever_answered |= not trial.failure
        if not request.regrade:
            self._workload.note(assignment.answered)
            self.refused_models |= {assignment.answered.mended_refusal} - {""}
            if (
                self._echoes.is_echo(request.case.key, assignment.answered)
                and request.purpose.is_rerun
            ):
                if not assignment.first_of_its_case:
                    self._deferred.append(request)  # for a new process
                    return
                trial = unanswered(request, Failure(_ECHO))
        self.finished.append(trial)

    def _note_files(self, used: protocol.FilesUsed) -> None:
        graded_with = [name for _, name in used.graded_with]
        lists = (used.imported, used.opened, used.listed, used.probed, used.written, used.missed)
        self.files |= FileUse(*map(tuple, (*lists, graded_with)))
        for index, name in used.graded_with:
            self.evaluator_files[self.descriptions[0].suite.evaluators[index].name].add(name)
        if self.checkout and (problem := check_isolation(used, self.checkout)):
            self.fail(problem)

    def _described(self, connection: Connection, description: Description) -> None:
        if not connection.spare:
            self.descriptions[1:] = [description]
        connection.loaded(description)
        if description.suite.evaluator_ids != self.descriptions[0].suite.evaluator_ids:
            self.fail("its evaluators differ from one load to the next")

    def _lost(self, connection: Connection, exited: Exited) -> None:
        cause = f"its process {exited.how}: {exited.last_words}"
        if connection.state is State.SETTING_UP:
            self.command_result = exited
            self._remove(connection)
        elif connection.state is State.LOADING:
            self.fail(cause)
        elif connection.state in (State.QUITTING, State.SCANNING):
            self.scanned = self.scanned or protocol.Scanned(error=cause)
            self._remove(connection)
        else:
            under_way = connection.under_way
            if len(under_way) == 1:
                self._last_loss = Failure(
                    f"The suite's process {exited.how}", crashed=True, fatal=True
                )
                self.finished.append(connection.finish(under_way.popitem()[0], self._last_loss))
            self._suspects |= {assignment.request.case.key for assignment in under_way.values()}
            self._replace(connection)

    def pass_time(self, seconds: float, waiting: Collection[tuple[Peer, int | None]]) -> None:
        """Time that a trial spends `waiting` in our queues does not count."""
        timeout = self._settings.timeout
        for process, connection in list(self.connections.items()):
            for number, assignment in connection.under_way.items():
                assignment.seconds += 0 if (process, number) in waiting else seconds
                if assignment.seconds > timeout:
                    text = f"The trial took over {timeout:g} seconds (--timeout)"
                    stalled = self._traffic.seconds_unanswered(process, number) > timeout / 2
                    text += ", waiting for the provider" if stalled else ""
                    self._last_loss = Failure(text, crashed=not stalled, fatal=True)
                    self.finished.append(connection.finish(number, self._last_loss))
                    connection.enter(State.DRAINING)
            if not (connection.under_way or (process, None) in waiting):
                connection.silence += seconds
                self._check_silence(connection)

    def _check_silence(self, connection: Connection) -> None:
        patience = max(self._settings.timeout, _SHORTEST_LOAD_SECONDS)
        silent = f"it was silent for {patience:g} seconds. Raise --timeout"
        state = connection.state
        if state is State.DRAINING:
            self._replace(connection)
        elif state is State.QUITTING and connection.silence > _QUIT_SECONDS:
            self._remove(connection)
        elif state is State.SETTING_UP:
            if connection.silence > (limit := _COMMAND_TIMEOUTS * self._settings.timeout):
                self._lost(connection, Exited(f"took over {limit:g} seconds", "raise --timeout"))
        elif connection.silence <= patience:
            return
        elif state is State.SCANNING:
            self.scanned = protocol.Scanned(error=silent)
            self._remove(connection)
        elif state is State.PREPARING:
            self.fail("its evaluators did not finish preparing. Raise --timeout")
        elif state is State.LOADING or connection.open:
            self.fail(silent)

    def _replace(self, connection: Connection) -> None:
        self._remove(connection)
        self._restarts += 1
        most = _MOST_RESTARTS if self._ever_answered else _MOST_RESTARTS_WITH_NO_ANSWER
        if self._restarts >= most:
            self.fail(f"its process hung or died {self._restarts} times")

    def _remove(self, connection: Connection) -> None:
        """Kills the worker, and queues its open trials again."""
        if self.connections.pop(connection.process, None):
            self._pass_on_printed(connection)
            connection.process.kill()
            self._traffic.drop(connection.process)
            if self._echoes.heard and self.checkout and not self.connections:
                remove_app_caches(self.checkout.root, self.files)
            self._queue.extendleft(reversed([trial.request for trial in connection.open.values()]))

    def fail(self, reason: str) -> None:
        self.failure = self.failure or reason
        self.kill()

    def kill(self) -> None:
        for connection in list(self.connections.values()):
            self._remove(connection)
