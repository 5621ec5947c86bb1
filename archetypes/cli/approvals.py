"""Asks on the terminal whether a call may run."""

import asyncio
import json
import sys
import threading
from collections.abc import Collection
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler

from archetypes._types.approvals import IN_HAND
from archetypes._types.approvals import QUESTION as CUT_SHORT
from archetypes.cli.terminal import printable
from archetypes.cli.trace_view import TraceView
from archetypes.errors import InputError
from archetypes.kit import Stop
from archetypes.metering.meter import call_in

_CHOICES = "Run it? [y]es, [n]o or [e]dit: "


class AskFirst(BaseCallbackHandler):
    """For a graph that is no archetype. Pausing it would run its node again, other writes too."""

    run_inline = raise_error = True

    def __init__(self, view: TraceView, exempt: Collection[str]) -> None:
        self._view, self._exempt = view, exempt
        self._loop, self._thread = asyncio.get_running_loop(), threading.current_thread()

    def on_tool_start(self, serialized: Any, input_str: str, **run: Any) -> None:
        call = dict(call_in(serialized, input_str, run))
        if call["name"] in self._exempt or (run.get("metadata") or {}).get("effect") == "read":
            return
        if threading.current_thread() is self._thread:
            self._check(call)
        else:  # one thread reads the terminal, so that questions come one at a time
            asyncio.run_coroutine_threadsafe(self._awaited(call), self._loop).result()

    async def _awaited(self, call: dict[str, Any]) -> None:
        self._check(call)

    def _check(self, call: dict[str, Any]) -> None:
        self._view.make_room()
        if _decide(call, yes=False, may_edit=False)["type"] == "reject":
            raise Stop(f"the user rejected the call to {call['name']}")


def answer_to(asked: Any, yes: bool) -> Any:
    """What to resume a pause with. `yes` approves each call that has not been begun."""
    if isinstance(asked, dict) and "action_requests" in asked:
        rules = asked.get("review_configs", ())
        fixed = {rule["action_name"] for rule in rules if "edit" not in rule["allowed_decisions"]}
        actions = asked["action_requests"]
        return {"decisions": [_decide(each, yes, each["name"] not in fixed) for each in actions]}
    if not sys.stdin.isatty():  # a tool of the user's has called `interrupt`
        raise InputError(f"a tool asks {asked!r}, and there is no terminal to answer on")
    return _ask(f"{printable(str(asked))} ")


def _decide(action: dict[str, Any], yes: bool, may_edit: bool) -> dict[str, Any]:
    """The whole call is shown, however long: it is what the user agrees to."""
    call = printable(f"{action['name']} {json.dumps(action['args'], ensure_ascii=False)}")
    if action.get("description") == IN_HAND:
        raise InputError(f"{call} is in hand in another run of this thread; resume it later")
    # Asked even with --yes, which allows a write but not the risk of making it twice.
    in_doubt = action.get("description") == CUT_SHORT
    if yes and not in_doubt:
        return {"type": "approve"}
    if not sys.stdin.isatty():
        hint = "it may have run already" if in_doubt else "--yes allows it"
        print(f"Declined {call}: there is no terminal to ask on, and {hint}.", file=sys.stderr)
        return {"type": "reject"}
    print(call, *[CUT_SHORT] * in_doubt, sep="\n", file=sys.stderr)
    while True:
        choice = _ask(_CHOICES if may_edit else "Run it? [y]es or [n]o: ").strip().lower()
        if choice in ("y", "yes"):
            return {"type": "approve"}
        if choice in ("", "n", "no"):
            return {"type": "reject"}
        if choice in ("e", "edit") and may_edit and (args := _edited_arguments()) is not None:
            return {"type": "edit", "edited_action": {"name": action["name"], "args": args}}


def _edited_arguments() -> dict[str, Any] | None:
    try:
        arguments = json.loads(_ask("Arguments, as JSON: "))
    except ValueError:
        arguments = None
    if isinstance(arguments, dict):
        return arguments
    print("That is not a JSON object.", file=sys.stderr)
    return None


def _ask(prompt: str) -> str:
    print(prompt, end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().rstrip("\n")
