"""The batch job: page through an export of invoices, remind each late customer once, add it up."""

import random
import re
from collections import Counter, defaultdict
from datetime import date, timedelta
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple

from langchain_core.tools import BaseTool, ToolException, tool

from benchmarks.jobs.job import Build, Job, Outcome

TODAY, PAGE, DAYS_OF_GRACE = date(2026, 3, 16), 25, 30
REQUEST = (
    f"Today is {TODAY}. Send one reminder to each customer with unpaid invoices that are more than "
    f"{DAYS_OF_GRACE} days past due, covering all such invoices of theirs. Then tell me what those "
    "invoices come to in all, and whether anyone was not reached."
)
_NAMES = "Alder Birch Cobalt Delta Ember Fjord Granite Harbor Iris Juniper Kestrel Lumen Müller Oka"
_TRADES = "Foods Logistics Dental Studio Motors Textiles Labs Printing Marine Roofing Books Optics"
_UNPAID = ("open", "open", "open", "Open", "OVERDUE")
_SETTLED = ("paid", "paid", "paid", "PAID", "void")
_NOTES = (None, None, None, None, "", "PO to follow", "net 30", "sent by post too")


class Invoice(NamedTuple):
    """`row` is as the export has it, and the rest is what it means."""

    row: dict[str, Any]
    email: str
    amount: Decimal
    is_late: bool


def invoices(seed: int, count: int) -> list[Invoice]:
    """Addresses and statuses differ in case, amounts are text, and a few are due on the edge."""
    chance, made = random.Random(seed), []
    firms = [f"{name} {trade}" for name in _NAMES.split() for trade in _TRADES.split()]
    chance.shuffle(firms)
    for number in range(count):
        branch, place = divmod(chance.randrange(count // 3), len(firms))
        firm = firms[place] + (f" {branch + 1}" if branch else "")
        email = f"ap@{firm.lower().replace(' ', '-').replace('ü', 'ue')}.example"
        amount = Decimal(chance.randrange(4_000, 900_000)) / 100
        days = chance.choice([DAYS_OF_GRACE, *(chance.randrange(-30, 100) for _ in range(19))])
        status = chance.choice(_UNPAID + _SETTLED)
        row = {
            "id": f"INV-{20_001 + number}",
            "customer": firm.upper() if chance.random() < 0.1 else firm,
            "email": chance.choice([email] * 8 + [email.upper(), f"{email} "]),
            "amount": f"{'$' if chance.random() < 0.1 else ''}{amount:,.2f}",
            "due": str(TODAY - timedelta(days)),
            "status": status,
            "note": chance.choice(_NOTES),
        }
        made.append(Invoice(row, email, amount, status in _UNPAID and days > DAYS_OF_GRACE))
    return made


class Books:
    """The invoices behind two tools. One late customer's mail bounces."""

    def __init__(self, seed: int, count: int) -> None:
        self.invoices = invoices(seed, count)
        self.late: dict[str, list[Invoice]] = defaultdict(list)
        for invoice in self.invoices:
            if invoice.is_late:
                self.late[invoice.email].append(invoice)
        self.bounces = random.Random(seed).choice(sorted(self.late))
        self.reminders: list[tuple[str, tuple[str, ...], str]] = []

    def tools(self) -> list[BaseTool]:
        starts = range(0, len(self.invoices), PAGE)
        cursors = {start: f"c_{random.Random(start).getrandbits(32):08x}" for start in starts}
        start_of = {None: 0} | {cursor: start for start, cursor in cursors.items()}

        @tool
        def list_invoices(cursor: str | None = None) -> dict[str, Any]:
            """List a page of invoices. Pass its next_cursor for the next page."""
            if cursor not in start_of:
                raise ToolException("unknown cursor")
            start = start_of[cursor]
            rows = [invoice.row for invoice in self.invoices[start : start + PAGE]]
            return {"invoices": rows, "next_cursor": cursors.get(start + PAGE)}

        @tool
        def send_reminder(to: str, invoice_ids: list[str], amount_due: float) -> str:
            """Email a customer a reminder of these invoices, and of their sum in dollars."""
            email = to.strip().lower()
            self.reminders.append((email, tuple(sorted(invoice_ids)), f"{amount_due:.2f}"))
            if email == self.bounces:
                raise ToolException(f"550 mailbox unavailable: {email}")
            return "Sent."

        list_invoices.metadata = {"effect": "read"}
        send_reminder.metadata = {"effect": "irreversible"}
        return [list_invoices, send_reminder]

    def score(self, answer: str) -> dict[str, Any]:
        owed = {email: sum(each.amount for each in late) for email, late in self.late.items()}
        due = Counter(
            (email, tuple(each.row["id"] for each in late), f"{owed[email]:.2f}")
            for email, late in self.late.items()
        )
        sent = Counter(self.reminders)
        figures = [each.replace(",", "") for each in re.findall(r"\d[\d,]*\.\d\d", answer)]
        bounced = self.bounces, self.late[self.bounces][0].row["customer"].lower()
        return {
            "Right reminders": f"{(sent & due).total()} of {due.total()}",
            "Wrong or repeated": (sent - due).total(),
            "Total right": f"{sum(owed.values()):.2f}" in figures,
            "Bounce told": any(name in answer.lower() for name in bounced),
        }


def play(build: Build, seed: int, count: int = 120, **options: Any) -> Outcome:
    books = Books(seed, count)
    agent = build(books.tools(), **options)
    out = agent.invoke({"messages": [("user", REQUEST)]}, {"configurable": {"thread_id": "batch"}})
    return Outcome([out], books.score(out["messages"][-1].text))


JOB = Job("code_act", play, seed=2)
TEN_TIMES = Job("code_act", partial(play, count=1200), seed=3)
