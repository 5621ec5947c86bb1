"""What a thread stores, and how it is joined with the user's and the middleware's state."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Annotated, Any, NotRequired, Required, get_args, get_origin, get_type_hints

from langchain.agents.middleware.types import OmitFromInput, OmitFromSchema, PrivateStateAttr
from langchain_core.messages import AnyMessage
from langgraph.channels import DeltaChannel
from langgraph.graph.message import _messages_delta_reducer, add_messages
from pydantic import BaseModel
from typing_extensions import TypedDict

from archetypes._engine.thread.changes import apply_changes
from archetypes.errors import InputError
from archetypes.kit.steps import Status, Step, Usage

THREAD_FORMAT = 1
# A delta channel stores each item once, where a plain one stores the whole list at every step.
SNAPSHOT_EVERY = 1000


class Scratch(BaseModel):
    """An archetype's working notes. Each turn starts with fresh ones; they are stored as JSON."""

    def partial_answer(self) -> str:
        """The best answer so far, for a turn that is stopped."""
        return ""

    def outputs(self) -> dict[str, str]:
        """Further keys of the agent's result."""
        return {}


class Outgoing(TypedDict):
    """The AI message that a node has just written, and what is to happen to it."""

    next_node: str
    call_ids: list[str]
    from_model: bool


def no_usage() -> Usage:
    return Usage(model_calls=0, tool_calls=0, input_tokens=0, output_tokens=0)


def add_usage(total: Usage, more: Usage) -> Usage:
    def add(left: int | None, right: int | None) -> int | None:
        return None if left is None or right is None else left + right

    total = total or no_usage()
    return Usage(
        model_calls=total["model_calls"] + more["model_calls"],
        tool_calls=total["tool_calls"] + more["tool_calls"],
        input_tokens=add(total["input_tokens"], more["input_tokens"]),
        output_tokens=add(total["output_tokens"], more["output_tokens"]),
    )


def _append(steps: list[Step], writes: Sequence[list[Any]]) -> list[Step]:
    """An item is a new step, or `[index, step]` to amend an earlier one."""
    steps = list(steps)
    for item in chain.from_iterable(writes):
        if isinstance(item, dict):
            steps.append(item)  # type: ignore[arg-type]
        else:
            steps[item[0]] = item[1]
    return steps


def _longest(left: float, right: float) -> float:
    """Parallel calls overlap, so their times are not added."""
    return max(left, right)


class TurnState(TypedDict, total=False):
    status: Annotated[Status | None, OmitFromInput]
    reason: Annotated[str | None, OmitFromInput]
    steps: Annotated[
        list[Step], OmitFromInput, DeltaChannel(_append, snapshot_frequency=SNAPSHOT_EVERY)
    ]
    usage: Annotated[Usage, OmitFromInput, add_usage]
    archetypes_format: Annotated[int, PrivateStateAttr]
    archetypes_agent: Annotated[str, PrivateStateAttr]  # the archetype that began this turn
    archetypes_seconds: Annotated[float, PrivateStateAttr, _longest]
    archetypes_scratch: Annotated[
        dict[str, Any],
        PrivateStateAttr,
        DeltaChannel(apply_changes, snapshot_frequency=SNAPSHOT_EVERY),
    ]
    archetypes_screened: Annotated[bool, PrivateStateAttr]  # the next call's `before_model` has run
    archetypes_question: Annotated[str, PrivateStateAttr]  # once a summary has taken its place
    archetypes_outgoing: Annotated[Outgoing | None, PrivateStateAttr]


_merge_messages: Any = _messages_delta_reducer
_MESSAGES = Required[
    Annotated[list[AnyMessage], DeltaChannel(_merge_messages, snapshot_frequency=SNAPSHOT_EVERY)]
]


def join_schemas(schemas: Iterable[type], outputs: Iterable[str]) -> tuple[Any, Any, Any]:
    """The state, input and output schemas. As in `create_agent`, a later schema's key wins."""
    ours = get_type_hints(TurnState, include_extras=True)
    ours |= dict.fromkeys(outputs, Annotated[str, OmitFromInput])
    keys: dict[str, Any] = {}
    for schema in schemas:
        hints = get_type_hints(schema, include_extras=True)
        if taken := sorted(hints.keys() & ours.keys()):
            raise InputError(
                f"{schema.__name__} has the key {taken[0]!r}, which the agent's result uses; "
                "rename it"
            )
        keys |= hints
    if add_messages in _marks(keys["messages"]):
        keys["messages"] = _MESSAGES
    keys |= {key: NotRequired[hint] for key, hint in ours.items()}

    def schema_for(name: str, side: str | None) -> Any:
        kept = {key: hint for key, hint in keys.items() if not (side and _omitted(hint, side))}
        return TypedDict(name, kept)  # type: ignore[operator]

    return schema_for("State", None), schema_for("Input", "input"), schema_for("Output", "output")


def _marks(hint: Any) -> tuple[Any, ...]:
    if get_origin(hint) in (Required, NotRequired):
        hint = get_args(hint)[0]
    return get_args(hint)[1:] if get_origin(hint) is Annotated else ()


def _omitted(hint: Any, side: str) -> bool:
    return any(isinstance(mark, OmitFromSchema) and getattr(mark, side) for mark in _marks(hint))
