import asyncio
import json
import os
import subprocess
import sys
import threading
from itertools import count

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    PIIMiddleware,
    SummarizationMiddleware,
    wrap_model_call,
)
from langchain.agents.structured_output import ToolStrategy
from langchain.tools import ToolRuntime
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import ToolException, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command
from pydantic import BaseModel

from archetypes import Limits, code_act
from archetypes.errors import InputError
from archetypes.models import ScriptedModel
from archetypes.parts.code.sandbox import Sandbox
from tests.support.agents import FACT, QUESTION, ask, make_tool, sync_and_async, thread, tool_steps

_ids = count()


def python(*pieces):
    calls = [{"name": "run_python", "args": {"code": p}, "id": f"c{next(_ids)}"} for p in pieces]
    return AIMessage("", tool_calls=calls)


def agent_for(pieces, tools=(), **options):
    model = ScriptedModel(replies=[*map(python, pieces), "Done.", "Done again."])
    return code_act.build(model, list(tools), **options), model


def shown(out):
    return [message.text for message in out["messages"] if message.type == "tool"]


def outputs(pieces, tools=(), mode="invoke", **options):
    out = ask(agent_for(pieces, tools, **options)[0], mode)
    assert out["status"] == "answered"
    return shown(out)


def decide(*kinds):
    return Command(resume={"decisions": [{"type": kind} for kind in kinds]})


def asked(out):
    return [each["args"]["topic"] for each in out["__interrupt__"][0].value["action_requests"]]


def sender(effect="irreversible", bounces=""):
    def send(topic):
        if topic == bounces:
            raise ToolException("mailbox is full")
        return f"sent {topic}"

    return make_tool(effect, send, "send")


@sync_and_async
def test_the_model_sees_what_is_printed_and_no_result_now_or_later(mode):
    lookup, _ = make_tool(does=lambda topic: '[{"n": 2, "note": "ТАЙНА"}, {"n": 3}]')
    pieces = ["rows = await lookup('x')\nprint('строк:', len(rows))", "sum(r['n'] for r in rows)"]
    agent, model = agent_for(pieces, [lookup], checkpointer=InMemorySaver())
    out = ask(agent, mode, config=thread())
    ask(agent, mode, config=thread())

    assert shown(out) == ["строк: 2", "5"]
    assert "ТАЙНА" in tool_steps(out)[0]["result"]
    assert "ТАЙНА" not in str(model.requests)
    assert "- lookup(topic: string)" in model.requests[0][0].text
    notes = [step["thought"] or step["result"] for step in out["steps"] if step["kind"] == "note"]
    assert notes == [pieces[0], "строк: 2", pieces[1], "5"]


def test_variables_end_with_the_turn_and_a_reply_may_hold_several_pieces():
    replies = [
        python("a = await lookup('x')", "a + await lookup('y')"),
        "Done.",
        python("a"),
        "No.",
    ]
    lookup, _ = make_tool(does=str)
    agent = code_act.build(ScriptedModel(replies=replies), [lookup], checkpointer=InMemorySaver())

    assert shown(ask(agent, config=thread())) == ["[lookup: 1 done]", "xy"]
    assert shown(ask(agent, config=thread()))[-1].startswith("NameError")


@sync_and_async
def test_gathered_reads_run_at_once(mode):
    barrier = threading.Barrier(3, timeout=20)
    lookup, _ = make_tool(does=lambda topic: topic * bool(barrier.wait() + 1))
    code = "await asyncio.gather(*[lookup(topic=t) for t in 'abc'])"
    assert outputs([code], [lookup], mode) == ["['a', 'b', 'c']"]


@sync_and_async
def test_gathered_writes_are_approved_together_and_a_rejection_raises(mode):
    send, runs = sender()
    code = "await asyncio.gather(*[send(t) for t in 'abc'], return_exceptions=True)"
    agent, _ = agent_for([code, code], [send], approve_writes=True, checkpointer=InMemorySaver())

    assert (asked(ask(agent, mode, config=thread())), runs) == (["a", "b", "c"], [])
    out = ask(agent, mode, decide("approve", "reject", "approve"), thread())

    assert (out["status"], runs) == ("answered", ["a", "c"])
    assert all(each.startswith("['sent a', RuntimeError(") for each in shown(out))
    assert '[send: 1 rejected: {"topic": "b"}]' in shown(out)[0]


def test_the_model_is_told_of_a_reviewers_edit():
    send, runs = sender()
    agent, _ = agent_for(
        ["await send('a')"], [send], approve_writes=True, checkpointer=InMemorySaver()
    )
    ask(agent, config=thread())
    edit = {"type": "edit", "edited_action": {"name": "send", "args": {"topic": "z"}}}
    out = agent.invoke(Command(resume={"decisions": [edit]}), thread())

    assert runs == ["z"]
    assert shown(out) == ['sent z\nA reviewer changed calls, which ran as: send({"topic": "z"})']


def test_a_person_may_review_the_code_itself():
    send, runs = sender()
    asks = [HumanInTheLoopMiddleware({"run_python": True})]
    pieces = ["await send('a')", "await send('b')"]
    agent, _ = agent_for(pieces, [send], middleware=asks, checkpointer=InMemorySaver())
    ask(agent, config=thread())
    agent.invoke(decide("reject"), thread())

    assert agent.invoke(decide("approve"), thread())["status"] == "answered"
    assert runs == ["b"]


def test_a_typed_answer_may_follow_code_that_was_rejected():
    class City(BaseModel):
        name: str

    typed = AIMessage("", tool_calls=[{"name": "City", "args": {"name": "Velm"}, "id": "t"}])
    agent = code_act.build(
        ScriptedModel(replies=[python("1"), typed]),
        middleware=[HumanInTheLoopMiddleware({"run_python": True})],
        response_format=ToolStrategy(City),
        checkpointer=InMemorySaver(),
    )
    ask(agent, config=thread())
    assert "Velm" in agent.invoke(decide("reject"), thread())["messages"][-1].text


def test_another_agent_object_resumes_with_the_same_clock_and_random_numbers():
    first = "import random, datetime\nstamp = f'{random.random()} {datetime.datetime.now()}'\nstamp"
    second = """
async def both(n):
    await send(await lookup(f'{stamp} {n} {random.random()}'))
await asyncio.gather(*[both(n) for n in range(8)])
await send(stamp)
"""
    (send, runs), (lookup, reads) = sender(), make_tool(does=str)
    options = {"approve_writes": True, "checkpointer": InMemorySaver()}
    out = ask(agent_for([first, second], [send, lookup], **options)[0], config=thread())
    stamp, wanted = shown(out)[0], asked(out)
    for many in (8, 1):
        by_id = {out["__interrupt__"][0].id: decide(*["approve"] * many).resume}
        out = agent_for([], [send, lookup], **options)[0].invoke(Command(resume=by_id), thread())

    assert (out["status"], runs) == ("answered", [*wanted, stamp])
    assert sorted(reads) == wanted


def test_code_that_would_now_make_other_calls_is_not_resumed():
    (send, runs), (lookup, _) = sender(), make_tool(does=str)
    options = {"approve_writes": True, "checkpointer": InMemorySaver()}
    code = "await send(await lookup('a'))\nawait send('b')"
    ask(agent_for([code], [send, lookup], **options)[0], config=thread())
    out = agent_for(["1 + 1"], [send], **options)[0].invoke(decide("approve"), thread())

    assert runs == ["a"]
    assert "restarted" in shown(out)[0]
    assert '[send: 1 done: {"topic": "a"}]' in shown(out)[0]
    assert shown(out)[1] == "2"


def test_a_round_replays_nothing(monkeypatch):
    rounds, resume = [], Sandbox.resume
    monkeypatch.setattr(Sandbox, "resume", lambda *given: rounds.append(1) or resume(*given))
    outputs(["for n in range(10):\n    await lookup(str(n))"] * 2, [make_tool()[0]])
    assert len(rounds) == 20


@pytest.mark.parametrize("effect", [None, "write", "irreversible"])
def test_code_that_is_run_again_after_an_error_repeats_no_write(effect):
    send, runs = sender(effect)
    loop = "for t in {!r}:\n    print(await send(t))\n".format
    first, *_, last = outputs([loop("ab") + "1/0", loop("cab") + "1/0", loop("dabc")], [send])

    assert runs == ["a", "b", "c", "d"]
    assert "ZeroDivisionError: division by zero\nin line 3: 1/0" in first
    assert '[send: 2 done: {"topic": "a"}, {"topic": "b"}]' in first
    assert last.startswith("sent d\nsent a\nsent b\nsent c\n[send: 3 already made")


@pytest.mark.parametrize("effect", [None, "write", "irreversible"])
@pytest.mark.parametrize(
    "pieces",
    [
        ["for t in 'ab':\n    await send(t)"] * 2,
        ["await send('a')\nwhile await send('b') != 'ok': pass"],
        ["await send('a')\ntry: (await send('b'))['id']\nexcept Exception: await send('b')"],
        [
            "async def sure(t):\n for _ in range(3):\n  if await send(t) == 'ok': return",
            "await send('a')\nawait sure('b')",
        ],
        ["for _ in 'xy':\n try: [await send(t) for t in 'ab!']\n except Exception: pass"],
    ],
    ids=["twice", "until", "on an error", "in a helper", "its own retry"],
)
def test_nor_does_code_that_asks_for_it_twice(pieces, effect):
    send, runs = sender(effect, bounces="!")
    outputs(pieces, [send])
    assert [each for each in runs if each != "!"] == ["a", "b"]


@pytest.mark.parametrize("effect", [None, "write", "irreversible"])
@pytest.mark.parametrize(
    "each",
    [
        "while not await lookup('x'): pass\nfor t in {!r}:\n"
        "  try: await send(t)\n  except Exception as error: print(error)\n",
        "await asyncio.gather(*[send(t) for t in {!r}])\n",
    ],
    ids=["in turn", "gathered"],
)
def test_equal_writes_are_each_made_and_none_again_after_an_error(each, effect):
    send, runs = sender(effect)
    pieces = [each.format("aa") + "1/0", each.format("aaba") + "1/0", each.format("aaba")]
    first, _, last = outputs(pieces, [send, make_tool()[0]])

    assert runs == [*"aaba"]
    assert "[send: 2 done" in first
    assert "[send: 4 already made" in last


def test_each_of_two_equal_writes_is_put_to_a_person_also_by_another_agent_object():
    send, runs = sender()
    options = {"approve_writes": True, "checkpointer": InMemorySaver()}
    out = ask(agent_for(["for t in 'aa': await send(t)"], [send], **options)[0], config=thread())
    for made in ([], ["a"]):
        assert (asked(out), runs) == (["a"], made)
        by_id = {out["__interrupt__"][0].id: decide("approve").resume}
        out = agent_for([], [send], **options)[0].invoke(Command(resume=by_id), thread())

    assert (out["status"], runs) == ("answered", ["a", "a"])


@pytest.mark.parametrize("again", ["a", "z"])
def test_nor_is_a_write_that_a_reviewer_edited_made_again_after_an_error(again):
    send, runs = sender()
    pieces = ["await send('a')\n1/0", f"await send({again!r})"]
    agent, _ = agent_for(pieces, [send], approve_writes=True, checkpointer=InMemorySaver())
    ask(agent, config=thread())
    edit = {"type": "edit", "edited_action": {"name": "send", "args": {"topic": "z"}}}
    out = agent.invoke(Command(resume={"decisions": [edit]}), thread())

    assert ("__interrupt__" in out, runs) == (False, ["z"])
    assert shown(out)[1].startswith("sent z\n[send: 1 already made")


def test_a_write_may_come_again_after_a_different_one():
    switch, runs = make_tool("write", name="switch")
    outputs(["for t in ('on', 'off', 'on'):\n    await switch(t)"], [switch])
    assert runs == ["on", "off", "on"]


def test_an_unmarked_look_up_gives_later_code_its_result_and_runs_if_the_model_insists():
    lookup, runs = make_tool(None, lambda topic: f"try {len(runs)}")
    said = outputs(["await lookup('a')"] * 3, [lookup])
    assert [each[:5] for each in said] == ["try 1", "try 1", "try 2"]
    assert "not run again" in said[1]


def test_a_failure_that_the_code_swallows_is_told_without_its_result():
    code = (
        "for t in 'ab':\n    try:\n        await send(t)\n    except Exception:\n        pass\n'ok'"
    )
    [said] = outputs([code], [sender(bounces="b")[0]])
    assert said == 'ok\n[send: 1 done]\n[send: 1 failed: {"topic": "b"}]'


@pytest.mark.parametrize(
    ("code", "told"),
    [
        ("send('a')", "never awaited"),
        ("await send(send('a'))", "has not been awaited"),
        ("await send('a', dry_run=True)", "TypeError: send() takes only"),
        ("await send('a', 'b')", "TypeError: send() takes only"),
        ("await asyncio.gather(send('a'), send('b', cc='c'))", "TypeError: send() takes only"),
        ("await send(topic={'a': 1})", "valid string"),
        ("await send(float('nan'))", "ValueError"),
        ("await sned('a')", "NameError"),
        ("await send('a'", "SyntaxError"),
        ("open('notes.txt').read()", "PermissionError"),
        ("import os\nos.environ", "not supported"),
        ("import socket", "ModuleNotFoundError"),
        ("10 ** 5000", "ValueError"),
        ("print('я' * 30000)", "first 20000 of 30001"),
    ],
)
def test_a_slip_is_explained_and_makes_no_write(code, told):
    send, runs = sender()
    [said] = outputs([code], [send])
    assert told in said
    assert runs == []


def test_arguments_arrive_as_json_and_odd_names_are_made_callable():
    @tool("to-json")
    def echo(amount: float, ids: list[str], day: str) -> str:
        """Echo."""
        return json.dumps([amount, ids, day])

    code = """
from decimal import Decimal
from datetime import date
await to_json(Decimal('1.50'), {'a': 1}.keys(), day=date(2026, 1, 2)), await sum_(str(sum([1, 2])))
"""
    tools = [echo, make_tool(does=str, name="sum")[0]]
    assert outputs([code], tools) == ["([1.5, ['a'], '2026-01-02'], 3)"]
    with pytest.raises(InputError, match="to-json and to_json"):
        agent_for([], [echo, make_tool(name="to_json")[0]])


def test_half_an_emoji_in_a_result_does_no_harm():
    lookup, _ = make_tool(does=lambda topic: '{"text": "cut \\ud83d"}')
    assert outputs(["(await lookup('a'))['text']"], [lookup]) == ["cut ?"]


def test_code_gets_a_long_result_whole_or_not_at_all():
    lookup, _ = make_tool(does=lambda topic: "x" * int(topic))
    pieces = ["len(await lookup('5000'))", "len(await lookup('50000'))"]
    whole, cut = outputs(pieces, [lookup], limits=Limits(result_chars=100))
    assert whole == "5000"
    assert "too long" in cut


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("while True: pass", "TimeoutError"),
        ("while True: await asyncio.sleep(0)", "TimeoutError"),
        ("import time\ntime.sleep(1000)", "TimeoutError"),
        ("big = 'x' * 10**10", "MemoryError"),
        ("big = []\nwhile True: big.append('x' * 10**6)", "MemoryError"),
        ("while True:\n  try:\n    await send('a')\n  except Exception:\n    pass", "in a row"),
    ],
)
def test_code_past_a_limit_is_an_error_and_earlier_variables_are_kept(code, error):
    send, runs = sender()
    pieces = ["kept = await send('a')", code, "kept"]
    _, failed, after = outputs(pieces, [send], code_seconds=1, code_megabytes=20)

    assert error in failed
    assert (after, runs) == ("sent a", ["a"])


def test_a_model_that_goes_in_a_circle_is_stopped():
    out = ask(agent_for(["1/0"] * 9)[0])
    assert (out["status"], out["usage"]["model_calls"]) == ("stopped", 5)


def workers():
    listed = subprocess.run(["pgrep", "-P", str(os.getpid()), "monty"], capture_output=True)
    return [*map(int, listed.stdout.split())]


@sync_and_async
def test_a_worker_that_dies_is_an_error_and_none_outlives_the_run(mode):
    lookup, _ = make_tool(does=lambda topic: [os.kill(each, 9) for each in workers()])
    _, failed, after = outputs(["kept = 1", "await lookup('a')", "kept"], [lookup], mode)

    assert "interpreter has stopped" in failed
    assert (after, workers()) == ("1", [])


@pytest.mark.parametrize("ending", ["limit", "given up"])
def test_a_turn_that_is_cut_short_leaves_a_thread_that_any_agent_can_take(ending, server):
    (send, runs), (lookup, _), saver = sender(), make_tool(), InMemorySaver()
    code = "await lookup('x')\nawait send('a')\nawait asyncio.gather(send('b'), send('c'))"
    limits = Limits(tool_calls=3 if ending == "limit" else 9)
    agent, _ = agent_for(
        [code], [send, lookup], limits=limits, approve_writes=True, checkpointer=saver
    )
    ask(agent, config=thread())
    out = agent.invoke(decide("approve"), thread())
    if ending == "given up":
        out = agent.invoke({"messages": [("user", "Never mind.")]}, thread())
    server.script = ["Hello."]
    create_agent(server.model()).invoke({"messages": [*out["messages"], ("user", "And now?")]})

    assert (runs, server.faults) == (["a"], [])
    assert 'send({"topic": "a"}): done' in shown(out)[0]
    assert FACT not in server.sent


def test_a_handoff_leaves_no_call_without_its_result():
    @tool
    def transfer(runtime: ToolRuntime) -> Command:
        """Hand over."""
        messages = [
            *runtime.state["messages"],
            ToolMessage("Over.", tool_call_id=runtime.tool_call_id),
        ]
        return Command(goto="other", update={"messages": messages}, graph=Command.PARENT)

    parent = StateGraph(MessagesState).add_node(
        "first", agent_for(["await transfer()"], [transfer])[0]
    )
    graph = parent.add_node("other", lambda state: {}).add_edge(START, "first").compile()
    kinds = [message.type for message in graph.invoke(QUESTION)["messages"]]
    assert kinds == ["human", "ai", "tool", "ai", "tool"]


def test_middleware_redacts_results_for_code_and_never_summarizes_them():
    lookup, _ = make_tool(does=lambda topic: "ann@example.com " + "word " * 2000)
    summarizer = ScriptedModel()
    middleware = [
        PIIMiddleware("email", apply_to_tool_results=True),
        SummarizationMiddleware(summarizer, trigger=("tokens", 1000), keep=("messages", 1)),
    ]
    code = "(await lookup('a')).split()[0].lower()"
    assert outputs([code], [lookup], middleware=middleware) == ["[redacted_email]"]
    assert summarizer.requests == []


def test_a_tool_that_middleware_withholds_is_neither_shown_nor_run():
    @wrap_model_call
    def withhold(request, handler):
        return handler(request.override(tools=[t for t in request.tools if t.name != "send"]))

    send, runs = sender()
    pieces = ["await send('a')", "await _tool('send')('a')"]
    agent, model = agent_for(pieces, [send, make_tool()[0]], middleware=[withhold])

    assert all(each.startswith("NameError") for each in shown(ask(agent)))
    assert runs == []
    assert "send" not in model.requests[0][0].text


def test_a_model_with_no_native_calls_is_shown_an_example():
    move = {"calls": [{"tool": "run_python", "args": {"code": "await lookup(topic='Zorn')"}}]}
    replies = [{"thought": "Look.", "next": move}, {"thought": "", "next": {"answer": "Velm"}}]
    model = ScriptedModel(replies=replies, profile={"tool_calling": False})
    out = asyncio.run(code_act.build(model, [make_tool()[0]]).ainvoke(QUESTION))

    assert (shown(out), out["messages"][-1].text) == ([FACT], "Velm")
    assert "made-up functions" in model.requests[0][0].text


def test_without_its_extra_it_says_what_to_install():
    code = """
import sys
sys.modules["pydantic_monty"] = None
from archetypes import code_act, registry
print(registry.names(installed=True), registry.names())
code_act.build("openai:any")
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout.count("code_act") == 1
    assert 'CodeAct needs the "code" extra: run pip install ".[code]"' in done.stderr
