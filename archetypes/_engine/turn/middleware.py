"""Runs stock LangChain middleware in the order and manner of `create_agent`."""

import inspect
from collections.abc import Awaitable, Callable, Sequence
from functools import cache
from typing import Any, Literal

from langchain.agents.middleware import AgentMiddleware, ModelCallLimitMiddleware
from langchain_core.messages import AIMessage
from langgraph.types import Command

from archetypes._engine.agent.stock import may_jump
from archetypes._engine.turn.scope import Scope
from archetypes._engine.turn.turn import Turn
from archetypes.concurrency import Work, run_now
from archetypes.metering.meter import inside

Hook = Literal["before_agent", "before_model", "after_model", "after_agent"]
Wrapper = Literal["wrap_model_call", "wrap_tool_call"]
Middleware = AgentMiddleware[Any, Any, Any]


class Jump(Exception):
    """Middleware has taken the turn elsewhere: to "end", "model" or "tools"."""

    def __init__(self, target: str, middleware: str) -> None:
        super().__init__(target, middleware)
        self.target = target
        self.middleware = middleware


def using(middleware: Sequence[Middleware], hook: Hook | Wrapper) -> list[Middleware]:
    return [m for m in middleware if _defines(m, hook) or _defines(m, "a" + hook)]


def _defines(middleware: Middleware, method: str) -> bool:
    return getattr(type(middleware), method) is not getattr(AgentMiddleware, method)


def _scope_for_middleware(turn: Turn) -> Scope:
    """It may call a model by itself, to summarize or to select tools."""
    return Scope(turn, turn.node, counts_own_calls=True)


async def run_hooks(
    turn: Turn,
    hook: Hook,
    *,
    reply: AIMessage | None = None,
    from_model: bool = True,
    only: Sequence[Middleware] | None = None,
) -> AIMessage | None:
    """Runs one hook of each middleware, and raises `Jump` if one asks to go elsewhere.

    The hooks see `reply` as the last message, but it never joins the thread. It is returned as
    they have left it, or None if they put something in its place.
    """
    chosen, left = using(turn.middleware if only is None else only, hook), reply
    for middleware in reversed(chosen) if hook.startswith("after") else chosen:
        # A message that code composed still needs approval, but it cost no model call.
        if not from_model and isinstance(middleware, ModelCallLimitMiddleware):
            continue
        state = turn.visible_state
        if reply:
            state["messages"] = [*state["messages"], left or reply]
        turn.watch_messages()
        with inside(_scope_for_middleware(turn)):
            result = await _call_hook(turn, middleware, hook, state)
        update = dict((result.update if isinstance(result, Command) else result) or {})
        target = update.pop("jump_to", None)
        if reply and (written := update.get("messages")):
            written = written if isinstance(written, list) else [written]
            last = written[-1]
            left = last if left and isinstance(last, AIMessage) and last.id == reply.id else None
            others = [m for m in written if getattr(m, "id", None) != reply.id]
            update["messages"] = others if target else []
        turn.write(update)
        if target and may_jump(f"{middleware.name}.{hook}", turn.setup.middleware):
            raise Jump(target, middleware.name)
    return left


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
            with inside(None):
                return await core(request)

        def inner(request: Any) -> Awaitable[Any] | Any:
            work = enter(layers[1:], request)
            return work if turn.is_async else run_now(work)

        with inside(_scope_for_middleware(turn)):
            if turn.is_async:
                return unpack(await getattr(layers[0], "a" + wrapper)(request, inner))
            return unpack(getattr(layers[0], wrapper)(request, inner))

    return await enter(using(turn.middleware, wrapper), request)
