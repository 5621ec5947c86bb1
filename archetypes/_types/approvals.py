"""The questions that a person is asked about a write, and how an answer is read."""

from collections.abc import Mapping
from typing import Any

# In a run's `configurable`, this is `approve_writes` for an agent that is built already.
APPROVES = "__archetypes_approves"
QUESTION = (
    "This call had started when the run was cut short, and may have taken effect. Run it again?"
)
IN_HAND = (
    "This call is in hand: another run has started it, and may still be at work. "
    "It needs no decision. Resume with None later, to learn how it ended."
)


def question_about(call: Mapping[str, Any], description: str) -> dict[str, Any]:
    """In the form of `HumanInTheLoopMiddleware`, so that the same client code answers it."""
    name, decisions = call["name"], [] if description == IN_HAND else ["approve", "reject"]
    return {
        "action_requests": [{"name": name, "args": call["args"], "description": description}],
        "review_configs": [{"action_name": name, "allowed_decisions": decisions}],
    }


def approves(answer: Any) -> bool | None:
    """None for an answer that says neither yes nor no."""
    match answer:
        case {"decisions": [{"type": "approve" | "reject" as decision}]}:
            return decision == "approve"
    return None
