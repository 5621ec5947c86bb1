"""Reads a model's reply as it was meant, or says why it cannot be used."""

from collections.abc import Container, Mapping
from contextlib import suppress
from typing import Any

from langchain_core.messages import AIMessage, ToolCall
from langchain_core.messages.ai import UsageMetadata, add_usage
from langchain_core.tools import BaseTool

from archetypes._types.arguments import fit_arguments, known_name
from archetypes._types.json_text import DECODER, can_be_sent
from archetypes._types.signals import Unusable
from archetypes._types.steps import new_call_id
from archetypes.models.wire.history import joined

_BAD_ENDINGS = {
    "it was cut off before its end; be briefer": (
        "length max_tokens max_output_tokens model_length continuation"
    ),
    "the server broke it off": (
        "abort aborted insufficient_system_resource repetition other too_many_tool_calls "
        "missing_thought_signature"
    ),
    "the server could not read its tool call, so nothing ran": (
        "malformed_function_call malformed_tool_use unexpected_tool_call"
    ),
    "the server withheld it": "error recitation",
}
_REFUSALS = {"refusal", "content_filter", "blacklist", "safety", "prohibited_content"}
_REFUSALS |= {"escalation", "model_armor", "pup_limited_disabled"}  # Gemini
_FINISH_KEYS = ("finish_reason", "stop_reason", "done_reason")


def decode_arguments(arguments: Any) -> dict[str, Any] | None:
    """Arguments given as an object, as JSON, or as JSON encoded twice."""
    for _ in range(2):
        if isinstance(arguments, str):
            with suppress(ValueError, RecursionError):
                arguments = DECODER.decode(arguments.strip() or "{}")
    if arguments is None:
        return {}
    return arguments if isinstance(arguments, dict) else None


def endings(reply: AIMessage) -> set[str]:
    """The vendor's word, and LangChain's unless that is "other", its name for any that it lacks."""
    known = {str(reply.response_metadata.get("normalized_finish_reason"))} - {"other"}
    return known | {str(reply.response_metadata.get(key)).lower() for key in _FINISH_KEYS}


def ended_by(ending: str, error: Exception) -> AIMessage:
    """The reply that an error stands for."""
    reply = AIMessage("", response_metadata={"finish_reason": ending})
    if usage := getattr(getattr(error, "completion", None), "usage", None):
        reply.usage_metadata = UsageMetadata(
            input_tokens=usage.prompt_tokens,
            output_tokens=usage.completion_tokens,
            total_tokens=usage.total_tokens,
        )
    return reply


def drop_empty_usage(reply: AIMessage) -> None:
    """Clients put 0 for a count that is missing, but no request or reply takes no tokens."""
    usage, has_output = reply.usage_metadata, reply.content or reply.tool_calls
    if usage and (not usage["input_tokens"] or (has_output and not usage["output_tokens"])):
        reply.usage_metadata = None


def refusal_in(reply: AIMessage) -> str | None:
    """What to tell the user if the model, or a filter around it, refused. No retry changes that."""
    block: Any = next((b for b in reply.content_blocks if b["type"] == "refusal"), {})
    # Recitation counts as a filter, but other words may pass.
    if not block and (not endings(reply) & _REFUSALS or "recitation" in endings(reply)):
        return None
    ending = str(reply.response_metadata.get("finish_reason", "")).lower()
    causes = [str(cause).lower() for cause in block.get("extras", {}).values()]
    cause = ", ".join(causes if block else filter(None, [ending]))
    # A guardrail puts its own message in the reply's place. Any other text is what was refused.
    said = reply.text if ending == "guardrail_intervened" else block.get("refusal", "")
    named = f"the model refused ({cause})" if cause else "the model refused"
    return f"{named}: {said.strip().rstrip('.')}" if said.strip() else named


def continued(paused: AIMessage, rest: AIMessage) -> AIMessage:
    usage = paused.usage_metadata and rest.usage_metadata
    return rest.model_copy(
        update={
            "content": joined(joined(paused.content, []), rest.content or []),
            "usage_metadata": usage and add_usage(paused.usage_metadata, rest.usage_metadata),
        }
    )


def check_complete(reply: AIMessage) -> None:
    ended = endings(reply)
    for problem, reasons in _BAD_ENDINGS.items():
        if ended.intersection(reasons.split()):
            raise Unusable(problem)
    if not can_be_sent(reply.tool_calls):
        raise Unusable("its arguments hold NaN or half of a character, so nothing ran")
    if reply.invalid_tool_calls:
        name = reply.invalid_tool_calls[0]["name"]
        raise Unusable(f"the arguments for {name} are not a complete JSON object, so nothing ran")
    if not reply.tool_calls and not reply.text.strip():
        raise Unusable("it was empty")


def repair_calls(reply: AIMessage, tools: Mapping[str, BaseTool], used_ids: Container[str]) -> None:
    """Gives every call a known name, fitting arguments and an id of its own, where it can."""
    calls, seen = list(reply.tool_calls), set()
    for invalid in list(reply.invalid_tool_calls):
        if invalid["name"] and invalid["args"] and (args := decode_arguments(invalid["args"])):
            calls.append(ToolCall(name=invalid["name"], args=args, id=invalid["id"]))
            reply.invalid_tool_calls.remove(invalid)
    reply.tool_calls = []
    for call in calls:
        name, call_id = known_name(call["name"], tools), call["id"]
        if not call_id or call_id in used_ids or call_id in seen:
            call_id = new_call_id()
        seen.add(call_id)
        args = fit_arguments(tools[name], call["args"]) if name in tools else call["args"]
        reply.tool_calls.append(ToolCall(name=name, args=args, id=call_id, type="tool_call"))
