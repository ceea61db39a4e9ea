"""What the job has spent."""

import warnings
from collections.abc import Mapping
from typing import Any

from multivon_report.core.privacy import clean
from multivon_report.core.report import Spend, SpendLine
from multivon_report.core.settings import Price

UNOBSERVED = "(not observed)"


def _api_of(path: str, billing: Mapping[str, Any]) -> tuple[str, str]:
    """The provider and flavour whose reply format this endpoint has, whoever serves it."""
    if "usageMetadata" in billing:
        return "google", "default"
    for ending, api in {
        "/messages": ("anthropic", "default"),
        "/responses": ("openai", "responses"),
        "/embeddings": ("openai", "embeddings"),
    }.items():
        if path.endswith(ending):
            return api
    return "openai", "chat"


def price_call(
    host: str, path: str, model: str, billing: Mapping[str, Any], prices: Mapping[str, Price]
) -> float | None:
    """Dollars, or None when the model's price or the reply's usage is unknown."""
    import genai_prices  # slow to import, and a job with no paid call never needs it

    own = prices.get(model) or prices.get(billing.get("model", ""))
    if own and not (own.input or own.output):
        return 0.0
    provider, flavor = _api_of(path, billing)
    try:
        with warnings.catch_warnings(action="ignore"):
            # Without the model's name, which the extractor would insist on knowing.
            reply = {key: value for key, value in billing.items() if key.startswith("usage")}
            usage = genai_prices.extract_usage(reply, provider_id=provider, api_flavor=flavor).usage
            if own:
                tokens_in, tokens_out = usage.input_tokens or 0, usage.output_tokens or 0
                return (float(tokens_in) * own.input + float(tokens_out) * own.output) / 1e6
            # The reply names the real model behind an alias or an Azure deployment.
            for name in dict.fromkeys((billing.get("model", model), model)):
                for url in (host + path, None):
                    try:
                        return float(
                            genai_prices.calc_price(usage, name, provider_api_url=url).total_price
                        )
                    except LookupError:
                        continue
    except (LookupError, TypeError, ValueError):
        return None
    return None


class Ledger:
    def __init__(self) -> None:
        self._lines: dict[tuple[str, str, str, bool], tuple[int, float]] = {}
        self.known_usd = 0.0
        self.shared_calls = 0

    def record(self, line: SpendLine) -> None:
        key = (line.side, line.purpose, line.model, line.usd is not None)
        calls, usd = self._lines.get(key, (0, 0.0))
        self._lines[key] = (calls + line.calls, usd + (line.usd or 0.0))
        self.known_usd += line.usd or 0.0

    def absorb(self, spend: Spend) -> None:
        for line in spend.lines:
            self.record(line)
        self.shared_calls += spend.shared_calls

    def spend(self) -> Spend:
        lines = (
            SpendLine(side, purpose, clean(model), calls, usd if priced else None)
            for (side, purpose, model, priced), (calls, usd) in sorted(self._lines.items())
        )
        return Spend(tuple(lines), self.shared_calls)
