"""What a provider knows about the change under test."""

from attrs import field, frozen


@frozen
class Change:
    """Which change this is. With neither kind of base, it has none, as in a scheduled run."""

    base_commit: str = ""  # fetched when missing
    base_branch: str | None = None  # the base is the merge base with it; "" is the default branch
    labels: tuple[str, ...] = ()
    on_default_branch: bool = False  # the head's results are cached for the changes that follow
    scheduled: bool = False
    no_secrets: str = ""  # why the CI keeps its secrets from this job, and the fix
    fetch_config: dict[str, str] = field(factory=dict, repr=False)  # git config, for fetches only
