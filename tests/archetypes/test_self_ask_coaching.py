"""Self-ask with a small model: one fact and one follow-up a reply."""

import pytest

from archetypes.coaching.self_ask import HOW_TO_ASK
from archetypes.kit import Role
from archetypes.models import ScriptedModel
from archetypes.self_ask import build
from tests.support.agents import action, ask, make_tool

PAGES = {
    "ship": "Корабль построен в 1815 году. Капитан корабля — Темур.",
    "Темур": "Temur likes tea. The old sailor Temur was born in Pelken.",
}
CAPTAIN = {"quote": "Капитан корабля — Темур", "found": "Темур"}


def follow_up(topic):
    return {"question": f"About {topic}?", "lookup": action("atlas", topic=topic)}


def run(*replies, **options):
    atlas, _ = make_tool(does=lambda topic: PAGES.get(topic, "No results."), name="atlas")
    model = ScriptedModel(replies=list(replies))
    return ask(build(model, [atlas], small_model=True, **options)), model


def test_each_reply_reads_one_result_and_asks_one_follow_up():
    born = {"quote": "born in Pelken", "found": "Pelken", "next": {"answer": "Pelken"}}
    out, model = run(follow_up("ship"), CAPTAIN | {"next": follow_up("Темур")}, born)

    assert (out["status"], out["usage"]["model_calls"]) == ("answered", 3)
    assert [(link["answer"], link["support"], link["passage"]) for link in out["chain"]] == [
        ("Темур", "quoted", "Капитан корабля — Темур."),
        ("Pelken", "quoted", "The old sailor Temur was born in Pelken."),
    ]
    assert all(text in model.requests[-1][-1].text for text in ("About Темур?", "capital of Zorn"))


def test_the_first_reply_cannot_be_an_answer_from_memory():
    out, _ = run({"answer": "Paris"}, follow_up("ship"), CAPTAIN | {"next": {"answer": "Темур"}})
    assert (out["messages"][-1].text, out["usage"]["tool_calls"]) == ("Темур", 1)


@pytest.mark.parametrize(
    "reading",
    [
        {"quote": "The old sailor Temur was born in Paris.", "found": "Paris"},
        {"quote": "Temur likes tea.", "found": "1952"},
        {"quote": "", "found": "Paris"},
        {"quote": "Temur likes tea.", "found": None},
    ],
)
def test_its_facts_are_checked_as_any_models_are(reading):
    out, _ = run(follow_up("Темур"), reading | {"next": {"answer": "Paris"}})
    assert out["status"] == "unanswered"


@pytest.mark.parametrize(("then", "lookups"), [("ship", 1), ("nothing", 2)])
def test_a_repeated_lookup_is_sent_back_once_and_never_made(then, lookups):
    last = {"answer": "Темур"} if lookups == 1 else {"next": {"answer": "Темур"}}
    again, second_try = (CAPTAIN | {"next": follow_up(topic)} for topic in ("ship", then))
    out, model = run(follow_up("ship"), again, second_try, last)
    assert "has told all it can" in model.requests[2][-1].text
    assert (out["status"], out["usage"]["tool_calls"]) == ("answered", lookups)


def test_the_users_prompt_replaces_the_coachs():
    replies = follow_up("ship"), CAPTAIN | {"next": {"answer": "Темур"}}
    _, model = run(*replies, roles={"asker": Role(prompt="Спрашивай кратко.")})
    assert all("Спрашивай кратко." in request[0].text for request in model.requests)
    assert HOW_TO_ASK not in model.requests[0][0].text
