"""The report job's folder: ten documents on each of six invented carriers, made from a seed.

Each planted figure stands once, in the middle of routine text that has figures and keywords of its
own. Some are contradicted or superseded by another document.
"""

import re
from collections.abc import Iterator
from random import Random
from typing import NamedTuple

NAMES = "Norvik Kestrel Almora Brandt Polaris Tessin Corvane Oderhaus Lumen Varga Halden Ostrava"
TRADES = ("Cold Chain", "Logistics", "Frigo", "Freight", "Coolstore", "Transport")
SECTIONS = {
    "annual report": "Chair's statement, Operations, People, Financial review, Risks, Outlook",
    "rate card": "General, Handling, Warehousing, Surcharges, Payment",
    "master agreement": "Services, Charges, Claims, Term, Data, Disputes",
    "amendment": "Background, Changes, General",
    "audit": "Scope, Method, Hygiene, Findings, Actions",
    "site visit": "Access, Yard, Building, Staff, Follow-up",
    "brochure": "",
    "letter": "",
    "review meeting": "Attendance, Service, Invoices, Other business",
    "trade press": "",
}
ROUTINE = """\
The {team} team closed {n} open actions at {town} in {month}, and carried {m} forward
Delivery slots at {town} are booked {m} days ahead, and a missed slot is rebooked by the {team} desk
Damaged pallets are photographed on arrival; {n} were set aside at {town} during {month}
Notice of planned maintenance at {town} is posted {m} days before work starts
A waiting charge of EUR {m}.50 applies to each started hour at the {town} gate
Storage of empty packaging at {town} is limited to {m} days, after which it is recycled
The {team} manager reported that {share}% of drivers had finished the refresher course by {month}
Freezer suits and gloves were replaced for {n} staff, after comments from the {team} shift
Revenue from pallet repair is booked under other income, and was not material in {month}
Liability for customs paperwork stays with the shipper, as the {team} team confirmed in {month}
Of the temperature probes at {town}, {share}% were calibrated on time
Price enquiries for ad hoc loads go to the {team} desk, which answers within {m} hours
Charging capacity for electric trucks at {town} is under review, with a decision due in {month}
No change was proposed to the {team} rota, although overtime at {town} rose by {m} hours a week
Invoices queried in {month} were mostly for {town}, where {n} delivery notes had no signature
The contract for pest control at {town} was renewed in {month} on the same terms"""
WORDS = {
    "team": "transport planning quality finance night dispatch",
    "town": "Venlo Poznan Lille Graz Malmo Brno Ghent Kassel",
    "month": "January February March April June July September October November",
}


class Fact(NamedTuple):
    carrier: str
    topic: str
    figure: str  # as its document writes it
    file: str
    scale: int = 1  # which a table's heading gives


def folder(seed: int) -> tuple[dict[str, str], list[Fact]]:
    """Each file's text by its name, and what is planted in them."""
    random, files, facts = Random(f"report {seed}"), {}, []
    for place, name in enumerate(random.sample(NAMES.split(), len(TRADES))):
        planted: dict[str, list[tuple[str, str]]] = {kind: [] for kind in SECTIONS}
        paths = {kind: _path(name, kind, random) for kind in SECTIONS}
        for topic, kind, section, text, figure, *scale in _plants(place, random):
            planted[kind].append((section, text.format(figure)))
            facts.append(Fact(name, topic, figure, paths[kind], *scale))
        for kind, path in paths.items():
            files[path] = _document(f"{name} {TRADES[place]}", kind, planted[kind], random)
    return files, facts


def _plants(place: int, random: Random) -> Iterator[tuple]:
    """A fact's topic, document, section, wording and figure. Each conflict is in three carriers."""
    pick, number = random.choice, random.randrange
    unit, scale = pick([("EUR millions", 10**6), ("EUR millions", 10**6), ("EUR thousands", 1000)])
    revenue = number(40_000_000, 400_000_000)

    def cell(share: float) -> str:
        return f"{revenue * share / scale:,.{int(scale > 1000)}f}"

    line = pick(["Revenue", "Turnover", "Net sales"])
    table = (
        f"Key figures for the group, in {unit} unless stated.\n\n| | 2024 | 2025 |\n|---|---|---|\n"
        f"| Order book | {cell(0.31)} | {cell(0.37)} |\n| {line} | {cell(0.91)} | {{}} |\n"
        f"| Operating profit | {cell(0.052)} | {cell(0.047)} |"
    )
    yield "revenue", "annual report", "Financial review", table, cell(1), scale

    cents = number(3100, 4400) // 10 * 10 + number(1, 10)
    table = (
        "Valid from 1 January 2025. EUR per pallet and month.\n\n| Zone | Rate |\n|---|---|\n"
        f"| Ambient | {cents // 3 / 100:.2f} |\n| Chilled | {cents * 2 // 3 / 100:.2f} |\n"
        f"| {pick(['Frozen', 'Deep-frozen (-25 C)'])} | {{}} |"
    )
    yield "price", "rate card", "Warehousing", table, f"{cents / 100:.2f}"
    if place % 2:
        wordings = [
            "Energy costs oblige us to raise the frozen rate to EUR {} a pallet from 1 March 2026.",
            "From 1 February 2026 we will bill EUR {} a month for each pallet kept below -18 C.",
        ]
        yield "price", "letter", "", pick(wordings), f"{(cents + 10 * number(20, 60)) / 100:.2f}"

    days = 45 + 15 * number(6)
    wordings = [
        "Either party may terminate this agreement on {} days' written notice.",
        "The customer may end the services at will by writing to the carrier {} days ahead.",
    ]
    yield "notice", "master agreement", "Term", pick(wordings), str(days)
    if place < 3:
        wording = (
            "With effect from 1 January 2026, the period in the clause headed Term is {} days."
        )
        yield "notice", "amendment", "Changes", wording, str(days + pick([90, 105]))

    wordings = [
        "The carrier's total liability in any year is limited to EUR {}.",
        "Compensation for lost or spoiled goods shall not exceed EUR {} in a contract year.",
    ]
    yield "cap", "master agreement", "Claims", pick(wordings), f"{number(150, 990) * 5000:,}"

    wordings = [
        "Of the consignments that we sampled, {}% arrived within the agreed window.",
        "We measured on-time delivery at {}% over the twelve months.",
    ]
    yield "on time", "audit", "Findings", pick(wordings), f"{number(88, 97)}.{number(1, 10)}"
    if place in (0, 3, 4):
        wording = "Customers love us: {}% of our deliveries are on time."
        yield "on time", "brochure", "", wording, f"99.{number(1, 10)}"

    wordings = [
        "The freezer hall is racked for {} pallets.",
        "We counted {} pallet positions in the chambers that are held at -25 C.",
    ]
    yield "capacity", "site visit", "Building", pick(wordings), f"{number(410, 2900) * 10:,}"


def _path(name: str, kind: str, random: Random) -> str:
    stem = random.choice(
        [f"{name.lower()}/{kind}", f"inbox/{name} {kind} final", f"{kind}s/{name}"]
    )
    return stem + (".md" if SECTIONS[kind] else ".txt")


def _document(carrier: str, kind: str, planted: list[tuple[str, str]], random: Random) -> str:
    sections = SECTIONS[kind].split(", ")
    parts = [f"# {carrier}: {kind}" if SECTIONS[kind] else f"{carrier.upper()}, {kind}"]
    for section in sections:
        paragraphs = [_routine(random) for _ in range(24 // len(sections))]
        for text in (text for where, text in planted if where == section):
            at = random.randrange(len(paragraphs))
            paragraphs[at] += f"\n\n{text}" if "|" in text else f" {text}"
        parts += [f"## {section}"] * bool(section) + paragraphs
    return "\n\n".join(parts) + "\n"


def _routine(random: Random) -> str:
    def word(found: re.Match[str]) -> str:
        if found[1] in WORDS:
            return random.choice(WORDS[found[1]].split())
        return str(random.randrange(*{"n": (11, 40), "m": (2, 15), "share": (60, 86)}[found[1]]))

    sentences = random.sample(ROUTINE.split("\n"), random.randrange(3, 7))
    return " ".join(re.sub(r"\{(\w+)\}", word, sentence) + "." for sentence in sentences)
