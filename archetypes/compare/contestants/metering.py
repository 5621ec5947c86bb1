"""Count what any graph spends, from LangChain's callbacks, with no help from the graph."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.outputs import LLMResult

from archetypes.compare.contestants.billing import billed
from archetypes.compare.results import ModelCall, Tokens
from archetypes.kit.limits import Limits
from archetypes.kit.steps import Call, Step, Usage, new_step
from archetypes.loading import one_line
from archetypes.secrets import hide_known


class LimitReached(Exception):
    """Its text names the limit."""


# LangChain logs whatever a callback raises, but this is how a call is refused.
logging.getLogger("langchain_core.callbacks.manager").addFilter(
    lambda record: f"callback: {LimitReached.__name__}(" not in record.getMessage()
)


class Tally(BaseCallbackHandler):
    """The nodes that ran, and the model calls that ended or failed.

    Attributes:
        before_call: May refuse a model call, by raising.
        after_call: Gets each call that has ended, and gives it as it is to be kept.
    """

    run_inline = raise_error = True

    def __init__(self) -> None:
        self.before_call: Callable[[], None] = lambda: None
        self.after_call: Callable[[ModelCall], ModelCall] = lambda call: call
        self.calls: list[ModelCall] = []
        self._asking: dict[UUID, tuple[str, Any]] = {}
        self.path: list[str] = []
        self._failed: list[tuple[Any, BaseException]] = []
        self._graph: UUID | None = None
        self._lock = threading.RLock()

    @property
    def model_calls(self) -> int:
        return len(self.calls)

    @property
    def errors(self) -> list[BaseException]:
        """Of the requests that did not succeed on a later try."""
        return [error for _, error in self._failed]

    def on_chain_start(self, serialized: Any, inputs: Any, **run: Any) -> None:
        if self._graph is None:
            self._graph = run["run_id"]
        elif run.get("parent_run_id") == self._graph and run.get("name") not in (None, "__start__"):
            self.path.append(run["name"])

    def on_chat_model_start(self, serialized: Any, messages: Any, **run: Any) -> None:
        self.on_llm_start(serialized, messages, **run)

    def on_llm_start(self, serialized: Any, prompts: Any, **run: Any) -> None:
        self.before_call()
        name = (run.get("metadata") or {}).get("ls_model_name") or ""
        self._asking[run["run_id"]] = name, prompts

    def on_llm_end(self, response: LLMResult, **run: Any) -> None:
        name, prompts = self._asking.pop(run["run_id"], ("", None))
        call = self.after_call(billed(name, _usage(response)))
        with self._lock:
            self.calls.append(call)
            self._failed = [failure for failure in self._failed if failure[0] != prompts]

    def on_llm_error(self, error: BaseException, **run: Any) -> None:
        with self._lock:
            self._failed.append((self._asking.pop(run["run_id"], ("", None))[1], error))

    def usage(self, tool_calls: int) -> Usage:
        return Usage(model_calls=self.model_calls, tool_calls=tool_calls, **total(self.calls))


class Tracer(Tally):
    """Also writes the trace and, if it `enforces` them, refuses a call past the limits."""

    def __init__(self, limits: Limits, enforces: bool) -> None:
        super().__init__()
        self._enforces = enforces
        self.steps: list[Step] = []
        self.tool_calls = 0
        self.reached: str | None = None
        self._limits, self._asked = limits, 0
        self._deadline = time.monotonic() + limits.seconds
        self._open: dict[UUID, tuple[str, float, Call | None]] = {}

    def on_llm_start(self, serialized: Any, prompts: Any, **run: Any) -> None:
        with self._lock:
            self._stop_if(self._asked >= self._limits.model_calls, "model calls")
            tokens = sum(step["tokens"] or 0 for step in self.steps)
            self._stop_if(tokens >= self._limits.tokens, "tokens")
            self._begin(run, None)
            self._asked += 1
        super().on_llm_start(serialized, prompts, **run)

    def on_llm_end(self, response: LLMResult, **run: Any) -> None:
        super().on_llm_end(response, **run)
        used = billed("", _usage(response))
        tokens = used["input_tokens"] and used["input_tokens"] + (used["output_tokens"] or 0)
        self._end(run, thought=str(response.generations[0][0].text) or None, tokens=tokens)

    def on_tool_start(self, serialized: Any, input_str: str, **run: Any) -> None:
        arguments = run.get("inputs")
        call = Call(
            id=run.get("tool_call_id") or str(run["run_id"]),
            name=serialized["name"],
            args=arguments if isinstance(arguments, dict) else {"input": input_str},
        )
        with self._lock:
            self._stop_if(self.tool_calls >= self._limits.tool_calls, "tool calls")
            self._begin(run, call)
            self.tool_calls += 1

    def on_tool_end(self, output: Any, **run: Any) -> None:
        failed = getattr(output, "status", None) == "error"
        result = hide_known(str(getattr(output, "text", output)))[: self._limits.result_chars]
        self._end(run, result=result, problem="failed" if failed else None)

    def on_tool_error(self, error: BaseException, **run: Any) -> None:
        self._end(
            run, result=hide_known(one_line(error))[: self._limits.result_chars], problem="failed"
        )

    def on_llm_error(self, error: BaseException, **run: Any) -> None:
        super().on_llm_error(error, **run)
        self.on_tool_error(error, **run)

    def _stop_if(self, is_reached: bool, limit: str) -> None:
        if is_reached and self._enforces:
            self.reached = limit
            raise LimitReached(limit)

    def _begin(self, run: dict[str, Any], call: Call | None) -> None:
        self._stop_if(time.monotonic() >= self._deadline, "seconds")
        node = (run.get("metadata") or {}).get("langgraph_node") or "graph"
        self._open[run["run_id"]] = node, time.monotonic(), call

    def _end(self, run: dict[str, Any], **fields: Any) -> None:
        if begun := self._open.pop(run["run_id"], None):
            node, started, call = begun
            seconds = time.monotonic() - started
            self.steps.append(
                new_step(node, "tool" if call else "model", call=call, seconds=seconds, **fields)
            )


def total(counts: Sequence[Tokens]) -> Tokens:
    """Unknown, if any part is."""
    if any(None in (each["input_tokens"], each["output_tokens"]) for each in counts):
        return Tokens(input_tokens=None, output_tokens=None)
    return Tokens(
        input_tokens=sum(each["input_tokens"] or 0 for each in counts),
        output_tokens=sum(each["output_tokens"] or 0 for each in counts),
    )


def by_model(calls: Sequence[ModelCall]) -> dict[str, Tokens]:
    models = dict.fromkeys(call["model"] for call in calls)
    return {model: total([call for call in calls if call["model"] == model]) for model in models}


def _usage(response: LLMResult) -> dict[str, Any]:
    message = getattr(response.generations[0][0], "message", None)
    return getattr(message, "usage_metadata", None) or {}
