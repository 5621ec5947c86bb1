"""A write that has run: the call that shows what it did, and the call that takes it back."""

import re
from collections.abc import Callable, Mapping
from typing import Any, Literal

from langchain_core.tools import BaseTool
from pydantic import BaseModel

from archetypes.kit import (
    Action,
    Call,
    InputError,
    Mismatch,
    Run,
    Step,
    argument_problems,
    as_data,
    effect_of,
    fit_arguments,
    parameters_of,
    read_back_of,
    undo_of,
)

Outcome = Literal["stands", "undone", "undo not confirmed", "no effect"]
Wording = Callable[[Mismatch], str]

# In English, and in Russian.
_OPENING = "Note: a change did not go as asked", "Внимание: изменение прошло не так, как просили"
_OUTCOMES: dict[Outcome, tuple[str, str]] = {
    "no effect": ("It changed nothing.", "Оно ничего не изменило."),
    "stands": ("It has not been undone, so it stands.", "Оно не отменено и остаётся в силе."),
    "undone": ("It was undone.", "Оно отменено."),
    "undo not confirmed": (
        "Undoing it was not confirmed, so it may still stand.",
        "Отмена не подтверждена, так что оно может оставаться в силе.",
    ),
}


class Write(BaseModel):
    id: str
    call: Action  # as it ran, since a reviewer may have edited it
    read_back: Action | None = None
    undo: Action | None = None
    # Its undo takes a figure that the call asked for, and 250 back leaves most of 2,500.
    undo_may_fall_short: bool = False
    reads_asked: int = 0
    why: str = ""  # how it went wrong
    outcome: Outcome = "stands"

    def as_mismatch(self, wording: Wording) -> Mismatch:
        call = Call(id=self.id, name=self.call.tool, args=self.call.args)
        mismatch = Mismatch(call=call, why=self.why, outcome=self.outcome, text="")
        return mismatch | {"text": wording(mismatch)}

    def is_undone_by(self, result: Step) -> bool:
        ran = result["call"] and as_action(result["call"])
        return result["ok"] and ran == self.undo and not self.undo_may_fall_short


def notice(mismatch: Mismatch) -> str:
    """What the user is told. It names no tool, and is in Russian if the checker's reason is."""
    why = mismatch["why"].strip().rstrip(".")
    is_russian = bool(re.search("[а-яё]{2}", why)) and not re.search("[іїєўјљњћ]", why)
    found = f" ({why})" if why else ""
    return f"{_OPENING[is_russian]}{found}. {_OUTCOMES[mismatch['outcome']][is_russian]}"


def as_action(call: Mapping[str, Any]) -> Action:
    return Action(tool=call["name"], args=call["args"])


def writes_just_made(run: Run) -> list[Write]:
    made = ((step["call"], step["result"] or "") for step in run.results if step["ok"])
    return [
        _write(run.tools, call, result)
        for call, result in made
        if call and run.effect(call["name"]) != "read"
    ]


def read_backs(writes: list[Write]) -> list[Action]:
    """Two writes to one record need one read."""
    return list({str(w.read_back): w.read_back for w in writes if w.read_back}.values())


def check_marks(tools: Mapping[str, BaseTool]) -> None:
    for name, tool in tools.items():
        if (mapping := _undo_args_of(tool)) and not callable(mapping):
            raise InputError(f"the undo_args of {name} must be a function of (args, result)")
        if (read := read_back_of(tool)) is None:
            continue
        if not isinstance(read, str) or read not in tools:
            raise InputError(f"the read_back of {name}, {read!r}, is not among the agent's tools")
        if effect_of(tools[read]) != "read":
            raise InputError(f'the read_back of {name}, {read}, must have the effect "read"')


def _write(tools: Mapping[str, BaseTool], call: Call, result: str) -> Write:
    tool, write = tools.get(call["name"]), Write(id=call["id"], call=as_action(call))
    fields = data if isinstance(data := as_data(result), dict) else {}
    # A read of the wrong record does no harm, and the checker sees which one was read.
    if (read := tools.get(read_back_of(tool) or "")) and effect_of(read) == "read":
        write.read_back = _call_to(read, _taken_by(read, call["args"] | fields))
    undo = tools.get(undo_of(tool) or "")
    if not undo or effect_of(tool) == "irreversible":
        return write
    # Never the call's own arguments: its `id` may be a parent's, where the undo wants the child's.
    if mapping := _undo_args_of(tool):
        write.undo = _call_to(undo, _mapped(mapping, call["args"], result))
    elif _leaves_no_doubt(undo, args := _taken_by(undo, fields), call["args"]):
        write.undo = _call_to(undo, args)
        figures = (name for name, value in call["args"].items() if type(value) in (int, float))
        write.undo_may_fall_short = any(args.get(name) == call["args"][name] for name in figures)
    return write


def _leaves_no_doubt(undo: BaseTool, args: dict[str, Any], asked: dict[str, Any]) -> bool:
    """The undo's default must not stand for the record, nor for, say, the write's own `account`."""
    fields = parameters_of(undo)["properties"]
    unsaid = [name for name in fields if args.get(name) is None]
    if fields and len(unsaid) == len(fields):
        return False
    return all(asked.get(name) in (None, fields[name].get("default")) for name in unsaid)


def _undo_args_of(tool: BaseTool | None) -> Any:
    return ((tool and tool.metadata) or {}).get("undo_args")


def _mapped(mapping: Callable[..., Any], args: dict[str, Any], result: str) -> Any:
    """A mapping that cannot read this result gives no undo, and the write stands."""
    try:
        return mapping(dict(args), result)
    except Exception:
        return None


def _taken_by(tool: BaseTool, known: Mapping[str, Any]) -> dict[str, Any]:
    return {name: known[name] for name in parameters_of(tool)["properties"] if name in known}


def _call_to(tool: BaseTool, args: Any) -> Action | None:
    if not isinstance(args, dict) or argument_problems(tool, args := fit_arguments(tool, args)):
        return None
    return Action(tool=tool.name, args=args)
