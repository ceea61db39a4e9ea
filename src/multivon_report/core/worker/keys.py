"""Notices a model call that is never sent for want of a key, even if the app hides that."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Callable
from typing import Any

from .on_import import on_import
from .step import current_step, steps_behind

_PROVIDERS = "OPENAI AZURE_OPENAI AZURE ANTHROPIC GOOGLE GEMINI OPENROUTER MISTRAL GROQ CO TOGETHER"
KEY_NAMES = {f"{provider}_API_KEY" for provider in f"{_PROVIDERS} DEEPSEEK XAI".split()}
_ABOUT_A_KEY = re.compile("api_key|credentials|authentication", re.IGNORECASE)

failed_at_load: list[str] = []  # a client that could not be made, which every trial then lacks


def watch_keys() -> None:
    look_up = type(os.environ).__getitem__

    def noting_lookup(environment: Any, name: Any) -> Any:
        if name in KEY_NAMES and (step := current_step.get()) and step.role == "model":
            try:
                empty = not look_up(environment, name).strip()
            except KeyError:
                empty = True
            if empty:
                step.missing_key = step.missing_key or f"No model call was sent: {name} is not set"
        return look_up(environment, name)

    type(os.environ).__getitem__ = noting_lookup  # type: ignore[method-assign]
    # A client that was made at import has looked its key up long before the call.
    on_import("openai._client", functools.partial(_watch_clients, "OpenAI"))
    on_import("anthropic._client", functools.partial(_watch_clients, "Anthropic"))


def _watch_clients(name: str, module: Any) -> None:
    for client in filter(None, (getattr(module, n, None) for n in (name, f"Async{name}"))):
        for method in {"__init__", "_validate_headers"} & vars(client).keys():
            setattr(client, method, _noting_failure(getattr(client, method)))


def _noting_failure(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def call(*args: Any, **options: Any) -> Any:
        try:
            return method(*args, **options)
        except Exception as error:
            if _ABOUT_A_KEY.search(str(error)):
                text = f"No model call was sent: {error}"
                for step in (steps := steps_behind()):
                    step.missing_key = text
                failed_at_load.extend([] if steps else [text])
            raise

    return call
