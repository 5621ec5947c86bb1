"""An agent as another agent's tool."""

import re
from typing import Any, get_args

from langchain_core.messages import HumanMessage
from langchain_core.tools import BaseTool, StructuredTool, ToolException
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel
from pydantic_core import to_json

from archetypes._types.steps import Effect
from archetypes._types.tools import effect_of
from archetypes.metering.meter import current


def as_tool(
    agent: Pregel[Any, Any, Any, Any], *, name: str | None = None, description: str | None = None
) -> BaseTool:
    """Makes a tool that puts a request to the agent, and gives back its answer.

    That is its typed answer as JSON, if it has one, or else its report or its last message.

    The agent runs within its caller's limits, approval and trace. The tool's effect is the
    strongest of the agent's own tools'. An agent given in `tools=` is wrapped by this.

    Args:
        agent: An archetype, or any graph with `messages`.
        name: The default is the agent's `name`, or else its archetype's.
        description: Tells the calling model when to use it. The default lists the agent's tools.
    """
    setup, tools, name = setup_of(agent), tools_of(agent), name or name_of(agent)
    has = f" Its tools: {', '.join(tool.name for tool in tools)}." if tools else ""

    def ask(request: str) -> str:
        return _reply(agent.invoke(_given(request, tools)))

    async def aask(request: str) -> str:
        return _reply(await agent.ainvoke(_given(request, tools)))

    marks: dict[str, Any] = {"agent": "archetype" if setup else "graph", "failed": False}
    if tools is not None:
        marks["effect"] = max(map(effect_of, tools), key=get_args(Effect).index, default="read")
    return StructuredTool.from_function(
        ask,
        aask,
        name=name,
        description=description or f"Give the agent {name} a task, with all it needs to know.{has}",
        metadata=marks,
        handle_tool_error=True,
    )


def name_of(agent: Any) -> str:
    """Its `name`, or else its archetype's, in the characters that a tool's name may have."""
    setup, given = setup_of(agent), getattr(agent, "name", None)
    name = given if given not in (None, "LangGraph") else setup.archetype if setup else "agent"
    return re.sub(r"[^A-Za-z0-9_-]", "_", str(name))


def tools_of(agent: Any) -> list[BaseTool] | None:
    """The tools that it may call, those of inner agents included. None if it does not say."""
    if setup := setup_of(agent):
        return setup.reachable_tools
    nodes = (node.bound for node in getattr(agent, "nodes", {}).values())
    runners = [node for node in nodes if isinstance(node, ToolNode)]
    return [tool for each in runners for tool in each.tools_by_name.values()] if runners else None


def setup_of(agent: Any) -> Any:
    """None for a graph that the kit did not build."""
    return getattr(getattr(agent, "builder", None), "setup", None)


def _given(request: str, tools: list[BaseTool] | None) -> dict[str, Any]:
    """An agent that is asked again starts on a new thread, and must learn what was done."""
    caller: Any = current.get()
    done = caller.already_done({tool.name for tool in tools or ()}) if caller else ""
    return {"messages": [*([HumanMessage(done)] if done else []), HumanMessage(request)]}


def _reply(out: dict[str, Any]) -> str:
    answer = str(out["messages"][-1].text)
    if out.get("status") in ("unanswered", "stopped"):
        raise ToolException(answer)
    if (typed := out.get("structured_response")) is not None:
        return to_json(typed, fallback=str).decode()
    if not (reply := out.get("report") or answer).strip():
        raise ToolException("The agent gave no answer.")
    return reply
