"""The one thing that selection asks of a chat model: a short list of strings."""

import json
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import urlsplit

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.messages.ai import UsageMetadata
from langchain_core.messages.utils import count_tokens_approximately
from langgraph.errors import GraphBubbleUp

from archetypes._types.arguments import known_name
from archetypes._types.json_text import json_objects
from archetypes._types.signals import NoUsableReply
from archetypes.concurrency import run_now
from archetypes.errors import InputError
from archetypes.models.clients import is_recorded
from archetypes.models.servers import model_error
from archetypes.models.thinking import split_thinking
from archetypes.models.wire.memory import Server
from archetypes.models.wire.request import Request
from archetypes.models.wire.sending import Caller, send
from archetypes.selection import cache

ATTEMPTS = 2
_MOST_NAMES_IN_A_SCHEMA = 500  # servers refuse a longer enum, or compile it slowly


class TooLarge(InputError):
    """The list that the model must choose from does not fit its context."""

    def __init__(self, tokens: int) -> None:
        super().__init__(
            f"the catalog is too large for the model's context (about {tokens:,} tokens); "
            "select by embeddings, or from smaller groups"
        )


class NoList(Exception):
    """The model was asked again, and still gave nothing usable."""


class Asker(Caller):
    """`tokens` is what it has spent so far, or None once a reply did not say."""

    def __init__(self, model: BaseChatModel) -> None:
        self.model = model
        self.tokens: int | None = 0
        self._server = Server(model)

    def choose(self, kind: str, options: Mapping[str, str], query: str, count: int) -> list[str]:
        """Up to `count` of the options' names, best first. `kind` is "tools" or "groups"."""
        if len(options) < 2:
            return list(options)
        count = min(count, len(options))
        # The query comes last, so that a server reads the list once for all queries.
        standing = choosing(kind, options, count)
        enum = {"enum": list(options)} if len(options) <= _MOST_NAMES_IN_A_SCHEMA else {}

        def known(names: list[str]) -> list[str]:
            return [name for given in names if (name := known_name(given, options)) in options]

        return self._ask(kind, standing, query, count, enum, known)

    def write(self, kind: str, standing: str, subject: str, count: int) -> list[str]:
        """Up to `count` texts about the subject. They are written once, and then cached."""
        key = cache.key_for(identity(self.model), standing, subject, count)
        # What this machine's cache answered would be missing from a recording.
        if not is_recorded(self._server.model) and (kept := cache.load([key])):
            return json.loads(kept[key])
        texts = self._ask(kind, standing, subject, count, {"maxLength": 200}, list)
        cache.save({key: json.dumps(texts).encode()})
        return texts

    def _ask(
        self,
        kind: str,
        standing: str,
        text: str,
        count: int,
        item: dict[str, Any],
        usable: Callable[[list[str]], list[str]],
    ) -> list[str]:
        items = {"type": "array", "items": {"type": "string"} | item}
        schema = {
            "title": kind.title(),
            "type": "object",
            "properties": {kind: items | {"minItems": count, "maxItems": count}},
            "required": [kind],
            "additionalProperties": False,
        }
        shape = reply_shape(kind)
        for _ in range(ATTEMPTS):
            request = Request([HumanMessage(text)], f"{standing}\n{shape}", schema=schema)
            if found := usable(_strings(self._send(request), kind)):
                return list(dict.fromkeys(found))[:count]
            text += f"\n\nYour last reply held no usable {kind}. {shape}"
        raise NoList

    def _send(self, request: Request) -> AIMessage:
        # Some servers cut a long prompt without a word, so a known limit is checked here.
        size = count_tokens_approximately([request.prompt, *request.messages])
        if size > ((self.model.profile or {}).get("max_input_tokens") or size):
            raise TooLarge(size)
        try:
            return run_now(send(self._server, request, self))
        except (GraphBubbleUp, AssertionError):  # the second is a test's script running out
            raise
        except NoUsableReply:
            raise TooLarge(size) from None
        except Exception as error:
            failure = model_error(self.model, error)
            raise failure from failure.__cause__

    def spend(self, usage: UsageMetadata | None) -> None:
        tokens = usage["total_tokens"] if usage else None
        self.tokens = None if tokens is None or self.tokens is None else self.tokens + tokens


def choosing(kind: str, options: Mapping[str, str], count: int) -> str:
    return (
        f"{kind.title()}:\n{listing(options)}\n\nDo not answer the user's request. Name the "
        f"{count} different {kind} most likely to help with it, the best first."
    )


def reply_shape(kind: str) -> str:
    return f'Reply with one line of JSON: {{"{kind}": ["...", ...]}}'


def listing(options: Mapping[str, str]) -> str:
    return "\n".join(f"- {name}: {' '.join(text.split())}" for name, text in options.items())


def identity(model: BaseChatModel) -> list[object]:
    """Leaves out the port, since the embedded model gets a new one each time."""
    names = [getattr(model, field, None) for field in ("model_name", "model", "model_id")]
    address = getattr(model, "openai_api_base", None) or getattr(model, "base_url", None)
    return [type(model).__qualname__, *names, urlsplit(str(address or "")).hostname]


def _strings(reply: AIMessage, field: str) -> list[str]:
    reply, _ = split_thinking(reply)
    for data in reversed([call["args"] for call in reply.tool_calls] + json_objects(reply.text)):
        if isinstance(values := data.get(field), list):
            return [value.strip() for value in values if isinstance(value, str) and value.strip()]
    return []
