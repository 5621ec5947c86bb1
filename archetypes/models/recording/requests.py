"""A request by its value: as text, without whatever differs from one run or machine to the next."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from hashlib import sha256
from itertools import zip_longest
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from archetypes.secrets import hide_keys, scrub

# Settings with such names say where a request goes, how, and as whom. They do not change a reply.
_OF_THE_CONNECTION = re.compile(
    r"key|token$|secret|passw|credential|auth|url|base$|endpoint|host|proxy|header|query|client"
    r"|timeout|retries|stream|region|location|project|organization|ssl|cert|socket|session"
    r"|finish_signal|^config$|^user$|^ls_"
)
_IDS = ("id", "call_id", "tool_call_id", "tool_use_id")
_ROLES = {"human": "user", "ai": "assistant"}
_ENCODED = re.compile(r"(?<![A-Za-z\d+/])[A-Za-z\d+/]{200,}")  # such as an image or a signature
_SHOWN_BEFORE, _SHOWN_AFTER = 40, 120


@cache
def vendors_class(client: type) -> Any:
    """The class from a provider's package that this is or extends, or None."""
    packages = ((each, each.__module__.partition(".")[0]) for each in client.__mro__)
    found = (each for each, name in packages if re.fullmatch("langchain_(?!core$).+", name))
    return next((each for each in found if issubclass(each, BaseChatModel)), None)


@cache
def _defaults(client: Any) -> dict[str, Any]:
    own = client.model_fields.keys() - BaseChatModel.model_fields.keys()
    return {name: client.model_fields[name].default for name in own if _is_setting(name)}


def _is_setting(name: Any) -> bool:
    return not _OF_THE_CONNECTION.search(str(name).lower())


def settings_of(model: BaseChatModel, client: type) -> dict[str, Any]:
    """Not every vendor's client lists its settings, and a user's fields may be anything."""
    if vendors := vendors_class(client):
        values = (
            (name, vars(model).get(name), usual) for name, usual in _defaults(vendors).items()
        )
        given = {name: value for name, value, usual in values if value != usual}
    else:
        given = dict(model._identifying_params)
    return _only_settings(given)


def _only_settings(given: Mapping[str, Any]) -> dict[str, Any]:
    kept = {name: value for name, value in given.items() if _is_setting(name)}
    for name in kept.keys() & {"model_kwargs", "extra_body"}:
        kept[name] = _only_settings(kept[name] or {})
    return {name: value for name, value in kept.items() if value not in (None, {}, [], ())}


def as_data(value: Any) -> Any:
    """Another object is known by its class alone: its text may hold an address or a key."""
    if isinstance(value, BaseTool):
        return convert_to_openai_tool(value)
    if isinstance(value, type):
        return value.model_json_schema() if issubclass(value, BaseModel) else value.__name__
    return to_jsonable_python(value, bytes_mode="base64", fallback=lambda each: type(each).__name__)


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True, default=as_data)


def paragraphs(messages: Sequence[BaseMessage], arguments: Mapping[str, Any]) -> Iterator[str]:
    """Calls are known by their order, since their ids are random."""
    arguments = _only_settings(arguments)
    for name in sorted(arguments.keys() - {"tools"}):
        yield f"setting {name}: {as_json(arguments[name])}"
    for tool in arguments.get("tools", ()):
        yield f"tool: {as_json(tool)}"
    places: dict[Any, int] = {}
    for message in messages:
        who = getattr(message, "role", None) or _ROLES.get(message.type, message.type)
        if message.type == "tool":
            call_id, failed = vars(message)["tool_call_id"], vars(message)["status"] == "error"
            who = f"{'error' if failed else 'result'} {places.get(call_id, 0)}"
        elif message.name:
            who = f"{who} ({message.name})"
        for block in [message.content] if isinstance(message.content, str) else message.content:
            yield f"{who}: {_as_text(block)}"
        calls = [*getattr(message, "tool_calls", ()), *getattr(message, "invalid_tool_calls", ())]
        for place, call in enumerate(calls, 1):
            places[call["id"]] = place
            yield f"call {place}: {call['name']} {as_json(call['args'])}"


def _as_text(block: str | dict[str, Any]) -> str:
    if isinstance(block, str):
        return block
    if block.get("type") == "text" and "text" in block:
        return str(block["text"])
    text = as_json({name: value for name, value in block.items() if name not in _IDS})
    return _ENCODED.sub(lambda found: f"(data {digest(found[0])})", text)


def digest(value: Any) -> str:
    return sha256(json.dumps(value).encode()).hexdigest()[:16]


def without_secrets(request: list[str], known: list[str]) -> list[str]:
    """The credentials of a provider's own tool are in its description, or in a setting."""
    is_ours = re.compile(r"model: |setting |tool: ").match
    return [(scrub if is_ours(each) else hide_keys)(each, known) for each in request]


def lines_of(request: list[str]) -> list[str]:
    return [line for each in request for line in each.replace("\n", "\n  ").split("\n")]


def map_text(value: Any, change: Callable[[str], str]) -> Any:
    """Changes each string in some JSON."""
    if isinstance(value, dict):
        return {change(name): map_text(each, change) for name, each in value.items()}
    if isinstance(value, list):
        return [map_text(each, change) for each in value]
    return change(value) if isinstance(value, str) else value


def first_difference(recorded: list[str], wanted: list[str]) -> str:
    if not recorded:
        return "It holds no call"
    part = ""
    for was, now in zip_longest(recorded, wanted, fillvalue=""):
        part = part if (now or was).startswith("  ") else (now or was).partition(":")[0]
        if was != now:
            at = next(n for n, (old, new) in enumerate(zip_longest(was, now)) if old != new)
            return (
                f"It first differs from the nearest recorded request at `{part}`: "
                f"recorded {_excerpt(was, at)}, now {_excerpt(now, at)}"
            )
    return "It differs from the nearest recorded request only in a secret"


def _excerpt(line: str, at: int) -> str:
    start, end = max(0, at - _SHOWN_BEFORE), at + _SHOWN_AFTER
    shown = "…" * (start > 0) + line[start:end].strip() + "…" * (end < len(line))
    return repr(shown) if line else "nothing more"
