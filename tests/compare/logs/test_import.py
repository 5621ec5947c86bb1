"""`archetypes import`, on what the real libraries write."""

import gzip
import json
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langgraph.checkpoint.sqlite import SqliteSaver

from archetypes import react
from archetypes.cli.main import main
from archetypes.compare import compare
from tests.support.logs import POLICY, SAID, TOOLS, desk

FILES = Path(__file__).with_name("files")


def check(**given):
    """The conversation that `desk` has with `SAID`, with each call's usage."""
    [row] = map(json.loads, Path("log.jsonl").read_text().splitlines())
    said = [each["content"] for each in row["messages"] if each["content"]]
    assert said == [
        *(POLICY, SAID[0], "открыт", "It is: открыт"),
        *(SAID[1], "Cancelled.", "It is: Cancelled."),
    ]
    found = compare("log.jsonl", agents="logged", read_only="get_order", progress=False, **given)
    logged = found.summary["agents"]["logged"]
    assert (logged["runs"], logged["tokens"], logged["agreement"]["writes"]) == (2, 220, 1)
    assert {each["model"] for each in found.rows()} == {"test"}


@pytest.mark.parametrize("name", sorted(file.name for file in FILES.iterdir()))
def test_traces(users_folder, capsys, name):
    assert main(["import", str(FILES / name), "--out", "log.jsonl"]) == 0
    has_schemas = name.startswith("langsmith")
    assert ("--tools" in capsys.readouterr().out) != has_schemas
    check(tools=None if has_schemas else TOOLS)


def test_spans_whose_attributes_are_structures(users_folder):
    def text(value):
        return {"stringValue": value}

    def listed(*values):
        return {"arrayValue": {"values": list(values)}}

    def pairs(**fields):
        return [{"key": key.replace("__", "."), "value": value} for key, value in fields.items()]

    def record(**fields):
        return {"kvlistValue": {"values": pairs(**fields)}}

    def parts(words):
        return listed(record(type=text("text"), content=text(words)))

    attributes = pairs(
        gen_ai__operation__name=text("chat"),
        gen_ai__conversation__id=text("ada"),
        gen_ai__system_instructions=parts(POLICY),
        gen_ai__tool__definitions=listed(record(type=text("function"), name=text("ping"))),
        gen_ai__input__messages=listed(record(role=text("user"), parts=parts("Hi"))),
        gen_ai__output__messages=listed(record(role=text("assistant"), parts=parts("Hello"))),
    )
    spans = [{"attributes": attributes}, {"name": "GET /"}]
    Path("spans.json").write_text(
        json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]})
    )
    assert main(["import", "spans.json", "--out", "log.jsonl"]) == 0
    row = json.loads(Path("log.jsonl").read_text())
    assert [each["content"] for each in row["messages"]] == [POLICY, "Hi", "Hello"]
    assert (row["id"], row["tools"][0]["function"]["name"]) == ("ada", "ping")


@contextmanager
def saver_at(database):
    from langgraph.checkpoint.postgres import PostgresSaver

    with (PostgresSaver if "://" in database else SqliteSaver).from_conn_string(database) as saver:
        saver.setup()
        yield saver


@pytest.mark.parametrize("build", [create_agent, react.build])
def test_threads(users_folder, server, database, build):
    server.brain = desk
    with saver_at(database) as saver:
        agent = build(server.model(), TOOLS, system_prompt=POLICY, checkpointer=saver)
        for said in SAID:
            agent.invoke({"messages": [("user", said)]}, {"configurable": {"thread_id": "ada"}})
    before = "://" in database or Path(database).read_bytes()
    assert main(["import", database, "--out", "log.jsonl", "--system-prompt", POLICY]) == 0
    assert before == ("://" in database or Path(database).read_bytes())
    check(tools=TOOLS)


def test_threads_of_the_first_release(users_folder):
    dump = Path(__file__).parents[2] / "released/commit_c2895d1/files/threads.sql.gz"
    with closing(sqlite3.connect("old.db")) as database:
        database.executescript(gzip.decompress(dump.read_bytes()).decode())
    assert main(["import", "old.db", "--out", "log.jsonl"]) == 0
    assert len(Path("log.jsonl").read_text().splitlines()) >= 6


def test_a_database_with_no_threads_is_not_given_tables(users_folder, database, capsys):
    if "://" not in database:
        with closing(sqlite3.connect(database)) as own:
            own.execute("CREATE TABLE orders (id)")
    assert main(["import", database, "--out", "log.jsonl"]) == 2
    assert "checkpoints" in capsys.readouterr().err
    assert not list(Path().glob("*log.jsonl*"))


def test_nothing_is_replaced_unasked_and_what_is_missing_is_named(users_folder, capsys):
    Path("log.jsonl").write_text("mine")
    Path("bare.json").write_text('{"attributes": {"gen_ai.operation.name": "chat"}}')
    assert main(["import", str(FILES / "otlp.jsonl"), "--out", "log.jsonl"]) == 2
    assert main(["import", "bare.json", "--out", "log.jsonl", "--force"]) == 2
    assert "turn on the capture of content" in capsys.readouterr().err
    assert Path("log.jsonl").read_text() == "mine"
