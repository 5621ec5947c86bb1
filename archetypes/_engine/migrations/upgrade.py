"""Reads a turn that was left unfinished in an earlier format, and a finished one's notes."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

from langchain_core.messages import ToolCall

from archetypes._engine.migrations import format_1, format_2
from archetypes._engine.migrations.format_2 import deep_research
from archetypes._engine.thread.state import THREAD_FORMAT
from archetypes._engine.turn.turn import Turn
from archetypes._types.tools import marks_of

Notes = dict[str, Any]


def upgrade(turn: Turn, stored: int) -> None:
    tools = {tool.name: tool for tool in turn.setup.reachable_tools} | dict(turn.tools)
    for step in turn.state["steps"]:
        effect = step["call"] and marks_of(tools.get(step["call"]["name"])).get("effect")
        turn.amend(step, {"role": None, "parent": None, "effect": effect} | step)
    if stored == 1 and (outgoing := turn.state.get("archetypes_outgoing")):
        # Calls that have left the review were put to the user there.
        asked = [] if turn.node == "review" else outgoing["call_ids"]
        turn.write({"archetypes_outgoing": outgoing | {"asked": asked}})
    for converters in (format_1, format_2)[stored - 1 :]:
        if turn.setup.archetype in [module.name for module in iter_modules(converters.__path__)]:
            convert = import_module(f"{converters.__name__}.{turn.setup.archetype}").convert
            turn.keep_scratch(convert(turn.state.get("archetypes_scratch", {}), turn))
    turn.write({"archetypes_format": THREAD_FORMAT})


def last_notes(turn: Turn) -> Notes:
    """Of the turn before. Of earlier formats', only format 2's report is of use to the next."""
    notes: Notes = turn.state.get("archetypes_scratch", {})
    stored = turn.state.get("archetypes_format")
    if (stored, turn.setup.archetype) == (2, "deep_research"):
        return deep_research.convert_finished(notes, turn)
    return notes if stored == THREAD_FORMAT else {}


def tool_task(sent: Mapping[str, Any], waiting: Sequence[ToolCall]) -> Mapping[str, Any]:
    """The first task of a wave carried all the later waves."""
    if "later" not in sent or sent["later"] is None:
        return {"until": None, **sent}
    later = {call["id"] for wave in sent["later"] for call in wave}
    now = [call["id"] for call in [sent["call"], *waiting] if call["id"] not in later]
    return {"call": sent["call"], "until": now[-1]}


def journal_marks(marks: list[Notes], call_id: str | None, shown: list[str]) -> list[Notes]:
    """A start with no end, as an attempt before the first. It keeps a question already put."""
    events = [mark["event"] for mark in marks if mark.get("call_id") == call_id]
    if events.count("started") <= events.count("paused"):
        return []
    start = {"event": "started", "write": 1, "attempt": 0, "token": None, "until": 0}
    return [start | {"question": shown[0] if shown else None}]
