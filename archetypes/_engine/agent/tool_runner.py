"""LangGraph's `ToolNode`, made to run one call on the thread that asks for it."""

import asyncio
import inspect
from typing import Any

from langchain_core.messages import ToolCall
from langchain_core.runnables import RunnableConfig, ensure_config
from langgraph.prebuilt import ToolNode, ToolRuntime
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.runtime import Runtime

from archetypes._engine import upstream
from archetypes.concurrency import in_thread


class ToolRunner(ToolNode):
    """It still injects state, store and context, checks arguments and words a call's errors.

    `ToolNode.invoke` starts a thread pool each time. That costs an eighth of a step's CPU, and a
    tool that hangs in the pool keeps the process alive.
    """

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
        if not is_async:
            if getattr(request.tool, "func", True) is None:  # it has only a coroutine
                return asyncio.run(upstream.arun_tool(self, request, config))
            return upstream.run_tool(self, request, config)
        if request.tool is None or upstream.has_async(request.tool):
            return await upstream.arun_tool(self, request, config)
        return await asyncio.wrap_future(
            in_thread(lambda: upstream.run_tool(self, request, config))
        )

    def may_update_from_state(self, name: str) -> bool:
        """Whether it reads the state and may return a `Command`, as a counter does."""
        if not upstream.sees_state(self, name):
            return False
        tool = self.tools_by_name[name]
        function = getattr(tool, "func", None) or getattr(tool, "coroutine", None)
        returns = inspect.get_annotations(function).get("return", "Any") if function else "Any"
        return "Command" in str(returns) or "Any" in str(returns)
