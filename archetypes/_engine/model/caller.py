"""A role as the sender of a request: the turn pays, and its trace gets the notes."""

from collections.abc import Hashable

from langchain.agents.middleware import ModelRetryMiddleware
from langchain_core.messages.ai import UsageMetadata

from archetypes._engine.turn.turn import Turn
from archetypes._types.steps import new_step, no_usage, tokens_of
from archetypes.models.wire.sending import Caller


class RoleInTurn(Caller):
    def __init__(self, turn: Turn, role: str, is_actor: bool) -> None:
        self._turn, self._is_actor = turn, is_actor
        self.is_async, self.metadata = turn.is_async, {"role": role}
        self.retries = any(isinstance(each, ModelRetryMiddleware) for each in turn.middleware)

    def threads(self) -> list[Hashable]:
        """With no id, a thread is known by all that the user has said.

        What is refused of another role says nothing of the actor, so they are kept apart.
        """
        if thread := self._turn.config["configurable"].get("thread_id"):
            return [(thread, self._is_actor)]
        said = (str(message.content) for message in self._turn.messages if message.type == "human")
        keys: list[Hashable] = [self._is_actor]
        for text in said:
            keys.append(hash((keys[-1], text)))
        return keys[1:] or keys

    def tokens_left(self) -> int:
        return max(1, int(min(self._turn.budget.left("tokens"), super().tokens_left())))

    def claim(self) -> None:
        self._turn.claim("model_calls")

    def check(self, pieces: int) -> None:
        """A server may ignore the cap. A piece is at least one token."""
        self._turn.check_wanted()
        if pieces > self._turn.budget.left("tokens"):
            raise self._turn.budget.reached("tokens")

    def spend(self, usage: UsageMetadata | None) -> None:
        self._turn.spend(tokens_of(usage))

    def refund(self, requests: int) -> None:
        self._turn.spend(no_usage() | {"model_calls": -requests})

    def note(self, text: str) -> None:
        self._turn.record(new_step(self._turn.node, "note", thought=text))
