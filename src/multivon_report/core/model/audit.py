"""What an audit chose to run, and why."""

from attrs import frozen

AUDIT_FOLDERS = ("benchmarks/results/eval-audit", "evals/results/eval-audit", ".eval-audit")


@frozen
class Impact:
    """What one changed file can affect: every case, or those of some tools."""

    path: str
    surface: str
    everything: bool = True
    tools: frozenset[str] = frozenset()
    lines: tuple[str, ...] = ()  # those that only one side has


@frozen
class AuditScope:
    """The part of the suite that an audit covered."""

    base_commit: str
    changed_files: int
    impacts: tuple[Impact, ...]
    suite_size: int
    widened: bool = False
    left_out: int = 0

    @property
    def unaffected(self) -> bool:
        """Whether the change can reach no case, so that none was run."""
        return bool(self.base_commit) and not self.impacts
