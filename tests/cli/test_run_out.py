import io
import json
import sys
from pathlib import Path

import pytest

from archetypes.cli.main import main
from tests.support.documents import pdf
from tests.support.players import FACT

SCRIPT = f"""
from archetypes.models import ScriptedModel

query = dict(tool="search", args=dict(query="Zorn"))
research = ScriptedModel(replies=[
    dict(subtopics=[dict(title="Which city?", queries=[query])]),
    dict(relevant=[dict(quote="{FACT}")], next=dict(answer="Velm")),
    dict(subtopics=[]),
    dict(report="# Zorn\\n\\nIt is Velm [atlas.pdf#page=2].", answer="Velm"),
    dict(ok=True),
])
found = dict(id=1, answer="Velm", quote="{FACT}")
audit = ScriptedModel(replies=[
    dict(follow_ups=[dict(question="Which <b>city</b>?", lookup=query)]),
    dict(facts=[found], answer="Velm"),
    dict(answer="Да, Velm."),
])
remark = ScriptedModel(replies=[dict(answer="Velm [1].")])
chat = ScriptedModel(replies=["Привет!"])
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("script.py").write_text(SCRIPT, encoding="utf-8")
    Path("papers").mkdir()
    Path("papers/atlas.pdf").write_bytes(pdf("Contents.", FACT, title="An atlas"))


def run(name, model, out):
    return main(["run", name, "Which city?", "--docs", "papers", "--model", model, "--out", out])


def test_a_report_from_pdfs_is_saved_and_a_skipped_file_is_named(capsys):
    Path("papers/map.png").touch()
    assert run("deep_research", "script.py:research", "report.md") == 0

    saved = "# Zorn\n\nIt is Velm [1].\n\n## Sources\n\n1. An atlas [atlas.pdf, p. 2]\n"
    saved += "   > The capital of Zorn is Velm.\n"
    assert Path("report.md").read_text() == saved
    assert "Skipped: map.png" in capsys.readouterr().err


def test_with_no_report_the_answer_is_saved():
    assert run("react", "script.py:chat", "answer.txt") == 0
    assert Path("answer.txt").read_text("utf-8") == "Привет!\n"


@pytest.mark.parametrize("out", ["", "papers", "new/", "absent/report.md", "papers/atlas.pdf"])
def test_a_bad_file_is_refused_before_the_model_is_loaded(out, capsys):
    assert run("deep_research", "never:loaded", out) == 2
    assert capsys.readouterr().err.startswith("archetypes: --out")


def test_a_run_that_fails_leaves_no_new_file_and_an_old_one_as_it_was():
    Path("old.md").write_text("Kept.")
    assert [run("react", "never:loaded", out) for out in ("old.md", "new.md")] == [2, 2]
    assert (Path("old.md").read_text(), Path("new.md").exists()) == ("Kept.", False)


def test_the_chain_is_in_the_json_and_the_file_also_on_a_later_turn(capsys):
    flags = ["--docs", "papers", "--model", "script.py:audit", "--thread", "t", "--db", "t.db"]
    for question in ("Which city?", "Точно?"):
        assert main(["run", "self_ask", question, *flags, "--json", "--out", "audit.md"]) == 0
        [link] = json.loads(capsys.readouterr().out)["chain"]
        assert (link["turn"], link["source"], FACT in link["passage"]) == (
            1,
            "atlas.pdf#page=2",
            True,
        )

    saved = Path("audit.md").read_text("utf-8")
    assert saved.startswith("Да, Velm.\n\n## Chain of facts")
    assert f"- Support: quoted\n- Passage: {link['passage']}\n- Source: atlas.pdf#page=2\n" in saved
    assert "<b>" not in saved.replace("\\<", "")


def test_a_chat_keeps_its_report_when_a_later_turn_has_none(monkeypatch):
    Path("writer.py").write_text(
        "from archetypes.kit import AgentGraph, Scratch\n"
        "class Notes(Scratch):\n"
        "    report: str = ''\n"
        "    def outputs(self): return {'report': self.report}\n"
        "def write(state, run):\n"
        "    state.report = run.question * run.question.startswith('#')\n"
        "    return run.end('Done.')\n"
        "graph = AgentGraph('writer', None, [], {}, state=Notes)\n"
        "graph.add_node(write, to='finish')\n"
        "agent = graph.compile()\n"
    )
    monkeypatch.setattr(sys, "stdin", io.StringIO("Hello\n# First\n# Second\nThanks\n"))
    assert main(["chat", "writer.py:agent", "--db", "t.db", "--out", "report.md"]) == 0
    assert Path("report.md").read_text() == "# Second\n"


def test_a_question_in_a_later_run_or_chat_does_not_replace_the_report(monkeypatch, capsys):
    flags = ["--docs", "papers", "--thread", "t", "--db", "t.db", "--out", "report.md", "--model"]
    main(["run", "deep_research", "Which city?", *flags, "script.py:research"])
    report = Path("report.md").read_text()
    Path("again.py").write_text(SCRIPT, encoding="utf-8")
    monkeypatch.setattr(sys, "stdin", io.StringIO("Sure?\n"))

    assert main(["run", "deep_research", "Sure?", *flags, "script.py:remark"]) == 0
    assert main(["chat", "deep_research", *flags, "again.py:remark"]) == 0
    assert (report[:6], Path("report.md").read_text()) == ("# Zorn", report)
    assert capsys.readouterr().err.count("Left report.md as it was") == 2


def test_the_threads_database_is_never_written_over(capsys):
    flags = ["--model", "script.py:chat", "--thread", "t", "--db", "t.db", "--out", "t.db"]
    assert [main(["run", "react", "Hello", *flags]) for _ in "12"] == [2, 2]
    assert capsys.readouterr().err.count("t.db is a database") == 2
    assert Path("t.db").read_bytes().startswith(b"SQLite")
