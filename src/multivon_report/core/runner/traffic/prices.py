"""What one call to a provider costs."""

import contextlib
import re
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

from multivon_report.core.model.settings import Price
from multivon_report.core.model.trial import Usage
from multivon_report.core.worker.endpoints import kind_of

# Nobody else has these models' weights, so whichever host answers has bought the reply. Any
# other model may be running on the user's own machine.
_SELLERS_OF_CLOSED_MODELS = {
    r"(ft:|chat)?gpt-(?!oss)|o\d|codex-|text-embedding-(3|ada)": "openai",
    r"claude-": "anthropic",
    r"(\w+\.)?anthropic\.claude-": "aws",
    r"gemini-": "google",
    r"grok-": "x-ai",
    r"voyage-": "voyageai",
}
_FREE_MODERATION = re.compile(r"(omni|text)-moderation")


def price_call(
    host: str, path: str, model: str, billing: Mapping[str, Any], prices: Mapping[str, Price]
) -> Usage:
    """Its `usd` is None when the model's price or the reply's usage is unknown."""
    # The reply names the real model behind an alias or an Azure deployment.
    served = billing.get("model") or billing.get("modelVersion") or model
    own = prices.get(model) or prices.get(served)
    kind = kind_of(path)
    unbilled = "usage" not in billing or _FREE_MODERATION.search(served)
    if kind == "count" or (kind == "moderation" and unbilled and not own):
        return Usage(1, 0.0)
    import genai_prices  # slow to import, and a job with no paid call never needs it

    with warnings.catch_warnings(action="ignore"):
        try:
            provider, flavor, reply = _usage_format(path, billing)
            usage = genai_prices.extract_usage(reply, provider_id=provider, api_flavor=flavor).usage
        except (LookupError, TypeError, ValueError):
            return Usage(1, 0.0 if own and not (own.input or own.output) else None)
        tokens = int(usage.input_tokens or 0), int(usage.output_tokens or 0)
        usd = (tokens[0] * own.input + tokens[1] * own.output) / 1e6 if own else None
        if own and not own.unless_listed:
            return Usage(1, usd, *tokens)
        for name, seller in _listings(host, path, served, model):
            with contextlib.suppress(LookupError, TypeError, ValueError):
                price = genai_prices.calc_price(usage, name, **seller)
                return Usage(1, float(price.total_price), *tokens)
    return Usage(1, usd, *tokens)


def _usage_format(path: str, billing: Mapping[str, Any]) -> tuple[str, str, dict[str, Any]]:
    """The provider and flavour whose format the usage has, whoever sent it, and that usage.

    The model's name is left out, since the extractor would insist on knowing it.
    """
    if "promptTokenCount" in billing.get("usageMetadata", ()):
        return "google", "default", {"usageMetadata": billing["usageMetadata"]}
    usage, kind = billing["usage"], kind_of(path)
    if "inputTokens" in usage:
        api = "aws", "default"
    elif "billed_units" in usage:
        api = "cohere", "default"
    elif kind == "embed":
        api, usage = ("openai", "embeddings"), {"prompt_tokens": usage.get("total_tokens"), **usage}
    elif path.endswith("/responses"):
        api = "openai", "responses"
    elif kind == "text" and "prompt_tokens" not in usage:
        api = "anthropic", "default"
    else:
        api = "openai", "chat"
    return *api, {"usage": usage}


def _listings(
    host: str, path: str, served: str, asked: str
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Where a list price may be found, best first: the address's seller, then the model's."""
    for name in (served, asked):
        yield name, {"provider_api_url": host + path}
        if path.startswith("/model/"):  # Bedrock, perhaps at a private endpoint
            yield name, {"provider_id": "aws"}
    for name in (served, asked):
        bare = name.rpartition("/")[2].lower()  # gateways put a route in front
        sellers = [s for family, s in _SELLERS_OF_CLOSED_MODELS.items() if re.match(family, bare)]
        if not sellers:
            return  # even if it was asked for under a closed model's name
        yield bare, {"provider_id": sellers[0]}
