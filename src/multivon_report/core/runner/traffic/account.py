"""What the job's traffic knows of one suite. Suites may have their own keys and providers."""

from collections import defaultdict

from attrs import define, field

from multivon_report.core.model.suite import Side
from multivon_report.core.runner.traffic.budget import Budget
from multivon_report.core.runner.traffic.throttle import Health


@define
class Account:
    bill: Budget
    halted: str = ""  # why no further trial may start
    judge_outages: dict[Side, str] = field(factory=dict)
    health: dict[tuple[Side, str, str], Health] = field(factory=lambda: defaultdict(Health))

    def try_again(self) -> None:
        """Gives the models that once worked another chance."""
        self.judge_outages.clear()
        for health in self.health.values():
            health.try_again()
