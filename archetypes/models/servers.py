"""How to read the errors of a model's server."""

import re
from contextlib import suppress
from functools import cache
from typing import Any, Literal

from langchain_core.exceptions import ContextOverflowError, ModelConnectionError
from langchain_core.language_models import BaseChatModel
from pydantic import SecretStr

from archetypes.errors import ModelError
from archetypes.models.clients import BEDROCK, MISTRAL, is_openai, kind_of
from archetypes.models.keys import key_hint
from archetypes.secrets import scrub

Feature = Literal[
    "thinking",
    "order",
    "calls",
    "cap",
    "max_tokens",
    "stream_options",
    "stop",
    "schema",
    "tool_choice",
    "history",
    "tools",
    "system",
]
# How a refusal names each feature, in the order in which they are given up when it names none.
_ONLY_WHEN_NAMED = ("thinking", "order", "calls")
_NAMED_BY: dict[Feature, str] = {
    "thinking": r"signature\W+in\W+thinking|thinking\W+blocks\b.{0,60}modified",
    "order": r"alternat|after role|(start|begin) with a user|first message|in the same turn"
    r"|non-consecutive system|system message must be|after a user turn",
    # Calls in the history of a request that does not offer their tools.
    "calls": r"toolConfig field|without `tools|must define tools|calling with a response mime type",
    "cap": r"max(imum)?[ _]?(completion_|output_?)?tokens|completion\b",  # one that we set
    "max_tokens": r"max_(completion_)?tokens",
    "stream_options": r"stream_options|include_usage",
    "stop": r"\bstop\b",
    "schema": r"response_format|json_schema|grammar|\bformat\b",
    "tool_choice": r"tool_?choice",
    "history": r"alternat|\brole\b(?!.*system)|tool.calls\b|tool_call\b|tool.call.id"
    r"|thought_signature|reasoning_content",
    "tools": r"\btools?\b|function|tool.choice|union",
    "system": r"system|developer",
}
_OVERFLOW = re.compile(
    r"context[ _-](length|size|window|limit)|maximum (model|prompt) length|max_model_len"
    r"|(prompt|input)( \(\d+ tokens\))? is too long|too many (input )?tokens|exceed_context"
    r"|max_seq_len|reduce the length of the messages"
    r"|`inputs` (tokens \+ `max_new_tokens` must be|must have less than)"  # TGI
    r"|(input|prompt) token count\b.{0,30} exceeds"  # Gemini, Copilot
    r"|max_tokens must be at least 1, got (-|0)"  # vLLM: what the prompt leaves for the reply
    r"|range of input length should be"  # DashScope
    r"|no user query found in messages"  # a template, once the server has cut the question off
    r"|exceeded model token limit",  # Kimi
    re.IGNORECASE,
)
_OBJECTION = re.compile(r"template|jinja|alternat|support|grammar|requires|consecutive", re.I)
# The server's own parser failed on the model's call: Ollama, llama.cpp and Groq.
_UNREADABLE_CALL = re.compile(
    r"error parsing tool call|failed to parse (tool call|input at)|tool_use_failed", re.IGNORECASE
)
# These come with status 400 too, and a plainer request would get the same.
_NOT_ABOUT_ITS_FORM = re.compile(
    r"credit balance|usage limits|api key not valid|content management policy", re.IGNORECASE
)
# Bedrock's errors inside a stream have a name in place of a status.
_STREAM_STATUSES = {
    "validationException": 400,
    "throttlingException": 429,
    "internalServerException": 500,
    "modelStreamErrorException": 500,
    "serviceUnavailableException": 503,
}
_TRIES, _LONGEST_WAIT = 3, 60


def status_of(error: BaseException) -> int | None:
    """Each client keeps it in another place, and some wrap their SDK's error."""
    response = getattr(error, "response", None)
    if isinstance(response, dict):  # Bedrock
        status = response.get("ResponseMetadata", {}).get("HTTPStatusCode")
        return _STREAM_STATUSES.get(_bedrock_code(error), status)
    status = getattr(error, "status_code", None) or getattr(response, "status_code", None)
    if isinstance(status := status or getattr(error, "code", None), int):
        return status
    return status_of(error.__cause__) if error.__cause__ else None


def _bedrock_code(error: BaseException) -> str:
    response = getattr(error, "response", None)
    return response.get("Error", {}).get("Code", "") if isinstance(response, dict) else ""


def retry_after(error: BaseException) -> float | None:
    """The seconds that the server asked to wait."""
    return wait_in_headers(error) or getattr(error, "retry_after", None)


def wait_in_headers(error: BaseException) -> float | None:
    headers: Any = getattr(getattr(error, "response", None), "headers", None) or {}
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            return max(0.001, float(headers[name]) * unit)
    return None


def is_overflow(error: Exception) -> bool:
    # A throttle speaks of tokens too, and Gemini's client then calls it an overflow.
    if (status := status_of(error)) in (413, 429):
        return status == 413
    return isinstance(error, ContextOverflowError) or bool(_OVERFLOW.search(str(error)))


def is_unreadable_call(error: Exception) -> bool:
    return bool(_UNREADABLE_CALL.search(str(error)))


def seconds_before_retry(model: BaseChatModel, error: Exception, tries: int) -> float | None:
    """None if the fault is not a passing one, or retrying is the client's job, or is used up."""
    status = status_of(error) or 0
    dropped = isinstance(error, ConnectionError | ModelConnectionError) or any(
        kind.__name__ == "TransportError" for kind in type(error).__mro__
    )
    if not (dropped or status == 429 or status >= 500) or _client_retries(model, error):
        return None
    if tries >= (_TRIES if (own := getattr(model, "max_retries", None)) is None else own):
        return None
    return min(retry_after(error) or 0.25 * 2**tries, _LONGEST_WAIT)


def _client_retries(model: BaseChatModel, error: Exception) -> bool:
    if kind_of(model) == MISTRAL:  # its `max_retries` covers only a failed connection
        return not status_of(error)
    if kind_of(model) == BEDROCK:  # boto3 retries unasked, until a stream has begun
        return _bedrock_code(error) not in _STREAM_STATUSES
    return is_openai(model) or getattr(model, "max_retries", None) is not None


def refused_feature(error: Exception, used: set[Feature]) -> tuple[Feature, bool] | None:
    """The feature to give up next, and whether the error named it. None if it is no refusal."""
    text = str(error)
    # llama.cpp and Ollama report a chat template's objection as status 500.
    # A client may also refuse by itself, as GigaChat's does with parallel calls in the history.
    may_object = status_of(error) == 500 or isinstance(error, ValueError)
    objected = may_object or type(error).__name__ == "IncorrectSchemaException"
    objected = objected and bool(_OBJECTION.search(text))
    if not (objected or status_of(error) in (400, 422, 501)) or _NOT_ABOUT_ITS_FORM.search(text):
        return None
    suspects = [feature for feature in _NAMED_BY if feature in used]
    for feature in suspects:
        if re.search(_NAMED_BY[feature], text, re.IGNORECASE):
            return feature, True
    return next(((each, False) for each in suspects if each not in _ONLY_WHEN_NAMED), None)


def model_error(model: BaseChatModel, error: Exception) -> ModelError:
    fields: dict[str, Any] = vars(model)
    keys = [value.get_secret_value() for value in fields.values() if isinstance(value, SecretStr)]
    keys += [str(fields[name]) for name in ("credentials", "access_token") if fields.get(name)]
    addresses = (
        getattr(fields.get("root_client"), "base_url", None),
        *(
            fields.get(name)
            for name in ("base_url", "anthropic_api_url", "endpoint", "endpoint_url")
        ),
    )
    endpoint = next((str(address) for address in addresses if address), type(model).__name__)
    cause = " ".join(f"{type(error).__name__}: {error}"[:100_000].split())
    message = f"the model at {endpoint} failed: {cause}"
    hint = key_hint(model) if status_of(error) in (401, 403) else ""
    failure = _also_of_its_class(error, scrub(message[:6000], keys)[:600] + hint, keys)
    # A traceback prints the cause, so one that holds a secret is left out.
    failure.__cause__ = error if scrub(cause, keys) == cause else None
    return failure


def _also_of_its_class(error: Exception, message: str, keys: list[str]) -> ModelError:
    """Code that catches LangChain's error, or the vendor's, catches ours, and finds its fields."""
    with suppress(TypeError):  # a few classes cannot be extended
        kind = _joined_with(type(error))  # type: ignore[arg-type]
        failure = kind.__new__(kind)
        failure.args = (message,)
        for name, value in vars(error).items():
            has_secret = isinstance(value, str | dict) and scrub(str(value), keys) != str(value)
            vars(failure)[name] = scrub(str(value), keys) if has_secret else value
        return failure
    return ModelError(message)


@cache
def _joined_with(kind: type[Exception]) -> type[ModelError]:
    if issubclass(ModelError, kind):
        return ModelError
    members = {
        "__module__": ModelError.__module__,
        "__str__": lambda self: self.args[0],
        "__repr__": lambda self: f"ModelError({self.args[0]!r})",
        "__reduce__": lambda self: (ModelError, self.args),
    }
    return type(
        "ModelError", (kind,) if issubclass(kind, ModelError) else (ModelError, kind), members
    )
