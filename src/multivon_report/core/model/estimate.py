"""What a job would take."""

from attrs import frozen


@frozen
class Estimate:
    """Of the first pass that would follow the probe. Follow-up runs come on top."""

    calls: int
    cost_usd: float | None
    minutes: float
    case_count: int
    probed_count: int
    probe_calls: int
    probe_cost_usd: float | None
