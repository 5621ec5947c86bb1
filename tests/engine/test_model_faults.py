"""A model or a server that misbehaves."""

import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from langchain_core.tools import StructuredTool, tool

from archetypes import Limits, ModelError
from tests.support.agents import (
    FACT,
    QUESTION,
    REASONING,
    ask,
    brain,
    build,
    every_mode,
    every_reasoner,
    make_tool,
    tool_steps,
)
from tests.support.server import Raw, Reply, call, refusal

ZORN = {"topic": "Zorn"}
WRITTEN = json.dumps({"name": "lookup", "arguments": ZORN})


def with_arguments(arguments):
    made = call("lookup", "")
    made["function"]["arguments"] = arguments
    return Reply(calls=[made])


@every_mode
@pytest.mark.parametrize(
    "reply",
    [
        with_arguments(ZORN),
        with_arguments(json.dumps(json.dumps(ZORN))),
        Reply(calls=[call("functions.LookUp", {"Topic": "Zorn"})]),
        Reply(calls=[call("lookup", ZORN, id=None)]),
        Reply(calls=[call("lookup", ZORN, id="")]),
        Reply(calls=[call("lookup", ZORN), call("lookup", ZORN)]),
        Reply(calls=[call("lookup", ZORN)], finish="stop"),
        Reply(f"One moment. <tool_call>{WRITTEN}</tool_call>"),
        Reply(f"<think>Hm.</think><tool_call>\n{WRITTEN}"),
        Reply(f"[TOOL_CALLS] [{WRITTEN}]"),
        Reply('[TOOL_CALLS]lookup[ARGS]{"topic": "Zorn"}'),
        Reply('<|python_tag|>{"name": "lookup", "parameters": {"topic": "Zorn"}}'),
        Reply("<tool_call><function=lookup><parameter=topic>\nZorn\n</parameter></function>"),
        Reply("<tool_call>lookup\n<arg_key>topic</arg_key><arg_value>Zorn</arg_value></tool_call>"),
        Reply(f"[TOOL_REQUEST]{WRITTEN}[END_TOOL_REQUEST]<|im_end|>"),
        Reply('<|python_tag|>[lookup(topic="Zorn")]'),
        Reply('<｜tool▁calls▁begin｜>function<｜tool▁sep｜>lookup\n```json\n{"topic": "Zorn"}```'),
        Reply(
            "<|channel|>analysis<|message|>Hm.<|end|><|channel|>commentary to=functions.lookup "
            '<|constrain|>json<|message|>{"topic": "Zorn"}'
        ),
    ],
)
def test_a_call_with_one_reading_runs_once(mode, reply, server):
    lookup, runs = make_tool("write")
    server.script = [reply]
    out = ask(build("react", server.model(), [lookup]), mode)
    assert (runs, out["messages"][-1].text, len(server.requests)) == (["Zorn"], "Velm", 2)


@every_mode
@pytest.mark.parametrize(
    "reply",
    [
        with_arguments("{'topic': 1, b: 2"),
        with_arguments('{"topic": "Do not sel'),
        with_arguments("[1, 2]"),
        Reply(calls=[call("lookup", '{"topic": "Do not sel')], finish=None),
        Reply(calls=[call("lookup", {"topic": "Do not"})], finish="length"),
        Reply('<tool_call>{"name": "lookup", "arguments": {"topic": "Do not sel'),
        Reply('```json\n{"name": "lookup", "arguments": {"topic": "an example"}}\n```'),
        Reply('[lookup(topic="an example")]'),
        with_arguments(r'{"topic": "\ud83d"}'),
        Reply("Let me check.", finish="tool_calls"),
        Reply("<function=lookup><parameter=topic>Do not sel"),
        refusal("error parsing tool call: raw='{\"topic'", 400),
    ],
)
def test_nothing_runs_on_a_guess(mode, reply, server):
    lookup, runs = make_tool("write")
    server.script = [reply]
    out = ask(build("react", server.model(), [lookup]), mode)
    assert (runs, out["messages"][-1].text) == (["Zorn"], "Velm")


def test_a_read_written_as_bare_json_runs_and_an_example_of_a_write_is_an_answer(server):
    lookup, runs = make_tool("read")
    server.script = [f"```json\n{WRITTEN}\n```"]
    ask(build("react", server.model(), [lookup]))
    assert runs == ["Zorn"]

    lookup, runs = make_tool("write")
    server.script = [f"A call looks like this: {WRITTEN}"] * 2
    out = ask(build("react", server.model(), [lookup]))
    assert (runs, out["status"]) == ([], "answered")


@pytest.mark.parametrize("index", [0, None])
def test_streamed_calls_that_share_an_index_stay_apart(index, server):
    lookup, runs = make_tool()
    made = [call("lookup", {"topic": topic}) | {"index": index} for topic in "ab"]
    choices = [{"delta": {"tool_calls": [one]}} for one in made] + [{"finish_reason": "stop"}]
    events = "".join(f"data: {json.dumps({'choices': [choice]})}\n\n" for choice in choices)
    server.script = [Raw(200, events, {"content-type": "text/event-stream"})]
    ask(build("react", server.model(), [lookup]), "stream")
    assert sorted(runs) == ["a", "b"]


@pytest.mark.parametrize("answer", ["Velm", "1 < 2 [ok] <"])
def test_the_token_stream_shows_neither_thinking_nor_a_written_call(answer, server):
    server.script = [f"<think>Hm.</think><tool_call>{WRITTEN}", f"[THINK]So.[/THINK]\n{answer}"]
    agent = build("react", server.model(), [make_tool()[0]])
    shown = [message for message, _ in agent.stream(QUESTION, stream_mode="messages")]
    assert "".join(message.text for message in shown if message.type != "tool") == answer


def test_a_reused_call_id_gets_a_new_one(server):
    lookup, runs = make_tool()
    server.script = [
        Reply(calls=[call("lookup", {"topic": t}, id="0") for t in ts]) for ts in ("ab", "c")
    ]
    ask(build("react", server.model(), [lookup]))
    assert sorted(runs) == ["a", "b", "c"]


def test_arguments_are_mended_where_they_have_one_reading(server):
    @tool
    def book(room: str, nights: int, guests: list[str], late: bool = False) -> list:
        """Book a room."""
        return [room, nights, guests, late]

    given = {"room": 7, "nights": "2", "guests": "Ада", "late": None}
    server.script = [Reply(calls=[call("book", given)])]
    out = ask(build("react", server.model(), [book]))
    assert json.loads(tool_steps(out)[0]["result"]) == ["7", 2, ["Ада"], False]


@every_reasoner
@pytest.mark.parametrize("json_schema", [False, True])
def test_the_model_is_told_which_argument_to_mend(name, json_schema, server):
    lookup, runs = make_tool()
    if json_schema:
        schema = lookup.tool_call_schema.model_json_schema()
        lookup = StructuredTool(name="lookup", description="", args_schema=schema, func=lookup.func)
        lookup.metadata = {"effect": "read"}
    server.script = [brain(args={})]
    if name in ("react", "reflection"):
        server.script.append(Reply(calls=[call("lookup", ZORN)]))
    if name == "code_act":
        server.script.append(Reply(calls=[call("run_python", {"code": "await lookup('Zorn')"})]))
    out = ask(build(name, server.model(), [lookup]))

    assert (runs, out["status"]) == (["Zorn"], "answered")
    assert "topic" in server.requests[1]["messages"][-1]["content"].rpartition("JSON")[2]


@every_reasoner
@every_mode
def test_thinking_is_kept_in_the_trace_only(name, mode, server):
    def thinks(request):
        reply = brain()(request)
        reply = json.dumps(reply) if isinstance(reply, dict) else reply
        return f'<think>Mull {{"x": 1}}.</think>\n{reply}' if isinstance(reply, str) else reply

    server.brain = thinks
    out = ask(build(name, server.model(), [make_tool()[0]]), mode)

    assert out["messages"][-1].text == "Velm"
    assert "Mull" not in f"{out['messages']} {server.sent}"
    assert "Mull" in [step for step in out["steps"] if step["kind"] == "model"][-1]["thought"]


@every_reasoner
@every_mode
@pytest.mark.parametrize(
    "reply", [Reply(""), Reply("The capital is", finish="length"), Reply("<think>And so")]
)
def test_an_unusable_reply_is_asked_for_again_and_then_stops(name, mode, reply, server):
    agent = build(name, server.model(), [make_tool()[0]])
    server.script = [reply]
    assert ask(agent, mode)["status"] == "answered"

    server.brain, server.requests = reply, []
    out = ask(agent, mode)
    assert (out["status"], len(server.requests)) == ("stopped", 3)
    assert out["usage"]["output_tokens"] == 30


@pytest.mark.parametrize("name", ["planner_executor", "self_ask", "deep_research"])
def test_prose_in_place_of_a_decision_stops(name, server):
    server.brain = "I think it is Velm."
    out = ask(build(name, server.model(), [make_tool()[0]]))
    assert (out["status"], len(server.requests)) == ("stopped", 3)


@every_reasoner
@every_mode
@pytest.mark.parametrize("fault", [refusal("Slow down.", 429), refusal("Oops.", 500)])
def test_a_passing_fault_is_retried_in_one_layer(name, mode, fault, server):
    agent = build(name, server.model(), [make_tool()[0]])
    server.script = [fault, fault]
    assert ask(agent, mode)["status"] == "answered"

    server.brain, server.requests = fault, []
    with pytest.raises(ModelError):
        ask(agent, mode)
    assert len(server.requests) == 3


@every_reasoner
@every_mode
@pytest.mark.parametrize(
    "reply",
    [
        Raw(200, "<html>Sign in</html>", {"content-type": "text/html"}),
        Raw(200, '{"object": "error"}'),
        Raw(200, '{"choices": []}'),
        Raw(0),
        refusal("Bad request."),
    ],
)
def test_what_is_no_reply_at_all_raises(name, mode, reply, server):
    server.brain = reply
    with pytest.raises(ModelError, match=server.url):
        ask(build(name, server.model(max_retries=0), [make_tool()[0]]), mode)


@every_reasoner
@pytest.mark.parametrize(
    "wording",
    [
        "This model's maximum context length is 8192 tokens. However, you requested 9000 tokens.",
        "the request exceeds the available context size, try increasing it",
        "The decoder prompt (length 9000) is longer than the maximum model length of 8192.",
    ],
)
def test_an_overflow_shortens_results_or_stops(name, wording, server):
    def small_context(request):
        return refusal(wording) if len(json.dumps(request["messages"])) > 7000 else brain()(request)

    server.brain = small_context
    lookup, _ = make_tool(does=lambda topic: FACT + " And more." * 1500)
    agent = build(name, server.model(), [lookup])

    assert ask(agent)["status"] == "answered"
    out = agent.invoke({"messages": [("user", "Why? " * 2000)]})
    assert (out["status"], "context" in out["reason"]) == ("stopped", True)


@pytest.mark.parametrize(
    "wording",
    [
        "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 4096. Given: 5000",
        "The input token count (34000) exceeds the maximum number of tokens allowed (32768).",
        "Please reduce the length of the messages or completion.",
        "max_tokens must be at least 1, got -160.",
        "Range of input length should be [1, 30720]",
        "Invalid request: Your request exceeded model token limit: 8192",
    ],
)
def test_each_vendors_overflow_shortens_results(wording, server):
    server.script = [brain(), refusal(wording)]
    lookup, _ = make_tool(does=lambda topic: FACT + " And more." * 1500)
    out = ask(build("react", server.model(), [lookup]))
    assert len(server.requests[2]["messages"][-1]["content"]) < 5000
    assert "shortened" in " ".join(notes(out))


def notes(out):
    return [step["thought"] for step in out["steps"] if step["kind"] == "note"]


def test_a_refusal_that_names_nothing_is_remembered_only_when_it_recurs(server):
    agent = build("react", server.model(), [make_tool()[0]])
    hiccup = [refusal("Upstream hiccup"), "Hello."]
    offered = []
    for script in (hiccup, ["Hello."], hiccup, hiccup, ["Hello."]):
        server.script, server.requests = list(script), []
        assert ("`tools`" in " ".join(notes(ask(agent)))) == (script is hiccup)
        offered.append("tools" in server.requests[0])
    assert offered == [True, True, True, True, False]


@pytest.mark.parametrize(
    "usage", [{}, {"prompt_tokens": None}, {"prompt_tokens": 0}, {"prompt_tokens": 5}]
)
def test_missing_counts_are_unknown(usage, server):
    choice = {"message": {"role": "assistant", "content": "Hi."}, "finish_reason": "stop"}
    server.script = [Raw(200, json.dumps({"choices": [choice], "usage": usage}))]
    out = ask(build("react", server.model(), []))
    assert (out["usage"]["output_tokens"], out["steps"][0]["tokens"]) == (None, None)


@pytest.mark.parametrize("mode", ["invoke", "stream"])
def test_half_a_character_does_not_spoil_the_thread(mode, server):
    server.script = [Reply("So \ud83d", calls=[call("lookup", ZORN)])]
    out = ask(build("react", server.model(), [make_tool()[0]]), mode)
    assert (out["messages"][1].text, out["status"]) == ("So \ufffd", "answered")


def _roles(request):
    return [message["role"] for message in request["messages"]]


REFUSALS = {
    "'response_format.type' must be 'text'": lambda r: "response_format" in r,
    "Unsupported parameter": lambda r: "response_format" in r or "tool_choice" in r,
    "test does not support tools": lambda r: "tools" in r or "response_format" in r,
    "System role not supported": lambda r: "system" in _roles(r),
    "Conversation roles must alternate": lambda r: "tool" in _roles(r),
    "Unknown field: stream_options": lambda r: "stream_options" in r,
    "Use max_completion_tokens, not max_tokens": lambda r: "max_tokens" in r,
}


@every_reasoner
@pytest.mark.parametrize("mode", ["invoke", "astream"])
@pytest.mark.parametrize("wording", REFUSALS)
def test_a_refused_feature_falls_back_and_is_remembered(name, mode, wording, server):
    refuses = REFUSALS[wording]

    def picky(request):
        if refuses(request):
            return refusal(wording)
        text = json.dumps(request["messages"])
        if "To call a tool" in text and "Observation:" not in text:
            code = json.dumps({"name": "run_python", "arguments": {"code": "await lookup('Zorn')"}})
            return f"<tool_call>{code if name == 'code_act' else WRITTEN}</tool_call>"
        return brain()(request)

    server.brain = picky
    lookup, runs = make_tool()
    agent = build(name, server.model(max_tokens=99), [lookup], system_prompt="Be brief.")
    # These two do not name the schema, so its refusal must recur to be remembered.
    to_learn = 2 if wording in ("Unsupported parameter", "test does not support tools") else 1
    for _ in range(to_learn):
        assert ask(agent, mode)["status"] == "answered"
    server.requests.clear()

    assert ask(agent, mode)["status"] == "answered"
    assert not any(map(refuses, server.requests))
    assert runs == ["Zorn"] * (to_learn + 1)
    assert all("Be brief." in json.dumps(request) for request in server.requests)


@every_reasoner
def test_the_output_cap_reaches_a_server_that_reads_only_max_tokens(name, server):
    ask(build(name, server.model(max_tokens=77), [make_tool()[0]]))
    assert {request["max_tokens"] for request in server.requests} == {77}


FAULTS = [
    Reply(""),
    Reply("Half a", finish="length"),
    Reply("Some prose."),
    Reply("{}"),
    with_arguments('{"topic": "Zo'),
    Reply(calls=[call("lookup", ZORN, id="same")] * 2),
    Reply(calls=[call("nothing", {}, id=None)]),
    Reply(f"<tool_call>{WRITTEN}</tool_call>"),
    Reply("Cut sh", finish=None),
    refusal("Busy.", 429),
    refusal("maximum context length exceeded"),
    refusal("Unsupported."),
    *[brain()] * 8,
]


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    name=st.sampled_from(REASONING),
    mode=st.sampled_from(["invoke", "ainvoke", "stream"]),
    script=st.lists(st.sampled_from(FAULTS), max_size=12),
    model_calls=st.integers(1, 12),
)
def test_any_mix_of_faults_ends_honestly_within_the_limits(name, mode, script, model_calls, server):
    lookup, runs = make_tool("write")
    server.script, server.requests = list(script), []
    limits = Limits(model_calls=model_calls)
    agent = build(name, server.model(max_retries=0), [lookup], limits=limits)
    try:
        out = ask(agent, mode)
    except ModelError:
        assert any(isinstance(fault, Raw) for fault in script)
    else:
        answer = out["messages"][-1].text
        assert out["usage"]["model_calls"] == len(server.requests)
        assert (out["status"] == "answered") == (out["reason"] is None)
        assert (out["status"] == "stopped") == answer.startswith("Stopped")
        assert answer not in ("", "Half a")
    assert len(server.requests) <= model_calls
    assert runs in ([], ["Zorn"])
    assert server.faults == []
