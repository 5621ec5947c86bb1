"""A node's writes to the state. They show at once, and reach the graph when the node ends."""

from collections.abc import Mapping
from itertools import takewhile
from operator import is_
from threading import RLock
from typing import Any
from uuid import uuid4

from langchain_core.messages import AnyMessage, HumanMessage, RemoveMessage
from langgraph.channels import BaseChannel, BinaryOperatorAggregate, DeltaChannel
from langgraph.graph.message import REMOVE_ALL_MESSAGES, add_messages
from langgraph.types import Command, Overwrite

from archetypes._engine.agent.stock import is_summary
from archetypes._engine.thread.changes import apply_changes, changes, last_of
from archetypes._types.steps import Step, Usage, add_usage, no_usage


class Updates:
    """Only what has changed is written, so that a thread grows in step with its length."""

    def __init__(
        self, state: dict[str, Any], channels: Mapping[str, BaseChannel[Any, Any, Any]], lock: RLock
    ) -> None:
        self.state: dict[str, Any] = {"steps": [], "messages": [], **state}
        self.state["usage"] = self.state.get("usage") or no_usage()
        self._channels, self._lock = channels, lock
        self._fresh = False
        self._update: dict[str, Any] = {}
        self._further_updates: list[dict[str, Any]] = []
        self._grown_from: dict[str, Any] = {}
        self._stored_messages = self.messages
        self._written_messages: set[str | None] = set()
        self._untouched_messages = len(self.messages)  # so many, from the first on
        self._messages_reordered = False
        self._removed_messages: list[RemoveMessage] = []
        self._contents: dict[int, Any] = {}
        self._steps_before = len(self.state["steps"])
        self._amended_steps: list[list[Any]] = []
        self._spent = no_usage()

    @property
    def messages(self) -> list[AnyMessage]:
        return self.state["messages"]

    @property
    def stored_start(self) -> list[AnyMessage]:
        """The thread's first messages, as far as this node has left them as they are stored."""
        same = takewhile(bool, map(is_, self.messages, self._stored_messages))
        return self.messages[: sum(same)]

    @property
    def question(self) -> AnyMessage | None:
        """A copy of the user's last message, since middleware may change that in place."""
        asked = next((m for m in reversed(self.messages) if m.type == "human"), None)
        if asked and is_summary(asked) and (kept := self.state.get("archetypes_question")):
            return HumanMessage(kept)
        return asked and asked.model_copy()

    def start_afresh(self) -> None:
        """Forgets the last turn's trace, spending and ending."""
        self._fresh, self._steps_before = True, 0
        self.state |= {"steps": [], "usage": no_usage()}
        self.write({"status": None, "reason": None, "archetypes_outgoing": None})
        blanks = {"archetypes_question": "", "archetypes_screened": False}
        blanks |= {"archetypes_handoffs": None, "archetypes_tools": {}, "archetypes_batches": {}}
        self.write({key: blank for key, blank in blanks.items() if self.state.get(key)})

    def add_usage(self, usage: Usage) -> None:
        with self._lock:
            self._spent = add_usage(self._spent, usage)
            self.state["usage"] = add_usage(self.state["usage"], usage)

    def add_step(self, step: Step, *, first: bool = False) -> None:
        """`first` puts it before the steps that this node has recorded so far."""
        with self._lock:
            steps = self.state["steps"]
            at = self._steps_before if first else len(steps)
            self.state["steps"] = [*steps[:at], step, *steps[at:]]

    @property
    def new_steps(self) -> list[Step]:
        return self.state["steps"][self._steps_before :]

    def amend(self, old: Step, new: Step) -> None:
        """Replaces a step that an earlier node recorded."""
        steps = self.state["steps"]
        index = next(i for i in reversed(range(len(steps))) if steps[i] is old)
        self.state["steps"] = [*steps[:index], new, *steps[index + 1 :]]
        self._amended_steps.append([index, new])

    def keep_scratch(self, notes: dict[str, Any]) -> None:
        self.write({"archetypes_scratch": notes})

    def add_message(self, message: AnyMessage) -> None:
        with self._lock:
            message.id = message.id or str(uuid4())
            self.state["messages"] = [*self.state["messages"], message]
            self._written_messages.add(message.id)

    def keep_only(self, stored: list[AnyMessage]) -> None:
        """Leaves only these of the stored messages, whatever this node has written so far."""
        kept = {message.id for message in stored}
        gone = (m.id for m in self._stored_messages if m.id and m.id not in kept)
        self._removed_messages = [*map(RemoveMessage, gone)]
        self.state["messages"], self._untouched_messages = stored, len(stored)
        self._written_messages, self._messages_reordered = set(), False

    def watch_messages(self) -> None:
        """Before middleware runs: it may edit a message in place, and return the whole thread."""
        self._contents = {id(message): message.content for message in self.messages}

    def write(self, update: Mapping[str, Any]) -> None:
        with self._lock:
            for key, value in update.items():
                channel = self._channels.get(key)
                if key == "messages":
                    self._write_messages(value)
                elif getattr(channel, "reducer", None) is apply_changes:
                    self._grown_from.setdefault(key, self.state.get(key, {}))
                    self.state[key] = value
                elif getattr(channel, "reducer", None) is last_of:
                    self.state[key] = self._update[key] = value
                elif isinstance(channel, BinaryOperatorAggregate | DeltaChannel):
                    merged = channel.from_checkpoint(self.state[key]) if key in self.state else None
                    merged = merged or channel.copy()
                    merged.update([value])
                    self.state[key] = merged.get()
                    self._further_updates.append({key: value})
                elif channel is not None:
                    self.state[key] = self._update[key] = value

    def replace(self, key: str, value: Any) -> None:
        """Sets a key, whatever its reducer."""
        has_reducer = isinstance(self._channels[key], BinaryOperatorAggregate | DeltaChannel)
        self.write({key: Overwrite(value) if has_reducer else value})

    def _write_messages(self, value: Any) -> None:
        before: Any = self.messages
        if isinstance(value, Overwrite):
            value = [RemoveMessage(id=REMOVE_ALL_MESSAGES), *value.value]
        written: Any = value if isinstance(value, list) else [value]
        after: Any = add_messages(before, written)
        self._messages_reordered |= [m.id for m in after[: len(before)]] != [m.id for m in before]
        self._untouched_messages = 0
        known = {id(message) for message in before}
        known -= {id(message) for message in written if self._may_be_edited(message, written)}
        self._written_messages |= {message.id for message in after if id(message) not in known}
        question, self.state["messages"] = self.question, after
        if question and (now := self.question) and is_summary(now):
            self.write({"archetypes_question": str(question.text)})

    def _may_be_edited(self, message: Any, written: list[Any]) -> bool:
        if len(written) < len(self.messages) or id(message) not in self._contents:
            return True
        is_last = message is self.messages[-1]
        return is_last or message.content is not self._contents[id(message)]

    def commands(self, goto: Any, seconds: float) -> list[Command[Any]]:
        """The node's result: everything that was written, and where to go next."""
        with self._lock:
            update = dict(self._update)
            if self._messages_reordered:
                update["messages"] = [RemoveMessage(id=REMOVE_ALL_MESSAGES), *self.messages]
            elif self._written_messages or self._removed_messages:
                touched = self.messages[self._untouched_messages :]
                written = [m for m in touched if m.id in self._written_messages]
                update["messages"] = [*self._removed_messages, *written]
            for key, before in self._grown_from.items():
                if changed := list(changes(before, self.state[key])):
                    update[key] = changed
            if self._fresh:
                update["steps"] = Overwrite(self.state["steps"])
                update["usage"] = Overwrite(self.state["usage"])
                update["archetypes_seconds"] = Overwrite(seconds)
            else:
                update["archetypes_seconds"] = seconds
                if steps := self._amended_steps + self.new_steps:
                    update["steps"] = steps
                if self._spent != no_usage():
                    update["usage"] = self._spent
            further: list[Command[Any]] = [Command(update=more) for more in self._further_updates]
            return [Command(update=update, goto=goto), *further]
