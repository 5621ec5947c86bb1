"""Keeps vectors and what a model wrote about a tool on disk, so that each is made once."""

import hashlib
import json
import os
import sqlite3
import warnings
from collections.abc import Iterable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

FORMAT = 1
_TABLE = "CREATE TABLE IF NOT EXISTS kept (key TEXT PRIMARY KEY, value BLOB NOT NULL)"


def key_for(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()


def load(keys: Iterable[str]) -> dict[str, bytes]:
    return dict(_for_each("SELECT key, value FROM kept WHERE key = ?", zip(keys)))


def save(values: Mapping[str, bytes]) -> None:
    _for_each("REPLACE INTO kept VALUES (?, ?)", values.items())


def _for_each(statement: str, rows: Iterable[Any]) -> list[Any]:
    """A cache that cannot be used costs time, but is no reason to stop an agent."""
    folder = Path(os.environ.get("ARCHETYPES_CACHE") or user_cache_path("agent-archetypes"))
    path = folder.expanduser() / f"selection-{FORMAT}.sqlite"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, timeout=30)) as database, database:
            database.execute(_TABLE)
            return [found for row in rows for found in database.execute(statement, row)]
    except (OSError, sqlite3.Error) as error:
        warnings.warn(f"tool selection cannot use its cache, {path}: {error}", stacklevel=1)
        return []
