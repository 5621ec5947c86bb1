"""What an archetype's nodes share during one turn."""

from typing import Any

from pydantic import BaseModel


class Scratch(BaseModel):
    """An archetype's working notes. Subclass it, and give every field a default.

    Each turn starts with fresh ones. They are stored as JSON, and no client of the graph sees them.
    """

    def partial_answer(self) -> str:
        """The best answer so far, which the user is given if the turn is stopped."""
        return ""

    def outputs(self) -> dict[str, Any]:
        """Further keys of the agent's result, as text or plain JSON. They are read at its end."""
        return {}
