"""What an error means is read from its own code and body, and a fix that it names is not hidden."""

import json

import pytest
from langchain_openai import ChatOpenAI

from archetypes import ModelError
from tests.support.agents import FACT, ask, brain, build, make_tool, thread
from tests.support.providers import Ollama, as_gemma_sees
from tests.support.server import KEY, Raw, Reply, call, refusal
from tests.support.vendors import Anthropic, Bedrock, ChatCompletions, Gemini, Responses, on
from tests.support.vendors.bedrock import as_stream
from tests.support.vendors.openai import USE_RESPONSES, BothApis
from tests.support.vendors.vendor import as_events, as_json

whole_and_streamed = pytest.mark.parametrize("mode", ["invoke", "stream"])
actor_and_typed = pytest.mark.parametrize("name", ["react", "planner_executor"])
PLAN = {"steps": [{"tool": "lookup", "args": {"topic": "Zorn"}}]}


def notes(out):
    return " ".join(step["thought"] for step in out["steps"] if step["kind"] == "note")


@on(BothApis)
@whole_and_streamed
@pytest.mark.parametrize("name", ["react", "reflection"])
def test_a_model_that_calls_tools_only_on_responses_is_sent_there(name, mode, vendor):
    lookup, runs = make_tool("write")
    agent = build(name, vendor.model("gpt-5.6", max_tokens=99), [lookup])
    for each in ("first", "second"):
        assert ask(agent, mode, config=thread(each))["messages"][-1].text == "Velm"

    assert (vendor.faults.pop(), runs) == (USE_RESPONSES, ["Zorn"] * 2)
    assert {request["path"] for request in vendor.requests[1:]} == {"/v1/responses"}
    assert "<tool_call>" not in vendor.sent


@on(ChatCompletions)
def test_if_the_plainer_request_fails_too_the_error_has_both_causes(vendor, monkeypatch):
    respond = vendor.respond
    missing = vendor.error(404, "No such route.")
    monkeypatch.setattr(vendor, "respond", lambda r: missing if "input" in r else respond(r))
    with pytest.raises(ModelError, match=r"No such route.*set reasoning_effort to"):
        ask(build("react", vendor.model("gpt-5.6"), [make_tool()[0]]))
    assert vendor.faults.pop() == USE_RESPONSES


def test_a_note_has_the_servers_own_words_and_no_key(server):
    server.script = [refusal(f"Tools need --enable-auto-tool-choice. Ключ: {KEY}"), "Velm"]
    said = notes(ask(build("react", server.model(), [make_tool()[0]])))
    assert ("--enable-auto-tool-choice. Ключ" in said, KEY in said) == (True, False)


@actor_and_typed
@pytest.mark.parametrize(
    "error",
    [
        {"message": "Only the default (1) value is supported.", "param": "temperature"},
        {"message": "`temperature` and `top_p` cannot both be specified for this model."},
        {"message": "Unsupported value: 'reasoning_effort' does not support 'minimal'."},
    ],
)
def test_a_setting_of_the_users_is_reported_at_once(name, error, server):
    server.brain = as_json({"error": error}, 400)
    with pytest.raises(ModelError, match=r"temperature|reasoning_effort"):
        ask(build(name, server.model(), [make_tool()[0]]))
    assert len(server.requests) == 1


@pytest.mark.parametrize("name", ["planner_executor", "self_ask", "deep_research"])
def test_a_role_on_ollama_sees_results_that_the_template_would_drop(name, started):
    ollama, seen = started(Ollama), []
    ollama.brain = lambda request: seen.append(request) or brain()(request)
    assert ask(build(name, ollama.model("gemma3"), [make_tool()[0]]))["status"] == "answered"
    assert all(m["role"] != "tool" for request in ollama.requests for m in request["messages"])
    assert FACT in str(seen)


@pytest.mark.parametrize("roles", ["one model", "a model each"])
def test_so_does_one_that_reaches_ollama_by_openais_client(roles, server):
    def gemma(request):
        seen.append(as_gemma_sees(request))
        said = brain()(seen[-1])
        message = {
            "role": "assistant",
            "content": said if isinstance(said, str) else json.dumps(said),
        }
        choices = [{"message": message, "finish_reason": "stop"}]
        return as_json({"choices": choices, "system_fingerprint": "fp_ollama"})

    seen, server.brain = [], gemma
    own = {"writer": ChatOpenAI(model="gemma3", base_url=server.url, api_key=KEY)}
    options = {"roles": own} if roles == "a model each" else {}
    ask(build("planner_executor", server.model(), [make_tool()[0]], **options))
    assert FACT in str(seen[-1])


def busy(vendor, body):
    """An error inside a 200, or as a stream's first event."""
    is_named = isinstance(vendor, Anthropic)
    return lambda _: (
        as_events([body], is_named) if vendor.requests[-1].get("stream") else as_json(body)
    )


@actor_and_typed
@whole_and_streamed
@pytest.mark.parametrize(
    ("vendor", "body"),
    [
        (ChatCompletions, {"error": {"code": 429, "message": "Занято"}}),
        (ChatCompletions, {"error": {"code": "502", "message": "Занято: not supported now"}}),
        (ChatCompletions, {"error": {"type": "overloaded_error", "message": "Занято"}}),
        (Anthropic, {"type": "error", "error": {"type": "overloaded_error", "message": "Занято"}}),
        (Anthropic, {"type": "error", "error": {"type": "rate_limit_error", "message": "Занято"}}),
    ],
    indirect=["vendor"],
)
def test_a_passing_fault_inside_a_200_is_retried_with_its_cause(name, mode, vendor, body, no_wait):
    agent = build(name, vendor.client(max_retries=1), [make_tool()[0]])
    vendor.script = [busy(vendor, body)]
    assert ask(agent, mode)["status"] == "answered"
    assert vendor.requests[0] == vendor.requests[1]

    vendor.brain, vendor.requests = busy(vendor, body), []
    with pytest.raises(ModelError, match="Занято"):
        ask(agent, mode)
    assert len(vendor.requests) == 2


@pytest.fixture
def no_wait(monkeypatch):
    monkeypatch.setattr("archetypes.models.servers._LONGEST_WAIT", 0)


@on(Responses)
def test_so_is_a_response_that_failed(vendor, no_wait):
    error = {"code": "rate_limit_exceeded", "message": "Busy."}
    vendor.script = [as_json({"status": "failed", "error": error, "output": []})]
    assert ask(build("react", vendor.client(), [make_tool()[0]]))["status"] == "answered"


@actor_and_typed
@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"error": {"code": 402, "message": "Add credits."}}, "Add credits"),
        ({"choices": [{"error": {"code": 401, "message": "Bad key."}}]}, "Bad key"),
        ({"choices": None}, "no choices"),
    ],
)
def test_a_lasting_fault_inside_a_200_is_named_and_sent_once(name, body, cause, server):
    server.brain = as_json(body)
    with pytest.raises(ModelError, match=cause):
        ask(build(name, server.model(), [make_tool()[0]]))
    assert len(server.requests) == 1


@on(Anthropic)
@pytest.mark.parametrize(
    "calls",
    [
        [("lookup", {"topic": "Zorn", "answer": "Varn"})],
        [("Plan", {"answer": "Varn"}), ("lookup", {"topic": "Zorn"})],
        [("Plan", PLAN), ("Plan", {"answer": "Varn"})],
    ],
)
def test_a_typed_role_is_told_to_make_its_own_call_once(calls, vendor):
    lookup, runs = make_tool()
    vendor.script = [Reply(calls=[call(*each) for each in calls])]
    out = ask(build("planner_executor", vendor.client("claude-opus-5-5"), [lookup]))
    assert (out["messages"][-1].text, runs) == ("Velm", ["Zorn"])
    assert "Call Plan once" in str(vendor.requests[1]["messages"][-1])


def test_of_two_decisions_in_a_text_neither_is_dropped(server):
    server.script = [f'{json.dumps(PLAN)}\n{{"answer": "Varn"}}']
    out = ask(build("planner_executor", server.model(), [make_tool()[0]]))
    assert (out["messages"][-1].text, out["steps"][0]["ok"]) == ("Velm", False)


STATES = "The specified schema produces a constraint that has too many states for serving."


@pytest.mark.parametrize(
    ("vendor", "name", "field", "status", "message"),
    [
        (ChatCompletions, "react", "tools", 404, "No endpoints found that support tool use."),
        (Gemini, "planner_executor", "responseJsonSchema", 400, STATES),
    ],
    indirect=["vendor"],
)
def test_a_refused_feature_is_learned_at_once(vendor, name, field, status, message):
    def has_it():
        return f'"{field}"' in json.dumps(vendor.requests[-1])

    vendor.brain = lambda request: vendor.error(status, message) if has_it() else brain()(request)
    agent = build(name, vendor.client(), [make_tool()[0]])
    for each in ("first", "second"):
        assert ask(agent, config=thread(each))["status"] == "answered"
    assert vendor.sent.count(f'"{field}"') == 1


def test_another_404_is_no_refusal(server):
    server.brain = refusal("No endpoints found matching your data policy.", 404)
    with pytest.raises(ModelError, match="data policy"):
        ask(build("react", server.model(), [make_tool()[0]]))
    assert len(server.requests) == 1


@on(Gemini)
@whole_and_streamed
@pytest.mark.parametrize(
    ("ending", "status"),
    [
        *((each, "answered") for each in ("OTHER", "UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS")),
        *((each, "stopped") for each in ("SPII", "MODEL_ARMOR")),
    ],
)
def test_a_reply_that_gemini_ends_early_is_never_the_answer(ending, status, mode, vendor):
    vendor.script = [Reply("The capital is", finish=ending)]
    out = ask(build("react", vendor.client(), [make_tool()[0]]), mode)
    assert (out["status"], "The capital is" in out["messages"][-1].text) == (status, False)


def test_an_ending_that_langchain_does_not_know_is_no_fault(server):
    server.script = [Reply("Velm", finish="eos")]
    assert ask(build("react", server.model(), []))["messages"][-1].text == "Velm"


@on(Bedrock)
@whole_and_streamed
def test_novas_invalid_call_is_asked_for_again(mode, vendor):
    said = {"message": "Model produced invalid sequence as part of ToolUse."}
    whole = Raw(424, json.dumps(said), {"x-amzn-errortype": "ModelErrorException"})
    vendor.script = [
        whole if mode == "invoke" else as_stream([("modelStreamErrorException", said)])
    ]
    out = ask(build("react", vendor.client(), [make_tool()[0]]), mode)
    assert (out["status"], "could not read" in out["steps"][0]["result"]) == ("answered", True)


@actor_and_typed
@pytest.mark.parametrize(
    ("status", "error"),
    [
        (400, {"message": "The response was filtered", "code": "content_filter"}),
        (400, {"message": "Invalid prompt: your prompt was flagged.", "code": "invalid_prompt"}),
        (403, {"message": "It requires moderation. Your input was flagged.", "code": 403}),
        (400, {"message": "Output blocked by content filtering policy"}),
    ],
)
def test_a_filtered_prompt_stops_the_turn_at_once(name, status, error, server):
    server.brain = as_json({"error": error}, status)
    out = ask(build(name, server.model(), [make_tool()[0]]))
    assert (out["reason"], len(server.requests)) == ("the model refused (content_filter)", 1)
