"""Which cases belong to one shard."""

from multivon_report.core.model.settings import Shard
from multivon_report.core.model.suite import Suite


def keys_of_shard(suite: Suite, shard: Shard) -> list[str]:
    return sorted(case.key for case in suite.cases)[shard.index - 1 :: shard.count]
