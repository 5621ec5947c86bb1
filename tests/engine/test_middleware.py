"""Stock and custom middleware, in every archetype."""

import json

import pytest
from langchain.agents.middleware import (
    AgentMiddleware,
    HumanInTheLoopMiddleware,
    LLMToolSelectorMiddleware,
    ModelCallLimitMiddleware,
    ModelFallbackMiddleware,
    ModelRetryMiddleware,
    PIIMiddleware,
    SummarizationMiddleware,
    ToolCallLimitMiddleware,
    ToolRetryMiddleware,
    after_agent,
    before_agent,
    before_model,
    dynamic_prompt,
    wrap_model_call,
)
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from archetypes import ModelError
from archetypes.models import ScriptedModel
from tests.support.agents import (
    FACT,
    action,
    ask,
    brain,
    build,
    every_agent,
    every_archetype,
    every_reasoner,
    make_tool,
    sync_and_async,
    thread,
    tool_steps,
)
from tests.support.server import Reply, Server, call, refusal


class Counter(AgentMiddleware):
    def __init__(self):
        self.seen = []

    def before_agent(self, state, runtime):
        self.seen.append("before_agent")

    def before_model(self, state, runtime):
        self.seen.append("before_model")

    def after_model(self, state, runtime):
        self.seen.append("after_model")

    def after_agent(self, state, runtime):
        self.seen.append("after_agent")


@every_reasoner
@sync_and_async
def test_agent_hooks_run_once_and_model_hooks_once_a_call(name, mode, server):
    counter = Counter()
    ask(build(name, server.model(), [make_tool()[0]], middleware=[counter]), mode)

    assert (counter.seen[0], counter.seen[-1]) == ("before_agent", "after_agent")
    assert counter.seen.count("before_agent") == counter.seen.count("after_agent") == 1
    # It also screens the results that code is given.
    assert counter.seen.count("before_model") == len(server.requests) + (name == "code_act")
    # These write their batch of calls a node after the reply, and it is reviewed as well.
    # So is a report.
    extra = {"planner_executor": 1, "self_ask": 2, "deep_research": 3, "code_act": 1}.get(name, 0)
    assert counter.seen.count("after_model") == len(server.requests) + extra


@every_agent
@sync_and_async
@pytest.mark.parametrize("interrupt_mode", ["batched", "per_call"])
@pytest.mark.parametrize(
    ("decision", "ran"),
    [
        ({"type": "approve"}, ["Zorn"]),
        ({"type": "edit", "edited_action": {"name": "lookup", "args": {"topic": "X"}}}, ["X"]),
        ({"type": "reject", "message": "Not today."}, []),
    ],
    ids=["approve", "edit", "reject"],
)
def test_approval(name, mode, interrupt_mode, decision, ran, server):
    lookup, runs = make_tool("write")
    approval = HumanInTheLoopMiddleware({"lookup": True}, interrupt_mode=interrupt_mode)
    agent = build(
        name, server.model(), [lookup], middleware=[approval], checkpointer=InMemorySaver()
    )

    assert len(ask(agent, mode, config=thread())["__interrupt__"]) == 1
    assert runs == []
    resume = {"decisions": [decision]} if interrupt_mode == "batched" else decision
    out = ask(agent, mode, Command(resume=resume), thread())

    assert "__interrupt__" not in out
    assert runs == ran
    [step] = tool_steps(out)
    assert step["problem"] == (None if ran else "rejected")
    assert [step["call"]["args"]["topic"]] == (ran or ["Zorn"])
    assert out["usage"]["model_calls"] == len(server.requests)
    assert len({json.dumps(request) for request in server.requests}) == len(server.requests)


@every_reasoner
def test_a_rejected_call_is_not_put_to_the_user_again(name, server):
    def stubborn(request):
        forgetful = json.dumps(request["messages"]).replace("Observation:", "")
        forgetful = forgetful.replace("A step failed", "").replace('"tool", ', '"user", ')
        return brain()(request | {"messages": [*json.loads(forgetful), {"role": "user"}]})

    server.brain = stubborn
    lookup, runs = make_tool("write")
    approval = HumanInTheLoopMiddleware({"lookup": True})
    agent = build(
        name, server.model(), [lookup], middleware=[approval], checkpointer=InMemorySaver()
    )
    ask(agent, config=thread())
    out = agent.invoke(Command(resume={"decisions": [{"type": "reject"}]}), thread())

    assert "__interrupt__" not in out
    assert runs == []
    assert out["status"] in ("stopped", "unanswered")


@every_archetype
@pytest.mark.parametrize("own", [[], [HumanInTheLoopMiddleware({"other": True})]])
@pytest.mark.parametrize("effect", ["read", "write", "irreversible", None])
def test_approve_writes_asks_before_all_but_reads(name, own, effect, server):
    lookup, runs = make_tool(effect)
    options = {"approve_writes": True, "middleware": own, "checkpointer": InMemorySaver()}
    out = ask(build(name, server.model(), [lookup], **options), config=thread())
    assert ("__interrupt__" in out) == (runs == []) == (effect != "read")


def test_parallel_steps_are_decided_one_by_one_and_a_rejection_changes_the_plan():
    lookup, runs = make_tool()
    plans = [{"steps": [action("lookup", topic=t) for t in topics]} for topics in ("ab", "b", "c")]
    model = ScriptedModel(replies=[*plans, {"answer": "Done."}])
    approval = HumanInTheLoopMiddleware({"lookup": True})
    options = {"middleware": [approval], "checkpointer": InMemorySaver()}
    agent = build("planner_executor", model, [lookup], **options)
    ask(agent, config=thread())
    for verdicts in (["approve", "reject"], ["approve"]):
        out = agent.invoke(Command(resume={"decisions": [{"type": v} for v in verdicts]}), thread())

    assert (runs, out["status"]) == (["a", "c"], "answered")
    assert "do not propose it again" in model.requests[2][-1].text


@every_archetype
def test_a_new_message_goes_on_past_a_call_that_was_never_approved(name, server):
    lookup, runs = make_tool("write")
    approval = HumanInTheLoopMiddleware({"lookup": True})
    agent = build(
        name, server.model(), [lookup], middleware=[approval], checkpointer=InMemorySaver()
    )
    ask(agent, config=thread())
    out = agent.invoke({"messages": [("user", "Never mind.")]}, thread())

    assert [message.type for message in out["messages"][:4]] == ["human", "ai", "tool", "human"]
    assert runs == []


@every_archetype
@sync_and_async
def test_redaction_covers_prompts_plans_traces_and_reflex_input(name, mode, server):
    lookup, runs = make_tool(does=lambda topic: f"{FACT} Write to mayor@velm.example.")
    redact = PIIMiddleware("email", apply_to_tool_results=True)
    agent = build(
        name,
        server.model(),
        [lookup],
        rule_args={},
        middleware=[redact],
        checkpointer=InMemorySaver(),
    )
    out = ask(agent, mode, {"messages": [("user", "I am ada@mail.example. Capital?")]}, thread())

    everything = f"{out} {agent.get_state(thread()).values} {server.sent} {runs}"
    assert out["status"] == "answered"
    assert "REDACTED_EMAIL" in everything
    assert "ada@" not in everything
    assert "mayor@" not in everything


@every_reasoner
def test_a_dynamic_prompt_reaches_every_call_and_is_not_stored(name, server):
    @dynamic_prompt
    def schema_prompt(request):
        return "Table: tasks(id, text)."

    out = ask(build(name, server.model(), [make_tool()[0]], middleware=[schema_prompt]))
    assert out["status"] == "answered"
    assert all("Table: tasks" in request["messages"][0]["content"] for request in server.requests)
    assert "Table: tasks" not in str(out)


@every_reasoner
def test_a_tool_that_middleware_withholds_is_neither_shown_nor_run(name, server):
    @wrap_model_call
    def reads_only(request, handler):
        return handler(request.override(tools=[t for t in request.tools if t.name != "erase"]))

    erase, runs = make_tool("write", name="erase")
    server.brain = brain("erase")
    out = ask(build(name, server.model(), [make_tool()[0], erase], middleware=[reads_only]))

    assert (out["status"], runs) == ("answered" if name == "code_act" else "stopped", [])
    assert "erase" not in json.dumps(server.requests[0])


@every_archetype
def test_guardrails_before_and_after(name, server):
    @before_agent(can_jump_to=["end"])
    def refuse(state, runtime):
        if "bomb" in state["messages"][-1].text:
            return {"messages": [AIMessage("I cannot help.")], "jump_to": "end"}
        return None

    @after_agent
    def shout(state, runtime):
        last = state["messages"][-1]
        return {"messages": [last.model_copy(update={"content": last.text.upper()})]}

    agent = build(name, server.model(), [make_tool()[0]], middleware=[refuse, shout])
    out = agent.invoke({"messages": [("user", "A bomb?")]})

    assert (out["messages"][-1].text, server.requests) == ("I CANNOT HELP.", [])
    assert (out["status"], out["reason"]) == ("stopped", "ended by refuse")
    assert "VELM" in ask(agent)["messages"][-1].text


@every_reasoner
@pytest.mark.parametrize("allowed", [1, 2])
def test_the_stock_model_call_limit_is_exact(name, allowed, server):
    limit = ModelCallLimitMiddleware(run_limit=allowed)
    out = ask(build(name, server.model(), [make_tool()[0]], middleware=[limit]))

    assert len(server.requests) == allowed
    enough = allowed == 2 and name in ("react", "planner_executor", "self_ask", "code_act")
    assert out["status"] == ("answered" if enough else "stopped")


@every_archetype
def test_the_stock_tool_call_limit_holds_across_a_thread(name, server):
    lookup, runs = make_tool()
    limit = ToolCallLimitMiddleware(thread_limit=1)
    agent = build(name, server.model(), [lookup], middleware=[limit], checkpointer=InMemorySaver())
    ask(agent, config=thread())
    out = ask(agent, config=thread())

    assert runs == ["Zorn"]
    assert "limit" in tool_steps(out)[0]["result"]


@every_reasoner
@sync_and_async
def test_model_retry_never_turns_a_failure_into_the_answer(name, mode, server):
    server.brain = refusal("The disk is full.", 500)
    retry = ModelRetryMiddleware(max_retries=1, initial_delay=0)
    with pytest.raises(ModelError, match="disk is full"):
        ask(build(name, server.model(max_retries=0), [make_tool()[0]], middleware=[retry]), mode)
    assert len(server.requests) == 2


@every_reasoner
def test_model_fallback(name, server):
    down = Server()
    down.brain = refusal("No.", 503)
    fallback = ModelFallbackMiddleware(server.model())
    agent = build(name, down.model(max_retries=0), [make_tool()[0]], middleware=[fallback])
    out = ask(agent)
    down.close()
    assert (out["status"], out["messages"][-1].text) == ("answered", "Velm")


@every_archetype
@sync_and_async
@pytest.mark.parametrize(("effect", "tries"), [("read", 3), ("write", 1), (None, 1)])
def test_tool_retry_repeats_only_reads_and_shows_no_key(name, mode, effect, tries, server):
    def fail(topic):
        raise RuntimeError("denied for https://api.example/v1?appid=QX77-SECRET-99&q=1")

    lookup, runs = make_tool(effect, fail)
    retry = ToolRetryMiddleware(max_retries=2, initial_delay=0)
    out = ask(build(name, server.model(), [lookup], middleware=[retry]), mode)

    assert len(runs) == tries
    assert "denied" in tool_steps(out)[0]["result"]
    assert "QX77" not in f"{out} {server.sent}"


@every_reasoner
def test_summarization_shortens_the_thread_and_counts_as_usage(name, server):
    writer = ScriptedModel(replies=["They spoke of fruit."])
    summarize = SummarizationMiddleware(writer, trigger=("messages", 10), keep=("messages", 1))
    past = [("user", "Pears?"), ("assistant", "Quinces.")] * 6
    agent = build(
        name, server.model(), [make_tool()[0]], middleware=[summarize], checkpointer=InMemorySaver()
    )
    out = agent.invoke({"messages": [*past, ("user", "Capital of Zorn?")]}, thread())

    assert out["status"] == "answered"
    assert "spoke of fruit" in server.sent
    assert "Quinces" not in server.sent
    assert out["usage"]["model_calls"] == len(server.requests) + 1
    assert agent.get_state(thread()).values["messages"] == out["messages"]


@every_reasoner
def test_the_stock_tool_selector_sees_the_users_question(name, server):
    picker = Server()
    picker.brain = {"tools": ["lookup"]}
    tools = [make_tool()[0], make_tool(name="weather")[0]]
    selector = LLMToolSelectorMiddleware(model=picker.model())
    out = ask(build(name, server.model(), tools, middleware=[selector]))
    picker.close()

    assert out["status"] == "answered"
    assert "weather" not in server.sent
    assert {r["messages"][-1]["content"] for r in picker.requests} == {
        "What is the capital of Zorn?"
    }


@every_reasoner
def test_a_result_redacted_before_the_model_reaches_no_prompt_or_trace(name, server):
    @before_model
    def redact(state, runtime):
        secret = [m for m in state["messages"] if "SSN123" in m.text]
        return {"messages": [m.model_copy(update={"content": FACT}) for m in secret]}

    lookup, _ = make_tool(does=lambda topic: f"{FACT} SSN123")
    agent = build(name, server.model(), [lookup], middleware=[redact], checkpointer=InMemorySaver())
    out = ask(agent, config=thread())
    assert out["status"] == "answered"
    assert "SSN123" not in f"{server.sent} {out} {agent.get_state(thread()).values}"


@every_reasoner
def test_a_question_redacted_in_the_request_is_not_quoted_raw(name, server):
    @wrap_model_call
    def redact(request, handler):
        shown = [HumanMessage("Of Zorn?") if m.type == "human" else m for m in request.messages]
        return handler(request.override(messages=shown))

    agent = build(name, server.model(), [make_tool()[0]], middleware=[redact])
    assert ask(agent, given={"messages": ["Of Zorn, SSN123?"]})["status"] == "answered"
    assert "SSN123" not in server.sent


@pytest.mark.parametrize("name", ["self_ask", "reflection"])
def test_the_question_outlasts_a_summary(name, server):
    writer = ScriptedModel(replies=["Observation: they talked."] * 20)
    summary = SummarizationMiddleware(writer, trigger=("messages", 3), keep=("messages", 2))
    ask(build(name, server.model(), [make_tool()[0]], middleware=[summary]))
    assert "Here is a summary" in server.sent
    assert ": Here is a summary" not in server.sent


@pytest.mark.parametrize("called", ["lookup", "unknown"])
def test_a_withheld_tool_is_neither_run_nor_named_beside_a_built_in_one(called, server):
    @wrap_model_call
    def withhold(request, handler):
        return handler(request.override(tools=request.tools[1:]))

    (secret, runs), (other, _) = make_tool(), make_tool(name="other")
    built_in = {"type": "function", "function": {"name": "browse", "parameters": {}}}
    server.script = [Reply(calls=[call(called, {"topic": "Zorn"})]), "I cannot."]
    ask(build("react", server.model(), [secret, other, built_in], middleware=[withhold]))
    told = server.requests[-1]["messages"][-1]["content"]
    assert (runs, "the tools are ['other', 'browse']" in told) == ([], True)


@every_reasoner
def test_an_earlier_turns_results_are_in_view(name, server):
    lookup, _ = make_tool(does=lambda topic: f"{FACT} Its id is 4711.")
    agent = build(name, server.model(), [lookup], checkpointer=InMemorySaver())
    ask(agent, config=thread())
    server.requests.clear()
    ask(agent, given={"messages": ["Delete it."]}, config=thread())
    assert "4711" in str(server.requests[0])
