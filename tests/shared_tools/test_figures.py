"""Numbers stay what they were, and a table's passages stand alone, in each format."""

import io
import re
from zipfile import ZipFile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shared_tools.documents import document_search

WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
ROWS = [(f"Town{n}", str(n * 111), "" if n % 9 == 4 else str(n * 7)) for n in range(90)]
HEADER = ("Город", "Revenue", "Staff")


def passages(folder, name, content, query="needle", on_skip=pytest.fail, **options):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    found = document_search(folder, k=999, on_skip=on_skip, **options).invoke(query)
    return [passage.split(": ", 1)[1] for passage in found.split("\n\n")]


def docx(body):
    with ZipFile(file := io.BytesIO(), "w") as archive:
        xml = f'<w:document xmlns:w="{WORD}" xmlns:m="m"><w:body>{body}</w:body></w:document>'
        archive.writestr("word/document.xml", xml)
    return file.getvalue()


def run(text, look="", space="w"):
    return f"<{space}:r><w:rPr>{look}</w:rPr><{space}:t>{text}</{space}:t></{space}:r>"


def printed(browser, html):
    page = browser.new_page()
    page.set_content(f"<title>T</title>{html}")
    content = page.pdf()
    page.close()
    return content


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("10<sup>6</sup>, 10<sup>-3</sup>5, 2<sup>n+1</sup>", "10^6, 10^(-3)5, 2^(n+1)"),
        ("1987<a href='#n'><sup>2</sup></a> 1988<sup><a>[3]</a></sup>", "1987^2 1988[3]"),
        ("1987<a href='#n'>2</a>, 1988.<a href='#n'>3</a>", "1987 2, 1988. 3"),
        ("1011<sub>2</sub> log<sub>2</sub>8 H<sub>2</sub>O", "1011_2 log_(2)8 H2O"),
        ("21<sup>st</sup> 1<b>2</b>3 1<wbr>000 a[1](2)", "21st 123 1000 a[1](2)"),
        ("<del>90</del>60 <s>9</s><ins>6</ins>", "~~90~~ 60 ~~9~~ 6"),
        ("<i style='text-decoration: line-through'>90</i>60", "~~90~~ 60"),
        ("10<span style='vertical-align:super'>6</span>", "10^6"),
        ("<span>12</span><span>34</span> $19<small>99</small>", "12 34 $19 99"),
        ("<span class=a>19</span>.<span class=b>99</span>", "19.99"),
        ("<span lang=ru>20</span><span lang=en>19</span>", "2019"),
        ("<span hidden>7001</span><b style='display: none'>7</b>10", "10"),
        ("<math><mn>2</mn><mfrac><mn>1</mn><mn>2</mn></mfrac></math>", "2 1/2"),
        ("<math><msup><mn>10</mn><mn>6</mn></msup></math>", "10^6"),
        ("12<img alt=5>34<br>56<div>78</div>", "12 5 34 56 78"),
        ("<div><a href='/x'>\n<img src='a.png'>\n</a></div>", ""),
        ("<table><td>1<br>2<td>3<sup>4</sup><td><p>5<p>6</table>", "| 1 2 | 3^4 | 5 6 |"),
        ("<table><td><h1>1</h1><td>2<table><td>3<td>4</table></table>", "↵ # 1 ↵ 2 | 3 | 4 |"),
    ],
)
def test_html(tmp_path, html, text):
    assert passages(tmp_path, "a.html", f"needle {html}") == [f"needle {text}".strip()]


@pytest.mark.parametrize(
    ("runs", "text"),
    [
        (run(10) + run(6, '<w:vertAlign w:val="superscript"/>'), "10^6"),
        (run(10) + run(6, '<w:position w:val="6"/>'), "10^6"),
        (run(90, "<w:strike/>") + run(60) + run(5, "<w:b/>"), "~~90~~ 605"),
        (run(90, "<w:dstrike/>") + run(60), "~~90~~ 60"),
        (f"<w:del>{run(90)}</w:del><w:ins>{run(60)}</w:ins>{run(7, '<w:vanish/>')}", "60"),
        (run(1) + "<w:r><w:cr/></w:r>" + run(2), "1 2"),
        (
            f"<m:oMath><m:e>{run(10, space='m')}</m:e><m:sup>{run(6, space='m')}</m:sup></m:oMath>",
            "10^6",
        ),
    ],
)
def test_docx_even_in_a_cell(tmp_path, runs, text):
    body = f"<w:p>{run('needle')}</w:p><w:tbl><w:tr><w:tc><w:p>{runs}</w:p></w:tc></w:tr></w:tbl>"
    assert passages(tmp_path, "a.docx", docx(body)) == [f"needle | {text} |"]


FIGURES = "10<sup>6</sup> в 1987<sup>2</sup>, 1<b>2</b>3 5<sub>2</sub> CO<sub>2</sub>"


@pytest.mark.parametrize("turn", [0, 90, 180, 270])
def test_a_pdfs_figures_at_any_turn(tmp_path, browser, turn):
    html = f"<div style='width: 400px; height: 400px; rotate: {turn}deg'>needle {FIGURES}"
    text = "needle 10^6 в 1987^2, 123 5 2 CO2"
    assert passages(tmp_path, "a.pdf", printed(browser, html)) == [text]


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("Ёлки שלום עולם &#x10fffd;", "Ёлки שלום עולם \ufffd"),
        ("<p style='columns: 2'>One 1<br>two 2<br>three 3<br>four 4", "One 1 two 2 three 3 four 4"),
        ("<table cellspacing=0><td>1110<td>70</table>", "1110 70"),
        (
            "<table border=1 cellspacing=0 cellpadding=0 style='border-collapse: collapse'>"
            "<tr><td>1110<td>70<tr><td>10<sup>6</sup><td>a<br>b</table><p>End",
            "| 1110 | 70 | | 10^6 | a b | End",
        ),
    ],
    ids=["languages", "columns", "cells", "ruled cells"],
)
def test_pdf(tmp_path, browser, html, text):
    assert passages(tmp_path, "a.pdf", printed(browser, f"<p>needle</p>{html}")) == [
        f"needle {text}"
    ]


def as_html(attributes=""):
    rows = "".join("<tr><td>" + "<td>".join(row) for row in ROWS)
    header = f"<thead><tr><th>{'<th>'.join(HEADER)}</thead>"
    return f"<h2>Europe</h2><table {attributes}><caption>In euros</caption>{header}{rows}</table>"


def as_docx():
    def cell(text):
        return f"<w:tc><w:p>{run(text)}</w:p></w:tc>"

    rows = "".join(f"<w:tr>{''.join(map(cell, row))}</w:tr>" for row in [HEADER, *ROWS])
    heading = f'<w:p><w:pPr><w:pStyle w:val="Heading2"/></w:pPr>{run("Europe")}</w:p>'
    return docx(f"{heading}<w:p>{run('In euros')}</w:p><w:tbl>{rows}</w:tbl>")


def as_text(form, rule="", heading="## Europe"):
    rows = [form.format(*row) for row in [HEADER, *ROWS]]
    return "\n".join([heading, "\nIn euros\n", rows[0], *[rule] * bool(rule), *rows[1:]])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.html", as_html()),
        ("a.docx", as_docx()),
        ("a.md", as_text("| {} | {} | {} |", "|:--|--:|-|")),
        ("a.md", as_text("{} | {} | {}", "--- | --- | ---")),
        ("a.txt", as_text("{}\t{}\t{}")),
        ("a.rst", as_text("{:8} {:8} {}", "=======  =======  =====", "Europe\n------")),
    ],
    ids=lambda value: value[:6],
)
def test_each_passage_of_a_table_has_its_section_caption_and_header(tmp_path, name, content):
    found = passages(tmp_path, name, content, "revenue", passage_chars=300)
    assert len(found) > 5 and max(map(len, found)) <= 300
    assert all(re.search(r"Europe.+In euros.+Город\W+Revenue\W+Staff", text) for text in found)
    rows = [re.findall(r"\w+", row) for text in found for row in re.findall("Town[^↵]*", text)]
    assert sorted(rows) == sorted([cell for cell in row if cell] for row in ROWS)


@pytest.mark.parametrize("look", ["border=1 cellspacing=0", "width=500"])
def test_each_passage_of_a_pdfs_table_has_the_header_on_its_page(tmp_path, browser, look):
    content = printed(browser, as_html(look))
    # The browser may print a blank last page. Every row is looked for below.
    found = passages(tmp_path, "a.pdf", content, "revenue", on_skip=print, passage_chars=300)
    assert len(found) > 5 and all("Город | Revenue | Staff" in text for text in found)
    rows = [re.findall(r"\w+", row) for text in found for row in re.findall("Town[^↵]*", text)]
    assert sorted(rows) == sorted([cell for cell in row if cell] for row in ROWS)


def test_merged_cells_and_a_header_in_tiers_reach_every_row(tmp_path):
    html = "<table><tr><th rowspan=2>Land<th colspan=2>2020<tr><th>Q1<th>Q2<tr><td rowspan=99>Peru"
    html += "<td>1<td>2<tr>" * 50 + "<td>needle<td>3"
    [text] = passages(tmp_path, "a.html", html, passage_chars=200)
    assert text.startswith("| Land | 2020 | 2020 | ↵ | Land | Q1 | Q2 | ↵ | Peru | ")
    assert text.endswith("| Peru | needle | 3 |")


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["\n", "\n\n", "|", "---", "# ", "\t", "  ", ". ", "```", "N"])))
def test_splitting_loses_no_number(parts):
    text = "".join(f" {n} " if part == "N" else part for n, part in enumerate(parts)) + "\nend"
    numbers = re.findall(r"\d+", text)
    search = document_search(
        [{"title": "needle", "id": "a", "text": text}], k=999, passage_chars=20
    )
    found = re.sub(r"\[a.*?\]", "", search.invoke("needle"))
    assert set(re.findall(r"\d+", found)) == set(numbers)
