"""What model calls cost in US dollars, by the user's prices or the list that genai-prices ships."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from typing import Any

from archetypes.compare.common.results import ModelCall

# Dollars for a million tokens: {model or "*": {"input": …, "output": …}}.
UserPrices = Mapping[str, Mapping[str, float]]
_CACHED = ("cache_read_tokens", "cache_write_tokens", "cache_write_1h_tokens")


def cost(calls: Iterable[ModelCall], user_prices: UserPrices) -> float | None:
    """None when any tokens or price are unknown. Using no tokens is free on any model."""
    costs = [_cost(call, user_prices) for call in calls]
    return None if None in costs else sum(filter(None, costs), 0.0)


def _cost(call: ModelCall, user_prices: UserPrices) -> float | None:
    sent, written = call["input_tokens"], call["output_tokens"]
    if sent is None or written is None:
        return None
    if sent == written == 0:
        return 0.0
    names = ["logged"] * ("logged" in call) + [call["model"], call["model"].partition(":")[2], "*"]
    if own := next((user_prices[name] for name in names if name in user_prices), None):
        return (_input_cost(call, sent, own) + written * own["output"]) / 1e6
    if "at" not in call:
        # A sum of calls could pass for a long prompt, which some vendors charge more for.
        rates = _listed(call | {"input_tokens": 1000, "output_tokens": 1000})
        return rates and float(sent * rates.input_price + written * rates.output_price) / 1000
    found = _listed(call)
    return found and float(found.total_price)


def _input_cost(call: ModelCall, sent: int, own: Mapping[str, float]) -> float:
    """With no price of the user's for the cache, the list's discount applies to their own."""
    read, stored = call.get("cache_read_tokens", 0), call.get("cache_write_tokens", 0)
    if "cache_read" not in own and (read or stored) and (cached := _listed(call)):
        in_full = _listed(call, with_cache=False).input_price
        return sent * own["input"] * (float(cached.input_price / in_full) if in_full else 1)
    return (
        (sent - read - stored) * own["input"]
        + read * own.get("cache_read", own["input"])
        + stored * own.get("cache_write", own["input"])
    )


def _listed(call: Mapping[str, Any], with_cache: bool = True) -> Any:
    if not (found := _find(call["model"], call.get("server"))):
        return None
    from genai_prices import Usage

    counts = ("input_tokens", "output_tokens", *(_CACHED if with_cache else ()))
    return found.model.calc_price(
        Usage(**{name: call[name] for name in counts if name in call}),
        found.provider,
        genai_request_timestamp=datetime.fromtimestamp(call["at"], UTC) if "at" in call else None,
        price_context={"service_tier": call["service_tier"]} if "service_tier" in call else None,
    )


@cache
def _find(model: str, server: str | None) -> Any:
    provider, colon, name = model.partition(":")
    if provider in ("", "local"):
        return None
    from genai_prices import Usage, calc_price

    ways: list[dict[str, Any]] = [{"provider_api_url": server}] if server else []
    for way in [*ways, {"provider_id": provider if colon else None}]:
        with suppress(LookupError):
            found = calc_price(Usage(input_tokens=1000, output_tokens=1000), name or model, **way)
            if found.total_price:  # the list also holds models for which it has no token price
                return found
    return None
