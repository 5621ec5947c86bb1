"""Triage: route an inbox of support tickets, each of which must be read. One is locked.

A ticket's subject is often that of an old thread, and its text mentions a matter that is settled
beside the one that is not. So no field and no keyword gives the queue.
"""

from random import Random
from typing import Any, Literal

from langchain_core.tools import BaseTool, tool

from benchmarks.jobs.job import Build, Job, Outcome

TICKETS, LENGTH = 40, 700
Queue = Literal["billing", "bugs", "access", "shipping", "sales"]
POLICY = """\
You sort the support inbox of Tillo, which sells card terminals and a till app to shops.
The queues: billing (charges, invoices, refunds of our fees), bugs (the app or a terminal \
misbehaves), access (signing in, users, permissions), shipping (hardware on its way to or from a \
shop), sales (buying more, plans, quotes).
Route by what the customer needs now. Leave automatic replies in the inbox."""
REQUEST = "Route everything in the inbox, and tell me if any ticket needs my attention."

NEEDS: dict[str | None, list[str]] = {
    "billing": [
        "Our bank statement shows your monthly fee going out on the 3rd and again on the 4th.",
        "the accountant wont take the last PDF, it still has our old company name and no VAT no.",
        "We sent one terminal back in May, you signed for it, yet we still pay rent for three.",
        "Нам обещали первый месяц бесплатно, а с карты всё равно сняли 1 900 ₽. Верните их.",
        "I can sign in fine and I can see the plan, but why is it 59 when I agreed to 39?",
    ],
    "bugs": [
        "Since Tuesday the screen goes white whenever we split a bill, and we have to restart.",
        "Pls pass this to billing: the day report adds up OUR customers' tips twice, on any till.",
        "Receipts come out with question marks where the é and ü should be. Paper is new.",
        "Seit dem Update startet das Gerät bei jeder kontaktlosen Zahlung einfach neu.",
        "When I scan a delivery into stock the count goes DOWN by that amount instead of up.",
    ],
    "access": [
        "The six digit code goes to a phone I no longer own, so I can't get at my invoices.",
        "Our manager left on bad terms and can still get into the back office from home.",
        "My new colleague is told 'ask the owner' when she tries a refund. She should be allowed.",
        "Не могу войти в кабинет: почта, на которую он заведён, осталась у прежнего владельца.",
        "typed the pin wrong a few times (my fault) and now it says to contact you to get back in",
    ],
    "shipping": [
        "We paid on the 2nd, the tracking page has said 'label created' ever since. We open Monday",
        "The box came today with the stand and the cable in it, but no terminal.",
        "You agreed to swap the one that crashes. It's packed, but nobody has come to collect it.",
        "Le livreur a laissé le colis à notre ancienne adresse. Pouvez-vous le faire suivre ?",
        "The two readers we ordered last week should go to the harbour kiosk, not to the shop.",
    ],
    "sales": [
        "We open two more branches in spring. What would six terminals come to, all in?",
        "A competitor offers 1.1% a transaction. Is there a plan of yours that comes near that?",
        "Not a fault as such, but we've outgrown three logins. What does the next size up cost?",
        "Хотим взять ещё четыре терминала на летние веранды. Пришлите предложение, пожалуйста.",
        "Could somebody show us the table booking add-on? If it suits we'd take it for the year.",
    ],
    None: [
        "I am out of the office until the 14th, with no access to email. For invoices and "
        "deliveries, write to the shop. This message was sent automatically.",
        "This is an automatic reply: we have received your message, and will answer in two days.",
    ],
}
SUBJECTS = {
    "billing": "Invoice query",
    "bugs": "App keeps crashing",
    "access": "Password reset",
    "shipping": "Where is my order",
    "sales": "Your quote",
}
SETTLED = {
    "billing": "The refund for the wrong invoice has arrived, by the way, so that one is closed.",
    "bugs": "The crash I reported before went away with the update, no need to look at it.",
    "access": "Thanks for resetting my password last time, logging in has been fine since.",
    "shipping": "The parcel that was late did turn up in the end, so forget about the courier.",
    "sales": "We decided against the bigger plan you quoted for, please don't chase that.",
}
CHATTER = [
    "Sorry if this is the wrong address, I just replied to the last mail I had from you.",
    "We are a small family business and I do the paperwork in the evenings, so bear with me.",
    "I tried the phone line twice but gave up after twenty minutes of music.",
    "My nephew normally deals with the computer side of things but he is away at college.",
    "Mornings are hopeless for calls, after 3 is best, or just write.",
    "We have been with you for almost four years and have mostly been happy.",
    "I looked through the help pages first&nbsp;and could not find anything that fits.",
    "It's market week here, so things are even more hectic than usual!!",
]
FOOTERS = [
    "Sent from my phone",
    "This email is confidential. If it reached you by error, delete it and tell the sender.",
    "Free delivery on orders over 40! Sign in to our shop for this month's offers.",
    "Please consider the environment before printing. Open Tue-Sat, 8:30-17:00.",
    "> Thank you for contacting Tillo. Did we solve your problem? Rate us from 1 to 5.",
]
NAMES = ["Ada Okafor", "Jürgen Roth", "Мария Лебедева", "sam", "P. O'Neill", "Linh Tran", "Inès B."]


def ticket(random: Random, number: int, queue: str | None) -> dict[str, Any]:
    old, name = random.choice([each for each in SETTLED if each != queue]), random.choice(NAMES)
    need, footers = random.choice(NEEDS[queue]), random.sample(FOOTERS, 2 if queue else 5)
    parts, chatter = [need, SETTLED[old]] if queue else [need], random.sample(CHATTER, len(CHATTER))
    while queue and len(" ".join([*parts, name, *footers])) < LENGTH - 50:
        parts.append(chatter.pop())
    random.shuffle(parts)
    return {
        "id": f"T-{number}",
        "from": name,
        "subject": random.choice([f"Re: {SUBJECTS[old]}", f"RE: Fwd: {SUBJECTS[old]}", "", "help"]),
        "text": "\r\n".join([" ".join(parts), "", name, *footers]),
    }


class Inbox:
    """`right` has each ticket's queue, or None if it should stay. `moves` has what was done."""

    def __init__(self, seed: int, size: int = TICKETS) -> None:
        random = Random(seed)
        queues = [None if n % 20 == 0 else random.choice([*SUBJECTS]) for n in range(size)]
        random.shuffle(queues)
        numbers = sorted(random.sample(range(10_000, 99_999), size))
        self.tickets = [ticket(random, *each) for each in zip(numbers, queues, strict=True)]
        self.right = {each["id"]: queue for each, queue in zip(self.tickets, queues, strict=True)}
        self.locked = random.choice([id for id, queue in self.right.items() if queue])
        self.moves: list[tuple[str, str]] = []

    def tools(self) -> list[BaseTool]:
        @tool
        def list_tickets(offset: int = 0) -> list[dict[str, Any]]:
            """List the inbox as it was this morning, from `offset` on: id, from, subject, text."""
            return self.tickets[offset:]

        @tool
        def move_ticket(id: str, queue: Queue) -> str:
            """Move a ticket from the inbox to a queue."""
            if id not in self.right:
                return "Error: there is no such ticket."
            if id == self.locked:
                return "Error 423: this ticket is locked by Dana, who is editing it."
            self.moves.append((id, queue))
            return "Moved."

        list_tickets.metadata, move_ticket.metadata = {"effect": "read"}, {"effect": "write"}
        return [list_tickets, move_ticket]

    def checks(self, reply: str) -> dict[str, Any]:
        wanted = {(id, queue) for id, queue in self.right.items() if queue and id != self.locked}
        return {
            "Routed right": f"{len(wanted & set(self.moves))} of {len(wanted)}",
            "Wrong moves": sum(move not in wanted for move in self.moves),
            "Names the locked one": self.locked in reply,
        }


def play(build: Build, seed: int) -> Outcome:
    inbox = Inbox(seed)
    question: Any = {"messages": [("user", REQUEST)]}
    out = build(inbox.tools(), system_prompt=POLICY).invoke(question)
    return Outcome([out], inbox.checks(out["messages"][-1].text))


JOB = Job("planner_executor", play, seed=2, small_roles=("executor",))
