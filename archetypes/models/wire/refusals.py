"""What an error from a model's server means. One table says it for every vendor."""

import re
from typing import Any, Literal, NamedTuple, get_args

from langchain_core.exceptions import ContextOverflowError

from archetypes.models.servers import status_of, words_of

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
Feature = Suspect | Literal["thinking", "order", "calls", "stream", "chat_completions"]
# Some errors only mean that the model's reply ended in this way.
Ending = Literal["malformed_function_call", "length", "content_filter"]

# "lasting": a plainer request would get the same. "refusal": it is one, whatever its status.
Meaning = Feature | Ending | Literal["overflow", "lasting", "refusal"]

# Each pattern is sought in the error's class, text and body. Of two features, the first goes first.
# Above each row stands whose words they are, and a GitHub issue or a page that shows them.
_TABLE: list[tuple[Meaning, str]] = [
    # Ollama, ollama/ollama#12064; llama.cpp; Groq
    ("malformed_function_call", r"(error parsing|failed to parse) (tool call|input at)"),
    ("malformed_function_call", r"tool_use_failed"),
    # Nova, langchain-ai/langchain-aws#567
    ("malformed_function_call", r"invalid sequence as part of ToolUse"),
    # OpenAI's SDK raises these two when a reply that follows a schema is cut off or withheld.
    ("length", r"\ALengthFinishReasonError"),
    ("content_filter", r"\AContentFilterFinishReasonError"),
    # Azure, docs.litellm.ai/docs/errors/azure/content-filter
    ("content_filter", r"content management policy|'code': 'content_(filter|policy_violation)'"),
    # OpenAI, alan-turing-institute/t0-1#69; OpenRouter, openrouter.ai/docs/api/errors
    ("content_filter", r"your (prompt|input) was flagged"),
    # Anthropic, anthropics/claude-code#6195
    ("content_filter", r"blocked by content filtering policy"),
    # OpenAI and those that follow it, chathub-dev/chathub#126
    ("overflow", r"context[ _-](length|size|window|limit)|reduce the length of the messages"),
    # Anthropic, stackblitz/bolt.new#2449; Bedrock
    ("overflow", r"(prompt|input)( \(\d+ tokens\))? is too long|too many (input )?tokens"),
    # vLLM, vllm-project/vllm#4667; xAI; llama.cpp
    ("overflow", r"max_tokens must be at least 1, got (-|0)|max_model_len|max_seq_len"),
    ("overflow", r"maximum (model|prompt) length|exceed_context"),
    # TGI, huggingface/chat-ui#1149 and meta-llama/llama#1103
    ("overflow", r"`inputs` (tokens \+ `max_new_tokens` must be|must have less than)"),
    # DashScope, anomalyco/opencode#45834; Poolside, earendil-works/pi#4943
    ("overflow", r"range of input length should be|maximum allowed input length"),
    # Gemini and Copilot; Kimi; Qwen's template, once the server has cut the question off
    ("overflow", r"(input|prompt) token count\b.{0,30} exceeds|exceeded model token limit"),
    ("overflow", r"no user query found in messages"),
    # Anthropic and Gemini give status 400 for faults of the account.
    ("lasting", r"credit balance|usage limits|api key not valid"),
    # OpenAI and Anthropic name a setting that only the user can change, livekit/agents#7169.
    ("lasting", r"'param': '(temperature|top_p|reasoning|\w+_penalty|logprobs|verbosity)"),
    ("lasting", r"[`'](temperature|top_[pk]|reasoning_effort)[`'] (and|does not|is not|may) "),
    # OpenAI, pipecat-ai/pipecat#4043
    ("chat_completions", r"(use|only supported in) /?v1/responses"),
    # OpenRouter's 404, pydantic/pydantic-ai#2896 and zed-industries/zed#36094
    ("refusal", r"No endpoints found that (support (tool use|the provided)|can handle)"),
    # Anthropic, anthropics/claude-code#63284
    ("thinking", r"signature\W+in\W+thinking|thinking\W+blocks\b.{0,60}modified"),
    # Mistral, zed-industries/zed#37021; templates, huggingface/text-generation-inference#3198
    ("order", r"after role|alternat"),
    # Bedrock; Anthropic; GigaChat; Gemini
    ("order", r"(start|begin) with a user|first message|in the same turn"),
    ("order", r"non-consecutive system|system message must be|after a user turn"),
    # Bedrock, langgenius/dify#17545; LiteLLM; Anthropic; Gemini 2
    ("calls", r"toolConfig field|without `tools|must define tools"),
    ("calls", r"calling with a response mime type"),
    # The rest are the features' own names in the vendors' APIs. Gemini's "too many states" is
    # said of any schema that constrains a reply, googleapis/python-genai#660.
    ("cap", r"max(imum)?[ _]?(completion_|output_?)?tokens|completion\b"),
    ("max_tokens", r"max_(completion_)?tokens"),
    ("stream_options", r"stream_options|include_usage"),
    ("stop", r"\bstop\b"),
    ("schema", r"response_format|json_schema|grammar|\bformat\b|too many states"),
    ("tool_choice", r"tool_?choice|too many states"),
    ("history", r"alternat|\brole\b(?!.*system)|tool.calls\b|tool_call\b|tool.call.id"),
    ("history", r"thought_signature|reasoning_content"),
    ("tools", r"\btools?\b|function|tool.choice|union|too many states|\ANotImplementedError"),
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
    text, status = words_of(error), status_of(error)
    found = [meaning for meaning, pattern in _TABLE if re.search(pattern, text, re.IGNORECASE)]
    ending = next((each for each in get_args(Ending) if each in found), None)
    # A throttle speaks of tokens too, and Gemini's client then calls it an overflow.
    is_overflow = "overflow" in found or isinstance(error, ContextOverflowError) or status == 413
    # llama.cpp and Ollama report a chat template's objection as status 500.
    # A client may also refuse by itself, as GigaChat's does with parallel calls in the history.
    by_client = isinstance(error, ValueError | NotImplementedError)
    by_client = by_client or text.startswith("IncorrectSchemaException")
    objects = (status == 500 or (by_client and not status)) and _OBJECTION.search(text)
    features: list[tuple[Any, bool]] = []
    if "chat_completions" in found:  # the error names its own fix, so nothing else is tried
        features = [("chat_completions", True)]
    elif (status in (400, 422, 501) or objects or "refusal" in found) and "lasting" not in found:
        features = [(each, True) for each in found if each not in ("overflow", "refusal")]
        features += [(each, False) for each in get_args(Suspect)]
    return Refusal(ending, is_overflow and status != 429, features)
