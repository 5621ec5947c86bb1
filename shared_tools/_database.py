"""The SQLite file behind the ledger or the tracker."""

import json
import os
import sqlite3
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from langchain_core.tools import ToolException

_FORMAT = 1
compact = partial(json.dumps, ensure_ascii=False, separators=(",", ":"))


class Database:
    """Made if it is missing. Safe across threads and processes."""

    def __init__(self, path: str | os.PathLike[str], kind: str, mark: bytes, *tables: str) -> None:
        """Messages call it a `kind`. The four bytes of `mark` tell it from other SQLite files."""
        self._kind, self._lock = kind, threading.Lock()
        try:
            self._connection = sqlite3.connect(path, check_same_thread=False, isolation_level=None)
            self._connection.row_factory = sqlite3.Row
            self.execute = self._connection.execute  # only inside a transaction
            self._close = weakref.finalize(self, self._connection.close)
            with self.transaction():
                self._create_or_check(path, mark, tables)
        except (sqlite3.Error, ToolException) as error:
            raise ValueError(f"cannot open {path} as a {kind}: {error}") from None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        try:
            with self._lock, self._connection:
                self.execute("BEGIN IMMEDIATE")
                yield
        except sqlite3.Error as error:
            raise ToolException(f"The {self._kind} failed and nothing changed: {error}.") from None

    def close(self) -> None:
        with self._lock:
            self._close()

    def _create_or_check(self, path: object, mark: bytes, tables: Sequence[str]) -> None:
        kind, application_id = self._kind, int.from_bytes(mark)
        if not self.execute("SELECT 1 FROM sqlite_master").fetchall():
            for table in tables:
                self.execute(table)
            self.execute(f"PRAGMA application_id = {application_id}")
            self.execute(f"PRAGMA user_version = {_FORMAT}")
        if self.execute("PRAGMA application_id").fetchone()[0] != application_id:
            raise ValueError(f"{path} is a SQLite database but not a {kind}")
        if (found := self.execute("PRAGMA user_version").fetchone()[0]) != _FORMAT:
            raise ValueError(f"{path} is a format {found} {kind}; this version reads {_FORMAT}")
