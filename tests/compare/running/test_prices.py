import json

import pytest
from genai_prices import Usage, calc_price
from langchain_anthropic import ChatAnthropic
from langchain_openai import ChatOpenAI

from archetypes.compare import rebuild
from archetypes.compare.running import prices
from tests.support.comparing import column
from tests.support.server import Raw

MILLION = 1_000_000


def cost(model, sent, written, user_prices):
    """Of a sum of calls."""
    call = {"model": model or "", "input_tokens": sent, "output_tokens": written}
    return prices.cost([call], user_prices)


def listed(model, tier=None, **tokens):
    context = {"service_tier": tier} if tier else None
    return float(calc_price(Usage(**tokens), model, price_context=context).total_price)


@pytest.mark.parametrize("model", ["openai:gpt-4o", "gpt-4o", "azure_openai:gpt-4o"])
def test_a_known_model_is_priced_from_the_list(model):
    billed = listed("gpt-4o", input_tokens=3000, output_tokens=500)
    assert cost(model, 3000, 500, {}) == pytest.approx(billed)


def test_many_short_calls_are_not_priced_as_one_long_prompt():
    model = "anthropic:claude-sonnet-4-5"
    assert cost(model, MILLION, 0, {}) == pytest.approx(1000 * cost(model, 1000, 0, {}))


@pytest.mark.parametrize(
    "model", [None, "local", "local:gpt-4o", "openai:my-own", "ollama:mistral", "mine:gpt-4o"]
)
def test_an_unknown_price_stays_unknown(model):
    assert cost(model, 10, 10, {}) is None


def test_unreported_tokens_have_no_price_and_no_tokens_cost_nothing():
    assert cost("openai:gpt-4o", None, None, {"*": {"input": 1, "output": 1}}) is None
    assert cost(None, 0, 0, {}) == 0


def test_the_users_prices_come_first_and_the_closest_name_wins():
    own = {
        "openai:gpt-4o": {"input": 1, "output": 2},
        "gpt-4o": {"input": 10, "output": 20},
        "free": {"input": 0, "output": 0},
        "*": {"input": 100, "output": 200},
    }
    models = ["openai:gpt-4o", "azure_openai:gpt-4o", "ollama:free", "local", None]
    assert [cost(model, MILLION, MILLION, own) for model in models] == [3, 30, 0, 300, 300]


def openai_reply(sent, written, cached=0, reasoning_apart=0, **more):
    usage = {
        "prompt_tokens": sent,
        "completion_tokens": written,
        "total_tokens": sent + written + reasoning_apart,
        "prompt_tokens_details": {"cached_tokens": cached},
        "completion_tokens_details": {"reasoning_tokens": reasoning_apart or written // 2},
    }
    choice = {"message": {"role": "assistant", "content": "Velm"}, "finish_reason": "stop"}
    return Raw(200, json.dumps({"choices": [choice], "usage": usage, **more}))


@pytest.mark.parametrize("agent", ["direct", "react", "langchain.agents:create_agent"])
@pytest.mark.parametrize(
    ("name", "reply", "written", "tier"),
    [
        ("gpt-5", openai_reply(9000, 100, 8000), 100, None),
        ("gpt-5", openai_reply(9000, 100, 8000, service_tier="flex"), 100, "flex"),
        ("grok-4", openai_reply(9000, 100, 8000, reasoning_apart=700), 800, None),
    ],
    ids=["cached", "flex", "reasoning"],
)
def test_a_call_costs_what_the_provider_bills(run, server, agent, name, reply, written, tier):
    server.brain = reply
    model = ChatOpenAI(model=name, base_url=server.url, api_key="unused", use_responses_api=False)
    result = run(agents=agent, model=model, base_url=None, limit=1)
    billed = listed(name, tier, input_tokens=9000, cache_read_tokens=8000, output_tokens=written)
    assert column(result, "cost") == column(rebuild("out"), "cost") == [pytest.approx(billed)]
    assert column(result, "output_tokens") == [written]


@pytest.mark.parametrize("fresh", [50, 300_000], ids=["short", "long"])
def test_claudes_cache_writes_and_long_prompts_cost_more(run, server, fresh):
    usage = {
        "input_tokens": fresh,
        "output_tokens": 10,
        "cache_read_input_tokens": 1000,
        "cache_creation_input_tokens": 5000,
        "cache_creation": {"ephemeral_5m_input_tokens": 3000, "ephemeral_1h_input_tokens": 2000},
    }
    reply = {"role": "assistant", "content": [{"type": "text", "text": "Velm"}], "usage": usage}
    server.brain = Raw(200, json.dumps(reply))
    model = ChatAnthropic(model="claude-sonnet-4-5", base_url=server.url, api_key="unused")
    result = run(model=model, base_url=None, limit=1, limits={"tokens": MILLION})
    cache = {"cache_read_tokens": 1000, "cache_write_tokens": 5000, "cache_write_1h_tokens": 2000}
    billed = listed("claude-sonnet-4-5", input_tokens=fresh + 6000, output_tokens=10, **cache)
    assert column(result, "cost") == [pytest.approx(billed)]


def test_the_users_prices_get_their_own_cache_price_or_else_the_lists_discount(run, server):
    server.brain = openai_reply(1000, 0, 1000)
    result = run(model="openai:gpt-4o", prices="10,0", limit=1)
    assert column(result, "cost") == [pytest.approx(0.005)]
    own = {"input": 10, "output": 0, "cache_read": 1}
    assert column(rebuild("out", prices=own), "cost") == [pytest.approx(0.001)]


def test_a_vendor_behind_openais_client_is_known_by_its_address():
    call = {"model": "openai:grok-4", "input_tokens": 9, "output_tokens": 9}
    billed = listed("grok-4", input_tokens=9, output_tokens=9)
    assert prices.cost([call | {"server": "https://api.x.ai/v1"}], {}) == pytest.approx(billed)
