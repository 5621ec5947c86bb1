"""What a provider bills for one reply, from the usage that LangChain's client reports."""

import time
from collections.abc import Mapping
from typing import Any

from archetypes._types.steps import tokens_of
from archetypes.compare.common.results import ModelCall


def billed(model: str, usage: Mapping[str, Any]) -> ModelCall:
    tokens = tokens_of(usage)
    sent, written = tokens["input_tokens"], tokens["output_tokens"]
    call = ModelCall(model=model, input_tokens=sent, output_tokens=written, at=int(time.time()))
    details = {key: count or 0 for key, count in (usage.get("input_token_details") or {}).items()}
    tier = next((name for name in ("flex", "priority") if name in details), None)
    prefix = f"{tier}_" if tier else ""
    read = min(details.get(f"{prefix}cache_read", 0), sent or 0)
    for_an_hour = details.get("ephemeral_1h_input_tokens", 0)
    by_lifetime = for_an_hour + details.get("ephemeral_5m_input_tokens", 0)
    stored = min(by_lifetime or details.get(f"{prefix}cache_creation", 0), (sent or 0) - read)
    if read or stored:
        call["cache_read_tokens"], call["cache_write_tokens"] = read, stored
        call["cache_write_1h_tokens"] = min(for_an_hour, stored)
    if tier:
        call["service_tier"] = tier
    return call
