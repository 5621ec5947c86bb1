"""The user's own graph as a contestant: ready-made, or from a function that builds it."""

import asyncio
import inspect
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any
from uuid import uuid4

from langchain.agents.middleware.model_call_limit import ModelCallLimitExceededError
from langchain.agents.middleware.tool_call_limit import ToolCallLimitExceededError
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage, convert_to_messages
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.tools import BaseTool
from langgraph.errors import GraphRecursionError

from archetypes._engine.model.replies import split_thinking
from archetypes.compare.contestants.metering import LimitReached, Tracer
from archetypes.compare.fingerprints.identity import reachable
from archetypes.errors import InputError
from archetypes.loading import load_object, one_line

_BY_POSITION = ("model", "tools")
_BY_NAME = (*_BY_POSITION, "system_prompt", "limits", "middleware")
_OWN_LIMITS: dict[type[Exception], str] = {
    GraphRecursionError: "steps (recursion_limit)",
    ModelCallLimitExceededError: "model calls",
    ToolCallLimitExceededError: "tool calls",
}


class OwnGraph:
    def __init__(self, given: Any) -> None:
        self._source = load_object(given) if isinstance(given, str) else given
        own_name = getattr(given, "name", None) or getattr(given, "__name__", "graph")
        self.name: str = given if isinstance(given, str) else own_name
        self.is_ready_made = hasattr(self._source, "invoke")
        if not self.is_ready_made and not callable(self._source):
            raise InputError(
                f"{self.name} is a {type(self._source).__name__}; a contestant is a compiled "
                "graph, or a function build(model, tools) that returns one"
            )
        # What the builder calls each thing that it takes.
        self.takes = {} if self.is_ready_made else _parameters(self._source)
        self.built_in: list[BaseTool] = []
        self._is_async: bool | None = None
        self._has_cache = False
        self._caches: list[tuple[BaseChatModel, Any]] | None = None

    def build(self, offered: Mapping[str, Any], options: Mapping[str, Any]) -> Runnable[Any, Any]:
        graph = self._source
        if not self.is_ready_made:
            arguments = {name: offered[thing] for thing, name in self.takes.items()}
            try:
                graph = self._source(**{**arguments, **options})
            except Exception as error:
                raise InputError(f"{self.name} failed: {one_line(error)}") from error
            if not hasattr(graph, "invoke"):
                raise InputError(f"{self.name} gave a {type(graph).__name__}, not a compiled graph")
        if self._is_async is None:
            self._look_into(
                graph, {tool.name for tool in offered["tools"] if "tools" in self.takes}
            )
        if self._has_cache and self._caches is not None:
            for model in _cached_models(reachable(graph)):
                self._caches.append((model, model.cache))
                model.cache = False
        return graph

    @contextmanager
    def without_caches(self) -> Iterator[None]:
        """Meanwhile, `build` turns off the caches of the graph's own models."""
        caches: list[tuple[BaseChatModel, Any]] = []
        self._caches = caches
        try:
            yield
        finally:
            self._caches = None
            for model, own_cache in reversed(caches):
                model.cache = own_cache or model.cache

    def ask(self, graph: Runnable[Any, Any], question: str, tracer: Tracer) -> dict[str, Any]:
        """Returns the same keys as an archetype does."""
        given = {"messages": [HumanMessage(question)]}
        config = RunnableConfig(callbacks=[tracer], configurable={"thread_id": uuid4().hex})
        try:
            if self._is_async:
                work = graph.ainvoke(given, config)
                out = asyncio.run_coroutine_threadsafe(work, _event_loop()).result()
            else:
                out = graph.invoke(given, config)
        except LimitReached:
            out = {"messages": []}
        except tuple(_OWN_LIMITS) as error:
            tracer.reached = next(v for kind, v in _OWN_LIMITS.items() if isinstance(error, kind))
            out = {"messages": []}
        usage = tracer.usage(tracer.tool_calls)
        if not usage["model_calls"]:  # it may call a model in a way that LangChain cannot see
            usage["input_tokens"] = usage["output_tokens"] = None
        answer = _answer(out)
        out = out if isinstance(out, dict) else {}
        status, reason = "answered", None
        if tracer.reached:
            status, reason = "stopped", f"reached the limit on {tracer.reached}"
        elif out.get("__interrupt__"):
            status, reason = "stopped", "it paused for a person"
        elif out.get("status") in ("unanswered", "stopped"):
            status, reason = out["status"], str(out.get("reason"))
        elif not answer:
            status, reason = "stopped", "it gave no answer"
        return {
            "messages": [AIMessage(answer)],
            "status": status,
            "reason": reason,
            "report": out.get("report") if isinstance(out.get("report"), str) else None,
            "steps": tracer.steps,
            "usage": usage,
        }

    def _look_into(self, graph: Any, given_tools: set[str]) -> None:
        parts = list(reachable(graph))
        tools = [part for part in parts if isinstance(part, BaseTool)]
        self.built_in = [tool for tool in tools if tool.name not in given_tools]
        self._has_cache = bool(_cached_models(parts))
        steps = [vars(part) for part in parts if isinstance(part, Runnable)]
        self._is_async = any(
            step.get("func") is None and (step.get("afunc") or step.get("coroutine"))
            for step in steps
        )


def _cached_models(parts: Iterable[Any]) -> list[BaseChatModel]:
    return [part for part in parts if isinstance(part, BaseChatModel) and part.cache]


def _parameters(build: Callable[..., Any]) -> dict[str, str]:
    parameters = list(inspect.signature(build).parameters.values())
    takes = {each.name: each.name for each in parameters if each.name in _BY_NAME}
    for thing, each in zip(_BY_POSITION, parameters, strict=False):
        is_required = each.default is each.empty and each.kind is each.POSITIONAL_OR_KEYWORD
        if is_required and each.name not in _BY_NAME:
            takes.setdefault(thing, each.name)
    if any(each.kind is each.VAR_KEYWORD for each in parameters):
        takes["system_prompt"] = "system_prompt"
    return takes


def _answer(out: Any) -> str:
    if isinstance(out, str):
        return out.strip()
    messages = out.get("messages") if isinstance(out, dict) else [out]
    if messages is None:
        raise InputError("the graph's result has no `messages`")
    last = convert_to_messages(messages[-1:])
    if not last or not isinstance(last[0], AIMessage) or last[0].tool_calls:
        return last[0].text.strip() if last and last[0].type == "tool" else ""
    return split_thinking(last[0])[0].text.strip()


@cache
def _event_loop() -> asyncio.AbstractEventLoop:
    """One for all runs, since a model's async client stays bound to the loop that first used it."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop
