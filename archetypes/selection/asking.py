"""The one thing that selection asks of a chat model: a short list of strings."""

import json
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import urlsplit

from langchain.agents.middleware import ModelRequest
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage
from langchain_core.messages.utils import count_tokens_approximately
from langgraph.constants import TAG_NOSTREAM
from langgraph.errors import GraphBubbleUp

from archetypes._engine.model.request import Prompt, Request, compose
from archetypes._types.arguments import known_name
from archetypes._types.json_text import json_objects
from archetypes.errors import InputError
from archetypes.models.clients import is_openai
from archetypes.models.servers import Feature, is_overflow, model_error, refused_feature
from archetypes.models.thinking import split_thinking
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


class Asker:
    """`tokens` is what it has spent so far, or None once a reply did not say."""

    def __init__(self, model: BaseChatModel) -> None:
        self.model = model
        self.tokens: int | None = 0
        self._refused: set[Feature] = set()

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
        if kept := cache.load([key]):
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
        prompt = Prompt(is_plain=True, system=f"{standing}\n{shape}", schema=lambda _: schema)
        for _ in range(ATTEMPTS):
            if found := usable(_strings(self._send(prompt, [HumanMessage(text)]), kind)):
                return list(dict.fromkeys(found))[:count]
            text += f"\n\nYour last reply held no usable {kind}. {shape}"
        raise NoList

    def _send(self, prompt: Prompt, messages: list[AnyMessage]) -> AIMessage:
        # Some servers cut a long prompt without a word, so a known limit is checked here.
        size = count_tokens_approximately([prompt.system, *messages])
        if size > ((self.model.profile or {}).get("max_input_tokens") or size):
            raise TooLarge(size)
        asked: ModelRequest[Any] = ModelRequest(model=self.model, messages=messages)
        avoid = set(self._refused)
        while True:
            request = Request(self.model, [], {})
            try:
                compose(request, self.model, asked, prompt, avoid)
                settings = request.settings | ({"stream": False} if is_openai(self.model) else {})
                reply = request.model.invoke(request.messages, {"tags": [TAG_NOSTREAM]}, **settings)
            except (GraphBubbleUp, AssertionError):  # the second is a test's script running out
                raise
            except Exception as error:
                if type(error).__name__.endswith("FinishReasonError"):  # cut off, or withheld
                    self._spend(getattr(_usage_in(error), "total_tokens", None))
                    return AIMessage("")
                if is_overflow(error):
                    raise TooLarge(size) from None
                if refusal := refused_feature(error, request.features):
                    avoid.add(refusal[0])
                    continue
                failure = model_error(self.model, error)
                raise failure from failure.__cause__
            self._refused = avoid
            self._spend((reply.usage_metadata or {}).get("total_tokens"))
            return reply

    def _spend(self, tokens: int | None) -> None:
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


def _usage_in(error: Exception) -> object:
    return getattr(getattr(error, "completion", None), "usage", None)


def _strings(reply: AIMessage, field: str) -> list[str]:
    reply, _ = split_thinking(reply)
    for data in reversed([call["args"] for call in reply.tool_calls] + json_objects(reply.text)):
        if isinstance(values := data.get(field), list):
            return [value.strip() for value in values if isinstance(value, str) and value.strip()]
    return []
