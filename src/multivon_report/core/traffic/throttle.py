"""How hard one provider's model may be pushed, and when to give up on it."""

from attrs import define

_LONGEST_PAUSE = 60.0
_FIRST_PAUSE = 0.25
# Rate limits are counted by the minute, so only a longer refusal is a lasting one.
_RATE_LIMIT_PATIENCE = 75.0
_OUTAGE_PATIENCE = 5.0
_OUTAGE_FAILURES = 12
_PROBE_AFTER_ROUNDS = 25


@define
class Throttle:
    """Halves on a 429 and creeps back, slowly near the level that was refused."""

    limit: int
    ceiling: int
    in_flight: int = 0
    resume_at: float = 0.0
    _refused_at: int = 0
    _cut_time: float = 0.0
    _pause: float = _FIRST_PAUSE
    _successes: int = 0

    def has_room(self, now: float) -> bool:
        return self.in_flight < self.limit and now >= self.resume_at

    def succeeded(self) -> None:
        self._pause = _FIRST_PAUSE
        self._successes += 1
        rounds = _PROBE_AFTER_ROUNDS if self.limit + 1 >= self._refused_at else 1
        if self.limit < self.ceiling and self._successes >= rounds * self.limit:
            self.limit += 1
            self._successes = 0
            self._refused_at = self._refused_at if rounds == 1 else self.limit + 2

    def rate_limited(self, granted_at: float, now: float, retry_after: float | None) -> None:
        pause = retry_after if retry_after is not None and retry_after >= 0 else self._pause
        self.resume_at = max(self.resume_at, now + min(pause, _LONGEST_PAUSE))
        # Requests that were already on their way tell us nothing new.
        if granted_at >= self._cut_time:
            self._refused_at, self._cut_time, self._successes = self.limit, now, 0
            probing = self.limit < self.ceiling and self._pause == _FIRST_PAUSE
            self.limit = max(1, self.limit * 3 // 4 if probing else self.limit // 2)
            self._pause = min(2 * self._pause, _LONGEST_PAUSE / 4)


@define
class Health:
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
        if status in (401, 402) or "insufficient_quota" in failure:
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
