"""ReAct: think, act, look at the result, and think again (Yao et al., arXiv:2210.03629).

There is no plan. Each step is chosen with every earlier result in view, so the agent adapts as it
goes, and pays for that with one model call a step over a prompt that keeps growing.

    think ──calls──▶ act ──results──▶ think ──no calls──▶ the answer
"""

from typing import Unpack, get_args

from langchain_core.messages import AIMessage

from archetypes.kit import (
    Agent,
    AgentGraph,
    InputError,
    Model,
    Options,
    Protocol,
    Role,
    Run,
    Scratch,
    Tools,
    at_least,
)
from archetypes.parts.loops import stop_if_stuck

__all__ = ["build"]

# The actor has no prompt of its own, so its requests are those of `create_agent`.
ROLES = {"actor": Role(prompt="", reply=AIMessage)}


async def think(state: Scratch, run: Run, *, protocol: Protocol | None, max_repeats: int) -> str:
    """Reads every result so far, and either calls tools or answers."""
    reply: AIMessage = await run.ask("actor", protocol=protocol)
    stop_if_stuck(run, reply.tool_calls, max_repeats)
    return "act" if run.send(reply) else "finish"


def build(
    model: Model,
    tools: Tools = None,
    *,
    protocol: Protocol | None = None,
    max_repeats: int = 10,
    **options: Unpack[Options],
) -> Agent:
    """Builds a ReAct agent. It takes the arguments that all archetypes share, and these.

    Args:
        protocol: "native" uses the model's tool calls, "json" a reply held to a schema, and "text"
            the paper's Thought / Action / Observation lines. The default is "native", or "json"
            for a model whose profile says that it cannot call tools, such as the embedded one.
        max_repeats: The turn is stopped if the model asks yet again for a call that has given the
            same result this many times, with no write in between.
    """
    if protocol not in (None, *get_args(Protocol)):
        raise InputError(f'protocol must be "native", "json" or "text", not {protocol!r}')
    at_least(2, max_repeats=max_repeats)
    coaching = "archetypes.coaching.react:COACHES"
    graph = AgentGraph("react", model, tools, options, roles=ROLES, coaching=coaching)
    graph.add_node(think, to=["act", "finish"], protocol=protocol, max_repeats=max_repeats)
    graph.add_tools("act", to="think")
    return graph.compile()
