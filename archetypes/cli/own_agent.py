"""The user's own agent, as `run` and `chat` take it: a graph, or a function that builds one."""

import argparse
import asyncio
import inspect
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any

from langchain.agents.middleware import AgentMiddleware
from langchain_core.messages import convert_to_messages
from langchain_core.runnables import RunnableConfig, RunnableLambda
from langchain_core.runnables.config import merge_configs
from langgraph.channels import LastValue
from langgraph.errors import GraphBubbleUp
from langgraph.pregel import Pregel
from langgraph.types import Overwrite

from archetypes._types.approvals import APPROVES
from archetypes.cli.approvals import AskFirst
from archetypes.cli.conversation import IS_SYNC
from archetypes.cli.trace_view import TraceView
from archetypes.compare.contestants.loading import takes
from archetypes.compare.fingerprints.identity import reachable
from archetypes.errors import InputError, ModelError
from archetypes.hybrids import cascade
from archetypes.kit import Agent, Limits, Stop, name_of, tools_of
from archetypes.loading import load_object, one_line
from archetypes.secrets import scrub
from archetypes.toolbox.lookup import check_read_only

_A_DAY = 86_400
# The flags that make each argument of a build function.
_FLAGS = {
    "model": ("model", "base_url"),
    "tools": ("tools", "docs", "logs", "files", "tracker", "ledger", "mcp"),
    "system_prompt": ("system",),
    "middleware": ("select",),
    "roles": ("roles",),
    "rules": ("rules",),
    "limits": (),
}


class OwnAgent:
    """`wants` names what to make for it. A parameter keeps its default unless a flag is given."""

    def __init__(self, args: argparse.Namespace) -> None:
        self._args, self._source = args, load_object(args.name)
        self._builds = callable(self._source) and not hasattr(self._source, "invoke")
        self._names = takes(self._source) if self._builds else {}
        self._parameters = inspect.signature(self._source).parameters if self._builds else {}
        takes_any = any(each.kind is each.VAR_KEYWORD for each in self._parameters.values())
        self.wants: set[str] = set()
        for thing, flags in _FLAGS.items():
            parameter = self._parameters.get(self._names.get(thing, thing))
            given = [flag.replace("_", "-") for flag in flags if getattr(args, flag)]
            if given and not (parameter or takes_any):
                lack = "has no parameter" if self._builds else "is built already, with its own"
                raise InputError(f"--{given[0]} cannot apply: {args.name} {lack} `{thing}`")
            if given or (parameter and parameter.default is parameter.empty):
                self.wants.add(thing)

    def build(self, made: Mapping[str, Any], cleanup: ExitStack, view: TraceView) -> Agent:
        """`made` has what it wants, and a `checkpointer` and a `store`."""
        args, graph = self._args, self._source
        if self._builds:
            things = self.wants | (self._parameters.keys() & {"checkpointer", "store"})
            try:
                graph = graph(**{self._names.get(each, each): made[each] for each in things})
            except Exception as error:
                raise InputError(f"{args.name} failed: {one_line(error)}") from error
        if not isinstance(graph, Pregel) or "messages" not in graph.channels:
            raise InputError(
                f"{args.name} gives a {type(graph).__name__}; an agent is a compiled graph with "
                "`messages` in its state, or a function build(model, tools) that returns one"
            )
        _mark_as_read(args.read_only, tools_of(graph) or [], cleanup)

        # Its own checkpointer may be one that forgets, or that cannot be awaited.
        memory = {"checkpointer": made["checkpointer"], "store": graph.store or made["store"]}
        middleware = [part for part in reachable(graph) if isinstance(part, AgentMiddleware)]
        if not hasattr(getattr(graph, "builder", None), "setup"):
            return _inside_an_archetype(graph, middleware, memory, None if args.yes else view)
        agent: Any = graph.copy(memory)
        is_sync = any(map(_is_only_sync, middleware))
        return agent.with_config(configurable={APPROVES: not args.yes, IS_SYNC: is_sync})


def _is_only_sync(middleware: Any) -> bool:
    """Whether it wraps calls in a way that LangChain refuses to await."""

    def has(hook: str) -> bool:
        return getattr(type(middleware), hook) is not getattr(AgentMiddleware, hook)

    return any(has(hook) and not has(f"a{hook}") for hook in ("wrap_model_call", "wrap_tool_call"))


def _mark_as_read(names: list[str], tools: list[Any], cleanup: ExitStack) -> None:
    check_read_only(names, [tool.name for tool in tools])
    for tool in (tool for tool in tools if tool.name in names):
        cleanup.callback(setattr, tool, "metadata", tool.metadata)
        tool.metadata = {**(tool.metadata or {}), "effect": "read"}


def _inside_an_archetype(
    graph: Any, middleware: list[Any], memory: Any, asks_on: TraceView | None
) -> Agent:
    """For a trace, a status and limits. The graph keeps its other state from turn to turn."""
    inner = graph.copy({"checkpointer": True})
    has_reducer = not isinstance(graph.channels["messages"], LastValue)
    asks_itself = {tool for each in middleware for tool in getattr(each, "interrupt_on", ())}
    is_sync = any(map(_is_only_sync, middleware))
    invoke: Any = partial(asyncio.to_thread, inner.invoke) if is_sync else inner.ainvoke

    async def take_turn(state: dict[str, Any], config: RunnableConfig) -> dict[str, Any]:
        # Its own copy of the thread may end in a call that was refused, and so has no result.
        thread = Overwrite(state["messages"]) if has_reducer else state["messages"]
        if asks_on:
            config = merge_configs(config, {"callbacks": [AskFirst(asks_on, asks_itself)]})
        try:
            out = await invoke({"messages": thread}, config)
            return out | {"messages": convert_to_messages(out["messages"])}
        except (GraphBubbleUp, Stop):
            raise
        except Exception as error:
            raise ModelError(f"your graph failed: {scrub(one_line(error))}") from error

    limits = Limits(seconds=_A_DAY)  # the wait for an approval counts here
    return cascade([RunnableLambda(take_turn, name=name_of(graph))], limits=limits, **memory)
