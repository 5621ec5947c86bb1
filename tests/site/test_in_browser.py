"""The real site, built once from the published results and read in Chromium."""

import json
import os
import re
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise

import pytest
from playwright.sync_api import expect

from archetypes import registry
from archetypes.models import ScriptedModel
from tests.support.agents import ALL
from tests.support.pages import ROOT, blocks

RESULTS = ROOT / os.environ.get("ARCHETYPES_SITE_RESULTS", "benchmarks/results")
PHONE, LAPTOP = {"width": 375, "height": 700}, {"width": 1366, "height": 768}
ANSWERS = {
    "reflex": "It is 42.",
    "react": "34,006.32",
    "planner_executor": "37 of the 40 tickets",
    "self_ask": "34,006.32",
    "reflection": "refunded 371.58",
    "deep_research": "Norvik",
    "code_act": "116,999.82",
}
NO_SCRIPT = {"body": "", "content_type": "text/javascript"}
# What is wrong with a drawn graph: clipped or tiny labels, and edges that miss an end, cross a
# node, or run along an unrelated edge.
FAULTS = """(svg) => {
  const boxes = Object.fromEntries([...svg.querySelectorAll(".node")].map(
    (node) => [node.dataset.node, node.querySelector("rect").getBBox()]));
  const within = ({ x, y }, box, margin) => x > box.x - margin && y > box.y - margin
    && x < box.x + box.width + margin && y < box.y + box.height + margin;
  const faults = [];
  for (const node of svg.querySelectorAll(".node")) {
    const { x, y, width } = node.querySelector("text").getBBox();
    const fits = within({ x: x + width, y }, boxes[node.dataset.node], 0);
    if (!width || !fits) faults.push(node.dataset.node);
  }
  for (const text of svg.querySelectorAll("text")) {
    const pixels = text.getScreenCTM().a * parseFloat(getComputedStyle(text).fontSize);
    if (pixels < 10) faults.push(`${text.textContent} at ${pixels}px`);
  }
  const lanes = [];
  for (const edge of svg.querySelectorAll(".edges path")) {
    const { from, to } = edge.dataset, length = edge.getTotalLength();
    const points = Array.from({ length: 41 }, (_, n) => edge.getPointAtLength(length * n / 40));
    const joins = within(points[0], boxes[from], 1) && within(points[40], boxes[to], 1);
    const crosses = points.some((p) => Object.values(boxes).some((box) => within(p, box, -1)));
    if (!joins || crosses || getComputedStyle(edge).stroke === "none") faults.push([from, to]);
    const upright = points.filter((p, n) => n && Math.abs(p.x - points[n - 1].x) < 0.01);
    for (const other of lanes.filter((each) => each.from !== from && each.to !== to)) {
      const near = (p) => other.upright.some((q) => Math.hypot(p.x - q.x, p.y - q.y) < 5);
      if (upright.filter(near).length > 3) faults.push([from, to, "along", other.from, other.to]);
    }
    lanes.push({ from, to, upright });
  }
  return faults;
}"""
# The header of each table that scrolls sideways, spills out of a cell, or has a cell with no name.
UNREADABLE = """() => {
  document.querySelectorAll("article [hidden]").forEach((each) => (each.hidden = false));
  document.querySelectorAll("details").forEach((each) => (each.open = true));
  const spills = (box) => box.scrollWidth > box.clientWidth + 1;
  const scrolls = (box) => box.tagName !== "ARTICLE" && (spills(box) || scrolls(box.parentElement));
  const named = (cell) => /^".*\\p{L}/u.test(getComputedStyle(cell, "::before").content);
  return [...document.querySelectorAll("article table")].filter((table) => {
    const cells = [...table.querySelectorAll("td")].filter((cell) => cell.checkVisibility());
    const nameless = !table.tHead.checkVisibility()
      && !cells.filter((cell) => cell.cellIndex > 0).every(named);
    return !cells.length || scrolls(table) || cells.some(spills) || nameless;
  }).map((table) => table.tHead.textContent.trim().replace(/\\s+/g, " "));
}"""


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *args):
        pass


def stored_results():
    return {path: path.stat().st_mtime_ns for path in RESULTS.rglob("*")}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder, before = tmp_path_factory.mktemp("site"), stored_results()
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", folder]
    subprocess.run(command, cwd=ROOT, check=True)
    assert stored_results() == before
    return folder


@pytest.fixture(scope="module")
def address(built):
    """Under a folder, as on a project's pages, so that a link from the root would break."""
    handler = partial(QuietHandler, directory=built.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/{built.name}/"
        server.shutdown()


@pytest.fixture
def new_page(browser, address):
    """Whatever a test opens must load fully, raise no error, and ask for nothing from outside."""
    contexts, faults = [], []

    def refuse(route):
        faults.append(route.request.url)
        route.abort()

    def new(search=False, viewport=LAPTOP, **options):
        context = browser.new_context(
            base_url=address, viewport=viewport, reduced_motion="reduce", **options
        )
        contexts.append(context)
        context.route(lambda url: not url.startswith(address), refuse)
        if not search:  # indexing costs more than all the rest of a page
            context.route("**/workers/search*", lambda route: route.fulfill(**NO_SCRIPT))
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("response", lambda reply: reply.status >= 400 and faults.append(reply.url))
        return context.new_page()

    yield new
    for context in contexts:
        context.close()
    assert faults == []


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def assert_fits(page):
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


def test_no_page_names_an_outside_resource_or_keeps_a_placeholder(built):
    """Opening every page would double this file's time, so all are read, and some opened."""
    outside = r"""["']?(?:https?:)?//"""
    loads = rf"<(?!a\b)\w+[^>]*\s(?:src|srcset|href|data|poster)={outside}|url\({outside}|@import"
    files = [*built.rglob("*.html"), *built.rglob("*.css")]
    assert built / "example-report.html" in files
    for file in files:
        text = file.read_text("utf-8")
        assert not re.findall(loads, text), file
        # For a Mermaid block, the theme would fetch its script.
        assert not re.findall(r'class="mermaid"|<!-- .*', text), file


@pytest.mark.parametrize("name", ALL)
def test_an_archetypes_graph_draws_and_its_run_steps_by_keyboard(new_page, name):
    page = new_page(viewport=PHONE)
    page.goto(f"archetypes/{name}/")
    compiled = registry.get(name).build(ScriptedModel(), []).get_graph()
    edges = [[edge.source, edge.target] for edge in compiled.edges]
    drawn = page.locator(".diagram .edges path").evaluate_all(
        "edges => edges.map(({ dataset }) => [dataset.from, dataset.to])"
    )
    assert sorted(drawn) == sorted(e for e in edges if not {"__start__", "__end__"} & set(e))
    for graph in page.locator(".graph").all():
        assert graph.evaluate(FAULTS) == []
    assert_fits(page)

    stepper = page.locator(".stepper")
    path = stepper.locator(".visits > li").evaluate_all("all => all.map((li) => li.dataset.node)")
    assert (path[0], path[-1]) == ("begin", "finish")
    assert all([*pair] in edges for pair in pairwise(path))
    labels = page.get_by_text("model-written replies, one run. python -m benchmarks.jobs")
    expect(labels).to_have_count(0 if name == "reflex" else 1)
    marked, shown = stepper.locator(".node.now"), stepper.locator(".visits > li:visible")
    stepper.focus()
    for node in path[:4]:
        assert marked.get_attribute("data-node") == shown.get_attribute("data-node") == node
        press(page, "ArrowRight")
    press(page, "End", "ArrowRight")
    expect(shown.locator(".answer")).to_contain_text(ANSWERS[name])
    press(page, "ArrowLeft")
    assert marked.get_attribute("data-node") == path[-2]
    press(page, "Home", "Tab", "Tab", "Tab", "Enter")  # to the Next button
    assert marked.get_attribute("data-node") == path[1]
    assert stepper.locator(".edges .now").get_attribute("data-to") == path[1]


def test_the_chooser_works_by_keyboard(new_page):
    page = new_page()
    page.goto("choose/")
    outcome, questions = page.locator(".outcome:visible"), page.locator("fieldset:visible")
    assert (questions.count(), outcome.count()) == (1, 0)
    questions.get_by_role("radio").first.focus()
    press(page, "Space")
    expect(outcome).to_contain_text("A plain model call will do")
    press(page, "ArrowDown", "Tab", "Space", "Tab", "ArrowUp", "Tab", "ArrowDown")
    expect(outcome).to_contain_text("Try code_act")
    press(page, "ArrowDown")
    expect(outcome).to_contain_text("Try self_ask")
    press(page, "Shift+Tab", "Shift+Tab", "ArrowDown")
    expect(outcome).to_contain_text("approve_writes=True")
    expect(questions).to_have_count(2)
    for name in ("Install", "A whole refund desk"):
        expect(outcome.get_by_role("link", name=name)).to_be_visible()
    outcome.get_by_role("link", name="See reflection work").press("Enter")
    expect(page.locator("h1")).to_contain_text("Reflection")


def test_without_scripts_links_lead_to_every_outcome_and_a_run_is_whole(new_page):
    page = new_page(java_script_enabled=False)
    page.goto("choose/")
    targets = {link.get_attribute("href") for link in page.locator("fieldset a:visible").all()}
    assert {f"#to-{name}" for name in [*ALL, "direct"]} < targets
    assert all(page.locator(target).is_visible() for target in targets)
    page.goto("archetypes/react/")
    expect(page.locator(".stepper").first.locator(".answer")).to_be_visible()


def test_search_finds_what_people_ask_for(new_page):
    page = new_page(search=True)
    page.goto("")
    box, first = page.get_by_role("textbox", name="Search"), page.locator(".md-search-result__link")
    for words, place in {
        "self-ask": "/archetypes/self_ask/",
        "human in the loop": "/guides/context-approval-resume/",
        "approval": "/guides/context-approval-resume/",
        "HITL": "/guides/context-approval-resume/",
        "LangSmith": "/guides/(roles|logs)/",
        "reproduce": "/results/",
        "install": "/install/",
        "quickstart": "/install/",
        "recursion_limit": "/guides/switch-from-create-agent/",
    }.items():
        box.clear()
        box.press_sequentially(words)
        expect(first.first).to_have_attribute("href", re.compile(place), timeout=30_000)


def test_no_listing_of_source_is_searched(built):
    index = (built / "search/search_index.json").read_text("utf-8")
    assert "max_repeats" in index and "times_seen" not in index
    assert "action_requests" in index and "check_same_thread" not in index  # nor a long example


def test_an_example_that_continues_the_first_is_copied_with_it(new_page):
    page = new_page(permissions=["clipboard-read", "clipboard-write"])
    page.goto("guides/hybrids/")
    first, second, _ = (
        b.code for b in blocks((ROOT / "docs/guides/hybrids.md").read_text("utf-8"))
    )
    page.get_by_title("Copy to clipboard").nth(1).click()
    assert page.evaluate("navigator.clipboard.readText()") == f"{first}\n{second}".rstrip()


@pytest.mark.parametrize("path", ["reference/faults/", "reference/tools/", "results/"])
def test_a_phone_shows_wordy_tables_whole(new_page, path):
    page = new_page(viewport=PHONE)
    page.goto(path)
    boxes = page.locator("[data-stacked] td:visible").evaluate_all(
        "cells => cells.map((cell) => cell.getBoundingClientRect().toJSON())"
    )
    assert boxes and all(box["width"] > 300 and box["right"] <= PHONE["width"] for box in boxes)
    assert_fits(page)


def test_the_home_pages_first_screen_has_what_the_product_does(new_page):
    page = new_page()
    page.goto("")
    expect(page.locator(".catalog a svg:visible")).to_have_count(len(ALL))
    expect(page.locator(".claims strong")).to_have_count(4)
    expect(page.locator(".claims")).to_be_in_viewport(ratio=1)


def test_the_small_models_scores_are_under_results_alone(built):
    assert "benchmarks/suite.yaml" in (built / "results/index.html").read_text("utf-8")
    for file in [
        *built.glob("archetypes/*/*.html"),
        built / "choose/index.html",
        built / "index.html",
    ]:
        assert "benchmarks/suite.yaml" not in file.read_text("utf-8"), file


def test_the_traces_stand_beside_a_whole_report(new_page):
    page = new_page(viewport=PHONE)
    page.goto("side-by-side/")
    assert_fits(page)
    assert page.locator(".side-by-side header strong").all_text_contents() == ALL
    page.locator("iframe").scroll_into_view_if_needed()
    summary = json.loads((RESULTS / "suite/summary.json").read_bytes())
    expect(page.frame_locator("iframe").locator(".task")).to_have_count(summary["tasks"])


def test_every_table_fits_a_phone_and_names_its_cells(built, new_page):
    pages = [
        f"{file.parent.relative_to(built)}/"
        for file in sorted(built.rglob("index.html"))
        if re.search(r"<table\b", file.read_text("utf-8"))
    ]
    assert {"results/", "./", "archetypes/react/"} < set(pages)
    page, unreadable = new_page(viewport={"width": 390, "height": 800}), {}
    for path in pages:
        page.goto(path)
        if tables := page.evaluate(UNREADABLE):
            unreadable[path] = tables
    assert unreadable == {}


def test_a_cards_figures_have_the_names_of_their_columns(new_page):
    page = new_page(viewport={"width": 390, "height": 800})
    page.goto("results/")
    table = page.locator(".matrix").first
    headers = table.locator("thead th").evaluate_all(
        "all => all.map((th) => th.firstChild.textContent)"
    )
    last_row = table.locator("tbody tr").last.locator("td")
    names = [cell.get_attribute("data-label").splitlines()[0] for cell in last_row.all()]
    assert names == headers[1:]
