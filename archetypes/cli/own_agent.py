"""The user's own agent, as `run` and `chat` take it: a graph, or a function that builds one."""

import argparse
import inspect
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

from langchain_core.messages import convert_to_messages
from langchain_core.runnables import RunnableLambda
from langgraph.channels import LastValue
from langgraph.errors import GraphBubbleUp
from langgraph.pregel import Pregel
from langgraph.types import Overwrite

from archetypes._types.approvals import APPROVES
from archetypes.compare.contestants.loading import takes
from archetypes.errors import InputError, ModelError
from archetypes.hybrids import cascade
from archetypes.kit import Agent, Stop, name_of, tools_of
from archetypes.loading import load_object, one_line
from archetypes.secrets import scrub
from archetypes.toolbox.lookup import check_read_only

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

    def build(self, made: Mapping[str, Any], cleanup: ExitStack) -> Agent:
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
        is_ours = hasattr(getattr(graph, "builder", None), "setup")
        agent: Any = graph.copy(memory) if is_ours else _in_the_engine(graph, memory)
        asks_by_itself = any(node.startswith("HumanInTheLoopMiddleware") for node in graph.nodes)
        return agent.with_config(configurable={APPROVES: not (args.yes or asks_by_itself)})


def _mark_as_read(names: list[str], tools: list[Any], cleanup: ExitStack) -> None:
    check_read_only(names, [tool.name for tool in tools])
    for tool in (tool for tool in tools if tool.name in names):
        cleanup.callback(setattr, tool, "metadata", tool.metadata)
        tool.metadata = {**(tool.metadata or {}), "effect": "read"}


def _in_the_engine(graph: Any, memory: Any) -> Agent:
    """For a trace, limits and approval. The graph keeps its other state from turn to turn."""
    inner, has_reducer = (
        graph.copy({"checkpointer": True}),
        not isinstance(graph.channels["messages"], LastValue),
    )

    async def take_turn(state: dict[str, Any]) -> dict[str, Any]:
        # Its own copy of the thread may end in a call that was refused, and so has no result.
        thread = Overwrite(state["messages"]) if has_reducer else state["messages"]
        try:
            out = await inner.ainvoke({"messages": thread})
            return out | {"messages": convert_to_messages(out["messages"])}
        except (GraphBubbleUp, Stop):
            raise
        except Exception as error:
            raise ModelError(f"your graph failed: {scrub(one_line(error))}") from error

    return cascade([RunnableLambda(take_turn, name=name_of(graph))], **memory)
