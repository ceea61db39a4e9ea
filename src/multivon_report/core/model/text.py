"""Operations on text that every layer needs."""

import hashlib
from collections import Counter
from collections.abc import Iterable


def short_hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def abridge(text: str, limit: int) -> str:
    """Cuts out the middle, since an error ends with its advice or its place in the code."""
    start = 2 * limit // 5
    return text if len(text) <= limit else f"{text[:start]}…{text[start + 1 - limit :]}"


def numbered(names: Iterable[str]) -> list[str]:
    """Makes names unique: the second `contains` becomes `contains (2)`."""
    seen: Counter[str] = Counter()
    unique = []
    for name in names:
        seen[name] += 1
        unique.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return unique
