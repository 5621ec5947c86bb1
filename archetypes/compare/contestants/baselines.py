"""What an archetype has to beat: no tools, one search, and LangChain's own agent.

All three are stock `create_agent` and share no agent code with the archetypes. The engine's meter
gives them the same limits and trace.
"""

import re
import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, ToolCallRequest
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolCall, ToolMessage
from langchain_core.runnables.graph import Graph
from langchain_core.tools import BaseTool

from archetypes._types.results import result_step
from archetypes._types.steps import one_call
from archetypes.compare.contestants.answer_form import AnswerInJson, answers_in_json
from archetypes.compare.contestants.metering import Tracer
from archetypes.compare.contestants.standalone import (
    baseline,
    callable_from_sync,
    guarded,
    search_tool,
    with_search_results,
)
from archetypes.compare.contestants.thread import Reply, Thread
from archetypes.kit import Limits, Status, Stop

NAMES = ("direct", "retrieve_once", "create_agent")

_THINKING = re.compile(r"<think>.*?(?:</think>|\Z)", re.DOTALL)


class Baseline:
    def __init__(
        self,
        name: str,
        model: BaseChatModel,
        tools: Sequence[BaseTool],
        *,
        system_prompt: str,
        middleware: Sequence[AgentMiddleware[Any, Any, Any]] = (),
    ) -> None:
        options = {"system_prompt": system_prompt, "middleware": middleware}
        self._standalone = partial(baseline, name, model, tools, **options)  # type: ignore[arg-type]
        tools = [callable_from_sync(tool) for tool in tools]
        self._loops = name == "create_agent"
        self._search = search_tool(tools) if name == "retrieve_once" else None
        form = [AnswerInJson()] if answers_in_json(model) and not self._loops else []
        self._agent: Any = create_agent(
            model,
            tools if self._loops else [],
            system_prompt=system_prompt,
            middleware=[*middleware, _ThroughTheMeter(), *form],
        )

    def standalone(self, limits: Limits) -> Any:
        """As a member of a hybrid."""
        return self._standalone(limits=limits)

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

        def ending(answer: str, status: Status, reason: str | None = None) -> Reply:
            return Reply(answer, status, reason, meter.steps, meter.usage)

        try:
            if search := self._search:
                meter.path.append("tools")
                message = with_search_results(message, search, meter.call_tool)
            reply = thread.send(self._agent, message, context=meter)["messages"][-1]
        except Stop as stop:
            return ending("", "stopped", str(stop))
        answer = _THINKING.sub("", reply.text).strip()
        if _was_cut(reply):
            return ending(answer, "stopped", "the reply was cut short")
        if not answer or "<tool_call>" in answer:
            return ending(answer, "stopped", "the model gave no usable reply")
        return ending(answer, "answered")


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
        return meter.call_tool(request.tool_call, lambda: handler(request))


class _ToolMeter(Tracer):
    ignore_agent = True  # tools' callbacks miss a call that hangs, or that names no tool

    def call_tool(self, call: ToolCall, run: Callable[[], Any]) -> ToolMessage:
        with self.budget.lock:
            self.check("tool_calls")
            self.spend(one_call("tool_calls"))
        started = time.monotonic()
        result = guarded(call, run, self.budget.limits)
        self.record(result_step("tools", call, result, seconds=time.monotonic() - started))
        return result
