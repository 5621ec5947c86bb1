"""Runs a turn's code a round of calls at a time, and replays it after a pause or a crash."""

import json
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Any
from zlib import crc32

from langchain_core.messages import ToolCall

from archetypes.kit import Action, Run, Step, Stop, as_data, is_cut, to_json
from archetypes.parts.code.cells import Cell, Ended, Notebook, Room, digest
from archetypes.parts.code.functions import as_action, functions
from archetypes.parts.code.output import output_of
from archetypes.parts.code.reuse import WITHHELD, Reuse, key_of

if TYPE_CHECKING:
    from archetypes.parts.code.sandbox import Sandbox

_SAME_CODE, _SAME_FAILURES = 5, 20
_STUCK = Ended(
    error=f"Stopped: the same calls failed {_SAME_FAILURES} times in a row.", is_fatal=True
)
_DIVERGED = Ended(
    error="Stopped: the interpreter was restarted, and no variable is left.", is_fatal=True
)
_NOT_RUN = "Not run: this same call was made before, or a reviewer removed it."
_TOO_LONG = "The call ran, but its result is too long to be given whole. Ask for a smaller part."


class Interpreter:
    """Its sandbox lives as long as the `invoke`, so that no round replays those before it."""

    def __init__(self, room: Room, began: datetime, steps: Sequence[Step]) -> None:
        from archetypes.parts.code.sandbox import Sandbox  # only it needs the extra

        self._new_sandbox = partial(Sandbox, room, began, seed=began.microsecond)
        self._sandbox: Sandbox | None = None
        self._steps = {call["id"]: step for step in steps if (call := step["call"])}
        self._now: list[Action] | Ended = Ended()

    @classmethod
    def of(cls, state: Notebook, run: Run, seconds: float, megabytes: float) -> "Interpreter":
        limits, began = run.limits, state.began or datetime.now().astimezone()
        seconds = min(seconds, limits.tool_seconds, limits.seconds)
        room = Room(seconds, limits.tool_seconds, megabytes, int(min(limits.result_chars, 1e9)))
        state.began = began
        return run.hold(began, lambda: closing(cls(room, began, run.steps)))

    def close(self) -> None:
        if sandbox := self._sandbox:
            self._sandbox = None
            sandbox.close()

    def advance(self, call: ToolCall, state: Notebook, run: Run) -> bool:
        """Runs the call's code to its end, and answers it. False if it first needs calls made."""
        cells = state.cells
        if is_new := not (cells and cells[-1].is_running):
            cells.append(Cell(code=str(call["args"].get("code")), tools=state.offered))
            run.note(cells[-1].code)
        if is_new or not self._sandbox:
            self._catch_up(cells, run)
        cell = cells[-1]
        if not is_new:
            self._give(cell, run.results)
        while isinstance(calls := self._now, list):
            self._sleep()
            if self._ask(cells, calls, run):
                return False
            self._give(cell, [])
        self._sleep()
        cell.is_running, cell.is_lost = False, calls.is_fatal
        cell.went_wrong |= bool(calls.error)
        run.answer(call, output := output_of(cells, calls, self._steps), failed=bool(calls.error))
        cell.output = crc32(output.encode())
        if cell.is_lost:
            self.close()
        last = [(each.code, each.output) for each in cells[-_SAME_CODE:]]
        if last.count(last[0]) == _SAME_CODE:
            raise Stop(f"the model ran the same code {_SAME_CODE} times, with the same result")
        return True

    def _catch_up(self, cells: Sequence[Cell], run: Run) -> None:
        """Brings the last cell to its start, or to the round whose results it waits for."""
        self._reuse = Reuse(cells, self._steps)
        self._in_vain = Counter[str]()  # rounds since a call last succeeded, by their digest
        behind = cells[-1:] if self._sandbox else [cell for cell in cells if not cell.is_lost]
        sandbox = self._sandbox = self._sandbox or self._new_sandbox()
        if not all(self._replays(sandbox, cell, run) for cell in behind):
            self._now = _DIVERGED
            for cell in cells:
                cell.is_lost = True

    def _replays(self, sandbox: "Sandbox", cell: Cell, run: Run) -> bool:
        """Whether it makes the calls that it made before. A changed tool may prevent that."""
        names = run.tools if cell.tools is None else cell.tools
        tools = {name: run.tools[name] for name in names if name in run.tools}
        self._now = sandbox.start(cell.code, functions(tools), partial(as_action, tools))
        for number, (made, ids) in enumerate(cell.each_round(), 1):
            if isinstance(self._now, Ended) or digest(self._now) != made:
                return False
            if not (cell.is_running and number == len(cell.rounds)):
                self._now = sandbox.resume([*map(self._result, ids)])
        return cell.is_running or (isinstance(self._now, Ended) and not self._now.is_fatal)

    def _ask(self, cells: Sequence[Cell], calls: Sequence[Action], run: Run) -> bool:
        """Begins a round. False if earlier results serve for all of it."""
        # The limit itself counts only the calls that run, and code may go on with refused ones.
        if sum(len(cell.rounds) for cell in cells) > 2 * run.limits.tool_calls:
            raise Stop(f"the limit tool_calls={run.limits.tool_calls} was reached")
        reused = self._reuse.instead_of(calls, run)
        new = [call for call, earlier in zip(calls, reused, strict=True) if not earlier]
        ids = iter(run.call(new, are_new=self._reuse.are_meant(calls, reused, run)) if new else ())
        cells[-1].add_round(digest(calls), [earlier or next(ids) for earlier in reused])
        return bool(new)

    def _give(self, cell: Cell, results: Sequence[Step]) -> None:
        """Ends the round: the code goes on with its results."""
        made, ids = cell.take_last_round()
        by_id = {call["id"]: step for step in results if (call := step["call"])}
        self._steps |= by_id
        gone = [each for each in ids if each not in self._steps and each != WITHHELD]
        if gone and len(gone) == len(new := [each for each in by_id if each not in ids]):
            renamed = dict(zip(gone, new, strict=True))  # an edit may give a call a new id
            ids = [renamed.get(each, each) for each in ids]
        taken = set(ids)
        ids = [(i in by_id and self._reuse.for_refused(by_id[i], taken)) or i for i in ids]
        cell.add_round(made, ids)
        if isinstance(calls := self._now, Ended) or not self._sandbox:
            return
        for asked, step in zip(calls, map(by_id.get, ids), strict=True):
            if (
                step
                and (ran := step["call"])
                and (ran["name"], ran["args"]) != (asked.tool, asked.args)
            ):
                cell.edited.append(f"{ran['name']}({to_json(ran['args'])})")
                cell.ran_as[key_of(asked)] = self._reuse.ran_as[key_of(asked)] = ran["id"]
        values = [*map(self._result, ids)]
        cell.went_wrong |= any(isinstance(value, Exception) for value in values)
        self._reuse.given(ids)
        self._now = self._sandbox.resume(values)
        self._in_vain[made] += 1
        if any(step["ok"] for step in results):
            self._in_vain.clear()
        if self._in_vain[made] == _SAME_FAILURES:
            self._now = _STUCK

    def _result(self, call_id: str) -> Any:
        if not (step := self._steps.get(call_id)):
            return RuntimeError(_NOT_RUN)
        text = step["result"] or ""
        if not step["ok"] or is_cut(text):
            return RuntimeError(_TOO_LONG if step["ok"] else text)
        # JSON may hold half of a surrogate pair, and the sandbox's strings cannot.
        return json.loads(to_json(as_data(text)).encode(errors="replace"))

    def _sleep(self) -> None:
        """Only now, so that a replay takes no time."""
        time.sleep(self._sandbox.slept if self._sandbox else 0)
