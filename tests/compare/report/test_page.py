"""The report in a real browser, and the CSV beside it."""

import csv
import tracemalloc

import pytest
from playwright.sync_api import expect

from archetypes._types.steps import new_step
from archetypes.compare import compare
from archetypes.compare.analysis.summary import summarize
from archetypes.compare.report import page as report
from tests.support.agents import REASONING, make_tool
from tests.support.results import result, runs, summary_of

MARKUP = "</script></text><img src=x onerror=alert(1)>\"'&amp; {{7*7}} $\\x$ Цедра_茶"
GRAPH = {
    "nodes": ["__start__", "plan", "left", "right", "retry", "finish", "__end__"],
    "edges": [
        ["__start__", "plan", False],
        *(["plan", node, True] for node in ("left", "right", "retry")),
        *([node, "finish", False] for node in ("left", "right")),
        ["retry", "plan", False],
        ["finish", "__end__", False],
    ],
}


@pytest.fixture
def open_report(browser, tmp_path):
    """Writes a report and opens it. It must load nothing else and log no error."""
    page, complaints, requests = browser.new_page(offline=True), [], []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error))
    page.on("request", lambda request: requests.append(request.url))
    address = (tmp_path / "report.html").as_uri()

    def open_it(results, graphs=None, settings=None):
        summary = summary_of(results) | {"settings": settings or {}}
        report.write(tmp_path, summary, results, graphs or {})
        page.goto(address)
        return page

    yield open_it
    page.close()
    assert complaints == []
    assert set(requests) == {address}


def questions(page):
    return page.locator(".task:visible .question b").all_inner_texts()


def test_it_leads_with_the_recommendation_the_chart_and_the_grid(open_report):
    page = open_report(
        runs("direct", [0] * 30, tokens=10, family="hard")
        + runs("react", [1] * 30, tokens=900, family="hard")
        + runs("direct", [1, 0], first=30, tokens=10, family="easy")
        + runs("react", [1, 1], first=30, tokens=900, family="easy")
    )
    expect(page.locator("#recommendation h2")).to_have_text("Use react.")
    expect(page.locator("#chart #pareto-front")).to_be_visible()
    direct, react = (page.locator("#chart").get_by_text(name) for name in ("direct", "react"))
    assert direct.bounding_box()["x"] < react.bounding_box()["x"]
    assert direct.bounding_box()["y"] > react.bounding_box()["y"]
    expect(page.locator("#grid thead th")).to_have_text(["family", "react", "direct"])
    expect(page.locator("#grid td")).to_have_text(["1.00", "0.00", "1.00", "0.50"])
    left, right = (each.bounding_box() for each in page.locator(".run:visible").all())
    assert left["y"] == right["y"]
    assert left["x"] + left["width"] < right["x"]


def test_only_a_clear_difference_is_called_clear(open_report):
    page = open_report(runs("a", [1] * 30) + runs("b", [1] * 29 + [0]) + runs("c", [0] * 30))
    expect(page.locator("#differences tbody th")).to_have_text(["a − b", "a − c", "b − c"])
    expect(page.locator("#differences td:last-child")).to_have_text(["no", "yes", "yes"])
    expect(page.locator("#differences td.key")).to_have_count(2)


def test_the_filters_find_where_the_shown_contestants_disagree(open_report):
    unscored = [
        result(agent, task, None, answer=answer, family="open")
        for task, answers in enumerate(
            [("Цедра.", "цедра"), ("Цедра", "Лайм"), ("C++", "C#"), ("$5", "€5")], 4
        )
        for agent, answer in zip("ab", answers, strict=True)
    ]
    page = open_report(
        runs("a", [1, 1, 1, 1]) + runs("b", [1, 0, 1, "error"]) + runs("c", [1, 1, 0, 1]) + unscored
    )
    page.get_by_label("Only where contestants disagree").check()
    assert questions(page) == [f"Question {n}?" for n in (1, 2, 3, 5, 6, 7)]
    page.get_by_label("c", exact=True).uncheck()
    assert questions(page) == [f"Question {n}?" for n in (1, 3, 5, 6, 7)]
    page.get_by_label("Family").select_option(label="open")
    assert questions(page) == [f"Question {n}?" for n in (5, 6, 7)]
    page.get_by_label("Family").select_option(label="All families")
    page.get_by_label("Only where contestants disagree").uncheck()
    expect(page.locator(".run:visible h3")).to_have_text(["a", "b"])
    page.get_by_label("Only with errors").check()
    assert questions(page) == ["Question 3?"]


def test_the_ticks_and_the_list_agree_after_going_back(open_report):
    page = open_report(runs("a", [1, 1]) + runs("b", [1, 0]))
    page.get_by_label("Only where contestants disagree").check()
    page.goto("about:blank")
    page.go_back()
    expect(page.get_by_label("Only where contestants disagree")).to_be_checked()
    expect(page.locator(".task:visible .question b")).to_have_text(["Question 1?"])


def test_a_question_is_shown_as_written_and_folded_when_long(open_report):
    code, long = "Что выведет код?\nif x:\n    print(1)", "Очень длинный вопрос. " * 320 + "Конец?"
    page = open_report([result("a", n, 1, question=text) for n, text in enumerate([long, code])])
    page.set_viewport_size({"width": 360, "height": 740})
    assert questions(page)[1] == code
    assert page.locator(".task").first.bounding_box()["height"] < 740 / 2
    page.get_by_text("The whole question").click()
    assert page.locator(".whole p").inner_text() == long


@pytest.mark.parametrize("costs", [(8e-6, 1e-5, 2.25e-5), (1e-9, 2.4e-5, 0.7), (0, 1e-4, 9500)])
def test_the_charts_labels_are_whole_and_can_be_told_apart(open_report, costs):
    names = [f"planner with a large model and a {size} executor" for size in ("big", "mid", "wee")]
    page = open_report([result(n, 0, 1, cost=cost) for n, cost in zip(names, costs, strict=True)])
    frame = page.locator("#chart svg").bounding_box()
    ticks = page.locator("#chart [id^=xtick] text")
    values = [float(text.replace(",", "")) for text in ticks.all_text_contents()]
    assert len(values) > 2 and values == sorted(set(values))
    edges = [
        x for t in ticks.all() for b in [t.bounding_box()] for x in (b["x"], b["x"] + b["width"])
    ]
    edges = [frame["x"], *edges, frame["x"] + frame["width"]]
    assert edges == sorted(edges)
    for size in ("big", "mid", "wee"):
        expect(page.locator("#chart").get_by_text(size)).to_have_count(1)


def test_each_graph_shows_the_path_that_its_run_took(open_report):
    forked = result("a", 0, 1, path=["plan", "left", "right", "finish"])
    looped = result("b", 0, 1, path=["plan", "retry", "plan", "left", "finish"])
    unrecorded = result("c", 0, 1, steps=[new_step("plan", "model"), new_step("left", "note")])
    page = open_report([forked, looped, unrecorded], dict.fromkeys("abc", GRAPH))

    def taken(agent):
        graph = page.locator(".run", has=page.get_by_role("heading", name=agent)).locator(".graph")
        expect(graph.locator("rect")).to_have_count(5)
        edges = set(graph.locator("path.taken").all_text_contents())
        return graph.locator("g.taken").all_text_contents(), edges

    assert taken("a") == (
        ["plan", "left", "right", "finish"],
        {"plan → left", "plan → right", "left → finish", "right → finish"},
    )
    assert taken("b") == (
        ["plan ×2", "left", "retry", "finish"],
        {"plan → retry", "retry → plan", "plan → left", "left → finish"},
    )
    assert taken("c") == (["plan", "left"], set())


def test_a_real_comparison_draws_every_archetypes_graph_and_path(browser, server, tmp_path):
    compare(
        [{"question": "What is the capital of Zorn?", "answer": "Velm"}],
        agents=[*REASONING, "create_agent"],
        tools=[make_tool()[0]],
        model="openai:test",
        base_url=server.url,
        out=tmp_path,
        progress=False,
    )
    with browser.new_page() as page:
        page.goto((tmp_path / "report.html").as_uri())
        expect(page.locator(".run .graph")).to_have_count(len(REASONING) + 1)
        for graph in page.locator(".graph").all():
            edges = graph.locator("path.taken").all_text_contents()
            nodes = {text.split(" ×")[0] for text in graph.locator("g.taken").all_text_contents()}
            assert len(nodes) > 1
            assert {node for edge in edges for node in edge.split(" → ")} == nodes
        react = page.locator(".run", has=page.get_by_role("heading", name="react", exact=True))
        expect(react.locator("g.taken")).to_have_text(["begin", "think ×2", "act", "finish"])


def test_text_stays_text_and_fits_a_phone_in_plain_and_in_packed_traces(open_report):
    call = {"id": "1", "name": MARKUP, "args": {MARKUP: MARKUP}}
    step = new_step(MARKUP, "tool", thought=MARKUP, plan=[MARKUP], call=call, result=MARKUP)
    texts = dict.fromkeys(("question", "family", "answer", "reason", "report", "end_state"), MARKUP)
    fields = texts | {"expected": [MARKUP], "steps": [step], "path": [MARKUP], "scorer": "judge"}
    results = [
        result(agent, f"{MARKUP}{task}", 1, **fields)
        for task in range(3)
        for agent in (MARKUP, "x" * 200 + "\ud83d")
    ]
    results[2]["report"] = "long " * 500_000  # what comes after this is packed
    graphs = {MARKUP: {"nodes": [MARKUP], "edges": [[MARKUP, MARKUP, True]]}}
    page = open_report(results, graphs, {"tasks": MARKUP, "contestants": {MARKUP: {MARKUP: [1]}}})
    last = page.locator(".task").last
    expect(last.locator(".run")).to_have_count(0)
    last.locator("summary").click()
    for task in (page.locator(".task").first, last):
        expect(task.locator(".answer")).to_have_text([MARKUP, MARKUP])
        expect(task.locator(".run header").first).to_contain_text("by a model as judge")
    expect(page.locator("img")).to_have_count(0)
    expect(page.locator("script")).to_have_count(1)
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert "<img" not in report.notebook_html(summary_of(results))


def test_a_score_that_the_end_state_may_have_given_is_not_called_the_judges(open_report):
    page = open_report([result("react", 0, 0, scorer="judge+expected_calls")])
    expect(page.locator(".run header .chip")).to_have_text(["0.00"])


def test_a_long_list_of_tasks_comes_a_page_at_a_time_and_is_searched_whole(open_report):
    page = open_report(runs("a", [1] * 150))
    expect(page.locator(".task:visible")).to_have_count(100)
    page.get_by_role("button", name="Show more").click()
    expect(page.locator(".task:visible")).to_have_count(150)
    page.get_by_label("Search the questions").fill("question 149")
    assert questions(page) == ["Question 149?"]
    page.get_by_text("Question 149?").click()
    expect(page.locator(".answer:visible")).to_have_text("yes")


@pytest.mark.parametrize(
    ("results", "headline"),
    [
        ([], "Nothing to compare."),
        (runs("a", ["error"]) + runs("b", ["error"]), "Nothing to compare."),
        (runs("a", [None]) + runs("b", [None]), "No scores to compare."),
        (
            runs("a", [0], tokens=0, seconds=0) + runs("b", [0], tokens=0, seconds=0),
            "No contestant",
        ),
    ],
)
def test_a_comparison_with_nothing_to_rank_still_gets_its_pages(results, headline, tmp_path):
    report.write(tmp_path, summary_of(results), results, {})
    assert f"<h2>{headline}" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert headline in report.notebook_html(summary_of(results))


def test_a_spreadsheet_runs_nothing_in_the_csv(tmp_path):
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", " =1", "＝1"]
    plain = ['a,"b"\n=c', "Цедра", "007", "-5", "a=b"]
    results = [result("a", n, 1, answer=text) for n, text in enumerate(formulas + plain)]
    results.append(result("=agent", "=id", 0.5, question="=q", answer="😀" * 20_000))
    results[-1] |= {"model": "large", "tokens_by_model": {"large": {}, "small": {}}}
    report.write(tmp_path, summary_of(results), results, {})
    assert (tmp_path / "results.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    with (tmp_path / "results.csv").open(encoding="utf-8-sig", newline="") as file:
        *rows, last = csv.DictReader(file)
    assert [row["answer"] for row in rows] == [f"'{text}" for text in formulas] + plain
    cells = {"agent": "'=agent", "task_id": "'=id", "question": "'=q", "score": "0.5", "cost": ""}
    assert last.items() >= cells.items()
    assert len(last["answer"].encode("utf-16-le")) // 2 < 32_767
    assert last["model"] == "large, small"


def test_a_failed_write_leaves_the_old_files(tmp_path):
    results = runs("a", [1])
    report.write(tmp_path, summary_of(results), results, {})
    before = {path.name: path.read_bytes() for path in tmp_path.iterdir()}

    def interrupted():
        yield result("a", 7, 0)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        report.write(tmp_path, summary_of(results), interrupted(), {})
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_the_traces_are_never_all_in_memory(tmp_path):
    class Results:
        def __iter__(self):
            return (result("a", n, 1, report=f"{n:05}" * 20_000) for n in range(200))

    report.write(tmp_path, summary_of([]), [], {})  # imports and templates are not the subject
    tracemalloc.start()
    report.write(tmp_path, summarize(Results(), ["a"], {}, 200), Results(), {})
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 200 * 100_000 / 2
