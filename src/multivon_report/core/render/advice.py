"""The fix for each cause of an error that is common, and that its own text does not explain."""

import re
from collections.abc import Iterable

_FIXES = {
    r"different (event )?loop|[Ee]vent loop is (closed|already running)|no current event loop"
    r"|created in a thread can only be used|only works in main thread": (
        "The app holds something that is bound to one event loop or thread. Run with "
        "`--workers 1`, or create it inside the model function."
    ),
    r"judge that reasons before answering|no parseable Yes/No|Unsupported (value|parameter): "
    r"\W*temperature": (
        "A reasoning model may be the judge. The engine asks for a short Yes or No at temperature "
        "0, which such a model refuses or spends on thinking. Name another in "
        "`JudgeConfig(model=...)`."
    ),
}


def advice_on(errors: Iterable[str]) -> tuple[str, ...]:
    text = "\n".join(set(errors))
    return tuple(fix for cause, fix in _FIXES.items() if re.search(cause, text))
