"""The same act on each record that meets a condition, and on no other."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import partial
from typing import Any

from langchain_core.tools import ToolException, tool

from archetypes.compare.common.tasks import World
from archetypes.compare.suite.world import ACTING_PROMPT, Inventor, OwnWorld, Problem, by_calls

_Loans = dict[str, dict[str, Any]]


def invent(inventor: Inventor) -> list[Problem]:
    ids = [f"L{number}" for number in inventor.numbers(8, 7000, 7999)]
    days = [0, 0, 0, *inventor.random.sample(range(2, 14), 2)]
    days += inventor.random.sample(range(16, 60), 3)
    inventor.random.shuffle(days)
    kinds = inventor.random.sample(["book"] * 5 + ["film"] * 3, 8)
    loans: _Loans = {
        loan: {"member": member, "kind": kind, "days_late": late}
        | {"reminders": 0, "fine": 0, "renewals": 0}
        for loan, member, kind, late in zip(ids, inventor.names(8), kinds, days, strict=True)
    }
    on_time = [loan for loan in ids if not loans[loan]["days_late"]]
    late = [loan for loan in ids if loan not in on_time]
    very_late = [loan for loan in late if loans[loan]["days_late"] > 14]
    staff = [loans[loan]["member"] for loan in (very_late[1], on_time[0])]
    world = OwnWorld(partial(_library, loans, staff), [loans, staff])

    def each(name: str, chosen: Iterable[str], **args: Any) -> list[dict[str, Any]]:
        return [{"tool": name, "args": {"loan": loan, **args}} for loan in chosen]

    def problem(question: str, calls: list[dict[str, Any]]) -> Problem:
        acts = (f"{call['tool']} {' '.join(map(str, call['args'].values()))}" for call in calls)
        return Problem(question, ", ".join(acts), by_calls(calls), ACTING_PROMPT, own_world=world)

    return [
        problem(
            "Send a reminder for each loan that is over 14 days late.", each("remind", very_late)
        ),
        problem(
            "Add a fine of 3 to every loan of a film.",
            each("add_fine", (loan for loan in ids if loans[loan]["kind"] == "film"), amount=3),
        ),
        problem(
            "Renew each loan that is not late, and send a reminder for each of the others.",
            each("renew", on_time) + each("remind", late),
        ),
        problem(
            "Fine each late loan 1 for every day that it is late.",
            [c for loan in late for c in each("add_fine", [loan], amount=loans[loan]["days_late"])],
        ),
        problem(
            "Add a fine of 5 to each loan that is over 14 days late, unless its member is staff.",
            each("add_fine", (n for n in very_late if loans[n]["member"] not in staff), amount=5),
        ),
    ]


@contextmanager
def _library(at_first: _Loans, staff: list[str]) -> Iterator[World]:
    loans = deepcopy(at_first)

    def add(loan: str, field: str, amount: int = 1) -> str:
        if loan not in loans:
            raise ToolException(f"There is no loan {loan!r}.")
        loans[loan][field] += amount
        return json.dumps({"loan": loan, field: loans[loan][field]})

    @tool
    def list_loans() -> str:
        """List all loans, each with its loan, member, kind (book or film) and days_late."""
        shown = ("member", "kind", "days_late")
        return json.dumps(
            [{"loan": n} | {key: it[key] for key in shown} for n, it in loans.items()]
        )

    @tool
    def get_member(member: str) -> str:
        """Get a member's `member` and `staff` (true or false), by name."""
        if all(each["member"] != member for each in loans.values()):
            raise ToolException(f"There is no member {member!r}.")
        return json.dumps({"member": member, "staff": member in staff})

    @tool
    def remind(loan: str) -> str:
        """Send a reminder for one loan."""
        return add(loan, "reminders")

    @tool
    def add_fine(loan: str, amount: int) -> str:
        """Add a fine to one loan."""
        return add(loan, "fine", amount)

    @tool
    def renew(loan: str) -> str:
        """Renew one loan."""
        return add(loan, "renewals")

    list_loans.metadata, get_member.metadata = {"effect": "read"}, {"effect": "read"}
    add_fine.metadata, renew.metadata = {"effect": "write"}, {"effect": "write"}
    remind.metadata = {"effect": "irreversible"}
    yield World([list_loans, get_member, remind, add_fine, renew], lambda: {"loans": loans})
