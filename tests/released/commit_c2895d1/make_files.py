"""Wrote the folder `files`, with commit c2895d1. What it wrote must never be edited or made again.

In a checkout of that commit: PYTHONPATH=. python PATH/TO/make_files.py
"""

import json
import os
from contextlib import closing
from pathlib import Path

from archetypes.cli.main import main
from archetypes.compare import compare
from shared_tools.ledger import Ledger
from shared_tools.tracker import Tracker
from tests.selection.catalog import DESCRIPTIONS
from tests.support.agents import REASONING, brain, make_tool
from tests.support.server import Server, refusal

TASKS = [
    {"id": "ru", "question": "Столица Зорна?", "answer": "Velm", "family": "cities"},
    {"id": "hid", "question": "How do I reset my password: where is the link?", "answer": "Velm"},
    {"id": "open", "question": "Say something."},
    {"id": "fails", "question": "Broken?", "answer": "Nib"},
]
SELECT = (
    "select tools.json queries.csv --out selection.jsonl "
    "--strategy semantic --embeddings tests.selection.catalog:Words"
)


def write_comparison(server):
    """A whole comparison with errors, and in `earlier.jsonl` the runs of an older one."""
    act = brain()
    server.brain = lambda r: refusal("Broken", 410) if "Broken?" in str(r) else act(r)
    settings = {"model": "openai:test", "base_url": server.url, "out": "comparison"}
    compare(TASKS[:1], agents="retrieve_once", **settings)
    agents = ["reflex", *REASONING, "direct"]
    compare(TASKS, agents=agents, tools=[make_tool()[0]], prices="1,2", **settings)
    for name in ("report.html", "results.csv", ".lock"):
        Path("comparison", name).unlink(missing_ok=True)


def write_selection():
    Path("tools.json").write_text(json.dumps(DESCRIPTIONS))
    Path("queries.csv").write_text(
        "query,tool\nWill it rain?,weather\nПрогноз погоды,pogoda\n", "utf-8"
    )
    main(SELECT.split())


def write_databases():
    with closing(Tracker("tracker.sqlite")) as tracker:
        create, *_ = tracker.tools()
        create.invoke({"text": "Купить молоко", "priority": 1, "deadline": "2030-01-02"})
    with closing(Ledger("ledger.sqlite")) as ledger:
        ledger.open_account("main", 100.5)
        ledger.open_account("зарплата")
        tools = {tool.name: tool for tool in ledger.tools()}
        tools["transfer"].invoke({"source": "main", "target": "зарплата", "amount": 20})
        tools["pay_out"].invoke({"account": "main", "payee": "Ada", "amount": 0.25})


if __name__ == "__main__":
    (folder := Path(__file__).with_name("files")).mkdir()
    os.chdir(folder)
    with closing(Server()) as running:
        write_comparison(running)
    write_selection()
    write_databases()
