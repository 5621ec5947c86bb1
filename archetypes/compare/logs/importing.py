"""Write a log that `compare` reads, from where the conversations are kept."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from archetypes.compare.common.atomic import replacing
from archetypes.compare.common.wording import count
from archetypes.compare.logs.conversations import Log, without_secrets
from archetypes.compare.logs.messages import Broken
from archetypes.compare.logs.rows import rows_of
from archetypes.compare.logs.sources import checkpoints, traces
from archetypes.errors import InputError

_SQLITE, _PARQUET = b"SQLite format 3\0", b"PAR1"


def import_log(source: str, out: Path, system_prompt: str | None = None) -> list[str]:
    """Says what was written. `system_prompt` is for the conversations that have none."""
    log, conversations, turns, lacking = Log(), 0, 0, set()
    with replacing(out, "w", encoding="utf-8") as file:
        Path(file.name).chmod(0o600)  # it holds whatever people said
        for each in log.conversations(_rows(source)):
            if each["messages"][0]["role"] != "system":
                each["messages"][:0] = [{"role": "system", "content": system_prompt}] * bool(
                    system_prompt
                )
                lacking |= set() if system_prompt else {"system prompt"}
            lacking |= set() if log.tools else {"tools"}
            row = {key: each[key] for key in ("id", "conversation_id", "messages", "tools")}
            hidden = without_secrets({key: value for key, value in row.items() if value})
            file.write(json.dumps(hidden, ensure_ascii=False) + "\n")
            conversations, turns = conversations + 1, turns + len(each["turns"])
        if not conversations:
            kinds = "LangGraph's threads, GenAI spans, LangSmith's runs and rows of `messages`"
            cause = log.what_was_skipped() or f"It reads {kinds}."
            raise InputError(f"the source has no conversation that can be used. {cause}")
    advice = {
        "system prompt": "Some have no system prompt; give your agent's with --system-prompt.",
        "tools": "The source has no schemas of tools; give compare your agent's with --tools.",
    }
    written = (
        f"Wrote {count(conversations, 'conversation')}, with {count(turns, 'turn')}, to {out}."
    )
    return [
        written,
        *filter(None, [log.what_was_skipped()]),
        *map(advice.__getitem__, sorted(lacking)),
    ]


def _rows(source: str) -> Iterator[tuple[int, Any]]:
    if source.startswith(("postgres://", "postgresql://")):
        return enumerate(checkpoints.from_postgres(source), 1)
    if "://" in source:  # it may hold a password, so it is not quoted
        raise InputError("the source is a file, or a postgresql:// address")
    path = Path(source).expanduser()
    try:
        with path.open("rb") as file:
            start = file.read(len(_SQLITE))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if start.startswith(_PARQUET):
        raise InputError(f"{path} is Parquet; export the runs as JSON Lines")
    return enumerate(checkpoints.from_sqlite(path), 1) if start == _SQLITE else _traced(path)


def _traced(path: Path) -> Iterator[tuple[int, Any]]:
    for number, record in rows_of(path):
        try:
            yield from ((number, row) for row in traces.rows_in(record))
        except Broken as cause:
            yield number, cause
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            yield number, Broken("a span or a run is cut short, or in no known form")
