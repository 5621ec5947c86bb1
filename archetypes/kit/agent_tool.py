"""An agent as another agent's tool."""

import re
from typing import Any, get_args

from langchain_core.messages import HumanMessage
from langchain_core.tools import BaseTool, StructuredTool, ToolException
from langgraph.pregel import Pregel

from archetypes.kit.tools import Effect, effect_of


def as_tool(
    agent: Pregel[Any, Any, Any, Any], *, name: str | None = None, description: str | None = None
) -> BaseTool:
    """Makes a tool that puts a request to the agent, and gives back its report or its answer.

    The agent runs within its caller's limits, approval and trace. The tool's effect is the
    strongest of the agent's own tools'. An agent given in `tools=` is wrapped by this.

    Args:
        agent: An archetype, or any graph with `messages`.
        name: The default is the agent's `name`, or else its archetype's.
        description: Tells the calling model when to use it. The default lists the agent's tools.
    """
    setup = getattr(getattr(agent, "builder", None), "setup", None)
    tools = setup.reachable_tools if setup else []
    unnamed = setup.archetype if setup else "agent"
    own_name = unnamed if agent.name in (None, "LangGraph") else str(agent.name)
    name = name or re.sub(r"[^A-Za-z0-9_-]", "_", own_name)
    has = f" Its tools: {', '.join(tool.name for tool in tools)}." if tools else ""

    def ask(request: str) -> str:
        return _reply(agent.invoke({"messages": [HumanMessage(request)]}))

    async def aask(request: str) -> str:
        return _reply(await agent.ainvoke({"messages": [HumanMessage(request)]}))

    strongest = max(map(effect_of, tools), key=get_args(Effect).index, default="read")
    return StructuredTool.from_function(
        ask,
        aask,
        name=name,
        description=description or f"Give the agent {name} a task, with all it needs to know.{has}",
        metadata={"effect": strongest, "archetype": setup.archetype} if setup else None,
        handle_tool_error=True,
    )


def _reply(out: dict[str, Any]) -> str:
    answer = str(out["messages"][-1].text)
    if out.get("status") in ("unanswered", "stopped"):
        raise ToolException(answer)
    return out.get("report") or answer
