"""What the job has spent, and whether it may spend more."""

from collections import defaultdict

from multivon_report.core.model import findings
from multivon_report.core.model.findings import Finding
from multivon_report.core.model.report import Spend, SpendLine

UNOBSERVED = "(not observed)"  # in place of a model's name


class Budget:
    """A job's bill, or one suite's part of it. With a cap, `stop` says why it may not grow."""

    def __init__(self, cap: float | None = None, whole: "Budget | None" = None) -> None:
        self._cap, self._whole = cap, whole
        self._lines: dict[tuple[str, str, str, bool], tuple[int, float]] = {}
        self._known_usd = 0.0
        self.shared_calls = self.replayed_calls = self.stored_calls = 0
        self._saved_usd = 0.0
        self.kept_calls = 0  # bought, and stored for later jobs
        self.seconds: defaultdict[str, float] = defaultdict(float)  # in flight, by role
        self.stop: Finding | None = None

    def allows_request(self) -> bool:
        if self._cap is not None and self._known_usd >= self._cap:
            self.stop = self.stop or findings.BudgetSpent(self._cap)
        return self.stop is None

    def record(self, line: SpendLine) -> None:
        key = (line.side, line.purpose, line.model, line.usd is not None)
        calls, usd = self._lines.get(key, (0, 0.0))
        self._lines[key] = (calls + line.calls, usd + (line.usd or 0.0))
        self._known_usd += line.usd or 0.0
        if self._whole:
            self._whole.record(line)

    def record_reuse(self, by_judge: bool, usd: float | None) -> None:
        self.shared_calls += by_judge
        self.replayed_calls += not by_judge
        self._saved_usd += usd or 0.0

    def note_unpriced(self, role: str, model: str | None) -> None:
        """A cap cannot be kept if calls have no price."""
        if self._cap is not None:
            self.stop = self.stop or findings.BudgetBlind(role, model)

    def absorb(self, spend: Spend) -> None:
        for line in spend.lines:
            self.record(line)
        self.shared_calls += spend.shared_calls
        self.replayed_calls += spend.replayed_calls
        self.stored_calls += spend.stored_calls
        self._saved_usd += spend.saved_usd

    def spend(self) -> Spend:
        lines = (
            SpendLine(side, purpose, model, calls, usd if priced else None)
            for (side, purpose, model, priced), (calls, usd) in sorted(self._lines.items())
        )
        reused = (self.shared_calls, self.replayed_calls, self.stored_calls)
        return Spend(tuple(lines), *reused, self._saved_usd)
