"""The one path for a tool call: middleware, a deadline, no repeated write, a bounded result."""

import asyncio
import re
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from langchain.agents.middleware import ToolRetryMiddleware
from langchain_core.messages import ToolCall, ToolMessage, convert_to_messages
from langchain_core.tools import BaseTool
from langgraph.errors import GraphBubbleUp
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command

from archetypes._engine.concurrency import OutOfTime, in_thread, within
from archetypes._engine.middleware import through_wrappers
from archetypes._engine.thread.state import no_usage
from archetypes._engine.thread.turn import Turn
from archetypes._engine.tool.journal import Journal
from archetypes.kit.arguments import argument_problems
from archetypes.kit.steps import Call, Problem, Step, new_step
from archetypes.kit.tools import effect_of
from archetypes.secrets import scrub

UNKNOWN = "Its outcome is unknown: it may have taken effect. Check before you try again."
_CUT_MIDWAY = re.compile(r"Timeout|ConnectionReset|Disconnected|ReadError|RemoteProtocolError")
# What `HumanInTheLoopMiddleware` tells the model after an edit. It is no part of the result.
_EDIT_NOTICE = re.compile(r"\A.*? Executed instead: .*?\.(?:\n\nTool response:\n?|\Z)", re.DOTALL)


def result_message(call: ToolCall, text: str) -> ToolMessage:
    """The result of a call that failed or never ran."""
    return ToolMessage(text, tool_call_id=call["id"], name=call["name"], status="error")


def result_step(
    node: str,
    call: ToolCall,
    result: ToolMessage,
    problem: Problem | None = None,
    seconds: float = 0,
) -> Step:
    if result.status != "error":
        problem = None
    elif result.additional_kwargs.get("lc_source") == "hitl_interrupt_decision":
        problem = "rejected"
    else:
        problem = problem or "failed"
    made = Call(id=call["id"] or "", name=call["name"], args=call["args"])
    return new_step(node, "tool", call=made, result=result.text, problem=problem, seconds=seconds)


class ToolRun:
    """One call, however often middleware passes it on."""

    def __init__(self, turn: Turn, request: ToolCallRequest) -> None:
        self._turn, self._request = turn, request
        self._call = request.tool_call  # a reviewer's edit replaces it
        self._problem: Problem | None = None
        self._error: Exception | None = None
        self._write: ToolCall | None = None
        self._write_result: Any = None

    async def run(self) -> list[Command[Any]]:
        """Records the result, and returns any commands that the tool gave with it."""
        turn, started = self._turn, time.monotonic()
        try:
            output = await through_wrappers(turn, "wrap_tool_call", self._request, self._once)
        except Exception as error:
            if error is not self._error:
                raise
            output = result_message(self._call, f"Error: {type(error).__name__}: {error}")
        outputs = output if isinstance(output, list) else [output]
        outputs = [_with_messages(item) for item in outputs]
        for message in _messages_in(outputs):
            if message.tool_call_id == self._call["id"]:
                _make_safe(message, turn.setup.limits.result_chars)
                seconds = time.monotonic() - started
                step = result_step(turn.node, self._call, message, self._problem, seconds)
                if self._call != self._request.tool_call:
                    step["result"] = _EDIT_NOTICE.sub("", message.text)
                turn.record(step)
        for message in outputs:
            if isinstance(message, ToolMessage):
                turn.add_message(message)
        turn.spend(no_usage() | {"tool_calls": 1})
        return [item for item in outputs if isinstance(item, Command)]

    async def _once(self, request: ToolCallRequest) -> Any:
        tool, self._call = request.tool, request.tool_call
        if tool and isinstance(tool.args_schema, dict):  # LangChain does not check these
            problems = argument_problems(tool, self._call["args"])
            if problems:
                return result_message(self._call, f"Error: bad arguments: {'; '.join(problems)}")
        if tool is None or effect_of(tool) == "read":
            return await self._read(request)
        if self._write != self._call:
            self._write, self._write_result = self._call, None
            self._write_result = await self._journaled(request)
        elif self._error:
            raise self._error
        return self._write_result

    async def _read(self, request: ToolCallRequest) -> Any:
        try:
            return await self._attempt(request)
        except (ConnectionError, TimeoutError):
            if any(isinstance(m, ToolRetryMiddleware) for m in self._turn.setup.middleware):
                raise
            return await self._attempt(request)

    async def _journaled(self, request: ToolCallRequest) -> Any:
        journal = Journal(self._turn, self._call)
        if not await journal.may_start():
            self._problem = "outcome unknown"
            return result_message(self._call, f"Error: a crash cut this call short. {UNKNOWN}")
        try:
            return await self._attempt(request)
        except GraphBubbleUp:
            await journal.mark("paused")
            raise
        except Exception as error:
            if not _may_have_arrived(error):
                raise
            self._problem, self._error = "outcome unknown", None
            return result_message(self._call, f"Error: outcome unknown ({error!r}). {UNKNOWN}")

    async def _attempt(self, request: ToolCallRequest) -> Any:
        turn = self._turn
        seconds = min(turn.setup.limits.tool_seconds, turn.seconds_left)
        if seconds <= 0:
            return result_message(self._call, "Not run: the time limit was reached.")
        try:
            return await within(seconds, self._execute(request), turn.is_async)
        except OutOfTime:
            text = f"Error: timed out after {seconds:.3g} seconds"
            if effect_of(request.tool) == "read":
                return result_message(self._call, f"{text}.")
            self._problem = "outcome unknown"
            return result_message(self._call, f"{text}, outcome unknown. {UNKNOWN}")
        except GraphBubbleUp:
            raise
        except Exception as error:
            self._error = error
            raise

    async def _execute(self, request: ToolCallRequest) -> Any:
        """Sync and async tools both work under both `invoke` and `ainvoke`."""
        runner, tool = self._turn.setup.tool_runner, request.tool
        config = self._request.runtime.config
        if not self._turn.is_async:
            if getattr(tool, "func", True) is None:  # it has only a coroutine
                return asyncio.run(runner.arun(request, config))
            return runner.run(request, config)
        if tool is None or _has_async(tool):
            return await runner.arun(request, config)
        return await asyncio.wrap_future(in_thread(lambda: runner.run(request, config)))


def _may_have_arrived(error: Exception) -> bool:
    """By name, since each HTTP and database client has classes of its own for these."""
    names = " ".join(kind.__name__ for kind in type(error).__mro__)
    never_sent = re.search(r"ConnectTimeout|PoolTimeout", names)
    return not never_sent and bool(_CUT_MIDWAY.search(names))


def _has_async(tool: BaseTool) -> bool:
    if hasattr(tool, "coroutine"):
        return tool.coroutine is not None
    return type(tool)._arun is not BaseTool._arun


def _with_messages(output: Any) -> Any:
    """A command may give its messages as dicts."""
    update = getattr(output, "update", None)
    if isinstance(update, dict) and isinstance(update.get("messages"), list):
        return replace(
            output, update=update | {"messages": convert_to_messages(update["messages"])}
        )
    return output


def _messages_in(outputs: list[Any]) -> Iterator[ToolMessage]:
    for output in outputs:
        update = getattr(output, "update", None)
        messages = update.get("messages", ()) if isinstance(update, dict) else [output]
        yield from (message for message in messages if isinstance(message, ToolMessage))


def _make_safe(result: ToolMessage, chars: int) -> None:
    if result.status == "error":
        result.content = scrub(result.text)
    text = result.text
    if len(text) > chars:
        cut = (
            f"{text[:chars]}\n[Cut: these are the first {chars} of {len(text)} characters. "
            "To get the rest, call the tool again and ask for a smaller part.]"
        )
        blocks = [] if isinstance(result.content, str) else result.content
        media = [block for block in blocks if isinstance(block, dict) and "text" not in block]
        result.content = [{"type": "text", "text": cut}, *media] if media else cut
