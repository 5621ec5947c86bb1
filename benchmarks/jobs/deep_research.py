"""A report's cost, and its false citations, against ReAct: python -m benchmarks.jobs.deep_research

The job is a report on four invented towns, from a search and two pages for each. Replies are
scripted, so this says nothing of a model's skill. Both agents write the same report, with the same
false citations planted in it. The critic passes it, so only what code catches is counted.
"""

import json
import random
from collections.abc import Callable
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolCall
from langchain_core.messages.utils import count_tokens_approximately
from langchain_core.outputs import ChatResult
from langchain_core.tools import tool

from archetypes import deep_research, react
from archetypes.models import ScriptedModel

QUESTION: Any = {"messages": [("user", "Report on the people and trade of the four towns.")]}
FOUNDERS = {"Velm": "Belsun", "Orsk": "Tamfix", "Dunne": "Melmir", "Karsa": "Dalnor"}
FILLER = "The council met again that season, and its minutes record nothing of note. " * 50
_random = random.Random(0)
PEOPLE, SHIPS, INVENTED = (
    {town: _random.randrange(*span) for town in FOUNDERS}
    for span in ((10_000, 90_000), (100, 900), (100, 900))
)


def url(town: str, page: str) -> str:
    return f"https://atlas.example/{town}/{page}"


def facts(town: str) -> dict[str, list[str]]:
    return {
        url(town, "people"): [
            f"{town} has {PEOPLE[town]} people.",
            f"{FOUNDERS[town]} founded it.",
        ],
        url(town, "trade"): [f"{town} has {SHIPS[town]} ships.", "Its port stays open in winter."],
    }


def claims(town: str) -> dict[str, str]:
    """Only the first two kinds are true."""
    people, trade, total = url(town, "people"), url(town, "trade"), PEOPLE[town] / SHIPS[town]
    formula = f"[derived: {PEOPLE[town]} / {SHIPS[town]}]"
    return {
        "true": f"{town} is home to {PEOPLE[town]:,} [{people}]",
        "true, derived": f"{town} has {total:.1f} people a ship {formula}[{people}][{trade}]",
        "a page never read": f"{town} has a famous school [{url(town, 'schools')}]",
        "an invented figure": f"{town} has {INVENTED[town]} mills [{trade}]",
        "a figure from another page": f"{town} keeps {SHIPS[town]} ships [{people}]",
        "a name from another page": f"{town} was founded by {FOUNDERS[town]} [{trade}]",
        "an invented quotation": f'{town} is "the finest harbour on this coast" [{trade}]',
        "a page misread": f"The port of {town} shuts in winter [{trade}]",
    }


REPORT = "# Four towns\n\n" + "\n\n".join(
    "\n".join([f"## {town}\n", *(f"- {claim}" for claim in claims(town).values())])
    for town in FOUNDERS
)


@tool
def search_web(query: str) -> str:
    """Search the web."""
    return "\n\n".join(f"[{address}] {query}: {FILLER[:300]}" for address in facts(query))


@tool
def read_page(url: str) -> str:
    """Read the whole text of a web page."""
    town = url.split("/")[-2]
    return f"[{url}] {town}:\n{FILLER}\n{' '.join(facts(town)[url])}\n{FILLER}"


search_web.metadata = read_page.metadata = {"effect": "read"}


class CountingModel(ScriptedModel):
    """Counts each request with its tools and its reply's schema, and each reply."""

    tokens: list[int] = []

    def _generate(self, messages: list[BaseMessage], *args: Any, **sent: Any) -> ChatResult:
        result = super()._generate(messages, *args, **sent)
        schemas = [json.dumps(sent[key]) for key in ("tools", "response_format") if sent.get(key)]
        reply = result.generations[0].message
        self.tokens.append(count_tokens_approximately([*messages, *schemas, reply]))
        return result


def search(town: str) -> dict[str, Any]:
    return {"tool": "search_web", "args": {"query": town}}


def reads(town: str) -> list[dict[str, Any]]:
    return [{"tool": "read_page", "args": {"url": address}} for address in facts(town)]


def react_replies(is_parallel: bool) -> list[Any]:
    rounds = [[*map(search, FOUNDERS)], [each for town in FOUNDERS for each in reads(town)]]
    groups = rounds if is_parallel else [[each] for calls in rounds for each in calls]
    calls = (
        [ToolCall(name=c["tool"], args=c["args"], id=f"call_{n}_{m}") for m, c in enumerate(group)]
        for n, group in enumerate(groups)
    )
    return [*(AIMessage("", tool_calls=group) for group in calls), REPORT]


def researcher(messages: list[BaseMessage]) -> dict[str, Any]:
    results = [message.text for message in messages if message.type == "tool"]
    town = results[0].split("/")[3]
    if len(results) == 1:
        return {"relevant": [], "next": {"hypothesis": "See the pages.", "queries": reads(town)}}
    quotes = [{"source": at, "quote": fact} for at, page in facts(town).items() for fact in page]
    return {"relevant": quotes, "next": {"answer": "Found."}}


def research_replies() -> list[Any]:
    return [
        {"subtopics": [{"title": town, "queries": [search(town)]} for town in FOUNDERS]},
        *[researcher] * (2 * len(FOUNDERS)),
        {"subtopics": []},
        {"report": REPORT, "answer": "The report covers all four towns."},
        {"ok": True, "why": "Supported."},
    ]


def run(build: Callable[..., Any], replies: list[Any]) -> tuple[list[int], dict[str, int]]:
    """The tokens of each call, and how many claims of each kind stand as cited and unmarked."""
    model = CountingModel(replies=replies)
    out = build(model, [search_web, read_page]).invoke(QUESTION)
    assert (out["status"], out["usage"]["tool_calls"]) == ("answered", 3 * len(FOUNDERS))
    lines = (out.get("report") or out["messages"][-1].text).splitlines()
    kinds = [kind for town in FOUNDERS for kind in claims(town)]
    standing = dict.fromkeys(kinds, 0)
    for kind, line in zip(kinds, (each for each in lines if each.startswith("- ")), strict=True):
        standing[kind] += line.endswith("]") and "unverified" not in line
    return model.tokens, standing


def main() -> None:
    runs = {
        "react, one call at a time": run(react.build, react_replies(False)),
        "react, parallel calls": run(react.build, react_replies(True)),
        "deep_research": run(deep_research.build, research_replies()),
    }
    print("| Agent | Model calls | Tokens | Largest call |\n|---|---|---|---|")
    for name, (tokens, _) in runs.items():
        print(f"| {name} | {len(tokens)} | {sum(tokens):,} | {max(tokens):,} |")
    print(
        f"\n| Claims that stay cited, of {len(FOUNDERS)} | react | deep_research |\n|---|---|---|"
    )
    (_, by_react), _, (_, by_research) = runs.values()
    for kind in by_react:
        print(f"| {kind} | {by_react[kind]} | {by_research[kind]} |")


if __name__ == "__main__":
    main()
