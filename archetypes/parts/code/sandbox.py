"""Runs a model's Python in pydantic-monty's worker process, up to the calls that it awaits."""

import ast
import json
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from datetime import datetime
from typing import Any

from pydantic_monty import (
    FunctionSnapshot,
    FutureSnapshot,
    Monty,
    MontyComplete,
    MontyError,
    MontyRuntimeError,
    MontySyntaxError,
)

from archetypes.kit import Action
from archetypes.parts.code.cells import Ended, Room

# This runs inside. Arguments leave as JSON, since Monty would hand over `d.keys()` as its `repr`.
_PRELUDE = """
import asyncio, json

def _make(dumps=json.dumps, gather=asyncio.gather, str=str, list=list, type=type):
    idle = [0]

    def plain(value):
        kind = type(value).__name__.split(".")[-1]
        if kind == "Decimal":
            return str(value)
        if kind in ("date", "datetime", "time"):
            return value.isoformat()
        if kind == "coroutine":
            raise TypeError("an argument is a call that has not been awaited")
        return list(value)

    async def send(call):
        idle[0] -= 1
        return await _host(call)

    def tool(name):
        def function(*args, **kwargs):
            call = dumps([name, args, kwargs], default=plain, allow_nan=False)
            idle[0] += 1
            return send(call)
        return function

    async def caught(work):
        try:
            return await work
        except Exception as error:
            return error

    def gather_all(*works, return_exceptions):
        return gather(*[caught(work) if return_exceptions else work for work in works])

    def never_awaited():
        count, idle[0] = idle[0], 0
        return count

    return tool, gather_all, never_awaited, str

_tool, _gather, _never_awaited, _str = _make()
"""
_PRELUDE_FILE = "<python-input-0>"
_ERROR_CHARS = 2000

ToAction = Callable[[str, list[Any], dict[str, Any]], Action]


class Sandbox:
    """One worker, whose variables last. The same code and results always give the same calls.

    So its clock stands at `now`, `random` starts from `seed`, and a sleep only adds to `slept`.
    """

    def __init__(self, room: Room, now: datetime, seed: int) -> None:
        self._room, self.slept = room, 0.0
        with ExitStack() as stack:
            pool = stack.enter_context(Monty(min_processes=0, max_processes=1))
            session = pool.checkout(
                limits={
                    "max_feed_duration_secs": room.seconds,
                    "max_memory": int(room.megabytes * 2**20),
                    "max_suspensions": 2**31,  # the turn's own limits count the calls
                },
                os_policy={"datetime": now, "random_start": {"seed": seed}, "sleep": "call_host"},
            )
            self._session = stack.enter_context(session)
            self.close = stack.pop_all().close
        self._prelude = _PRELUDE

    def start(
        self, code: str, tools: Mapping[str, str], to_action: ToAction
    ) -> list[Action] | Ended:
        """`tools` gives each function's tool. What `to_action` raises is raised in the code."""
        self._to_action, self._asked = to_action, dict[int, Action]()
        self._printed, self._length = "", 0

        def feed() -> Any:
            self._session.feed_run(self._prelude)
            self._prelude = ""
            self._session.feed_run("\n".join(f"{f} = _tool({t!r})" for f, t in tools.items()))
            return self._session.feed_start(_with_our_gather(code), print_callback=self._print)

        return self._run(feed)

    def resume(self, results: Sequence[Any]) -> list[Action] | Ended:
        """Takes a value or an exception for each call that the code waits for."""
        answers: Any = {
            number: {"exception" if isinstance(result, Exception) else "return_value": result}
            for number, result in zip(sorted(self._waiting.pending_call_ids), results, strict=True)
        }
        return self._run(lambda: self._waiting.resume(answers))

    def _run(self, go_on: Callable[[], Any]) -> list[Action] | Ended:
        # Monty's clock stops while it waits for us, which a loop can make it do for ever.
        deadline, self.slept = time.monotonic() + self._room.seconds, 0.0
        try:
            paused = go_on()
            while not isinstance(paused, MontyComplete | FutureSnapshot):
                paused = self._answer(paused)
                if time.monotonic() > deadline or self.slept > self._room.sleep_seconds:
                    self.slept = 0
                    return self._ended("TimeoutError: time limit exceeded", is_fatal=True)
            if isinstance(paused, FutureSnapshot):
                self._waiting = paused
                # Monty lists them in an order that differs from run to run.
                return [self._asked[number] for number in sorted(paused.pending_call_ids)]
            if (value := paused.output) is not None:  # its text may be huge, so it is made inside
                show = "print(_str(_value))\n_value = None"
                self._session.feed_run(show, inputs={"_value": value}, print_callback=self._print)
            return self._ended()
        except (MontyRuntimeError, MontySyntaxError) as error:
            return self._ended(
                _worded(error), isinstance(error.exception(), MemoryError | TimeoutError)
            )
        except MontyError as error:
            return self._ended(f"The interpreter has stopped: {error}", is_fatal=True)

    def _answer(self, paused: Any) -> Any:
        """With no mount and no handler, Monty refuses files, the environment and unknown names."""
        name = paused.function_name if isinstance(paused, FunctionSnapshot) else ""
        if name in ("time.sleep", "asyncio.sleep") and paused.is_os_function:
            overlaps = name == "asyncio.sleep" and not paused.allow_eager_await
            self.slept = max(self.slept, paused.args[0] + (0 if overlaps else self.slept))
            return paused.resume({"return_value": None})
        if name != "_host":
            return paused.resume_auto()
        try:
            self._asked[paused.call_id] = self._to_action(*json.loads(*paused.args))
        except (TypeError, ValueError, NameError, RecursionError) as error:
            return paused.resume({"exception": error})
        return paused.resume({"future": ...})

    def _print(self, stream: str, text: str) -> None:
        self._printed += text[: self._room.chars - len(self._printed)]
        self._length += len(text)

    def _ended(self, error: str = "", is_fatal: bool = False) -> Ended:
        shown, idle = self._printed.strip("\n"), 0
        if self._length > len(self._printed):
            shown += (
                f"\n[Cut: these are the first {len(self._printed)} of {self._length} characters.]"
            )
        with suppress(MontyError):  # the code may have taken that name
            idle = 0 if is_fatal else self._session.feed_run("max(0, _never_awaited())")
        return Ended(shown, error, is_fatal, idle)


def _worded(error: MontyRuntimeError | MontySyntaxError) -> str:
    own = [frame for frame in error.traceback() if frame.filename != _PRELUDE_FILE]
    place = "".join(
        f"\nin line {at.line}: {(at.source_line or '').strip():.200}" for at in own[-1:]
    )
    return error.display("type-msg")[:_ERROR_CHARS] + place


def _with_our_gather(code: str) -> str:
    """Monty's `asyncio.gather` lacks `return_exceptions`. The code is only parsed here."""
    if "return_exceptions" in code:
        with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
            for node in ast.walk(tree := ast.parse(code)):
                match node:
                    case ast.Call(
                        ast.Attribute(attr="gather") | ast.Name("gather"),
                        keywords=[ast.keyword("return_exceptions")],
                    ):
                        node.func = ast.Name("_gather")
            return ast.unparse(tree)
    return code
