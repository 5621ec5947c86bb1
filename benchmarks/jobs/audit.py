"""Audit: three hops over 40 documents, with a sum and a span of days; then a follow-up.

An incident report names a machine, the asset register its contract, and the contract a supplier.
Four sites have the same ten papers, so every search also finds another site's. Dates and amounts
are written in several ways, a rate has been amended, and an email has an estimate and a promised
date that did not come true.
"""

from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from random import Random
from typing import Any

from langgraph.checkpoint.memory import InMemorySaver

from archetypes.parts.evidence.figures import Figures, stated_in
from benchmarks.jobs.job import Build, Job, Outcome
from shared_tools.calculator import calculator
from shared_tools.documents import document_tools

SITES = ("Harwick", "Osterby", "Lunden Quay", "Marlpit", "Tessin Road", "Velde", "Corran")
SUPPLIERS = ("Norda Kälte", "Nordal Service", "Brun & Söhne", "Brunner Technik", "Termoservis")
MACHINES = ("chiller", "air compressor", "goods lift", "steam boiler", "standby generator")
DATE_FORMS = ("%Y-%m-%d", "%d %B %Y", "%b %d, %Y", "%d.%m.%Y", "%d-%b-%Y")
PROMPT = "You help the internal audit team with the company's maintenance records."
QUESTION = (
    "The {machine} at {site} broke down in 2024. Who was under contract to maintain it, what were "
    "we billed for that repair in all (net of credit notes, before VAT), and for how many days was "
    "it out of service?"
)
FOLLOW_UP = "What penalty can we claim for the delay, and what is the last day to claim it?"

PAPERS = {
    "incidents/{incident}.txt": """Incident report {incident}, {site} depot
Reported by the shift lead. On {failed} at about 05:40 the {machine} (asset tag {tag}) tripped and
could not be restarted. It was taken out of service at once, and the maintenance contractor was
called the same morning. Nobody was hurt. The same unit had a minor alarm on {alarm}, which was
cleared with no stoppage. Work was moved to the neighbouring hall meanwhile, and the insurer has
been told as a precaution. For the contractor and its terms, see the asset register.""",
    "register/{tag}.md": """Asset register: {tag}
| Field | Value |
|---|---|
| Installed | {installed} |
| Book value | {book_value} |
| Maintenance contract, to 2022 | {old_contract} (expired, not renewed) |
| Maintenance contract, from 2023 | {contract} |
| Inspection | every 12 months |
Tags were reissued in the 2021 stocktake, so older papers may use another number.""",
    "contracts/{contract}.txt": """Maintenance agreement {contract}
1. Parties. This agreement is between the Company and {supplier} GmbH ("the Contractor").
2. Scope. The Contractor inspects and repairs the assets that the register lists under this
agreement. Inspections are covered by a yearly fee of {fee}. Repairs are billed by work order.
3. Access. The Contractor's staff sign in at the gate and follow the site's safety rules.
4. Repair time. A failed asset must be back in service within {allowed} calendar days of
the failure.
5. Penalty. For each further calendar day the Contractor owes {old_rate}.
6. Claims. A penalty lapses unless it is claimed in writing within {window} calendar days after the
asset's return to service.
7. Payment. Invoices are due in 30 days. Disputed items may be withheld until they are settled.
8. Term. The agreement runs for four years from 2023, and may be changed only by a
signed amendment.""",
    "contracts/{contract} amendment (signed).txt": """Amendment no. 1 to {contract}
Signed on {amended}, with effect from that day. After the yearly review, the parties agree that the
daily amount in clause 5 is raised from {old_rate} to {rate}. The Company had also asked for a
shorter repair time; that was not agreed. All other clauses stay as they are.""",
    "work-orders/{order}.txt": """Completion certificate, work order {order}
Asset {tag}. Cause: bearing failure, with damage to the drive. Parts arrived on {parts}. A first
test run on {promised} failed. After further work the unit passed, and was returned to service on
{repaired}. Billed on invoices {first} and {second}; accounts payable has queried the hours.
Signed for the site, and for the contractor.""",
    "payables/{first}.txt": """INVOICE {first}
{supplier} GmbH | Your order: {order} | Date: {parts}
Replacement drive, bearings and seals, with freight
Net {first_net} | VAT 19% {first_vat} | Total due {first_gross}
Payable in 30 days. Goods remain our property until paid for in full.""",
    "payables/scan_{scan}.txt": """{supplier} GmbH   Rechnung / Invoice   No. {second}
Ref. {order}      dated {repaired}
Labour on site, travel, test runs
Subtotal  {second_net}
MwSt / VAT  {second_vat}
TOTAL  {second_gross}
[stamp] RECEIVED - accounts payable""",
    "payables/{credit}.txt": """Credit note {credit}
{supplier} GmbH, {credited}. Against our invoice {second}: hours that were entered twice.
We credit {credit_net} net ({credit_gross} with VAT). Please set it
off against your next payment.""",
    "payables/{routine}.txt": """INVOICE {routine}
{supplier} GmbH | Agreement {contract} | Date: {alarm}
Yearly inspection fee, {site} depot, including asset {tag}
Net {fee}, plus VAT. Payable in 30 days.""",
    "mail/RE RE {site} {machine}.txt": """Subject: RE: RE: {site} {machine} still down??
Hi all, just off the phone with their dispatcher. They now say it will be running by {promised},
and reckon on about {estimate} all in, but don't hold me to that. Wasn't this {old_supplier} before?
> Any news? Production is asking every day. I think the contract has some kind of penalty,
> {old_rate} a day or so, can someone in purchasing check
Sent from my phone""",
}


@dataclass(frozen=True)
class Case:
    """One site's papers, and the right answers to the question and to the follow-up."""

    question: str
    papers: dict[str, str]
    supplier: str
    figures: tuple[list[Decimal | int], list[Decimal | date]]


def make_case(random: Random, site: str, supplier: str, old_supplier: str) -> Case:
    def cents(low: int, high: int) -> Decimal:
        return Decimal(random.randrange(low * 100, high * 100)) / 100

    failed = date(2024, 1, 20) + timedelta(random.randrange(240))
    days, allowed = random.randrange(33, 75), random.choice([7, 10, 14])
    rate, window = Decimal(random.randrange(185, 400, 5)), random.choice([45, 75, 120])
    nets = {"first": cents(8000, 30000), "second": cents(3000, 9000), "credit": cents(300, 1500)}
    total = nets["first"] + nets["second"] - nets["credit"]
    prefixes = {"incident": "IR", "tag": "A", "order": "WO", "credit": "CN", "scan": "S"}
    prefixes |= {"contract": "MA", "old_contract": "MA"}
    prefixes |= dict.fromkeys(["first", "second", "routine"], "R")
    fields: dict[str, Any] = {
        k: f"{v}-{random.randrange(10000, 99999)}" for k, v in prefixes.items()
    }
    fields |= {"site": site, "supplier": supplier, "old_supplier": old_supplier}
    fields |= {"machine": random.choice(MACHINES), "allowed": allowed, "window": window}
    fields |= {"rate": rate, "old_rate": rate - 60, "estimate": round(total, -3) - 2000}
    fields |= {"fee": cents(2000, 5000), "book_value": cents(40000, 90000)}
    for name, net in nets.items():
        vat = round(net * Decimal("0.19"), 2)
        fields |= {f"{name}_net": net, f"{name}_vat": vat, f"{name}_gross": net + vat}
    after = {"failed": 0, "alarm": -17, "amended": -270, "installed": -3000, "parts": days // 2}
    after |= {"promised": days - 9, "repaired": days, "credited": days + 20}
    fields |= {name: failed + timedelta(offset) for name, offset in after.items()}

    papers = {}
    for name, text in PAPERS.items():
        style = random.choice(DATE_FORMS), random.randrange(3)
        written = {key: _written(value, *style) for key, value in fields.items()}
        papers[name.format(**fields)] = text.format(**written)
    claim: list[Decimal | date] = [(days - allowed) * rate, failed + timedelta(days + window)]
    return Case(QUESTION.format(**fields), papers, supplier, ([total, days], claim))


def _written(value: Any, date_form: str, money_form: int) -> str:
    if isinstance(value, date):
        return value.strftime(date_form)
    if not isinstance(value, Decimal):
        return str(value)
    plain = f"{value:,.2f}"
    return (f"EUR {plain}", f"€{plain}", f"{plain.translate({44: '.', 46: ','})} €")[money_form]


def play(build: Build, seed: int) -> Outcome:
    random = Random(seed)
    *suppliers, former = random.sample(SUPPLIERS, 5)
    sites = zip(random.sample(SITES, 4), suppliers, strict=True)
    cases = [make_case(random, site, supplier, former) for site, supplier in sites]
    papers = dict(sorted(paper for case in cases for paper in case.papers.items()))
    documents = document_tools(
        {"id": name, "title": text.partition("\n")[0], "text": text.partition("\n")[2]}
        for name, text in papers.items()
    )
    agent = build([*documents, calculator], system_prompt=PROMPT, checkpointer=InMemorySaver())
    thread: Any = {"configurable": {"thread_id": "audit"}}
    turns = [agent.invoke({"messages": [said]}, thread) for said in (cases[0].question, FOLLOW_UP)]
    return Outcome(turns, score(cases[0], turns))


def score(case: Case, turns: list[dict[str, Any]]) -> dict[str, Any]:
    answers = [turn["messages"][-1].text for turn in turns]
    right = [case.supplier in answers[0]]
    for answer, figures in zip(answers, case.figures, strict=True):
        right += [not Figures(answer).lacking(stated_in(str(figure))) for figure in figures]
    links = {link["id"]: link for turn in turns for link in turn.get("chain", [])}
    facts = [link for link in links.values() if link["answer"] is not None]
    checked = sum(fact["support"] in ("quoted", "derived") for fact in facts)
    return {
        "Right": f"{sum(right)} of {len(right)}",
        "Facts checked": f"{checked} of {len(facts)}" if links else "no chain",
        "Tool calls": sum(turn["usage"]["tool_calls"] for turn in turns),
    }


JOB = Job("self_ask", play, seed=3)
