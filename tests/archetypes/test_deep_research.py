import json
import re
import threading

import pytest
from langchain.agents.middleware import PIIMiddleware, wrap_model_call
from langchain_core.messages import ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from archetypes import Limits, ModelError
from archetypes.compare.common.tasks import Outcome
from archetypes.compare.scoring.citations import citations
from archetypes.compare.suite import suite_tasks
from archetypes.deep_research import ROLES, build
from archetypes.kit import Role
from archetypes.models import ScriptedModel
from shared_tools.calculator import calculator
from tests.support.agents import action, ask, make_tool, sync_and_async, thread
from tests.support.server import refusal

PAGES = {
    "length": "[a1] Survey: It is old. The bridge is 410 m long.",
    "rumour": "[b2] Forum: I heard that the bridge is 900 m long.\n\n[c3] Menu: Soup costs 4.",
    "builder": json.dumps(
        [{"url": "https://x.example/b", "title": "Мосты", "text": "Мост построил <b>Темур</b>."}]
    ),
    "mirror": "[z9] Survey: It is old.  The bridge is 410 m long.",
    "owner": "[m4] Deeds: The owner is ada@x.example.",
}
QUOTES = {
    "length": {"quote": "The bridge is 410 m long."},
    "rumour": {"quote": "the bridge is 900 m long", "reliable": False},
    "builder": {"quote": "Мост построил <b>Темур</b>."},
    "owner": {"quote": "The owner is"},
}
THREE = ("length", "rumour", "builder")
DONE = {"answer": "410 m"}
REJECTED = {"ok": False, "why": "Too thin."}
coached_or_not = pytest.mark.parametrize("small_model", [False, True])


def subtopic(title):
    return {"title": f"On {title}", "queries": [action("lookup", topic=title)]}


def claim(text, *sources):
    return {"text": text, "sources": list(sources)}


def drafted(text, source, answer="410 m"):
    """In the pattern's form and in the coach's."""
    return {"report": f"{text} [{source}]", "claims": [claim(text, source)], "answer": answer}


def kind_of(request):
    return request["response_format"]["json_schema"]["name"]


class Team:
    """Plays each role by the name of the schema asked for. A test replaces the roles it studies."""

    def __init__(self, server, *titles, **roles):
        self.server, self.titles, self.roles = server, titles, roles
        self.lookup, self.searches = make_tool(does=self.search)
        server.brain = self

    def search(self, topic):
        if topic == "broken":
            raise RuntimeError("the archive is closed")
        return PAGES.get(topic, "No results.")

    def __call__(self, request):
        kind, last = kind_of(request), str([m for m in request["messages"] if m["role"] == "user"])
        title = next((each for each in (*self.titles, *PAGES) if f"On {each}" in last), None)
        kind = "Gaps" if kind == "Plan" and title else kind
        usual = {
            "Plan": {"subtopics": [subtopic(title) for title in self.titles]},
            "Notes": {"relevant": [QUOTES.get(title, {"quote": "Made up."})], "next": DONE},
            "Gaps": {"next": DONE},
            "Draft": drafted("It is 410 m long.", "a1"),
            "Critique": {"ok": True, "why": "Supported."},
        }[kind]
        own = self.roles.get(kind)
        return (own(title) if callable(own) else own) or usual

    def agent(self, **options):
        return build(self.server.model(max_retries=0), [self.lookup], **options)

    def run(self, mode="invoke", **options):
        return ask(self.agent(**options), mode)

    def shown(self, kind):
        asked = (request for request in self.server.requests if kind_of(request) == kind)
        return [json.dumps(request["messages"], ensure_ascii=False) for request in asked]


REPORT = """\
# The bridge

## Length

| Source | Metres |
|---|---|
| Survey [a1] | 410 |
| Forum [b2] | 900 |

1. The two differ by 490 m [derived: 900 - 410][a1][b2].
2. Темур built it [https://x.example/b]."""


@sync_and_async
def test_parallel_researchers_lead_to_the_writers_report_with_numbered_sources(mode, server):
    together = threading.Barrier(3, timeout=30)
    team = Team(
        server, *THREE, Notes=lambda _: together.wait() and None, Draft={"report": REPORT, **DONE}
    )
    out = team.run(mode)

    assert (out["status"], out["messages"][-1].text) == ("answered", "410 m")
    assert out["report"].split("\n\n") == [
        "# The bridge",
        "## Length",
        "| Source | Metres |\n| --- | --- |\n| Survey [1] | 410 |\n| Forum [2] | 900 |",
        "1. The two differ by 490 m (derived: 900 − 410) [1][2].\n2. Темур built it [3].",
        "## Sources",
        "1. Survey [a1]\n   > The bridge is 410 m long.\n"
        "2. Forum [b2]\n   > I heard that the bridge is 900 m long.\n"
        "3. Мосты <https://x.example/b>\n   > Мост построил &lt;b>Темур&lt;/b>.\n",
    ]
    assert {step["role"] for step in out["steps"]} == {None, *ROLES}
    outcome = Outcome("410 m", steps=out["steps"], report=out["report"])
    assert citations({"answers": ["410"], "sources": ["a1", "b2"]}, outcome).value == 1


def test_a_researcher_sees_its_own_results_and_the_writer_the_subtopics_and_quotes(server):
    team = Team(server, "length", "rumour")
    team.run(system_prompt="Be exact.")

    read = [r["messages"] for r in server.requests if kind_of(r) == "Notes"]
    results = sorted([m["content"] for m in messages if m["role"] == "tool"] for messages in read)
    assert results == [[PAGES["length"]], [PAGES["rumour"]]]
    assert read[0][:2] == read[1][:2]  # a prefix that a provider can cache
    [written] = team.shown("Draft")
    assert all(text in written for text in ("On length", "On rumour", "900 m"))
    assert "Soup" not in written
    assert all("Be exact." in str(r) and "capital of Zorn" in str(r) for r in server.requests)


@pytest.mark.parametrize("tools", [[], [make_tool()[0]]])
def test_a_greeting_costs_one_call_and_has_no_report(tools):
    out = ask(build(ScriptedModel(replies=[{"answer": "Привет! Что найти?"}]), tools))

    assert (out["status"], out["report"]) == ("answered", "")
    assert [message.text for message in out["messages"][1:]] == ["Привет! Что найти?"]


def test_a_plan_with_neither_subtopics_nor_an_answer_is_asked_for_again():
    model = ScriptedModel(replies=[{"subtopics": [], "answer": None}, {"answer": "Which bridge?"}])
    assert ask(build(model, [make_tool()[0]]))["messages"][-1].text == "Which bridge?"


def test_a_false_claim_is_shown_to_the_critic_and_revised_or_else_marked(server):
    false = {"report": "It is 410 m long [a1]. It cost 555 crowns [a1].", **DONE}
    marked = Team(server, "length", Draft=false).run()
    assert "It is 410 m long [1]. It cost 555 crowns (unverified)." in marked["report"]
    assert marked["status"] == "answered"

    server.requests.clear()
    drafts, verdicts = iter([false, None]), iter([REJECTED, None])
    team = Team(server, "length", Draft=lambda _: next(drafts), Critique=lambda _: next(verdicts))
    revised = team.run()
    assert ["is marked unverified" in shown for shown in team.shown("Critique")] == [True, False]
    assert all(text in team.shown("Draft")[1] for text in ("Too thin.", "555"))
    assert revised["status"] == "answered"
    assert not any(text in revised["report"] for text in ("555", "Too thin."))


@pytest.mark.parametrize(("calls", "reviews"), [(50, 2), (6, 1), (5, 1)])
def test_a_rejected_draft_is_kept_but_never_as_an_answer(calls, reviews, server):
    team = Team(server, "length", Critique=REJECTED)
    out = team.run(max_gap_rounds=0, limits=Limits(model_calls=calls - 1))

    assert len(team.shown("Critique")) == reviews
    assert (out["status"], out["reason"]) == ("unanswered", "the critic rejected the report")
    for text in (out["report"], out["messages"][-1].text):
        assert "410 m" in text
        assert "rejected this draft:** Too thin." in text


def test_a_turn_stopped_during_a_revision_still_says_that_the_draft_was_rejected(server):
    drafts = iter([None, *["No JSON."] * 3])
    out = Team(server, "length", Draft=lambda _: next(drafts), Critique=REJECTED).run()

    assert out["status"] == "stopped"
    assert "Too thin." in out["report"]
    assert "Too thin." in out["messages"][-1].text


def test_a_quote_is_credited_to_the_source_that_has_it_exactly(server):
    team = Team(server, "both", Notes={"relevant": [QUOTES["length"]], "next": DONE})
    both = "[b2] Forum: The bridge is 900 m long.\n\n[a1] Survey: The bridge is 410 m long."
    team.lookup, _ = make_tool(does=lambda topic: both)
    assert [each["source"] for each in team.run()["citations"]] == ["a1"]


@pytest.mark.parametrize(
    ("excerpt", "cited"),
    [
        ({"source": "z9"}, ["z9"]),
        ({}, ["a1", "z9"]),
        ({"source": "b2"}, []),
        ({"source": "a1", "quote": "The bridge is not 410 m long."}, []),
    ],
)
def test_a_quote_belongs_to_the_source_that_the_researcher_names(excerpt, cited, server):
    notes = {"relevant": [QUOTES["length"] | excerpt], "next": DONE}
    draft = {"report": "It is 410 m [a1]. It is 410 m [z9]. It is long [b2].", **DONE}
    team = Team(server, "all", Notes=notes, Draft=draft)
    result = "\n\n".join(PAGES[page] for page in ("length", "mirror", "rumour"))
    team.lookup, _ = make_tool(does=lambda topic: result)
    assert re.findall(r"^\d\. \w+ \[(\w+)\]$", team.run()["report"], re.M) == cited


@pytest.mark.parametrize(("length", "mark"), [(410, "[1]"), (140, "(unverified)")])
def test_a_calculators_result_is_a_source_only_if_its_inputs_are_quoted(length, mark):
    more = {"hypothesis": "", "queries": [action("calculator", expression=f"{length} * {length}")]}
    replies = [
        {"subtopics": [subtopic("length")]},
        {"relevant": [QUOTES["length"]], "next": more},
        {"relevant": [{"quote": str(length**2)}], "next": DONE},
        {"report": f"Its square is {length**2} [calculator].", **DONE},
    ]
    tools = [make_tool(does=PAGES.get)[0], calculator]
    agent = build(ScriptedModel(replies=replies), tools, max_gap_rounds=0, max_revisions=0)
    assert f"Its square is {length**2} {mark}." in ask(agent)["report"]


@coached_or_not
def test_researchers_share_a_query(small_model, server):
    notes = {"relevant": [QUOTES["length"]], "next": DONE}
    team = Team(server, "length", "length", Notes=notes)
    out = team.run(small_model=small_model)

    assert team.searches == ["length"]
    assert [each["source"] for each in out["citations"]] == ["a1"]
    assert "missing" not in out["report"]


@coached_or_not
def test_a_researcher_revises_its_hypothesis_and_queries(small_model, server):
    rounds = iter(["length", "rumour"])

    def notes(title):
        more = {"hypothesis": "Maybe long.", "queries": [action("lookup", topic=next(rounds))]}
        return {"relevant": [QUOTES["length"]], "next": more}

    team = Team(server, "unknown", Notes=notes)
    assert team.run(small_model=small_model, max_rounds=2)["status"] == "answered"
    assert team.searches == ["unknown", "length"]
    assert ["Maybe long." in shown for shown in team.shown("Notes")] == [False, True]


@coached_or_not
@pytest.mark.parametrize("marks", [("read", "write"), (None, None)])
def test_a_read_is_made_again_after_a_change(marks, small_model, server):
    balance, reads = make_tool(marks[0], lambda _: f"It holds {100 - 10 * len(moves)}.")
    move, moves = make_tool(marks[1], lambda _: "Moved.", name="move")
    queries = iter([action("move", topic="x"), action("lookup", topic="sum"), None])

    def notes(title):
        more = {"hypothesis": "", "queries": [query]} if (query := next(queries)) else DONE
        return {"relevant": [{"quote": "It holds 90."}], "next": more}

    Team(
        server,
        "sum",
        Notes=notes,
        Gaps={"next": {"answer": "90"}},
        Draft=drafted("It is 90.", "lookup", answer="90"),
    )
    out = ask(build(server.model(), [balance, move], max_rounds=3, small_model=small_model))
    assert (reads, out["status"]) == (["sum", "sum"], "answered")


@coached_or_not
def test_findings_can_add_a_subtopic(small_model, server):
    team = Team(server, "length", Gaps={"next": {"subtopics": [subtopic("builder")]}})
    team.run(small_model=small_model)
    assert "Темур" in team.shown("Draft")[0]


@sync_and_async
@pytest.mark.parametrize("failure", [refusal("Overloaded.", 500), "No JSON here."])
def test_a_failed_call_or_researcher_is_not_hidden(mode, failure, server):
    team = Team(server, "length", "rumour", "broken", Notes=lambda t: t == "rumour" and failure)
    out = team.run(mode)

    missing = out["report"].partition("## What is missing")[2]
    assert "On rumour: the researcher failed" in missing
    assert "the archive is closed" in missing
    assert out["messages"][-1].text == "410 m\n\nNot fully researched: On rumour"


def test_a_failed_call_is_no_gap_where_another_found_the_fact(server):
    both = subtopic("length")
    both["queries"].append(action("lookup", topic="broken"))
    team = Team(server, "length", Plan={"subtopics": [both]})
    before, _, errors = team.run()["report"].partition("## Errors during the research")

    assert "It is 410 m long. [1]" in before
    assert "What is missing" not in before
    assert "the archive is closed" in errors


def test_a_service_that_fails_every_researcher_raises(server):
    with pytest.raises(ModelError):
        Team(server, "length", "rumour", Notes=refusal("Overloaded.", 500)).run()


@pytest.mark.parametrize("title", ["unknown", "mirror"])
def test_with_no_evidence_the_writers_own_words_are_given_as_unanswered(title, server):
    out = Team(server, title, Draft={"answer": "Я ничего не нашёл об этом мосте."}).run()

    assert (out["status"], out["reason"]) == ("unanswered", "no source gave evidence")
    assert out["messages"][-1].text.startswith("Я ничего не нашёл об этом мосте.")
    assert "Made up" not in out["report"]


@sync_and_async
@pytest.mark.parametrize("allowed", range(1, 7))
def test_parallel_researchers_share_one_budget(mode, allowed, server):
    out = Team(server, *THREE).run(mode, limits=Limits(model_calls=allowed))

    assert len(server.requests) == out["usage"]["model_calls"] <= allowed
    assert out["status"] == ("answered" if allowed > 2 else "stopped")
    assert ("410 m long" in out["report"]) == (allowed > 1)
    assert ("not finished within the limits" in out["report"]) == (allowed < 6)
    assert "The bridge is" not in out["messages"][-1].text


@coached_or_not
def test_what_middleware_takes_out_of_a_result_reaches_no_role_and_no_report(small_model, server):
    @wrap_model_call
    def redact(request, handler):
        def clean(message):
            return message.model_copy(update={"content": message.text.replace("ada@", "")})

        messages = [clean(m) if isinstance(m, ToolMessage) else m for m in request.messages]
        return handler(request.override(messages=messages))

    team = Team(server, "owner", Draft=drafted("It has one.", "m4", answer="One."))
    out = team.run(middleware=[redact], small_model=small_model)
    assert "The owner is x.example" in team.shown("Draft")[0]
    assert "ada@" not in server.sent + out["report"]


def test_a_guardrail_on_the_output_covers_the_report(server):
    draft = {"report": "Write to ada@x.example [m4].", "answer": "See below."}
    guard = PIIMiddleware("email", apply_to_input=False, apply_to_output=True)
    report = Team(server, "owner", Draft=draft).run(middleware=[guard])["report"]
    assert "Write to [REDACTED_EMAIL] [1]." in report


@coached_or_not
def test_an_image_reaches_the_researcher(small_model, server):
    @tool
    def lookup(topic: str) -> list:
        """Draw a chart."""
        image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,QUJD"}}
        return [{"type": "text", "text": PAGES["length"]}, image]

    team = Team(server, "length")
    team.lookup = lookup
    assert team.run(small_model=small_model)["status"] == "answered"
    assert "QUJD" in team.shown("Notes")[0]


def test_every_later_role_is_shown_the_call_that_a_reviewer_edited(server):
    team = Team(server, "length")
    team.lookup, _ = make_tool(None, does=lambda topic: PAGES["length"])
    agent = team.agent(approve_writes=True, checkpointer=InMemorySaver())
    ask(agent, config=thread())
    edit = {"type": "edit", "edited_action": {"name": "lookup", "args": {"topic": "span-45"}}}
    agent.invoke(Command(resume={"decisions": [edit]}), thread())

    assert ["span-45" in str(request) for request in server.requests] == [False, *[True] * 4]


def test_a_return_direct_tool_gives_the_answer(server):
    team = Team(server, "length")
    team.lookup.return_direct = True
    out = team.run()
    assert (out["messages"][-1].text, out["report"], len(server.requests)) == (
        PAGES["length"],
        "",
        1,
    )


@coached_or_not
@pytest.mark.parametrize("role", ROLES)
def test_a_users_prompt_replaces_a_roles_own(role, small_model, server):
    def requests(**options):
        server.requests.clear()
        steps = Team(server, "length").run(small_model=small_model, **options)["steps"]
        roles = [step["role"] for step in steps if step["role"]]
        return [str(r) for r, by in zip(server.requests, roles, strict=True) if by == role]

    for usual, own in zip(requests(), requests(roles={role: Role(prompt="Mine.")}), strict=True):
        assert "Mine." in own
        assert len(own) < len(usual)


def test_coached_the_report_has_a_title_the_checked_claims_and_the_quotes(server):
    claims = [claim("It is 410 m long.", "a1"), claim("It cost 555.", "a1"), claim("Haunted.")]
    draft = {"claims": claims, "answer": "It is 999 m long.", "title": "The bridge"}
    out = Team(server, "length", "rumour", Draft=draft).run(small_model=True)

    assert out["messages"][-1].text == "It is 999 m long (unverified)."
    assert out["report"].split("\n\n")[:8] == [
        *("# The bridge", "It is 999 m long (unverified).", "## Summary"),
        "- It is 410 m long. [1]\n- It cost 555 (unverified).\n- Haunted (unverified).",
        *("## Evidence: On length", "- The bridge is 410 m long. [1]", "## Evidence: On rumour"),
        "- I heard that the bridge is 900 m long. (judged unreliable) [2]",
    ]


@pytest.mark.parametrize("title", ["length", "unknown"])
def test_coached_an_answer_from_memory_is_unanswered(title, server):
    team = Team(server, title, Draft=drafted("In 1999.", "a1", answer="1999"))
    assert team.run(small_model=True)["status"] == "unanswered"


def test_coached_a_revision_is_reviewed_too(server):
    team = Team(server, "length", Critique=REJECTED)
    assert (team.run(small_model=True)["status"], len(team.shown("Critique"))) == ("unanswered", 2)


@coached_or_not
def test_the_suite_scores_a_report_by_its_numbered_citations(small_model, server):
    task = next(task for task in suite_tasks(0) if task.id == "research-1")
    name = task.scoring["subject"]
    queries = [
        action("search", query=f"{name} {word}") for word in ("length", "cost opened designed")
    ]
    with task.open_world() as world:
        found = "\n".join(world.tools[0].invoke(query["args"]) for query in queries)
        facts = dict(re.findall(rf"\[(\w+)\] [^:]+: (.*{name}.*)", found))
        claims = [claim(text, source) for source, text in facts.items()]
        report = "\n".join(["## Conflicts", *(f"- {text} [{i}]" for i, text in facts.items())])
        Team(
            server,
            Plan={"subtopics": [{"title": name, "queries": queries}]},
            Notes={"relevant": [{"quote": text} for text in facts.values()], "next": DONE},
            Draft={"report": report, "claims": [], "conflicts": claims, "answer": name},
        )
        agent = build(server.model(), world.tools, max_gap_rounds=0, small_model=small_model)
        out = agent.invoke({"messages": [task.question]})

    outcome = Outcome(name, steps=out["steps"], report=out["report"])
    assert task.scorer(outcome).value == 1
