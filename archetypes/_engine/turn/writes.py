"""The one record of a turn's writes, over every agent in it, and the one rule on repeating them.

It is read off the trace, which an inner agent shares with the agents around it.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from langchain_core.messages import AnyMessage, ToolCall
from langchain_core.tools import BaseTool

from archetypes._types.arguments import fit_arguments
from archetypes._types.json_text import to_json
from archetypes._types.steps import Call, Step, new_step
from archetypes._types.tools import effect_of, is_agent, is_marked, parameters_of, undo_of

_OUTCOMES = {None: "done", "outcome unknown": "outcome unknown", "rejected": "rejected by the user"}
# The keys of the trace's calls, worked out once a run. Holding a call keeps its `id` its own.
Keys = dict[int, tuple[Call, Hashable]]


class Write(NamedTuple):
    """A call to a tool that is not `read`. It may have failed, or been refused."""

    call: Call
    step: Step
    by: Literal["this agent", "another agent", "an agent that gave up"]
    batch: Hashable  # shared by the writes of one reply, or of one other agent


def writes_in(
    steps: Sequence[Step], thread: Sequence[AnyMessage], batches: Iterable[tuple[str, str]] = ()
) -> Iterator[Write]:
    """An inner agent's steps follow the call that ran it. Those of a cascade's follow none.

    `batches` gives the batch of each call that has left the thread.
    """
    replies = {call["id"]: m.id for m in thread if m.type == "ai" for call in m.tool_calls}
    replies.update(batches)
    latest = None
    for step in steps:
        latest = latest if step["parent"] else step
        if not (call := step["call"]) or step["effect"] == "read":
            continue
        if not step["parent"]:
            yield Write(call, step, "this agent", replies.get(call["id"], id(step)))
        elif latest and latest["call"] and latest["ok"]:
            yield Write(call, step, "another agent", id(latest))
        else:
            yield Write(call, step, "an agent that gave up", id(latest))


def made_by_others(callers: Sequence[Write], own: Iterable[Write]) -> list[Write]:
    """The caller's record, without what this agent has added to it."""
    added = Counter((write.call["id"], write.call["name"]) for write in own)
    others = []
    for write in reversed(callers):
        if added[name := (write.call["id"], write.call["name"])]:
            added[name] -= 1
        else:
            others.append(write._replace(by="another agent") if write.by == "this agent" else write)
    return others[::-1]


def in_words(writes: Iterable[Write]) -> str:
    """For a model that did not see them made. Results are left out, since they are data."""
    return "; ".join(
        f"{write.call['name']}({to_json(write.call['args'])}): {_OUTCOMES[write.step['problem']]}"
        for write in writes
        if write.step["problem"] in _OUTCOMES
    )


class Repeats:
    """A write runs once in a turn. It may come again only:

    - after it has failed, or after its undo;
    - once a later reply has made a new change, as in "on, off, on" or "test, edit, test";
    - if its tool is unmarked and the model insists, while its result changes, as `next_page()`'s.

    None of that holds for a call that is irreversible, was rejected, or whose outcome is unknown.
    """

    def __init__(
        self, writes: Iterable[Write], tools: Mapping[str, BaseTool], is_coached: bool, keys: Keys
    ):
        self._tools, self._is_coached, self._keys = tools, is_coached, keys
        self._made: list[Write] = []
        self._places: dict[Hashable, list[int]] = defaultdict(list)  # in `_made`, by call
        self._rejected: dict[Hashable, Write] = {}
        self._told: set[Hashable] = set()  # that it has run already
        for write in writes:
            if id(write.call) not in keys:
                keys[id(write.call)] = write.call, self._key(write.call)
            problem, tool = write.step["problem"], tools.get(write.call["name"])
            if problem == "rejected":
                self._rejected[self._key(write.call)] = write
            elif problem == "repeated" and write.by == "this agent":
                self._told.add(self._key(write.call))
            elif problem in (None, "outcome unknown") or (
                problem == "failed" and effect_of(tool) == "irreversible" and not is_agent(tool)
            ):
                self._add(write)
        self._before_batch = len(self._made)

    def of(self, call: Call | ToolCall, starts_over: bool = False) -> Write | None:
        """The earlier write because of which this call must not run."""
        key = self._key(call)
        if key in self._rejected or not (places := self._places.get(key)):
            return self._rejected.get(key)
        last = self._made[places[-1]]
        if not last.step["ok"] or last.step["effect"] == "irreversible":
            return last
        if key in self._told and not starts_over and self.may_insist(call):
            return None
        later = range(places[-1] + 1, len(self._made))
        return None if any(self._frees(place, last, starts_over) for place in later) else last

    def of_each(self, calls: Sequence[Call], starts_over: bool) -> list[Write | None]:
        """For calls that are each meant: one earlier write stands for only one of equal calls."""
        keys = [*map(self._key, calls)]
        equal = {key: iter(self._places.get(key, ())) for key, n in Counter(keys).items() if n > 1}

        def earlier(call: Call, key: Hashable) -> Write | None:
            if key not in equal:
                return self.of(call, starts_over)
            place = next(equal[key], None)
            return self._rejected.get(key) if place is None else self._made[place]

        return [*map(earlier, calls, keys)]

    def has_any(self, steps: Iterable[Step], calls: Iterable[Call | ToolCall]) -> bool:
        """Whether a step has one of these calls. It is far quicker than making the record."""
        wanted = {*map(self._key, calls)}
        for call in filter(None, (step["call"] for step in steps)):
            if id(call) not in self._keys:
                self._keys[id(call)] = call, self._key(call)
            if self._keys[id(call)][1] in wanted:
                return True
        return False

    def admit(self, call: ToolCall) -> None:
        """Counts a call of the reply in hand as made."""
        tool, made = (
            self._tools.get(call["name"]),
            Call(id="", name=call["name"], args=call["args"]),
        )
        if tool and effect_of(tool) != "read":
            step = new_step("", "tool", effect=effect_of(tool) if is_marked(tool) else None)
            self._add(Write(made, step, "this agent", None))

    def may_insist(self, call: Call | ToolCall) -> bool:
        """A small model repeats itself without meaning to."""
        places = self._places[self._key(call)]
        last, results = self._made[places[-1]], [self._made[n].step["result"] for n in places[-2:]]
        is_open = last.step["ok"] and last.by != "an agent that gave up" and not self._is_coached
        is_changing = places[-1] < self._before_batch and len(set(results)) == len(results)
        return is_open and is_changing and last.step["effect"] is None

    def _frees(self, place: int, earlier: Write, starts_over: bool) -> bool:
        later = self._made[place]
        first, second = (self._tools.get(write.call["name"]) for write in (earlier, later))
        if undo_of(first) == later.call["name"] or undo_of(second) == earlier.call["name"]:
            return later.step["ok"]
        # An agent that starts another's job over would else redo all of it.
        is_same_job = starts_over or (earlier.by != "this agent" and later.by != "another agent")
        if is_same_job or earlier.by == "an agent that gave up" or is_agent(second):
            return False
        # An unmarked tool may only have read, which is no reason to redo a known write.
        may_have_changed = bool(later.step["effect"]) or not earlier.step["effect"]
        is_later_reply = place < self._before_batch and later.batch != earlier.batch
        is_new = self._places[self._key(later.call)][0] == place
        return may_have_changed and is_later_reply and is_new

    def _add(self, write: Write) -> None:
        self._places[self._key(write.call)].append(len(self._made))
        self._made.append(write)

    def _key(self, call: Call | ToolCall) -> Hashable:
        """A default that is spelled out makes no difference, and nor does 5.0 or "5" for 5."""
        if known := self._keys.get(id(call)):
            return known[1]
        tool = self._tools.get(call["name"])
        fields = parameters_of(tool)["properties"].items() if tool else ()
        defaults = {k: v["default"] for k, v in fields if isinstance(v, dict) and "default" in v}
        # Another graph's calls are traced as its model wrote them.
        args = fit_arguments(tool, call["args"]) if tool else call["args"]
        return call["name"], _frozen(defaults | args)


def _frozen(value: Any) -> Hashable:
    if isinstance(value, dict):
        return frozenset((key, _frozen(each)) for key, each in value.items())
    if isinstance(value, list):
        return tuple(map(_frozen, value))
    return value if isinstance(value, str | int | float | None) else to_json(value)
