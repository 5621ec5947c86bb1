"""Whether a write that a model asks for is one that it has already made in this turn."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property

from langchain_core.messages import AnyMessage, ToolCall
from langchain_core.tools import BaseTool

from archetypes._types.steps import Call, Step
from archetypes._types.tools import effect_of, is_marked, parameters_of, undo_of


class Writes:
    """A write may come again only once something new has changed: on, off, on; or test, edit, test.

    A model that goes round in a circle changes nothing new, and so is not let through twice.
    An unmarked tool may only read, as `next_page()` does. So unless the rule `is_strict`, a model
    that has been told that the call ran, and asks again, is taken at its word.

    A write is known here by its number in the turn.
    """

    def __init__(
        self,
        tools: Mapping[str, BaseTool],
        thread: Sequence[AnyMessage],
        by_other_agents: Sequence[Step],
        steps: Sequence[Step],
        is_strict: bool,
    ) -> None:
        self._tools, self._thread, self._is_strict = tools, thread, is_strict
        self._made: list[Call | ToolCall] = []
        self._numbers: dict[str, list[int]] = defaultdict(list)
        self._in_doubt: set[int] = set()
        self._may_insist: set[str] = set()
        self._not_ours: set[str] = set()
        last_results: dict[str, str | None] = {}
        for place, step in enumerate([*by_other_agents, *steps]):
            if not (call := step["call"]) or not self._is_write(call):
                continue
            key, in_doubt = self._key(call), step["problem"] == "outcome unknown"
            if step["problem"] == "repeated":
                self._may_insist.add(key)
            elif step["ok"] or in_doubt:
                # With the same result twice, it is no `next_page()`, and must be told again.
                if last_results.get(key, step["result"]) == step["result"]:
                    self._may_insist.discard(key)
                last_results[key] = step["result"]
                if in_doubt:
                    self._in_doubt.add(len(self._made))
                if place < len(by_other_agents):
                    self._not_ours.add(key)
                self._add(call)
        self._before_batch = len(self._made)

    def admit(self, call: ToolCall) -> bool:
        """Counts the call as made, unless it is a repeat."""
        if not self._is_write(call):
            return True
        if (same := self._numbers[self._key(call)]) and not self._may_repeat(call, same[-1]):
            return False
        self._add(call)
        return True

    def _may_repeat(self, call: ToolCall, last: int) -> bool:
        tool = self._tools[call["name"]]
        if last in self._in_doubt or effect_of(tool) == "irreversible":
            return False
        if self._key(call) in self._not_ours:  # an agent that starts over would redo them all
            undone = (self._undoes(later, last) for later in range(last + 1, len(self._made)))
            return any(undone)
        insists = self._key(call) in self._may_insist and last < self._before_batch
        if insists and not (self._is_strict or is_marked(tool)):
            return True
        return any(self._frees(later, last) for later in range(last + 1, len(self._made)))

    def _add(self, call: Call | ToolCall) -> None:
        self._numbers[self._key(call)].append(len(self._made))
        self._made.append(call)

    def _is_write(self, call: Call | ToolCall) -> bool:
        tool = self._tools.get(call["name"])
        return tool is not None and effect_of(tool) != "read"

    def _key(self, call: Call | ToolCall) -> str:
        """A default that is spelled out makes no difference, and nor does 5.0 for 5."""
        fields = parameters_of(self._tools[call["name"]])["properties"].items()
        defaults = {k: v["default"] for k, v in fields if isinstance(v, dict) and "default" in v}
        written = json.dumps([call["name"], defaults | call["args"]], default=str)
        return json.dumps(json.loads(written, parse_float=_whole_if_it_is), sort_keys=True)

    def _undoes(self, later: int, earlier: int) -> bool:
        first, second = (self._tools[self._made[number]["name"]] for number in (earlier, later))
        return undo_of(first) == second.name or undo_of(second) == first.name

    def _frees(self, later: int, earlier: int) -> bool:
        if self._undoes(later, earlier):
            return True
        first, second = (self._tools[self._made[number]["name"]] for number in (earlier, later))
        # An unmarked tool may only have read, which is no reason to redo a known write.
        may_have_changed = is_marked(second) or not is_marked(first)
        came_between = (
            later < self._before_batch and self._asked_at[earlier] < self._asked_at[later]
        )
        is_new = self._numbers[self._key(self._made[later])][0] == later
        return may_have_changed and came_between and is_new

    @cached_property
    def _asked_at(self) -> list[int]:
        """The place in the thread of the message that asked for each write. Gone ones are first."""
        places = {
            call["id"]: place
            for place, message in enumerate(self._thread)
            if message.type == "ai"
            for call in message.tool_calls
        }
        made = self._made[: self._before_batch]
        return [places.get(call["id"], number - len(made)) for number, call in enumerate(made)]


def _whole_if_it_is(digits: str) -> float:
    return int(number) if (number := float(digits)).is_integer() else number
