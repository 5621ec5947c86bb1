"""The planner's own job: a judgement on each of many items, by a small executor."""

import json
import threading
import time
from itertools import count

import pytest
from langchain.agents.middleware import wrap_model_call
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from archetypes import Limits
from archetypes.models import ScriptedModel
from archetypes.planner_executor import build
from tests.support.agents import action, ask, make_tool, sync_and_async, thread
from tests.support.scripts import asked_about

DONE = {"answer": "Done."}
LIST = action("tickets", topic="inbox")
MOVE = action("move", id="#item.id") | {"for_each": "#E1", "instruction": "Pick the queue."}
TEXTS = ["billing: charged twice", "spam: win big", "bugs: экран белый"]
MOVED = [("T0", "billing"), ("T2", "bugs")]
ARGUMENTS = {"id": {"type": "string"}, "queue": {"type": "string"}, "urgent": {"type": "boolean"}}


def routes(ticket):
    queue = ticket["text"].split(":")[0]
    return {"call": None if queue == "spam" else action("move", queue=queue)}


def shown(request):
    return "\n".join(f"{m.text} {getattr(m, 'tool_calls', '')}" for m in request)


class Inbox:
    def __init__(self, texts=TEXTS, judge=routes, locked=()):
        records = [{"id": f"T{n}", "text": text} for n, text in enumerate(texts)]
        self.moved, self.locked = [], locked

        def move(id, queue, **more):
            return "Error: locked" if id in self.locked else self.moved.append((id, queue)) or "ok"

        def reply(request):
            return judge(json.loads([m for m in request if m.type == "tool"][-1].text))

        schema = {"type": "object", "properties": ARGUMENTS, "required": ["id", "queue"]}
        self.tools = [
            make_tool(does=lambda topic: records, name="tickets")[0],
            StructuredTool(
                name="move", args_schema=schema, func=move, metadata={"effect": "write"}
            ),
        ]
        self.executor = ScriptedModel(replies=[reply] * 200)

    def agent(self, steps, *replies, **options):
        self.planner = ScriptedModel(replies=[{"steps": steps}, *(replies or [DONE])])
        return build(self.planner, self.tools, executor_model=self.executor, **options)


@sync_and_async
@pytest.mark.parametrize("blank", [{}, {"queue": ""}])
def test_the_executor_sees_one_item_and_gives_its_call_or_skips_it(mode, blank):
    inbox = Inbox()
    step = MOVE | {"args": MOVE["args"] | blank, "instruction": "Route each of #E1 by #item.text."}
    out = ask(inbox.agent([LIST, step], system_prompt="Spam stays."), mode)

    assert (inbox.moved, out["status"], out["messages"][-1].text) == (MOVED, "answered", "Done.")
    assert (len(inbox.planner.requests), len(inbox.executor.requests)) == (2, 3)
    for request in map(shown, inbox.executor.requests):
        assert sum(text in request for text in TEXTS) == 1
        assert "Spam stays." in request and "capital of Zorn" in request
    assert "skipped by the executor: T1" in inbox.planner.requests[1][-1].text


def test_the_writer_gets_the_executors_notes_in_place_of_the_list():
    inbox = Inbox(judge=lambda t: routes(t) | {"note": "Срочно." if t["id"] == "T2" else ""})
    ask(inbox.agent([LIST, MOVE]))
    told = shown(inbox.planner.requests[1])
    assert 'note on T2: "Срочно."' in told and "a list of 3" in told and "'queue': 'bugs'" in told
    assert not any(text in told for text in TEXTS)


def test_items_beyond_what_a_model_is_shown_are_judged_a_few_at_a_time():
    lock, busy, seen = threading.Lock(), [0], []

    def judge(ticket):
        with lock:
            busy[0] += 1
            seen.append(busy[0])
        time.sleep(0.02)
        with lock:
            busy[0] -= 1
        return routes(ticket)

    inbox = Inbox(["bugs: " + "x" * 700] * 40, judge)
    assert ask(inbox.agent([LIST, MOVE]))["status"] == "answered"
    assert inbox.moved == [(f"T{n}", "bugs") for n in range(40)]
    assert 1 < max(seen) <= 16


def test_on_a_later_turn_it_sees_the_dialogue_and_still_one_item():
    inbox = Inbox()
    agent = inbox.agent([LIST], DONE, {"steps": [LIST, MOVE]}, DONE, checkpointer=InMemorySaver())
    ask(agent, config=thread())
    agent.invoke({"messages": ["Now route them."]}, thread())
    request = shown(inbox.executor.requests[0])
    assert sum(text in request for text in TEXTS) == 1 and "capital of Zorn" in request


def test_middleware_that_redacts_results_redacts_the_item():
    @wrap_model_call
    def redact(request, handler):
        def hidden(m):
            return m.model_copy(update={"content": m.text.replace("twice", "[hidden]")})

        messages = [hidden(m) if m.type == "tool" else m for m in request.messages]
        return handler(request.override(messages=messages))

    inbox = Inbox()
    ask(inbox.agent([LIST, MOVE], middleware=[redact]))
    told = "".join(map(shown, inbox.executor.requests))
    assert inbox.moved == MOVED and "[hidden]" in told and "twice" not in told


@pytest.mark.parametrize(
    "reply",
    [
        {"call": action("move", id="T9", queue="bugs")},
        {"call": action("move", queue="bugs", urgent=True)},
        {"call": action("move")},
        {"call": action("tickets", topic="all")},
        "Bugs, I think.",
    ],
)
def test_an_item_on_which_the_executor_strays_is_named_and_holds_up_no_other(reply):
    inbox = Inbox(judge=lambda ticket: reply if ticket["id"] == "T2" else routes(ticket))
    out = ask(inbox.agent([LIST, MOVE | {"args": {"id": "#item.id", "urgent": False}}]))

    assert (inbox.moved, out["status"]) == (MOVED[:1], "unanswered")
    assert out["messages"][-1].text.splitlines()[2:6] == [
        "move: 1 of 2 done.",
        "- Done: T0",
        "- Skipped: T1",
        "- Not done (its arguments could not be filled in): T2",
    ]


@pytest.mark.parametrize("id", ["#item.id", "T0"])
def test_the_executor_may_repeat_what_the_plan_has_fixed(id):
    inbox = Inbox(TEXTS[:1], lambda ticket: {"call": action("move", id=id, queue="billing")})
    ask(inbox.agent([LIST, MOVE]))
    assert inbox.moved == MOVED[:1]


def test_the_executors_text_may_quote_a_reference_but_not_use_one():
    queues = iter(["for #item.text", "see #item.id"])
    inbox = Inbox(["see #item.id"], lambda ticket: {"call": action("move", queue=next(queues))})
    ask(inbox.agent([LIST, MOVE]))
    assert inbox.moved == [("T0", "see #item.id")]
    assert "write out the value of #item.text" in inbox.executor.requests[1][-1].text


def test_a_person_reviews_the_instruction_and_then_the_calls_that_it_led_to():
    inbox = Inbox()
    options = {"review_plan": True, "approve_writes": True, "checkpointer": InMemorySaver()}
    agent = inbox.agent([LIST, MOVE], **options)
    assert ask(agent, config=thread())["__interrupt__"][0].value["plan"] == [LIST, MOVE]
    edited = [LIST, MOVE | {"instruction": "Spam stays where it is."}]
    out = agent.invoke(Command(resume=edited), thread())
    assert asked_about(out) == [{"id": id, "queue": queue} for id, queue in MOVED]

    approval = {out["__interrupt__"][0].id: {"decisions": [{"type": "approve"}] * 2}}
    assert agent.invoke(Command(resume=approval), thread())["status"] == "answered"
    assert (inbox.moved, len(inbox.executor.requests)) == (MOVED, 3)
    assert "Spam stays where it is." in inbox.executor.requests[0][-1].text


def test_a_plan_that_starts_over_does_not_judge_an_item_twice():
    numbers = count()
    inbox = Inbox(TEXTS, lambda t: {"call": action("move", queue=str(next(numbers)))}, ["T1"])

    def again(request):
        inbox.locked = ()
        return {"steps": [MOVE]}

    agent = inbox.agent([], limits=Limits(model_calls=6))
    inbox.planner.replies = [{"steps": [LIST, MOVE], "more": True}, again, DONE]
    assert ask(agent)["status"] == "answered"
    assert [id for id, _ in inbox.moved] == ["T0", "T2", "T1"]


def test_under_a_new_instruction_the_executor_sees_what_was_done_for_its_item():
    inbox, again = Inbox(TEXTS[:1]), {"steps": [MOVE | {"instruction": "Any that is left."}]}
    ask(inbox.agent([LIST, MOVE], {"unfinished": True}, again, DONE))
    assert "'queue': 'billing'" in shown(inbox.executor.requests[1])
    assert inbox.moved == MOVED[:1]


NOTIFY = action("move", id="notice", queue="all")


@pytest.mark.parametrize(
    ("steps", "limits", "judged"),
    [
        ([LIST, MOVE], {"model_calls": 4}, 0),
        ([LIST, NOTIFY, MOVE], {"model_calls": 4}, 0),
        ([LIST, MOVE, MOVE | {"instruction": "Again."}], {"model_calls": 7}, 0),
        ([LIST, NOTIFY, MOVE], {"tool_calls": 4}, 0),
        ([LIST, MOVE], {"tool_calls": 2}, 3),
        ([LIST, MOVE, NOTIFY], {"tool_calls": 3}, 3),
    ],
)
def test_a_plan_that_cannot_fit_says_so_before_its_first_write(steps, limits, judged):
    inbox = Inbox()
    out = ask(inbox.agent(steps, limits=Limits(**limits)))
    assert (inbox.moved, out["status"], len(inbox.executor.requests)) == ([], "stopped", judged)
    assert f"the limit {min(limits)} leaves" in out["messages"][-1].text


def test_a_plan_that_fits_once_items_are_skipped_runs():
    inbox = Inbox()
    out = ask(inbox.agent([LIST, MOVE], limits=Limits(model_calls=5, tool_calls=3)))
    assert (inbox.moved, out["status"]) == (MOVED, "answered")


@pytest.mark.parametrize("args", [{}, {"topic": "#E1"}])
@pytest.mark.parametrize("call", [action("send", topic="It is Velm."), None])
def test_one_step_may_have_an_instruction_and_what_needs_a_skipped_one_is_skipped(args, call):
    (lookup, _), (send, sends) = make_tool(), make_tool("write", lambda topic: "id7", "send")
    judged = {"tool": "send", "args": args, "instruction": "Tell Ada, if it is news."}
    steps = [action("lookup", topic="Zorn"), judged, action("send", topic="Sent as #E2")]
    model = ScriptedModel(replies=[{"steps": steps}, {"call": call}, DONE])
    out = ask(build(model, [lookup, send]))

    assert (sends, out["status"]) == (["It is Velm.", "Sent as id7"] if call else [], "answered")
    assert "Velm" in shown(model.requests[1])


def test_a_result_that_the_instruction_names_is_shown_beside_the_item():
    inbox, (policy, _) = Inbox(), make_tool(does=lambda topic: "Spam stays.", name="policy")
    inbox.tools.append(policy)
    ask(inbox.agent([LIST, action("policy", topic="x"), MOVE | {"instruction": "As #E2 says."}]))
    assert all("Spam stays." in shown(request) for request in inbox.executor.requests)
    assert inbox.moved == MOVED
