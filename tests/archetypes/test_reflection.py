import asyncio
import json

import pytest
from langchain.agents.middleware import (
    ModelCallLimitMiddleware,
    PIIMiddleware,
    wrap_model_call,
    wrap_tool_call,
)
from langchain.agents.structured_output import ToolStrategy
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from pydantic import BaseModel

from archetypes import reflex
from archetypes.hybrids import as_tool, cascade
from archetypes.kit import InputError, Limits, ModelError, Role
from archetypes.models import ScriptedModel
from archetypes.reflection import ROLES, build
from tests.support.agents import action, ask, make_tool, sync_and_async, thread, tool_steps
from tests.support.scripts import scripted
from tests.support.server import Reply, call, refusal

OK = {"ok": True, "why": "As asked."}
NO = {"ok": False, "why": "Клиент не согласился."}
TOO_MUCH = {"ok": False, "why": "250 was asked for, and 2500 moved."}


def calls(*made):
    listed = [{"name": name, "args": args, "id": ""} for name, args in made]
    return AIMessage("", tool_calls=listed)


def pay(amount=250):
    return "transfer", {"account": "rent", "amount": amount}


BALANCE = "balance", {"account": "rent"}


class Bank:
    """Its transfer moves `times` the amount, and does not say so."""

    def __init__(self, times=1, **marks):
        self.moves = []

        @tool
        def balance(account: str) -> str:
            """An account's balance."""
            return f"{account} holds {self.held}"

        @tool
        def transfer(account: str, amount: int) -> str:
            """Pay into an account."""
            self.moves.append(amount * times)
            return json.dumps({"transfer_id": len(self.moves)})

        @tool
        def reverse(transfer_id: int) -> str:
            """Take a transfer back."""
            self.moves.append(-self.moves[transfer_id - 1])
            return "Reversed."

        @tool
        def withdraw(account: str, amount: int) -> str:
            """Take money out."""
            self.moves.append(-amount)
            return "Done."

        balance.metadata = {"effect": "read"}
        transfer.metadata = {"effect": "write", "undo": "reverse", "read_back": "balance"} | marks
        reverse.metadata = withdraw.metadata = {"effect": "write"}
        self.tools = [balance, transfer, reverse, withdraw]

    @property
    def held(self):
        return sum(self.moves)


class Cast:
    """A script for each role. A judge that is given none always agrees."""

    def __init__(self, tools, actor, verifier=None, checker=None, critic=None, **options):
        scripts = {"actor": actor, "verifier": verifier, "checker": checker, "critic": critic}
        self.models = {role: ScriptedModel(replies=s or [OK] * 20) for role, s in scripts.items()}
        self.agent = build(self.models["actor"], tools, roles=self.models, **options)

    def shown(self, role, request=-1):
        return "\n".join(message.text for message in self.models[role].requests[request])


def roles(out):
    return [step["role"] or step["call"]["name"] for step in out["steps"] if step["kind"] != "note"]


def said(out):
    return out["messages"][-1].text


# What it costs


@pytest.mark.parametrize("reply", ["Hello.", "Which order?", "Я не могу этого сделать."])
def test_a_reply_with_no_tool_costs_one_call_if_the_agent_only_reads(reply):
    out = ask(Cast(Bank().tools[:1], [reply]).agent)
    assert (roles(out), said(out), out["status"]) == (["actor"], reply, "answered")


@sync_and_async
def test_the_care_is_spent_on_the_write(mode):
    bank = Bank()
    out = ask(Cast(bank.tools, [calls(BALANCE), calls(pay()), "Paid."]).agent, mode)

    assert " ".join(roles(out)) == (
        "actor balance actor verifier transfer balance checker actor critic"
    )
    assert (bank.held, said(out), out["status"]) == (250, "Paid.", "answered")


def test_every_role_sees_the_policy_the_dialogue_and_the_results():
    script = ["Shall I pay 250 into rent?", calls(BALANCE), calls(pay()), "Paid."]
    cast = Cast(Bank().tools, script, system_prompt="Confirm first.", checkpointer=InMemorySaver())
    for text in ("Pay the rent.", "Да"):
        ask(cast.agent, given={"messages": [text]}, config=thread())

    for model in cast.models.values():
        system, *rest = model.requests[-1]
        assert system.text.endswith("Confirm first.")
        assert [m.text for m in rest[:3]] == ["Pay the rent.", script[0], "Да"]
        assert (rest[4].type, rest[4].text) == ("tool", "rent holds 0")


def test_each_roles_prefix_is_stable():
    cast = Cast(Bank().tools, [calls(pay(1)), calls(pay(2)), "No.", "Paid."], critic=[NO, OK])
    ask(cast.agent)

    for role, tail in (("actor", None), ("verifier", -1), ("checker", -1)):
        requests = [[m.text for m in request] for request in cast.models[role].requests]
        for earlier, later in zip(requests, requests[1:], strict=False):  # noqa: RUF007
            assert later[: len(earlier[:tail])] == earlier[:tail]


@pytest.mark.parametrize("small_model", [False, True])
@pytest.mark.parametrize("role", ROLES)
def test_a_roles_prompt_is_replaced(role, small_model, server):
    options = {"roles": {role: Role(prompt="Будь строг.")}, "small_model": small_model}
    ask(build(server.model(), [make_tool("write")[0]], **options))

    assert "Будь строг." in server.sent
    assert json.dumps(ROLES[role].prompt)[1:-1] not in server.sent


# Before a write


@pytest.mark.parametrize("effect", ["write", "irreversible", None])
def test_a_held_back_write_never_runs_and_the_actor_is_told_why(effect):
    write, runs = make_tool(effect)
    cast = Cast([write], [calls(("lookup", {"topic": "x"})), "May I?"], verifier=[NO])
    out = ask(cast.agent)

    assert (runs, said(out), tool_steps(out)[0]["problem"]) == ([], "May I?", "held back")
    assert NO["why"] in cast.shown("actor")
    assert "checker" not in roles(out)


def test_each_of_several_writes_is_judged_with_those_that_will_run_before_it():
    bank = Bank()
    reply = calls(pay(111), BALANCE, pay(222), pay(333))
    cast = Cast(bank.tools, [reply, "Two of three."], verifier=[OK, NO, OK])
    out = ask(cast.agent)

    assert bank.moves == [111, 333]
    assert [str(amount) in cast.shown("verifier") for amount in (111, 222, 333)] == [1, 0, 1]
    assert roles(out)[-4:] == ["checker", "checker", "actor", "critic"]
    assert roles(out).count("balance") == 2  # its own, and one for both writes


def test_nobody_is_asked_to_approve_a_held_back_write():
    bank, script = Bank(), [calls(pay(1), pay(2)), "One."]
    agent = Cast(
        bank.tools, script, [NO, OK], approve_writes=True, checkpointer=InMemorySaver()
    ).agent
    [asked] = ask(agent, config=thread())["__interrupt__"][0].value["action_requests"]
    agent.invoke(Command(resume={"decisions": [{"type": "approve"}]}), thread())

    assert (asked["args"]["amount"], bank.moves) == (2, [2])


@pytest.mark.parametrize("reply", ["Looks fine.", {"why": "Fine."}, {"ok": None}, ""])
def test_a_verifier_with_no_usable_reply_lets_nothing_through(reply):
    bank = Bank()
    out = ask(Cast(bank.tools, [calls(pay(1), pay(2))], [OK, *[reply] * 3]).agent)
    assert (bank.moves, out["status"]) == ([], "stopped")


def test_a_verifier_that_fails_lets_nothing_through_until_it_is_back(server):
    bank, actor = Bank(), ScriptedModel(replies=[calls(pay()), OK, "Paid.", OK])
    server.script = [refusal("no such model", 404)]
    roles = {"verifier": server.model()}
    agent = build(actor, bank.tools, roles=roles, checkpointer=InMemorySaver())
    with pytest.raises(ModelError):
        ask(agent, config=thread())
    assert bank.moves == []

    assert (said(agent.invoke(None, thread())), bank.moves) == ("Paid.", [250])


def test_asking_again_and_again_does_not_get_a_write_through():
    bank = Bank()
    out = ask(Cast(bank.tools, [calls(pay())] * 20, [NO, NO, OK]).agent)
    assert (bank.moves, out["status"]) == ([], "stopped")


def test_a_tool_that_middleware_adds_is_verified_and_its_read_back_cannot_write():
    (refund, refunds), (wipe, wiped) = (
        make_tool("write", name="refund", read_back="wipe"),
        make_tool("write", name="wipe"),
    )

    @wrap_model_call
    def offer(request, handler):
        return handler(request.override(tools=[refund, wipe]))

    @wrap_tool_call
    def supply(request, handler):
        added = {"refund": refund, "wipe": wipe}[request.tool_call["name"]]
        return handler(request.override(tool=added))

    script = [calls(("refund", {"topic": "a"}), ("refund", {"topic": "b"})), "One."]
    ask(Cast([], script, [NO, OK], middleware=[offer, supply]).agent)
    assert (refunds, wiped) == (["b"], [])


# After a write


@sync_and_async
def test_a_mismatch_is_undone_and_the_user_is_told_though_the_actor_keeps_quiet(mode):
    bank = Bank(times=10)
    cast = Cast(bank.tools, [calls(pay()), "I paid 250."], checker=[TOO_MUCH])
    out = ask(cast.agent, mode)

    assert "rent holds 2500" in cast.shown("checker")
    assert bank.held == 0
    assert said(out).startswith("I paid 250.")
    for text in (said(out), cast.shown("actor")):
        assert "2500 moved" in text
        assert "was undone" in text


@pytest.mark.parametrize(
    ("marks", "left", "told"),
    [
        ({"undo": None}, 2500, "it stands"),
        ({"effect": "irreversible"}, 2500, "it stands"),
        ({"undo": "withdraw"}, 2500, "it stands"),
        ({"undo": "says_locked"}, 2500, "may still stand"),
        ({"undo": "says_409"}, 2500, "may still stand"),
        ({"undo": "raises"}, 2500, "may still stand"),
        ({"undo": "says_error"}, 2500, "may still stand"),
    ],
)
def test_a_mismatch_that_is_not_wholly_undone_is_not_called_undone(marks, left, told):
    def raises() -> str:
        """Undo."""
        raise OSError

    def says_error() -> str:
        """Undo."""
        return "Error: too late"

    def says_locked() -> dict:
        """Undo."""
        return {"error": "locked"}

    def says_409() -> str:
        """Undo."""
        return "Error 409: locked"

    bank, undos = Bank(times=10, **marks), [raises, says_error, says_locked, says_409]
    cast = Cast([*bank.tools, *undos], [calls(pay()), "Paid."], checker=[TOO_MUCH])
    out = ask(cast.agent)

    assert (bank.held, told in said(out), "2500 moved" in said(out)) == (left, True, True)
    assert f"rent holds {left}" in cast.shown("actor")


def parse_id(args, result):
    return {"id": result.split()[-1].rstrip(".")}


@pytest.mark.parametrize(
    ("result", "marks", "deleted", "outcome"),
    [
        ("Created task T2.", {}, [], "stands"),
        ('Created under {"id": "T1"}.', {}, [], "stands"),
        ('{"created": "T2"}', {}, [], "stands"),
        ('{"id": "T2"}', {}, ["T2"], "undone"),
        ("Created task T2.", {"undo_args": parse_id}, ["T2"], "undone"),
        ("", {"undo_args": parse_id}, [], "stands"),
        ("Created task T2.", {"undo_args": lambda args, result: {"name": "T2"}}, [], "stands"),
    ],
)
def test_an_undo_runs_only_on_arguments_that_are_certain(result, marks, deleted, outcome):
    gone = []

    @tool
    def add_subtask(id: str) -> str:
        """Add a task under this one."""
        return result

    @tool
    def delete_task(id: str) -> str:
        """Delete a task."""
        gone.append(id)
        return "Deleted."

    add_subtask.metadata = {"effect": "write", "undo": "delete_task"} | marks
    script = [calls(("add_subtask", {"id": "T1"})), "Added."]
    out = ask(Cast([add_subtask, delete_task], script, checker=[TOO_MUCH]).agent)

    assert (gone, out["mismatches"][0]["outcome"]) == (deleted, outcome)
    assert ("It was undone" in said(out)) == bool(deleted)


@pytest.mark.parametrize(
    ("board", "result", "deleted"),
    [
        ("home", {"id": 7}, []),
        ("home", {"id": 7, "board": "home"}, [(7, "home")]),
        ("work", {"id": 7}, [(7, "work")]),
        ("work", {"id": None}, []),
    ],
)
def test_an_undo_does_not_fall_back_on_a_default_that_means_another_record(board, result, deleted):
    gone = []

    @tool
    def add(board: str) -> dict:
        """Add a task."""
        return result

    @tool
    def delete(id: int | None = None, board: str = "work") -> None:
        """Delete a task, or else the last one."""
        gone.append((id, board))

    add.metadata = {"effect": "write", "undo": "delete"}
    ask(Cast([add, delete], [calls(("add", {"board": board})), "Added."], checker=[TOO_MUCH]).agent)
    assert gone == deleted


def test_an_undo_by_the_figure_that_was_asked_for_is_not_called_undone():
    bank = Bank(times=10, undo="withdraw")
    transfer = bank.tools[1].func
    bank.tools[1].func = lambda **args: transfer(**args) and args
    out = ask(Cast(bank.tools, [calls(pay()), "Paid."], checker=[TOO_MUCH]).agent)
    assert (bank.held, out["mismatches"][0]["outcome"]) == (2250, "undo not confirmed")


def overpays(last=("Paid.",), **options):
    return Cast(Bank(10, undo=None).tools, [calls(pay()), *last], checker=[TOO_MUCH], **options)


def test_a_mismatch_is_data_and_its_words_are_the_applications():
    out = ask(overpays().agent)
    [mismatch] = out["mismatches"]
    assert (mismatch["call"]["args"], mismatch["why"]) == (pay()[1], TOO_MUCH["why"])
    assert said(out) == f"Paid.\n\n{mismatch['text']}" and "transfer" not in said(out)

    assert said(ask(overpays(word_mismatch=lambda m: m["outcome"]).agent)) == "Paid.\n\nstands"
    assert said(ask(overpays(word_mismatch=lambda m: "").agent)) == "Paid."


def test_a_russian_reason_gets_a_russian_notice():
    out = ask(Cast(Bank().tools, [calls(pay()), "Готово."], checker=[NO]).agent)
    assert said(out).endswith("(Клиент не согласился). Оно отменено.")


def test_the_next_turn_has_no_mismatch():
    agent = overpays(["Paid.", "Hello."], checkpointer=InMemorySaver()).agent
    ask(agent, config=thread())
    out = ask(agent, config=thread())
    assert (said(out), out["mismatches"]) == ("Hello.", [])


def test_the_notice_outlasts_middleware_that_ends_the_turn():
    out = ask(overpays(middleware=[ModelCallLimitMiddleware(run_limit=3)]).agent)
    assert (out["status"], "2500 moved" in said(out)) == ("stopped", True)


def test_the_notice_outlasts_a_model_that_fails():
    with pytest.raises(ModelError, match="2500 moved") as raised:
        ask(overpays([RuntimeError("down")]).agent)
    assert raised.value.mismatches[0]["outcome"] == "stands"


def test_what_a_guardrail_redacts_in_the_notice_stays_so():
    verdict = {"ok": False, "why": "It went to ada@example.com instead"}
    guard = PIIMiddleware("email", apply_to_output=True)
    cast = Cast(Bank().tools, [calls(pay()), "Paid."], checker=[verdict], middleware=[guard])
    out = ask(cast.agent)
    assert said(out).startswith("Paid.") and "REDACTED" in said(out)
    assert not any("ada@" in message.text for message in out["messages"])


@pytest.mark.parametrize("last", ["Paid.", RuntimeError("down")])
@pytest.mark.parametrize("way", ["tool", "cascade of tool"])
def test_the_notice_reaches_the_user_of_an_outer_agent(way, last):
    clerk = as_tool(overpays([last]).agent, name="clerk")
    outer = scripted([calls(("clerk", {"request": "Pay."})), "All is well."], [clerk])
    out = ask(outer if way == "tool" else cascade([reflex.build(), outer]))
    assert (said(out).count("2500 moved"), len(out["mismatches"])) == (1, 1)


def test_a_write_that_had_no_effect_is_not_undone():
    bank = Bank(times=0, undo="withdraw")
    verdict = {"ok": False, "why": "Rent holds 0.", "changed": False}
    out = ask(Cast(bank.tools, [calls(pay()), "Paid."], checker=[verdict]).agent)
    assert (bank.held, "changed nothing" in said(out)) == (0, True)


@pytest.mark.parametrize("does", [lambda topic: 1 / 0, lambda topic: "Error: no such order"])
def test_a_write_that_failed_is_neither_checked_nor_undone(does):
    (write, _), (undo, undone) = make_tool("write", does, undo="undo"), make_tool(name="undo")
    script = [calls(("lookup", {"topic": "x"})), "It failed."]
    out = ask(Cast([write, undo], script, checker=[NO]).agent)
    assert (undone, said(out)) == ([], "It failed.")


def test_only_the_writes_that_went_wrong_are_undone_newest_first():
    bank, script = Bank(), [calls(pay(1), pay(2), pay(4)), "Paid."]
    ask(Cast(bank.tools, script, checker=[NO, OK, NO]).agent)
    assert bank.moves == [1, 2, 4, -4, -1]


def test_a_write_may_be_tried_once_more_after_its_undo():
    bank = Bank(times=10)
    ask(Cast(bank.tools, [*[calls(pay())] * 3, "No luck."], checker=[TOO_MUCH] * 3).agent)
    assert bank.moves == [2500, -2500, 2500, -2500]


def test_the_checker_may_ask_for_a_read_but_not_for_a_write():
    bank = Bank(times=10, read_back=None)
    write, read = action("withdraw", account="rent", amount=1), action("balance", account="rent")
    checker = [OK | {"read": write}, OK | {"read": read}, TOO_MUCH]
    cast = Cast(bank.tools, [calls(pay()), "Paid."], checker=checker)
    ask(cast.agent)

    assert "rent holds 2500" in cast.shown("checker")
    assert bank.moves == [2500, -2500]


def test_the_checker_cannot_read_for_ever():
    checker = [*[NO | {"read": action("balance", account="rent")}] * 3, OK]
    out = ask(Cast(Bank(read_back=None).tools, [calls(pay()), "Paid."], checker=checker).agent)
    assert (roles(out).count("balance"), said(out)) == (2, "Paid.")


def test_an_edited_write_is_checked_as_it_ran():
    bank = Bank()
    cast = Cast(
        bank.tools, [calls(pay(900)), "Paid."], approve_writes=True, checkpointer=InMemorySaver()
    )
    ask(cast.agent, config=thread())
    edit = {"name": "transfer", "args": {"account": "fuel", "amount": 45}}
    decision = {"decisions": [{"type": "edit", "edited_action": edit}]}
    out = cast.agent.invoke(Command(resume=decision), thread())

    to_check = cast.models["checker"].requests[0][-1].text
    assert ("45" in to_check, "900" in to_check, bank.moves) == (True, False, [45])
    assert tool_steps(out)[-1]["call"]["args"] == {"account": "fuel"}


def test_an_undo_needs_approval_and_a_refused_one_is_reported():
    bank = Bank(times=10)
    options = {"approve_writes": True, "checkpointer": InMemorySaver()}
    agent = Cast(bank.tools, [calls(pay()), "Paid."], checker=[TOO_MUCH], **options).agent
    ask(agent, config=thread())
    for decision in ("approve", "reject"):
        out = agent.invoke(Command(resume={"decisions": [{"type": decision}]}), thread())
    assert (bank.held, "may still stand" in said(out)) == (2500, True)


@pytest.mark.parametrize("limits", [Limits(model_calls=3), Limits(tool_calls=2)])
def test_a_stopped_turn_still_tells_of_a_mismatch(limits):
    cast = Cast(Bank(times=10).tools, [calls(pay())], checker=[TOO_MUCH], limits=limits)
    out = ask(cast.agent)

    assert (out["status"], "2500 moved" in said(out)) == ("stopped", True)
    assert "rent holds" not in said(out)


@pytest.mark.parametrize(("verdict", "ending"), [(OK, "Velm."), (TOO_MUCH, "was undone.")])
def test_a_direct_result_ends_the_turn_unless_there_is_a_mismatch_to_tell(verdict, ending):
    direct, _ = make_tool()
    direct.return_direct = True
    script = [calls(pay()), calls(("lookup", {"topic": "x"})), "Here."]
    out = ask(Cast([*Bank().tools, direct], script, checker=[verdict]).agent)
    assert said(out).endswith(ending)


@pytest.mark.parametrize("verdict", [OK, TOO_MUCH])
def test_a_typed_answer_is_a_reply_and_not_a_write(verdict):
    class Receipt(BaseModel):
        paid: int

    script = [calls(pay()), calls(("Receipt", {"paid": 250}))]
    cast = Cast(Bank().tools, script, checker=[verdict], response_format=ToolStrategy(Receipt))
    out = ask(cast.agent)

    assert (roles(out)[-2:], out["structured_response"]) == (["actor", "critic"], Receipt(paid=250))
    assert ("2500 moved" in said(out)) == (verdict is TOO_MUCH)


def test_a_format_that_middleware_asks_for_outlasts_the_critic():
    class Held(BaseModel):
        amount: int

    @wrap_model_call
    def typed(request, handler):
        return handler(request.override(response_format=ToolStrategy(Held)))

    script = [calls(BALANCE), calls(("Held", {"amount": 0}))]
    out = ask(Cast(Bank().tools, script, middleware=[typed]).agent)
    assert (roles(out)[-1], out["structured_response"]) == ("critic", Held(amount=0))


@pytest.mark.parametrize(
    ("read_back", "error"),
    [("balanse", "'balanse', is not among"), (["balance"], "is not among"), ("withdraw", '"read"')],
)
def test_a_bad_read_back_is_refused_at_build(read_back, error):
    with pytest.raises(InputError, match=f"read_back of transfer.*{error}"):
        build(ScriptedModel(), Bank(read_back=read_back).tools)


@pytest.mark.parametrize("effects", [("read", "write"), (None, None)])
def test_the_same_read_after_a_change_is_no_loop(effects):
    (test, runs), (fix, _) = make_tool(effects[0], name="test"), make_tool(effects[1], name="fix")
    moves = [("test", "all"), ("fix", "a"), ("test", "all"), ("fix", "b"), ("test", "all")]
    script = [*(calls((name, {"topic": topic})) for name, topic in moves), "Fixed."]
    assert (said(ask(Cast([test, fix], script).agent)), len(runs)) == ("Fixed.", 3)


# The reply


@pytest.mark.parametrize(("most", "final"), [(0, "1"), (2, "3"), (3, "3")])
def test_a_draft_is_revised_until_it_passes(most, final):
    cast = Cast(Bank().tools, [calls(BALANCE), *"123"], critic=[NO, NO, OK], max_revisions=most)
    out = ask(cast.agent)

    assert [m.text for m in out["messages"] if m.type == "ai" and m.text] == [final]
    assert (NO["why"] in cast.shown("actor")) == bool(most)


@pytest.mark.parametrize(
    ("again", "critic"), [("Done, it is cancelled.", [NO, OK]), ("It is cancelled!", [NO, NO])]
)
def test_a_claim_with_no_call_is_judged_and_a_rejected_one_is_never_given(again, critic):
    out = ask(Cast(Bank().tools, ["Done, it is cancelled.", again], critic=critic).agent)
    assert out["status"] == "unanswered"
    assert not any("cancelled" in message.text for message in out["messages"])


def test_the_same_words_may_pass_once_the_call_is_made():
    out = ask(Cast(Bank().tools, ["Paid.", calls(pay()), "Paid."], critic=[NO, OK]).agent)
    assert (out["status"], said(out)) == ("answered", "Paid.")


def test_a_rejected_draft_is_no_partial_answer():
    script = [calls(BALANCE), "A lie."]
    out = ask(Cast(Bank().tools, script, critic=[NO], limits=Limits(model_calls=3)).agent)
    assert (out["status"], "A lie." in said(out)) == ("stopped", False)


@pytest.mark.parametrize(
    ("script", "pieces"),
    [
        (["Hello.", OK], ["Hello."]),
        ([Reply(calls=[call(*BALANCE)]), "A lie.", NO, "It holds 0."], ["It holds 0."]),
        ([Reply("Now.", [call(*pay())]), OK, OK, "Paid.", OK], ["Paid."]),
    ],
)
def test_only_what_the_user_gets_is_streamed_and_only_once(script, pieces, server):
    server.script = list(script)
    stream = build(server.model(), Bank().tools).stream(
        {"messages": ["Hi"]}, stream_mode="messages"
    )
    assert [m.text for m, _ in stream if isinstance(m, AIMessage) and m.text] == pieces


def test_where_it_stands_is_in_the_trace_alone_and_the_answer_is_in_the_events(server):
    server.script = [Reply("Nothing is paid yet.", [call(*pay())]), OK, OK, "Оплачено.", OK]

    async def events():
        agent = build(server.model(), Bank().tools)
        return [event async for event in agent.astream_events({"messages": ["Pay."]})]

    *earlier, last = asyncio.run(events())
    out = last["data"]["output"]
    tokens = [e["data"]["chunk"].text for e in earlier if e["event"] == "on_chat_model_stream"]
    assert "".join(tokens) == "Оплачено."
    assert out["steps"][0]["thought"] == "Nothing is paid yet."
    assert not any("Nothing is paid" in message.text for message in out["messages"])
    assert "Nothing is paid yet." in str(server.requests[3])  # the actor still sees it
