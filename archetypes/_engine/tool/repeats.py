"""Whether a write that a model asks for is one that it has already made in this turn."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from langchain_core.messages import AnyMessage, ToolCall
from langchain_core.tools import BaseTool

from archetypes.kit.steps import Call, Step
from archetypes.kit.tools import effect_of, is_marked, parameters_of, undo_of


class Writes:
    """A write may come again only once something new has changed: on, off, on; or test, edit, test.

    A model that goes round in a circle changes nothing new, and so is not let through twice.
    A write is known here by its number in the turn.
    """

    def __init__(
        self, tools: Mapping[str, BaseTool], thread: Sequence[AnyMessage], steps: Sequence[Step]
    ) -> None:
        self._tools, self._thread = tools, thread
        self._made: list[Call | ToolCall] = []
        self._in_doubt: set[int] = set()
        for step in steps:
            in_doubt = step["problem"] == "outcome unknown"
            if (call := step["call"]) and (step["ok"] or in_doubt) and self._is_write(call):
                if in_doubt:
                    self._in_doubt.add(len(self._made))
                self._made.append(call)
        self._before_batch = len(self._made)

    def admit(self, call: ToolCall) -> bool:
        """Counts the call as made, unless it is a repeat."""
        if not self._is_write(call):
            return True
        if same := self._same_as(call):
            last = same[-1]
            if last in self._in_doubt or effect_of(self._tools[call["name"]]) == "irreversible":
                return False
            if not any(self._frees(later, last) for later in range(last + 1, len(self._made))):
                return False
        self._made.append(call)
        return True

    def _is_write(self, call: Call | ToolCall) -> bool:
        tool = self._tools.get(call["name"])
        return tool is not None and effect_of(tool) != "read"

    def _same_as(self, call: Call | ToolCall) -> list[int]:
        """A default that is spelled out makes no difference."""
        fields = parameters_of(self._tools[call["name"]])["properties"].items()
        defaults = {k: v["default"] for k, v in fields if isinstance(v, dict) and "default" in v}
        name, args = call["name"], defaults | call["args"]
        return [
            number
            for number, made in enumerate(self._made)
            if made["name"] == name and defaults | made["args"] == args
        ]

    def _frees(self, later: int, earlier: int) -> bool:
        first, second = (self._tools[self._made[number]["name"]] for number in (earlier, later))
        if undo_of(first) == second.name or undo_of(second) == first.name:
            return True
        # An unmarked tool may only have read, which is no reason to redo a known write.
        may_have_changed = is_marked(second) or not is_marked(first)
        came_between = (
            later < self._before_batch and self._asked_at[earlier] < self._asked_at[later]
        )
        return may_have_changed and came_between and self._same_as(self._made[later])[0] == later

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
