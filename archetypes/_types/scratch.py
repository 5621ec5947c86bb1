"""What an archetype's nodes share as they work."""

from collections.abc import Sequence
from typing import Any, Self

from pydantic import BaseModel

from archetypes._types.steps import Step


class Scratch(BaseModel):
    """An archetype's working notes. Subclass it, and give every field a default.

    They are stored as JSON, and no client of the graph sees them.
    """

    def next_turn(self) -> Self:
        """The notes that the thread's next turn starts with. By default they are fresh ones."""
        return type(self)()

    def partial_answer(self) -> str:
        """The best answer so far, which the user is given if the turn is stopped."""
        return ""

    def work_done(self, steps: Sequence[Step]) -> str:
        """What a stopped turn tells the user of its calls. No node may have read the last steps."""
        return ""

    def outputs(self) -> dict[str, Any]:
        """Further keys of the agent's result, as text or plain JSON. They are read at its end."""
        return {}
