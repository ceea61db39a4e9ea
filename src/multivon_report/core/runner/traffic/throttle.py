"""How hard a provider may be pushed, and when to give up on one of its models."""

import math

from attrs import define

_LONGEST_PAUSE = 60.0
_FIRST_PAUSE = 0.25
# Rate limits are counted by the minute, so only a longer refusal is a lasting one.
_RATE_LIMIT_PATIENCE = 75.0
_OUTAGE_PATIENCE = 5.0
_OUTAGE_FAILURES = 12
_MOST_PATIENCE = 64
_LONGEST_ASKED_PAUSE = 10.0  # a limit is back in part long before it is back in full
_SAFE_SHARE = 1 / 4  # of a timeout; by the time that a reply is this late, the queue has grown


@define
class Throttle:
    """Backs off on a 429, a timeout or a growing queue. Tries more, ever less often."""

    limit: int
    ceiling: int
    in_flight: int = 0
    resume_at: float = 0.0
    _refused_at: int = 0
    _accepted: int = 0
    _cut_time: float = 0.0
    _pause: float = _FIRST_PAUSE
    _successes: int = 0
    _patience: int = 1  # rounds of successes before more than was accepted is tried
    _fastest: float = math.inf
    _pushed_back: bool = False  # until then the limit doubles each round

    def has_room(self, now: float) -> bool:
        return self.in_flight < self.limit and now >= self.resume_at

    def answered(self, granted_at: float, now: float, timeout: float) -> None:
        seconds = now - granted_at
        self._fastest = min(self._fastest, seconds)
        # A model that is always slow is not a queue.
        if seconds > max(_SAFE_SHARE * timeout, 2 * self._fastest):
            self._cut(max(2, 3 * (self.in_flight + 1) // 4), granted_at, now)
        elif self._pushed_back or seconds > _SAFE_SHARE * timeout:
            self.succeeded()
        else:
            self.limit = min(self.limit + 1, self.ceiling)

    def timed_out(self, granted_at: float, now: float) -> None:
        self._cut(max(1, (self.in_flight + 1) // 2), granted_at, now)

    def pause_for(self, seconds: float, now: float) -> None:
        self.resume_at = max(self.resume_at, now + min(seconds, _LONGEST_ASKED_PAUSE))

    def _cut(self, limit: int, granted_at: float, now: float) -> None:
        if granted_at >= self._cut_time:  # else it was on its way before the last cut
            self.limit, self._cut_time, self._successes = min(self.limit, limit), now, 0
        self._pushed_back = True

    def succeeded(self) -> None:
        self._pause = _FIRST_PAUSE
        self._successes += 1
        near_refusal = self._accepted <= self.limit < self._accepted + 2
        rounds = self._patience if near_refusal else 1
        if self.limit < self.ceiling and self._successes >= rounds * self.limit:
            self.limit += 1
            self._successes = 0

    def rate_limited(self, granted_at: float, now: float, retry_after: float | None) -> None:
        self._pushed_back = True
        pause = retry_after if retry_after is not None and retry_after >= 0 else self._pause
        # Requests that were already on their way belong to the same refusal.
        if granted_at >= self._cut_time:
            if self._pause > _FIRST_PAUSE:  # waiting as long as it asked did not help
                pause = max(pause, self._pause)
            self._refused_at, self._cut_time, self._successes = self.limit, now, 0
            self._patience = min(4 * self._patience, _MOST_PATIENCE)
            self._pause = min(2 * self._pause, _LONGEST_PAUSE / 4)
        self.resume_at = max(self.resume_at, now + min(pause, _LONGEST_PAUSE))
        lowest = max(1, self._refused_at // 4)
        self.limit = self._accepted = max(lowest, min(self.limit, self.in_flight))


@define
class Health:
    """Whether one model has failed for so long that asking it again is a waste of time."""

    down: str = ""  # the failure that made us give up
    ever_worked: bool = False
    _failures: int = 0
    _failing_since: float = 0.0

    def succeeded(self) -> None:
        self.ever_worked, self._failures = True, 0

    def failed(self, status: int | None, failure: str, now: float) -> None:
        if not self._failures:
            self._failing_since = now
        self._failures += 1
        lasted = now - self._failing_since
        if status in (400, 401, 402) or "insufficient_quota" in failure:  # the key or the credit
            hopeless = True
        elif status == 429:
            hopeless = lasted > _RATE_LIMIT_PATIENCE
        else:
            hopeless = self._failures >= _OUTAGE_FAILURES and lasted > _OUTAGE_PATIENCE
        if hopeless:
            self.down = failure

    def try_again(self) -> None:
        if self.ever_worked:
            self.down, self._failures = "", 0
