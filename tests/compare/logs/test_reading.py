"""Logs as people have them."""

import json
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.load import dumpd
from langchain_core.messages import convert_to_messages, messages_to_dict

from archetypes.compare import compare
from archetypes.compare.common.settings import checked
from archetypes.compare.logs.conversations import Log
from archetypes.compare.logs.rows import is_log
from archetypes.compare.logs.tasks import log_tasks
from archetypes.errors import InputError
from tests.support.logs import (
    POLICY,
    SCHEMAS,
    asked_then_cancelled,
    conversation,
    turn,
    write_log,
)

ROW = asked_then_cancelled(7)
CANCEL = {"tool": "cancel_order", "args": {"number": 7}}


def read(source, **given):
    return log_tasks(checked({"tasks": source, **given}), {}, ["get_order"])


def shape(source):
    tasks = sorted(read(source)[0], key=lambda task: len(task.history))
    return [(t.system_prompt, len(t.history), t.question, t.scoring["writes"]) for t in tasks]


SHAPE = [(POLICY, 0, "Где заказ 7?", []), (POLICY, 4, "Cancel 7", [CANCEL])]


def for_anthropic(message):
    if message["role"] == "tool":
        result = {"tool_use_id": message["tool_call_id"], "content": message["content"]}
        return {"role": "user", "content": [{"type": "tool_result", **result}]}
    blocks = [{"type": "text", "text": message["content"]}] * bool(message["content"])
    for call in message.get("tool_calls", ()):
        name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
        blocks.append({"type": "thinking", "thinking": "Hm.", "signature": "x"})
        blocks.append({"type": "tool_use", "id": call["id"], "name": name, "input": arguments})
    return {"role": message["role"], "content": blocks}


OBJECTS = convert_to_messages(ROW["messages"])
FORMS = {
    "openai": ROW,
    "no content": ROW | {"messages": [{k: v for k, v in m.items() if v} for m in ROW["messages"]]},
    "objects": ROW | {"messages": OBJECTS},
    "model_dump": ROW | {"messages": [each.model_dump() for each in OBJECTS]},
    "dumpd": ROW | {"messages": dumpd(OBJECTS)},
    "messages_to_dict": ROW | {"messages": messages_to_dict(OBJECTS)},
    "anthropic": {
        "system": [{"type": "text", "text": POLICY}],
        "messages": [for_anthropic(each) for each in ROW["messages"][1:]],
        "tools": [
            {"name": each["function"]["name"], "input_schema": each["function"]["parameters"]}
            for each in SCHEMAS
        ],
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_turns(form):
    assert shape([FORMS[form]]) == SHAPE


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("written", [json.dumps(ROW), json.dumps([ROW], indent=1)])
def test_each_way_of_saving_does_too(tmp_path, written, encoding):
    (file := tmp_path / "log.json").write_text(f"\n{written}\n\n", encoding, newline="\r\n")
    assert shape(file) == SHAPE


def requests(row):
    """Each with its own id and usage, and the time in its prompt."""
    for place, message in enumerate(row["messages"]):
        if message["role"] == "assistant":
            prompt = {"role": "system", "content": f"It is 12:0{place}."}
            usage = {"prompt_tokens": 100 * place, "completion_tokens": 1}
            response = {"choices": [{"message": message}], "usage": usage, "model": "gpt-4o"}
            messages = [prompt, *row["messages"][1:place]]
            yield row | {"id": f"{row['id']} {place}", "messages": messages, "response": response}


@settings(max_examples=10)
@given(st.permutations([each for n in (1, 2) for each in requests(asked_then_cancelled(n))]))
def test_requests_that_repeat_a_conversation_give_each_turn_once_with_its_own_usage(rows):
    tasks, facts = read(rows)
    assert (facts["conversations"], facts["turns"], facts["skipped"]) == (2, 4, 0)
    for task in tasks:
        usage = [m["usage"]["input_tokens"] for m in task.logged.own if m["role"] == "assistant"]
        assert usage == ([600, 800] if task.history else [200, 400])
    assert len({task.group for task in tasks}) == 2


def test_a_reply_that_was_made_again_does_not_repeat_the_turns_before_it():
    first = turn("Hello", reply="Hi.")
    rows = [conversation(first, turn("Well?", reply=each), thread_id="t") for each in "ab"]
    tasks, _ = read(rows)
    assert sorted(task.question for task in tasks) == ["Hello", "Well?", "Well?"]
    assert len({task.id for task in tasks}) == 3
    assert {task.group for task in tasks} == {"t"}


def test_usage_that_may_be_a_whole_conversations_is_not_given_to_one_reply():
    row = ROW | {"usage": {"prompt_tokens": 5000, "completion_tokens": 9}, "model": "gpt-4o"}
    replies = [m for m in read([row])[0][0].logged.messages if m["role"] == "assistant"]
    assert [(each["model"], "usage" in each) for each in replies] == [("gpt-4o", False)] * 4


def test_broken_conversations_are_skipped_and_counted(tmp_path):
    messages = asked_then_cancelled(8)["messages"]
    picture = {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "x"}}]}
    broken = [messages[:-2], messages[:1] + messages[3:], [picture, messages[-1]], [{"a": 1}]]
    file = Path(write_log(tmp_path / "log.jsonl", [*({"messages": m} for m in broken), ROW]))
    file.write_text(f'ole": "user"}}]}}\n{file.read_text()}{json.dumps(ROW)[:99]}')
    assert shape(file) == SHAPE
    facts = read(file)[1]
    assert facts["skipped"] == 6
    assert "1 where a call has no result (first at row 2)" in facts["why_skipped"]


JSON = st.recursive(
    st.sampled_from([None, 1, "", "user", "assistant", "tool", "text", "{}"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(["role", "content", "type", "tool_calls", "function", "name", "usage"]),
            inner,
        )
    ),
    max_leaves=8,
)


@given(st.dictionaries(st.sampled_from(["messages", "tools", "response", "system", "id"]), JSON))
def test_any_row_is_read_or_counted(row):
    log = Log()
    assert len(list(log.conversations([(1, row)]))) + log.skipped.total() == 1


def test_a_sample_is_seeded_grows_by_adding_and_is_half_writes():
    chatter = [turn(f"Hello {n}", reply="Hi.") for n in range(9)]
    write = turn("Cancel 1", ("cancel_order", {"number": 1}, "Cancelled."))
    rows = [conversation(*chatter, write, id=n) for n in range(30)]
    few, more, other = (
        read(rows, limit=limit, seed=seed)[0] for limit, seed in [(10, 0), (20, 0), (10, 1)]
    )
    assert sum(bool(task.scoring["writes"]) for task in few) == 5
    assert [t.id for t in few] == [t.id for t in more[:10]] != [t.id for t in other]


def test_memory_does_not_grow_with_the_file(tmp_path):
    def peak(size):
        file = write_log(tmp_path / "log.jsonl", map(asked_then_cancelled, range(size)))
        tracemalloc.start()
        try:
            assert read(file, limit=4)[1]["turns"] == 2 * size
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(100) + 100_000 > peak(700)


@pytest.mark.parametrize(
    ("rows", "given", "said"),
    [
        ([{"messages": ROW["messages"]}], {}, "calls 'get_order', and has no schema"),
        ([{"messages": ROW["messages"][:3]}], {}, "no turn that can be used.*has no result"),
        ([ROW], {"read_only": "get_ordr"}, "no tool is named 'get_ordr'"),
        ([ROW], {"tools": [{"name": "x", "parameters": {"type": "int"}}]}, "'x' is not valid"),
        ([ROW], {"tools": [{"name": "x", "parameters": {"$ref": "#/no"}}]}, "'x' is not valid"),
        ([ROW], {"scorer": "exact"}, "--scorer has no use on a log"),
        ([ROW], {"live_reads": True}, "needs real tools"),
        ([ROW], {"agents": "reflection", "model": "logged"}, "no replies of a verifier"),
        ([ROW | {"turn": 2, "expected_calls": [{"tool": "x"}]}], {}, "`expected_calls` should"),
        (["Why?"], {}, "gives the replies of a log"),
        ([{"question": "Why?", "history": "we met"}], {}, "rename the column"),
    ],
)
def test_what_is_wrong_is_named(users_folder, rows, given, said):
    with pytest.raises(InputError, match=said):
        compare(rows, **{"agents": "logged"} | given)


@pytest.mark.parametrize("user", ["user-1234", "ada@example.com", 17, None])
def test_the_end_users_id_in_a_request_does_not_make_it_a_simulated_conversation(user):
    assert is_log([ROW | {"user": user}])
    assert not is_log([ROW | {"user": "Вы хотите отменить заказ."}])
