"""Takes an agent through one turn on a terminal, stopping to ask for approvals."""

import asyncio
import json
import sys
from collections.abc import Callable
from typing import Any

from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command, StateSnapshot

from archetypes._types.approvals import IN_HAND
from archetypes._types.approvals import QUESTION as CUT_SHORT
from archetypes.cli.terminal import printable
from archetypes.cli.trace_view import TraceView
from archetypes.errors import InputError

_CHOICES = "Run it? [y]es, [n]o or [e]dit: "
_AT_A_BREAKPOINT = {
    "status": "stopped",
    "reason": "it is at a breakpoint; in `chat`, Enter goes on",
}


class Conversation:
    """Async underneath, because Ctrl-C can cancel a request only there."""

    def __init__(
        self,
        agent: CompiledStateGraph,
        thread: str,
        view: TraceView,
        runner: asyncio.Runner,
        on_token: Callable[[str], None] | None = None,
        *,
        yes: bool = False,
    ) -> None:
        self._yes = yes
        self._agent, self._view, self._runner, self._on_token = agent, view, runner, on_token
        own = (agent.config or {}).get("configurable", {})
        self._config: Any = {"configurable": {**own, "thread_id": thread, "stream_steps": True}}

    def stored(self) -> StateSnapshot:
        return self._runner.run(self._agent.aget_state(self._config))

    def turn(self, message: str | None) -> dict[str, Any]:
        """The state when the turn has ended. With no message, an unfinished turn goes on."""
        given: Any = None if message is None else {"messages": [("user", message)]}
        while True:
            with self._view.working():
                self._runner.run(self._advance(given))
            stored = self.stored()
            if not stored.interrupts:
                return stored.values | (_AT_A_BREAKPOINT if stored.next else {})
            answers = {pause.id: _answer(pause.value, self._yes) for pause in stored.interrupts}
            given = Command(resume=answers)

    async def _advance(self, given: Any) -> None:
        modes: Any = ["custom", "values", *(["messages"] if self._on_token else [])]
        events: Any = self._agent.astream(given, self._config, stream_mode=modes, subgraphs=True)
        async for subgraph, mode, event in events:
            if mode == "custom" and isinstance(event, dict) and "step" in event:
                self._view.show_step(event["step"])
            if mode == "values" and isinstance(event, dict):
                for message in event.get("messages", [])[-1:]:
                    self._view.expect(getattr(message, "tool_calls", ()), depth=len(subgraph))
            is_token = mode == "messages" and not subgraph and event[0].type == "AIMessageChunk"
            if is_token and self._on_token and event[0].text:
                self._on_token(event[0].text)


def _answer(asked: Any, yes: bool) -> Any:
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
