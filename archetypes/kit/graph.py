"""Builds an archetype's nodes into a LangGraph graph with the interface of `create_agent`."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from operator import or_
from typing import Any

from langchain_core.tools import BaseTool
from langgraph.channels import LastValue
from langgraph.graph import END, START
from langgraph.graph.state import CompiledStateGraph

from archetypes._engine.agent.setup import Setup
from archetypes._engine.agent.stock import stream_transformers, trace_policy
from archetypes._engine.graph.compiled import CompiledAgent
from archetypes._engine.graph.editing import Builder
from archetypes._engine.graph.lifecycle import Lifecycle
from archetypes._engine.graph.node import Node
from archetypes._engine.thread.channels import LastWins, TypedAnswer
from archetypes._engine.turn.middleware import using
from archetypes._types.options import Model, Options, Tools
from archetypes._types.roles import Coach, Role
from archetypes._types.scratch import Scratch
from archetypes.concurrency import Work
from archetypes.errors import InputError
from archetypes.kit import nodes

Agent = CompiledStateGraph[Any, Any, Any, Any]
# LangGraph's own pool has cores + 4 threads, too few for calls that mostly wait.
PARALLEL_CALLS = 32
_OWN_NODES = ("begin", "review", "format", "finish")


class AgentGraph:
    """An archetype's graph. It adds limits, middleware, approval, the trace and resuming.

    Args:
        archetype: Its name. Only a graph of the same name may resume a turn that this began.
        model: The model of every role that has none of its own.
        tools: As given to `build`.
        options: The other keyword arguments given to `build`.
        roles: The kinds of model call that its nodes make, by name.
        state: The working notes that its nodes share.
        coaching: A coach for any of the roles, used only with a small model. It may be given as
            `module:attr`, and is then imported only if needed.
        agents: The agents that may finish its turn, so that its result has their keys.
    """

    def __init__(
        self,
        archetype: str,
        model: Model | None,
        tools: Tools,
        options: Options,
        *,
        roles: Mapping[str, Role] | None = None,
        state: type[Scratch] = Scratch,
        coaching: str | Mapping[str, Coach] | None = None,
        agents: Sequence[Any] = (),
    ) -> None:
        self._options, self._lifecycle = options, Lifecycle()
        self._setup = Setup(
            archetype, model, tools, options, roles or {}, state, coaching or {}, agents
        )
        self._nodes: dict[str, tuple[Callable[..., Work[Any]], Sequence[str]]] = {}

    @property
    def tools(self) -> Mapping[str, BaseTool]:
        """The agent's tools by name, with those of its middleware."""
        return self._setup.tools

    def add_node(
        self,
        node: Callable[..., Any],
        /,
        *,
        to: str | Sequence[str],
        name: str | None = None,
        **settings: Any,
    ) -> None:
        """Adds a node. A turn starts at the first one added.

        Args:
            node: A function or coroutine of `(state, run, **settings)`. It returns the name of
                the next node, or a `Command` with that as its `goto`, or None if there is only one.
            to: The nodes that it may go to. "finish" ends the turn.
            name: The default is the function's.
        """
        edges = [to] if isinstance(to, str) else list(to)
        name = name or str(getattr(node, "__name__", ""))
        body = nodes.as_body(node, name, edges, settings)
        self._lifecycle.entry = self._lifecycle.entry or name
        self._claim(name, partial(self._lifecycle.think, body), edges)

    def add_tools(
        self, name: str, /, *, to: str, return_direct: bool = True, keep_data: bool = False
    ) -> None:
        """Adds a node that runs the calls asked for with `run.call` or `run.send`.

        Args:
            to: The node that reads the results.
            return_direct: Whether the result of a `return_direct` tool ends the turn.
            keep_data: Whether a long list or record is stored whole, for code to read. A model is
                still shown only `Limits.result_chars` of it.
        """
        self._claim(name, self._lifecycle.act, [to])
        self._lifecycle.after_tools[name] = to
        if return_direct:
            self._lifecycle.may_return_direct.add(name)
        if keep_data:
            self._lifecycle.keeps_data.add(name)

    def compile(self) -> Agent:
        """Checks the wiring, and returns the agent."""
        options, setup = self._options, self._setup
        nodes.check_wiring(self._lifecycle, {name: to for name, (_, to) in self._nodes.items()})
        graph = self._build()
        own = [each for m in setup.middleware for each in getattr(m, "transformers", ())]
        transformers = [*stream_transformers(), *own, *(options.get("transformers") or ())]
        agent = graph.compile(
            checkpointer=options.get("checkpointer"),
            store=options.get("store"),
            interrupt_before=graph.with_own_names(options.get("interrupt_before")),
            interrupt_after=graph.with_own_names(options.get("interrupt_after")),
            debug=options.get("debug", False),
            name=setup.name,
            cache=options.get("cache"),
            transformers=list(dict.fromkeys(transformers)),
        )
        agent.__class__ = CompiledAgent  # `compile` offers no way to choose the class
        agent.stream_channels = [
            k for k in agent.stream_channels_list if k not in setup.schemas.hidden
        ]
        limits, steps_a_call = setup.limits, 10 + len(setup.middleware)
        return agent.with_config(
            # `Limits` ends a turn honestly, long before this would raise.
            recursion_limit=int(
                min(1000 + steps_a_call * (limits.model_calls + limits.tool_calls), 1e9)
            ),
            max_concurrency=PARALLEL_CALLS,
            metadata={"lc_agent_name": setup.name} if setup.name else {},
        )

    def _claim(self, name: str, work: Callable[..., Work[Any]], edges: Sequence[str]) -> None:
        if name in self._nodes or name in _OWN_NODES:
            raise InputError(f"there is already a node called {name!r}")
        self._nodes[name] = work, edges

    def _build(self) -> Builder:
        setup, lifecycle, schemas = self._setup, self._lifecycle, self._setup.schemas
        graph = Builder(
            schemas.state,
            self._options.get("context_schema"),
            input_schema=schemas.input,
            output_schema=schemas.output,
        )
        graph.setup, graph.entry, graph.after_tools = setup, lifecycle.entry, lifecycle.after_tools
        graph.reviews = setup.approve_writes or bool(using(setup.middleware, "after_model"))
        for key, channel in graph.channels.items():
            if type(channel) is LastValue:
                graph.channels[key] = LastWins(channel.typ, key)
        if setup.answer_classes and type(graph.channels["structured_response"]) is LastWins:
            graph.channels["structured_response"] = TypedAnswer(reduce(or_, setup.answer_classes))
        self._add(graph, "begin", lifecycle.begin, [lifecycle.entry])
        graph.add_edge(START, "begin")
        for name, (work, edges) in self._nodes.items():
            self._add(graph, name, work, edges)
        # These two are reached without a drawn edge.
        self._add(graph, "review", lifecycle.review, [*lifecycle.after_tools, "finish"])
        if setup.response_format:
            self._add(graph, "format", lifecycle.format, ["finish"])
        self._add(graph, "finish", lifecycle.finish, [END])
        return graph

    def _add(
        self, graph: Builder, name: str, work: Callable[..., Work[Any]], edges: Sequence[str]
    ) -> None:
        node, given = Node(graph, name, work), self._setup.schemas.visible
        policy = None if name in graph.after_tools else trace_policy()
        graph.add_node(
            name, node, input_schema=given, destinations=tuple(edges), trace_policy=policy
        )
