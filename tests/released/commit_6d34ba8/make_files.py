"""Wrote the rest of `files`, with commit 6d34ba8. What it wrote must never be edited or made again.

In a checkout of that commit, with this checkout as HERE:
PYTHONPATH=.:HERE python -m tests.released.commit_6d34ba8.make_files
"""

import os
import shutil
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import archetypes
from archetypes.compare import compare, ship
from tests.support.agents import REASONING, brain
from tests.support.server import Server, refusal

CANCEL = [{"tool": "cancel_order", "args": {"number": "1"}}]
TASKS = [
    {"id": "ru", "question": "Столица Зорна?", "answer": "Velm", "family": "города"},
    {"id": "fails", "question": "Broken?", "answer": "Nib"},
    {"id": "talk", "turns": ["Отмените заказ.", "Да."], "expected_calls": CANCEL},
    {"id": "keep", "user": "You ask about an order, and keep it.", "expected_calls": []},
]
SHOP = '''\
from langchain_core.tools import tool

from archetypes.compare import World


@tool
def lookup(topic: str) -> str:
    """Look a topic up."""
    return "The capital of Zorn is Velm."


lookup.metadata = {"effect": "read"}


def fresh():
    orders = {"1": "open", "2": "open"}

    def cancel_order(number: str) -> str:
        """Cancel an order."""
        orders[number] = "cancelled"
        return "Cancelled."

    return World([lookup, cancel_order], lambda: {"orders": orders})
'''
SUMS_AND_PLACES = [
    {"question": f"Сколько будет {n} и {n}?" if n % 2 else f"Where is town {n}?", "answer": "Velm"}
    for n in range(24)
]
SETTINGS = {"model": "openai:test", "prices": "1,2", "progress": False}
SHOP_SETTINGS = SETTINGS | {"world": "shop.py:fresh", "max_turns": 2}


def shop_player(request):
    """It cancels order 1 whenever an order is spoken of, which is wrong for the task `keep`."""
    said = str(request["messages"])
    if "Broken?" in said:
        return refusal("Broken", 410)
    if "You ask about an order" in said:
        return "Где мой заказ?"
    may_cancel = "заказ" in said and "cancel_order" in str(request)
    return (brain("cancel_order", {"number": "1"}) if may_cancel else brain())(request)


def specialist(request):
    is_sum = "Сколько" in request["messages"][-1]["content"]
    return "Velm" if is_sum == (request["model"] == "sums") else "Nib"


def write_comparison(server):
    server.brain = shop_player
    judges = {"verifier": "openai:judge", "critic": {"model": "openai:judge", "prompt": "Проверь."}}
    agents = [
        *REASONING,
        "retrieve_once",
        {"name": "judged", "archetype": "reflection", "options": {"roles": judges}},
        {"name": "chain", "cascade": ["reflex", "react"]},
    ]
    Path("rules.yaml").write_text("- {when: Столица, reply: Velm}\n", "utf-8")
    compare(TASKS, agents=agents, rules="rules.yaml", out="comparison", **SHOP_SETTINGS)


def write_modules(server):
    server.brain = brain()
    agents = [
        {"name": "archetype", "archetype": "reflection", "limits": {"model_calls": 9},
         "options": {"roles": {"critic": "openai:judge"}, "approve_writes": True}},
        {"name": "baseline", "archetype": "retrieve_once"},
        {"name": "chain", "cascade": ["reflex", "react"]},
    ]  # fmt: skip
    settings = {"tools": "shop.py:lookup", "rules": "rules.yaml", "system_prompt": "Будь краток."}
    compare(TASKS[:1], agents=agents, out="few", **settings, **SETTINGS)
    for agent in agents:
        ship("few", f"shipped/{agent['name']}.py", agent=agent["name"])
    server.brain = specialist
    pair = {name: {"archetype": "react", "model": f"openai:{name}"} for name in ("sums", "places")}
    compare(SUMS_AND_PLACES, agents=pair, out="pair", **SETTINGS)
    ship("pair", "shipped/routed.py", agent="router")


if __name__ == "__main__":
    assert Path(archetypes.__file__).parents[1] == Path.cwd() != Path(__file__).parents[3]
    sys.dont_write_bytecode = True
    with tempfile.TemporaryDirectory() as folder, closing(Server()) as running:
        os.chdir(folder)
        os.environ |= {"OPENAI_BASE_URL": running.url, "OPENAI_API_KEY": "unused"}
        Path("shop.py").write_text(SHOP)
        write_comparison(running)
        write_modules(running)
        # As text, so that no formatter changes them.
        for module in [Path("shop.py"), *Path("shipped").glob("*.py")]:
            module.rename(f"{module}.txt")
        left_out = shutil.ignore_patterns("few", "pair", "*.html", "*.csv", "*.md", ".lock")
        shutil.copytree(".", Path(__file__).with_name("files"), ignore=left_out, dirs_exist_ok=True)
