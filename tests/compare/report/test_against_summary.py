"""Every figure and verdict on the page of a real comparison, against its stored data."""

import json
import re
from decimal import Decimal
from pathlib import Path
from statistics import fmean

import pytest

from archetypes.compare import compare, ship
from tests.support.server import Server, refusal

# Of the scored tasks, each model is right on so many; `flaky` also fails on a few.
RIGHT = {"large": 24, "medium": 23, "flaky": 15, "small": 2}
TASKS = [
    {"question": f"Вопрос {n}?", "answer": "Velm" if n < 24 else "", "family": f"kind {n % 2}"}
    for n in range(26)
]
COLUMNS = {
    "score": "score_with_errors",
    "95% interval": "interval",
    "EM": "exact_match",
    "F1": "f1",
    "runs": "runs",
    "errors": "errors",
    "score without errors": "score",
    "model calls": "model_calls",
    "tool calls": "tool_calls",
    "tokens": "tokens",
    "median s": "seconds_median",
    "p95 s": "seconds_p95",
    "money": "cost",
}


def reply(request):
    number, model = int(re.search(r"\d+", request["messages"][-1]["content"])[0]), request["model"]
    if model == "flaky" and number in (3, 20, 25):
        return refusal("Broken", 410)
    return "Velm" if number < RIGHT[model] else f"Nib, says {model}"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    server = Server()
    server.brain = reply
    agents = {name: {"archetype": "direct", "model": f"openai:{name}"} for name in RIGHT}
    prices = ["large=30,60", "medium=3,6", "flaky=1,2", "small=0.2,0.4"]
    settings = {"model": "openai:large", "base_url": server.url, "progress": False}
    out = tmp_path_factory.mktemp("out")
    compare(TASKS, agents=agents, prices=prices, repeats=2, out=out, **settings)
    server.close()
    return Path(out)


@pytest.fixture(scope="module")
def page(browser, folder):
    with browser.new_page(offline=True) as page:
        page.goto((folder / "report.html").as_uri())
        yield page


@pytest.fixture(scope="module")
def summary(folder):
    return json.loads((folder / "summary.json").read_bytes())


def shows(text, *values):
    """Whether the text's numbers are these values, rounded, and money to two digits."""
    values = [v for each in values for v in (each if isinstance(each, list) else [each])]
    found = [Decimal(n.replace(",", "")) for n in re.findall(r"-?\d[\d,]*\.?\d*", text)]
    known = [value for value in values if value is not None]
    return len(found) == len(known) and all(
        abs(float(number) - value) <= 0.5001 * 10.0 ** number.as_tuple().exponent
        and ("$" not in text or float(number) == pytest.approx(value, rel=0.05))
        for number, value in zip(found, known, strict=True)
    )


def table(page, name):
    cells = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent.trim()))"
    return page.locator(f"{name} tr").evaluate_all(cells)


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def test_the_recommendation(page, summary):
    advice = summary["recommendation"]
    assert texts(page, "#recommendation h2, #recommendation h2 + p, .caveats li") == [
        *(advice["headline"], advice["text"], *advice["caveats"], *summary["notices"])
    ]
    assert shows(
        texts(page, ".top p")[0],
        summary["tasks"],
        len(RIGHT),
        len(RIGHT),
        2 * len(RIGHT) * len(TASKS),
    )
    name = advice["contestant"]
    standing, own = advice["standings"][name], summary["agents"][name]
    tiles = texts(page, ".tiles p > *")
    assert tiles[0] == f"{name} scores"
    assert shows(" ".join(tiles[1:3]), standing["score"], standing["interval"])
    assert shows(tiles[4], standing["cost"])
    assert shows(" ".join(tiles[7:]), own["seconds_median"], 95, own["seconds_p95"])


def test_the_contestants(page, summary):
    advice, (headings, *rows) = summary["recommendation"], table(page, "#contestants")
    rows = rows[:-2]  # the estimates
    assert set(headings) == {"agent", "pass^2", *COLUMNS} and len(rows) == len(RIGHT)
    assert summary["agents"]["flaky"]["errors"] == 6
    for label, *cells in rows:
        name = label.split()[0]
        own = summary["agents"][name]
        for heading, cell in zip(headings[1:], cells, strict=True):
            value = own["pass_k"]["2"] if heading == "pass^2" else own[COLUMNS[heading]]
            assert shows(cell, value), (name, heading)
        mark = "recommended" if advice["verdict"] == "recommended" else "so far"
        assert (mark in label) == (name == advice["contestant"])
        assert ("clearly worse" in label) == (name in advice["clearly_worse"])
        assert label.endswith(f"openai:{name}")


def test_the_estimates(page, summary):
    hybrids, (headings, *rows) = summary["hybrids"], table(page, "#contestants")
    keys = COLUMNS | {"score": "score"}
    for kind, (label, *cells) in zip(("router", "cascade"), rows[-2:], strict=True):
        assert label == f"{kind} (estimate)" and hybrids[kind]["tokens"] > 0
        for heading, cell in zip(headings[1:], cells, strict=True):
            value = None if "without" in heading else hybrids[kind].get(keys.get(heading))
            assert shows(cell, value), (kind, heading)
    figures = hybrids["tasks"], hybrids["best_single"]["score"], hybrids["perfect_choice"]
    assert shows(texts(page, "#hybrids")[0], *figures)


def test_the_code_is_what_ship_writes(page, folder, tmp_path):
    ship(folder, tmp_path / "agent.py")
    assert texts(page, "#ship pre") == [(tmp_path / "agent.py").read_text("utf-8")]


def test_the_differences(page, summary):
    pairs = summary["recommendation"]["differences"]
    assert {pair["clear"] for pair in pairs} == {True, False}
    for pair, row in zip(pairs, table(page, "#differences")[1:], strict=True):
        names, by, interval, p, clear = row
        assert names == f"{pair['ahead']} − {pair['behind']}"
        assert shows(f"{by} {interval}", pair["by"], pair["interval"])
        assert p == "< 0.001" if pair["p"] < 0.001 else shows(p, pair["p"])
        assert clear == ("yes" if pair["clear"] else "no")


def test_the_families(page, summary):
    families, (headings, *rows) = summary["recommendation"]["families"], table(page, "#grid")
    for (family, advice), (label, *cells) in zip(families.items(), rows, strict=True):
        assert label == f"{family} {advice['tasks']} tasks"
        for name, cell in zip(headings[1:], cells, strict=True):
            assert shows(cell, summary["agents"][name]["families"][family]["score_with_errors"])
    assert texts(page, "#families dd") == [
        f"{f['headline']} {f['text']}" for f in families.values()
    ]
    chosen = [each for each in families.values() if each["verdict"] == "recommended"]
    assert page.locator("#grid .chosen").count() == len(chosen)


def test_the_chart(page, summary):
    def centre(element):
        box = element.bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    standings = summary["recommendation"]["standings"].values()
    lines = page.locator("#chart [id^=ytick] path[clip-path]").all()
    bottom, top = (
        line.evaluate("e => e.getBoundingClientRect().y") for line in lines[:: len(lines) - 1]
    )
    dots = [centre(dot) for dot in page.locator("#chart [id^=line2d] > g[clip-path] use").all()]
    shown = [*standings, summary["hybrids"]["router"], summary["hybrids"]["cascade"]]
    by_cost = [x for _, (x, _) in sorted(zip((s["cost"] for s in shown), dots, strict=True))]
    assert by_cost == pytest.approx(sorted(by_cost), abs=0.01)
    heights = [(bottom - y) / (bottom - top) for _, y in dots]
    assert heights == pytest.approx([each["score"] for each in shown], abs=0.01)


def test_each_task(page, folder):
    results = [json.loads(line) for line in (folder / "results.jsonl").read_bytes().splitlines()]
    tasks = page.locator(".task").all()
    assert texts(page, ".question b") == [task["question"] for task in TASKS]
    for task, given in zip(tasks, TASKS, strict=True):
        chips, cards = texts(task, ".chips .chip"), iter(texts(task, ".run"))
        assert len(chips) == len(RIGHT)
        for name, _, said in (chip.partition(" ") for chip in chips):
            own = [r for r in results if (r["agent"], r["question"]) == (name, given["question"])]
            if own[0]["status"] == "error":
                assert said == "error"
            else:
                assert shows(said, fmean(r["score"] for r in own) if given["answer"] else None)
            for run in own:
                card = next(cards)
                assert (run["reason"] or run["answer"]) in card
                if run["status"] != "error":
                    usage = run["usage"]
                    tokens = usage["input_tokens"] + usage["output_tokens"]
                    spent = usage["model_calls"], usage["tool_calls"], tokens, run["cost"]
                    *_, head = card.partition("Trace")[0].partition(f"run {run['repeat'] + 1}")
                    assert shows(head.rpartition("·")[0], run["score"], *spent)
