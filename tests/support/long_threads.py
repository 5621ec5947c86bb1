"""Many turns on one thread, for ReAct alone and inside each kind of agent."""

from langchain.agents.middleware import PIIMiddleware

from archetypes import hybrids, reflex
from tests.support.agents import FACT, make_tool, thread
from tests.support.scripts import calling, said, scripted


def _react(turns, **options):
    replies = [reply for _ in range(turns) for reply in (calling("Zorn"), FACT)]
    return scripted(replies, [make_tool()[0]], **options)


def _route(agent, **options):
    return hybrids.route({"only": agent}, lambda messages: "only", **options)


def _boss(turns, **options):
    asks = [calling("Where?", tool="react", field="request") for _ in range(turns)]
    return scripted([reply for ask in asks for reply in (ask, FACT)], [_react(turns)], **options)


AGENTS = {
    "react": _react,
    "route": lambda turns, **saved: _route(_react(turns), **saved),
    "cascade": lambda turns, **saved: hybrids.cascade(
        [scripted(["No."] * turns), _react(turns)], lambda out: False, **saved
    ),
    "fallback": lambda turns, **saved: reflex.build(fallback=_react(turns), **saved),
    "as_tool": _boss,
    "nested": lambda turns, **saved: _route(
        hybrids.cascade([_react(turns, middleware=[PIIMiddleware("email")])]), **saved
    ),
}


def take_turns(name, saver, turns):
    agent = AGENTS[name](turns, checkpointer=saver)
    for _ in range(turns):
        out = agent.invoke(said("What is the capital of Zorn? " * 10), thread())
        assert (out["status"], out["messages"][-1].text) == ("answered", FACT)
    return out
