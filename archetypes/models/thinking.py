"""Parts a model's thinking from its reply, where the server has left both in the text."""

import re
from typing import Any

from langchain_core.messages import AIMessage

_FINAL = "<|channel|>final<|message|>"
THINKING_TAGS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "<reasoning>": "</reasoning>",
    "<seed:think>": "</seed:think>",
    "◁think▷": "◁/think▷",
    "[THINK]": "[/THINK]",
    "<|channel>thought": "<channel|>",
    "<|channel|>analysis<|message|>": _FINAL,
    _FINAL: _FINAL,  # gpt-oss, when it has no analysis to give
}
# Thinking opens a reply, or follows whole sentences. In code or data, a tag is only text.
THINKING_START = re.compile(
    rf"(?P<lead>(?:[^`{{<\[◁]*[.!?\n])?) *(?P<tag>{'|'.join(map(re.escape, THINKING_TAGS))})"
)
# Some templates put the opening tag in the prompt, so the reply holds only the closing one.
_OPENED_IN_PROMPT = re.compile(
    r"(?!\s*[{<\[])(?P<thinking>(?>(?:(?!</?think>).)*))(?<![`\"'])</think>(?![.,]| [a-zа-я])"
    r"|(?P<lines>(?:(?!<think>).)*?)</think>(?= *\r?\n)",
    re.DOTALL,
)
_LEAKED_END = re.compile(
    r"(?:<\|(?:im_end|eot_id|eom_id|end|return|endoftext)\|>|<end_of_turn>)\s*\Z"
)


def split_thinking(reply: AIMessage) -> tuple[AIMessage, str]:
    """The reply without its inline thinking or a leaked end token, and what the model thought."""
    thoughts = [reply.additional_kwargs.get("reasoning_content") or ""]

    def cleaned(part: Any) -> Any:
        if isinstance(part, list):
            return [*map(cleaned, part)]
        if isinstance(part, str):
            return _without_thinking(part, thoughts)
        return part | {"text": cleaned(part["text"])} if part.get("type") == "text" else part

    if (content := cleaned(reply.content)) != reply.content:
        reply = reply.model_copy(update={"content": content})
    return reply, "\n".join(filter(None, map(str.strip, thoughts)))


def _without_thinking(text: str, thoughts: list[str]) -> str:
    # A stream may split a surrogate pair, or lose half of one.
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    text, kept = _LEAKED_END.sub("", text), ""
    if not THINKING_START.match(text) and (end := _OPENED_IN_PROMPT.match(text)):
        thoughts.append(end["thinking"] or end["lines"] or "")
        text = text[end.end() :].lstrip()
    while start := THINKING_START.match(text):
        opening, rest = start["tag"], text[start.start("tag") :]
        if "analysis" in opening:  # gpt-oss goes from its analysis straight to a call
            rest = rest.replace("<|channel|>commentary", f"{_FINAL}<|channel|>commentary", 1)
        thought, closed, after = rest.partition(THINKING_TAGS[opening])
        if start["lead"].strip() and not closed:
            break
        thoughts.append(thought.removeprefix(opening))
        kept, text = kept + text[: start.start("tag")].lstrip(), after.lstrip()
    return kept + text
