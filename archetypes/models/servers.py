"""An error from a model's server: its status, whether to wait, and how the user is told."""

from contextlib import suppress
from functools import cache
from typing import Any

from langchain_core.exceptions import ModelConnectionError
from langchain_core.language_models import BaseChatModel
from pydantic import SecretStr

from archetypes.errors import ModelError
from archetypes.models.clients import BEDROCK, MISTRAL, is_openai, kind_of
from archetypes.models.keys import key_hint
from archetypes.secrets import scrub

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
