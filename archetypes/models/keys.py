"""Which key goes to a server that the user names. A provider's key goes only to its own."""

import os
import re
from typing import Any
from urllib.parse import urlsplit

from pydantic import SecretStr

from archetypes.errors import InputError

_OWN_SERVER = {"openai": "https://api.openai.com", "anthropic": "https://api.anthropic.com"}
# These find credentials by themselves, which no argument turns off.
_SIGNS_IN = re.compile("azure|bedrock|vertex|huggingface|ibm|litellm")
_NOTE = "api_key_variable"
_KEPT_AS_TEXT = ("credentials", "access_token", "password", "key_file_password")  # by GigaChat


def servers_in_environment(provider: str) -> list[str]:
    """A provider's client takes its server from a variable such as OPENAI_BASE_URL."""
    variable = re.compile(rf"{re.escape(provider)}_(base_url|api_base|api_url|host|endpoint)")
    return [url for name, url in os.environ.items() if variable.fullmatch(name.lower())]


def key_options(provider: str, base_url: str) -> dict[str, Any]:
    """The arguments that keep the provider's client from sending its usual key to `base_url`."""
    variable = _variable_for(base_url)
    key = os.environ.get(variable, "").strip()
    own = [_OWN_SERVER.get(provider, ""), *servers_in_environment(provider)]
    if _origin(base_url) in map(_origin, own):
        if not key and provider != "openai":
            return {}
        key = key or os.environ.get("OPENAI_API_KEY", "")
    elif _SIGNS_IN.search(provider):
        raise InputError(
            f"{provider} would send your credentials to that base URL; "
            "make its client in your own code, and name it as module:attr"
        )
    key = key or "unused"  # clients insist on a key, though most such servers check none
    noted = {"metadata": {_NOTE: variable}}
    if provider == "ollama":
        return noted | {"client_kwargs": {"headers": {"authorization": f"Bearer {key}"}}}
    return noted | {"api_key": key}


def keys_of(model: object) -> list[str]:
    """The secrets that a chat or embedding model holds."""
    fields = vars(model)
    keys = [value.get_secret_value() for value in fields.values() if isinstance(value, SecretStr)]
    return keys + [str(fields[name]) for name in _KEPT_AS_TEXT if fields.get(name)]


def key_hint(model: object) -> str:
    """What to add to the error when the server of a chat or embedding model refuses its key."""
    variable = (getattr(model, "metadata", None) or {}).get(_NOTE)
    return f"; put this server's key in the environment variable {variable}" if variable else ""


def _variable_for(url: str) -> str:
    """Named after the server, so that two servers in one comparison never get each other's key."""
    parts = urlsplit(url)
    server = f"{parts.hostname}:{parts.port}" if parts.port else str(parts.hostname)
    return f"ARCHETYPES_{re.sub('[.:]', '_', server.replace('-', '__')).upper()}_API_KEY"


def _origin(url: str) -> tuple[str, str]:
    parts = urlsplit(url.lower())
    return parts.scheme, parts.netloc
