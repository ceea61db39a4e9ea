"""What one call to a provider costs."""

import contextlib
import warnings
from collections.abc import Mapping
from typing import Any

from multivon_report.core.model.settings import Price
from multivon_report.core.model.trial import Usage


def _api_of(path: str, billing: Mapping[str, Any]) -> tuple[str, str]:
    """The provider and flavour whose reply format this endpoint has, whoever serves it."""
    if "usageMetadata" in billing:
        return "google", "default"
    for ending, api in {
        "/messages": ("anthropic", "default"),
        "/invoke": ("anthropic", "default"),  # Bedrock passes on the model's own format
        "/converse": ("aws", "default"),
        "/responses": ("openai", "responses"),
        "/embeddings": ("openai", "embeddings"),
    }.items():
        if path.endswith(ending):
            return api
    return "openai", "chat"


def price_call(
    host: str, path: str, model: str, billing: Mapping[str, Any], prices: Mapping[str, Price]
) -> Usage:
    """Its `usd` is None when the model's price or the reply's usage is unknown."""
    if path.endswith("/moderations") and "usage" not in billing and model not in prices:
        return Usage(1, 0.0)  # OpenAI's is free
    import genai_prices  # slow to import, and a job with no paid call never needs it

    own = prices.get(model) or prices.get(billing.get("model", ""))
    provider, flavor = _api_of(path, billing)
    # Without the model's name, which the extractor would insist on knowing.
    reply = {key: value for key, value in billing.items() if key.startswith("usage")}
    with warnings.catch_warnings(action="ignore"):
        try:
            usage = genai_prices.extract_usage(reply, provider_id=provider, api_flavor=flavor).usage
        except (LookupError, TypeError, ValueError):
            return Usage(1, 0.0 if own and not (own.input or own.output) else None)
        tokens = int(usage.input_tokens or 0), int(usage.output_tokens or 0)
        usd = (tokens[0] * own.input + tokens[1] * own.output) / 1e6 if own else None
        if own and not own.unless_listed:
            return Usage(1, usd, *tokens)
        seller = "aws" if path.startswith("/model/") else None
        wheres: list[dict[str, Any]] = [{"provider_api_url": host + path}, {"provider_id": seller}]
        # The reply names the real model behind an alias or an Azure deployment.
        for name in dict.fromkeys((billing.get("model", model), model)):
            for where in wheres:
                with contextlib.suppress(LookupError, TypeError, ValueError):
                    price = genai_prices.calc_price(usage, name, **where)
                    return Usage(1, float(price.total_price), *tokens)
    return Usage(1, usd, *tokens)
