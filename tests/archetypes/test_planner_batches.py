"""The same thing for every record of a list, on one plan."""

import threading
from datetime import date

import pytest
from langchain.agents.middleware import PIIMiddleware, ToolCallLimitMiddleware, wrap_model_call
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

from archetypes import Limits
from archetypes.hybrids import cascade
from archetypes.models import ScriptedModel
from archetypes.planner_executor import build
from tests.support.agents import action, ask, make_tool, sync_and_async, thread

DONE = {"answer": "Done."}
LIST = action("invoices")
REMIND = action("remind", to="#item.email") | {"for_each": "#E1"}
FETCH = action("invoice", id="#item.id") | {"for_each": "#E1"}


class Desk:
    """Its invoices have the ids 1, 3, 5 and so on."""

    def __init__(self, size=3, *, marked=True, **fields):
        self.records = [
            {"id": n, "email": f"c{n}@x.example", **fields} for n in range(1, 2 * size, 2)
        ]
        self.sent, self.fetched = [], []
        self.on_send = self.on_fetch = lambda key: None

        @tool
        def invoices() -> list:
            """List the open invoices."""
            return self.records

        @tool
        def invoice(id: int) -> dict:
            """Fetch one invoice."""
            self.on_fetch(id)
            self.fetched.append(id)
            return self.records[id // 2]

        @tool
        def remind(to: str, text: str = "") -> str:
            """Send a reminder."""
            self.on_send(to)
            self.sent.append(f"{to} {text}".strip())
            return f"receipt-{len(self.sent)}"

        self.tools = [invoices, invoice, remind]
        for each in self.tools if marked else ():
            each.metadata = {"effect": "irreversible" if each is remind else "read"}

    @property
    def late(self):
        return [record["email"] for record in self.records]

    def agent(self, steps, *replies, **options):
        self.model = ScriptedModel(replies=[{"steps": steps}, *(replies or [DONE])])
        return build(self.model, self.tools, **options)

    def run(self, steps, *replies, **options):
        return ask(self.agent(steps, *replies, **options))

    def told(self, request):
        return "\n".join(str(message.content) for message in self.model.requests[request])


def fails_on(key):
    def check(given):
        if given == key:
            raise ValueError("the mailbox is full")

    return check


@sync_and_async
@pytest.mark.parametrize("marked", [True, False])
def test_everyone_who_is_late_is_reminded_on_two_model_calls(mode, marked):
    desk = Desk(12, marked=marked)
    out = ask(desk.agent([LIST, REMIND]), mode)

    assert desk.sent == desk.late
    assert (out["status"], out["messages"][-1].text) == ("answered", "Done.")
    assert out["usage"]["model_calls"] == 2


def test_200_reads_and_200_writes_fit_the_default_limits():
    desk = Desk(200, note="Счёт не оплачен. " * 10)
    together = threading.Barrier(8, timeout=30)
    desk.on_fetch = lambda id: together.wait()
    out = desk.run([LIST, FETCH, REMIND | {"for_each": "#E2"}])

    assert (len(desk.sent), desk.sent) == (200, desk.late)
    assert (out["status"], out["usage"]["model_calls"]) == ("answered", 2)
    # The list is longer than a model is shown, and the 400 calls are shown as two.
    assert "[Cut: these are the first 20000 of" in desk.told(1)
    assert sum(len(getattr(m, "tool_calls", ())) for m in desk.model.requests[1]) <= 3
    assert "receipt-200" in desk.told(1)


def test_a_planner_that_looks_at_a_very_long_list_sees_its_ends_and_its_length():
    desk = Desk(40)
    agent = desk.agent([], limits=Limits(result_chars=1000))
    desk.model.replies = [{"steps": [LIST], "more": True}, {"steps": [REMIND]}, DONE]
    ask(agent)
    assert desk.sent == desk.late
    assert all(part in desk.told(1) for part in ("c1@", "c79@", "a list of 40"))
    assert "c9@" not in desk.told(1) and "c9@" in desk.told(2).split("[Cut")[0]


def test_a_list_too_long_to_keep_is_never_used_in_part():
    desk = Desk(40)
    out = desk.run([LIST, REMIND], {"answer": "I cannot."}, limits=Limits(result_chars=10))
    assert (desk.sent, out["status"]) == ([], "unanswered")
    assert "too long to be kept whole" in out["reason"]


def test_redaction_reaches_the_end_of_a_long_list():
    desk, hide = Desk(40), PIIMiddleware("email", apply_to_tool_results=True)
    out = desk.run([LIST], middleware=[hide], limits=Limits(result_chars=100))
    assert "c39@" not in str(out)


def test_middleware_edits_reach_the_writers_table():
    @wrap_model_call
    def clear(request, handler):
        cleared = {"content": "[cleared]"}
        shown = [m.model_copy(update=cleared) if m.type == "tool" else m for m in request.messages]
        return handler(request.override(messages=shown))

    desk = Desk(12)
    desk.run([LIST, REMIND], middleware=[clear])
    assert "receipt" not in desk.told(1)
    assert desk.told(1).count("[cleared]") == 13


def test_approval_shows_every_write_and_each_is_decided_alone():
    desk = Desk()
    agent = desk.agent([LIST, REMIND], approve_writes=True, checkpointer=InMemorySaver())
    [asked] = ask(agent, config=thread())["__interrupt__"]
    assert [each["args"]["to"] for each in asked.value["action_requests"]] == desk.late

    edit = {"type": "edit", "edited_action": {"name": "remind", "args": {"to": "boss"}}}
    decisions = [{"type": "approve"}, {"type": "reject"}, edit]
    out = agent.invoke(Command(resume={"decisions": decisions}), thread())

    assert (desk.sent, out["status"]) == (["c1@x.example", "boss"], "unanswered")
    assert out["messages"][-1].text.splitlines()[2:5] == [
        "remind: 2 of 3 done.",
        '- Done: c1@x.example; remind({"to": "boss"}), as edited',
        "- Not done (rejected): c3@x.example",
    ]


def test_a_reviewer_sees_and_edits_for_each():
    desk = Desk()
    agent = desk.agent([LIST, REMIND], review_plan=True, checkpointer=InMemorySaver())
    assert ask(agent, config=thread())["__interrupt__"][0].value["plan"] == [LIST, REMIND]
    agent.invoke(Command(resume=[LIST, REMIND | {"for_each": desk.records[1:]}]), thread())
    assert desk.sent == desk.late[1:]


def test_a_crash_midway_repeats_no_write(tmp_path):
    class Crash(BaseException):
        pass

    def crash(to):
        if to == "c5@x.example":
            desk.sent.append(to)
            raise Crash

    desk = Desk(6)
    desk.on_send = crash
    with SqliteSaver.from_conn_string(str(tmp_path / "threads.db")) as saver:
        with pytest.raises(Crash):
            ask(desk.agent([LIST, REMIND], checkpointer=saver), config=thread())
        agent = build(ScriptedModel(replies=[DONE]), desk.tools, checkpointer=saver)
        assert "may have taken effect" in str(agent.invoke(None, thread())["__interrupt__"])
        out = agent.invoke(Command(resume={"decisions": [{"type": "reject"}]}), thread())

    assert (desk.sent, out["status"]) == (desk.late, "unanswered")
    assert "- Outcome unknown: c5@x.example" in out["messages"][-1].text


def test_a_thread_grows_in_step_with_its_batch(tmp_path):
    def size(records):
        desk, path = Desk(records), tmp_path / f"{records}.db"
        with SqliteSaver.from_conn_string(str(path)) as saver:
            ask(desk.agent([LIST, REMIND], checkpointer=saver), config=thread())
        return path.stat().st_size

    assert size(240) <= 4.2 * size(60)


def test_the_reply_names_the_items_that_failed_whatever_the_writer_says():
    desk = Desk(4)
    desk.on_send = fails_on("c3@x.example")
    del desk.records[2]["email"]
    out = desk.run([LIST, REMIND], "All were sent.")

    assert desk.sent == ["c1@x.example", "c7@x.example"]
    assert (out["status"], out["reason"]) == (
        "unanswered",
        "some items were not done: 2 for remind",
    )
    assert out["messages"][-1].text.splitlines()[:6] == [
        "All were sent.",
        "",
        "remind: 2 of 4 done.",
        "- Done: c1@x.example; c7@x.example",
        "- Not done (failed): c3@x.example",
        "- Not done (its arguments could not be filled in): item 3 (5)",
    ]


def test_the_items_that_were_read_go_on_to_the_next_batch():
    desk = Desk()
    desk.on_fetch = fails_on(3)
    out = desk.run([LIST, FETCH, REMIND | {"for_each": "#E2"}])
    assert (desk.sent, out["status"]) == (["c1@x.example", "c5@x.example"], "unanswered")
    assert "- Not done (failed): 3" in out["messages"][-1].text


@pytest.mark.parametrize("use", [{"args": {"to": "#E2[0].email"}}, {"instruction": "Add up #E2."}])
def test_part_of_a_batch_is_not_taken_for_the_whole(use):
    desk = Desk()
    desk.on_fetch = fails_on(3)
    total = action("remind", to="boss") | use
    out = desk.run([LIST, FETCH, total], {"answer": "One could not be read."})
    assert (desk.sent, out["status"]) == ([], "unanswered")


@pytest.mark.parametrize("effect", ["write", "irreversible", None])
def test_a_batch_that_is_planned_again_makes_only_the_calls_that_failed(effect):
    desk = Desk()
    desk.tools[-1].metadata = effect and {"effect": effect}
    report_tool, reported = make_tool("write")
    desk.tools.append(report_tool)
    desk.on_send, report = fails_on("c3@x.example"), action("lookup", topic="boss")

    def again(request):
        desk.on_send = lambda to: None
        return {"steps": [REMIND, report]}

    out = desk.run([LIST, REMIND, report], again, DONE)
    if effect == "irreversible":  # its failure may have come after its effect
        assert (desk.sent, out["status"]) == (["c1@x.example", "c5@x.example"], "unanswered")
        assert not reported and "remind: 2 of 3 done." in out["messages"][-1].text
    else:
        assert (desk.sent, reported) == (["c1@x.example", "c5@x.example", "c3@x.example"], ["boss"])
        assert (out["status"], out["messages"][-1].text) == ("answered", "Done.")


@pytest.mark.parametrize("marked", [True, False])
def test_a_second_planner_in_a_cascade_reports_the_whole_turn(marked):
    desk = Desk(marked=marked)
    desk.on_send = fails_on("c3@x.example")
    planners = [desk.agent([LIST, REMIND], DONE, DONE, name=name) for name in ("first", "second")]
    out = ask(cascade(planners))

    assert (desk.sent, out["status"]) == (["c1@x.example", "c5@x.example"], "unanswered")
    assert len(desk.model.requests) == 2
    assert out["messages"][-1].text.splitlines()[2:5] == [
        "remind: 2 of 3 done.",
        "- Done: c1@x.example; c5@x.example",
        "- Not done (failed): c3@x.example",
    ]


@pytest.mark.parametrize(
    ("steps", "calls_made"),
    [
        ([action("remind", to=str(n)) for n in range(9)], 0),
        ([action("remind", to="#item") | {"for_each": list("abcdefghi")}], 0),
        ([LIST, FETCH, REMIND], 1),
        ([LIST, FETCH, REMIND | {"for_each": "#E2"}], 1),
    ],
)
def test_a_plan_that_is_known_not_to_fit_is_not_begun(steps, calls_made):
    desk = Desk(4)
    out = desk.run(steps, limits=Limits(tool_calls=8))
    assert (out["status"], out["usage"]["tool_calls"], desk.sent) == ("stopped", calls_made, [])
    assert "tool_calls" in out["reason"]


def test_a_batch_cut_short_by_stock_middleware_says_how_far_it_came():
    desk = Desk()
    out = desk.run([LIST, REMIND], middleware=[ToolCallLimitMiddleware(run_limit=3)])
    assert (desk.sent, out["status"]) == (desk.late[:2], "unanswered")
    assert "- Not done (failed): c5@x.example" in out["messages"][-1].text


def test_a_plan_that_fits_exactly_runs():
    desk = Desk()
    assert desk.run([LIST, FETCH, REMIND], limits=Limits(tool_calls=7))["status"] == "answered"


def test_a_batch_cut_short_by_time_says_how_far_it_came():
    desk, release = Desk(), threading.Event()
    desk.on_send = lambda to: to == "c3@x.example" and release.wait(30)
    out = desk.run([LIST, REMIND], limits=Limits(seconds=2))
    release.set()

    assert out["status"] == "stopped"
    assert out["messages"][-1].text.splitlines()[1:5] == [
        "remind: 1 of 3 done.",
        "- Done: c1@x.example",
        "- Outcome unknown: c3@x.example",
        "- Not done (failed): c5@x.example",
    ]
    assert "receipt" not in out["messages"][-1].text


@pytest.mark.parametrize("nothing", [[], "No results."])
def test_an_empty_list_is_no_failure(nothing):
    desk = Desk()
    desk.records = nothing
    out = desk.run([LIST, REMIND, action("remind", to="#item") | {"for_each": "#E2"}])
    assert (desk.sent, out["status"], out["usage"]["model_calls"]) == ([], "answered", 2)


@pytest.mark.parametrize("text", ["Not found", "unknown", "Две записи."])
def test_text_is_not_taken_for_an_empty_list(text):
    desk = Desk()
    desk.records = text
    out = desk.run([LIST, REMIND | {"for_each": "#E1"}])
    assert (out["status"], "for_each needs a list" in desk.told(1)) == ("unanswered", True)


def payer(effect="irreversible", invoices=(20, 20.0), fails=lambda: False):
    """Tools for invoices that are all Ada's, the plan that pays them, and what was paid."""
    paid = []

    def pay(to: str, amount: float) -> str:
        """Pay."""
        return "Error: busy" if fails() else paid.append(amount) or "Paid."

    paying = tool(pay)
    paying.metadata = effect and {"effect": effect}
    listing, _ = make_tool(does=lambda topic: [{"to": "Ada", "sum": each} for each in invoices])
    each = action("pay", to="#item.to", amount="#item.sum") | {"for_each": "#E1"}
    return [listing, paying], {"steps": [action("lookup", topic="open"), each]}, paid


@pytest.mark.parametrize("effect", ["write", "irreversible", None])
def test_two_equal_invoices_are_both_paid_and_neither_again(effect):
    tools, plan, paid = payer(effect)
    out = ask(build(ScriptedModel(replies=[plan, {"unfinished": True}, plan, DONE]), tools))
    assert (paid, out["status"]) == ([20, 20], "answered")


def test_of_two_equal_payments_only_the_one_that_failed_is_tried_again():
    failures = iter([True, False, False])
    tools, plan, paid = payer("write", fails=lambda: next(failures))
    out = ask(build(ScriptedModel(replies=[plan | {"more": True}, plan, DONE]), tools))
    assert (paid, out["status"]) == ([20, 20], "answered")


def test_an_equal_payment_for_another_record_of_a_later_page_is_not_passed_off_as_made():
    (listing, paying), plan, paid = payer()
    listing.func = lambda topic: [{"id": topic, "to": "Ada", "sum": 20}]
    second = [action("lookup", topic="page 2"), plan["steps"][1] | {"for_each": "#E3"}]
    model = ScriptedModel(replies=[plan, {"unfinished": True}, {"steps": second}, DONE])
    assert (ask(build(model, [listing, paying]))["status"], paid) == ("unanswered", [20])


def test_a_batch_that_makes_no_call_is_not_counted_as_one_item():
    tools, plan, paid = payer(invoices=("twenty", "ten", "five"))
    out = ask(build(ScriptedModel(replies=[plan, DONE, DONE]), tools))
    assert (paid, out["status"]) == ([], "unanswered")
    assert "pay: 0 done.\n- Not done" in out["messages"][-1].text


def test_a_person_may_reject_one_of_two_equal_payments():
    tools, plan, paid = payer()
    model = ScriptedModel(replies=[plan, DONE])
    agent = build(model, tools, approve_writes=True, checkpointer=InMemorySaver())
    ask(agent, config=thread())
    out = agent.invoke(
        Command(resume={"decisions": [{"type": "reject"}, {"type": "approve"}]}), thread()
    )
    assert (paid, out["status"]) == ([20], "unanswered")


def test_a_payment_that_equals_another_steps_is_not_passed_off_as_made():
    tools, plan, paid = payer(invoices=[20])
    model = ScriptedModel(replies=[{"steps": [*plan["steps"], plan["steps"][1]]}, DONE])
    out = ask(build(model, tools))
    assert (paid, out["status"]) == ([20], "unanswered")
    assert "- Not done a second time: Ada, 20" in out["messages"][-1].text


@pytest.mark.parametrize(
    ("items", "text"),
    [
        ("#E1", "Reply with the #item number."),
        ("#E1", "You are {{#item}}."),
        ("#E1", "Others: #E1[*].salary"),
        ("#E1[*].email", "Reply with the #item number."),
    ],
)
def test_only_a_plain_value_that_was_meant_goes_into_text(items, text):
    desk = Desk(1, salary=90_000)
    step = {"tool": "remind", "for_each": items, "args": {"to": "all", "text": text}}
    quoted = step | {"args": {"to": "all", "text": "Reply with the {{'#item'}} number."}}
    agent = desk.agent([LIST, step], {"steps": [quoted]}, DONE)
    out = agent.invoke({"messages": ['Mail each: "Reply with the #item number."']})
    assert (desk.sent, out["status"]) == (["all Reply with the #item number."], "answered")


@pytest.mark.parametrize(
    "guess",
    [
        {"for_each": "#E1.invoices"},
        {"for_each": "#E1[0]"},
        {"for_each": "#E1[*].customer"},
        {"args": {"to": "#item.address"}},
        {"args": {"to": "#item"}},
    ],
)
def test_a_wrong_guess_at_the_records_leads_to_a_new_plan(guess):
    desk = Desk()
    out = desk.run([LIST, REMIND | guess], {"steps": [REMIND]}, DONE)
    assert (desk.sent, out["status"]) == (desk.late, "answered")
    assert out["usage"]["model_calls"] == 3


def test_data_stays_text_in_any_language_and_as_python_writes_it():
    desk = Desk(1, **{"заметка": "см. #E1 и #item.id, {{#E9}}", "срок": date(2026, 3, 1)})
    desk.run([LIST, REMIND | {"args": {"to": "#item.email", "text": "#item.срок: #item.заметка"}}])
    assert desk.sent == ["c1@x.example 2026-03-01: см. #E1 и #item.id, {{#E9}}"]


def test_a_list_of_strings_is_a_list():
    desk = Desk()
    desk.records = ["Аня", "Bob"]
    desk.run([LIST, action("remind", to="#item") | {"for_each": "#E1"}])
    assert desk.sent == ["Аня", "Bob"]
    desk.run([LIST], limits=Limits(result_chars=11))
    assert '["Аня", "Bo\n[Cut' in desk.told(1)


@pytest.mark.parametrize("reference", ["#E1", "#E1[*]"])
def test_a_tool_that_takes_a_list_gets_it_with_no_model_call(reference):
    desk, got = Desk(2), []

    def export(rows: list[dict]) -> str:
        """Export rows."""
        got.append(rows)
        return "ok"

    desk.tools.append(export)
    desk.run([LIST, action("export", rows=reference)])
    assert got == [desk.records]


def test_prose_is_read_once_for_a_whole_batch():
    def notice() -> str:
        """Get the notice."""
        return "This month, the late fee is waived, as in ticket #E1."

    desk = Desk()
    desk.tools.append(notice)
    step = REMIND | {"args": {"to": "#item.email", "text": "#E2"}}
    read = {"call": action("remind", to="boss", text="No fee (#E1).")}
    desk.run([LIST, action("notice"), step], read, DONE)
    assert desk.sent == [f"{email} No fee (#E1)." for email in desk.late]


@pytest.mark.parametrize("small_model", [False, True])
def test_the_schema_offers_for_each_once_however_many_tools_there_are(server, small_model):
    server.script = [{"answer": "Hello."}]
    tools = [make_tool(name=f"tool_{n}")[0] for n in range(50)]
    ask(build(server.model(), tools, small_model=small_model))
    schema = server.requests[0]["response_format"]["json_schema"]["schema"]
    step = schema["properties"]["steps"]["items"]

    assert list(step["properties"]) == ["tool", "for_each", "instruction", "args"]
    assert (step["required"], len(step["properties"]["tool"]["enum"])) == (["tool", "args"], 50)


def test_an_item_that_returns_an_error_is_not_done():
    mail, _ = make_tool("write", lambda to: "Error: mailbox full" if "c1" in to else "Sent.")
    desk = Desk(4)
    desk.tools.append(mail)
    out = desk.run([LIST, action("lookup", topic="#item.email") | {"for_each": "#E1"}], DONE, DONE)
    assert (out["status"], "c1@x.example" in out["messages"][-1].text) == ("unanswered", True)


@pytest.mark.parametrize("why", ["Nobody was reminded.", ""])
def test_work_that_the_writer_calls_unfinished_is_no_answer(why):
    out = Desk().run([LIST], {"unfinished": True, "why": why}, max_replans=0)
    assert (out["status"], out["messages"][-1].text) == (
        "unanswered",
        why or "The work is unfinished.",
    )
