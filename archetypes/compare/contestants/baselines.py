"""What an archetype has to beat: no tools, one search, and LangChain's own agent.

All three are stock `create_agent` and share no agent code with the archetypes. A middleware gives
them the same limits, trace and status.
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
from langchain.agents.middleware import (
    AgentMiddleware,
    ModelRequest,
    ModelResponse,
    ToolCallRequest,
)
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.runnables.graph import Graph
from langchain_core.tools import BaseTool

from archetypes._engine.concurrency import in_thread
from archetypes.compare.contestants.answer_form import AnswerInJson, answers_in_json
from archetypes.compare.contestants.metering import LimitReached, Tally
from archetypes.kit.limits import Limits
from archetypes.kit.steps import Call, Status, Step, new_step
from archetypes.loading import one_line
from archetypes.secrets import hide_known, scrub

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
        limits: Limits,
        middleware: Sequence[AgentMiddleware[Any, Any, Any]] = (),
    ) -> None:
        tools = [_callable_from_sync(tool) for tool in tools]
        self._limits, self._loops = limits, name == "create_agent"
        self._search = _search_tool(tools) if name == "retrieve_once" else None
        form = [AnswerInJson()] if answers_in_json(model) and not self._loops else []
        self._agent: Any = create_agent(
            model,
            tools if self._loops else [],
            system_prompt=system_prompt,
            middleware=[*middleware, _Metered(), *form],
        )

    def get_graph(self) -> Graph:
        if self._loops:
            return self._agent.get_graph()
        graph = Graph()
        names = ["__start__", *(["tools"] if self._search else []), "model", "__end__"]
        for source, target in pairwise([graph.add_node(None, name) for name in names]):
            graph.add_edge(source, target)
        return graph

    def ask(self, question: str, tally: Tally) -> dict[str, Any]:
        """Returns the same keys as an archetype does."""
        meter = _Meter(self._limits, tally)
        try:
            if search := self._search:
                tally.path.append("tools")
                argument = next(iter(search.args))
                query = question[: search.args[argument].get("maxLength")]
                call = Call(id="retrieve", name=search.name, args={argument: query})
                found = meter.call_tool(call, lambda: search.invoke(call["args"]))
                question = f"Search results:\n{found.text}\n\nQuestion: {question}"
            given = {"messages": [HumanMessage(question)]}
            reply = self._agent.invoke(given, {"callbacks": [tally]}, context=meter)["messages"][-1]
        except LimitReached as limit:
            return meter.ending("", "stopped", f"reached the limit on {limit}")
        answer = _THINKING.sub("", reply.text).strip()
        if _was_cut(reply):
            return meter.ending(answer, "stopped", "the reply was cut short")
        if not answer or "<tool_call>" in answer:
            return meter.ending(answer, "stopped", "the model gave no usable reply")
        return meter.ending(answer, "answered", None)


def _callable_from_sync(tool: BaseTool) -> BaseTool:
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


class _Metered(AgentMiddleware[Any, Any, Any]):
    """Hands each call to its run's meter, so that all runs can share one agent."""

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse]
    ) -> ModelResponse:
        return request.runtime.context.call_model(lambda: handler(request))

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]
    ) -> ToolMessage:
        asked = request.tool_call
        call = Call(id=asked["id"] or "", name=asked["name"], args=asked["args"])
        meter: Any = request.runtime.context
        return meter.call_tool(call, lambda: handler(request))


class _Meter:
    """Records one run, holds it to its limits, and shows the model a tool's failure."""

    def __init__(self, limits: Limits, tally: Tally) -> None:
        self._limits, self._tally = limits, tally
        self._deadline = time.monotonic() + limits.seconds
        self._steps: list[Step] = []
        self._tool_calls = 0
        self._lock = threading.Lock()

    def call_model(self, run: Callable[[], ModelResponse]) -> ModelResponse:
        started = time.monotonic()
        if self._tally.model_calls >= self._limits.model_calls:
            raise LimitReached("model calls")
        if sum(step["tokens"] or 0 for step in self._steps) >= self._limits.tokens:
            raise LimitReached("tokens")
        if started >= self._deadline:
            raise LimitReached("seconds")
        response = run()
        reply = next(message for message in response.result if isinstance(message, AIMessage))
        tokens = reply.usage_metadata["total_tokens"] if reply.usage_metadata else None
        seconds = time.monotonic() - started
        self._steps.append(
            new_step("model", "model", thought=reply.text or None, tokens=tokens, seconds=seconds)
        )
        return response

    def call_tool(self, call: Call, run: Callable[[], Any]) -> ToolMessage:
        with self._lock:
            if self._tool_calls >= self._limits.tool_calls:
                raise LimitReached("tool calls")
            self._tool_calls += 1
        started = time.monotonic()
        seconds = min(self._limits.tool_seconds, threading.TIMEOUT_MAX)
        try:
            if not wait([running := in_thread(run)], seconds).done:
                raise TimeoutError(f"the tool gave no result in {seconds:g} s")
            result = running.result()
        except Exception as error:
            result = ToolMessage(one_line(error), tool_call_id=call["id"], status="error")
        if not isinstance(result, ToolMessage):
            result = ToolMessage(str(result), tool_call_id=call["id"])
        text, room = hide_known(result.text), self._limits.result_chars
        if len(text) > room:
            text = f"{text[:room]}\n(The rest was cut.)"
        if (text := scrub(text) if result.status == "error" else text) != result.text:
            result.content = text
        self._steps.append(
            new_step(
                "tools",
                "tool",
                call=call,
                result=str(result.text),
                problem="failed" if result.status == "error" else None,
                seconds=time.monotonic() - started,
            )
        )
        return result

    def ending(self, answer: str, status: Status, reason: str | None) -> dict[str, Any]:
        return {
            "messages": [AIMessage(answer)],
            "status": status,
            "reason": reason,
            "steps": self._steps,
            "usage": self._tally.usage(self._tool_calls),
        }
