"""LangGraph's `ToolNode`, made to run one call on the thread that asks for it."""

import asyncio
from collections.abc import Sequence
from functools import cached_property
from typing import Any, get_args, get_origin, get_type_hints

from langchain_core.messages import ToolCall, ToolMessage
from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.runnables.config import var_child_runnable_config
from langchain_core.tools import BaseTool
from langchain_core.tools.base import get_all_basemodel_annotations
from langgraph.prebuilt import InjectedState, ToolNode, ToolRuntime
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.runtime import Runtime

from archetypes._engine import upstream
from archetypes.concurrency import in_thread

_NO_CALL = [ToolCall(name="", args={}, id="", type="tool_call")]


class ToolRunner:
    """The node still injects state, store and context, checks arguments and words a call's errors.

    `ToolNode.invoke` starts a thread pool each time. That costs an eighth of a step's CPU, and a
    tool that hangs in the pool keeps the process alive. So the node is invoked once, for the
    handler that it gives to `wrap_tool_call`, which runs any request.
    """

    def __init__(self, tools: Sequence[Any]) -> None:
        self._node = ToolNode(tools, wrap_tool_call=self._keep, awrap_tool_call=self._akeep)
        self.tools_by_name = self._node.tools_by_name
        self._handler: Any = None
        self._ahandler: Any = None

    def request_for(
        self, call: ToolCall, state: dict[str, Any], config: RunnableConfig, runtime: Runtime[Any]
    ) -> ToolCallRequest:
        """What `wrap_tool_call` middleware gets. A test holds it against `create_agent`'s."""
        config = ensure_config(config)
        config["metadata"]["lc_tool_call_id"] = call["id"]
        offered: ToolRuntime[Any, Any] = ToolRuntime(
            state=state,
            tool_call_id=call["id"],
            config=config,
            context=runtime.context,
            store=runtime.store,
            stream_writer=runtime.stream_writer,
            tools=list(self.tools_by_name.values()),
            execution_info=runtime.execution_info,
            server_info=runtime.server_info,
        )
        tool, call = self.tools_by_name.get(call["name"]), call | {"type": "tool_call"}
        return ToolCallRequest(tool_call=call, tool=tool, state=state, runtime=offered)

    async def run(self, request: ToolCallRequest, config: RunnableConfig, is_async: bool) -> Any:
        """Sync and async tools both work under both `invoke` and `ainvoke`."""
        token = var_child_runnable_config.set(config)
        try:
            if not is_async:
                has_only_async = getattr(request.tool, "func", True) is None
                return asyncio.run(self._acall(request)) if has_only_async else self._call(request)
            if request.tool is None or upstream.has_async(request.tool):
                return await self._acall(request)
            return await asyncio.wrap_future(in_thread(lambda: self._call(request)))
        finally:
            var_child_runnable_config.reset(token)

    def may_update_from_state(self, name: str) -> bool:
        return name in self._updaters

    @cached_property
    def _updaters(self) -> set[str]:
        return {name for name, tool in self.tools_by_name.items() if _may_update_from_state(tool)}

    def _call(self, request: ToolCallRequest) -> Any:
        if self._handler is None:
            self._node.invoke(_NO_CALL, runtime=Runtime())
        return self._handler(request)

    async def _acall(self, request: ToolCallRequest) -> Any:
        if self._ahandler is None:
            await self._node.ainvoke(_NO_CALL, runtime=Runtime())
        return await self._ahandler(request)

    def _keep(self, request: Any, handler: Any) -> ToolMessage:
        request.runtime.config.clear()  # the handler passes it on; now the context's counts
        self._handler = handler
        return ToolMessage("", tool_call_id="")

    async def _akeep(self, request: Any, handler: Any) -> ToolMessage:
        request.runtime.config.clear()
        self._ahandler = handler
        return ToolMessage("", tool_call_id="")


def _may_update_from_state(tool: BaseTool) -> bool:
    """Whether it reads the state and may return a `Command`, as a counter does."""
    function = getattr(tool, "func", None) or getattr(tool, "coroutine", None)
    hints = get_type_hints(function, include_extras=True) if function else {}
    returns = str(hints.pop("return", Any))
    hints |= get_all_basemodel_annotations(tool.get_input_schema())
    sees_state = "runtime" in hints or any(map(_is_state, hints.values()))
    return sees_state and ("Command" in returns or "Any" in returns)


def _is_state(hint: Any) -> bool:
    kind = get_origin(hint) or hint
    is_given = issubclass(
        kind if isinstance(kind, type) else type(kind), InjectedState | ToolRuntime
    )
    return is_given or any(map(_is_state, get_args(hint)))
