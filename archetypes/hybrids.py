"""Agents made of other agents. Limits, approval and the trace reach through all of them.

cascade   cheap ──no answer, or not accepted──▶ thorough
route     choose ──▶ one of several agents, for each turn
as_tool   an agent that another one calls
"""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Unpack

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AnyMessage
from langchain_core.runnables import Runnable
from langgraph.store.base import BaseStore
from langgraph.types import Checkpointer
from typing_extensions import TypedDict

from archetypes.kit import (
    Agent,
    AgentGraph,
    InputError,
    Limits,
    Model,
    ModelError,
    Role,
    Run,
    Scratch,
    Unusable,
    as_tool,
    name_of,
    tools_of,
)
from archetypes.parts.routing.follow_ups import is_follow_up
from archetypes.parts.routing.router import Router

__all__ = ["Router", "as_tool", "cascade", "route"]

Inner = Runnable[Any, Any]
Accept = Callable[[dict[str, Any]], object]
Chooser = Callable[[Sequence[AnyMessage]], str]

ROUTER = """\
Choose the agent that best suits the user's last message. Reply with its name alone. The agents:
{agents}"""


class HybridOptions(TypedDict, total=False):
    """As in any archetype's `build`. Models, prompts and middleware belong to the inner agents."""

    checkpointer: Checkpointer
    store: BaseStore | None
    limits: Limits
    approve_writes: bool
    name: str | None
    state_schema: type | None
    context_schema: type | None


async def attempt(state: Scratch, run: Run, *, agent: Inner, accept: Accept, then: str) -> str:
    """Keeps this agent's answer if it will do. If not, the next one is told what it changed."""
    try:
        out = await run.consult(agent)
    except ModelError as error:
        if _was_overruled(run):
            raise
        run.note(f"going on, since the model failed: {error}")
    else:
        if _was_overruled(run) or (out["status"] == "answered" and accept(out)):
            return run.adopt(out)
        run.note(f"going on, since {out['reason'] or 'the answer was not accepted'}")
    run.keep_writes()
    return then


def _was_overruled(run: Run) -> bool:
    """By a person or by a check. Another agent would do what was refused, or hide the mishap."""
    steps = (step for step in run.inner_steps if step["problem"])
    return any(step["problem"] == "held back" or step["kind"] == "note" for step in steps)


async def hand_over(state: Scratch, run: Run, *, agent: Inner, label: Mapping[str, str]) -> str:
    """Lets this agent finish the turn. `label` goes on its reply."""
    out = await run.consult(agent, streams=True)
    out["messages"][-1].response_metadata.update(label)
    return run.adopt(out)


def cascade(
    agents: Sequence[Inner], accept: Accept | None = None, **options: Unpack[HybridOptions]
) -> Agent:
    """Tries each agent in turn, until one answers. The user sees only that one's reply.

    A later agent sees the writes that the earlier ones made, and cannot make them again. None
    runs after a reviewer has changed a call or a plan, or a check has faulted a write.

    Args:
        agents: Built agents, the cheapest first. Any graph with `messages` will do.
        accept: Gets the result of an agent that answered. If it returns false, the next one runs.
            The last agent's reply is given whatever it is.
    """
    if accept is not None and (not callable(accept) or inspect.iscoroutinefunction(accept)):
        raise InputError("`accept` must be a plain function of an agent's result, and not async")
    graph = _graph("cascade", agents, options)
    names = [f"{number}_{name_of(agent)}" for number, agent in enumerate(agents, 1)]
    for agent, name, then in zip(agents, names, names[1:], strict=False):
        settings = {"agent": agent, "accept": accept or bool, "then": then}
        graph.add_node(attempt, name=name, to=[then, "finish"], **settings)
    graph.add_node(hand_over, name=names[-1], to="finish", agent=agents[-1], label={})
    return graph.compile()


async def choose(
    state: Scratch, run: Run, *, by: Chooser | None, nodes: Mapping[str, str], label: str
) -> str:
    """Picks this turn's agent. A short follow-up stays with the one that spoke last."""
    thread = list(run.messages)
    while is_follow_up(thread):
        if (name := thread[-2].response_metadata.get(label, "")) in nodes:
            run.note(f"a follow-up, so it stays with {name}")
            return nodes[name]
        # A client may send the dialogue back as plain text. The request before it then decides.
        asked = [place for place, message in enumerate(thread[:-1]) if message.type == "human"]
        if not asked:
            break
        thread = thread[: asked[-1] + 1]
    name = by(thread) if by else await _ask_router(run, nodes)
    if not isinstance(name, str) or name not in nodes:
        raise InputError(f"`by` chose {name!r}, but the agents are {', '.join(nodes)}")
    run.note(f"chose {name}")
    return nodes[name]


async def _ask_router(run: Run, names: Mapping[str, str]) -> str:
    def named_in(reply: str) -> str:
        found = [n for n in names if re.search(rf"(?<!\w){re.escape(n)}(?!\w)", reply, re.I)]
        longest = max(found, key=len, default="")
        if not found or any(name not in longest for name in found):
            raise Unusable(f"name exactly one of {', '.join(names)}")
        return longest

    return named_in(await run.ask("router", check=named_in, streams=False, results=()))


def route(
    agents: Mapping[str, Inner], by: Chooser | Model, **options: Unpack[HybridOptions]
) -> Agent:
    """Gives each turn to one of the agents. A follow-up such as "yes" stays with the last one.

    Args:
        agents: Built agents, by name. Any graph with `messages` will do.
        by: A function that gets the messages and returns a name, a `Router`, or a chat model.
            A model is shown each agent's name and tools, so choose names that say what it is for.
    """
    if not isinstance(agents, Mapping) or not all(isinstance(name, str) for name in agents):
        raise InputError('route takes its agents by name, as in {"lookup": a, "report": b}')
    if isinstance(by, Router) and (unknown := [c for c in by.choices if c not in agents]):
        raise InputError(f"the router may choose {unknown[0]!r}, but the agents are {list(agents)}")
    is_model = isinstance(by, str | BaseChatModel)
    if not is_model and not callable(by):
        raise InputError("`by` must be a function of the messages, a Router or a chat model")
    roles = {"router": Role(ROUTER.format(agents=_listed(agents)), str, by)} if is_model else {}  # type: ignore[arg-type]
    graph = _graph("route", list(agents.values()), options, roles)
    nodes = {name: "to_" + re.sub(r"\W", "_", name) for name in agents}
    if len(set(nodes.values())) < len(nodes):
        nodes = {name: f"{node}_{place}" for place, (name, node) in enumerate(nodes.items(), 1)}
    label = f"route({', '.join(sorted(agents))})"  # so that a route within a route has its own
    chooser = None if is_model else by
    graph.add_node(choose, to=list(nodes.values()), by=chooser, nodes=nodes, label=label)
    for name, agent in agents.items():
        graph.add_node(hand_over, name=nodes[name], to="finish", agent=agent, label={label: name})
    return graph.compile()


def _listed(agents: Mapping[str, Inner]) -> str:
    tools = {name: [tool.name for tool in tools_of(agent) or ()] for name, agent in agents.items()}
    return "\n".join(
        f"- {name} ({name_of(agent)}; tools: {', '.join(tools[name]) or 'none listed'})"
        for name, agent in agents.items()
    )


def _graph(
    kind: str, agents: Sequence[Inner], options: Any, roles: Mapping[str, Role] | None = None
) -> AgentGraph:
    if unknown := sorted(options.keys() - HybridOptions.__annotations__.keys()):
        raise TypeError(f"{kind}() takes no {unknown[0]!r}; give it to the agents inside")
    if not (isinstance(agents, Sequence) and agents):
        raise InputError(f"{kind} needs one or more built agents")
    if wrong := [agent for agent in agents if not isinstance(agent, Runnable)]:
        raise InputError(
            f"{kind} takes built agents, such as build(model, tools), not {wrong[0]!r}"
        )
    return AgentGraph(kind, None, None, options, roles=roles, agents=agents)
