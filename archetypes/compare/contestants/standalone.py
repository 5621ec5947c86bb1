"""The baselines as graphs that need no comparison."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import wait
from functools import partial
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import (
    AgentMiddleware,
    ModelCallLimitMiddleware,
    ToolCallLimitMiddleware,
)
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import ToolCall, ToolMessage
from langchain_core.tools import BaseTool

from archetypes._types.results import error_message, make_safe
from archetypes.compare.contestants.answer_form import AnswerInJson, answers_in_json
from archetypes.concurrency import in_thread
from archetypes.kit import Limits
from archetypes.loading import one_line


def baseline(
    name: str,
    model: BaseChatModel,
    tools: Sequence[BaseTool],
    *,
    system_prompt: str,
    limits: Limits,
    middleware: Sequence[AgentMiddleware[Any, Any, Any]] = (),
) -> Any:
    """`direct`, `retrieve_once` or `create_agent`, as a graph that needs no comparison.

    It keeps the limits on calls and on each tool, but not those on tokens and seconds.
    """
    tools, more = [callable_from_sync(tool) for tool in tools], list(middleware)
    if name == "create_agent":
        more.append(_GuardedTools(limits))
        if limits.model_calls < float("inf"):
            more.append(ModelCallLimitMiddleware(run_limit=int(limits.model_calls)))
        if limits.tool_calls < float("inf"):
            more.append(ToolCallLimitMiddleware(run_limit=int(limits.tool_calls)))
    else:
        if name == "retrieve_once" and (search := search_tool(tools)):
            more.append(_SearchFirst(search, limits))
        tools, more = [], [*more, AnswerInJson()] if answers_in_json(model) else more
    graph: Any = create_agent(model, tools, system_prompt=system_prompt, middleware=more)
    graph.name = name  # as an argument, it would also be sent with each of its messages
    return graph


def guarded(call: ToolCall, run: Callable[[], Any], limits: Limits) -> ToolMessage:
    """Gives a tool what it has in an archetype: a deadline, and a failure that the model sees."""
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
    return result


def with_search_results(
    message: str, search: BaseTool, call_tool: Callable[[ToolCall, Callable[[], Any]], ToolMessage]
) -> str:
    argument = next(iter(search.args))
    query = message[: search.args[argument].get("maxLength")]
    call = ToolCall(id="retrieve", name=search.name, args={argument: query})
    found = call_tool(call, lambda: search.invoke(call["args"]))
    return f"Search results:\n{found.text}\n\nQuestion: {message}"


class _GuardedTools(AgentMiddleware[Any, Any, Any]):
    def __init__(self, limits: Limits) -> None:
        self._limits = limits

    def wrap_tool_call(self, request: Any, handler: Any) -> ToolMessage:
        return guarded(request.tool_call, lambda: handler(request), self._limits)

    async def awrap_tool_call(self, request: Any, handler: Any) -> ToolMessage:
        loop = asyncio.get_running_loop()

        def run() -> Any:
            return asyncio.run_coroutine_threadsafe(handler(request), loop).result()

        return await asyncio.to_thread(guarded, request.tool_call, run, self._limits)


class _SearchFirst(AgentMiddleware[Any, Any, Any]):
    def __init__(self, search: BaseTool, limits: Limits) -> None:
        self._search, self._call_tool = search, partial(guarded, limits=limits)

    def before_agent(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        asked = next((m for m in reversed(state["messages"]) if m.type == "human"), None)
        if asked is None:
            return None
        text = with_search_results(str(asked.text), self._search, self._call_tool)
        return {"messages": [asked.model_copy(update={"content": text})]}


def callable_from_sync(tool: BaseTool) -> BaseTool:
    """The archetypes can run a tool that is only async, so the baselines must too."""
    if getattr(tool, "func", True) is not None or not (code := getattr(tool, "coroutine", None)):
        return tool
    return tool.model_copy(update={"func": lambda *a, **k: asyncio.run(code(*a, **k))})


def search_tool(tools: Sequence[BaseTool]) -> BaseTool | None:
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
