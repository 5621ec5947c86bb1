"""Far fewer tokens: many calls to one tool as a table, and long data as a sample."""

from collections.abc import Mapping, Sequence
from itertools import groupby

from langchain_core.messages import AIMessage, AnyMessage, ToolCall, ToolMessage

from archetypes._engine.model.history import paired
from archetypes._types.json_text import to_json
from archetypes._types.limits import is_cut
from archetypes._types.results import for_a_model, is_data, make_safe, media_in, text_of

_WORTH_FOLDING = 10


def sampled(result: ToolMessage, chars: int) -> ToolMessage:
    """The start of long data shows its fields, and its end may hold a total or a cursor."""
    text = result.content
    if (
        not isinstance(text, str)
        or len(text) <= chars
        or is_cut(text)
        or not is_data(result, chars)
    ):
        return for_a_model(result, chars)
    make_safe(result := result.model_copy(), None)
    start, end = result.text[: chars // 10], result.text[-(chars // 40 + 1) :]
    result.content = f"{start}\n[The middle of these {len(text)} characters is not shown.]\n{end}"
    return result


def folded(messages: Sequence[AnyMessage]) -> list[AnyMessage]:
    shown: list[AnyMessage] = []
    for is_result, group in groupby(paired(messages), lambda message: message.type == "tool"):
        asker = shown[-1] if is_result else None
        if isinstance(asker, AIMessage) and len(asker.tool_calls) >= _WORTH_FOLDING:
            results = {m.tool_call_id: m for m in group if isinstance(m, ToolMessage)}
            shown[-1:] = _folded_reply(asker, results)
        else:
            shown += group
    return shown


def _folded_reply(asker: AIMessage, results: Mapping[str, ToolMessage]) -> list[AnyMessage]:
    pairs: list[tuple[ToolCall, ToolMessage]] = []
    for _, alike in groupby(asker.tool_calls, lambda call: (call["name"], list(call["args"]))):
        made = [(call, results[call["id"] or ""]) for call in alike]
        # An image must stay beside the call that it belongs to.
        stays = len(made) < _WORTH_FOLDING or any(media_in(result) for _, result in made)
        pairs += made if stays else [_table(made)]
    calls, answers = zip(*pairs, strict=True)
    return [AIMessage(asker.text, tool_calls=list(calls), id=asker.id), *answers]


def _table(made: Sequence[tuple[ToolCall, ToolMessage]]) -> tuple[ToolCall, ToolMessage]:
    first = made[0][0]
    shared = {k: v for k, v in first["args"].items() if all(c["args"][k] == v for c, _ in made)}
    varied = [name for name in first["args"] if name not in shared]
    lines = [f"{len(made)} calls were made. Each line is {to_json(varied)} -> the result."]
    for call, result in made:
        text = "FAILED: " * (result.status == "error") + text_of(result)
        values = to_json([call["args"][name] for name in varied])
        lines.append(f"{values} -> {text if text.isprintable() else to_json(text)}")
    args = shared | dict.fromkeys(varied, "(see each line)")
    table = ToolMessage("\n".join(lines), tool_call_id=first["id"], name=first["name"])
    return ToolCall(name=first["name"], args=args, id=first["id"]), table
