"""What a turn stores of its code: each piece, and which of the trace's results it was given."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from hashlib import sha256

from pydantic import BaseModel

from archetypes.kit import Action, Scratch, to_json


@dataclass(frozen=True)
class Room:
    """How long a piece of code may compute and sleep, how much it may hold, and show."""

    seconds: float
    sleep_seconds: float
    megabytes: float
    chars: int


@dataclass(frozen=True)
class Ended:
    """`is_fatal`: a limit or a crash has left the sandbox unfit for more."""

    shown: str = ""
    error: str = ""
    is_fatal: bool = False
    never_awaited: int = 0


class Cell(BaseModel):
    """One piece of code. A round is the calls that it awaited together."""

    code: str
    tools: list[str] | None = None  # those that middleware left it, if not all
    rounds: list[str] = []  # as text, since every node loads and stores them all
    edited: list[str] = []  # calls as a reviewer changed them
    ran_as: dict[str, str] = {}  # the ids of those, by the call that the code asked for
    output: int = 0  # a checksum of what the model was shown
    is_running: bool = True
    went_wrong: bool = False  # it raised, or one of its calls did
    is_lost: bool = False  # it cannot be replayed, so its variables are gone

    def add_round(self, made: str, ids: Sequence[str]) -> None:
        self.rounds.append(to_json([made, ids]))

    def take_last_round(self) -> tuple[str, list[str]]:
        return json.loads(self.rounds.pop())

    def each_round(self) -> Iterator[tuple[str, list[str]]]:
        """The digest of its calls, and the id of the call that gives each its result."""
        return map(json.loads, self.rounds)

    @property
    def ids(self) -> list[str]:
        return [call_id for _, ids in self.each_round() for call_id in ids]


class Notebook(Scratch):
    cells: list[Cell] = []
    offered: list[str] | None = None  # the tools of the actor's last request, if not all
    began: datetime | None = None  # what the code's clock shows, and what seeds its `random`


def digest(calls: Sequence[Action]) -> str:
    return sha256(to_json([[call.tool, call.args] for call in calls]).encode()).hexdigest()[:12]
