"""Which of the base's suites answers to which of the head's."""

from collections.abc import Callable, Sequence

Identity = tuple[str, str, str]  # the file, the test and the suite's name


def pair_suites(
    base: Sequence[Identity], head: Sequence[Identity], by_name_only: bool = False
) -> dict[int, int]:
    """The base's position for each of the head's that has a partner. A new name escapes nothing."""
    ways: list[Callable[[Identity], object]] = [
        lambda suite: suite,
        lambda suite: (suite[0], suite[2]),
        lambda suite: suite[2],
        lambda suite: suite[:2],
        lambda suite: suite[0],
    ]
    partners: dict[int, int] = {}
    for way in ways[: 3 if by_name_only else None]:
        for position in (n for n in range(len(head)) if n not in partners):
            free = (n for n in range(len(base)) if n not in partners.values())
            if (
                found := next((n for n in free if way(base[n]) == way(head[position])), None)
            ) is not None:
                partners[position] = found
    return partners
