"""Every archetype through every vendor's real client. No request may break the vendor's rules."""

import asyncio
import json
from random import Random

import pytest
from langchain.agents.structured_output import ToolStrategy
from langchain_core.exceptions import ModelPermissionDeniedError
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import BaseModel

from archetypes import Limits, ModelError
from tests.support.agents import (
    FACT,
    QUESTION,
    REASONING,
    ask,
    brain,
    build,
    every_reasoner,
    make_tool,
    thread,
)
from tests.support.providers import Ollama
from tests.support.server import Reply, call
from tests.support.vendors import VENDORS, Anthropic, Bedrock, Gemini, Mistral, Responses, on
from tests.support.vendors.vendor import REFUSED, TOKENS_IN, TOKENS_OUT

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg=="  # noqa: E501
whole_and_streamed = pytest.mark.parametrize("mode", ["invoke", "stream"])


@tool
def forecast(city: str, days: int = 1) -> str:
    """Its optional argument is one that a strict schema cannot have."""
    return "Rain."


def model_steps(out):
    return [step for step in out["steps"] if step["kind"] == "model"]


def answered(out):
    """With no request refused, and no reply asked for again."""
    failures = [step["result"] for step in model_steps(out) if not step["ok"]]
    assert (out["status"], out["reason"], failures) == ("answered", None, [])
    assert out["usage"]["model_calls"] == len(model_steps(out))
    return out["messages"][-1].text


@every_reasoner
def test_a_conversation_wastes_no_request(name, vendor):
    lookup, runs = make_tool("write" if name == "reflection" else "read")
    options = {"system_prompt": "Отвечай кратко.", "checkpointer": InMemorySaver()}
    agent = build(name, vendor.client(), [lookup, forecast], **options)
    greeting = [("assistant", "How can I help?")]
    for mode, opening in (("invoke", greeting), ("stream", [])):
        vendor.requests.clear()
        given = {"messages": [*opening, ("user", "What is the capital of Zorn?")]}
        out = ask(agent, mode, given, thread())

        assert "Velm" in answered(out)
        assert out["usage"]["input_tokens"] == TOKENS_IN * len(vendor.requests)
        assert out["usage"]["output_tokens"] == TOKENS_OUT * len(vendor.requests)
    assert runs == ["Zorn"] * 2


def test_it_streams_asynchronously(vendor):
    model = vendor.model()  # a client's connections belong to one event loop
    assert answered(ask(build("react", model, [make_tool()[0]]), "astream")) == "Velm"


@pytest.mark.parametrize("answer", ["Velm", "1 < 2 <"])
@on(*(kind for kind in VENDORS if kind is not Responses), Ollama)
def test_thinking_in_the_text_is_in_the_trace_and_not_in_the_stream(answer, vendor):
    vendor.script = [f"<thinking>Хм.</thinking>{answer}"]
    parts = list(
        build("react", vendor.client(), []).stream(QUESTION, stream_mode=["messages", "values"])
    )

    assert "".join(part[0].text for mode, part in parts if mode == "messages") == answer
    assert (parts[-1][1]["messages"][-1].text, parts[-1][1]["steps"][0]["thought"]) == (
        answer,
        "Хм.",
    )


def test_a_typed_reply_is_in_no_stream_of_events(vendor):
    agent = build("planner_executor", vendor.model(), [make_tool()[0]])

    async def roles():
        events = [event async for event in agent.astream_events(QUESTION)]
        return [e["metadata"].get("role") for e in events if e["event"] == "on_chat_model_stream"]

    assert "planner" not in asyncio.run(roles())


@pytest.mark.parametrize("name", [n for n in REASONING if n != "code_act"])  # code gets only text
def test_an_image_in_a_result_reaches_the_role_that_reads_it(name, vendor):
    image = {"type": "image", "base64": PIXEL, "mime_type": "image/png"}
    lookup, _ = make_tool(does=lambda topic: [{"type": "text", "text": FACT}, image])
    answered(ask(build(name, vendor.client(), [lookup])))

    reader = next(json.dumps(r) for r in vendor.requests if FACT in json.dumps(r))
    assert PIXEL[:40] in reader


def any_thread(random):
    """Its calls have another vendor's ids and no signature, and anyone may speak after anyone."""
    past = []
    for place in range(random.randrange(7)):
        if (role := random.choice(["user", "assistant", "system", "tool"])) != "tool":
            past.append((role, f"Слово {place}."))
            continue
        ids = [f"call_of_another_{place}_{n}" for n in range(random.randint(1, 2))]
        past.append(AIMessage("", tool_calls=[{"id": id, "name": "old", "args": {}} for id in ids]))
        past += [ToolMessage("Found.", tool_call_id=id, name="old") for id in ids]
    return {"messages": [*past, ("user", "And Zorn?")]}


@pytest.mark.parametrize("name", ["react", "planner_executor"])
def test_any_thread_is_accepted_once_the_order_is_learned(name, vendor):
    agent, random = build(name, vendor.client(), [make_tool()[0]]), Random(1)
    vendor.brain = {"answer": "Velm"} if name == "planner_executor" else "Velm"
    outs = [agent.invoke(any_thread(random)) for _ in range(12)]

    assert {out["messages"][-1].text for out in outs} == {"Velm"}
    assert sum(out["usage"]["model_calls"] for out in outs) <= len(outs) + 1
    vendor.faults.clear()


@pytest.mark.parametrize("protocol", ["native", "text"])
@pytest.mark.parametrize("found", [["Velm", "Уфа"], []])
def test_a_list_of_strings_reaches_the_model_as_a_list(found, protocol, vendor):
    seen = []
    vendor.script = [brain(), lambda request: seen.append(request["messages"]) or "Velm"]
    lookup, _ = make_tool(does=lambda topic: found)
    ask(build("react", vendor.client(), [lookup], protocol=protocol))
    texts = [(message["content"] or "").replace("'", '"') for message in seen[0]]
    assert any(json.dumps(found, ensure_ascii=False) in text for text in texts)


class Order(BaseModel):
    id: int | None = None
    lines: list[str] = []


class Problem(BaseModel):
    why: str


@every_reasoner
def test_a_union_response_format_gives_the_arm_that_was_meant(name, vendor):
    def plays(request):
        if "follows this schema" in json.dumps(request):
            return {"response": json.dumps({"why": "no such order"})}
        return brain()(request)

    vendor.brain = plays
    wanted = ToolStrategy(Order | Problem)
    out = ask(build(name, vendor.client(), [make_tool()[0]], response_format=wanted))
    answered(out)
    assert out["structured_response"] == Problem(why="no such order")


def test_a_plain_response_format_costs_react_no_further_call(vendor):
    class City(BaseModel):
        name: str

    vendor.brain = brain(answer='{"name": "Velm"}')
    out = ask(build("react", vendor.client(), [make_tool()[0]], response_format=City))
    assert (out["structured_response"], len(vendor.requests)) == (City(name="Velm"), 2)


@on(*(kind for kind in VENDORS if kind is not Mistral))  # its API has no refusal
@pytest.mark.parametrize(
    ("name", "mode"), [("react", "stream"), *((name, "invoke") for name in REASONING)]
)
def test_a_refusal_is_named_once_and_nothing_in_it_runs(name, mode, vendor):
    lookup, runs = make_tool("write")
    calls = [call("lookup", {"topic": "Zorn"})] if name in ("react", "reflection") else []
    vendor.brain = Reply(calls=calls, finish="refusal")
    out = ask(build(name, vendor.client(), [lookup]), mode)

    assert (out["status"], runs, len(vendor.requests)) == ("stopped", [], 1)
    assert out["reason"].startswith("the model refused")
    assert ("safety" if isinstance(vendor, Gemini) else REFUSED[:-1]) in out["reason"]
    assert out["usage"]["output_tokens"] == TOKENS_OUT


@whole_and_streamed
def test_a_cut_reply_is_asked_for_again(mode, vendor):
    vendor.script = [Reply("The capital is", finish="length")]
    out = ask(build("react", vendor.client(), [make_tool()[0]]), mode)
    assert out["messages"][-1].text == "Velm"


def test_no_reply_may_be_longer_than_the_turn_has_left(vendor):
    ask(build("react", vendor.client(), [make_tool()[0]], limits=Limits(tokens=4321)))
    for request, left in zip(vendor.requests, (4321, 4321 - TOKENS_IN - TOKENS_OUT), strict=True):
        assert f'okens": {left}' in json.dumps(request)


def test_an_overflow_shortens_the_result(vendor):
    vendor.script = [brain(), vendor.error(*vendor.OVERFLOW)]
    lookup, _ = make_tool(does=lambda topic: FACT + " And more." * 1500)
    assert ask(build("react", vendor.client(), [lookup]))["status"] == "answered"
    assert [len(json.dumps(request)) > 15_000 for request in vendor.requests[1:]] == [True, False]


def test_a_throttle_is_retried_by_one_layer_and_cuts_nothing(vendor):
    # Two tries in all. Some clients count the first, and some do not.
    retries = 2 if isinstance(vendor, Gemini | Mistral) else 1
    lookup, _ = make_tool(does=lambda topic: FACT + " And more." * 1500)
    vendor.script, vendor.brain = [brain()], vendor.error(*vendor.THROTTLE)
    with pytest.raises(ModelError, match=str(vendor.server_port)):
        ask(build("react", vendor.client(max_retries=retries), [lookup]))
    assert vendor.requests[1:] == [vendor.requests[1]] * 2


@every_reasoner
def test_a_lasting_error_is_sent_once_and_caught_as_the_clients_own(name, vendor):
    from botocore.exceptions import ClientError

    vendor.brain = vendor.error(403, "No access.")
    own = ClientError if isinstance(vendor, Bedrock) else ModelPermissionDeniedError
    with pytest.raises(own, match="No access") as caught:
        ask(build(name, vendor.client(), [make_tool()[0]]))
    assert (isinstance(caught.value, ModelError), len(vendor.requests)) == (True, 1)


@on(Anthropic)
def test_a_400_about_the_account_is_not_tried_in_other_forms(vendor):
    vendor.brain = vendor.error(400, "Your credit balance is too low to access the API.")
    with pytest.raises(ModelError, match="credit balance"):
        ask(build("planner_executor", vendor.client(), [make_tool()[0]]))
    assert len(vendor.requests) == 1
