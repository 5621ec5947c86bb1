"""For any world and calls, the score is right and every line about the end state is true."""

import json
import re
from collections import Counter
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property

from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel

from archetypes.compare import Outcome
from archetypes.compare.common.states import changed, changes_between, sets_in, snapshot
from archetypes.compare.scoring import scorer_for
from archetypes.compare.scoring.state import audit
from archetypes.compare.task_files.cells import plain

MANY = settings(max_examples=300, derandomize=True, deadline=None)
GONE = object()
names = st.sampled_from(["a", "b", "c", "я"])
records = st.fixed_dictionaries({"id": names, "n": st.integers(0, 2)})
worlds = st.fixed_dictionaries(
    {
        "set": st.sets(names),
        "list": st.lists(names, max_size=4),
        "records": st.lists(records, max_size=3),
        "map": st.dictionaries(names, st.integers(0, 2)),
    }
)
TOOLS = {
    "tag": lambda w, x: w["set"].add(x),
    "untag": lambda w, x: w["set"].discard(x),
    "append": lambda w, x: w["list"].append(x),
    "prepend": lambda w, x: w["list"].insert(0, x),
    "remove": lambda w, x: x in w["list"] and w["list"].remove(x),
    "reverse": lambda w, x: w["list"].reverse(),
    "create": lambda w, x: w["records"].append({"id": x, "n": 0}),
    "edit": lambda w, x: [r.update(n=r["n"] + 1) for r in w["records"] if r["id"] == x],
    "delete": lambda w, x: w.update(records=[r for r in w["records"] if r["id"] != x]),
    "add": lambda w, x: w["map"].update({x: w["map"].get(x, 0) + 1}),
    "drop": lambda w, x: w["map"].pop(x, None),
}
calls = st.lists(st.tuples(st.sampled_from(list(TOOLS)), names), max_size=4)


def played(world, made):
    world, steps = deepcopy(world), []
    start = state = snapshot(world)
    for tool, x in made:
        TOOLS[tool](world, x)
        before, state = state, snapshot(world)
        call = {"name": tool, "args": {"x": x}}
        steps.append({"call": call, "ok": True, "changes": list(changes_between(before, state))})
    changes, sets = list(changes_between(start, state)), list(sets_in(state))
    return world, Outcome("", steps=steps, end_state=state, changes=changes, sets=sets)


def by_calls(world, due):
    return {
        "scorer": "expected_calls",
        "expected_calls": [{"tool": tool, "args": {"x": x}} for tool, x in due],
        "expected_changes": played(world, due)[1].changes,
    }


def at(state, place):
    for key, position in re.findall(r"\.(\w+)|\[(\d+)\]", place):
        try:
            state = state[key or int(position)]
        except LookupError:
            return GONE
    return state


def is_true(line, start, right, end):
    """Reads the line as a person would. Within a list, only `end` is read by position."""
    unasked = ", which the task did not ask for"
    place = re.search(r"state[^ ]*", line)[0]
    listed = re.match(r"(state\.\w+)\[\d+\]$", place)
    in_record = re.match(r"state\.records\[\d+\]\.(\w+)", place)
    was, due, found = (at(state, place) for state in (start, right, end))

    def counts(text):
        where = listed[1] if listed else place
        return [at(state, where).count(json.loads(text)) for state in (start, right, end)]

    def had(state, text):
        there = [r[in_record[1]] for r in state["records"]] if in_record else [at(state, place)]
        return json.loads(text) in there

    if m := re.fullmatch(rf"\S+ went from (.*) to (.*){unasked}", line):
        return (
            found == json.loads(m[2]) != json.loads(m[1]) and had(start, m[1]) and had(right, m[1])
        )
    if m := re.fullmatch(r"\S+ is (.*), not (.*)", line):
        return found == json.loads(m[1]) != json.loads(m[2]) and had(right, m[2])
    if m := re.fullmatch(rf"\S+ was added: (.*){unasked}", line):
        is_new = max(counts(m[1])[:2]) < counts(m[1])[2] if listed else was is due is GONE
        return found == json.loads(m[1]) and is_new
    if m := re.fullmatch(rf"\S+ was removed: (.*){unasked}", line):
        return found is GONE and was == due == json.loads(m[1])
    if m := re.fullmatch(rf"(.*) was removed from \S+{unasked}", line):
        return min(counts(m[1])[:2]) > counts(m[1])[2]
    if m := re.fullmatch(r"\S+ lacks (.*)", line):
        item = plain(json.loads(m[1]))  # as text, if only the task's column has it
        return plain(due).count(item) > plain(found).count(item)
    if m := re.fullmatch(r"\S+ (is still|should not be) there: (.*)", line):
        began, asked, ended = counts(m[2])
        return found == json.loads(m[2]) and ended > asked and (began or m[1] != "is still")
    if m := re.fullmatch(r"\S+ is missing, and should be (.*)", line):
        return found is GONE and plain(due) == plain(json.loads(m[1]))
    if line.endswith(" is still there"):
        return due is GONE and GONE not in (was, found)
    assert line.endswith(" has the right items in another order"), line
    return due != found and Counter(map(str, due)) == Counter(map(str, found))


@MANY
@given(worlds, calls, calls, st.booleans(), st.booleans())
def test_only_an_equal_state_scores_and_each_line_is_true(world, due, others, adds, is_column):
    right, _ = played(world, due)
    end, outcome = played(world, [*others, *due] if adds else others)
    spec = by_calls(world, due)
    if is_column:
        wanted = plain(snapshot(right))
        wanted["set"].reverse()
        wanted["map"] |= dict.fromkeys(world["map"].keys() - right["map"].keys())
        # An empty mapping, and a null that is there, would say something else.
        if not wanted["map"] or any(wanted["map"].get(key, 0) is None for key in end["map"]):
            return
        spec = {"scorer": "end_state", "end_state": wanted}
    found = audit(spec, outcome)
    assert scorer_for(spec)(outcome).value == (end == right) == (not found.differences)
    for line in found.differences:
        assert is_true(line, *map(snapshot, (world, right, end))), line
    assert all(outcome.steps[number]["changes"] for number in found.unwanted_steps)
    assert end != right or not found.unwanted_steps


@MANY
@given(worlds, calls, st.tuples(st.sampled_from(list(TOOLS)), names), st.integers(0, 4))
def test_beside_a_stray_call_the_expected_ones_are_never_blamed(world, due, stray, position):
    made = [*due[:position], stray, *due[position:]]
    found = audit(by_calls(world, due), played(world, made)[1])
    assert [made[number] for number in found.unwanted_steps] in ([], [stray])
    if not due:
        assert bool(found.unwanted_steps) == bool(found.differences)


states = st.recursive(
    st.none() | st.integers(0, 2) | st.sampled_from(["a", "я"]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from("xy"), inner),
    max_leaves=10,
)


@MANY
@given(states, states, states)
def test_changes_can_be_made_and_undone_whatever_the_shape(start, right, end):
    changes = list(changes_between(start, end))
    assert changed(start, changes) == end and changed(end, changes, undo=True) == start
    spec = {"expected_calls": [], "expected_changes": list(changes_between(start, right))}
    found = audit(spec, Outcome("", end_state=end, changes=changes))
    assert bool(found.differences) == (end != right)


class Private(BaseModel):
    _paid: bool = False


@dataclass
class Undeclared:
    @cached_property
    def total(self):
        return 5


def test_all_that_an_object_holds_is_its_state_but_for_a_cache():
    for order in (Private(), Undeclared()):
        before = snapshot(order)
        getattr(order, "total", None)
        assert snapshot(order) == before
        order._paid = True
        assert snapshot(order) != before
