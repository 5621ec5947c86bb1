"""Turn what follows `--model` into a chat model."""

import os
import re
import sys
from importlib.util import find_spec
from typing import Any
from urllib.parse import urlsplit

from langchain.chat_models import init_chat_model
from langchain_core.language_models import BaseChatModel
from pydantic import ValidationError

from archetypes.errors import InputError
from archetypes.loading import load_instance, one_line
from archetypes.models.keys import key_options

_FORMS = "local, local:REPO_OR_PATH, provider:name (such as openai:gpt-4o) or module:attr"
# How init_chat_model says that a string names none of its providers.
_NO_PROVIDER = "Unable to infer model provider"
# Ollama's own default may be 4,096 tokens, and it drops the rest of a prompt without a word.
_OLLAMA_CONTEXT_TOKENS = 16_384


def resolve(spec: str, base_url: str | None = None) -> BaseChatModel:
    """Return the chat model that `spec` names.

    Args:
        spec: `local`, `local:REPO_OR_PATH`, `provider:name`, a bare name that LangChain knows,
            or `module:attr` for a model or a function that makes one.
        base_url: A server to use in place of the provider's own, or of the embedded one. Its key
            is read from a variable named after it, such as `ARCHETYPES_OPENROUTER_AI_API_KEY`.

    Raises:
        InputError: The spec is wrong, or a key, a provider's package or an extra is missing.
        ModelError: The embedded model could not be downloaded.
    """
    prefix, colon, name = spec.partition(":")
    if not prefix or (colon and not name):
        raise InputError(f"{spec!r} names no model; use {_FORMS}")
    if base_url is not None:
        _check_url(base_url)
    if prefix == "local":
        from archetypes.models.embedded import embedded_model

        return embedded_model(name or None, base_url)
    if is_users_own(spec):
        if base_url:
            raise InputError(f"a base URL cannot be applied to {spec}; set it where it is made")
        return load_instance(spec, BaseChatModel, "a LangChain chat model")  # type: ignore[type-abstract]
    if base_url and not colon:
        return _from_provider(f"openai:{spec}", base_url)
    if base_url and not _is_provider(prefix):  # LangChain would guess whose key to send
        raise InputError(f"unknown model {spec!r}; use {_FORMS}")
    return _from_provider(spec, base_url)


def _check_url(url: str) -> None:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:  # the URL may hold a password, so it is not quoted
        raise InputError("the base URL should look like http://localhost:8080/v1")


def is_users_own(spec: str) -> bool:
    source, colon, _ = spec.rpartition(":")
    if source.endswith(".py"):
        return True
    # A provider's name wins over a module's: `openai` and `anthropic` are both.
    prefix = spec.partition(":")[0]
    return bool(colon) and _importable(prefix) and not _is_provider(prefix)


def _is_provider(name: str) -> bool:
    """LangChain lists its providers only in the error for one that it lacks."""
    try:
        init_chat_model("any", model_provider="?")
    except ValueError as error:
        return name in re.findall(r"\w+", str(error).rpartition(":")[2])
    return False


def _importable(module: str) -> bool:
    package = module.partition(".")[0]
    return package.isidentifier() and (package in sys.modules or find_spec(package) is not None)


def _from_provider(spec: str, base_url: str | None) -> BaseChatModel:
    options: dict[str, Any] = {}
    if base_url:
        options = {"base_url": base_url, **key_options(spec.partition(":")[0], base_url)}
    if base_url and spec.startswith("openai:"):
        options |= {"stream_usage": True, "use_responses_api": False}
    if spec.startswith("ollama:"):
        options["num_ctx"] = os.environ.get("OLLAMA_CONTEXT_LENGTH") or _OLLAMA_CONTEXT_TOKENS
    try:
        return init_chat_model(spec, **options)
    except ValidationError as error:
        # Its full text quotes the constructor's input, which may hold a key.
        raise InputError(f"cannot use {spec}: {error.errors()[0]['msg']}") from None
    except Exception as error:  # each provider has its own class for a missing key
        if str(error).startswith(_NO_PROVIDER):
            raise InputError(f"unknown model {spec!r}; use {_FORMS}") from None
        raise InputError(f"cannot use {spec}: {one_line(error)}") from error


def chat_model(model: str | BaseChatModel | None) -> BaseChatModel:
    if model is None:
        raise InputError("this archetype needs a model; only the reflex runs without one")
    return resolve(model) if isinstance(model, str) else model
