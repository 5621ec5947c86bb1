"""Where saved threads and the tools' store are kept: a SQLite file, or PostgreSQL."""

import asyncio
import sqlite3
from contextlib import AsyncExitStack, ExitStack
from pathlib import Path
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.store.base import BaseStore
from langgraph.store.sqlite.aio import AsyncSqliteStore
from platformdirs import user_data_path

from archetypes.errors import InputError
from archetypes.secrets import scrub

Storage = tuple[BaseCheckpointSaver[Any], BaseStore]


def open_threads(place: str | None, runner: asyncio.Runner, cleanup: ExitStack) -> Storage:
    database = AsyncExitStack()
    cleanup.callback(lambda: runner.run(database.aclose()))
    return runner.run(_storage_at(place, database))


async def _storage_at(place: str | None, cleanup: AsyncExitStack) -> Storage:
    if place and place.startswith(("postgres://", "postgresql://")):
        return await _postgres(place, cleanup)
    if place is not None and (not place or "://" in place):
        raise InputError("--db takes a SQLite file or a postgresql:// address")
    path = Path(place or user_data_path("agent-archetypes", ensure_exists=True) / "threads.db")
    try:
        path.touch(mode=0o600)  # a thread holds whatever the user and the tools said
        return await _open(str(path), cleanup, AsyncSqliteSaver, AsyncSqliteStore)
    except (OSError, sqlite3.Error) as error:
        raise InputError(f"cannot keep threads in {path}: {error}") from None


async def _postgres(url: str, cleanup: AsyncExitStack) -> Storage:
    try:
        import psycopg
        from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
        from langgraph.store.postgres.aio import AsyncPostgresStore
    except ImportError:
        raise InputError(
            'PostgreSQL needs the "postgres" extra: run pip install ".[postgres]" in your clone '
            "of agent-archetypes"
        ) from None
    try:
        return await _open(url, cleanup, AsyncPostgresSaver, AsyncPostgresStore)
    except psycopg.Error as error:
        raise InputError(f"cannot keep threads in PostgreSQL: {scrub(str(error))}") from None


async def _open(address: str, cleanup: AsyncExitStack, *kinds: Any) -> Storage:
    saver, store = [await cleanup.enter_async_context(k.from_conn_string(address)) for k in kinds]
    await saver.setup()
    await store.setup()
    return saver, store
