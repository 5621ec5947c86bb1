"""Every table of the real site, read on a phone in Chromium."""

# ruff: noqa: F811

import re

from tests.site.test_in_browser import address, built, new_page  # noqa: F401

PHONE = {"width": 390, "height": 800}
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


def test_every_table_fits_a_phone_and_names_its_cells(built, new_page):
    pages = [
        f"{file.parent.relative_to(built)}/"
        for file in sorted(built.rglob("index.html"))
        if re.search(r"<table\b", file.read_text("utf-8"))
    ]
    assert {"results/", "choose/", "archetypes/react/"} < set(pages)
    page, unreadable = new_page(viewport=PHONE), {}
    for path in pages:
        page.goto(path)
        if tables := page.evaluate(UNREADABLE):
            unreadable[path] = tables
    assert unreadable == {}


def test_a_cards_figures_have_the_names_of_their_columns(new_page):
    page = new_page(viewport=PHONE)
    page.goto("results/")
    table = page.locator(".matrix").first
    headers = table.locator("thead th").evaluate_all(
        "all => all.map((th) => th.firstChild.textContent)"
    )
    last_row = table.locator("tbody tr").last.locator("td")
    names = [cell.get_attribute("data-label").splitlines()[0] for cell in last_row.all()]
    assert names == headers[1:]
