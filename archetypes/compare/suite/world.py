"""The invented world: what each family writes into it, and the tools that open it."""

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from archetypes.compare.common.tasks import SHORT_ANSWER_PROMPT, Spec, World
from archetypes.compare.scoring import with_required
from archetypes.compare.suite.mishaps import Mishap
from shared_tools.calculator import calculator
from shared_tools.documents import document_search
from shared_tools.ledger import Ledger
from shared_tools.logs import log_search

ACTING_PROMPT = "Do what is asked with the tools, then say in one sentence what you did."

_STARTS = "bal bel bor dal dor dun fal fen gal gor hal kel kor lom mar mel nor pel ral sel tam vel"
_MIDDLES = "ba do fi ga ke lu mi no ri su ta vo"
_ENDS = "k n r th x"


class OwnWorld(NamedTuple):
    """For a family with tools of its own, which would lengthen every other family's prompts."""

    open: Callable[[], AbstractContextManager[World]]
    material: Any
    rules_file: Path | None = None


class Problem(NamedTuple):
    question: str
    expected: str
    scoring: Spec
    system_prompt: str = SHORT_ANSWER_PROMPT
    mishap: Mishap | None = None
    turns: tuple[str, ...] = ()
    own_world: OwnWorld | None = None


def by_calls(calls: list[dict[str, Any]], must_say: Sequence[str] = ()) -> Spec:
    spec = {"scorer": "expected_calls", "answers": [], "expected_calls": calls}
    return with_required(spec | {"must_say": list(must_say)} if must_say else spec)


@dataclass
class Setting:
    """The world as data."""

    documents: list[dict[str, str]] = field(default_factory=list)
    log: list[str] = field(default_factory=list)
    accounts: dict[str, int] = field(default_factory=dict)
    past_transfers: list[tuple[str, str, int]] = field(default_factory=list)

    @contextmanager
    def open(self, mishap: Mishap | None = None) -> Iterator[World]:
        with TemporaryDirectory() as folder, closing(Ledger(":memory:")) as ledger:
            log = Path(folder, "service.log")
            lines = (f"{9 + i // 60:02}:{i % 60:02} {line}\n" for i, line in enumerate(self.log))
            log.write_text("".join(lines), encoding="utf-8")
            for name, balance in self.accounts.items():
                ledger.open_account(name, balance)
            ledger_tools = {tool.name: tool for tool in ledger.tools()}
            for source, target, amount in self.past_transfers:
                arguments = {"source": source, "target": target, "amount": amount}
                ledger_tools["transfer"].invoke(arguments)
            if mishap:
                ledger_tools[mishap.tool] = mishap.befall(ledger_tools[mishap.tool])
            search = document_search(self.documents)
            yield World(
                tools=[search, log_search(log), calculator, *ledger_tools.values()],
                end_state=lambda: {"balances": ledger.balances(), "payouts": ledger.payouts()},
            )


class Inventor:
    """Hands out names and numbers, none of them twice, and collects the setting."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(f"suite {seed}")
        self.setting = Setting()
        roots = [start + middle for start in _STARTS.split() for middle in _MIDDLES.split()]
        self._roots = self.random.sample(roots, len(roots))
        self._numbers: set[int] = set()
        self._source_numbers = self.random.sample(range(1, 200), 199)

    def names(self, count: int) -> list[str]:
        ends = self.random.choices(_ENDS.split(), k=count)
        return [(self._roots.pop() + end).title() for end in ends]

    def numbers(self, count: int, low: int, high: int) -> list[int]:
        free = [number for number in range(low, high + 1) if number not in self._numbers]
        numbers = self.random.sample(free, count)
        self._numbers.update(numbers)
        return numbers

    def document(self, title: str, text: str) -> str:
        """File a passage and return its id. Neither id nor place hints at what it is about."""
        source_id = f"d{self._source_numbers.pop()}"
        documents = self.setting.documents
        place = self.random.randint(0, len(documents))
        documents.insert(place, {"id": source_id, "title": title, "text": text})
        return source_id

    def log(self, *lines: str) -> None:
        """Scatter the lines through the log, in their order."""
        log = self.setting.log
        places = sorted(self.random.randint(0, len(log)) for _ in lines)
        for offset, (place, line) in enumerate(zip(places, lines, strict=True)):
            log.insert(place + offset, line)
