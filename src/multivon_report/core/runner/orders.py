"""What a worker is told to load, and in which order it gets its trials."""

import itertools
from collections.abc import Iterable

from multivon_report.core.model.settings import Settings
from multivon_report.core.model.trial import TrialRequest
from multivon_report.core.runner.checkout import Checkout
from multivon_report.core.worker import protocol

_BLOCK = 64  # cases; a job that stops early has few that only one side has run


def load_order(
    settings: Settings, checkout: Checkout, call: protocol.RunCall | None, command: str, first: bool
) -> protocol.Load:
    sharded = (settings.shard or settings.from_shards) and first
    return protocol.Load(
        str(checkout.root),
        str(checkout.home),
        str(checkout.suite),
        list(settings.suite_args),
        settings.model,
        settings.workers,
        settings.evaluator_concurrency,
        settings.max_requests,
        str(checkout.packages or ""),
        list(checkout.hidden),
        seed=f"shards of {checkout.commit}" if sharded else "",
        replay=not settings.no_replay,
        own_servers=bool(settings.prepare or settings.baseline_setup),
        call=call,
        verbose=settings.verbose,
        command=command,
    )


def from_the_other_end(requests: Iterable[TrialRequest]) -> list[TrialRequest]:
    """The sides start from opposite ends, so that each buys half of the replies they share."""
    blocks = itertools.groupby(enumerate(requests), lambda r: (r[1].run, r[0] // _BLOCK))
    return [request for _, block in blocks for _, request in reversed(list(block))]
