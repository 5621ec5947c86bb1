"""A task tracker in SQLite: create, list, update and delete."""

import os
import sqlite3
from datetime import date, datetime
from typing import Annotated, Literal

from langchain_core.tools import BaseTool, ToolException, tool
from pydantic import Field, StringConstraints

from shared_tools._database import Database, compact

# AUTOINCREMENT, so that an id a model remembers never comes to mean another task.
_TABLE = """CREATE TABLE tasks (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  text TEXT NOT NULL,
  status TEXT NOT NULL DEFAULT 'todo' CHECK (status IN ('todo', 'in_progress', 'done')),
  priority INTEGER NOT NULL, -- lower is more urgent
  deadline TEXT -- ISO 8601
)"""
_COLUMNS = "id AS task_id, text, status, priority, deadline"
_PAGE = 20

_Id = Annotated[int, Field(ge=1, le=10**12)]
_Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=500)]
_Status = Literal["todo", "in_progress", "done"]
_Priority = Annotated[int, Field(ge=0, le=1000)]
_Deadline = Annotated[str | None, Field(max_length=40, description="YYYY-MM-DD")]


class Tracker:
    """Tasks in a SQLite file, made if it is missing. Safe across threads and processes."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._db = Database(path, "tracker", b"TASK", _TABLE)

    def schema(self) -> str:
        """The `CREATE TABLE` statement of the tasks, as the database holds it now."""
        with self._db.transaction():
            found = self._db.execute("SELECT sql FROM sqlite_master WHERE name = 'tasks'")
            return str(found.fetchone()[0])

    def show(self, task_id: int) -> str:
        """One task as the tools give it, or a sentence saying that there is none."""
        try:
            with self._db.transaction():
                return _show(self._task(task_id))
        except ToolException as error:
            return str(error)

    def close(self) -> None:
        self._db.close()

    def tools(self) -> list[BaseTool]:
        """`create_task`, `list_tasks`, `update_task` and `delete_task`, marked with effects."""

        @tool
        def create_task(text: _Text, priority: _Priority = 3, deadline: _Deadline = None) -> str:
            """Add a task; a lower priority number is more urgent."""
            with self._db.transaction():
                added = self._db.execute(
                    "INSERT INTO tasks (text, priority, deadline) VALUES (?, ?, ?)",
                    (text, priority, _iso(deadline)),
                )
                return _show(self._task(added.lastrowid))

        @tool
        def list_tasks(
            status: _Status | None = None, offset: Annotated[int, Field(ge=0, le=10**12)] = 0
        ) -> str:
            """List tasks, open and urgent ones first."""
            chosen = "FROM tasks WHERE status = coalesce(?, status)"
            with self._db.transaction():
                (total,) = self._db.execute(f"SELECT count(*) {chosen}", (status,)).fetchone()
                rows = self._db.execute(
                    f"SELECT {_COLUMNS} {chosen}"
                    " ORDER BY status = 'done', priority, deadline IS NULL, deadline, id"
                    " LIMIT ? OFFSET ?",
                    (status, _PAGE, offset),
                )
                lines = [_show(row) for row in rows]
            if total > (end := offset + _PAGE):
                lines.append(f"({total - end} more; go on with offset={end})")
            return "\n".join(lines) or "No tasks."

        @tool
        def update_task(
            task_id: _Id,
            status: _Status | None = None,
            text: _Text | None = None,
            priority: _Priority | None = None,
            deadline: _Deadline = None,
        ) -> str:
            """Change the given fields of a task; the deadline "none" removes it."""
            given = {"status": status, "text": text, "priority": priority}
            changes: dict[str, object] = {k: v for k, v in given.items() if v is not None}
            if deadline:
                changes["deadline"] = _iso(deadline)
            if not changes:
                raise ToolException("Give a status, text, priority or deadline to change.")
            with self._db.transaction():
                columns = ", ".join(f"{name} = ?" for name in changes)
                self._db.execute(
                    f"UPDATE tasks SET {columns} WHERE id = ?", (*changes.values(), task_id)
                )
                return _show(self._task(task_id))

        @tool
        def delete_task(task_id: _Id) -> str:
            """Delete a task for good."""
            with self._db.transaction():
                task = self._task(task_id)
                self._db.execute("DELETE FROM tasks WHERE id = ?", (task_id,))
            return f"Deleted {_show(task)}"

        create_task.metadata = {"effect": "write", "undo": "delete_task"}
        list_tasks.metadata = {"effect": "read"}
        update_task.metadata = {"effect": "write"}
        delete_task.metadata = {"effect": "irreversible"}
        return [create_task, list_tasks, update_task, delete_task]

    def _task(self, task_id: int | None) -> sqlite3.Row:
        row = self._db.execute(f"SELECT {_COLUMNS} FROM tasks WHERE id = ?", (task_id,)).fetchone()
        if row is None:
            raise ToolException(f"There is no task {task_id}. list_tasks shows the ids.")
        return row


def _iso(deadline: str | None) -> str | None:
    deadline = (deadline or "").strip()
    if deadline.lower() in ("", "none"):
        return None
    kind = datetime if len(deadline) > len("YYYY-MM-DD") else date
    try:
        return kind.fromisoformat(deadline).isoformat()
    except ValueError:
        raise ToolException(
            f"Write the deadline as 2027-03-31 or 2027-03-31T17:00, not {deadline!r}."
        ) from None


def _show(task: sqlite3.Row) -> str:
    return compact({name: value for name, value in dict(task).items() if value is not None})
