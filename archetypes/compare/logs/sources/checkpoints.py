"""The threads of a LangGraph checkpointer, which is opened so that it cannot be written."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import reduce
from pathlib import Path
from typing import Annotated, Any

from langchain_core.messages import AnyMessage
from langgraph.channels import DeltaChannel
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph, add_messages
from typing_extensions import TypedDict

from archetypes.errors import InputError
from archetypes.extras import require
from archetypes.secrets import scrub

_THREADS = "SELECT DISTINCT thread_id FROM checkpoints WHERE checkpoint_ns = '' ORDER BY 1"


def _merged(messages: Any, writes: Sequence[Any]) -> Any:
    return reduce(add_messages, writes, messages)


class _State(TypedDict):
    """This channel reads messages that are stored whole, and those stored as changes."""

    messages: Annotated[list[AnyMessage], DeltaChannel(_merged)]


def _serializer() -> JsonPlusSerializer:
    """A database must not choose what is imported."""
    return JsonPlusSerializer(allowed_msgpack_modules=None)


def from_sqlite(path: Path) -> Iterator[dict[str, Any]]:
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database:
            saver = SqliteSaver(database, serde=_serializer())
            saver.is_setup = True  # or else it would try to make its tables
            yield from _threads(saver, database.execute(_THREADS).fetchall())
    except sqlite3.Error as error:
        raise InputError(f"cannot read LangGraph's threads in {path}: {error}") from None


def from_postgres(url: str) -> Iterator[dict[str, Any]]:
    require("postgres", "PostgreSQL", "psycopg", "langgraph.checkpoint.postgres")
    import psycopg
    from langgraph.checkpoint.postgres import PostgresSaver

    try:
        with psycopg.connect(url) as database:
            database.read_only = True
            threads = database.execute(_THREADS).fetchall()
            for row in _threads(PostgresSaver(database, serde=_serializer()), threads):  # type: ignore[arg-type]
                database.rollback()  # a long transaction would hold up the live database's upkeep
                yield row
    except psycopg.Error as error:
        cause = scrub(str(error).partition("\n")[0])
        raise InputError(f"cannot read LangGraph's threads in PostgreSQL: {cause}") from None


def _threads(saver: BaseCheckpointSaver[Any], threads: list[Any]) -> Iterator[dict[str, Any]]:
    graph = StateGraph(_State).add_node("idle", lambda state: None).add_edge(START, "idle")
    reader = graph.compile(checkpointer=saver)
    for (thread,) in threads:
        try:
            state = reader.get_state({"configurable": {"thread_id": thread}}).values
        except (ValueError, TypeError, NotImplementedError):  # damaged, encrypted or pickled
            state = {"messages": None}
        yield {"conversation_id": thread, "messages": state.get("messages", [])}
