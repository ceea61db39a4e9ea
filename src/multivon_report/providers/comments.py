"""Finding and updating our own comment, on either forge."""

import re
import time
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, Protocol, TypeVar

from multivon_report.core.model.report import Report
from multivon_report.core.model.settings import CommentMode
from multivon_report.core.render.console import say, warn
from multivon_report.core.render.markdown import render_markdown

T = TypeVar("T")

_ATTEMPTS = 4
_LONGEST_WAIT = 90
_MARKER = re.compile(r"<!-- multivon-report suite=([0-9a-f]*) run=([0-9]{1,20}) -->")


class Refused(Exception):
    """Trying again would not help. The message names the fix."""


class TryAgain(Exception):
    def __init__(self, what: str, wait: float | None = None) -> None:
        super().__init__(what)
        self.wait = wait


class Comment(NamedTuple):
    id: int
    body: str
    author: str
    url: str


class Thread(Protocol):
    """The comments of one PR or MR. Each method may raise Refused or TryAgain."""

    max_bytes: int

    def comments(self) -> Iterable[Comment]: ...
    def own_name(self) -> str: ...
    def create(self, body: str) -> Comment: ...
    def update(self, comment: int, body: str) -> Comment: ...


def with_retries(action: Callable[[], T]) -> T:
    attempt = 0
    while True:
        try:
            return action()
        except TryAgain as failure:
            wait = 2**attempt / 2 if failure.wait is None else max(0.0, failure.wait)
            attempt += 1
            if attempt == _ATTEMPTS or wait > _LONGEST_WAIT:
                raise Refused(f"{failure}. Run the job again later.") from failure
            time.sleep(wait)


def post_report(
    find_thread: Callable[[], Thread | None], report: Report, mode: CommentMode, run: int, rest: str
) -> str:
    """The comment's address, or nothing. `run` grows with each CI run; `rest` links to this one."""
    if mode is CommentMode.OFF:
        return ""
    try:
        thread = with_retries(find_thread)
        if thread is None:
            return ""
        marker = f"<!-- multivon-report suite={report.suite_key} run={run} -->\n"
        body = marker + render_markdown(report, thread.max_bytes - len(marker), rest)
        return with_retries(
            _Post(thread, body, (report.suite_key, *report.former_keys), mode, run).attempt
        )
    except Refused as refusal:
        warn(f"The verdict stands, but it was not posted: {refusal}")
        return ""


class _Post:
    def __init__(
        self, thread: Thread, body: str, keys: Sequence[str], mode: CommentMode, run: int
    ) -> None:
        self._thread, self._body, self._keys, self._mode, self._run = thread, body, keys, mode, run
        self._seen_before: set[int] | None = None

    def attempt(self) -> str:
        """Each attempt lists first, since a POST that answered with an error may have worked."""
        ours = self._own_comments()
        if self._seen_before is None:
            self._seen_before = {comment.id for _, comment in ours}
        if self._mode is CommentMode.APPEND:
            ours = [
                (run, c) for run, c in ours if run == self._run and c.id not in self._seen_before
            ]
        if not ours:
            return self._thread.create(self._body).url
        run, latest = max(ours)
        if run > self._run:
            say("A newer run has posted its verdict, so this one leaves the comment as it is.")
        elif latest.body.strip() != self._body.strip():
            return self._thread.update(latest.id, self._body).url
        return latest.url

    def _own_comments(self) -> list[tuple[int, Comment]]:
        marked = [
            (match[1], int(match[2]), comment)
            for comment in self._thread.comments()
            if (match := _MARKER.match(comment.body)) and match[1] in self._keys
        ]
        # Anyone can paste the marker.
        own_name = self._thread.own_name() if marked else ""
        ours = [found for found in marked if found[2].author == own_name]
        # A job that gains or loses a suite takes over its earlier comment.
        best = min((key for key, *_ in ours), key=self._keys.index, default="")
        return [(run, comment) for key, run, comment in ours if key == best]
