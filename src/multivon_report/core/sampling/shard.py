"""Which cases belong to one shard."""

from multivon_report.core.analysis.plan import Plan
from multivon_report.core.model.settings import Shard


def keys_of_shard(plan: Plan, shard: Shard) -> list[str]:
    return sorted(case.key for case in (*plan.head.cases, *plan.former))[
        shard.index - 1 :: shard.count
    ]
