"""Calls and thinking that a model wrote into its reply's text."""

import pytest
from langchain_core.messages import AIMessage

from archetypes._types.signals import Unusable
from archetypes.models.thinking import split_thinking
from archetypes.models.wire.replies import check_complete
from archetypes.models.wire.streaming import StreamWatcher
from archetypes.models.wire.written_calls import check_no_written_call, lift_written_calls
from tests.support.agents import make_tool

ARGS = '{"topic": "Zorn"}'
CALL = f'{{"name": "lookup", "arguments": {ARGS}}}'
TOOLS = {effect: {"lookup": make_tool(effect)[0]} for effect in ("read", "write")}
RUNS = [("lookup", {"topic": "Zorn"})]


def outcome(text, effect="write", asked=True, finish="stop"):
    reply = AIMessage(text, response_metadata={"finish_reason": finish})
    lift_written_calls(reply, TOOLS[effect])
    try:
        check_complete(reply)
        check_no_written_call(reply, TOOLS[effect], asked)
    except Unusable:
        return "asked again"
    calls = [(call["name"].removeprefix("functions."), call["args"]) for call in reply.tool_calls]
    return calls or "answer"


@pytest.mark.parametrize(
    "text",
    [
        "<|tool_calls_section_begin|><|tool_call_begin|>functions.lookup:0"
        f"<|tool_call_argument_begin|>{ARGS}<|tool_call_end|><|tool_calls_section_end|>",
        '<|tool_call_start|>[lookup(topic="Zorn")]<|tool_call_end|>',
        f"<TOOLCALL>[{CALL}]</TOOLCALL>",
        f"functools[{CALL}]",
        'I will check.\n```tool_code\nlookup(topic="Zorn")\n```',
        f"```xml\n<tool_call>{CALL}</tool_call>\n```",
        f"I will use `lookup`. <tool_call>\n```json\n{CALL}\n```\n</tool_call>",
    ],
)
def test_a_tagged_call_runs(text):
    assert outcome(text) == RUNS


@pytest.mark.parametrize(
    "text",
    [
        f'{{"tool_calls": [{{"type": "function", "function": {CALL}}}]}}',
        f'{{"function": {CALL}}}',
        f'{{"function": "lookup", "arguments": {ARGS}}}',
        f'{{"type": "tool_use", "id": "1", "name": "lookup", "input": {ARGS}}}',
        f'{{"action": "lookup", "action_input": {ARGS}}}',
        f'{{"tool_name": "lookup", "parameters": {ARGS}}}',
        f"<tools>{CALL}</tools>",
    ],
)
def test_an_untagged_call_runs_only_if_it_reads(text):
    assert (outcome(text, "read"), outcome(text, "write")) == (RUNS, "asked again")


@pytest.mark.parametrize(
    "text",
    [
        CALL[:-5],
        CALL[:24],
        f'```json\n{{"tool_calls": [{{"id": "1", "function": {CALL[:-5]}',
        CALL.replace('"', "'"),
        CALL.replace("lookup", "get_forecast"),
        '{"action": "lookup", "action_input": "Zorn"}',
        'lookup("Zorn")',
        '[lookup(topic="Do not sel',
        '```tool_code\nprint(default_api.lookup(topic={"name": "lookup"}))\n```',
        '<minimax:tool_call>\n<invoke name="lookup">\n<parameter name="topic">Zorn</parameter>',
        'Wait. <invoke name="lookup"><parameter name="topic">Zorn</parameter></invoke>',
        "<start_function_call>call:lookup{topic:<escape>Zorn<escape>}<end_function_call>",
        '<|tool_call>call:lookup{topic:<|"|>Zorn<|"|>}<tool_call|>',
        "<tool_call>\n<function=lookup>\n<parameter=topic>\nDo not sel\n</function>\n</tool_call>",
        f"<tool_call>{CALL}</tool_call> as in `<tool_call>{CALL}</tool_call>`",
        "<tool_call>" + CALL.replace("Zorn", r"\ud83d"),
    ],
)
def test_a_call_that_cannot_be_read_neither_runs_nor_is_the_answer(text):
    assert outcome(text, "write") == "asked again"


@pytest.mark.parametrize(
    "text",
    [
        f"Qwen writes:\n```\n<tool_call>{CALL}</tool_call>\n```",
        f"~~~\n<tool_call>{CALL}</tool_call>\n~~~\nТак выглядит вызов.",
        f"Write `<tool_call>{CALL}</tool_call>` to call it.",
        "Like so:\n```\n<function=lookup><parameter=topic>Zorn</parameter></function>\n```",
    ],
)
def test_an_example_of_a_write_never_runs(text):
    assert (outcome(text, asked=False), outcome(text)) == ("asked again", "answer")


@pytest.mark.parametrize(
    "text",
    [
        "Qwen's tag is `<tool_call>`.",
        '{"name": "Ада", "age": 36}',
        '{"name": "lookup"}',
        '{"name": "lookup", "description": "Looks up.", "parameters": {}}',
        '{"name": "adder", "input": "two numbers"}',
        "lookup(topic) finds a topic.",
        'print("lookup")',
    ],
)
def test_what_only_resembles_a_call_is_the_answer(text):
    assert outcome(text, "read", asked=False) == "answer"


@pytest.mark.parametrize(
    "finish", ["abort", "model_length", "insufficient_system_resource", "RECITATION", "tool_calls"]
)
def test_a_reply_that_did_not_end_well_is_no_answer(finish):
    assert outcome("Let me check.", finish=finish) == "asked again"


def streamed(text):
    watcher = StreamWatcher()
    return "".join(watcher.visible(letter, False) for letter in text) + watcher.visible("", True)


@pytest.mark.parametrize(
    ("text", "answer", "thinking"),
    [
        ("<think>a</think>\n<think>b</think>Four", "Four", "a\nb"),
        ("Okay.\n<think>a</think>\nFour", "Okay.\nFour", "a"),
        ("Так. <think>а</think> Четыре", "Так. Четыре", "а"),
        ("<thought>a</thought>Four", "Four", "a"),
        ("<reasoning>a</reasoning>Four", "Four", "a"),
        ("<seed:think>a</seed:think>Four", "Four", "a"),
        ("◁think▷a◁/think▷Four", "Four", "a"),
        ("<|channel>thought\na<channel|>Four", "Four", "a"),
        ("<|channel|>final<|message|>Four", "Four", ""),
        ("<|channel|>analysis<|message|>a<|channel|>final<|message|>Four", "Four", "a"),
        ("It is put between <think> and </think> tags.", None, ""),
        ("The </think> tag ends it, or `</think>`.", None, ""),
        ("Like so.\n```\n<think>a</think>\n```", None, ""),
        ('{"text": "No. <think>a</think>b", "end": "a</think>B"}', None, ""),
    ],
)
def test_thinking_leaves_the_answer_and_the_stream(text, answer, thinking):
    for content in (text, [{"type": "text", "text": text}]):
        reply, thought = split_thinking(AIMessage(content))
        assert (reply.text, thought) == (answer or text, thinking)
    assert streamed(text) == (answer or text)


@pytest.mark.parametrize("gap", ["", " ", "\n\n"])
def test_thinking_that_the_prompt_opened(gap):
    reply, thought = split_thinking(AIMessage(f"Let me think. </think>{gap}Four"))
    assert (reply.text, thought) == ("Four", "Let me think.")
