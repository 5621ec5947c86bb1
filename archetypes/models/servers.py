"""An error from a model's server: its status, whether to wait, and how the user is told."""

import re
from contextlib import suppress
from functools import cache
from traceback import walk_tb
from typing import Any

from langchain_core.exceptions import ModelConnectionError
from langchain_core.language_models import BaseChatModel
from pydantic import BaseModel

from archetypes.errors import ModelError
from archetypes.models.clients import BEDROCK, CLAUDE, MISTRAL, OPENAI, kind_of
from archetypes.models.keys import key_hint, keys_of
from archetypes.secrets import scrub

# An error inside a 200 gives its status in its body (openrouter.ai/docs/api/errors), or else a
# name: Anthropic's `type`, OpenAI's `code`, or the class of Bedrock's.
_STATUS_IN_BODY = re.compile(r"'code': '?([45]\d\d)\b")
_STATUS_BY_NAME = {
    "invalid_request_error|validationException": 400,
    "rate_limit_(error|exceeded)|throttlingException": 429,
    "(api|server|timeout)_error|(internalServer|modelStreamError)Exception": 500,
    "overloaded_error|serviceUnavailableException": 503,
}
_TRIES, _LONGEST_WAIT = 3, 60


def words_of(error: BaseException) -> str:
    """Its class and text, and its body if the text leaves that out."""
    text, body = f"{type(error).__name__}: {error}", str(getattr(error, "body", None) or "")
    return text if body in text else f"{text} {body}"


def status_of(error: BaseException) -> int | None:
    if status := _http_status(error):
        return status
    words = words_of(error)
    if given := _STATUS_IN_BODY.search(words):
        return int(given[1])
    names = _STATUS_BY_NAME.items()
    return next((status for name, status in names if re.search(rf"\b({name})\b", words)), None)


def _http_status(error: BaseException) -> int | None:
    """That of a request that failed outright. Each client keeps it in another place."""
    response = getattr(error, "response", None)
    status = getattr(error, "status_code", None) or getattr(response, "status_code", None)
    if isinstance(response, dict):  # Bedrock
        status = response.get("ResponseMetadata", {}).get("HTTPStatusCode")
    if isinstance(status := status or getattr(error, "code", None), int):
        return status if status >= 400 else None
    return _http_status(error.__cause__) if error.__cause__ else None


def uncovered(error: Exception) -> Exception:
    """Anthropic's client takes an error inside a 200 for a reply, and trips over it."""
    for frame, _ in walk_tb(error.__traceback__) if isinstance(error, TypeError) else ():
        for value in frame.f_locals.values():
            if isinstance(value, BaseModel) and (said := (value.model_extra or {}).get("error")):
                return ValueError(said)
    return error


def retry_after(error: BaseException) -> float | None:
    """The seconds that the server asked to wait."""
    headers: Any = getattr(getattr(error, "response", None), "headers", None) or {}
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            return max(0.001, float(headers[name]) * unit)
    return getattr(error, "retry_after", None) or None  # GigaChat's error has no response


def seconds_before_retry(model: BaseChatModel, error: Exception, tries: int) -> float | None:
    """None if the fault is not a passing one, or retrying is the client's job, or is used up."""
    status = status_of(error) or 0
    dropped = isinstance(error, ConnectionError | ModelConnectionError) or any(
        kind.__name__ == "TransportError" for kind in type(error).__mro__
    )
    if not (dropped or status == 429 or status >= 500) or _client_retries(model, error):
        return None
    own = getattr(model, "max_retries", None)  # some clients count the first try, and some do not
    if tries >= (_TRIES if own is None else own + (kind_of(model) in (OPENAI, CLAUDE))):
        return None
    return min(retry_after(error) or 0.25 * 2**tries, _LONGEST_WAIT)


def _client_retries(model: BaseChatModel, error: Exception) -> bool:
    if status_of(error) and not _http_status(error):  # to the client, the request succeeded
        return False
    if kind_of(model) == MISTRAL:  # its `max_retries` covers only a failed connection
        return not status_of(error)
    has_setting = getattr(model, "max_retries", None) is not None
    return has_setting or kind_of(model) in (OPENAI, BEDROCK)  # their SDKs retry unasked


def cause_of(model: BaseChatModel, error: Exception) -> str:
    """What the server said, in one line with no secret in it."""
    return scrub(" ".join(words_of(error)[:6000].split()), keys_of(model))[:500]


def model_error(model: BaseChatModel, error: Exception) -> ModelError:
    fields, keys = vars(model), keys_of(model)
    addresses = (
        getattr(fields.get("root_client"), "base_url", None),
        *(
            fields.get(name)
            for name in ("base_url", "anthropic_api_url", "endpoint", "endpoint_url")
        ),
    )
    endpoint = next((str(address) for address in addresses if address), type(model).__name__)
    message = f"the model at {scrub(endpoint, keys)} failed: {cause_of(model, error)}"
    message += key_hint(model) if status_of(error) in (401, 403) else ""
    message = "; ".join([message, *(scrub(note, keys) for note in getattr(error, "__notes__", ()))])
    failure = also_of_its_class(error, message, keys)
    # A traceback prints the cause, so one that holds a secret is left out.
    said = words_of(error)[:100_000]
    failure.__cause__ = error if scrub(said, keys) == said else None
    return failure


def also_of_its_class(error: Exception, message: str, keys: list[str]) -> ModelError:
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
