"""A write that has run: the call that shows what it did, and the call that takes it back."""

import re
from collections.abc import Mapping
from typing import Any, Literal

from langchain_core.messages import AIMessage
from langchain_core.tools import BaseTool
from pydantic import BaseModel

from archetypes.kit import (
    Action,
    InputError,
    Run,
    Step,
    argument_problems,
    effect_of,
    fit_arguments,
    json_objects,
    parameters_of,
    read_back_of,
    undo_of,
)

Fate = Literal[
    "no effect", "stands", "to undo", "undoing", "undone", "undone as asked", "undo failed"
]

_NOT_CONFIRMED = "Undoing it was not confirmed, so it may still stand."
_FATES: dict[Fate, str] = {
    "no effect": "It changed nothing.",
    "stands": "It could not be undone, so it stands.",
    "to undo": "It has not been undone.",
    "undoing": _NOT_CONFIRMED,
    "undone": "It was undone.",
    "undone as asked": "It was undone by the figures asked for, so some of it may still stand.",
    "undo failed": _NOT_CONFIRMED,
}
# Many tools return their error, and do not raise it.
_ERROR = re.compile(r"\s*error\s*:", re.IGNORECASE)


class Write(BaseModel):
    call: Action  # as it ran, since a reviewer may have edited it
    read_back: Action | None = None
    undo: Action | None = None
    # Its undo takes a figure from the call: to take back the 250 asked for leaves most of 2,500.
    trusts_figures: bool = False
    reads_asked: int = 0


class Mismatch(BaseModel):
    """A write that did not do what its call said."""

    write: Write
    why: str
    fate: Fate

    def __str__(self) -> str:
        """What the user is told."""
        found = f" ({why})" if (why := self.why.strip().rstrip(".")) else ""
        return f"Note: {self.write.call.tool} did not do what was asked{found}. {_FATES[self.fate]}"

    def begin_undo(self) -> list[Action]:
        """The calls to make. Where the undo may fall short, the state is read again."""
        write, self.fate = self.write, "undoing"
        return [call for call in (write.undo, write.trusts_figures and write.read_back) if call]

    def end_undo(self, result: Step) -> None:
        if call_that_worked(result) != self.write.undo:
            self.fate = "undo failed"
        else:
            self.fate = "undone as asked" if self.write.trusts_figures else "undone"


def mismatch(write: Write, why: str, *, changed: bool) -> Mismatch:
    """To undo a write that did nothing would be a change of its own."""
    fate: Fate = "no effect" if not changed else "to undo" if write.undo else "stands"
    return Mismatch(write=write, why=why, fate=fate)


def as_action(call: Mapping[str, Any]) -> Action:
    return Action(tool=call["name"], args=call["args"])


def call_that_worked(step: Step) -> Action | None:
    worked = step["ok"] and not _ERROR.match(step["result"] or "")
    return as_action(step["call"]) if step["call"] and worked else None


def writes_just_made(run: Run) -> list[Write]:
    made = ((call_that_worked(step), step["result"] or "") for step in run.results)
    return [
        _write(run.tools, call, result)
        for call, result in made
        if call and run.effect(call.tool) != "read"
    ]


def _write(tools: Mapping[str, BaseTool], call: Action, result: str) -> Write:
    """Arguments are taken by name from the write's JSON result, and else from its own."""
    tool, write = tools.get(call.tool), Write(call=call)
    reported = (json_objects(result) or [{}])[-1]
    # A tool that middleware adds was not there for `check_read_backs`.
    if effect_of(read := tools.get(read_back_of(tool) or "")) == "read":
        write.read_back = _by_name(read, call.args | reported)
    if effect_of(tool) != "irreversible":
        write.undo = _by_name(tools.get(undo_of(tool) or ""), call.args | reported)
    given = write.undo.args.items() if write.undo else ()
    write.trusts_figures = any(type(v) in (int, float) and k not in reported for k, v in given)
    return write


def read_backs(writes: list[Write]) -> list[Action]:
    """Two writes to one record need one read."""
    return list({str(w.read_back): w.read_back for w in writes if w.read_back}.values())


def send_with(notices: str, answer: AIMessage, run: Run) -> str:
    """Ends the turn. The user gets the notices, whatever the actor chose to say."""
    if notices and not answer.tool_calls:
        more, content = f"\n\n{notices}", answer.content
        answer.content = (
            content + more
            if isinstance(content, str)
            else [*content, {"type": "text", "text": more}]
        )
    run.send(answer)
    # A typed answer has no room for words.
    return run.end(notices) if notices and answer.tool_calls else "finish"


def check_read_backs(tools: Mapping[str, BaseTool]) -> None:
    for name, tool in tools.items():
        if (read := read_back_of(tool)) is None:
            continue
        if not isinstance(read, str) or read not in tools:
            raise InputError(f"the read_back of {name}, {read!r}, is not among the agent's tools")
        if effect_of(tools[read]) != "read":
            raise InputError(f'the read_back of {name}, {read}, must have the effect "read"')


def _by_name(tool: BaseTool | None, known: Mapping[str, Any]) -> Action | None:
    if tool is None:
        return None
    wanted = parameters_of(tool)["properties"]
    args = fit_arguments(tool, {name: known[name] for name in wanted if name in known})
    return None if argument_problems(tool, args) else Action(tool=tool.name, args=args)
