from typing import Literal

from langchain_core.messages import RemoveMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph.message import REMOVE_ALL_MESSAGES

from archetypes.kit import AgentGraph, Scratch
from tests.support.agents import thread


class Heard(Scratch):
    words: list[str] = []

    def next_turn(self):
        return self


class Changed(Heard):
    words: list[Literal["e"]] = []


def echo(saver, name="echo", state=Heard):
    def repeat(state, run):
        said = " ".join([*state.words, run.question])
        state.words = said.split()
        return run.end(said)

    graph = AgentGraph(name, None, [], {"checkpointer": saver}, state=state)
    graph.add_node(repeat, to="finish")
    agent = graph.compile()
    return lambda *said: agent.invoke({"messages": [*said]}, thread())["messages"][-1].text


def test_notes_may_outlast_a_turn_but_not_a_cleared_thread_or_another_agent():
    saver = InMemorySaver()
    say = echo(saver)
    assert [say("a"), say("b")] == ["a", "a b"]
    assert say(RemoveMessage(REMOVE_ALL_MESSAGES), "c") == "c"
    assert echo(saver, name="other")("d") == "d"
    assert echo(saver, name="other", state=Changed)("e") == "e"
