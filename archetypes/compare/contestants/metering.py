"""Count what any graph spends, from LangChain's callbacks, with no help from the graph."""

import threading
import time
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.outputs import LLMResult

from archetypes.compare.results import Tokens
from archetypes.kit.limits import Limits
from archetypes.kit.steps import Call, Step, Usage, new_step
from archetypes.loading import one_line


class LimitReached(Exception):
    """Its text names the limit."""


class Tally(BaseCallbackHandler):
    """The nodes that ran, the failed model calls, and each model's tokens ("" if unnamed)."""

    run_inline = raise_error = True

    def __init__(self) -> None:
        self.model_calls = 0
        self.by_model: dict[str, Tokens] = {}
        self._models: dict[UUID, str] = {}
        self.path: list[str] = []
        self.errors: list[BaseException] = []
        self._graph: UUID | None = None
        self._lock = threading.RLock()

    def on_chain_start(self, serialized: Any, inputs: Any, **run: Any) -> None:
        if self._graph is None:
            self._graph = run["run_id"]
        elif run.get("parent_run_id") == self._graph and run.get("name") not in (None, "__start__"):
            self.path.append(run["name"])

    def on_chat_model_start(self, serialized: Any, messages: Any, **run: Any) -> None:
        self.on_llm_start(serialized, messages, **run)

    def on_llm_start(self, serialized: Any, prompts: Any, **run: Any) -> None:
        self._models[run["run_id"]] = (run.get("metadata") or {}).get("ls_model_name") or ""

    def on_llm_end(self, response: LLMResult, **run: Any) -> None:
        used = _usage(response)
        with self._lock:
            self.model_calls += 1
            name = self._models.pop(run["run_id"], "")
            self.by_model[name] = total([*filter(None, [self.by_model.get(name)]), used])

    def on_llm_error(self, error: BaseException, **run: Any) -> None:
        self.errors.append(error)

    def usage(self, tool_calls: int) -> Usage:
        tokens = total(list(self.by_model.values()))
        return Usage(model_calls=self.model_calls, tool_calls=tool_calls, **tokens)


class Tracer(Tally):
    """Also writes the trace, and refuses a call past the limits."""

    def __init__(self, limits: Limits) -> None:
        super().__init__()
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
        used = _usage(response)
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
        result = str(getattr(output, "text", output))[: self._limits.result_chars]
        self._end(run, result=result, problem="failed" if failed else None)

    def on_tool_error(self, error: BaseException, **run: Any) -> None:
        self._end(run, result=one_line(error), problem="failed")

    def on_llm_error(self, error: BaseException, **run: Any) -> None:
        super().on_llm_error(error, **run)
        self.on_tool_error(error, **run)

    def _stop_if(self, is_reached: bool, limit: str) -> None:
        if is_reached:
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


def total(counts: list[Tokens]) -> Tokens:
    """Unknown, if any part is."""
    if any(None in each.values() for each in counts):
        return Tokens(input_tokens=None, output_tokens=None)
    return Tokens(
        input_tokens=sum(each["input_tokens"] or 0 for each in counts),
        output_tokens=sum(each["output_tokens"] or 0 for each in counts),
    )


def _usage(response: LLMResult) -> Tokens:
    message = getattr(response.generations[0][0], "message", None)
    used = getattr(message, "usage_metadata", None) or {}
    return Tokens(input_tokens=used.get("input_tokens"), output_tokens=used.get("output_tokens"))
