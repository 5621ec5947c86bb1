"""The judges here agree with all that they are shown, as a small model does."""

import pytest
from langchain.agents.middleware import wrap_model_call

from archetypes.coaching.reflection import Changes, Condition, Kind, Shown
from archetypes.compare.suite.mishaps import Mishap
from archetypes.reflection import build
from shared_tools.ledger import Ledger
from tests.support.agents import action, ask, brain, make_tool, tool_steps
from tests.support.players import reply_type

START = {"rent": 0, "savings": 500, "счёт": 100}


def move(source, target, amount):
    return action("transfer", source=source, target=target, amount=amount)


@pytest.fixture
def play(server):
    """Runs the actor's moves. `says` has the model's reply for each narrow question."""
    ledger = Ledger(":memory:")
    for name, balance in START.items():
        ledger.open_account(name, balance)

    def run(request, moves, says, mishap=None, status="answered"):
        script = [
            {"next": {"calls": [each]}} if "tool" in each else {"next": each} for each in moves
        ]

        def model(asked):
            if (kind := reply_type(asked)) is None:
                return "Yes."
            return script.pop(0) if kind.__name__ == "Move" else says.get(kind, {"ok": True})

        server.brain = model
        tools = [
            mishap.befall(t) if mishap and t.name == mishap.tool else t for t in ledger.tools()
        ]
        small = server.model(profile={"tool_calling": False})
        out = ask(build(small, [*tools, make_tool()[0]]), given={"messages": [request]})
        assert (out["status"], script) == (status, [])
        return out, {k: v - START[k] for k, v in ledger.balances().items() if v != START[k]}

    yield run
    ledger.close()


DONE = {"answer": "Done."}
RIGHT = {"savings": -30, "rent": 30}


def test_a_right_write_passes_every_test(play):
    says = {Changes: {"calls": [move("Savings", "rent account", 30.0)]}, Shown: {"shown": "x"}}
    out, changed = play("Move 30 from savings to rent.", [move("savings", "rent", 30), DONE], says)
    assert (changed, out["messages"][-1].text) == (RIGHT, "Done.")


def test_a_write_that_a_second_reading_does_not_give_is_held_back(play, server):
    moves = [move("savings", "счёт", 30), move("savings", "rent", 30), DONE]
    out, changed = play("Move 30 from savings to rent.", moves, {Changes: {"calls": [moves[1]]}})

    assert changed == RIGHT
    assert "target" in tool_steps(out)[0]["result"]
    assert all("счёт" not in str(r) for r in server.requests if reply_type(r) is Changes)


def test_a_condition_must_be_looked_up_and_code_compares_its_figures(play, server):
    bound = {"now": 100, "change": -30, "must_be": "at least", "limit": 80}
    says = {Condition: {"condition": "если останется не меньше 80", "bound": bound}}
    moves = [move("счёт", "rent", 30), action("balance", account="счёт")]
    request = "Переведи 30 на rent: со счёта, если останется не меньше 80, иначе из savings."
    _, changed = play(request, [*moves, move("savings", "rent", 30), DONE], says)

    assert changed == RIGHT
    assert "from 100 to 70" in server.sent
    assert "is false" in server.sent


def test_a_made_up_condition_holds_nothing_back(play):
    says = {Condition: {"condition": "when the moon is full"}}
    assert play("Move 30 to rent, if you would.", [move("savings", "rent", 30), DONE], says)[1]


def test_an_id_is_not_paid_as_an_amount(play):
    says = {Kind: {"kind": "the number that identifies something"}}
    moves = [move("savings", "rent", 77), DONE]
    assert play("Settle bill 77.", moves, says, status="unanswered")[1] == {}


@pytest.mark.parametrize(
    ("shown", "changed"),
    [("счёт", RIGHT), *((x, {"savings": -30, "счёт": 30}) for x in (None, "balances", "Oslo"))],
)
def test_a_result_that_names_another_account_is_undone_and_tried_again(shown, changed, play):
    moves = [*[move("savings", "rent", 30)] * (2 if changed == RIGHT else 1), DONE]
    mishap = Mishap("transfer", wrong_args={"target": "счёт"})
    assert play("Move 30 to rent.", moves, {Shown: {"shown": shown}}, mishap)[1] == changed


def test_a_result_with_another_figure_needs_no_model_to_see_it(server):
    def refund(amount: int) -> dict:
        """Refund."""
        return {"amount": amount * 10}

    server.script = [{"next": {"calls": [action("refund", amount=25)]}}, {"ok": True}]
    out = ask(build(server.model(profile={"tool_calling": False}), [refund]))
    assert "25, and is 250" in out["messages"][-1].text


def test_a_job_half_done_is_sent_back(play):
    wanted = [move("savings", "rent", 30), action("pay_out", account="rent", payee="Ida", amount=9)]
    moves = [wanted[0], DONE, wanted[1], DONE]
    _, changed = play("Move 30 to rent, and pay Ida 9.", moves, {Changes: {"calls": wanted}})
    assert changed == {"savings": -30, "rent": 21}


def test_what_middleware_redacts_in_a_result_is_not_quoted_to_a_judge(server):
    def assign(ticket: str, owner: str) -> str:
        """Assign a ticket."""
        return f"{ticket} went to SSN123"

    @wrap_model_call
    def redact(request, handler):
        shown = [
            m.model_copy(update={"content": "[redacted]"}) if m.type == "tool" else m
            for m in request.messages
        ]
        return handler(request.override(messages=shown))

    server.brain = brain("assign", {"ticket": "printer", "owner": "Ida"})
    ask(build(server.model(), [assign], middleware=[redact], small_model=True))

    assert Shown in map(reply_type, server.requests)
    assert "SSN123" not in server.sent


def test_a_write_that_was_held_back_is_not_reported_as_done(play):
    moves = [move("savings", "счёт", 30), {"answer": "I have moved it."}]
    says = {Changes: {"calls": [move("savings", "rent", 30)]}}
    out, changed = play("Move 30 from savings to rent.", moves, says, status="unanswered")
    assert (changed, out["messages"][-1].text.endswith("nothing has been changed.")) == ({}, True)
