"""Cuts a request down to the model's context. The thread itself stays whole."""

from collections.abc import Sequence
from itertools import accumulate

from langchain_core.messages import AnyMessage

from archetypes._types.json_text import to_json
from archetypes._types.results import media_in
from archetypes._types.signals import NoUsableReply
from archetypes.models.wire.history import turn_start

_RESULT_CHARS = (4000, 1000, 250)
_EARLIER_CHARS = 2000
_PER_MESSAGE, _PER_IMAGE = 20, 4000


def size(messages: Sequence[AnyMessage]) -> int:
    """In bytes, which follow tokens across languages better than characters do."""
    return sum(map(_size, messages))


def _size(message: AnyMessage) -> int:
    text = message.text + to_json(getattr(message, "tool_calls", ""))
    images = len(media_in(message)) if message.type != "ai" else 0
    return len(text.encode(errors="replace")) + _PER_MESSAGE + _PER_IMAGE * images


def less_room(whole: list[AnyMessage], sent: list[AnyMessage], guess: int | None) -> int:
    """The size to cut `whole` to, now that `sent` has proved too long."""
    too_much = size(sent)
    room = min(too_much * 2 // 3, guess) if guess and guess < too_much else too_much * 2 // 3
    while room and size(fitted(whole, room)) >= too_much:
        room //= 2
    if not room:
        raise NoUsableReply("the message does not fit the model's context")
    return room


def fitted(messages: list[AnyMessage], room: int | None) -> list[AnyMessage]:
    """As much as fits: this turn first, then the latest of the earlier ones."""
    if room is None or size(messages) <= room:
        return messages
    start = turn_start(messages)
    now = messages[start:]
    for chars in _RESULT_CHARS:
        if size(now) > room:
            now = _with_results_cut(messages[start:], chars)
    earlier = [
        _cut(message, min(_EARLIER_CHARS, max(250, room // 4))) for message in messages[:start]
    ]
    # What the agent is for may be in a system message, ahead of the first turn.
    kept = [message for message in earlier if message.type == "system"]
    return [*kept, *_latest(earlier, room - size(now) - size(kept), room // 4), *now]


def _latest(earlier: list[AnyMessage], room: int, stride: int) -> list[AnyMessage]:
    """Whole turns. The start moves in strides, so that a prefix cache mostly still hits."""
    earlier = [message for message in earlier if message.type != "system"]
    before = [0, *accumulate(map(_size, earlier))]
    if (excess := before[-1] - room) <= 0:
        return earlier
    dropped = excess + -excess % max(1, stride)
    starts = (n for n, m in enumerate(earlier) if m.type == "human" and before[n] >= dropped)
    return earlier[next(starts, len(earlier)) :]


def _with_results_cut(messages: list[AnyMessage], chars: int) -> list[AnyMessage]:
    """Tool results, alone or quoted in an instruction. The newest keeps four times as much."""
    cuttable = [n for n, message in enumerate(messages) if message.type in ("tool", "chat")]
    short = list(messages)
    for n in cuttable:
        short[n] = _cut(messages[n], chars * 4 if n == cuttable[-1] else chars)
    return short


def _cut(message: AnyMessage, chars: int) -> AnyMessage:
    """The end stays too: in a role's message it holds the instruction."""
    text, half = message.text, chars // 2
    if len(text) <= chars or message.type == "system" or getattr(message, "tool_calls", None):
        return message
    cut = f"{text[:half]}\n[shortened to fit the context]\n{text[-half:]}"
    return message.model_copy(update={"content": cut})
