"""Self-ask with a small model: reading, asking and answering are calls of their own."""

import pytest

from archetypes.coaching.self_ask import HOW_TO_ASK
from archetypes.kit import Role
from archetypes.models import ScriptedModel
from archetypes.self_ask import build
from tests.support.agents import action, ask, make_tool, nodes

PAGES = {
    "ship": "Корабль построен в 1815 году. Капитан корабля — Темур.",
    "Темур": "Temur likes tea. The old sailor Temur was born in Pelken.",
    "sum": "42",
}
ENOUGH = {"next": {"answer": "whatever"}}
SUM = {"quote": "42", "answer": "42"}
CAPTAIN = {"quote": "Капитан корабля — Темур", "answer": "Темур"}


def follow_up(topic):
    return {"question": f"About {topic}?", "lookup": action("atlas", topic=topic)}


def run(*replies, **options):
    atlas, _ = make_tool(does=lambda topic: PAGES.get(topic, "No results."), name="atlas")
    model = ScriptedModel(replies=list(replies))
    return ask(build(model, [atlas], small_model=True, **options)), model


def test_one_follow_up_at_a_time_each_with_its_passage():
    out, model = run(
        follow_up("ship"),
        {"quote": "капитан  корабля - Темур", "answer": "Темур"},
        {"next": follow_up("Темур")},
        {"quote": "The sailor Temur was born in Pelken", "answer": "Pelken"},
        ENOUGH,
        "Pelken",
    )

    assert nodes(out) == ["ask", "look_up", "ground", "ground", "look_up", *["ground"] * 3]
    assert [(link["answer"], link["support"]) for link in out["chain"]] == [
        ("Темур", "quoted"),
        ("Pelken", "quoted"),
    ]
    facts = model.requests[-1][-1].text
    assert '"Капитан корабля — Темур."' in facts
    assert '"The old sailor Temur was born in Pelken."' in facts
    assert "likes tea" not in facts


@pytest.mark.parametrize(
    "reading",
    [
        {"quote": "Everyone knows that he is from Paris.", "answer": "Paris"},
        {"quote": "The old sailor Temur was born in Paris.", "answer": "Paris"},
        {"quote": "Temur likes tea.", "answer": "1952"},
        {"quote": "", "answer": "Paris"},
        {"quote": "Temur likes tea.", "answer": None},
    ],
)
def test_an_answer_without_a_real_passage_is_no_evidence(reading):
    out, _ = run(follow_up("Темур"), reading, ENOUGH)
    assert out["status"] == "unanswered"
    assert "Paris" not in out["messages"][-1].text


@pytest.mark.parametrize("quote", ["Temur likes tea.", "Nobody wrote this sentence.", ""])
def test_code_finds_the_passage_for_an_answer_that_is_badly_quoted(quote):
    _, model = run(follow_up("Темур"), {"quote": quote, "answer": "Pelken"}, ENOUGH, "Pelken")
    facts = model.requests[-1][-1].text
    assert 'Pelken (source: "The old sailor Temur was born in Pelken.")' in facts


def test_the_reader_sees_the_follow_up_and_not_the_users_question():
    _, model = run(follow_up("sum"), SUM, ENOUGH, "42")
    asking, reading = (" ".join(m.text for m in request) for request in model.requests[:2])
    assert "capital of Zorn" in asking
    assert "About sum?" in reading
    assert "capital of Zorn" not in reading


@pytest.mark.parametrize(
    "guess",
    [
        {"next": {"answer": "Paris"}},
        {"next": {"answer": "Он родился в Париже"}},
        {"thought": "He was born in 1790, so he was older.", "next": {"answer": "yes"}},
    ],
)
def test_a_guessed_last_hop_is_sent_back_for_a_lookup(guess):
    born = {"quote": "born in Pelken", "answer": "Pelken"}
    out, model = run(follow_up("ship"), CAPTAIN, guess, follow_up("Темур"), born, ENOUGH, "Pelken")
    assert "is a guess" in model.requests[3][-1].text
    assert (out["status"], out["usage"]["tool_calls"]) == ("answered", 2)


@pytest.mark.parametrize("answer", ["Темур", "Капитаном был Темур.", "Это имя Темура", "Yes"])
def test_an_answer_that_the_facts_hold_is_not_sent_back(answer):
    out, _ = run(follow_up("ship"), CAPTAIN, {"next": {"answer": answer}}, answer)
    assert (out["status"], out["usage"]["model_calls"]) == ("answered", 4)


def test_a_second_guess_is_kept_from_the_writer():
    guess = {"thought": "It must be Paris.", "next": {"answer": "Paris"}}
    out, model = run(follow_up("ship"), CAPTAIN, guess, follow_up("sum"), SUM, guess, "Unknown")
    assert "Paris" not in model.requests[-1][-1].text
    assert out["status"] == "unanswered"


def test_a_model_that_will_not_ask_again_still_gets_to_answer(server):
    guess = {"next": {"answer": "Paris"}}
    server.script = [follow_up("ship"), CAPTAIN]
    server.brain = lambda request: guess if "response_format" in request else "Темур"
    atlas, _ = make_tool(does=lambda topic: PAGES[topic], name="atlas")
    assert ask(build(server.model(), [atlas], small_model=True))["messages"][-1].text == "Темур"


def test_a_quote_may_run_two_sentences_together():
    reading = {"quote": "Temur likes tea and was born in Pelken", "answer": "Pelken"}
    _, model = run(follow_up("Темур"), reading, ENOUGH, "Pelken")
    assert PAGES["Темур"] in model.requests[-1][-1].text


def test_a_passage_with_no_answer_is_kept_as_a_lead():
    _, model = run(follow_up("ship"), {"quote": "Капитан корабля — Темур", "answer": "7"}, ENOUGH)
    assert 'says only: "Капитан корабля — Темур."' in model.requests[-1][-1].text


def test_with_no_passage_the_start_of_the_result_is_the_lead():
    _, model = run(follow_up("ship"), {"quote": "", "answer": None}, ENOUGH)
    assert f'says only: "{PAGES["ship"]}"' in model.requests[-1][-1].text


def test_not_found_is_no_answer():
    out, _ = run(follow_up("sum"), {"quote": "42", "answer": "42"}, ENOUGH, "Not found")
    assert out["status"] == "unanswered"


def test_an_empty_result_costs_no_reading():
    out, _ = run(follow_up("nothing"), ENOUGH)
    assert (out["status"], nodes(out)) == ("unanswered", ["ask", "look_up", "ground"])


def test_a_bare_value_is_its_own_passage():
    out, _ = run(follow_up("sum"), {"quote": "It is 42.", "answer": "42"}, ENOUGH, "42")
    assert out["status"] == "answered"


@pytest.mark.parametrize(("then", "lookups"), [("sum", 1), ("nothing", 2)])
def test_a_repeated_lookup_is_sent_back_once_and_never_made(then, lookups):
    again = {"next": follow_up("sum") | {"question": "And the total?"}}
    rest = [again] * (lookups - 1)
    out, _ = run(follow_up("sum"), SUM, again, follow_up(then), *rest, "42")
    assert (out["status"], out["usage"]["tool_calls"]) == ("answered", lookups)


def test_too_many_follow_ups_stop_with_the_facts_so_far():
    reading, more = {"quote": "42", "answer": "42"}, {"next": follow_up("ship")}
    out, _ = run(follow_up("sum"), reading, more, max_follow_ups=1)
    assert out["status"] == "stopped"
    assert "About sum? 42" in out["messages"][-1].text


def test_the_users_prompt_replaces_the_coachs():
    replies = follow_up("sum"), SUM, ENOUGH, "42"
    _, model = run(*replies, roles={"asker": Role(prompt="Спрашивай кратко.")})
    assert all("Спрашивай кратко." in request[0].text for request in model.requests)
    assert HOW_TO_ASK not in model.requests[0][0].text


def test_the_same_read_after_a_change_is_made():
    balance = [100]
    read, _ = make_tool(does=lambda topic: str(balance[0]), name="atlas")
    pay, _ = make_tool("write", lambda topic: balance.insert(0, 55) or "paid", name="pay")
    paying = {"question": "Is it paid?", "lookup": action("pay", topic="rent")}
    said = [{"quote": value, "answer": value} for value in ("100", "paid", "55")]
    replies = [follow_up("mine"), said[0], {"next": paying}, said[1], {"next": follow_up("mine")}]
    model = ScriptedModel(replies=[*replies, said[2], ENOUGH, "55"])
    out = ask(build(model, [read, pay], small_model=True))
    assert [link["answer"] for link in out["chain"]] == ["100", "paid", "55"]
