"""Reads from a model request what its tools should be selected for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from langchain.agents.middleware import ModelRequest
from langchain_core.messages import AnyMessage

from archetypes._types.steps import thought_of
from archetypes.selection.searching import find_tools, searches_called, searches_in

_QUERY_CHARS = 2000
_STEP_CHARS = 300  # of each message: a long result would drown the thought before it


@dataclass(frozen=True)
class Needs:
    request: str  # the user's last message
    step: str  # what has just happened
    searches: list[str]  # this turn's calls of `find_tools`
    called: list[str]  # the tools called in this thread, the latest first


def needs_of(request: ModelRequest[Any]) -> Needs:
    # Text comes from the request, which middleware may have redacted. Calls come from the thread,
    # since some roles are shown none.
    before, asked, since = _around_last_request(request.messages)
    thread = request.state.get("messages", [])
    _, _, this_turn = _around_last_request(thread)
    work = [m for m in since if m.type != "chat" and m.name != find_tools.name]
    recent: Sequence[AnyMessage]
    if work:
        recent = list({message.type: message for message in work}.values())
    elif any(message.type == "tool" for message in this_turn):
        recent = since[:1]  # a role's instruction, which opens with the results that it is given
    else:
        recent = [m for m in before if m.type in ("human", "ai")][-2:]  # for "yes, do that"
    texts = (thought_of(m) if m.type == "ai" else m.text for m in recent)
    calls = [call["name"] for m in thread if m.type == "ai" for call in m.tool_calls]
    # Those that code has made are only in the trace.
    steps: Any = request.state.get("steps", ())
    traced = [step["call"] for step in steps if _is_own_call(step)]
    calls += [call["name"] for call in traced]
    return Needs(
        request=shortened(asked),
        step="\n".join(text[:_STEP_CHARS] for text in texts).strip(),
        searches=searches_in(traced) or searches_called(this_turn),
        called=list(dict.fromkeys(name for name in reversed(calls) if name != find_tools.name)),
    )


def _is_own_call(step: Any) -> bool:
    """Another agent's state may have `steps` of its own kind."""
    return isinstance(step, dict) and bool(step.get("call")) and step.get("parent", "") is None


def shortened(query: str) -> str:
    """Keeps both ends: the ask may come before a pasted document, or after it."""
    half = _QUERY_CHARS // 2
    return query.strip() if len(query) <= _QUERY_CHARS else f"{query[:half]}\n{query[-half:]}"


def _around_last_request(
    messages: Sequence[AnyMessage],
) -> tuple[Sequence[AnyMessage], str, Sequence[AnyMessage]]:
    for position in reversed(range(len(messages))):
        if messages[position].type == "human":
            return messages[:position], messages[position].text, messages[position + 1 :]
    return [], "", messages
