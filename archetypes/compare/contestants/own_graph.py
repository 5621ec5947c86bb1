"""The user's own graph as a contestant: ready-made, or from a function that builds it."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from langchain.agents.middleware.model_call_limit import ModelCallLimitExceededError
from langchain.agents.middleware.tool_call_limit import ToolCallLimitExceededError
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, convert_to_messages
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from langgraph.errors import GraphRecursionError

from archetypes.compare.contestants.loading import takes
from archetypes.compare.contestants.thread import PAUSED, Reply, Thread
from archetypes.compare.fingerprints.identity import reachable
from archetypes.errors import InputError
from archetypes.kit import Status, Stop
from archetypes.loading import load_object, one_line
from archetypes.models import ScriptedModel
from archetypes.models.thinking import split_thinking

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
        self.takes = {} if self.is_ready_made else takes(self._source)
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

    def role_names(self) -> list[str]:
        """It has roles if it passes `roles=` on to a graph that is built with the kit."""
        offered = {"model": ScriptedModel(), "tools": [], "middleware": []}
        arguments = {name: offered.get(thing) for thing, name in self.takes.items()}
        try:
            return list(self._source(**arguments, roles={}).builder.setup.roles)
        except Exception:
            return []

    def ask(self, graph: Runnable[Any, Any], thread: Thread, message: str) -> Reply:
        tracer, reason = thread.begin_turn(), None
        out: Any = {"messages": []}
        try:
            out = thread.send(graph, message, is_async=bool(self._is_async))
        except Stop as stop:
            reason = str(stop)
        except tuple(_OWN_LIMITS) as error:
            limit = next(name for kind, name in _OWN_LIMITS.items() if isinstance(error, kind))
            reason = f"reached the limit on {limit}"
        usage = tracer.usage
        if not usage["model_calls"]:  # it may call a model in a way that LangChain cannot see
            usage["input_tokens"] = usage["output_tokens"] = None
        answer = _answer(out)
        keys: dict[str, Any] = out if isinstance(out, dict) else {}
        status: Status = "stopped"
        if reason or tracer.reached or keys.get("__interrupt__"):
            reason = reason or tracer.reached or PAUSED
        elif keys.get("status") in ("unanswered", "stopped"):
            status, reason = keys["status"], str(keys.get("reason"))
        elif answer:
            status = "answered"
        else:
            reason = "it gave no answer"
        report = keys["report"] if isinstance(keys.get("report"), str) else None
        return Reply(answer, status, reason, tracer.steps, usage, report)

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
