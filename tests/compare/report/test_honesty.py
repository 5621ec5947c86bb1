"""Each figure is what its label says, and nothing that went wrong is hidden."""

import json
from pathlib import Path

import pytest

from archetypes.compare.analysis.summary import summarize
from archetypes.compare.report import markdown
from archetypes.compare.report import page as report
from tests.support.comparing import cancel, clerk, fresh_shop
from tests.support.results import runs
from tests.support.server import Reply, call


@pytest.fixture
def page(browser):
    with browser.new_page(offline=True) as page:
        yield page


@pytest.fixture
def shown(page, tmp_path):
    def show(results, planned=None, **settings):
        summary = summarize(results, ["a", "b"], settings, planned or len(results))
        report.write(tmp_path, summary, results, {})
        markdown.write(tmp_path, summary)
        page.goto((tmp_path / "report.html").as_uri())
        return summary["recommendation"]

    return show


def texts(within, selector):
    return [each.strip() for each in within.locator(selector).all_text_contents()]


def test_ranked_by_pass_k_the_grid_shows_pass_k(shown, page):
    twice = runs("a", [1, 1, 1, 1]) + runs("a", [1, 0, 0, 0], repeat=1)
    shown(twice + runs("b", [0] * 4) + runs("b", [1] * 4, repeat=1), rank_by="pass^k")
    assert texts(page, "#grid td") == ["0.25", "0.00"]
    assert "pass^2 by family" in texts(page, "h2")


def test_a_partial_report_ranks_on_every_task_and_says_first_that_it_is_unfinished(
    shown, page, tmp_path
):
    first = runs("a", [1] * 30) + runs("b", [0] * 30)
    second = runs("a", [0], repeat=1) + runs("b", [1], repeat=1)
    advice = shown(first + second, planned=120, rank_by="pass^k")
    assert (advice["tasks"], advice["pass_k"], advice["tasks_needed"]) == (30, 1, None)
    assert (advice["verdict"], advice["hybrid"]) == ("unfinished", None)
    assert texts(page, "#recommendation h2") == ["Unfinished: a so far."]
    assert not {"pass^2", "recommended"} & {*texts(page, "th"), *texts(page, ".chip")}
    assert "Unfinished" in (tmp_path / "summary.md").read_text().partition("| agent")[0]


def test_a_score_is_never_rounded_to_perfect(shown, page):
    advice = shown(runs("a", [1] * 499 + [0]) + runs("b", [0.9996] * 500))
    assert sorted(texts(page, "#contestants tbody tr:not(.estimate) .key")) == ["0.998", "0.9996"]
    assert "1.00" not in advice["text"] + "".join(texts(page, ".tiles b, #grid td"))


def test_the_tiles_are_of_the_contestant_that_is_shipped(shown, page):
    advice = shown(runs("a", [1, 1, 1, 1], tokens=900) + runs("b", [1, 1, 1, 0]))
    assert (advice["verdict"], advice["contestant"], advice["best"]) == ("too_few_tasks", "b", "a")
    assert texts(page, ".tiles small")[0] == "b scores"


def test_different_failures_disagree_and_can_be_found(shown, page):
    a = runs("a", [1, 0, 0, 0], answer="Lyon")
    b = runs("b", [1, 0], answer="lyon!") + runs("b", [0], 2, answer="Nice")
    shown(a + b + runs("b", [1], 3, unwanted_writes=1))
    for name, tasks in [("disagree", "23"), ("failed", "12"), ("unwanted", "3")]:
        page.check(f"[name={name}]")
        assert texts(page, ".task:not([hidden]) .question small") == [f"#{n}" for n in tasks]
        page.uncheck(f"[name={name}]")


def test_conversations_and_traces_show_what_is_stored(run, server, page):
    def brain(request):
        if request["model"] == "careless" and request["messages"][-1]["content"] == "cancel 1":
            return Reply(calls=[call("cancel_order", {"number": n}) for n in "92"])
        return clerk(request)

    server.brain = brain
    tasks = [{"turns": ["find 1", "cancel 1", "<i>Пока</i>"]}, {"question": "cancel 1"}]
    agents = {
        "careful": "react",
        "careless": {"archetype": "create_agent", "model": "openai:careless"},
    }
    tasks = [task | {"expected_calls": cancel("1")} for task in tasks]
    results = list(run(tasks=tasks, agents=agents, world=fresh_shop).results())
    page.goto(Path("out/report.html").resolve().as_uri())
    assert texts(page, ".expected.calls pre") == ['cancel_order {"number": "1"}'] * 2
    for stored in results:
        task = page.locator(".task").nth(int(stored["task_id"]) - 1)
        view = task.locator(".run", has=page.locator("h3", has_text=stored["agent"]))
        assert texts(view, ".differences pre") == stored["differences"]
        unwanted = texts(view, "li:has(> .chip:text-is('unwanted write')) .call")
        assert unwanted == ['cancel_order {"number": "2"}'] * (stored["agent"] == "careless")
        lines, steps = [], iter(stored["steps"])
        for turn in stored.get("dialogue", ()):
            lines.append(turn["user"])
            for step in [next(steps) for _ in range(turn["steps"])]:
                if made := step["call"]:
                    lines += [f"{made['name']} {json.dumps(made['args'])}", f"→ {step['result']}"]
            lines.append(turn["answer"])
        assert texts(view, ".dialogue .said, .dialogue pre") == lines
    assert "→ Error: no such order" in texts(page, ".dialogue .result")
