"""Properties of the code that reads a model's or a tool's text."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, convert_to_openai_messages

from archetypes._engine.model.history import paired
from archetypes._types.json_text import json_objects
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
