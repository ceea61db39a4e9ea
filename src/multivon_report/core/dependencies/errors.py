"""The one failure of this package."""


class DependencyError(Exception):
    """A side cannot have its pinned versions. The text may hold an index's password."""
