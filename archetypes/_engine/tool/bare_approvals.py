"""An approval that names no question may be a late copy of the one for an earlier question."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from langgraph.errors import GraphBubbleUp

from archetypes._engine.agent.approval import needs_approval
from archetypes._engine.turn.turn import Turn
from archetypes._types.results import waiting_calls
from archetypes._types.tools import effect_of
from archetypes.errors import InputError


class UnnamedApproval(InputError, GraphBubbleUp):
    """It passes through the agents around this one, and is stored as no node's failure."""


async def refuse_if_late(turn: Turn) -> None:
    """After a turn's first pause, an irreversible call takes only an approval that names it."""
    pauses = turn.pauses
    if not turn.approves or (answer := pauses.bare_answer) is None:
        return
    questions = {each.id: _calls_in(each.value) for each in pauses.shown}
    if not questions:  # `update_state` has changed the question, and it has no id yet
        calls = waiting_calls(turn.messages)
        questions[""] = [call for call in calls if needs_approval(turn.tools.get(call["name"]))]
    for question, calls in questions.items():
        tool = next(iter(_let_through(turn, calls, answer)), None)
        if tool is None or await pauses.is_first_of_turn():
            continue
        is_answered = question in pauses.answers_by_id  # a crash has left the bare one behind
        await pauses.drop_bare_answer()
        if question and not is_answered:
            raise UnnamedApproval(
                f"{tool} is irreversible, and this approval may be a late copy of an earlier one, "
                f'so nothing has run; resume with Command(resume={{"{question}": answer}})'
            )
        return


def _calls_in(question: Any) -> list[Any]:
    match question:
        case {"action_requests": list(calls)}:
            return calls
        case {"type": "tool_approval"}:  # with `interrupt_mode="per_call"`
            return [question]
    return []


def _let_through(turn: Turn, calls: Sequence[Mapping[str, Any]], answer: Any) -> Iterable[str]:
    """The irreversible calls that the answer neither refuses nor spells out."""
    tools = [*turn.setup.reachable_tools, *turn.tools.values()]
    irreversible = {tool.name for tool in tools if effect_of(tool) == "irreversible"}
    decisions = answer.get("decisions", [answer]) if isinstance(answer, dict) else None
    if not isinstance(decisions, list) or len(decisions) != len(calls):
        decisions = [None] * len(calls)
    for call, decision in zip(calls, decisions, strict=True):
        match decision:
            case {"type": "edit" | "reject" | "respond"}:
                continue
        if call.get("name") in irreversible or call.get("effect") == "irreversible":
            yield call["name"]
