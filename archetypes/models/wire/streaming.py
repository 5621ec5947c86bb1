"""Follows a reply as it streams: what may be shown, and whether its calls arrived whole."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, InvalidToolCall, merge_content

from archetypes.models.thinking import THINKING_START, THINKING_TAGS
from archetypes.models.wire.replies import decode_arguments
from archetypes.models.wire.written_calls import CALL_TAGS


class StreamWatcher(BaseCallbackHandler):
    """`check` gets the count of pieces so far, and raises to end a reply that never ends.

    If it `hides`, it edits each chunk before other callbacks get it. OpenAI's are edited earlier.
    """

    run_inline = raise_error = True
    ignore_chat_model = True  # or LangChain writes the whole prompt out as text for it

    def __init__(self, check: Callable[[int], object] = int, hides: bool = False) -> None:
        self._hides = hides
        self.received, self._check = 0, check
        self.refusal, self.is_stream = "", False
        self._arguments: dict[tuple[Any, Any], list[str]] = {}
        self._latest_id: dict[Any, Any] = {}
        self._pieces: list[Any] = []  # the content, as it came
        self._has_hidden = False
        self._held = ""
        self._hidden_until: str | None = None
        self._shown = ""  # since the last thinking

    def on_llm_new_token(self, token: Any, *, chunk: Any = None, **kwargs: Any) -> None:
        """Keeps arguments as they came: LangChain completes cut JSON without a word."""
        self.received += 1
        self._check(self.received)
        for piece in getattr(getattr(chunk, "message", None), "tool_call_chunks", ()):
            # Some servers give every call the same index, and tell them apart by id alone.
            index = piece["index"]
            call_id = self._latest_id[index] = piece["id"] or self._latest_id.get(index)
            self._arguments.setdefault((index, call_id), []).append(piece["args"] or "")
        if self._hides and chunk:
            is_last = getattr(chunk.message, "chunk_position", None) == "last"
            chunk.message.content = self.shown(chunk.message.content, is_last)

    def shown(self, content: Any, is_last: bool) -> Any:
        """A chunk's content, be it text or blocks, with only what is `visible`."""
        self._pieces.append(content)
        if isinstance(content, str):
            edited: Any = self.visible(content, is_last)
        else:
            edited = [self._shown_block(block) for block in content]
            if is_last and (rest := self.visible("", is_last)):
                edited.append({"type": "text", "text": rest})
        self._has_hidden = self._has_hidden or edited != content
        return edited

    def _shown_block(self, block: Any) -> Any:
        is_text = isinstance(block, dict) and isinstance(block.get("text"), str)
        return block | {"text": self.visible(block["text"], False)} if is_text else block

    def visible(self, piece: str, is_last: bool) -> str:
        """The part of the text that is neither thinking nor a call. A tag may span pieces."""
        text, self._held = self._held + piece, ""
        if self._hidden_until == "":
            return ""
        if self._hidden_until:
            if self._hidden_until not in text:
                self._held = text[-len(self._hidden_until) :]
                return ""
            text, self._hidden_until = text.partition(self._hidden_until)[2], None
        text = text if self._shown else text.lstrip()
        has_tag = any(tag in text for tag in THINKING_TAGS)
        if has_tag and (start := THINKING_START.match(self._shown + text)):
            at = start.start("tag") - len(self._shown)
            self._hidden_until, self._held = THINKING_TAGS[start["tag"]], text[at:]
            self._shown = ""
            return text[:at] + self.visible("", is_last)
        if starts := [text.index(tag) for tag in CALL_TAGS if tag in text]:
            text, self._hidden_until = text[: min(starts)], ""
        elif not is_last:
            tags = (*CALL_TAGS, *THINKING_TAGS)
            unsure = (i for i in range(len(text)) if any(t.startswith(text[i:]) for t in tags))
            cut = next(unsure, len(text))
            text, self._held = text[:cut], text[cut:]
        self._shown += text
        return text

    def correct(self, reply: AIMessage) -> None:
        """Gives the reply its whole text back, and withdraws its calls if one was cut."""
        if self._has_hidden:
            reply.content = merge_content(*self._pieces)
        if self.refusal:
            reply.additional_kwargs["refusal"] = self.refusal
        if any(decode_arguments("".join(pieces)) is None for pieces in self._arguments.values()):
            reply.invalid_tool_calls += [
                InvalidToolCall(
                    type="invalid_tool_call", name=call["name"], args=None, id=None, error="cut"
                )
                for call in reply.tool_calls
            ]
            reply.tool_calls = []


WATCHER: ContextVar[StreamWatcher | None] = ContextVar("archetypes_watching", default=None)
