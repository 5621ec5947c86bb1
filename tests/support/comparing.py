"""Run a comparison of a user's own files against the loopback server."""

import sys
from functools import partial
from pathlib import Path

import pytest
from langchain_core.tools import tool

from archetypes.compare import World, compare
from tests.support.server import Reply, call

TASKS = [
    {"id": "a", "question": "Столица Зорна?", "answer": "Velm"},
    {"id": "b", "question": "Capital of Quill?", "answer": "Nib"},
]
TOOLS = '''
from langchain_core.tools import tool

@tool
def lookup(topic: str) -> str:
    """Look a topic up."""
    return "The capital of Zorn is Velm."

lookup.metadata = {"effect": "read"}
'''


@pytest.fixture
def users_folder(tmp_path, monkeypatch):
    """The current folder, holding `kit.py` with the tool `lookup`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path)])
    Path("kit.py").write_text(TOOLS)
    yield tmp_path
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.fixture
def run(server, users_folder):
    """`compare`, set to run `direct` on two tasks and to save in `out`."""
    defaults = {"model": "openai:test", "base_url": server.url, "agents": "direct", "out": "out"}
    return partial(compare, tasks=TASKS, progress=False, **defaults)


def column(comparison, name, agent=None):
    rows = sorted(comparison.rows(), key=lambda row: (row["agent"], row["task_id"], row["repeat"]))
    return [row[name] for row in rows if agent in (None, row["agent"])]


def fresh_shop():
    """A world of three orders. Its tools are unmarked, as a user's first ones are."""
    orders = {number: {"status": "open"} for number in ("1", "2", "3")}

    def find_order(number: str) -> str:
        """An order's status."""
        return orders[number]["status"]

    def cancel_order(number: str) -> str:
        """Cancel an order."""
        if number not in orders:
            return "Error: no such order"
        orders[number]["status"] = "cancelled"
        return "Cancelled."

    @tool
    def hand_over() -> str:
        """Pass the customer to a person."""
        return "Passed on."

    hand_over.metadata = {"effect": "read", "ends_conversation": True}
    return World([find_order, cancel_order, hand_over], lambda: {"orders": orders})


def cancel(*numbers):
    return [{"tool": "cancel_order", "args": {"number": number}} for number in numbers]


def clerk(request):
    """Does as each message says: `cancel 1 2`, `find 1` or `human`. It echoes any other."""
    last = request["messages"][-1]
    verb, *numbers = last["content"].split()
    if last["role"] == "tool":
        return "Done."
    if verb in ("cancel", "find"):
        return Reply(calls=[call(f"{verb}_order", {"number": number}) for number in numbers])
    return (
        Reply(calls=[call("hand_over", {})]) if verb == "human" else f"You said {last['content']}"
    )
