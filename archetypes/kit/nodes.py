"""An archetype's nodes, however they are written, and what can be wrong with their wiring."""

import asyncio
import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from langgraph.types import Command

from archetypes._engine.graph.lifecycle import Body, Lifecycle
from archetypes._engine.turn.turn import Turn
from archetypes._types.scratch import Scratch
from archetypes.concurrency import NeedsEventLoop, in_thread, run_now
from archetypes.errors import InputError
from archetypes.kit.run import Run


def as_body(
    node: Callable[..., Any], name: str, edges: Sequence[str], settings: Mapping[str, Any]
) -> Body:
    if not re.fullmatch(r"[\w-]+", name):
        raise InputError(f"a node needs a name of letters, digits and _, not {name!r}; give `name`")
    try:
        inspect.signature(node).bind("state", "run", **settings)
    except TypeError as error:
        raise InputError(f"{name} must take (state, run) and its settings: {error}") from None

    async def body(state: Scratch, turn: Turn) -> str | Command[Any]:
        result = await _call(
            name, partial(node, state, Run(turn, state), **settings), turn.is_async
        )
        if isinstance(result, Command):
            if result.graph == Command.PARENT:
                return result
            _update(name, state, turn, result.update or {})
            result = result.goto or None
        if result is None and len(edges) == 1:
            return edges[0]
        if not isinstance(result, str) or result not in edges:
            raise InputError(f"{name} returned {result!r}, but may go only to {', '.join(edges)}")
        return result

    return body


async def _call(name: str, call: partial[Any], is_async: bool) -> Any:
    if is_async:
        is_plain = not inspect.iscoroutinefunction(call)  # and so may block
        result = await asyncio.wrap_future(in_thread(call)) if is_plain else call()
        return await result if inspect.iscoroutine(result) else result
    try:
        return run_now(result) if inspect.iscoroutine(result := call()) else result
    except RuntimeError as error:
        if not isinstance(error, NeedsEventLoop) and "event loop" not in str(error):
            raise
        raise InputError(
            f"{name} awaits something other than `run`, which needs an event loop: "
            "use ainvoke or astream, or make a blocking call in its place"
        ) from error


def _update(name: str, state: Scratch, turn: Turn, update: Any) -> None:
    """A `Command` may set the working notes, and the keys of the agent's state."""
    for key, value in dict(update).items():
        if key in type(state).model_fields:
            setattr(state, key, value)
        elif key in turn.setup.schemas.visible.__annotations__:
            turn.write({key: value})
        else:
            raise InputError(f"{name} updates {key!r}, which is not in the state")


def check_wiring(lifecycle: Lifecycle, edges: Mapping[str, Sequence[str]]) -> None:
    if not lifecycle.entry:
        raise InputError("the graph has no node to start at; call add_node")
    known = [*edges, "finish"]
    for name, targets in edges.items():
        if unknown := [target for target in targets if target not in known]:
            raise InputError(f"{name} goes to {unknown[0]!r}; the nodes are {', '.join(known)}")
        if name in lifecycle.after_tools and targets[0] in ("finish", *lifecycle.after_tools):
            raise InputError(f"{name} runs tools, so it must go to a node that reads the results")
    reached = [lifecycle.entry]
    for name in reached:
        reached += [target for target in edges.get(name, ()) if target not in reached]
    if unreached := [name for name in known if name not in reached]:
        raise InputError(f"no edge leads to {unreached[0]!r}")
