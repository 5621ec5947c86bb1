"""Runs stock LangChain middleware in the order and manner of `create_agent`."""

import inspect
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, Literal

from langchain.agents.middleware import AgentMiddleware, ModelCallLimitMiddleware
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage
from langchain_core.outputs import LLMResult
from langchain_core.tracers.context import register_configure_hook
from langgraph.types import Command

from archetypes._engine.concurrency import Work, run_now
from archetypes._engine.thread.state import no_usage
from archetypes._engine.thread.turn import Turn
from archetypes.kit.signals import Jump

Hook = Literal["before_agent", "before_model", "after_model", "after_agent"]
Wrapper = Literal["wrap_model_call", "wrap_tool_call"]
Middleware = AgentMiddleware[Any, Any, Any]


def using(middleware: Sequence[Middleware], hook: Hook | Wrapper) -> list[Middleware]:
    return [m for m in middleware if _defines(m, hook) or _defines(m, "a" + hook)]


def _defines(middleware: Middleware, method: str) -> bool:
    return getattr(type(middleware), method) is not getattr(AgentMiddleware, method)


async def run_hooks(
    turn: Turn, hook: Hook, *, reply: AIMessage | None = None, from_model: bool = True
) -> None:
    """Runs one hook of every middleware, and raises `Jump` if one asks to go elsewhere.

    `reply` is an internal role's reply: the hooks see it last, but it never joins the thread.
    """
    chosen = using(turn.setup.middleware, hook)
    for middleware in reversed(chosen) if hook.startswith("after") else chosen:
        # A message that code composed still needs approval, but it cost no model call.
        if not from_model and isinstance(middleware, ModelCallLimitMiddleware):
            continue
        state = dict(turn.state)
        if reply:
            state["messages"] = [*state["messages"], reply]
        with metered(turn):
            result = await _call_hook(turn, middleware, hook, state)
        update = dict((result.update if isinstance(result, Command) else result) or {})
        target = update.pop("jump_to", None)
        if reply and "messages" in update:
            update["messages"] = [
                message
                for message in update["messages"]
                if target and getattr(message, "id", None) != reply.id
            ]
        turn.write(update)
        if target in _allowed_jumps(middleware, hook):
            raise Jump(target, middleware.name)


async def _call_hook(turn: Turn, middleware: Middleware, hook: Hook, state: dict[str, Any]) -> Any:
    is_async = turn.is_async and _defines(middleware, "a" + hook)
    if not is_async and not _defines(middleware, hook):
        raise TypeError(f"{middleware.name} defines only a{hook}; use ainvoke or astream")
    method = "a" + hook if is_async else hook
    offered = {"runtime": turn.runtime, "config": turn.config}
    wanted = _parameters(getattr(type(middleware), method))
    result = getattr(middleware, method)(state, **{k: offered[k] for k in offered.keys() & wanted})
    return await result if is_async else result


@cache
def _parameters(function: Callable[..., Any]) -> frozenset[str]:
    return frozenset(inspect.signature(function).parameters)


def _allowed_jumps(middleware: Middleware, hook: Hook) -> list[str]:
    methods = (getattr(middleware, hook), getattr(middleware, "a" + hook))
    return [target for method in methods for target in getattr(method, "__can_jump_to__", ())]


async def through_wrappers(
    turn: Turn,
    wrapper: Wrapper,
    request: Any,
    core: Callable[[Any], Work[Any]],
    unpack: Callable[[Any], Any] = lambda result: result,
) -> Any:
    """Passes the request through each middleware's wrapper, first outermost, to `core`."""

    async def enter(layers: list[Middleware], request: Any) -> Any:
        if not layers:
            with metered(None):
                return await core(request)

        def inner(request: Any) -> Awaitable[Any] | Any:
            work = enter(layers[1:], request)
            return work if turn.is_async else run_now(work)

        with metered(turn):
            if turn.is_async:
                return unpack(await getattr(layers[0], "a" + wrapper)(request, inner))
            return unpack(getattr(layers[0], wrapper)(request, inner))

    return await enter(using(turn.setup.middleware, wrapper), request)


class _Meter(BaseCallbackHandler):
    """Counts the model calls that middleware makes itself, to summarize or to select tools."""

    run_inline = True
    ignore_chat_model = True  # only the start of a call, for which the prompt would be written out

    def __init__(self, turn: Turn) -> None:
        self.turn = turn

    def on_llm_end(self, response: LLMResult, **kwargs: Any) -> None:
        self.turn.spend(no_usage() | {"model_calls": 1})
        message = getattr(response.generations[0][0], "message", None)
        self.turn.spend_tokens(getattr(message, "usage_metadata", None))


_meter: ContextVar[BaseCallbackHandler | None] = ContextVar("archetypes_meter", default=None)
register_configure_hook(_meter, inheritable=False)


@contextmanager
def metered(turn: Turn | None) -> Iterator[None]:
    token = _meter.set(_Meter(turn) if turn else None)
    try:
        yield
    finally:
        _meter.reset(token)
