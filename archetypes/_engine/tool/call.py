"""The one path for a tool call: middleware, approval, a deadline, and no repeated write."""

import re
import time
from typing import Any

from langchain.agents.middleware import ToolRetryMiddleware
from langchain_core.messages import ToolCall, ToolMessage
from langgraph.errors import GraphBubbleUp, GraphInterrupt
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command

from archetypes._engine.agent.approval import is_approved, needs_approval
from archetypes._engine.tool.journal import Journal
from archetypes._engine.turn.invocation import SCOPE
from archetypes._engine.turn.middleware import through_wrappers
from archetypes._engine.turn.scope import Rejected, Scope
from archetypes._engine.turn.turn import Turn
from archetypes._engine.turn.writes import in_words, writes_in
from archetypes._types import results
from archetypes._types.arguments import argument_problems
from archetypes._types.results import error_message
from archetypes._types.signals import Stop
from archetypes._types.steps import Call, Problem, Step, new_step, no_usage
from archetypes._types.tools import effect_of, is_archetype, marks_of
from archetypes.metering.meter import inside
from archetypes.tool_guard import UNKNOWN, Overdue, failure, in_time, problem_of

# What `HumanInTheLoopMiddleware` tells the model after an edit. It is no part of the result.
_EDIT_NOTICE = re.compile(r"\A.*? Executed instead: .*?\.(?:\n\nTool response:\n?|\Z)", re.DOTALL)

_EDITED = "a reviewer changed the call before it ran"


class ToolRun:
    """One call, however often middleware passes it on."""

    def __init__(self, turn: Turn, call: ToolCall, is_for_user: bool, keeps_data: bool) -> None:
        self._turn, self._is_for_user, self._keeps_data = turn, is_for_user, keeps_data
        runner = turn.setup.tool_runner
        self._request = runner.request_for(call, turn.visible_state, turn.config, turn.runtime)
        # A reviewer's edit, or middleware, may replace these.
        self._call, self._tool = self._request.tool_call, self._request.tool
        self._journal = turn.marks and Journal(turn, turn.marks, call)
        self._problem: Problem | None = None
        self._error: Exception | None = None
        self._write: ToolCall | None = None
        self._write_result: Any = None

    async def run(self) -> list[Command[Any]]:
        """Records the result, and returns any commands that the tool gave with it."""
        turn, journal = self._turn, self._journal
        try:
            outputs, steps = await self._outcome()
            if journal:
                await journal.finish({"outputs": outputs, "steps": steps})
                if journal.done:  # perhaps by another process
                    outputs, steps = journal.done["outputs"], journal.done["steps"]
        except GraphInterrupt:
            turn.spend(no_usage() | {"tool_calls": -1})  # it is counted when it goes on
            raise
        finally:
            if journal:
                journal.close()
        for step in steps:
            turn.record({"effect": None} | step, first=True)  # format 2 had no effects
        for message in outputs:
            if isinstance(message, ToolMessage):
                turn.add_message(message)
        return [item for item in outputs if isinstance(item, Command)]

    async def _outcome(self) -> tuple[list[Any], list[Step]]:
        turn, started = self._turn, time.monotonic()
        outputs, steps = results.as_outputs(await self._through_middleware()), []
        for message in results.results_in(outputs, self._call):
            marks, seconds = marks_of(self._tool), time.monotonic() - started
            step = results.result_step(
                turn.node, self._call, message, marks, self._problem, seconds
            )
            if not step["ok"] and (made := in_words(writes_in(turn.new_steps, ()))):
                message.content = f"{step['result']}\nIts own calls until then: {made}."
            chars = turn.setup.limits.result_chars
            if step["ok"] and turn.state.get("archetypes_open"):  # only code will read it
                chars *= results.DATA_TIMES_LONGER
            is_whole = self._is_for_user or (self._keeps_data and results.is_data(message, chars))
            results.make_safe(message, None if is_whole and step["ok"] else chars)
            steps.append(step | {"result": results.text_of(message)})
            if self._call != self._request.tool_call:
                steps[-1]["result"], was_edited = _EDIT_NOTICE.subn("", message.text)
                if was_edited:
                    steps.append(new_step(turn.node, "note", thought=_EDITED, problem="rejected"))
        return outputs, steps

    async def _through_middleware(self) -> Any:
        try:
            self._turn.claim("tool_calls")
        except Stop as stop:
            is_counted_out = self._turn.budget.left("tool_calls") <= 0
            return self._failed("over limit" if is_counted_out else "failed", f"Not run: {stop}.")
        try:
            return await through_wrappers(self._turn, "wrap_tool_call", self._request, self._once)
        except Exception as error:
            if error is not self._error:
                raise
            self._problem = "rejected" if isinstance(error, Rejected) else "failed"
            return failure(self._call, error, self._problem)

    def _failed(self, problem: Problem, text: str) -> ToolMessage:
        self._problem = problem
        return error_message(self._call, text)

    async def _once(self, request: ToolCallRequest) -> Any:
        tool = self._tool = request.tool
        self._call = request.tool_call
        if tool and isinstance(tool.args_schema, dict):  # LangChain does not check these
            problems = argument_problems(tool, self._call["args"])
            if problems:
                return self._failed("failed", f"Error: bad arguments: {'; '.join(problems)}")
        if tool is None or effect_of(tool) == "read":
            return await self._read(request)
        if self._write != self._call:
            self._write, self._write_result = self._call, None
            self._write_result = await self._change(request)
        elif self._error:
            raise self._error
        return self._write_result

    async def _read(self, request: ToolCallRequest) -> Any:
        try:
            return await self._attempt(request)
        except (ConnectionError, TimeoutError):
            if any(isinstance(m, ToolRetryMiddleware) for m in self._turn.middleware):
                raise
            return await self._attempt(request)

    async def _change(self, request: ToolCallRequest) -> Any:
        turn = self._turn
        # Middleware may have skipped the review, or put a write in the place of a read.
        was_asked = self._request.tool_call["id"] in turn.state["archetypes_outgoing"]["asked"]
        must_ask = turn.approves and needs_approval(request.tool) and not was_asked
        if must_ask and not is_approved(self._call):
            return self._failed("rejected", "Not run: the user rejected this call.")
        # An inner archetype keeps a journal of its own, and goes on from where it was.
        journal = None if is_archetype(request.tool) else self._journal
        if journal and await journal.start(self._call) != "run":
            return self._failed("outcome unknown", f"Error: a crash cut this call short. {UNKNOWN}")
        try:
            return await self._attempt(request)
        except GraphBubbleUp:
            if journal:
                await journal.pause()
            raise

    async def _attempt(self, request: ToolCallRequest) -> Any:
        turn, scope = self._turn, Scope(self._turn, self._call["id"] or "")
        marks, seconds = marks_of(request.tool), turn.budget.tool_seconds
        with turn.budget.lock:
            if seconds <= 0 or not turn.is_wanted:
                return self._failed("failed", "Not run: the time limit was reached.")
            if effect_of(request.tool) != "read":
                call = Call(id=scope.parent, name=self._call["name"], args=self._call["args"])
                turn.begin_write(new_step(turn.node, "tool", call=call, effect=marks.get("effect")))
        config = self._request.runtime.config
        config["configurable"][SCOPE] = scope
        try:
            with inside(scope):
                work = turn.setup.tool_runner.run(request, config, turn.is_async)
                return await in_time(work, seconds, turn.is_async)
        except GraphBubbleUp:
            raise
        except Exception as error:
            scope.cancel()
            problem = problem_of(error, marks)
            if problem == "failed" and not isinstance(error, Overdue):
                self._error = error  # middleware may retry it, or word it
                raise
            self._problem = problem
            return failure(self._call, error, problem)
