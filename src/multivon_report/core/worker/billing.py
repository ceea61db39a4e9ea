"""The fields of a reply that decide its price."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .streams import parts
from .wire import Reply

# Where a reply has no `usage`, its counts go by these names. Ours are those of Bedrock's Converse.
_COUNT_NAMES = {
    "inputTokens": (
        "inputTokenCount",  # the last event of a Bedrock stream
        "x-amzn-bedrock-input-token-count",
        "prompt_eval_count",  # Ollama
        "input_tokens",  # Cohere
    ),
    "outputTokens": (
        "outputTokenCount",
        "x-amzn-bedrock-output-token-count",
        "eval_count",
        "output_tokens",
    ),
    "cacheReadInputTokens": ("cacheReadInputTokenCount",),
    "cacheWriteInputTokens": ("cacheWriteInputTokenCount",),
}


def billing(reply: Reply) -> dict[str, Any]:
    """Gathered over all events of a stream."""
    found: dict[str, Any] = {}
    counts = _counts(reply.headers)
    for part in parts(reply):
        for scope in (part, _within(part, "message"), _within(part, "response")):
            for key in ("model", "modelVersion", "usage", "usageMetadata"):
                if isinstance(value := scope.get(key), dict):
                    counted = {name: item for name, item in value.items() if item is not None}
                    found[key] = {**found.get(key, {}), **counted}
                elif value and key.startswith("model"):
                    found[key] = str(value)
        metrics = _within(part, "amazon-bedrock-invocationMetrics")
        counts |= _counts({**part, **metrics, **_within(_within(part, "meta"), "billed_units")})
    if counts and not found.get("usage"):
        found["usage"] = {"inputTokens": 0, "outputTokens": 0, **counts}
    return found


def _within(scope: dict[str, Any], key: str) -> dict[str, Any]:
    return inner if isinstance(inner := scope.get(key), dict) else {}


def _counts(fields: Mapping[str, Any]) -> dict[str, int]:
    return {
        ours: int(fields[name])
        for ours, names in _COUNT_NAMES.items()
        for name in names
        if str(fields.get(name)).isdecimal()
    }
