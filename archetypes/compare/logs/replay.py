"""The tools of a logged turn. A read is answered from the log, and a write is only noted."""

import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import takewhile
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.tools import BaseTool, ToolException

from archetypes._types.results import text_of
from archetypes.compare.common.tasks import LoggedTurn, Message, World
from archetypes.compare.logs.conversations import is_error
from archetypes.compare.logs.messages import calls_in
from archetypes.compare.scoring.agreement import Made, key_of
from archetypes.kit import argument_problems, effect_of, fit_arguments, parameters_of
from archetypes.metering.meter import inside

OFF_LOG = (
    "Error: this is a replay of a log, and the log has no result for this call. "
    "The same call will fail again."
)
CAPTURED = "Done. No further details are available."
_MARK = "from_the_log"
# The writes since the turn began, each with whether it failed.
_State = tuple[tuple[str, bool], ...]
# The replay that this run is in, for the model `logged`.
playing: ContextVar["Replay | None"] = ContextVar("archetypes_replay", default=None)


class _Tool(BaseTool):
    answer: Any = None

    def _run(self, /, **arguments: Any) -> Any:
        return self.answer(self, arguments)


def stand_ins(turn: LoggedTurn, answer: Any = None) -> dict[str, BaseTool]:
    """They have the real tools' schemas, and none of their code."""
    return {
        each["name"]: _Tool(
            name=each["name"],
            description=each["description"],
            args_schema=each["parameters"],
            metadata={"effect": "read" if each["name"] in turn.reads else "write", _MARK: True},
            handle_tool_error=True,
            answer=answer,
        )
        for each in (tool["function"] for tool in turn.tools)
    }


def as_made(tool: BaseTool, arguments: dict[str, Any]) -> Made:
    """An argument that is null, or is its default, may as well be left out."""
    fields = parameters_of(tool)["properties"]
    defaults = {
        name: each.get("default") for name, each in fields.items() if isinstance(each, dict)
    }
    given = fit_arguments(tool, arguments).items()
    return {"tool": tool.name, "args": {k: v for k, v in given if v != defaults.get(k)}}


def logged_calls(
    messages: Sequence[Message], tools: Mapping[str, BaseTool]
) -> list[tuple[Made, Message]]:
    """With their results. A call of a tool that does not exist did nothing."""
    calls = calls_in(messages)
    return [(as_made(tools[name], args), result) for name, args, result in calls if name in tools]


def writes_among(calls: Iterable[tuple[Made, Message]], reads: frozenset[str]) -> list[Made]:
    """To try a write again after it failed is not to make it twice."""
    writes, failed = [], set()
    for call, result in calls:
        if call["tool"] not in reads and key_of(call) not in failed:
            writes.append(call)
            failed |= {key_of(call)} if is_error(result) else set()
    return writes


def _after(state: _State, write: Made, result: Message) -> _State:
    """To fail again changes nothing more."""
    made = key_of(write), is_error(result)
    return state if made[1] and made in state else tuple(sorted([*state, made]))


class Replay:
    """One run's view of a conversation.

    A logged result holds only while the writes made are those that had been made then. So a read
    is never answered with what a later write changed, nor with what an earlier one left behind.

    Attributes:
        replies_given: By the model `logged`.
    """

    def __init__(self, turn: LoggedTurn, live_reads: Sequence[BaseTool] = ()) -> None:
        self.turn, self.tools, self.replies_given = turn, stand_ins(turn, self._answer), 0
        self._live = {tool.name: tool for tool in live_reads if effect_of(tool) == "read"}
        self._made: list[tuple[Made, Message]] = []
        self._off_log: list[dict[str, Any]] = []
        self._asked: Counter[Any] = Counter()
        self._lock = threading.Lock()
        self._state: _State = ()
        self._results: dict[Any, list[Message]] = {}
        own = logged_calls(turn.own, self.tools)
        later = logged_calls(turn.messages[turn.end :], self.tools)
        earlier = reversed(logged_calls(turn.messages[: turn.start], self.tools))
        elsewhere: dict[Any, list[Message]] = {}
        state: _State = ()
        for place, (call, result) in enumerate([*own, *later]):
            if place < len(own):
                self._results.setdefault(self._moment(call, state), []).append(result)
            elif call["tool"] in turn.reads:
                elsewhere.setdefault(self._moment(call, state), [result])
            state = state if call["tool"] in turn.reads else _after(state, call, result)
        for call, result in takewhile(lambda each: each[0]["tool"] in turn.reads, earlier):
            self._results.setdefault(self._moment(call, ()), [result])
        self._results = elsewhere | self._results

    def _moment(self, call: Made, state: _State) -> Any:
        """A write gets its logged result in whatever order it is made."""
        return key_of(call), state if call["tool"] in self.turn.reads else ()

    def has_made(self, name: str, arguments: dict[str, Any]) -> bool:
        return any(call == as_made(self.tools[name], arguments) for call, _ in self._made)

    def end_state(self) -> dict[str, Any]:
        """Each read that the log lacks has the number of writes that came before it."""
        return {"writes": writes_among(self._made, self.turn.reads), "off_log": list(self._off_log)}

    def _answer(self, tool: BaseTool, arguments: dict[str, Any]) -> Any:
        call, is_read = as_made(tool, arguments), tool.name in self.turn.reads
        with self._lock:
            moment = self._moment(call, self._state)
            results = self._results.get(moment)
            if not results and (problems := argument_problems(tool, arguments)):
                raise ToolException(f"Error: bad arguments: {'; '.join(problems)}")
            result = {"role": "tool", "tool_call_id": "", "content": CAPTURED}
            if results:
                result = results[min(self._asked[moment], len(results) - 1)]
                self._asked[moment] += 1
            if not is_read:
                self._made.append((call, result))
                self._state = _after(self._state, call, result)
            elif not results:
                self._off_log.append(call | {"after": len(self.end_state()["writes"])})
        if is_read and not results:
            return self._read_live(tool.name, arguments)
        if result.get("status") == "error":
            raise ToolException(result["content"])
        return result["content"]

    def _read_live(self, name: str, arguments: dict[str, Any]) -> str:
        if name not in self._live:
            raise ToolException(OFF_LOG)
        with inside(None):  # it is this same call, and is traced once
            call = {"type": "tool_call", "id": "live", "name": name, "args": arguments}
            return text_of(self._live[name].invoke(call, {"callbacks": []}))


@contextmanager
def replaying(turn: LoggedTurn, live_reads: Sequence[BaseTool] = ()) -> Iterator[World]:
    token = playing.set(replay := Replay(turn, live_reads))
    try:
        yield World(list(replay.tools.values()), replay.end_state)
    finally:
        playing.reset(token)


class NoRealTools(BaseCallbackHandler):
    """Stops a tool that a graph or its middleware has brought along, before it runs."""

    run_inline = raise_error = True

    def __init__(self, live_reads: bool) -> None:
        self._live_reads = live_reads

    def on_tool_start(self, serialized: Any, input_str: str, **run: Any) -> None:
        marks = run.get("metadata") or {}
        # Tool selection's search reads nothing but the list of tools.
        may_read = self._live_reads or serialized["name"] == "find_tools"
        if not (_MARK in marks or "agent" in marks or (may_read and marks.get("effect") == "read")):
            raise ToolException(f"{serialized['name']} is a real tool, and none runs on a log")
