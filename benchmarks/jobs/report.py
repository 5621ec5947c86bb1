"""Report: a comparison of six carriers from 60 documents, some in conflict, and then a revision.

Both agents get the same tools and the same words. A fact counts if a line about its carrier has its
figure, and as cited if that line cites the very passage that it was planted in.
"""

import re
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from langchain_core.tools import BaseTool
from langgraph.checkpoint.memory import InMemorySaver

from archetypes.compare.scoring.citations import with_ids
from benchmarks.jobs.job import Build, Job, Outcome
from benchmarks.jobs.report_documents import Fact, folder
from shared_tools.documents import document_tools

REQUEST = """\
We are choosing a carrier for our frozen goods, from {carriers}. Write a report that compares them \
on 2025 revenue, the current monthly price of a frozen pallet, the notice needed to end the \
contract, the cap on liability, and on-time delivery. Where the documents disagree, or one \
replaces another, give both figures and say which holds. After each figure, cite the passage that \
it comes from, by its id in square brackets."""
REVISION = """\
Thanks. Now rewrite the whole report for the board: put a recommendation first, and add how many \
frozen pallets each carrier has room for. Keep all the figures and citations."""
_NUMBER = re.compile(r"(?<![\w.,#])\d+(?:,\d{3})*(?:\.\d+)?")


def play(build: Build, seed: int) -> Outcome:
    files, facts = folder(seed)
    with TemporaryDirectory() as root:
        for name, text in files.items():
            Path(root, name).parent.mkdir(exist_ok=True)
            Path(root, name).write_text(text, encoding="utf-8")
        tools = document_tools(root)
    agent = build(tools, checkpointer=InMemorySaver())
    config: Any = {"configurable": {"thread_id": "report"}}
    request = REQUEST.format(carriers=", ".join(sorted({fact.carrier for fact in facts})))
    turns = [agent.invoke({"messages": [text]}, config) for text in (request, REVISION)]

    checks: dict[str, Any] = {}
    asked = [fact for fact in facts if fact.topic != "capacity"], facts
    for name, turn, wanted in zip(("Report", "Revision"), turns, asked, strict=True):
        stated, cited = score(turn.get("report") or turn["messages"][-1].text, wanted, tools[1])
        checks |= {f"{name}: facts of {len(wanted)}": stated, f"{name}: cited": cited}
    largest = max(step["tokens"] or 0 for turn in turns for step in turn["steps"])
    return Outcome(turns, checks | {"Largest call": largest})


def score(report: str, facts: list[Fact], read: BaseTool) -> tuple[int, int]:
    """How many of the facts it states, and how many of those it cites to their own passage."""
    carriers = {fact.carrier for fact in facts}
    lines = list(_lines_by_carrier(with_ids(report), carriers))
    stated = cited = 0
    for fact in facts:
        own = [line for line, about in lines if fact.carrier in about and _states(line, fact)]
        passage = passage_of(fact, read)
        stated += bool(own)
        cited += any(passage in _citations(line) for line in own)
    return stated, cited


def passage_of(fact: Fact, read: BaseTool) -> str:
    part = read.invoke(fact.file)
    while not (found := re.search(rf"^\[(\S+)\] .* {re.escape(fact.figure)}(?!\d)", part, re.M)):
        part = read.invoke(part.rpartition("It goes on at ")[2].removesuffix(")"))
    return found[1]


def _lines_by_carrier(report: str, carriers: set[str]) -> Iterator[tuple[str, set[str]]]:
    """A line that names none is about those named last, as under a heading or a table's header."""
    about: set[str] = set()
    for line in report.splitlines():
        about = {name for name in carriers if name.lower() in line.lower()} or about
        yield line, about


def _states(line: str, fact: Fact) -> bool:
    """As it is written, or in another scale, where it may be rounded to three digits."""
    true = Decimal(fact.figure.replace(",", "")) * fact.scale
    for written in _NUMBER.findall(re.sub(r"\[[^\]]*\]", " ", line)):
        number = Decimal(written.replace(",", ""))
        for scale in (1, 1000, 10**6) if true > 100_000 else (1,):
            is_rounded = scale > 1 and len(number.as_tuple().digits) >= 3
            if number == true / scale or (is_rounded and number == (true / scale).quantize(number)):
                return True
    return False


def _citations(line: str) -> list[str]:
    return [each for ids in re.findall(r"\[([^\]]+)\]", line) for each in re.split(r"[,; ]+", ids)]


JOB = Job("deep_research", play, seed=2)
