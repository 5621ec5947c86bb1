import json

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call
from langchain_core.messages import AIMessage

from archetypes import Limits, ModelError
from archetypes.errors import InputError
from archetypes.selection import ToolSelection
from tests.selection.catalog import GROUPS, TOOLS, Words, is_selection, shown, tools_from
from tests.support.agents import FACT, QUESTION, REASONING, ask, brain, build
from tests.support.server import Reply, call, refusal

every_agent = pytest.mark.parametrize("name", [*REASONING, "create_agent"])


def agent_for(server, *middleware, name="react", tools=TOOLS, **options):
    if name == "create_agent":
        return create_agent(server.model(), tools, middleware=middleware)
    return build(name, server.model(max_retries=0), tools, middleware=middleware, **options)


def semantic(**options):
    return ToolSelection(**{"embeddings": Words(), "k": 1} | options)


def first_shown(server, selection, text, tools=TOOLS):
    server.script.append("Done.")
    ask(agent_for(server, selection, tools=tools), given={"messages": [("user", text)]})
    return shown(server.requests[-1])


@every_agent
@pytest.mark.parametrize("mode", ["invoke", "astream"])
@pytest.mark.parametrize("strategy", ["standard", "semantic", "hierarchical"])
def test_every_agent_answers_seeing_only_the_selected_tool(server, name, mode, strategy):
    options = {
        "standard": {},
        "semantic": {"embeddings": Words()},
        "hierarchical": {"embeddings": Words(), "groups": GROUPS},
    }
    server.script = {
        "standard": [{"tools": ["lookup"]}],
        "hierarchical": [{"groups": ["other"]}],
    }.get(strategy, [])
    selection = ToolSelection(strategy, k=1, **options[strategy])
    out = ask(agent_for(server, selection, name=name), mode)

    assert out["messages"][-1].text == "Velm"
    assert FACT in [message.text for message in out["messages"]]
    own = [request for request in server.requests if not is_selection(request)]
    assert shown(own[0]) == ["lookup", "find_tools"]
    assert len(server.requests) - len(own) == (strategy != "semantic")
    if name != "create_agent":
        assert out["usage"]["model_calls"] == len(server.requests)


@every_agent
@pytest.mark.parametrize("mode", ["invoke", "ainvoke"])
def test_every_agent_finds_a_tool_that_was_missed(server, name, mode):
    searching, working = brain("find_tools", {"query": "capital of a country"}), brain()

    def reply(request):
        if shown(request) and "lookup" not in shown(request):
            return searching(request)
        if request.get("tools") and FACT not in json.dumps(request):
            return working(request | {"messages": request["messages"][:1]})
        return working(request)

    server.brain = reply
    given = {"messages": [("user", "Where will rain or snow fall on Zorn's rulers?")]}
    out = ask(agent_for(server, semantic(), name=name), mode, given)

    assert shown(server.requests[0]) == ["weather", "find_tools"]
    assert FACT in [message.text for message in out["messages"]]
    assert out["messages"][-1].text == "Velm"


def test_a_planner_that_keeps_searching_must_plan_with_what_it_has(server):
    searches = [{"steps": [{"tool": "find_tools", "args": {"query": q}}]} for q in ("a", "tides")]
    server.script = list(searches)
    out = ask(agent_for(server, semantic(), name="planner_executor"))
    assert "tides" in shown(server.requests[2])
    assert "find_tools" not in shown(server.requests[2])
    assert out["status"] == "answered"


def test_a_result_brings_the_tool_for_the_next_step(server):
    tools = tools_from(result="Now convert money between currencies.")
    ask(agent_for(server, semantic(), tools=tools))
    assert shown(server.requests[1]) == ["lookup", "rates", "find_tools"]


def test_a_follow_up_keeps_the_tool_of_the_turn_before(server):
    agent = agent_for(server, semantic())
    earlier = ask(agent)["messages"]
    server.script = ["Done."]
    ask(agent, given={"messages": [*earlier, ("user", "And snow tomorrow?")]})
    assert shown(server.requests[-1])[:2] == ["weather", "lookup"]


def test_always_on_and_built_in_tools_are_shown_besides(server):
    built_in = {"type": "function", "function": {"name": "built_in", "parameters": {}}}
    selection = semantic(always=["recipes"], search=False)
    seen = first_shown(server, selection, "Какой прогноз погоды?", [*TOOLS, built_in])
    assert seen == ["recipes", "pogoda", "built_in"]


def test_a_catalog_within_k_is_shown_whole_at_no_cost(server):
    assert len(first_shown(server, ToolSelection("standard", k=7), "Hello")) == 7
    assert len(server.requests) == 1


def test_the_prompt_does_not_grow_with_the_catalog(server):
    for count in (20, 400):
        filler = {f"shelf_{n}": f"Stores crates inside warehouse number{n}" for n in range(count)}
        first_shown(server, semantic(), "Forecast rain or snow", [*TOOLS, *tools_from(filler)])
    assert server.requests[0] == server.requests[1]


def test_names_tell_apart_tools_with_one_description(server):
    same = dict.fromkeys(["jira_issue", "githubIssue"], "Create an issue, with a title and a body")
    assert (
        first_shown(server, semantic(), "Open it on github", tools_from(same))[0] == "githubIssue"
    )


def test_a_search_cannot_find_what_other_middleware_withheld(server):
    @wrap_model_call
    def withhold(request, handler):
        return handler(request.override(tools=[t for t in request.tools if t.name != "shares"]))

    server.script = [Reply(calls=[call("find_tools", {"query": "stock price"})]), "Done."]
    ask(agent_for(server, withhold, semantic()))
    assert len(server.requests) == 2
    assert "shares" not in server.sent


def test_the_selection_is_not_streamed_to_the_user(server):
    server.script = [{"tools": ["lookup"]}, "Velm"]
    agent = agent_for(server, ToolSelection("standard", k=1), name="create_agent")
    parts = agent.stream(QUESTION, stream_mode="messages")
    assert "".join(part.text for part, _ in parts if isinstance(part, AIMessage)) == "Velm"


@pytest.mark.parametrize(
    ("replies", "expected"),
    [
        (['<think>{"tools": ["tides"]}</think> {"tools": ["nope", "Rates"]}'], ["rates"]),
        ([Reply('{"tools": ["ti', finish="length"), {"tools": ["rates"]}], ["rates"]),
        (
            [refusal("no response_format"), Reply(calls=[call("Tools", {"tools": ["rates"]})])],
            ["rates"],
        ),
        (["I like them all.", {"tools": "rates"}], []),
    ],
)
def test_a_faulty_selection_is_mended_or_leaves_the_search(server, replies, expected):
    server.script = list(replies)
    assert first_shown(server, ToolSelection("standard", k=1), "Hi") == [*expected, "find_tools"]


@pytest.mark.parametrize(
    ("fault", "error", "message"),
    [
        (refusal("down", 503), ModelError, r"the model at http://127\.0\.0\.1"),
        (refusal("exceeds the context size"), InputError, "too large for the model's context"),
    ],
)
def test_a_selection_that_fails_says_why(server, fault, error, message):
    server.brain = fault
    with pytest.raises(error, match=message):
        ask(agent_for(server, ToolSelection("standard", k=1)))


def test_the_model_sees_the_groups_and_then_only_their_tools(server):
    server.script = [{"groups": ["finance"]}, {"tools": ["rates"]}]
    selection = ToolSelection("hierarchical", k=1, groups=GROUPS, tool_by="model", top_groups=1)
    assert first_shown(server, selection, "Euros?")[0] == "rates"
    groups, tools = (request["messages"][0]["content"] for request in server.requests[:2])
    assert "- finance: Markets and banks\n- other: recipes, lookup" in groups
    assert "- shares:" in tools
    assert "weather" not in groups + tools


def test_a_groups_description_counts_when_embeddings_pick_it(server):
    selection = semantic(
        strategy="hierarchical", groups=GROUPS, group_by="embeddings", top_groups=1, k=3
    )
    assert set(first_shown(server, selection, "Banks")) == {"shares", "rates", "find_tools"}


def test_groups_are_formed_and_described_once(server):
    kinds = {"sea": "boats sail over deep salty water", "sky": "planes fly above high white clouds"}
    tools = tools_from(
        {f"{kind}{n}": f"{text} {n}" for kind, text in kinds.items() for n in (1, 2)}
    )

    def reply(request):
        system, subject = (message["content"] for message in request["messages"])
        if not is_selection(request):
            return {"topics": ["sailing" if "boats" in subject else "flying"]}
        return {"groups": [line[2:].split(":")[0] for line in system.split("\n") if "sail" in line]}

    for requests in (4, 6):  # two descriptions the first time; a choice and an answer each time
        server.script = [reply] * (3 if requests == 4 else 1)
        selection = semantic(strategy="hierarchical", k=3, top_groups=1)
        assert set(first_shown(server, selection, "Go", tools)) == {"sea1", "sea2", "find_tools"}
        assert len(server.requests) == requests


def test_writing_examples_is_not_charged_to_the_turn(server):
    server.script = [{"requests": ["Help me"]}] * len(TOOLS)
    out = ask(agent_for(server, semantic(examples=1), limits=Limits(model_calls=2)))
    assert (out["status"], out["usage"]["model_calls"]) == ("answered", 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strategy": "best"}, "one of standard, semantic, hierarchical"),
        ({"k": 0}, "k must be"),
        ({"always": "weather"}, "list of tool names"),
        ({"always": ["wether"]}, "no tool has that name"),
        ({"examples": 21}, "20 at most"),
        ({"examples": 2}, "needs a chat model"),
        ({"strategy": "standard"}, "only the model selects"),
        ({"groups": GROUPS}, "for the hierarchical strategy"),
        ({"strategy": "hierarchical", "groups": {"a": ["weather"]}}, "groups look like"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        semantic(**options).prepare(TOOLS)
