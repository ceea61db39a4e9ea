"""Which API keys a suite needs, so that CI hands it no others."""

import re
from collections.abc import Collection

from multivon_report.cli.setup.imports import Reach

# By the word that stands for the provider in its SDK's name, or before a model's name.
_KEYS = {
    "anthropic": "ANTHROPIC_API_KEY",
    "azure": "AZURE_API_KEY",
    "cohere": "CO_API_KEY",
    "deepseek": "DEEPSEEK_API_KEY",
    "gemini": "GEMINI_API_KEY",
    "genai": "GOOGLE_API_KEY",
    "generativeai": "GOOGLE_API_KEY",
    "groq": "GROQ_API_KEY",
    "mistral": "MISTRAL_API_KEY",
    "mistralai": "MISTRAL_API_KEY",
    "openai": "OPENAI_API_KEY",
    "openrouter": "OPENROUTER_API_KEY",
    "together": "TOGETHER_API_KEY",
    "xai": "XAI_API_KEY",
}
_JUDGES = {"anthropic": "anthropic", "openai": "openai", "google": "genai", "ollama": ""}
_DEFAULT_JUDGE = "anthropic"  # the engine's
_FAMILIES = {"gpt-": "openai", "claude-": "anthropic"}
_ROUTERS = {"litellm", "LiteLLMAdapter", "run_with_litellm", "init_chat_model", "pydantic_ai"}
_ENGINE_ADAPTER = re.compile(r"run_with_(\w+)|(\w+)Adapter")


def model_keys(reach: Reach, judges: Collection[str] | None) -> set[str]:
    """`judges` holds each one's provider/model, and is None if the suite did not load here."""
    words = {word for module in reach.modules for word in re.split("[._]", module)} - {"azure"}
    words |= {"openai"} if "agents" in reach.modules else set()  # openai-agents
    adapters = filter(None, map(_ENGINE_ADAPTER.fullmatch, reach.names))
    words |= {(match[1] or match[2]).lower() for match in adapters}
    if _ROUTERS & (reach.modules | reach.names):
        words |= set(map(_provider_of, reach.texts))
    if judges is None:
        judges = reach.texts & _JUDGES.keys() or [_DEFAULT_JUDGE]
    for provider, _, model in (judge.partition("/") for judge in judges):
        words.add(_JUDGES.get(provider, _provider_of(model)))
    named = {text for text in reach.texts if re.fullmatch("[A-Z][A-Z0-9_]*_API_KEY", text)}
    azure = {"AZURE_OPENAI_API_KEY" for name in reach.names if re.search("Azure.*OpenAI", name)}
    return named | azure | {_KEYS[word] for word in words & _KEYS.keys()}


def _provider_of(model: str) -> str:
    if prefix := re.match(r"(\w+)[/:]\S", model):
        return prefix[1]
    return next((provider for start, provider in _FAMILIES.items() if model.startswith(start)), "")
