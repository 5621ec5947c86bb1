"""Builds an archetype's nodes into a LangGraph graph with the interface of `create_agent`."""

from collections.abc import Callable
from functools import partial
from typing import Any, Generic, TypeVar, Unpack, get_args, get_type_hints

from langchain.agents import AgentState
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import SystemMessage
from langchain_core.runnables import RunnableConfig
from langgraph.graph import END, START
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime
from langgraph.utils.runnable import RunnableCallable

from archetypes._engine.concurrency import Work, run_now
from archetypes._engine.model.response_format import as_strategy
from archetypes._engine.setup import Options, Setup, Tools
from archetypes._engine.thread.editing import Builder
from archetypes._engine.thread.lifecycle import Lifecycle, Node
from archetypes._engine.thread.resuming import ResumableGraph
from archetypes._engine.thread.state import Scratch, join_schemas
from archetypes._engine.tool.approval import with_approval
from archetypes._engine.tool.runner import ToolRunner
from archetypes.errors import InputError
from archetypes.kit.limits import Limits
from archetypes.kit.run import Run
from archetypes.kit.tools import check_effects

Agent = CompiledStateGraph[Any, Any, Any, Any]
S = TypeVar("S", bound=Scratch)
# LangGraph's own pool has cores + 4 threads, too few for calls that mostly wait.
PARALLEL_CALLS = 32


class AgentGraph(Generic[S]):
    """A `StateGraph` whose nodes take the archetype's scratch state and a `Run`.

    A node returns the next node's name. Its `Literal` return type gives the graph its edges.
    """

    def __init__(
        self,
        scratch: type[S],
        model: BaseChatModel | None,
        tools: Tools,
        **options: Unpack[Options],
    ) -> None:
        if unknown := sorted(options.keys() - Options.__annotations__.keys()):
            raise TypeError(f"build() got an unexpected keyword argument {unknown[0]!r}")
        self._options = options
        middleware = tuple(options.get("middleware") or ())
        if len({m.name for m in middleware}) < len(middleware):
            raise InputError("the same middleware is given twice")
        given = [*(tool for m in middleware for tool in getattr(m, "tools", ())), *(tools or ())]
        runner = ToolRunner([tool for tool in given if not isinstance(tool, dict)])
        check_effects(runner.tools_by_name)
        if options.get("approve_writes"):
            middleware = with_approval(middleware, runner.tools_by_name)
        schemas: list[type] = [AgentState, *(m.state_schema for m in middleware)]
        schemas += filter(None, [options.get("state_schema")])
        state, inputs, outputs = join_schemas(schemas, scratch().outputs())
        self._graph = Builder(
            state, options.get("context_schema"), input_schema=inputs, output_schema=outputs
        )
        system = options.get("system_prompt")
        self.setup = Setup(
            model=model,
            tool_runner=runner,
            offered_tools=[
                *runner.tools_by_name.values(),
                *(t for t in given if isinstance(t, dict)),
            ],
            system_message=SystemMessage(system) if isinstance(system, str) else system,
            middleware=middleware,
            response_format=as_strategy(options.get("response_format")),
            name=options.get("name"),
            limits=options.get("limits") or Limits(),
            channels=self._graph.channels,
            inputs=frozenset(inputs.__annotations__),
        )
        self._lifecycle = Lifecycle(self.setup, scratch)
        self._nodes: dict[str, tuple[Callable[[Node], Work[Any]], tuple[str, ...]]] = {}

    def add_node(
        self, node: Callable[..., Work[str]], *, timed: bool = True, **settings: Any
    ) -> None:
        """The first node added is where a turn starts. `settings` are passed on to the node.

        A node that is not `timed` is never abandoned at `Limits.seconds`.
        """
        name = node.__name__
        if not self._nodes:
            self._lifecycle.entry = name
            self._lifecycle.archetype = node.__module__.rpartition(".")[2]
        body: Callable[[Scratch, Run], Work[str]] = partial(node, **settings)
        edges = get_args(get_type_hints(node)["return"])
        self._nodes[name] = partial(self._lifecycle.think, body, timed), edges

    def add_tools(self, name: str, *, then: str, return_direct: bool = True) -> None:
        """A node that runs the calls asked for with `run.call`, and goes on to `then`."""
        self._lifecycle.after_tools[name] = then
        if return_direct:
            self._lifecycle.may_return_direct.add(then)
        self._nodes[name] = self._lifecycle.act, (then,)

    def compile(self) -> Agent:
        options, lifecycle = self._options, self._lifecycle
        self._add("begin", lifecycle.begin, (lifecycle.entry,))
        self._graph.add_edge(START, "begin")
        for name, (work, edges) in self._nodes.items():
            # An option may leave a node out, and the edges to it go too.
            self._add(name, work, tuple(to for to in edges if to in {*self._nodes, "finish"}))
        # These two exist only when needed, and are reached without a drawn edge.
        if lifecycle.reviews:
            self._add("review", lifecycle.review, (*lifecycle.after_tools, "finish"))
        if self.setup.response_format:
            self._add("format", lifecycle.format, ("finish",))
        self._add("finish", lifecycle.finish, (END,))
        self._graph.entry, self._graph.after_tools = lifecycle.entry, lifecycle.after_tools
        self._graph.archetype, self._graph.tools = lifecycle.archetype, self.setup.tools
        agent = self._graph.compile(
            checkpointer=options.get("checkpointer"),
            store=options.get("store"),
            interrupt_before=self._own_names(options.get("interrupt_before")),
            interrupt_after=self._own_names(options.get("interrupt_after")),
            debug=options.get("debug", False),
            name=options.get("name"),
            cache=options.get("cache"),
        )
        agent.__class__ = ResumableGraph  # `compile` offers no way to choose the class
        limits = self.setup.limits
        config = RunnableConfig(
            # `Limits` ends a turn honestly, long before this would raise.
            recursion_limit=int(min(1000 + 10 * (limits.model_calls + limits.tool_calls), 1e9)),
            max_concurrency=PARALLEL_CALLS,
            metadata={"lc_agent_name": self.setup.name} if self.setup.name else {},
        )
        if options.get("checkpointer") not in (None, True, False):
            # By default a step is saved while the next one runs, and a kill can lose it.
            config["configurable"] = {"__pregel_durability": "sync"}
        return agent.with_config(config)

    def _own_names(self, names: list[str] | None) -> list[str] | None:
        return names and [own for name in names for own in self._graph.own_names(name)]

    def _add(self, name: str, work: Callable[[Node], Work[Any]], edges: tuple[str, ...]) -> None:
        def run(state: Any, config: RunnableConfig, runtime: Runtime[Any]) -> Any:
            return run_now(work(Node(name, state, config, runtime, False)))

        async def arun(state: Any, config: RunnableConfig, runtime: Runtime[Any]) -> Any:
            return await work(Node(name, state, config, runtime, True))

        action = RunnableCallable(run, arun, name=name, trace=False)
        self._graph.add_node(name, action, destinations=edges)
