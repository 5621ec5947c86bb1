"""Holds any LangChain code to a budget, and traces it, by callbacks alone."""

import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import ToolMessage
from langchain_core.outputs import LLMResult
from langchain_core.tracers.context import register_configure_hook
from langgraph.errors import GraphInterrupt

from archetypes._types.json_text import to_json
from archetypes._types.results import has_failed, text_of, with_its_data
from archetypes._types.steps import Call, Step, Usage, new_step, one_call, tokens_of, total_tokens
from archetypes.loading import one_line
from archetypes.metering.budget import Budget, Kind
from archetypes.secrets import hide_known, scrub
from archetypes.tool_guard import problem_of


class Meter(BaseCallbackHandler):
    """A call past the limits raises `Stop` where it is made."""

    run_inline = raise_error = True

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self.steps: list[Step] = []
        self._open: dict[UUID, tuple[Step, float, Mapping[str, Any]]] = {}  # with its tool's marks

    def check(self, kind: Kind) -> None:
        self.budget.check(kind)

    def spend(self, usage: Usage) -> None:
        self.budget.add(usage)

    def record(self, step: Step) -> None:
        self.steps.append(step)

    def on_chat_model_start(self, serialized: Any, messages: Any, **run: Any) -> None:
        self.on_llm_start(serialized, messages, **run)

    def on_llm_start(self, serialized: Any, prompts: Any, **run: Any) -> None:
        self._begin("model_calls", None, run)

    def on_llm_end(self, response: LLMResult, **run: Any) -> None:
        if run["run_id"] in self._open:
            used = tokens_in(response)
            self.spend(used)
            thought = str(response.generations[0][0].text) or None
            self._end(run, thought=thought, tokens=total_tokens(used))

    def on_tool_start(self, serialized: Any, input_str: str, **run: Any) -> None:
        self._begin("tool_calls", call_in(serialized, input_str, run), run)

    def on_tool_end(self, output: Any, **run: Any) -> None:
        if run["run_id"] in self._open:
            if not isinstance(output, ToolMessage):
                text = output if isinstance(output, str) else to_json(output)
                output = ToolMessage(text, tool_call_id="")
            failed = has_failed(output, self._open[run["run_id"]][2])
            result = (scrub if failed else hide_known)(text_of(with_its_data(output)))
            chars = self.budget.limits.result_chars
            self._end(run, result=result[:chars], problem="failed" if failed else None)

    def on_tool_error(self, error: BaseException, **run: Any) -> None:
        if isinstance(error, GraphInterrupt):  # it has only paused
            self._open.pop(run["run_id"], None)
        elif run["run_id"] in self._open:
            step, _, marks = self._open[run["run_id"]]
            result = scrub(one_line(error)[: self.budget.limits.result_chars])
            problem = problem_of(error, marks) if step["call"] else "failed"
            self._end(run, result=result, problem=problem)

    def on_llm_error(self, error: BaseException, **run: Any) -> None:
        self.on_tool_error(error, **run)

    def _begin(self, kind: Kind, call: Call | None, run: dict[str, Any]) -> None:
        with self.budget.lock:
            self.check(kind)
            self.spend(one_call(kind))
        marks = run.get("metadata") or {}
        node, effect = marks.get("langgraph_node") or "graph", marks.get("effect") if call else None
        step = new_step(node, "tool" if call else "model", call=call, effect=effect)
        self._open[run["run_id"]] = step, time.monotonic(), marks

    def _end(self, run: dict[str, Any], **fields: Any) -> None:
        step, started, _ = self._open.pop(run["run_id"])
        seconds = round(time.monotonic() - started, 4)
        ended: Any = step | {"ok": not fields.get("problem"), "seconds": seconds}
        self.record(ended | fields)


def tokens_in(response: LLMResult) -> Usage:
    message = getattr(response.generations[0][0], "message", None)
    return tokens_of(getattr(message, "usage_metadata", None))


def call_in(serialized: Any, input_str: str, run: dict[str, Any]) -> Call:
    arguments = run.get("inputs")
    return Call(
        id=run.get("tool_call_id") or str(run["run_id"]),
        name=serialized["name"],
        args=arguments if isinstance(arguments, dict) else {"input": input_str},
    )


def _is_news(record: logging.LogRecord) -> bool:
    """LangChain warns of each error in a callback, but these are how a meter stops or pauses."""
    error = str(record.args[-1]) if isinstance(record.args, tuple) and record.args else ""
    return not error.startswith(("Stop(", "Rejected(", "GraphInterrupt("))


logging.getLogger("langchain_core.callbacks.manager").addFilter(_is_news)


# The meter that LangChain adds to every call made in this context.
current: ContextVar[Meter | None] = ContextVar("archetypes_scope", default=None)
register_configure_hook(current, inheritable=False)


@contextmanager
def inside(meter: Meter | None) -> Iterator[None]:
    token = current.set(meter)
    try:
        yield
    finally:
        current.reset(token)
