"""How hard a provider may be pushed, and when to give up on one of its models."""

from attrs import define

_LONGEST_PAUSE = 60.0
_FIRST_PAUSE = 0.25
# Rate limits are counted by the minute, so only a longer refusal is a lasting one.
_RATE_LIMIT_PATIENCE = 75.0
_OUTAGE_PATIENCE = 5.0
_OUTAGE_FAILURES = 12
_MOST_PATIENCE = 64


@define
class Throttle:
    """On a 429, drops to what the provider did accept. Tries more now and then, ever less often."""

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

    def has_room(self, now: float) -> bool:
        return self.in_flight < self.limit and now >= self.resume_at

    def succeeded(self) -> None:
        self._pause = _FIRST_PAUSE
        self._successes += 1
        near_refusal = self._accepted <= self.limit < self._accepted + 2
        rounds = self._patience if near_refusal else 1
        if self.limit < self.ceiling and self._successes >= rounds * self.limit:
            self.limit += 1
            self._successes = 0

    def rate_limited(self, granted_at: float, now: float, retry_after: float | None) -> None:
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
