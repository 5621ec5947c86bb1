"""What an error from a model's server means. One table says it for every vendor."""

import re
from typing import Any, Literal, NamedTuple, get_args

from langchain_core.exceptions import ContextOverflowError

from archetypes.models.servers import status_of

# What a request can do without, in the order in which each is given up if the error names none.
Suspect = Literal[
    "cap",  # the limit that we set on the reply's length
    "max_tokens",
    "stream_options",
    "stop",
    "schema",
    "tool_choice",
    "history",  # calls and results as such, and not as text
    "tools",
    "system",
]
# These are given up only for cause. "calls" are those of tools that the request does not offer.
Feature = Suspect | Literal["thinking", "order", "calls", "stream"]
# Some errors only mean that the model's reply ended in this way.
Ending = Literal["malformed_function_call", "length", "content_filter"]

# Each pattern is sought in the error's class and text, which holds its body. The first row wins.
_TABLE: list[tuple[Feature | Ending | Literal["overflow", "lasting"], str]] = [
    # The server's own parser failed on the model's call: Ollama, llama.cpp and Groq.
    ("malformed_function_call", r"error parsing tool call|failed to parse (tool call|input at)"),
    ("malformed_function_call", r"tool_use_failed"),
    # OpenAI's client raises these when a reply that follows a schema is cut off or withheld.
    ("length", r"\ALengthFinishReasonError"),
    ("content_filter", r"\AContentFilterFinishReasonError"),
    ("overflow", r"context[ _-](length|size|window|limit)|reduce the length of the messages"),
    ("overflow", r"(prompt|input)( \(\d+ tokens\))? is too long|too many (input )?tokens"),
    ("overflow", r"maximum (model|prompt) length|max_model_len|max_seq_len|exceed_context"),
    ("overflow", r"max_tokens must be at least 1, got (-|0)"),  # vLLM
    ("overflow", r"`inputs` (tokens \+ `max_new_tokens` must be|must have less than)"),  # TGI
    ("overflow", r"(input|prompt) token count\b.{0,30} exceeds"),  # Gemini, Copilot
    ("overflow", r"range of input length should be"),  # DashScope
    ("overflow", r"exceeded model token limit"),  # Kimi
    ("overflow", r"no user query found in messages"),  # a template, once the question is cut off
    # These come with status 400 too, and a plainer request would get the same.
    ("lasting", r"credit balance|usage limits|api key not valid|content management policy"),
    ("thinking", r"signature\W+in\W+thinking|thinking\W+blocks\b.{0,60}modified"),
    ("order", r"alternat|after role|(start|begin) with a user|first message|in the same turn"),
    ("order", r"non-consecutive system|system message must be|after a user turn"),
    ("calls", r"toolConfig field|without `tools|must define tools"),
    ("calls", r"calling with a response mime type"),
    ("cap", r"max(imum)?[ _]?(completion_|output_?)?tokens|completion\b"),
    ("max_tokens", r"max_(completion_)?tokens"),
    ("stream_options", r"stream_options|include_usage"),
    ("stop", r"\bstop\b"),
    ("schema", r"response_format|json_schema|grammar|\bformat\b"),
    ("tool_choice", r"tool_?choice"),
    ("history", r"alternat|\brole\b(?!.*system)|tool.calls\b|tool_call\b|tool.call.id"),
    ("history", r"thought_signature|reasoning_content"),
    ("tools", r"\btools?\b|function|tool.choice|union|\ANotImplementedError"),
    ("system", r"system|developer"),
]
_OBJECTION = re.compile(
    r"template|jinja|alternat|support|grammar|requires|consecutive|\ANotImplementedError", re.I
)


class Refusal(NamedTuple):
    ending: Ending | None
    is_overflow: bool
    # What to try without, the likeliest first, and whether the error named it.
    features: list[tuple[Feature, bool]]


def read(error: Exception) -> Refusal:
    text, status = f"{type(error).__name__}: {error}", status_of(error)
    found = [meaning for meaning, pattern in _TABLE if re.search(pattern, text, re.IGNORECASE)]
    ending = next((each for each in get_args(Ending) if each in found), None)
    # A throttle speaks of tokens too, and Gemini's client then calls it an overflow.
    is_overflow = "overflow" in found or isinstance(error, ContextOverflowError) or status == 413
    # llama.cpp and Ollama report a chat template's objection as status 500.
    # A client may also refuse by itself, as GigaChat's does with parallel calls in the history.
    may_object = status == 500 or isinstance(error, ValueError | NotImplementedError)
    may_object = may_object or text.startswith("IncorrectSchemaException")
    is_refusal = status in (400, 422, 501) or (may_object and _OBJECTION.search(text))
    features: list[tuple[Any, bool]] = []
    if is_refusal and "lasting" not in found:
        features = [(each, True) for each in found if each != "overflow"]
        features += [(each, False) for each in get_args(Suspect)]
    return Refusal(ending, is_overflow and status != 429, features)
