"""LangGraph's channels, where a thread needs them to store less, or to store it otherwise."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Self

from langchain_core.messages import AnyMessage
from langgraph.channels import DeltaChannel, LastValue, UntrackedValue
from pydantic import TypeAdapter
from pydantic_core import to_json

from archetypes._engine.thread.changes import apply_changes


class LastWins(LastValue[Any]):
    """Calls that run at once may set the same key. It ends as if they had run in turn."""

    def update(self, values: Sequence[Any]) -> bool:
        return super().update(values[-1:])


class TypedAnswer(LastWins):
    """Stored as plain data, since LangGraph warns of, or refuses, a class that it does not know.

    Its type names the classes, so that in strict mode LangGraph knows those in earlier threads.
    """

    def checkpoint(self) -> Any:
        value = super().checkpoint()
        if isinstance(value, self.typ):
            with suppress(ValueError):
                data = TypeAdapter(type(value)).dump_python(value, mode="json", by_alias=True)
                return data if self._revived(data) == value else value
        return value

    def from_checkpoint(self, checkpoint: Any) -> Self:
        is_data = isinstance(checkpoint, dict | list)
        return super().from_checkpoint(self._revived(checkpoint) if is_data else checkpoint)

    def _revived(self, data: Any) -> Any:
        """Another agent on the thread may have left an answer of another type."""
        with suppress(ValueError):
            return TypeAdapter(self.typ).validate_json(to_json(data))
        return data


class Continued(DeltaChannel[Any]):
    """An inner agent's messages. They start from those that its caller's thread already stores."""

    start: Sequence[AnyMessage] = ()

    def from_checkpoint(self, checkpoint: Any) -> Self:
        snapshot = super().from_checkpoint(checkpoint)
        return snapshot if snapshot.get() else super().from_checkpoint(list(self.start))


class Unstored(UntrackedValue[Any]):
    """Takes the changes that a growing key is given, and keeps them only while the run lasts."""

    def update(self, values: Sequence[Any]) -> bool:
        before = self.get() if self.is_available() else {}
        return bool(values) and super().update([apply_changes(before, values)])
