"""What code does to the writer's Markdown."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from archetypes.compare.scoring.citations import with_ids
from archetypes.deep_research import build
from archetypes.models import ScriptedModel
from archetypes.parts.evidence.claims import Checker
from archetypes.parts.evidence.findings import Finding
from archetypes.parts.evidence.markdown import as_text
from archetypes.parts.evidence.report import labels_for
from tests.support.agents import action, make_tool

SOURCES = {
    "a": "Sales in 2023 were 400 units.",
    "b": "Sales in 2024 were 450 units.",
    "c.pdf#page=3": "Belsun designed the factory.",
    "c.pdf#page=3#2": "The factory cost 4,213,000 crowns.",
    "https://x.example/a_(b)": "It ships from https://shop.example/buy in three days.",
}
VIEWER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def written(report, answer="Done.", sources=SOURCES, title="Notes", question="Report on sales."):
    result = json.dumps([{"id": i, "title": title, "text": text} for i, text in sources.items()])
    replies = [
        {"subtopics": [{"title": "Sales", "queries": [action("lookup", topic="sales")]}]},
        {"relevant": [{"quote": text} for text in sources.values()], "next": {"answer": "Done."}},
        {"report": report, "answer": answer},
    ]
    lookup, _ = make_tool(does=lambda topic: result)
    agent = build(ScriptedModel(replies=replies), [lookup], max_gap_rounds=0, max_revisions=0)
    return agent.invoke({"messages": [question]})


def checked(markdown):
    findings = [Finding(id=f"quote-{i}", source=i, passage=text) for i, text in SOURCES.items()]
    return "\n\n".join(Checker(findings, "The budget is 777.", labels_for("")).blocks(markdown))


def kinds_in(markdown):
    blocks = VIEWER.parse(markdown)
    return {token.type for block in blocks for token in [block, *(block.children or ())]}


@pytest.mark.parametrize(
    ("draft", "shown"),
    [
        ("Now 450 [b], after 400 [a]. Then 450 [b].", "Now 450 [1], after 400 [2]. Then 450 [1]."),
        ("It sold 400. [a] It sold 450. [b]", "It sold 400. [1] It sold 450. [2]"),
        ("Both: 400 and 450 [a, b; x9].", "Both: 400 and 450 [1][2]."),
        ("It cost 4,213,000 [c.pdf#page=3#2].", "It cost 4,213,000 [1]."),
        ("The budget is 777. It sold 400 [a].", "The budget is 777. It sold 400 [1]."),
        ("Продано четыреста штук [a].", "Продано четыреста штук [1]."),
        ("It is one of two plants [a].", "It is one of two plants [1]."),
        ("**1. Sales:** (2) it sold 400 [a].", "**1. Sales:** (2) it sold 400 [1]."),
        ("So: 1. It sold 400 [a]. 2. Then 450 [b].", "So: 1. It sold 400 [1]. 2. Then 450 [2]."),
        ("See [the shop](https://x.example/a_(b)).", "See the shop [1]."),
        ("It ships in 3 days [https://x.example/a_(b)].", "It ships in 3 days [1]."),
        ("Buy at https://shop.example/buy.", "Buy at `https://shop.example/buy`."),
        ("It cost 4.2 million [c.pdf#page=3#2].", "It cost 4.2 million [1]."),
        # False citations
        ("It cost 4.3 million [c.pdf#page=3#2].", "It cost 4.3 million (unverified)."),
        ("It cost 4 million [c.pdf#page=3#2].", "It cost 4 million (unverified)."),
        ("It sold 400 [b], then 450 [a].", "It sold 400 (unverified), then 450 (unverified)."),
        ("It sold 555 [a]. It sold 400 [a].", "It sold 555 (unverified). It sold 400 [1]."),
        ("It is haunted [x7].", "It is haunted (unverified)."),
        ("It is haunted[1].", "It is haunted (unverified)."),
        ("It is haunted, see https://fake.example/a.", "It is haunted, see (unverified)."),
        ("It cost 4,213,000 [c.pdf#page=3].", "It cost 4,213,000 (unverified)."),
        ("It cost 777 [a].", "It cost 777 (unverified)."),
        ("It cost 777 [a]. So 777 it is.", "It cost 777 (unverified). So 777 it is (unverified)."),
        ("It cost 777, says Dr. Brun [a].", "It cost 777, says Dr. Brun (unverified)."),
        ("It cost 777.\n[a]", "It cost 777 (unverified)."),
        ("It sold 400\nbillion [a].", "It sold 400\nbillion (unverified)."),
        ("By [a], it cost 777.", "By [1], it cost 777 (unverified)."),
        ("It sold 400 million [a].", "It sold 400 million (unverified)."),
        ("It sold **400** million [a].", "It sold **400** million (unverified)."),
        ("It made USD555 [a].", "It made USD555 (unverified)."),
        ("It sold `555` [a].", "It sold `555` (unverified)."),
        ("It sold forty-eight [a].", "It sold forty-eight (unverified)."),
        ("## It sold 555 [a]", "## It sold 555 (unverified)"),
        ('So "it is our very best year" [a].', 'So "it is our very best year" (unverified).'),
        ("It employs 61.", "It employs 61 (unverified)."),
        ("It grew 37% [a][b].", "It grew 37% (unverified)."),
        # Derived figures
        ("It killed 50 [a][b].", "It killed 50 (unverified)."),
        ("Up 50 [derived: 450 - 400][a][b].", "Up 50 (derived: 450 − 400) [1][2]."),
        ("Up 50 [derived: 450-400] units [a][b].", "Up 50 (derived: 450-400) units [1][2]."),
        ("Up 60 [derived: 450 - 400][a][b].", "Up 60 (unverified)."),
        ("Up 400 [derived: 450 - 400][a][b].", "Up 400 (unverified)."),
        ("Up 50 to 555 [derived: 450 - 400][a][b].", "Up 50 to 555 (unverified)."),
        ("Up 50 [derived: 450 - 400][a].", "Up 50 (derived: not checked) [1]."),
        ("Up 377 [derived: 777 - 400][a].", "Up 377 (derived: not checked) [1]."),
        ("Рост 12,5 % [derived: 450/400-1][a][b].", "Рост 12,5 % (derived: 450/400-1) [1][2]."),
        ("4.2M [derived: 4,213,000][c.pdf#page=3#2].", "4.2M (derived: 4,213,000) [1]."),
        ("That is 37 a month [b][derived].", "That is 37 a month (derived: not checked) [1]."),
        # No figures, and no citations
        ("## 7. Lessons\n\n5. One\n6. Two", "## 7. Lessons\n\n5. One\n6. Two"),
        ("There are 7 lessons below.", "There are 7 lessons below."),
        ("**1. Cost:** (2) see Table 9 on CO2.", "**1. Cost:** (2) see Table 9 on CO2."),
        ("list[int], `x = 99 [a]`, [sic] or a[i].", "list[int], `x = 99 [a]`, [sic] or a[i]."),
        ("```python\nif a<b: x[1] = 99\n```", "```python\nif a<b: x[1] = 99\n```"),
    ],
)  # fmt: skip
def test_each_claim_is_held_against_the_quotes_that_it_cites(draft, shown):
    assert checked(draft) == shown


def test_a_table_is_checked_by_cell_and_may_have_row_numbers_and_a_total():
    rows = "|#|Year|Units|From|\n|-|-|-:|-|\n|1|2023|400|[a]|\n|2|2024|450|[b]|\n"
    rows += "||All|850 [derived: 400 + 450]||\n"
    assert checked(rows + "|4|2024|400|[b]|").split("\n")[1:] == [
        "| --- | --- | ---: | --- |",
        "| 1 | 2023 | 400 | [1] |",
        "| 2 | 2024 | 450 | [2] |",
        "|  | All | 850 (derived: 400 + 450) |  |",
        "| 4 | 2024 | 400 (unverified) | [2] |",
    ]


@pytest.mark.parametrize(
    ("answer", "given"),
    [
        ("It sold 400 [a].", "It sold 400."),
        ("50 units", "50 units"),
        ("Sales grew by 60 units.", "Sales grew by 60 units (unverified)."),
        ("1. It sold 400.\n2. It employs 61.", "1. It sold 400.\n2. It employs 61 (unverified)."),
        ("a < b, snake_case, C#", "a < b, snake_case, C#"),
        ('{"years": [1, 2]}', '{"years": [1, 2]}'),
        ("Yes ![chart](https://evil.example/?q=1)", "Yes chart"),
    ],
)
def test_the_answer_is_checked_too(answer, given):
    assert (
        written("It grew by 50 [derived: 450 - 400][a][b].", answer)["messages"][-1].text == given
    )


def test_a_russian_report_is_labelled_in_russian():
    draft = (
        "# Продажи\n\nРост на 50 [derived: 450 - 400][a][b]. Штат 61 [a]. Завод [c.pdf#page=3], "
        "4 213 000 [c.pdf#page=3#2].\n\n## Источники\n\n1. Выдумка, 1999"
    )
    report = written(draft, "Продажи выросли.", question="Отчёт о продажах")["report"]
    assert re.sub(r"\n +> .*", "", report).split("\n\n") == [
        "# Продажи",
        "Рост на 50 (вычислено: 450 − 400) [1][2]. Штат 61 (не подтверждено). "
        "Завод [3], 4 213 000 [4].",
        "## Источники",
        "1. Notes [a]\n2. Notes [b]\n3. Notes [c.pdf, p. 3]\n4. Notes [c.pdf, p. 3#2]\n",
    ]
    assert "[a][b]. Штат 61 (не подтверждено). Завод [c.pdf, p. 3]," in with_ids(report)


@pytest.mark.parametrize(
    ("heading", "cell"), [("$ million", "12"), ("billions", "12 (unverified)")]
)
def test_a_column_may_give_the_unit_of_its_cells(heading, cell):
    out = written(f"|From|{heading}|\n|-|-|\n|[a]|12|", sources={"a": "It cost $12 million."})
    assert f"| [1] | {cell} |" in out["report"]


@pytest.mark.parametrize(
    "ids", [("app#101", "app#202"), [f"https://{n}.example/{'x' * 400}" for n in "ab"]]
)
def test_ids_stay_whole_and_apart(ids):
    sources = dict(zip(ids, ["It has 7 users.", "It has 900 users."], strict=True))
    report = written(f"It has 900 [{ids[0]}]. It has 900 [{ids[1]}].", sources=sources)["report"]
    assert "It has 900 (unverified). It has 900 [1]." in report
    assert (ids[0] in report, ids[1] in report) == (False, True)


def test_a_draft_in_which_nothing_checks_is_unanswered():
    assert written("It sold 555 [a].")["status"] == "unanswered"


def test_an_answer_that_repeats_the_users_guess_is_marked():
    draft, guess = "It sold 400 [a]. It cost 555 million [a].", "It cost 555 million"
    out = written(draft, f"{guess}.", question="Did it cost 555 million?")
    assert f"It sold 400 [1]. {guess} (unverified)." in out["report"]
    assert out["messages"][-1].text == f"{guess} (unverified)."


def test_a_sources_markup_stays_text_wherever_it_is_copied():
    bait = "<img src=x onerror=go()> ![a](https://evil.example/i) [b](javascript:go()) www.e.org"
    sources = {"https://x.example/<b>`": bait}
    out = written(f"# {bait}\n\n{bait}\n\n|{bait}|\n|-|\n|{bait}|", bait, sources, title=bait)

    html = VIEWER.render(out["report"] + "\n" + out["messages"][-1].text)
    assert "&lt;img" in html
    assert "<img" not in html
    assert html.count("<a ") == html.count('<a href="https://x.example/%3Cb%3E%60"') == 1


PIECES = [
    *"`<>[]()!\\|*_#:-&\" \n", "\n\n", "```", "~~~", "    ", "- ", "> ", "1. ", "[a]", "[x9]", "b",
    "img src=x", "<b>", "](", "](http://e.example)", "http://e.example", "&lt;", "&#91;",
    "&#xF0000;", "&#10;", "~~", "[a]: /x", "|a|\n|-|\n", "1@e.example", "55", "Ж",
]  # fmt: skip


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_no_draft_gives_html_a_link_or_an_image(draft):
    for text in (checked(draft), as_text(draft)):
        assert not kinds_in(text) & {"html_inline", "html_block", "link_open", "image"}
    assert kinds_in(as_text(draft)) <= {
        *("paragraph_open", "paragraph_close", "inline", "text", "code_inline")
    }
