"""Python objects as text, for another worker to open. The command never opens one."""

from __future__ import annotations

import base64
import pickle
from typing import Any


def pack(value: object) -> str:
    """Empty for a value that cannot leave its process."""
    try:
        return base64.b64encode(pickle.dumps(value, protocol=5)).decode()
    except Exception:
        return ""


def unpack(text: str) -> Any:
    return pickle.loads(base64.b64decode(text))
