"""What a thread stores, and how it is joined with the user's and the middleware's state."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Annotated, Any, NotRequired, Required, get_args, get_origin, get_type_hints

from langchain.agents.middleware import PIIMiddleware
from langchain.agents.middleware.types import OmitFromInput, OmitFromSchema, PrivateStateAttr
from langchain_core.messages import AnyMessage
from langgraph.channels import DeltaChannel
from langgraph.graph.message import add_messages
from typing_extensions import TypedDict

from archetypes._engine import upstream
from archetypes._engine.thread.changes import apply_changes, last_of
from archetypes._engine.thread.channels import Continued, Unstored
from archetypes._types.steps import Mismatch, Status, Step, Usage, add_usage
from archetypes.errors import InputError

THREAD_FORMAT = 3
# A delta channel stores each item once, where a plain one stores the whole list at every step.
SNAPSHOT_EVERY = 1000


class Outgoing(TypedDict):
    """The AI message that a node has just written, and what is to happen to it."""

    next_node: str
    call_ids: list[str]
    from_model: bool
    asked: list[str]  # the calls that approval has seen
    reviewed: int  # by so many middleware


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


def _gather(left: list[Any], right: list[Any] | None) -> list[Any]:
    return [] if right is None else [*left, *right]


_Growing = Annotated[
    dict[str, Any], PrivateStateAttr, DeltaChannel(apply_changes, snapshot_frequency=SNAPSHOT_EVERY)
]
# It names every call of a batch, so a copy at each write's checkpoint would be quadratic.
_Outgoing = Annotated[
    dict[str, Any], PrivateStateAttr, DeltaChannel(last_of, snapshot_frequency=SNAPSHOT_EVERY)
]


class TurnState(TypedDict, total=False):
    status: Annotated[Status | None, OmitFromInput]
    reason: Annotated[str | None, OmitFromInput]
    steps: Annotated[
        list[Step], OmitFromInput, DeltaChannel(_append, snapshot_frequency=SNAPSHOT_EVERY)
    ]
    usage: Annotated[Usage, OmitFromInput, add_usage]
    mismatches: Annotated[list[Mismatch], OmitFromInput]
    archetypes_format: Annotated[int, PrivateStateAttr]
    archetypes_agent: Annotated[str, PrivateStateAttr]  # the archetype that began this turn
    archetypes_seconds: Annotated[float, PrivateStateAttr, _longest]
    archetypes_scratch: _Growing
    archetypes_screened: Annotated[bool, PrivateStateAttr]  # the next call's `before_model` has run
    archetypes_question: Annotated[str, PrivateStateAttr]  # once a summary has taken its place
    archetypes_outgoing: _Outgoing
    archetypes_anchor: Annotated[str, PrivateStateAttr]  # where the next write is recorded
    archetypes_handoffs: Annotated[list[Any], PrivateStateAttr, _gather]  # until all calls have run
    archetypes_typed: Annotated[list[Any], PrivateStateAttr]  # see `typed_answers`
    archetypes_tools: _Growing  # those that middleware has added to a request
    archetypes_open: Annotated[str, PrivateStateAttr]  # the reply whose calls are; see `open_calls`
    archetypes_batches: _Growing  # the writes made for each such reply: a line of ids a batch
    archetypes_asides: _Growing  # what an actor was told, by the message that it followed


_MESSAGES = Required[
    Annotated[
        list[AnyMessage], DeltaChannel(upstream.merge_messages, snapshot_frequency=SNAPSHOT_EVERY)
    ]
]
# Where `PIIMiddleware` notes what it has read. That gains an entry with each message.
_SCANNED_MESSAGES = [
    key
    for key, hint in get_type_hints(PIIMiddleware.state_schema).items()
    if get_origin(hint) is dict
]


def continuing(channels: Mapping[str, Any], thread: Sequence[AnyMessage]) -> dict[str, Any]:
    """The channels of an inner agent that stores nothing for each message of this thread."""
    messages = Continued(upstream.merge_messages, snapshot_frequency=SNAPSHOT_EVERY)
    messages.start = thread
    scanned = {key: Unstored(dict) for key in _SCANNED_MESSAGES if key in channels}
    return {**channels, "messages": messages, **scanned}


class Schemas:
    """The state, and its parts. As in `create_agent`, a later schema's key wins."""

    def __init__(self, schemas: Iterable[type], outputs: Mapping[str, Any]) -> None:
        ours = get_type_hints(TurnState, include_extras=True)
        ours |= {key: Annotated[type(blank), OmitFromInput] for key, blank in outputs.items()}
        keys: dict[str, Any] = {}
        for schema in schemas:
            hints = get_type_hints(schema, include_extras=True)
            if taken := sorted(hints.keys() & ours.keys()):
                raise InputError(
                    f"{schema.__name__} has the key {taken[0]!r}, which the agent's result uses; "
                    "rename it"
                )
            keys |= hints
        self.has_users_keys = any(
            key not in ("messages", "structured_response") and not _omitted(hint, "input")
            for key, hint in keys.items()
        )
        self.has_stock_messages = add_messages in _marks(keys["messages"])
        if self.has_stock_messages:
            keys["messages"] = _MESSAGES
        keys |= {key: NotRequired[_Growing] for key in _SCANNED_MESSAGES if key in keys}
        keys |= {key: NotRequired[hint] for key, hint in ours.items()}
        self.keys = list(keys)
        self.hidden = [key for key in keys if key.startswith("archetypes_")]

        def part(name: str, left_out: Iterable[str]) -> Any:
            return TypedDict(name, {k: keys[k] for k in keys if k not in left_out})  # type: ignore[operator]

        self.state, self.visible = part("State", ()), part("AgentState", self.hidden)
        self.input = part("Input", [key for key in keys if _omitted(keys[key], "input")])
        self.output = part("Output", [key for key in keys if _omitted(keys[key], "output")])


def _marks(hint: Any) -> tuple[Any, ...]:
    if get_origin(hint) in (Required, NotRequired):
        hint = get_args(hint)[0]
    return get_args(hint)[1:] if get_origin(hint) is Annotated else ()


def _omitted(hint: Any, side: str) -> bool:
    return any(isinstance(mark, OmitFromSchema) and getattr(mark, side) for mark in _marks(hint))
