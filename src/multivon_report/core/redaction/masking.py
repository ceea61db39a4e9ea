"""Removes secrets, e-mail addresses, and card and social security numbers from text.

The known secrets are process-wide, like the environment that they come from.
"""

import contextlib
import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from urllib.parse import quote, unquote

MASK = "***"

_SECRET_NAME = re.compile(
    r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|AUTHORIZATION)"
    r"|(^|_)(AUTH|PASS|PAT|DSN|JWT|COOKIE|WEBHOOK)(_|$)|_PWD$",
    re.IGNORECASE,
)
_NOT_SECRET_NAME = re.compile(r"^GIT_CONFIG_KEY|_(SOCK|FILE|PATH|DIR)$|TOKENS$|TOKENIZER|KEYWORD")
# Masking shorter values, such as "true", would shred ordinary text.
_SHORTEST_SECRET = 6
_URL_CREDENTIALS = re.compile(r"(?<=://)[^\s/]{1,500}(?=@)")
_QUERY_SECRET = re.compile(
    r"([?&](?:api[-_]?key|key|(?:access_)?token|sig|signature|password|secret)=)[^\s&'\"]+", re.I
)
# Providers echo a refused key with its middle starred out.
_KEY_SHAPE = re.compile(r"\b(?:sk-|gh[pousr]_|github_pat_|glpat-|AIza)[\w*-]{12,}")
_EMAIL = re.compile(r"(?<![\w.+%-])[\w.+%-]+@[\w-]{1,63}(?:\.[\w-]{1,63}){0,8}\.[^\W\d_]{2,24}")
_PERSONAL_NUMBER = re.compile(r"\b(?:\d{3}-\d\d-\d{4}|\d{4}([ -])\d{4}\1\d{4}\1\d{4})\b(?!-)")
# In a connection string or in JSON.
_FIELD_SECRET = re.compile(
    r"""(?:password|pwd|secret|token|key)["']?\s*[=:]\s*["']?([^;&,"'\s]+)""", re.I
)
_FRAGMENT = 12  # characters; a piece of a token this long gives much of it away
_TOKEN = re.compile(rf"[\w+/=-]{{{_FRAGMENT},}}")

_DOTENV = re.compile(r"\.env(\..+)?|.+\.env")
_NOT_DOTENV = re.compile("example|sample|template|dist|^multivon-report")
_LARGEST_DOTENV = 1 << 20

_secrets: list[str] = []  # in lower case, since evaluators quote an output that way
_fragments: set[str] = set()


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not _NOT_SECRET_NAME.search(name)


def learn_secrets(values: Iterable[str]) -> None:
    spellings = {
        spelling.lower()
        for value in map(str.strip, values)
        if len(value) >= _SHORTEST_SECRET
        for spelling in (value, quote(value, "", errors="replace"), json.dumps(value)[1:-1])
    }
    _secrets[:] = sorted({*_secrets, *spellings}, key=len, reverse=True)
    for spelling in filter(_TOKEN.fullmatch, spellings):
        if len(spelling) > _FRAGMENT + 4 and re.search(r"\d", spelling):
            _fragments.update(_pieces(spelling))


def _pieces(token: str) -> Iterator[str]:
    return (token[start : start + _FRAGMENT] for start in range(len(token) - _FRAGMENT + 1))


def learn_environment(env: Mapping[str, str]) -> None:
    learn_secrets(value for name, value in env.items() if is_secret_name(name))
    passwords = [
        credentials.partition(":")[2]
        for value in env.values()
        for credentials in _URL_CREDENTIALS.findall(value)
    ]
    passwords += [field for value in env.values() for field in _FIELD_SECRET.findall(value)]
    learn_secrets([*passwords, *map(unquote, passwords)])


def learn_dotenv(files: Iterable[Path]) -> None:
    """Every value, whatever its name and however the app reads it."""
    for file in filter(_holds_real_values, files):
        from dotenv import dotenv_values

        with contextlib.suppress(OSError):
            text = file.read_text("utf-8-sig", errors="replace")
            values = {
                k: v
                for k, v in dotenv_values(stream=io.StringIO(text), interpolate=False).items()
                if v
            }
            learn_secrets(
                line for value in values.values() for line in (value, *value.splitlines())
            )
            learn_environment(values)


def _holds_real_values(file: Path) -> bool:
    named = _DOTENV.fullmatch(file.name) and not _NOT_DOTENV.search(file.name)
    return bool(named) and file.is_file() and file.stat().st_size < _LARGEST_DOTENV


def mask(text: str) -> str:
    lowered = text.lower()
    for secret in _secrets:
        if secret in lowered:
            text = re.sub(re.escape(secret), MASK, text, flags=re.IGNORECASE)
    if _fragments:
        text = _TOKEN.sub(_unless_a_fragment, text)
    return _PERSONAL_NUMBER.sub("[number]", mask_name(text))


def _unless_a_fragment(word: re.Match[str]) -> str:
    return word[0] if _fragments.isdisjoint(_pieces(word[0].lower())) else MASK


def mask_name(text: str) -> str:
    """Masks by shape alone. Rules go by names, and a variable may happen to hold one."""
    if "@" in text:
        text = _EMAIL.sub("[e-mail]", _URL_CREDENTIALS.sub(MASK, text))
    return _KEY_SHAPE.sub(MASK, _QUERY_SECRET.sub(rf"\1{MASK}", text))
