import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain.agents import AgentState
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from archetypes._engine.thread.changes import apply_changes, changes
from tests.support.agents import FACT, ask, build, every_archetype, make_tool, thread, tool_steps


class Noted(AgentState):
    note: str


def paused(name, server, **options):
    write, runs = make_tool("write")
    agent = build(name, server.model(), [write], checkpointer=InMemorySaver(), **options)
    ask(agent, config=thread())
    return agent, agent.get_state(thread()).values["messages"][-1], runs


@every_archetype
def test_a_call_edited_while_paused_runs_as_edited(name, server):
    agent, message, runs = paused(name, server, interrupt_before=["tools"])
    message.tool_calls[0] |= {"args": {"topic": "Edited"}, "id": "edited"}
    agent.update_state(thread(), {"messages": [message]})
    out = agent.invoke(None, thread())
    assert (runs, out["status"]) == (["Edited"], "answered")


@every_archetype
def test_an_approval_outlasts_an_edit_of_the_state(name, server):
    agent, _, runs = paused(name, server, approve_writes=True, state_schema=Noted)
    asyncio.run(agent.aupdate_state(thread(), {"note": "seen"}))
    out = agent.invoke(Command(resume={"decisions": [{"type": "approve"}]}), thread())
    assert (runs, out["status"], out["note"]) == (["Zorn"], "answered", "seen")


@every_archetype
def test_a_result_can_be_given_in_the_tools_place(name, server):
    agent, message, runs = paused(name, server, interrupt_before=["tools"])
    result = ToolMessage(FACT, tool_call_id=message.tool_calls[0]["id"])
    agent.update_state(thread(), {"messages": [result]}, as_node="tools")
    out = agent.invoke(None, thread())
    assert (runs, out["status"]) == ([], "answered")
    assert "Velm" in out["messages"][-1].text


def test_a_call_can_be_replaced_by_an_answer(server):
    agent, message, runs = paused("react", server, interrupt_before=["tools"])
    agent.update_state(thread(), {"messages": [AIMessage("No need.", id=message.id)]})
    out = agent.invoke(None, thread())
    assert (runs, out["status"], out["messages"][-1].text) == ([], "answered", "No need.")


@every_archetype
def test_a_reviewers_edit_gives_the_tools_own_result(name, server):
    agent, _, runs = paused(name, server, approve_writes=True)
    edit = {"type": "edit", "edited_action": {"name": "lookup", "args": {"topic": "Ort. X"}}}
    out = agent.invoke(Command(resume={"decisions": [edit]}), thread())
    assert (runs, tool_steps(out)[0]["result"]) == (["Ort. X"], FACT)


values = st.recursive(
    st.none() | st.sampled_from(["a", "я", 2, 3]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from("xyz"), inner),
)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(values, values)
def test_stored_changes_give_back_the_value_and_spare_the_old_one(old, new):
    before = repr(old)
    assert apply_changes(old, [list(changes(old, new))]) == new
    assert repr(old) == before


@pytest.mark.parametrize("size", [3, 300])
def test_a_change_does_not_grow_with_the_value(size):
    old = {"hops": [{"n": n} for n in range(size)]}
    assert list(changes(old, {"hops": [*old["hops"], {"n": 0}]})) == [[["hops", size], {"n": 0}]]
