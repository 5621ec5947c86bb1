"""What an archetype has to beat: no tools, one search, and LangChain's own agent.

All three are stock `create_agent` and share no agent code with the archetypes. The engine's meter
gives them the same limits and trace.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from math import inf
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ToolCallRequest
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolCall, ToolMessage
from langchain_core.runnables.graph import Graph
from langchain_core.tools import BaseTool

from archetypes._types.results import as_outputs, result_step, results_in
from archetypes._types.steps import one_call
from archetypes._types.tools import marks_of
from archetypes.compare.contestants.metering import Tracer
from archetypes.compare.contestants.standalone import (
    baseline,
    search_call,
    search_tool,
    searched,
    with_results,
)
from archetypes.compare.contestants.thread import Reply, Thread
from archetypes.kit import Limits, Stop
from archetypes.models.thinking import split_thinking

NAMES = ("direct", "retrieve_once", "create_agent")


class Baseline:
    def __init__(
        self,
        name: str,
        model: BaseChatModel,
        tools: Sequence[BaseTool],
        *,
        system_prompt: str,
        limits: Limits,
        middleware: Sequence[AgentMiddleware[Any, Any, Any]] = (),
    ) -> None:
        build = partial(baseline, model=model, tools=tools, system_prompt=system_prompt)
        self.standalone = partial(build, name, limits=limits, middleware=middleware)
        self._loops = name == "create_agent"
        self._search = search_tool(tools) if name == "retrieve_once" else None
        # The meter keeps the limits on calls, and the search is made where it can see.
        self._agent = build(
            name if self._loops else "direct",
            limits=replace(limits, model_calls=inf, tool_calls=inf),  # type: ignore[arg-type]
            middleware=[*middleware, _ThroughTheMeter()],
        )

    def get_graph(self) -> Graph:
        if self._loops:
            return self._agent.get_graph()
        graph = Graph()
        names = ["__start__", *(["tools"] if self._search else []), "model", "__end__"]
        for source, target in pairwise([graph.add_node(None, name) for name in names]):
            graph.add_edge(source, target)
        return graph

    def ask(self, thread: Thread, message: str) -> Reply:
        meter: _ToolMeter = thread.begin_turn(_ToolMeter)
        try:
            if search := self._search:
                meter.path.append("tools")
                call = search_call(message, search)
                found = meter.call_tool(
                    call, search, partial(searched, call, search, meter.budget.limits)
                )
                message = with_results(message, found)
            reply = thread.send(self._agent, message, context=meter)["messages"][-1]
        except Stop as stop:
            return Reply("", "stopped", str(stop), meter.steps, meter.usage)
        answer, reason = split_thinking(reply)[0].text.strip(), None
        if _was_cut(reply):
            reason = "the reply was cut short"
        elif not answer or "<tool_call>" in answer:
            reason = "the model gave no usable reply"
        return Reply(answer, "stopped" if reason else "answered", reason, meter.steps, meter.usage)


def _was_cut(reply: AIMessage) -> bool:
    keys = ("finish_reason", "stop_reason", "done_reason")
    reasons = {str(reply.response_metadata.get(key)).lower() for key in keys}
    return bool(reasons & {"length", "max_tokens"})


class _ThroughTheMeter(AgentMiddleware[Any, Any, Any]):
    """The meter is a run's context, so that all runs can share one agent."""

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]
    ) -> ToolMessage:
        meter: Any = request.runtime.context
        return meter.call_tool(request.tool_call, request.tool, partial(handler, request))


class _ToolMeter(Tracer):
    ignore_agent = True  # tools' callbacks miss a call that hangs, or that names no tool

    def call_tool(self, call: ToolCall, tool: BaseTool | None, run: Callable[[], Any]) -> Any:
        with self.budget.lock:
            self.check("tool_calls")
            self.spend(one_call("tool_calls"))
        started, returned = time.monotonic(), run()
        for result in results_in(as_outputs(returned), call):
            seconds = time.monotonic() - started
            self.record(result_step("tools", call, result, marks_of(tool), seconds=seconds))
        return returned
