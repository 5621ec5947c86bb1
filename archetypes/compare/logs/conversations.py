"""From a log's rows to its conversations, each once, however many requests repeat it.

A row that another row continues is only an earlier request of that conversation. To find those
in memory that does not grow, the rows wait in a temporary database.
"""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from hashlib import blake2b
from typing import Any

from archetypes._types.results import has_failed
from archetypes.compare.common.redaction import redact
from archetypes.compare.common.tasks import Message
from archetypes.compare.common.wording import count
from archetypes.compare.logs.messages import (
    Broken,
    billing,
    for_langchain,
    paired,
    read_messages,
    tool_schemas,
)
from archetypes.secrets import scrub

# `id`, `conversation_id`, `messages` and `tools`, and `turns`: each one's number, start and end.
Conversation = dict[str, Any]
_THREAD_KEYS = ("conversation_id", "thread_id", "session_id")
_TABLES = """
    CREATE TABLE rows (number, digest, copy UNIQUE, body);
    CREATE TABLE continued (digest PRIMARY KEY) WITHOUT ROWID;
    CREATE TABLE bills (digest PRIMARY KEY, bill) WITHOUT ROWID;
    CREATE TABLE seen (key PRIMARY KEY) WITHOUT ROWID;
"""


class Log:
    """`skipped` counts the conversations that cannot be used, and `tools` has every schema seen."""

    def __init__(self) -> None:
        self.skipped: Counter[str] = Counter()
        self.tools: dict[str, dict[str, Any]] = {}
        self._first_skipped: dict[str, int] = {}
        self._named = 0

    def conversations(self, rows: Iterable[tuple[int, Any]]) -> Iterator[Conversation]:
        with closing(sqlite3.connect("")) as self._db:
            self._db.executescript(_TABLES)
            for number, row in rows:
                try:
                    self._add(number, row)
                except Broken as cause:
                    self._skip(number, cause)
            last = "SELECT number, body FROM rows WHERE digest NOT IN continued ORDER BY rowid"
            for number, body in self._db.execute(last):
                try:
                    yield self._whole(number, json.loads(body))
                except Broken as cause:
                    self._skip(number, cause)

    def what_was_skipped(self) -> str:
        causes = "; ".join(
            f"{times:,} where {cause} (first at row {self._first_skipped[cause]:,})"
            for cause, times in self.skipped.most_common()
        )
        return causes and f"Skipped {count(self.skipped.total(), 'conversation')}: {causes}."

    def _skip(self, number: int, cause: Broken) -> None:
        self.skipped[str(cause)] += 1
        self._first_skipped.setdefault(str(cause), number)

    def _add(self, number: int, row: Any) -> None:
        if not isinstance(row, Mapping):
            raise row if isinstance(row, Broken) else Broken("the row is not a JSON object")
        messages = _messages_of(row)
        thread = next((str(row[key]) for key in _THREAD_KEYS if row.get(key)), None)
        digests = _digests(messages, thread)
        self.tools |= (tools := tool_schemas(row.get("tools")))
        body: Conversation = {
            "messages": messages,
            "tools": list(tools.values()),
            "conversation_id": thread,
        }
        body |= {key: row[key] for key in ("id", "turn", "expected_calls") if key in row}
        body["has_response"], run = "response" in row, self._db.execute
        if "turn" in row:  # it was picked by hand, and stands for itself
            digest = f"row {number}"
        else:
            digest = digests[-1]
            earlier = [(each,) for each in digests if each != digest]
            self._db.executemany("INSERT OR IGNORE INTO continued VALUES (?)", earlier)
        if messages[-1]["role"] == "assistant" and (bill := billing(row) | billing(messages[-1])):
            run("INSERT OR REPLACE INTO bills VALUES (?, ?)", (digest, json.dumps(bill)))
        stored = number, digest, ascii([digest, row.get("id")]), json.dumps(body, default=str)
        run("INSERT OR IGNORE INTO rows VALUES (?, ?, ?, ?)", stored)

    def _whole(self, number: int, row: dict[str, Any]) -> Conversation:
        thread, messages = row["conversation_id"], row["messages"]
        digests = _digests(messages, thread)
        self._add_bills(messages, digests, row.pop("has_response"))
        messages = paired(messages)
        if not (turns := _turns(messages)):
            raise Broken("no message of the user's has a reply")
        if "turn" in row and not (turns := [t for t in turns if str(t[0]) == str(row["turn"])]):
            raise Broken("its `turn` is not in its messages")
        if thread:  # a reply that was made again gives two rows with the same beginning
            turns = [turn for turn in turns if self._is_new([digests[turn[2] - 1]])]
        name = thread or str(number if row.get("id") in (None, "") else row["id"])[:200]
        id, self._named = name, self._named + 1
        if not self._is_new([name, row.get("turn")]):
            id = f"{name}@{self._named}"
        return row | {"id": id, "group": thread or id, "messages": messages, "turns": turns}

    def _add_bills(self, messages: list[Message], digests: list[str], is_one_request: bool) -> None:
        """Each request's row has the usage of its own reply."""
        replies = [n for n, message in enumerate(messages) if message["role"] == "assistant"]
        for place in replies:
            found = self._db.execute("SELECT bill FROM bills WHERE digest = ?", [digests[place]])
            messages[place] = json.loads((found.fetchone() or ["{}"])[0]) | messages[place]
        if not replies:
            return
        *earlier, last = (messages[place] for place in replies)
        if earlier and not is_one_request and not any("usage" in each for each in earlier):
            last.pop("usage", None)  # it may be the whole conversation's
        for each in earlier if "model" in last else ():
            each.setdefault("model", last["model"])

    def _is_new(self, key: Any) -> bool:
        return bool(
            self._db.execute("INSERT OR IGNORE INTO seen VALUES (?)", [ascii(key)]).rowcount
        )


def _messages_of(row: Mapping[str, Any]) -> list[Message]:
    """With Anthropic's `system`, and the `response` that a request was given."""
    messages = read_messages(row.get("messages"))
    if row.get("system"):
        messages[:0] = read_messages([{"role": "system", "content": row["system"]}])
    if isinstance(response := row.get("response"), dict):
        match response:
            case {"choices": [{"message": dict(reply)}, *_]}:
                messages += read_messages([{"model": row.get("model")} | reply | billing(response)])
            case {"role": "assistant"} | {"type": "ai"}:
                messages += read_messages([response])
    if not messages:
        raise Broken("there are no messages")
    return messages


def _digests(messages: Sequence[Message], thread: str | None) -> list[str]:
    """Of the conversation up to each message. A system prompt may change with each request."""
    running, digests = blake2b(ascii(thread).encode(), digest_size=12), []
    for message in messages:
        if message["role"] != "system":
            said = message["role"], message["content"].strip(), message.get("tool_calls")
            running.update(ascii(said).encode())
        digests.append(running.hexdigest())
    return digests


def _turns(messages: Sequence[Message]) -> list[tuple[int, int, int]]:
    starts = [place for place, message in enumerate(messages) if message["role"] == "user"]
    spans = zip(starts, [*starts[1:], len(messages)], strict=False)
    answered = [(a, b) for a, b in spans if any(m["role"] == "assistant" for m in messages[a:b])]
    return [(number, *span) for number, span in enumerate(answered, 1)]


def without_secrets(conversation: Conversation) -> Conversation:
    """As in a run, an error also loses the credentials that it quotes."""
    hidden = redact(conversation, [])
    for message in hidden["messages"]:
        if message["role"] == "tool" and is_error(message):
            message["content"] = scrub(message["content"])
    return hidden


def is_error(result: Message) -> bool:
    return has_failed(for_langchain([result])[0], None)  # type: ignore[arg-type]
