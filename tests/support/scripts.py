"""Short ways to script an actor, and to answer an approval."""

from itertools import count

from langchain_core.messages import AIMessage
from langgraph.types import Command

from archetypes import react
from archetypes.models import ScriptedModel

_ids = count(1)


def calling(*topics, tool="lookup", field="topic"):
    calls = [{"id": f"s{next(_ids)}", "name": tool, "args": {field: topic}} for topic in topics]
    return AIMessage("", tool_calls=calls)


def scripted(replies, tools=(), **options):
    return react.build(ScriptedModel(replies=list(replies)), list(tools), **options)


def decide(decision, **more):
    return Command(resume={"decisions": [{"type": decision, **more}]})


def decide_on(out, decision, **more):
    """As `decide`, by the id of the question that `out` holds."""
    [pause] = out["__interrupt__"]
    return Command(resume={pause.id: decide(decision, **more).resume})


def asked_about(out):
    """The arguments of each call that waits for a decision."""
    pauses = out.get("__interrupt__", ())
    return [action["args"] for pause in pauses for action in pause.value["action_requests"]]


def said(text):
    return {"messages": [("user", text)]}
