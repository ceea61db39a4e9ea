"""Sends an identical judge request once, whichever case, run or side it comes from.

This sits above the SDK, so a shared reply costs no CPU there, and a call that an evaluator makes
to the model under test is never taken for a judge's.
"""

from __future__ import annotations

import json
import os
import re
from typing import Any

from . import engine_private, protocol
from .channel import Channel
from .fingerprint import digest
from .keys import KEY_NAMES
from .replay import Replayer
from .step import current_step

_ADDRESS_VARIABLES = {
    "anthropic": "ANTHROPIC_BASE_URL",
    "google": "GOOGLE_GEMINI_BASE_URL",
    "ollama": "OLLAMA_HOST",
}


def share_judge_calls(channel: Channel, replayer: Replayer) -> None:
    def wrap(call: engine_private.JudgeCall) -> engine_private.JudgeCall:
        def shared_call(prompt: str, config: Any) -> str:
            step = current_step.get()
            if step is None or step.role != "judge" or not channel.usable:
                return call(prompt, config)
            # Outside a trial it is writing add_check's questions, which both sides must share.
            if step.trial is not None and not (replayer.enabled and config.temperature == 0):
                return call(prompt, config)
            address = _address(config)
            key = _key(prompt, config, address, step.draw if step.fresh else "")
            server = replayer.server_at(address) if address else "public"
            answer = replayer.claim(step, key, server, "judge").result()
            if answer.reply is not None:
                step.charge(answer.usd)
                # This mends the engine's earlier tries.
                step.attempts = [a for a in step.attempts if prompt not in a.call.texts]
                return answer.reply
            before, reply = step.cost, None
            draw, step.draw = step.draw, ""  # or the meter would claim it a second time
            try:
                reply = call(prompt, config)
                return reply
            finally:
                step.draw = draw or step.draw
                cost = None if before is None or step.cost is None else step.cost - before
                usable = reply is not None and _usable(prompt, reply) and not step.failure()
                channel.send(protocol.Offer(key, reply if usable else None, cost))

        return shared_call

    engine_private.wrap_judge_calls(wrap)


def _address(config: Any) -> str:
    """Empty for the provider's own."""
    given = config.base_url or os.getenv(_ADDRESS_VARIABLES.get(config.provider, ""))
    return given or ("" if config.provider in ("openai", "anthropic", "google") else "localhost")


def _key(prompt: str, config: Any, address: str, draw: str) -> str:
    credentials = [os.getenv(name) for name in sorted(KEY_NAMES)]
    settings = [config.provider, config.model, config.max_tokens, config.temperature]
    return digest([prompt, address, credentials, settings, repr(config.extra), draw])


def _usable(prompt: str, reply: str) -> bool:
    """The engine's prompts end by saying which form the reply must take."""
    instruction = prompt.rpartition("\n")[2]
    if re.search(r"yes\W+(or\W+)?no", instruction, re.IGNORECASE):
        return engine_private.reads_as_yes_or_no(reply)
    if "JSON" not in instruction:
        return bool(reply.strip())
    try:
        json.JSONDecoder().raw_decode(re.sub(r"^[^\[{]*", "", reply))
    except ValueError:
        return False
    return True
