"""What a comparison is made of: a task, the world it runs in, and how a run is judged."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NotRequired

from langchain_core.tools import BaseTool
from typing_extensions import TypedDict

from archetypes.compare.common.states import Change
from archetypes.kit import Step

SHORT_ANSWER_PROMPT = "Give the final answer alone: a name, number, date, yes or no. No sentence."
# Only where there would be none, since some providers refuse an empty one.
_LEAST_PROMPT = "Reply in the user's language."
MAX_TURNS = 1000

# How to score a task, as plain JSON: `scorer`, `answers`, and whatever else that scorer reads.
Spec = Mapping[str, Any]
# In OpenAI's chat form.
Message = dict[str, Any]


class Agreement(TypedDict):
    """A run beside its logged turn. Each call is a `tool` and its `args`."""

    has_write: bool  # the logged turn
    wrote: bool  # the run
    same: bool
    off_log: bool
    is_excused: bool  # it asked for what the log lacks before it made any other write
    extra: list[dict[str, Any]]
    missing: list[dict[str, Any]]
    held_back: list[dict[str, Any]]  # of those missing, each with `why`
    judged: NotRequired[str]  # better, same or worse


class ScoringError(RuntimeError):
    """The scorer failed, which says nothing about the run. The message is one line."""


@dataclass(frozen=True)
class World:
    """The tools of one run, and a way to see what the run did to them."""

    tools: Sequence[BaseTool]
    end_state: Callable[[], Any] = lambda: None


@dataclass(frozen=True)
class Outcome:
    """All that a scorer may see. Each field is stored, so a run can be scored again."""

    answer: str
    status: str = "answered"
    report: str | None = None
    steps: Sequence[Step] = ()
    end_state: Any = None
    changes: Sequence[Change] | None = None  # None if the world has no end state
    dialogue: Sequence[Mapping[str, Any]] = ()  # empty for a single question
    sets: Sequence[list[Any]] = ()  # the paths of the end state's lists that were sets


@dataclass(frozen=True)
class Score:
    """From 0 to 1. A measure that does not apply to the task is None."""

    value: float | None
    explanation: str = ""
    exact_match: float | None = None
    f1: float | None = None
    tools_match: float | None = None
    judged: str | None = None  # beside a logged turn: better, same or worse


@dataclass(frozen=True)
class LoggedTurn:
    """`messages[start]` is the user's, and the agent's follow it until `end`."""

    conversation: str
    messages: Sequence[Message]
    tools: Sequence[dict[str, Any]]
    start: int
    end: int
    reads: frozenset[str]

    @property
    def own(self) -> Sequence[Message]:
        return self.messages[self.start + 1 : self.end]


@dataclass(frozen=True)
class Task:
    """One question, or one conversation.

    Attributes:
        question: For a conversation, only what stands for it in the results.
        turns: The user's messages, in order.
        user: What a simulated user wants and knows.
        expected: The right answer first, then other accepted forms. Empty when there is none.
        open_world: Makes the world for one run.
        scoring: What `scoring.scorer_for` makes the scorer from.
        rules_file: The reflex's rules.
        system_prompt: The task's own, or the form that its scorer reads. It may be empty.
        material: JSON that changes whenever the world does, so that no stale result is reused.
        history: The messages before it.
        group: Tasks that share one, as a conversation's turns do, are one observation.
    """

    id: str
    question: str
    family: str
    expected: tuple[str, ...]
    open_world: Callable[[], AbstractContextManager[World]]
    scorer: Callable[[Outcome], Score]
    rules_file: Path | None = None
    system_prompt: str = SHORT_ANSWER_PROMPT
    material: Any = field(default=None, repr=False)
    scoring: Spec = field(default_factory=lambda: {"scorer": "none", "answers": []})
    turns: tuple[str, ...] = ()
    user: str | None = None
    history: tuple[Message, ...] = field(default=(), repr=False)
    group: str | None = None
    logged: LoggedTurn | None = field(default=None, repr=False)

    @property
    def is_conversation(self) -> bool:
        return bool(self.turns or self.user)

    def prompt_after(self, users: str | None) -> str:
        """The whole system prompt, which begins with the user's as it was written."""
        return "\n\n".join(filter(None, [users, self.system_prompt])) or _LEAST_PROMPT


def joined(turns: Sequence[str]) -> str:
    """A conversation's messages, as its `question`."""
    return " → ".join(turns)
