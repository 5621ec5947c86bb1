"""The site's hook on made-up results, which say what the published ones happen not to."""

import html
import json
import re
from pathlib import Path

import pytest
from mkdocs.commands.build import build
from mkdocs.config import load_config
from mkdocs.exceptions import Abort

from archetypes._types.steps import new_step
from docs.hooks.page_parts.diagrams import LARGE, picture
from docs.hooks.page_parts.traces import dividing_task, visits
from tests.support.agents import ALL
from tests.support.pages import any_role
from tests.support.results import result, runs, summary_of

HOOK = Path(__file__).parents[2] / "docs/hooks/fill_pages.py"
MARKUP = "<img src=x onerror=alert(1)> **жирный** [ссылка](x.md) {{7*7}}\n<!-- catalog -->"
KEPT = {"runs": "suite/results.jsonl"}
GRAPH = {
    "nodes": ["think", "act"],
    "edges": [["__start__", "think", False], ["think", "act", True], ["think", "__end__", True]],
}


@pytest.fixture
def page_of(tmp_path):
    """Builds a site whose ReAct page is `markdown`, and gives that page's HTML."""

    def page_of(markdown, results, commands=("suite", "other")):
        method = {
            n: {"model": "M-1", "hardware": f"H-{n}", "command": f"run {n}"} | KEPT
            for n in commands
        }
        files = {
            "mkdocs.yml": f"site_name: x\nhooks: ['{HOOK}']\n"
            "extra: {results: data}\n"
            "theme: {name: null, custom_dir: theme}\nplugins: []",
            "theme/main.html": "{{ page.content }}",
            **{f"docs/archetypes/{name}.md": "" for name in ALL},
            "docs/archetypes/react.md": markdown,
            "docs/install.md": "",
            "docs/guides/context-approval-resume.md": "",
            "data/method.json": json.dumps(method),
            "data/other.json": json.dumps(summary_of(results)),
            "data/suite/summary.json": json.dumps(summary_of(results)),
            "data/suite/comparison.json": json.dumps({"graphs": {"react": GRAPH}}),
            "data/suite/results.jsonl": "\n".join(map(json.dumps, results)),
        }
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text, "utf-8")
        build(load_config(str(tmp_path / "mkdocs.yml")))
        return (tmp_path / "site/archetypes/react/index.html").read_text("utf-8")

    return page_of


def words(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def test_the_tables_hold_the_summarys_figures_and_name_their_method(page_of, tmp_path):
    results = [
        *runs("react", [1, 1, 0], family="lookup", tokens=1200),
        result("react", 3, 0, family="research", status="stopped", seconds=9, tokens=400),
    ]
    text = words(page_of("<!-- trade-offs -->\n\n<!-- trade-offs other -->", results))
    assert "lookup 3 tasks research 1 task all 4 tasks" in text
    assert "react 0.67 0.09–0.99 1,200 tok 0.00 0.00–0.97 400 tok 0.50" in text
    assert "0.50 0.07–0.93 1,000 tok 1 of 4" in text
    assert re.findall(r"with M-1, on H-(\w+), by run \1", text) == ["suite", "other"]
    assert len((tmp_path / "site/runs/suite/results.jsonl").read_text().splitlines()) == 4


@pytest.mark.parametrize(
    ("name", "cause"), [("other", "has no entry for 'other'"), ("absent", "absent.json")]
)
def test_a_table_with_no_command_or_no_summary_fails_the_build(page_of, caplog, name, cause):
    with pytest.raises(Abort):
        page_of(f"<!-- trade-offs {name} -->", runs("react", [1]), commands=["suite"])
    assert cause in caplog.text


def test_what_a_model_wrote_stays_text(page_of):
    call = {"id": MARKUP, "name": "search", "args": {"query": MARKUP}}
    steps = [
        new_step("think", "model", thought=MARKUP, plan=[MARKUP]),
        new_step("act", "tool", call=call, result=MARKUP),
    ]
    texts = dict.fromkeys(["question", "answer", "report", "explanation"], MARKUP)
    results = runs("react", [1, 0], steps=steps, expected=[MARKUP], **texts)
    page = page_of("<!-- side-by-side -->", results)
    assert "<img" not in page and "<strong>жирный" not in page and 'class="catalog"' not in page
    assert MARKUP in html.unescape(page)


def test_a_contestant_whose_every_run_failed_breaks_no_page(page_of):
    results = [*runs("react", ["error"], family="troubleshooting"), *runs("direct", [1])]
    assert "direct" in words(page_of("<!-- side-by-side -->\n\n<!-- trade-offs -->", results))


def test_the_choosers_code_runs(page_of, server, monkeypatch, capsys):
    monkeypatch.setenv("OPENAI_API_KEY", "test")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    page = page_of("<!-- chooser -->", runs("react", [1]))
    server.brain, printed = any_role, []
    for code in re.findall(r"<pre>(.*?)</pre>", page, re.S):
        exec(html.unescape(re.sub(r"<[^>]*>", "", code)), {})  # each alone, as it is copied
        printed.append(capsys.readouterr().out)
    assert len(printed) == 9 and all(each.strip() for each in printed)
    assert printed[2] == "42\n" and "'name': 'pay'" in printed[7]


@pytest.mark.parametrize(
    ("name", "asking"),
    [
        ("reflex", set()),
        ("react", {"think"}),
        ("self_ask", {"ask", "ground", "synthesize"}),
        ("reflection", {"reflect", "verify", "check", "critique"}),
    ],
)
def test_a_diagram_marks_the_nodes_that_ask_a_model(name, asking):
    roles = picture(name, LARGE).roles
    assert {node for node, role in roles.items() if role.kind == "model"} == asking


def test_the_question_shown_side_by_side_is_the_first_that_divides_them():
    results = [*runs("a", [1, 0, 1, 0]), *runs("b", [1, "error", 0, 1])]
    assert dividing_task(results, "ab")["b"]["task_id"] == "2"


def test_nodes_that_leave_no_step_are_still_visited():
    steps = [new_step(node, "tool") for node in ("act", "act", "execute")]
    run = result("a", 0, 1, steps=steps, path=["execute", "act", "act", "execute", "finish"])
    counts = [(visit.node, len(visit.steps)) for visit in visits(run)]
    assert counts == [("execute", 0), ("act", 2), ("execute", 1), ("finish", 0)]
