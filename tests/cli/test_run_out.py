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
