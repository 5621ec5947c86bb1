"""`run` and `chat` on an agent that the user has written."""

import io
import json
import sys
from pathlib import Path

import pytest

from archetypes.cli.main import main
from tests.support.agents import brain
from tests.support.server import refusal

AGENTS = '''
import operator
from typing import Annotated, TypedDict

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, wrap_model_call
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import MessagesState, StateGraph
from langgraph.prebuilt import ToolNode

from archetypes import react

def save(text: str) -> str:
    """Save a note."""
    with open("notes.txt", "a", encoding="utf-8") as notes:
        notes.write(text + "\\n")
    return "Saved."

model = ChatOpenAI(model="test", base_url=URL, api_key="none", max_retries=0)
stock = create_agent(model, [save], checkpointer=InMemorySaver())
asking = create_agent(model, [save], middleware=[HumanInTheLoopMiddleware({"save": True})])
ours = react.build(model, [save])
pausing = react.build(model, [save], interrupt_before=["tools"])
stock_pausing = create_agent(model, [save], interrupt_before=["tools"])
asks_of_another = create_agent(model, [save], middleware=[HumanInTheLoopMiddleware({"pay": True})])
plain = wrap_model_call(lambda request, handler: handler(request))
stock_sync, ours_sync = (b(model, [save], middleware=[plain]) for b in (create_agent, react.build))

def save_two(state):
    calls = [{"name": "save", "args": {"text": text}, "id": text} for text in "ab"]
    return {"messages": [{"role": "ai", "content": "", "tool_calls": calls}]}

steps = [save_two, ToolNode([save])]
by_hand = StateGraph(MessagesState).add_sequence(steps).set_entry_point("save_two").compile()

def build(llm, tools, system_prompt="Be kind."):
    return create_agent(llm, tools, system_prompt=system_prompt)

def factory(checkpointer, tools=(save,)):
    return react.build(model, tools, checkpointer=checkpointer)

class Counted(TypedDict):
    messages: Annotated[list, operator.add]
    turns: int

def count(state):
    turns = state.get("turns", 0) + 1
    return {"turns": turns, "messages": [("ai", f"{turns} of {len(state['messages'])}")]}

counter = StateGraph(Counted).add_node(count).set_entry_point("count").compile()
'''


@pytest.fixture(autouse=True)
def project(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "stdin", io.StringIO())
    Path("mine.py").write_text(AGENTS.replace("URL", repr(server.url)))
    Path("notes.txt").touch()
    server.brain = brain("save", {"text": "молоко"})


@pytest.fixture
def run(capsys):
    def run(name, *flags, question="Note it"):
        assert main(["run", f"mine.py:{name}", question, "--json", *flags]) == 0
        return json.loads(capsys.readouterr().out)

    return run


def notes():
    return Path("notes.txt").read_text("utf-8").split()


@pytest.mark.parametrize(
    "name", ["stock", "asking", "asks_of_another", "ours", "factory", "stock_sync", "ours_sync"]
)
def test_a_write_is_declined_unless_it_is_allowed(name, run):
    run(name)
    assert notes() == []
    out = run(name, "--yes")
    assert (notes(), out["status"], out["usage"]["model_calls"]) == (["молоко"], "answered", 2)
    assert [step["result"] for step in out["steps"] if step["call"]] == ["Saved."]


@pytest.mark.parametrize("name", ["stock", "asking", "ours"])
def test_on_a_terminal_it_is_asked_about_once(name, run, monkeypatch):
    monkeypatch.setattr(sys, "stdin", typed := io.StringIO("y\nn\n"))
    typed.isatty = lambda: True
    assert (run(name)["status"], notes(), typed.read()) == ("answered", ["молоко"], "n\n")


def test_two_writes_in_one_node_are_each_made_once(run, monkeypatch):
    monkeypatch.setattr(sys, "stdin", typed := io.StringIO("y\ny\n"))
    typed.isatty = lambda: True
    run("by_hand")
    assert sorted(notes()) == ["a", "b"]


def test_an_edit_is_not_offered_where_it_cannot_be_made(monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", typed := io.StringIO("e\nn\n"))
    typed.isatty = lambda: True
    assert main(["run", "mine.py:stock", "Note it"]) == 0
    assert (capsys.readouterr().err.count("Run it? [y]es or [n]o: "), notes()) == (2, [])


@pytest.mark.parametrize("name", ["stock", "ours"])
def test_a_built_in_tool_may_be_named_as_read_only(name, run):
    run(name, "--read-only", "save")
    run(name)
    assert notes() == ["молоко"]


@pytest.mark.parametrize("name", ["stock", "asking", "ours"])
def test_run_and_chat_share_a_thread_that_outlasts_a_declined_call(name, run, server, monkeypatch):
    saved = ["--thread", "t", "--db", "t.db"]
    run(name, *saved, question="Я Ада")
    server.brain = "Ада."
    monkeypatch.setattr(sys, "stdin", io.StringIO("Кто я?\n"))
    assert main(["chat", f"mine.py:{name}", *saved, "--out", "a.md"]) == 0

    sent = server.requests[-1]["messages"]
    assert [m["content"] for m in sent if m["role"] == "user"] == ["Я Ада", "Кто я?"]
    assert sum("tool_calls" in m for m in sent) == sum(m["role"] == "tool" for m in sent)
    assert (Path("a.md").read_text("utf-8"), notes()) == ("Ада.\n", [])


def test_a_graph_keeps_its_own_state_on_a_thread(run):
    answers = [run("counter", "--thread", "t", "--db", "t.db")["answer"] for _ in range(3)]
    assert answers == ["1 of 1", "2 of 3", "3 of 5"]


@pytest.mark.parametrize(
    ("flags", "prompt"), [([], "Be kind."), (["--system", "Кратко"], "Кратко")]
)
def test_a_function_gets_what_the_flags_name_and_keeps_its_defaults(flags, prompt, run, server):
    run("build", "--model", "mine.py:model", "--tools", "mine.py:save", "--yes", *flags)
    assert (server.requests[0]["messages"][0]["content"], notes()) == (prompt, ["молоко"])


@pytest.mark.parametrize("name", ["pausing", "stock_pausing"])
def test_a_breakpoint_is_not_taken_for_an_answer(name, run):
    out = run(name, "--yes")
    assert (out["status"], "breakpoint" in out["reason"], notes()) == ("stopped", True, [])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["mine.py:stock", "--model", "local"], "--model cannot apply: mine.py:stock is built"),
        (["mine.py:ours", "--docs", "."], "with its own `tools`"),
        (["mine.py:ours", "--system", "Hi"], "with its own `system_prompt`"),
        (["mine.py:ours", "--role", "actor=local"], "with its own `roles`"),
        (["mine.py:ours", "--top-k", "3"], "no use without --select"),
        (["mine.py:ours", "--read-only", "load"], "no tool is named 'load'"),
        (["mine.py:ours", "--db", "t.db"], "give --thread"),
        (["mine.py:factory", "--base-url", "x"], "has no parameter `model`"),
        (["mine.py:model"], "gives a ChatOpenAI; an agent is a compiled graph"),
        (["mine.py:operator"], "gives a module"),
        (["mine.py:count", "--model", "mine.py:model"], "mine.py:count failed"),
        (["mine.py"], "mine.py:agent"),
    ],
)
def test_what_cannot_apply_is_refused_with_the_reason(arguments, message, capsys):
    assert main(["run", arguments[0], "Hello", *arguments[1:]]) == 2
    assert message in capsys.readouterr().err


def test_a_graph_that_fails_gives_one_line_and_status_1(server, capsys):
    server.script = [refusal("Not now.", 403)]
    assert main(["run", "mine.py:stock", "Hello"]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert "Not now." in line
