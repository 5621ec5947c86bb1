"""Where a citation leads, and what the turns after a report can do with it."""

import pytest
from langchain.agents.middleware import PIIMiddleware
from langgraph.checkpoint.memory import InMemorySaver

from archetypes import Limits, react
from archetypes.deep_research import build
from archetypes.hybrids import route
from archetypes.models import ScriptedModel
from shared_tools.documents import document_tools
from tests.support.agents import action, make_tool, thread
from tests.support.documents import pdf

LANES, COST, AGE = "It has 4 lanes and 12 piers.", "It cost 12 million.", "It opened in 1987."
DOCUMENTS = [
    {"id": "app#101", "title": "Survey", "text": f"{LANES} {'The tea was cold. ' * 60}{COST}"},
    {"id": "app#202", "title": "Copy", "text": COST},
    {"id": "history", "title": "Archive", "text": AGE},
]
FIRST = "# Bridge\n\nIt cost 12 million [quote2]. It has 4 lanes [quote1]."
REWRITE = {"subtopics": []}


def research(call, *quotes, title="Bridge"):
    relevant = [{"source": source, "quote": quote} for source, quote in quotes]
    return [
        {"subtopics": [{"title": title, "queries": [call]}]},
        {"relevant": relevant, "next": {"answer": "Found."}},
    ]


def draft(report):
    return {"report": report, "answer": "Done."}


class Talk:
    def __init__(self, tools=None, **options):
        self.tools, self.options = tools or document_tools(DOCUMENTS, passage_chars=2000), options
        self.saver, self.shown = InMemorySaver(), []

    def say(self, text, *replies, **options):
        def giving(reply):
            return lambda sent: self.shown.append("\n".join(m.text for m in sent)) or reply

        self.shown.clear()
        options = {"max_gap_rounds": 0, "max_revisions": 0} | self.options | options
        model = ScriptedModel(replies=[*map(giving, replies)])
        agent = build(model, self.tools, checkpointer=self.saver, **options)
        return agent.invoke({"messages": [text]}, thread())


@pytest.fixture
def talk():
    found = research(action("search", query="cost"), ("app#101", LANES), ("app#101", COST))
    talk = Talk()
    talk.first = talk.say("Report on the bridge.", *found, draft(FIRST))
    return talk


def quotes_in(out):
    return [(each["number"], each["source"], each["quote"]) for each in out["citations"]]


def test_each_citation_has_its_quote_its_real_file_and_its_page_or_section(tmp_path):
    (tmp_path / "My survey.pdf").write_bytes(pdf("Contents.", f"It is old. {LANES}"))
    text = f"# Мост: отчёт\n\n## Цена\n\n### Смета\n\n{'Пусто тут. ' * 99}Стоит 12 млн."
    (tmp_path / "отчёт.md").write_text(text, encoding="utf-8")
    read_on = {"hypothesis": "", "queries": [action("read_document", id="отчёт.md")]}
    plan, notes = research(action("search", query="lanes"), ("", LANES))
    out = Talk(document_tools(tmp_path)).say(
        "Report.",
        *(plan, notes | {"next": read_on}, research(None, ("", "Стоит 12 млн"))[1]),
        draft("It has 4 lanes [quote1], and cost 12 million [quote2]."),
    )

    keys = ("number", "quote", "file", "page", "title", "section")
    assert [[each[key] for key in keys] for each in out["citations"]] == [
        [1, LANES, "My survey.pdf", 2, "My survey", None],
        [2, "Стоит 12 млн.", "отчёт.md", None, "Мост: отчёт", "Цена > Смета"],
    ]
    assert out["report"].endswith(
        f"1. My survey [My_survey.pdf, p. 2]\n   > {LANES}\n"
        "2. Мост: отчёт, § Цена > Смета [отчёт.md#2]\n   > Стоит 12 млн.\n"
    )


@pytest.mark.parametrize(
    ("written", "shown", "quotes"),
    [
        ("It cost 12 million [app#101].", "It cost 12 million [1].", [COST]),
        ("It is big [app#101].", "It is big [1][2].", [LANES, COST]),
        ("It is big [quote2].", "It is big [1].", [COST]),
        ("4 lanes cost 12 million [quote2].", "4 lanes cost 12 million [1][2].", [COST, LANES]),
        ("It is dear [quote2], with 4 lanes.", "with 4 lanes. [2]", [COST, LANES]),
    ],
)
def test_a_citation_leads_to_the_quotes_that_hold_its_figures(talk, written, shown, quotes):
    out = talk.say("Again.", REWRITE, draft(written))
    assert shown in out["report"]
    assert [each["quote"] for each in out["citations"]] == quotes


@pytest.mark.parametrize(
    ("caption", "header", "cell"),
    [
        ("(in millions, except per share data)", "2025", "41.2"),
        ("Amounts are in thousands of euros.", "2025", "41,237"),
        ("Показатели, в млн руб.", "2025", "41,2"),
        ("Results.", "2025, €m", "41.2"),
        ("Results.", "2025 ($000)", "41,237"),
    ],
)
def test_a_row_is_read_with_the_scale_and_the_year_above_it(caption, header, cell):
    rows = "".join(f"| Line {n} | 7 |\n" for n in range(99))
    text = f"## Results\n\n{caption}\n\n| Item | {header} |\n|--|--|\n{rows}| Sales | {cell} |"
    right = (
        "Sales in 2025 were €41.2 million [quote1].\n\n|Item|A|\n|-|-|\n|Sales, €m|41.2 [quote1]|"
    )
    out = Talk(document_tools([text])).say(
        "Report.",
        *research(action("search", query="sales"), ("", f"Sales | {cell}")),
        draft(f"{right}\n\nOr 41.2 billion [quote1]."),
    )
    assert out["report"].count("(unverified)") == out["report"].count("billion (unverified)") == 1
    assert out["citations"][0]["table"] == f"{caption}\n| Item | {header} |"


def test_accounts_are_read_with_their_header_in_tiers_and_their_losses_in_brackets():
    header = "| | Year ended | Year ended |\n| | 2025 | 2024 |"
    text = f"В тыс. руб.\n\n{header}\n|-|-|-|\n| Sales | 7 | 8 |\n| Result | (42.3) | 96.5 |"
    fall = "138,8 тыс. руб. [derived: 96,5 тыс. руб. - (-42,3 тыс. руб.)][quote1], и это много."
    out = Talk(document_tools([text])).say(
        "Report.",
        *research(action("search", query="result"), ("", "Result | (42.3)")),
        draft(f"In 2025 it was -42,300 [quote1], not -96,500 [quote1].\n\n{fall}"),
    )
    assert "-42,300 [1], not -96,500 (unverified)." in out["report"]
    assert "138,8 тыс. руб. (derived: 96,5 тыс. руб. − (-42,3 тыс. руб.)) [1], и" in out["report"]
    assert out["citations"][0]["table"].endswith(header)


def test_a_question_is_answered_from_the_quotes_under_the_reports_own_numbers(talk):
    out = talk.say("Where is [2] from?", {"answer": "It has 4 lanes [2], and 9 masts [quote1]."})

    assert all(text in talk.shown[0] for text in (FIRST, LANES, "quote2 as 1, quote1 as 2"))
    assert out["messages"][-1].text == (
        "It has 4 lanes [2], and 9 masts (unverified).\n\n"
        f"## Sources\n\n- [2] Survey [app#101]\n   > {LANES}"
    )
    assert (out["status"], out["report"]) == ("answered", "")
    assert quotes_in(out) == [(2, "app#101", LANES)]


def test_a_report_is_rewritten_with_no_research_also_after_a_question(talk):
    talk.say("Thanks.", {"answer": "You are welcome."})
    short = draft("# Мост\n\nОн стоил 12 млн [quote2].")
    out = talk.say("Короче, по-русски.", REWRITE, short, {"ok": True}, max_revisions=1)

    assert FIRST in talk.shown[1]
    assert talk.shown[2].endswith("and the draft does not:\nquote1")
    assert (out["usage"]["tool_calls"], quotes_in(out)) == (0, [(1, "app#101", COST)])


def test_new_research_joins_the_old_quotes_and_no_role_reads_the_old_results_again(talk):
    found = research(action("search", query="opened"), ("history", AGE), title="Age")
    out = talk.say("Add its age.", *found, draft(f"{FIRST} It dates from 1987 [quote3]."))

    assert quotes_in(out) == [*quotes_in(talk.first), (3, "history", AGE)]
    assert not any("The tea was cold" in request for request in talk.shown)


@pytest.mark.parametrize("kind", ["rewrite", "answer"])
@pytest.mark.parametrize(
    "claim",
    [
        "It killed 48 people [quote1]",
        "It cost 12 billion [quote2]",
        "It cost USD555 [quote2]",
        "It cost 555 million [quote2]",
        "It cost 12 million [app#202]",
        "It opened in 1987 [history]",
        "It has 50 spans [derived: 4 * 12][quote1]",
    ],
)
def test_later_turns_are_checked_as_the_first_is(talk, kind, claim):
    replies = [REWRITE, draft(f"{claim}.")] if kind == "rewrite" else [{"answer": f"{claim}."}]
    out = talk.say("Did it cost 555 million?", *replies)

    assert f"{claim.partition(' [')[0]} (unverified)." in out["report"] + out["messages"][-1].text
    assert out["status"] == "unanswered"


def test_a_figure_that_was_unverified_is_no_source_for_the_next_turn(talk):
    talk.say("Again.", REWRITE, draft(f"{FIRST} It killed 48 people [quote1]."))
    out = talk.say("How many died?", {"answer": "It killed 48 people."})
    assert out["messages"][-1].text == "It killed 48 people (unverified)."


def test_a_stopped_revision_loses_neither_the_report_nor_its_quotes(talk):
    assert talk.say("Again.", REWRITE, limits=Limits(model_calls=1))["status"] == "stopped"
    out = talk.say("Again.", REWRITE, draft(FIRST))
    assert FIRST in talk.shown[0] and out["report"] == talk.first["report"]


def test_a_tool_that_answers_a_later_turn_directly_leaves_no_report(talk):
    talk.tools[0].return_direct = True
    out = talk.say("Its age?", research(action("search", query="opened"))[0])
    assert (out["report"], out["citations"]) == ("", []) and AGE in out["messages"][-1].text


def test_what_is_missing_stays_in_a_rewrite_until_it_is_tried_again(talk):
    failing = research(action("read_document", id="nowhere"), title="Age")
    assert "nowhere" in talk.say("Add its age.", *failing, draft(FIRST))["report"]
    assert "nowhere" in talk.say("Shorter.", REWRITE, draft(FIRST))["report"]
    found = research(action("read_document", id="history"), ("history", AGE), title="Age")
    assert "missing" not in talk.say("Try again.", *found, draft(FIRST))["report"]


def test_quotes_that_three_reports_have_not_cited_are_dropped(talk):
    found = research(action("search", query="opened"), ("history", AGE), title="Age")
    talk.say("Only its age.", *found, only_age := draft("It is from 1987 [quote3]."))
    seen = []
    for _ in range(3):
        talk.say("Again.", REWRITE, only_age)
        seen.append(LANES in talk.shown[0])
    assert seen == [True, True, False]


def test_an_earlier_turns_write_stays_in_view():
    talk = Talk([make_tool("write", lambda topic: "Filed as ticket 77. " * 99)[0]])
    talk.say("File it.", *research(action("lookup", topic="x")), draft("Filed."))
    talk.say("Which ticket?", {"answer": "77"})
    assert "ticket 77" in talk.shown[0]


def test_a_guardrail_covers_the_citations_as_data():
    guard = PIIMiddleware("email", apply_to_input=False, apply_to_output=True)
    talk = Talk(document_tools(["The owner is ada@x.example now."]), middleware=[guard])
    found = research(action("search", query="owner"), ("", "The owner is"))
    turns = [talk.say("Report.", *found, draft("It has one [quote1]."))]
    turns.append(talk.say("Who?", {"answer": "See this [1]."}))
    for out in turns:
        assert out["citations"][0]["quote"] == "The owner is [REDACTED_EMAIL] now."
        assert "ada@" not in out["report"] + out["messages"][-1].text


def test_inside_a_router_it_revises_if_it_keeps_a_thread_of_its_own():
    found = research(action("search", query="cost"), ("app#101", LANES), ("app#101", COST))
    model = ScriptedModel(replies=[*found, draft(FIRST), REWRITE, draft("It has 4 [quote1].")])
    options = {"max_gap_rounds": 0, "max_revisions": 0, "checkpointer": True}
    inner = build(model, document_tools(DOCUMENTS, passage_chars=2000), **options)
    agents = {"reports": inner, "other": react.build(ScriptedModel(replies=[]))}
    agent = route(agents, by=lambda messages: "reports", checkpointer=InMemorySaver())
    *_, out = (agent.invoke({"messages": [text]}, thread()) for text in ("Report.", "Shorter."))
    assert quotes_in(out) == [(1, "app#101", LANES)]
