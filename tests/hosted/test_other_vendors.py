"""What is particular to Gemini, Bedrock, Mistral and OpenAI, and to gateways in front of them."""

import json

import pytest
from langchain_core.exceptions import ModelRateLimitError
from langchain_core.tools import tool
from pydantic import BaseModel, Field

from archetypes.errors import InputError
from tests.support.agents import (
    ACTORS,
    REASONING,
    ask,
    brain,
    build,
    every_reasoner,
    make_tool,
    thread,
)
from tests.support.server import Raw, Reply, refusal
from tests.support.vendors import Bedrock, ChatCompletions, Gemini, Mistral, Responses, on
from tests.support.vendors.bedrock import as_stream
from tests.support.vendors.gemini import SIGNATURE
from tests.support.vendors.vendor import as_json


@tool
def track(code: str = Field(pattern="^[A-Z]{2}-[0-9]+$"), depot: str = "Ufa-7") -> str:
    """Track a parcel."""
    return "On its way."


@on(Gemini)
@pytest.mark.parametrize("name", ["planner_executor", "self_ask", "deep_research"])
def test_gemini_gets_the_whole_schema_of_a_decision(name, vendor):
    ask(build(name, vendor.client(), [make_tool()[0], track]))
    schemas = json.dumps([r["generationConfig"].get("responseJsonSchema") for r in vendor.requests])
    assert all(f'"{field}": {{' in schemas for field in ("topic", "code", "depot"))


@on(Gemini)
@pytest.mark.parametrize("name", ["react", "reflection"])
def test_an_actor_gets_its_own_thought_signature_back(name, vendor):
    ask(build(name, vendor.client(), [make_tool("write")[0]]))
    last = [request for request in vendor.requests if "tools" in request][-1]
    assert last["contents"][1]["parts"][0]["thoughtSignature"] == SIGNATURE


@on(Bedrock)
@pytest.mark.parametrize("name", ["react", "reflection"])
def test_an_actor_gets_its_encrypted_reasoning_back_and_no_other_role_does(name, vendor):
    thought = {"reasoningContent": {"redactedContent": "//79"}}  # bytes that are not text
    body = json.loads(vendor.render(brain()({"messages": [], "tools": [1]}), {"path": ""}).body)
    body["output"]["message"]["content"].insert(0, thought)
    vendor.script = [as_json(body)]
    assert ask(build(name, vendor.client(), [make_tool("write")[0]]))["status"] == "answered"
    assert vendor.sent.count(json.dumps(thought)) == 1


@on(Gemini)
def test_gemini_2_gets_a_response_format_as_a_tool(vendor):
    class City(BaseModel):
        city: str

    agent = build("react", vendor.client("gemini-2.5-pro"), [make_tool()[0]], response_format=City)
    assert ask(agent)["structured_response"] == City(city="Velm")


@on(Gemini)
@pytest.mark.parametrize("mode", ["invoke", "stream"])
def test_a_prompt_that_gemini_blocks_is_a_refusal(mode, vendor):
    body = json.dumps({"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}})
    vendor.brain = Raw(200, body if mode == "invoke" else f"data: {body}\n\n")
    out = ask(build("react", vendor.client(), []), mode)
    assert (out["reason"], len(vendor.requests)) == ("the model refused (prohibited_content)", 1)


@on(Bedrock)
@every_reasoner
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    "model", ["us.anthropic.claude-opus-5-5", "meta.llama3-3-70b-instruct-v1:0"]
)
def test_bedrock_models_that_take_no_forced_call(model, name, vendor):
    out = ask(build(name, vendor.client(model), [make_tool()[0]]))
    assert (out["status"], out["usage"]["model_calls"]) == ("answered", len(vendor.requests))
    assert "refused" not in str(out["steps"])


@on(Bedrock)
def test_a_throttle_inside_a_bedrock_stream_is_retried(vendor):
    vendor.script = [as_stream([("throttlingException", {"message": vendor.THROTTLE[1]})])]
    out = ask(build("react", vendor.client(), [make_tool()[0]]), "stream")
    assert (out["status"], vendor.requests[0]) == ("answered", vendor.requests[1])


@on(Mistral)
@pytest.mark.parametrize("mode", ["invoke", "stream"])
def test_mistrals_429_and_503_are_retried(mode, vendor):
    agent = build("react", vendor.client(), [make_tool()[0]])
    vendor.script = [vendor.error(*vendor.THROTTLE), vendor.error(503, "Busy.")]
    assert ask(agent, mode)["status"] == "answered"

    vendor.brain = vendor.error(*vendor.THROTTLE)
    with pytest.raises(ModelRateLimitError):
        ask(agent, mode)


@on(ChatCompletions)
def test_reasoning_that_is_counted_only_in_the_total_is_output(vendor):
    choice = {"message": {"role": "assistant", "content": "Hi."}, "finish_reason": "stop"}
    usage = {"prompt_tokens": 30, "completion_tokens": 2, "total_tokens": 532}
    vendor.script = [as_json({"choices": [choice], "usage": usage})]
    out = ask(build("react", vendor.client("grok-4"), []))
    assert (out["usage"]["output_tokens"], out["steps"][0]["tokens"]) == (502, 532)


@pytest.mark.parametrize("name", ["react", "planner_executor"])
def test_a_content_filter_is_a_refusal(name, server):
    server.brain = Reply("Here is how", finish="content_filter")
    out = ask(build(name, server.model(), [make_tool()[0]]))
    assert (out["reason"], len(server.requests)) == ("the model refused (content_filter)", 1)
    assert "Here is how" not in str(out)


@on(Responses)
@every_reasoner
def test_a_providers_own_tool_is_used_or_build_says_why_not(name, vendor):
    search = {"type": "web_search"}
    model = ChatCompletions.model(vendor, "gpt-5")  # this tool alone moves it to the other API
    if name not in ACTORS:
        with pytest.raises(InputError, match="web_search"):
            build(name, model, [search])
        return
    vendor.script = ["Velm"]
    assert ask(build(name, model, [search]), "stream")["status"] == "answered"
    assert [request["tools"][-1] for request in vendor.requests] == [search]


@every_reasoner
def test_the_model_sees_an_arguments_pattern_and_default(name, server):
    ask(build(name, server.model(), [make_tool()[0], track]))
    assert all(part in server.sent for part in ("^[A-Z]{2}-[0-9]+$", "Ufa-7"))


def roles(request):
    return "".join(message["role"][0] for message in request["messages"])


GATEWAYS = {
    "Unexpected role 'user' after role 'tool'": lambda r: "tu" in roles(r),
    "Bedrock doesn't support tool calling without `tools=` param specified.": (
        lambda r: "t" in roles(r) and "tools" not in r
    ),
}


@pytest.mark.parametrize("name", REASONING[1:])
@pytest.mark.parametrize("wording", GATEWAYS)
def test_a_gateways_rule_is_learned_once_for_all_threads(wording, name, server):
    breaks = GATEWAYS[wording]
    server.brain = lambda request: refusal(wording) if breaks(request) else brain()(request)
    agent = build(name, server.model(), [make_tool()[0]])
    assert ask(agent, config=thread("first"))["status"] == "answered"
    server.requests.clear()

    assert ask(agent, config=thread("second"))["status"] == "answered"
    assert not any(map(breaks, server.requests))
