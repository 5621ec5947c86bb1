"""LangGraph's `ToolNode`, made to run one call on the thread that asks for it."""

from typing import Any

from langchain_core.messages import ToolCall
from langchain_core.runnables import RunnableConfig, ensure_config
from langgraph.prebuilt import ToolNode, ToolRuntime
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.runtime import Runtime


class ToolRunner(ToolNode):
    """It still injects state, store and context, checks arguments and words a call's errors.

    `ToolNode.invoke` starts a thread pool each time. That costs an eighth of a step's CPU, and a
    tool that hangs in the pool keeps the process alive.
    """

    def request_for(
        self, call: ToolCall, config: RunnableConfig, runtime: Runtime[Any]
    ) -> ToolCallRequest:
        """What `wrap_tool_call` middleware gets. A test holds it against `create_agent`'s."""
        calls: list[Any] = [call | {"type": "tool_call"}]
        config = ensure_config(config)
        config["metadata"]["lc_tool_call_id"] = call["id"]
        state = self._extract_state(calls, config)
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
        tool = self.tools_by_name.get(call["name"])
        return ToolCallRequest(tool_call=calls[0], tool=tool, state=state, runtime=offered)

    def run(self, request: ToolCallRequest, config: RunnableConfig) -> Any:
        return self._execute_tool_sync(request, "tool_calls", config)

    async def arun(self, request: ToolCallRequest, config: RunnableConfig) -> Any:
        return await self._execute_tool_async(request, "tool_calls", config)
