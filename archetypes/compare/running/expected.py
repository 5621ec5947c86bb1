"""Make a task's `expected_calls` on a fresh world, to learn what a right run changes."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from copy import deepcopy
from typing import Any

from langchain_core.messages import ToolCall
from langchain_core.tools import BaseTool

from archetypes._types.results import as_outputs, has_failed, results_in, text_of
from archetypes._types.tools import marks_of
from archetypes.compare import scoring
from archetypes.compare.common.states import Change, as_stored, changes_between, same, snapshot
from archetypes.compare.common.tasks import Task, World
from archetypes.compare.contestants.standalone import callable_from_sync
from archetypes.compare.running.equipment import Equipment
from archetypes.compare.scoring.differences import place
from archetypes.concurrency import in_thread
from archetypes.errors import InputError
from archetypes.files.data_files import Unquoted
from archetypes.kit import effect_of, parameters_of
from archetypes.loading import one_line
from archetypes.secrets import scrub

_Calls = Sequence[Mapping[str, Any]]


def with_expected_changes(tasks: Iterable[Task], equipment: Equipment) -> list[Task]:
    known: dict[tuple[int, str], dict[str, Any]] = {}

    def completed(task: Task) -> Task:
        if (calls := task.scoring.get("expected_calls")) is None:
            return task
        if (key := (id(task.material), repr(calls))) not in known:
            try:
                equipment.check_fresh(call["tool"] for call in calls)
                known[key] = _steady(calls, lambda: equipment.open(task))
            except InputError as error:
                raise InputError(f"task {task.id[:80]}: `expected_calls`: {error}") from None
        return scoring.with_spec(task, {**task.scoring, **known[key]})

    return [completed(task) for task in tasks]


def _steady(
    calls: _Calls, open_world: Callable[[], AbstractContextManager[World]]
) -> dict[str, Any]:
    def tried() -> tuple[list[Change], _Calls]:
        with open_world() as world:
            return _try(calls, world)

    # In a thread, as a notebook's own has a running loop, which an async tool cannot share.
    (first, required), (second, _) = in_thread(tried).result(), in_thread(tried).result()
    for one, other in zip(first, second, strict=False):
        if not same(one.get("after"), other.get("after")) or one["path"] != other["path"]:
            raise InputError(
                f"on two fresh worlds they leave {place(one['path'])} different, so no run could "
                "be right; keep times and random ids out of the world's end_state"
            )
    if len(first) != len(second):
        raise InputError("they change less on a second world, so the --world is not fresh")
    return {"expected_changes": first} | ({"required_calls": required} if required else {})


def _try(calls: _Calls, world: World) -> tuple[list[Change], _Calls]:
    """What the calls change, and those that no state can show, which a run must itself make."""
    start = state = snapshot(world.end_state())
    if start is None:
        raise InputError("it needs a --world that gives World(tools, end_state)")
    tools, required, reads = {tool.name: tool for tool in world.tools}, [], []
    for call in calls:
        if (tool := tools.get(name := call["tool"])) is None:
            raise InputError(f"there is no tool {name[:80]!r}, only {', '.join(list(tools)[:20])}")
        is_handoff = marks_of(tool).get("ends_conversation")
        said = "" if is_handoff and effect_of(tool) == "read" else _make(call, tool)
        before, state = state, snapshot(world.end_state())
        if not same(before, state):
            continue
        if effect_of(tool) == "read" and not is_handoff:
            reads.append(call)
        elif is_handoff or not call["args"]:
            required.append({"tool": name, "args": {}})
        else:
            raise InputError(
                f"{name} changes nothing in the world's end_state, and gave {said!r}; correct its "
                "arguments, put what it does in the end_state, or mark it as read-only or as "
                "`ends_conversation`"
            )
    changes = list(changes_between(start, state))
    if calls and not (changes or required or reads):
        raise InputError("together they change nothing; write [] if nothing may change")
    # A run may find out what it needs by other reads, but not if the reads are all that is asked.
    return changes, required or ([] if changes else as_stored(reads))


def _make(call: Mapping[str, Any], tool: BaseTool) -> str:
    name = tool.name
    schema = parameters_of(tool)
    if schema["properties"] and not schema.get("additionalProperties"):
        for unknown in call["args"].keys() - schema["properties"].keys():
            raise InputError(f"{name} has no argument {unknown[:80]!r}")
    arguments = _typed(deepcopy(call["args"]), schema)
    try:
        made = ToolCall(name=name, args=arguments, id="expected", type="tool_call")
        result = callable_from_sync(tool).invoke(made)
    except Exception as error:
        raise InputError(f"{name} failed: {scrub(one_line(error))[:300]}") from error
    said = ""
    for message in results_in(as_outputs(result), made):
        said = scrub(text_of(message))[:300]
        if has_failed(message, marks_of(tool)):
            raise InputError(f"{name} failed: {said}")
    return said


def _typed(value: Any, schema: Any) -> Any:
    """A file's values are text. Each gets its argument's type, or else the one it was typed as."""
    schema = schema if isinstance(schema, dict) else {}
    options = [o for o in schema.get("anyOf") or schema.get("oneOf") or [schema] if o is not True]
    merged = {key: each for option in options for key, each in option.items()}
    if isinstance(value, dict):
        fields, others = merged.get("properties", {}), merged.get("additionalProperties")
        return {key: _typed(each, fields.get(key, others)) for key, each in value.items()}
    if isinstance(value, list):
        return [_typed(each, merged.get("items")) for each in value]
    listed = (option.get("type", []) for option in options)
    kinds = {kind for each in listed for kind in ([each] if isinstance(each, str) else each)}
    if kinds - {"null"} == {"string"}:
        return value if value is None else str(value)
    if isinstance(value, Unquoted) or (isinstance(value, str) and kinds and "string" not in kinds):
        with suppress(ValueError):
            return json.loads(value.lower())
    return str(value) if isinstance(value, str) else value
