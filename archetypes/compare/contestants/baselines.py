"""What an archetype has to beat: no tools, one search, and LangChain's own agent.

All three are stock `create_agent` and share no agent code with the archetypes. The engine's meter
gives them the same limits and trace.
"""

import asyncio
import re
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import wait
from itertools import pairwise
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, ToolCallRequest
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolCall, ToolMessage
from langchain_core.runnables.graph import Graph
from langchain_core.tools import BaseTool

from archetypes._engine.concurrency import in_thread
from archetypes._engine.tool.results import error_message, make_safe, result_step
from archetypes.compare.contestants.answer_form import AnswerInJson, answers_in_json
from archetypes.compare.contestants.metering import Tracer
from archetypes.compare.contestants.thread import Reply, Thread
from archetypes.kit.signals import Stop
from archetypes.kit.steps import Status, one_call
from archetypes.loading import one_line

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
        tools = [callable_from_sync(tool) for tool in tools]
        self._loops = name == "create_agent"
        self._search = _search_tool(tools) if name == "retrieve_once" else None
        form = [AnswerInJson()] if answers_in_json(model) and not self._loops else []
        self._agent: Any = create_agent(
            model,
            tools if self._loops else [],
            system_prompt=system_prompt,
            middleware=[*middleware, _ThroughTheMeter(), *form],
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

        def ending(answer: str, status: Status, reason: str | None = None) -> Reply:
            return Reply(answer, status, reason, meter.steps, meter.usage)

        try:
            if search := self._search:
                meter.path.append("tools")
                argument = next(iter(search.args))
                query = message[: search.args[argument].get("maxLength")]
                call = ToolCall(id="retrieve", name=search.name, args={argument: query})
                found = meter.call_tool(call, lambda: search.invoke(call["args"]))
                message = f"Search results:\n{found.text}\n\nQuestion: {message}"
            reply = thread.send(self._agent, message, context=meter)["messages"][-1]
        except Stop as stop:
            return ending("", "stopped", str(stop))
        answer = _THINKING.sub("", reply.text).strip()
        if _was_cut(reply):
            return ending(answer, "stopped", "the reply was cut short")
        if not answer or "<tool_call>" in answer:
            return ending(answer, "stopped", "the model gave no usable reply")
        return ending(answer, "answered")


def callable_from_sync(tool: BaseTool) -> BaseTool:
    """The archetypes can run a tool that is only async, so the baselines must too."""
    if getattr(tool, "func", True) is not None or not (code := getattr(tool, "coroutine", None)):
        return tool
    return tool.model_copy(update={"func": lambda *a, **k: asyncio.run(code(*a, **k))})


def _search_tool(tools: Sequence[BaseTool]) -> BaseTool | None:
    """The reading tool whose first argument is the only one it needs, and is text."""

    def takes_a_query(tool: BaseTool) -> bool:
        arguments = list(tool.args.values())
        return (
            (tool.metadata or {}).get("effect") == "read"
            and bool(arguments)
            and arguments[0].get("type") == "string"
            and all("default" in argument for argument in arguments[1:])
        )

    def rank(tool: BaseTool) -> tuple[bool, bool, bool]:
        return tool.name != "search", "search" not in tool.name, tool.name == "calculator"

    return min(filter(takes_a_query, tools), key=rank, default=None)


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
    """Gives a tool what it has in an archetype: a deadline, and a failure that the model sees."""

    ignore_agent = True  # tools' callbacks miss a call that hangs, or that names no tool

    def call_tool(self, call: ToolCall, run: Callable[[], Any]) -> ToolMessage:
        with self.budget.lock:
            self.check("tool_calls")
            self.spend(one_call("tool_calls"))
        started, limits = time.monotonic(), self.budget.limits
        seconds = min(limits.tool_seconds, threading.TIMEOUT_MAX)
        try:
            if not wait([running := in_thread(run)], seconds).done:
                raise TimeoutError(f"the tool gave no result in {seconds:g} s")
            result = running.result()
        except Exception as error:
            result = error_message(call, one_line(error))
        if not isinstance(result, ToolMessage):
            result = ToolMessage(str(result), tool_call_id=call["id"])
        make_safe(result, limits.result_chars)
        self.record(result_step("tools", call, result, seconds=time.monotonic() - started))
        return result
