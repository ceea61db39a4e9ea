"""Replies that earlier jobs paid for. Only the request and its credentials open one."""

import hashlib
import json
import os
import sqlite3
import time
from pathlib import Path
from typing import Any

from multivon_report.core.store.cache import MAX_AGE_SECONDS, MAX_CACHE_BYTES

_NONCE_BYTES = 12
_SCHEMA = """
PRAGMA auto_vacuum = FULL;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS replies (name BLOB PRIMARY KEY, bought REAL, sealed BLOB);
"""
_EVICT = """
DELETE FROM replies WHERE bought < ? OR name IN (
    SELECT name FROM (SELECT name, SUM(LENGTH(sealed)) OVER (ORDER BY bought DESC) AS total
                      FROM replies) WHERE total > ?)
"""


class ReplyStore:
    """A key is a digest of the request and its credentials. It is never written down.

    A store that cannot be read or written only costs money, so `trouble` tells and nothing raises.
    """

    def __init__(self, folder: Path) -> None:
        self._path = folder / "replies.sqlite"
        self._database: sqlite3.Connection | None = None
        self._written = False
        self.trouble = ""

    def get(self, key: str) -> tuple[str, float | None] | None:
        """The reply and its price."""
        if not (self._database or os.path.exists(self._path)):
            return None
        now = time.time()
        query = "SELECT sealed FROM replies WHERE name = ? AND bought BETWEEN ? AND ?"
        for (sealed,) in self._run(query, _name(key), now - MAX_AGE_SECONDS, now + 60):
            from cryptography.exceptions import InvalidTag

            try:
                opened = _cipher(key).decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], None)
            except (InvalidTag, ValueError):
                return None
            reply, usd = json.loads(opened)
            return reply, usd
        return None

    def put(self, key: str, reply: str, usd: float | None) -> None:
        nonce = os.urandom(_NONCE_BYTES)
        sealed = nonce + _cipher(key).encrypt(nonce, json.dumps([reply, usd]).encode(), None)
        self._run("REPLACE INTO replies VALUES (?, ?, ?)", _name(key), time.time(), sealed)
        self._written = True

    def forget(self, key: str) -> None:
        if self._database:
            self._run("DELETE FROM replies WHERE name = ?", _name(key))

    def close(self) -> None:
        if self._written:
            self._run(_EVICT, time.time() - MAX_AGE_SECONDS, MAX_CACHE_BYTES)
        if self._database:
            self._database.close()

    def _run(self, statement: str, *values: object) -> list[Any]:
        if self.trouble:
            return []
        try:
            if self._database is None:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                self._database = sqlite3.connect(self._path, isolation_level=None)
                self._database.executescript(_SCHEMA)
            return self._database.execute(statement, values).fetchall()
        except (OSError, sqlite3.Error) as error:
            self.trouble = f"Cannot use the stored replies in {self._path}: {error}."
            return []


def _name(key: str) -> bytes:
    return hashlib.sha256(f"name {key}".encode()).digest()


def _cipher(key: str) -> Any:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM  # only for a job that pays

    return AESGCM(hashlib.sha256(f"secret {key}".encode()).digest())
