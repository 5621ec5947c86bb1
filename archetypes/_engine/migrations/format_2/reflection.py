"""Mismatches were kept in the working notes, and only added to the last reply."""

from typing import Any

from archetypes._engine.turn.turn import Turn
from archetypes._types.steps import Call, Mismatch, new_call_id

Notes = dict[str, Any]
_NOT_CONFIRMED = "undo not confirmed", "Undoing it was not confirmed, so it may still stand."
_STANDS = "stands", "It has not been undone, so it stands."
_FATES: dict[str, Any] = {
    "no effect": ("no effect", "It changed nothing."),
    "undone": ("undone", "It was undone."),
    "stands": _STANDS,
    "to undo": _STANDS,
}


def convert(notes: Notes, turn: Turn) -> Notes:
    to_roll_back = []
    for place, old in enumerate(notes.get("mismatches", ())):
        outcome, text = _FATES.get(old["fate"], _NOT_CONFIRMED)
        write = _write(old["write"]) | {"why": old["why"], "outcome": outcome}
        call = Call(id=write["id"], name=write["call"]["tool"], args=write["call"]["args"])
        text = f"Note: a change did not go as asked ({old['why'].rstrip('.')}). {text}"
        turn.report(Mismatch(call=call, why=old["why"], outcome=outcome, text=text))
        if place >= notes.get("reported", 0):
            to_roll_back.append(
                write if old["fate"] in ("to undo", "undoing") else write | {"undo": None}
            )
    kept = {
        key: notes[key] for key in ("reply", "feedback", "refused", "revisions") if notes.get(key)
    }
    unchecked = [_write(each) for each in notes.get("unchecked", ())]
    return kept | {"unchecked": unchecked, "to_roll_back": to_roll_back}


def _write(old: Notes) -> Notes:
    return old | {"id": new_call_id(), "undo_may_fall_short": old.get("trusts_figures", False)}
