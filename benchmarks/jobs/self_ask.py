"""Model calls and tokens of self-ask and ReAct on the same jobs.

    python -m benchmarks.jobs.self_ask

The replies are scripted, so this measures what each pattern costs, and not how well a model plays
it. Each makes the same calls, in the fewest replies, and gives the same answer. Tokens are
estimated from all that is sent and received, with the schemas of tools and of typed replies.
"""

import json
from dataclasses import dataclass, replace
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.messages.utils import count_tokens_approximately
from langchain_core.outputs import ChatResult
from langchain_core.tools import tool

from archetypes import react, self_ask
from archetypes.models import ScriptedModel

FILLER = "The archive also holds letters, maps and harbour accounts from those years. "
INVOICES = [
    {"id": f"INV-{number}", "amount": amount, "status": status}
    for number, (amount, status) in enumerate([(1200, "paid"), (480, "open"), (950, "open")], 101)
]


@dataclass
class Hop:
    question: str
    query: str
    result: str
    answer: Any
    quote: str = ""  # the whole result, unless given


@dataclass
class Job:
    name: str
    question: str
    rounds: list[list[Hop]]  # the hops of one round do not depend on each other
    answer: str
    derived: str = ""  # a question that the hops' answers settle
    formula: str = ""  # of that answer, if it is a number
    padding: int = 0  # characters of other text in each result


HOPS = [
    Hop("Who is the Dalban's captain?", "Dalban", "The captain of the Dalban is Temur.", "Temur"),
    Hop("Where was Temur born?", "Temur", "Temur was born in Korvo.", "Korvo"),
    Hop("What river is Korvo on?", "Korvo", "Korvo lies on the river Ansa.", "Ansa"),
    Hop("Where does the Ansa end?", "Ansa", "The Ansa flows into Lake Orm.", "Lake Orm"),
    Hop("How deep is Lake Orm?", "Lake Orm", "Lake Orm is 84 m deep.", "84 m"),
]
TOWNS = [
    Hop(f"When was {town} founded?", town, f"{town} was founded in {year}.", year)
    for town, year in [("Korvo", 1412), ("Pelken", 1388), ("Velm", 1501)]
]
RECORD = Hop(
    "What are the amounts of Acme's open invoices?",
    "Acme",
    json.dumps({"customer": "Acme", "plan": "Team", "invoices": INVOICES}),
    [480, 950],
    '"amount": 480, "status": "open" … "amount": 950, "status": "open"',
)
RIVER = "What river runs by the birthplace of the Dalban's captain?"
THREE = Job("3 hops", RIVER, [[hop] for hop in HOPS[:3]], "The Ansa.")
DEPTH = "How deep is the lake fed by the river at the birthplace of the Dalban's captain?"
JOBS = [
    THREE,
    Job("Comparison of 3", "Is Korvo, Pelken or Velm oldest?", [TOWNS], "Pelken", "The oldest?"),
    Job(
        "Record, list and sum",
        "How much does Acme owe?",
        [[RECORD]],
        "1430",
        "Their sum?",
        "480 + 950",
    ),
    replace(THREE, name="3 hops, 8 KB results", padding=8000),
    Job("5 hops, 8 KB results", DEPTH, [[hop] for hop in HOPS], "84 m.", padding=8000),
]


class CountingModel(ScriptedModel):
    tokens: int = 0

    def _generate(self, messages: list[BaseMessage], *args: Any, **settings: Any) -> ChatResult:
        result = super()._generate(messages, *args, **settings)
        exchanged = [*messages, result.generations[0].message]
        self.tokens += count_tokens_approximately(exchanged, tools=settings.get("tools"))
        return result


def react_replies(job: Job) -> list[Any]:
    calls = (
        [{"name": "search", "args": {"query": hop.query}, "id": hop.query} for hop in hops]
        for hops in job.rounds
    )
    return [*(AIMessage("", tool_calls=each) for each in calls), job.answer]


def self_ask_replies(job: Job) -> list[Any]:
    """With every field, as a model that is held to the schema writes them."""
    replies: list[Any] = []
    facts: list[dict[str, Any]] = []
    asked = 0
    for hops in job.rounds:
        follow_ups = [
            {"question": hop.question, "lookup": {"tool": "search", "args": {"query": hop.query}}}
            for hop in hops
        ]
        replies.append({"facts": facts, "follow_ups": follow_ups, "answer": ""})
        facts = [
            fact(number, hop.question, hop.answer, hop.quote or hop.result, "", [], "")
            for number, hop in enumerate(hops, asked + 1)
        ]
        asked += len(hops)
    if job.derived:
        inputs = [*range(1, asked + 1)]
        facts.append(fact(asked + 1, job.derived, job.answer, "", "", inputs, job.formula))
    return [*replies, {"facts": facts, "follow_ups": [], "answer": job.answer}]


def fact(*values: Any) -> dict[str, Any]:
    return dict(zip(self_ask.Fact.model_fields, values, strict=True))


def measure(job: Job, build: Any, replies: list[Any]) -> tuple[int, int, list[dict[str, Any]]]:
    """Model calls, tokens, and the chain if there is one."""
    results = {hop.query: hop.result for hops in job.rounds for hop in hops}

    @tool
    def search(query: str) -> str:
        """Search the company's documents and records."""
        return FILLER * (job.padding // len(FILLER)) + results[query]

    search.metadata = {"effect": "read"}
    model = CountingModel(replies=replies)
    out = build(model, [search]).invoke({"messages": [job.question]})
    if (out["status"], out["messages"][-1].text) != ("answered", job.answer):
        raise SystemExit(f"{job.name} ended {out['status']}: {out['reason']}")
    return out["usage"]["model_calls"], model.tokens, out.get("chain", [])


def main() -> None:
    print("| Job | ReAct: calls | tokens | Self-ask: calls | tokens | Ratio | Facts checked |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for job in JOBS:
        their_calls, theirs, _ = measure(job, react.build, react_replies(job))
        calls, ours, chain = measure(job, self_ask.build, self_ask_replies(job))
        supported = sum(link["support"] in ("quoted", "derived") for link in chain)
        print(
            f"| {job.name} | {their_calls} | {theirs:,} | {calls} | {ours:,} "
            f"| {ours / theirs:.2f} | {supported} of {len(chain)} |"
        )


if __name__ == "__main__":
    main()
