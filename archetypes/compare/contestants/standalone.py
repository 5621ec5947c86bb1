"""The baselines as graphs that need no comparison."""

import asyncio
from collections.abc import Callable, Sequence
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

from archetypes._types.results import text_of
from archetypes.compare.contestants.answer_form import AnswerInJson, answers_in_json
from archetypes.concurrency import run_now
from archetypes.kit import Limits, effect_of
from archetypes.tool_guard import guarded


def baseline(
    name: str,
    /,
    model: BaseChatModel,
    tools: Sequence[BaseTool],
    *,
    system_prompt: str,
    limits: Limits,
    middleware: Sequence[AgentMiddleware[Any, Any, Any]] = (),
    **options: Any,
) -> Any:
    """`direct`, `retrieve_once` or `create_agent`, as a graph that needs no comparison.

    It keeps the limits on calls and on each tool, but not those on tokens and seconds.
    `options` are those of `create_agent`.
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
    graph: Any = create_agent(model, tools, system_prompt=system_prompt, middleware=more, **options)
    graph.name = (
        options.get("name") or name
    )  # as an argument, it would also be sent with each of its messages
    return graph


def search_call(message: str, search: BaseTool) -> ToolCall:
    argument = next(iter(search.args))
    query = message[: search.args[argument].get("maxLength")]
    return ToolCall(id="retrieve", name=search.name, args={argument: query}, type="tool_call")


def searched(call: ToolCall, search: BaseTool, limits: Limits) -> ToolMessage:
    return _guarded_now(call, search, partial(callable_from_sync(search).invoke, call), limits)


def with_results(message: str, found: ToolMessage) -> str:
    return f"Search results:\n{text_of(found)}\n\nQuestion: {message}"


def _guarded_now(call: ToolCall, tool: Any, run: Callable[[], Any], limits: Limits) -> Any:
    async def work() -> Any:
        return run()

    return run_now(guarded(call, tool, work(), limits, is_async=False))


class _GuardedTools(AgentMiddleware[Any, Any, Any]):
    def __init__(self, limits: Limits) -> None:
        self._limits = limits

    def wrap_tool_call(self, request: Any, handler: Any) -> Any:
        return _guarded_now(
            request.tool_call, request.tool, partial(handler, request), self._limits
        )

    async def awrap_tool_call(self, request: Any, handler: Any) -> Any:
        return await guarded(request.tool_call, request.tool, handler(request), self._limits, True)


class _SearchFirst(AgentMiddleware[Any, Any, Any]):
    def __init__(self, search: BaseTool, limits: Limits) -> None:
        self._search, self._limits = search, limits

    def before_agent(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        asked = next((m for m in reversed(state["messages"]) if m.type == "human"), None)
        if asked is None:
            return None
        found = searched(search_call(asked.text, self._search), self._search, self._limits)
        return {"messages": [asked.model_copy(update={"content": with_results(asked.text, found)})]}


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
            effect_of(tool) == "read"
            and bool(arguments)
            and arguments[0].get("type") == "string"
            and all("default" in argument for argument in arguments[1:])
        )

    def rank(tool: BaseTool) -> tuple[bool, bool, bool]:
        return tool.name != "search", "search" not in tool.name, tool.name == "calculator"

    return min(filter(takes_a_query, tools), key=rank, default=None)
