"""Lets one test run on every archetype: each makes one given call, and then answers."""

import asyncio

import pytest
from langchain_core.tools import tool

from archetypes import hybrids, registry
from archetypes.reflex import Rule
from tests.support.players import FACT
from tests.support.players import brain as brain

ALL = ["reflex", "react", "planner_executor", "self_ask", "reflection", "deep_research", "code_act"]
REASONING = ALL[1:]
RELEASED = ALL[:6]  # those of 0.1.0 and 0.2.0
ACTORS = ["react", "reflection", "code_act"]  # they answer in words, not in a typed reply
HYBRIDS = ["cascade", "route"]
QUESTION = {"messages": [("user", "What is the capital of Zorn?")]}

every_archetype = pytest.mark.parametrize("name", ALL)
every_agent = pytest.mark.parametrize("name", [*ALL, *HYBRIDS])
every_reasoner = pytest.mark.parametrize("name", REASONING)
every_mode = pytest.mark.parametrize("mode", ["invoke", "ainvoke", "stream", "astream"])
sync_and_async = pytest.mark.parametrize("mode", ["invoke", "ainvoke"])


def make_tool(effect="read", does=lambda topic: FACT, name="lookup", **metadata):
    """A tool, and the list of topics that it has been run with."""
    runs = []

    @tool(name)
    def made(topic: str) -> str:
        """Look a topic up."""
        runs.append(topic)
        return does(topic)

    made.metadata = ({"effect": effect} if effect else {}) | metadata
    return made, runs


def build(name, model, tools, /, *, rule_args=None, **options):
    if name in HYBRIDS:
        return _hybrid(name, model, tools, options)
    if name == "reflex" and "rules" not in options:
        args = {"topic": "Zorn"} if rule_args is None else rule_args
        first = getattr(tools[0], "name", None) or tools[0].__name__
        options["rules"] = [Rule(".", first, args)]
    return registry.get(name).build(model, tools, **options)


def _hybrid(name, model, tools, options):
    """A ReAct agent ends up with the turn, so that it acts as an archetype does."""
    shared = ("checkpointer", "store", "limits", "approve_writes")
    outer = {key: options.pop(key) for key in shared if key in options}
    no_rules, react = build("reflex", None, [], rules=[]), build("react", model, tools, **options)
    if name == "cascade":
        return hybrids.cascade([no_rules, react], **outer)
    return hybrids.route({"a": no_rules, "b": react}, by=lambda messages: "b", **outer)


def ask(agent, mode="invoke", given=QUESTION, config=None, **settings):
    """The final state. The stream modes ask for tokens, so that the model really streams."""
    modes = ["messages", "values"]

    async def astream():
        return [part async for part in agent.astream(given, config, stream_mode=modes, **settings)]

    if mode == "invoke":
        return agent.invoke(given, config, **settings)
    if mode == "ainvoke":
        return asyncio.run(agent.ainvoke(given, config, **settings))
    if mode == "astream":
        parts = asyncio.run(astream())
    else:
        parts = list(agent.stream(given, config, stream_mode=modes, **settings))
    return [value for kind, value in parts if kind == "values"][-1]


def thread(name="t"):
    return {"configurable": {"thread_id": name}}


def tool_steps(out):
    return [step for step in out["steps"] if step["kind"] == "tool"]


def nodes(out):
    return [step["node"] for step in out["steps"] if step["kind"] != "note"]


def action(tool_name, **args):
    return {"tool": tool_name, "args": args}
