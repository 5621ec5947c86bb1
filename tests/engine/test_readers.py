"""Properties of the code that reads a model's or a tool's text."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, convert_to_openai_messages

from archetypes._engine.model.history import paired
from archetypes._types.json_text import json_objects
from archetypes.parts.evidence.sources import (
    contains,
    find_passage,
    has_figures,
    is_empty,
    rests_on,
)
from archetypes.secrets import scrub
from tests.support.server import history_fault

objects = st.dictionaries(
    st.text(max_size=4),
    st.recursive(
        st.text(max_size=6) | st.integers(), lambda inner: st.dictionaries(st.just("k"), inner)
    ),
    max_size=3,
)
prose = st.text(st.characters(exclude_characters="{"), max_size=20)


@given(prose, objects, prose)
def test_an_object_is_found_whole_in_any_prose(before, data, after):
    assert json_objects(before + json.dumps(data) + after) == [data]


@given(st.integers(min_value=0, max_value=58))
def test_a_cut_object_yields_nothing(length):
    assert (
        json_objects('{"next": {"tool": "pay", "args": {"to": "Do not sell it"}}}'[:length]) == []
    )


@given(st.text("ab ж.\n", max_size=12), st.text("ab ж.\n", max_size=60))
def test_a_passage_always_comes_from_the_text(quote, text):
    passage = find_passage(quote, text)
    assert passage is None or contains(text, passage)
    assert passage is not None or not contains(text, quote)


@given(
    st.lists(st.tuples(st.sampled_from(["human", "ai", "tool"]), st.integers(0, 3)), max_size=10)
)
def test_any_history_becomes_one_that_a_strict_server_accepts(shape):
    thread, made = [], []
    for place, (kind, number) in enumerate(shape):
        if kind == "ai":
            made = [{"id": f"{place}-{n}", "name": "f", "args": {}} for n in range(number)]
            thread.append(AIMessage("", tool_calls=made))
        elif kind == "tool":
            thread.append(
                ToolMessage("ok", tool_call_id=made[number]["id"] if made[number:] else "x")
            )
        else:
            thread.append(HumanMessage(str(place)))

    valid = paired(thread)
    assert history_fault(convert_to_openai_messages(valid)) is None
    assert [m for m in valid if m.type == "human"] == [m for m in thread if m.type == "human"]


@pytest.mark.parametrize("result", ["", " []", "null", "No results.", "No matches found for 'x'"])
def test_what_counts_as_an_empty_result(result):
    assert is_empty(result)
    assert not is_empty(f"0 {result}")


@pytest.mark.parametrize(
    ("source", "backed", "not_backed"),
    [
        ("Ставка равна 1,5 процента.", ["1.5%", "1,50"], ["15", "5", "1"]),
        ("Население 1 500 000 человек", ["1500000", "1,500,000", "1.500.000"], ["500", "1.5"]),
        ("1\u202f234,5 €", ["1,234.50", "1'234.5", "1.234,5"], ["12345", "1234"]),
        ("It costs $5,000.", ["5000", "5 000", "5000.00"], ["5", "500"]),
        ("12,34,567 rupees", ["1234567"], ["34"]),
        ("π is 3,141, e is 0,500", ["3.141", "0.5"], ["500"]),
        ('{"price": 12.50}', ["12.5", "12,5"], ["1250", "12", "125"]),
        ("Created 2024-03-05T09:30", ["5 March 2024", "05.03.2024", "9:30"], ["6 March", "-3"]),
        ("Создан 5 марта 2024 года", ["2024-03-05"], ["2024-04-05", "3 times"]),
        ("Balance is -40 USD.", ["−40", "-$40", "минус 40"], ["40 USD"]),
        ("10-20 cases of COVID-19, 5%-7%", ["from 10 to 20", "19", "7"], ["-20"]),
        ("GET / 200 512", ["200", "512 bytes"], ["404"]),
        ("7,42,9.5", ["42", "9.5"], ["5"]),
        ("version 1.2.3 at 10.0.0.1", ["1.2.3", "10.0.0.1", "no figure"], ["1.3.2", "10.0.1.0"]),
        ("１２ or ٣٤", ["12", "34"], ["1"]),
    ],
)
def test_figures_are_compared_by_value(source, backed, not_backed):
    assert [claim for claim in backed + not_backed if has_figures(source, claim)] == backed


@given(st.text("012 ,.-'/a", max_size=16))
def test_a_text_backs_its_own_figures(text):
    assert has_figures(text, text)


@pytest.mark.parametrize(
    ("error", "clean"),
    [
        ("POST hooks.slack.com/services/T0/B0/Xy1 no", "POST hooks.slack.com/services/[hidden] no"),
        ("with url: /services/T01/B02/Xy1", "with url: /services/[hidden]"),
        ("'hooks.zapier.com/hooks/catch/12/ab/'", "'hooks.zapier.com/hooks/catch/[hidden]'"),
        ("discord.com/api/webhooks/12/a-B", "discord.com/api/webhooks/[hidden]"),
        ("api.telegram.org/bot12:AAH-abc/send", "api.telegram.org/bot[hidden]"),
        ("/a?sv=2024&sig=abcDEF12%3D&sp=r", "/a?sv=2024&sig=[hidden]&sp=r"),
        ("Неверный ключ: 9944b09199c62bcf9418", "Неверный ключ: [hidden]"),
        ("exit code=1234 in /services/tax/bill and /bots/1", None),
    ],
)
def test_a_key_in_an_address_is_hidden(error, clean):
    assert scrub(error) == (clean or error)


@given(st.text(max_size=40), st.text(max_size=40))
def test_a_sentence_rests_on_any_text_that_holds_it(sentence, other):
    assert rests_on(f"{other}\n{sentence}", sentence)


@pytest.mark.parametrize(
    ("claim", "rests"),
    [
        ("Ida Brun", True),
        ("Ida Rask", False),
        ("Paris.", False),
        ("There is a hall. Perhaps it is by Brun.", True),
        ("It is by Brun, in 1816.", False),
        ("Зал стоит в Москве", True),
        ("Зал стоит в Казани", False),
        ("Нет", True),
    ],
)
def test_a_claim_rests_on_a_source_that_has_its_names_and_numbers(claim, rests):
    assert rests_on("Ida Brun built the hall in 1815. Город: Москва.", claim) == rests
