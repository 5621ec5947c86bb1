"""Tells a short reply to the agent, such as "yes" or an order's number, from a new request."""

import re
from collections.abc import Sequence

from langchain_core.messages import AnyMessage

_QUESTION_MARK = re.compile(r"[?？؟](?!\w)")
_YES_OR_NO = re.compile(
    r"\W*(?:(?:yes|yeah|yep|no|nope|ok|okay|sure|confirm(?:ed)?|go ahead|do it|please do"
    r"|да|нет|ок|хорошо|давай(?:те)?|подтверждаю|ja|nein|oui|non|s[ií]|sim|não)\b|是|好|はい)",
    re.IGNORECASE,
)
_ANYTHING_ELSE = re.compile(r"(?:any|some)thing else|(?:что|чем)-\w+ ещ[её]", re.IGNORECASE)
_WORDS_IN_A_REPLY, _WORDS_AFTER_YES = 4, 10


def is_follow_up(thread: Sequence[AnyMessage]) -> bool:
    """Whether the last message only replies to the one before it."""
    if len(thread) < 2 or thread[-1].type != "human" or thread[-2].type not in ("ai", "tool"):
        return False
    said, reply = str(thread[-2].text), str(thread[-1].text)
    # Some scripts put no spaces between words.
    words = max(len(reply.split()), len(reply) // 12)
    if _YES_OR_NO.match(reply):
        return words <= _WORDS_AFTER_YES
    answers = bool(_QUESTION_MARK.search(said)) and not _QUESTION_MARK.search(reply)
    return answers and words <= _WORDS_IN_A_REPLY and not _ANYTHING_ELSE.search(said)
