"""Lets one test run on every archetype: each makes one given call, and then answers."""

import asyncio
import json

import pytest
from langchain_core.tools import tool

from archetypes import registry
from archetypes.react import JSON_PROTOCOL
from archetypes.reflection import HOW_TO_REFLECT
from archetypes.reflex import Rule
from tests.support.server import Reply, call

ALL = ["reflex", "react", "planner_executor", "self_ask", "reflection", "deep_research"]
REASONING = ALL[1:]
FACT = "The capital of Zorn is Velm."
QUESTION = {"messages": [("user", "What is the capital of Zorn?")]}

every_archetype = pytest.mark.parametrize("name", ALL)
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


def brain(tool_name="lookup", args=None, answer="Velm"):
    """A model that plays any role. It reads its role from the reply's shape in the prompt."""
    action = {"tool": tool_name, "args": {"topic": "Zorn"} if args is None else args}
    done, attempt = {"answer": answer}, {"call": action, "expect": "a city"}

    def reply(request):
        messages = request["messages"]
        text = "\n".join(str(message.get("content")) for message in messages)
        text = text.replace(JSON_PROTOCOL, "").replace(HOW_TO_REFLECT, "")  # worked examples
        shape = (
            text.rpartition("Reply with one line of JSON: ")[2] if "line of JSON" in text else ""
        )
        shape = shape.partition("\n")[0]
        this_turn = text.rpartition(f"\n{answer}\n")[2]
        acted = messages[-1]["role"] == "tool" or "Observation:" in this_turn
        decisions = {
            '"calls"': {"thought": "Hm.", "next": done if acted else {"calls": [action]}},
            '{"parts"': {"steps": [] if "A step failed" in text else [action]},
            '"fact_missing"': done,
            '{"unknown"': {"question": "Which city?", "lookup": action},
            '"lookup"': {"next": done},
            '{"answer"': {"quote": FACT, "answer": answer},
            '{"progress"': {"progress": "Going.", "next": done if acted else attempt},
            '"small_talk"': {"next": attempt},
            '"safe"': {"why": "Asked for.", "safe": True},
            '"verdict"': {"found": "A city.", "verdict": "as expected"},
            '"correct"': {"why": "Supported.", "correct": True},
            '{"subtopics"': {"subtopics": [{"title": "Which city?", "queries": [action]}]},
            '{"relevant"': {"relevant": [{"quote": FACT}], "next": done},
            '"subtopics"': {"next": done},
            '{"claims"': {"claims": [{"text": FACT, "sources": [tool_name]}], "answer": answer},
        }
        for mark, decision in decisions.items():
            if shape.startswith(mark) if mark.startswith("{") else mark in shape:
                return decision
        if "follows this schema" in text:
            return json.dumps({"city": answer})
        if request.get("tools") and not acted:
            return Reply(calls=[call(tool_name, action["args"])])
        if "Action: <tool name>" in text:
            acted = "\nObservation:" in text
            return (
                f"Answer: {answer}"
                if acted
                else f"Action: {tool_name} {json.dumps(action['args'])}"
            )
        return answer

    return reply


def build(name, model, tools, /, *, rule_args=None, **options):
    if name == "reflex" and "rules" not in options:
        args = {"topic": "Zorn"} if rule_args is None else rule_args
        first = getattr(tools[0], "name", None) or tools[0].__name__
        options["rules"] = [Rule(".", first, args)]
    return registry.get(name).build(model, tools, **options)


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
