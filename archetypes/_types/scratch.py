"""What an archetype's nodes share during one turn."""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel

from archetypes._types.steps import Step


class Scratch(BaseModel):
    """An archetype's working notes. Subclass it, and give every field a default.

    Each turn starts with fresh ones. They are stored as JSON, and no client of the graph sees them.
    """

    def partial_answer(self) -> str:
        """The best answer so far, which the user is given if the turn is stopped."""
        return ""

    def work_done(self, steps: Sequence[Step]) -> str:
        """What a stopped turn tells the user of its calls. No node may have read the last steps."""
        return ""

    def outputs(self) -> dict[str, Any]:
        """Further keys of the agent's result, as text or plain JSON. They are read at its end."""
        return {}
