"""One node's view of the turn: the state, the node's writes to it, and the budget that is left."""

import threading
import time
from collections.abc import Mapping
from typing import Any
from uuid import uuid4

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, RemoveMessage
from langchain_core.messages.ai import UsageMetadata
from langchain_core.runnables import RunnableConfig
from langgraph.channels import BinaryOperatorAggregate, DeltaChannel
from langgraph.graph.message import REMOVE_ALL_MESSAGES, add_messages
from langgraph.runtime import Runtime
from langgraph.types import Command, Overwrite

from archetypes._engine.setup import Setup
from archetypes._engine.thread.changes import changes
from archetypes._engine.thread.state import add_usage, no_usage
from archetypes.kit.signals import Stop
from archetypes.kit.steps import Step, Usage


class Turn:
    """Writes show in `state` at once and reach the graph when the node ends.

    A node's parallel branches share one `Turn`, so they share one budget.
    """

    def __init__(
        self,
        setup: Setup,
        node: str,
        state: Mapping[str, Any],
        config: RunnableConfig,
        runtime: Runtime[Any],
        is_async: bool,
    ) -> None:
        self.setup = setup
        self.node = node
        self.config = config
        self.runtime = runtime
        self.is_async = is_async
        self.state: dict[str, Any] = {"steps": [], "messages": [], **state}
        self.state["usage"] = self.state.get("usage") or no_usage()
        # Replies that the middleware's `after_model` has yet to see.
        self.unreviewed: list[AIMessage] = []
        self.abandoned = False
        self._lock = threading.RLock()
        self._started = time.monotonic() - state.get("archetypes_seconds", 0.0)
        self._fresh = False
        self._update: dict[str, Any] = {}
        self._further_updates: list[dict[str, Any]] = []
        self._written_messages: set[str | None] = set()
        self._untouched_messages = len(self.messages)  # so many, from the first on
        self._messages_reordered = False
        self._steps_before = len(self.state["steps"])
        self._amended_steps: list[list[Any]] = []
        self._scratch_before = self.state.get("archetypes_scratch", {})
        self._spent = no_usage()

    def start_afresh(self) -> None:
        """Forgets the last turn's trace, spending and ending."""
        self._fresh = True
        self._started = time.monotonic()
        self.state |= {"steps": [], "usage": no_usage()}
        self.write({"status": None, "reason": None, "archetypes_outgoing": None})
        for key, blank in (("archetypes_question", ""), ("archetypes_screened", False)):
            if self.state.get(key):
                self.write({key: blank})

    @property
    def messages(self) -> list[AnyMessage]:
        return self.state["messages"]

    @property
    def question(self) -> AnyMessage | None:
        """A copy of the user's last message, since middleware may change that in place."""
        asked = next((m for m in reversed(self.messages) if m.type == "human"), None)
        if _is_summary(asked) and (kept := self.state.get("archetypes_question")):
            return HumanMessage(kept)
        return asked and asked.model_copy()

    # The budget

    @property
    def seconds_left(self) -> float:
        return self.setup.limits.seconds - (time.monotonic() - self._started)

    def limit_reached(self, name: str) -> Stop:
        return Stop(f"the limit {name}={getattr(self.setup.limits, name)} was reached")

    def claim_model_call(self) -> None:
        with self._lock:
            usage, limits = self.state["usage"], self.setup.limits
            if self.abandoned or self.seconds_left <= 0:
                raise self.limit_reached("seconds")
            if usage["model_calls"] >= limits.model_calls:
                raise self.limit_reached("model_calls")
            if self._tokens_spent() >= limits.tokens:
                raise self.limit_reached("tokens")
            self.spend(no_usage() | {"model_calls": 1})

    def _tokens_spent(self) -> int:
        usage = self.state["usage"]
        if usage["input_tokens"] is None or usage["output_tokens"] is None:
            # One silent reply makes the total unknown, but the others still count.
            return sum(step["tokens"] or 0 for step in self.state["steps"])
        return usage["input_tokens"] + usage["output_tokens"]

    def spend(self, usage: Usage) -> None:
        with self._lock:
            self._spent = add_usage(self._spent, usage)
            self.state["usage"] = add_usage(self.state["usage"], usage)

    def spend_tokens(self, reported: UsageMetadata | None) -> None:
        tokens_in = reported["input_tokens"] if reported else None
        tokens_out = reported["output_tokens"] if reported else None
        self.spend(no_usage() | {"input_tokens": tokens_in, "output_tokens": tokens_out})

    # The writes

    def record(self, step: Step) -> None:
        with self._lock:
            self.state["steps"] = [*self.state["steps"], step]
        if self.config["configurable"].get("stream_steps"):
            self.runtime.stream_writer({"step": step})

    def amend(self, old: Step, new: Step) -> None:
        """Replaces a step that an earlier node recorded."""
        steps = self.state["steps"]
        index = next(i for i in reversed(range(len(steps))) if steps[i] is old)
        self.state["steps"] = [*steps[:index], new, *steps[index + 1 :]]
        self._amended_steps.append([index, new])

    def keep_scratch(self, notes: dict[str, Any]) -> None:
        self.state["archetypes_scratch"] = notes

    def add_message(self, message: AnyMessage) -> None:
        with self._lock:
            message.id = message.id or str(uuid4())
            self.state["messages"] = [*self.state["messages"], message]
            self._written_messages.add(message.id)

    def write(self, update: Mapping[str, Any]) -> None:
        with self._lock:
            for key, value in update.items():
                channel = self.setup.channels.get(key)
                if key == "messages":
                    self._write_messages(value)
                elif isinstance(channel, BinaryOperatorAggregate | DeltaChannel):
                    merged = channel.from_checkpoint(self.state[key]) if key in self.state else None
                    merged = merged or channel.copy()
                    merged.update([value])
                    self.state[key] = merged.get()
                    self._further_updates.append({key: value})
                elif channel is not None:
                    self.state[key] = self._update[key] = value

    def _write_messages(self, value: Any) -> None:
        before = self.state["messages"]
        if isinstance(value, Overwrite):
            value = [RemoveMessage(id=REMOVE_ALL_MESSAGES), *value.value]
        written: Any = value if isinstance(value, list) else [value]
        after: Any = add_messages(before, written)
        self._messages_reordered |= any(isinstance(item, RemoveMessage) for item in written)
        self._untouched_messages = 0
        known = {id(message) for message in before} - {id(item) for item in written}
        self._written_messages |= {message.id for message in after if id(message) not in known}
        question, self.state["messages"] = self.question, after
        if question and _is_summary(self.question):
            self.write({"archetypes_question": str(question.text)})

    def finish(self, goto: Any = ()) -> list[Command[Any]]:
        """The node's result: everything that was written, and where to go next."""
        with self._lock:
            update = dict(self._update)
            messages, steps = self.state["messages"], self.state["steps"]
            if self._messages_reordered:
                update["messages"] = [RemoveMessage(id=REMOVE_ALL_MESSAGES), *messages]
            elif self._written_messages:
                touched = messages[self._untouched_messages :]
                update["messages"] = [m for m in touched if m.id in self._written_messages]
            scratch = self.state.get("archetypes_scratch", {})
            if changed := list(changes(self._scratch_before, scratch)):
                update["archetypes_scratch"] = changed
            seconds = time.monotonic() - self._started
            if self._fresh:
                update["steps"] = Overwrite(steps)
                update["usage"] = Overwrite(self.state["usage"])
                update["archetypes_seconds"] = Overwrite(seconds)
            else:
                update["archetypes_seconds"] = seconds
                if new_steps := self._amended_steps + steps[self._steps_before :]:
                    update["steps"] = new_steps
                if self._spent != no_usage():
                    update["usage"] = self._spent
            further: list[Command[Any]] = [Command(update=more) for more in self._further_updates]
            return [Command(update=update, goto=goto), *further]


def _is_summary(message: AnyMessage | None) -> bool:
    return message is not None and message.additional_kwargs.get("lc_source") == "summarization"
