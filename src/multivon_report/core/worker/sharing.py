"""Sends an identical judge request once per job.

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
from .step import current_step


def share_judge_calls(channel: Channel) -> None:
    def wrap(call: engine_private.JudgeCall) -> engine_private.JudgeCall:
        def shared_call(prompt: str, config: Any) -> str:
            step = current_step.get()
            if step is None or step.role != "judge" or step.fresh or not channel.usable:
                return call(prompt, config)
            # Outside a trial it is writing add_check's questions, which both sides must share.
            if config.temperature != 0 and step.trial is not None:
                return call(prompt, config)
            key = _key(prompt, config)
            step.shared_keys.append(key)
            answer = channel.ask(protocol.Claim(channel.new_id(), step.trial, key)).result()
            if answer.reply is not None:
                step.charge(answer.usd)
                # This mends the engine's earlier tries.
                step.attempts = [a for a in step.attempts if prompt not in a.call.texts]
                return answer.reply
            before, reply = step.cost, None
            try:
                reply = call(prompt, config)
                return reply
            finally:
                cost = None if before is None or step.cost is None else step.cost - before
                usable = reply is not None and _usable(prompt, reply) and not step.failure()
                channel.send(protocol.Offer(key, reply if usable else None, cost))

        return shared_call

    engine_private.wrap_judge_calls(wrap)


def _key(prompt: str, config: Any) -> str:
    endpoint = [config.base_url, os.getenv("ANTHROPIC_BASE_URL"), os.getenv("OLLAMA_HOST")]
    settings = [config.provider, config.model, config.max_tokens, config.temperature]
    return digest([prompt, endpoint, settings, repr(config.extra)])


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
