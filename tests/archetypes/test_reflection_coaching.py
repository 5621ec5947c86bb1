"""The judges here agree with all that they are shown, as a small model does."""

import pytest
from langchain.agents.middleware import wrap_model_call

from archetypes.coaching.conditions import alternative_in, condition_in, limit_in
from archetypes.coaching.objections import Amount, AmountAndChange, Changes, Orders, Shown
from archetypes.coaching.reflection import DID_IT, FAILED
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

    def run(request, moves, says, mishap=None, status="answered", **options):
        script = [
            {"next": {"calls": [each]}} if "tool" in each else {"next": each} for each in moves
        ]

        def model(asked):
            if (kind := reply_type(asked)) is None:
                return says.get(str, "Yes.")
            said = script if kind.__name__ == "Move" else says.get(kind, {"ok": True})
            return said.pop(0) if isinstance(said, list) else said

        server.brain = model
        tools = [
            mishap.befall(t) if mishap and t.name == mishap.tool else t for t in ledger.tools()
        ]
        small = server.model(profile={"tool_calling": False})
        out = ask(build(small, [*tools, make_tool()[0]], **options), given={"messages": [request]})
        assert (out["status"], script) == (status, [])
        return out, {k: v - START[k] for k, v in ledger.balances().items() if v != START[k]}

    yield run
    ledger.close()


DONE = {"answer": "Done."}
READ = action("balance", account="счёт")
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
    wrong, right = move("счёт", "rent", 30), move("savings", "rent", 30)
    says = {AmountAndChange: {"now": 100, "change": -30}, Changes: {"calls": [right]}}
    request = "Переведи 30 на rent: со счёта, если останется не меньше 80, иначе из savings."
    out, changed = play(request, [wrong, READ, wrong, right, DONE], says)

    assert changed == RIGHT
    unread, _, false, _ = (step["result"] for step in tool_steps(out))
    assert "Nothing has been observed" in unread
    assert 'from 100 to 70, so "останется не меньше 80" is false' in false
    assert 'This applies: "из savings"' in false


@pytest.mark.parametrize(
    ("condition", "is_made"),
    [
        ("if счёт holds over 80", True),
        ("if счёт holds over 100.50", False),
        ("unless счёт holds over 80", False),
        ("unless счёт holds under 80", True),
    ],
)
def test_a_write_that_its_condition_rules_out_is_held_back(condition, is_made, play):
    moves, says = [READ, move("savings", "rent", 30), DONE], {Amount: {"now": 100}}
    status = "answered" if is_made else "unanswered"
    _, changed = play(f"Move 30 from savings to rent {condition}.", moves, says, status=status)
    assert changed == (RIGHT if is_made else {})


def test_the_other_branch_stays_ruled_out_after_the_first_change(play, server):
    wrong, right = move("счёт", "rent", 30), move("savings", "rent", 30)
    says = {AmountAndChange: {"now": 100, "change": -30}, Changes: {"calls": [right]}}
    request = "Move 30 to rent from счёт if that leaves over 80; otherwise from savings."
    out, changed = play(request, [READ, right, wrong, DONE], says)

    assert (changed, "is false" in tool_steps(out)[-1]["result"]) == (RIGHT, True)
    asked = [r for r in server.requests if reply_type(r) is AmountAndChange]
    assert len(asked) == 2 and "transfer_id" not in str(asked[1]["messages"])


def test_the_checker_sees_the_call_and_its_result_but_not_the_request(play, server):
    play("Move 30 to rent, for May.", [move("savings", "rent", 30), DONE], {})
    [sent] = [str(r["messages"]) for r in server.requests if DID_IT in str(r["messages"])]
    assert "transfer_id" in sent and "May" not in sent


def test_a_figure_that_was_never_observed_rules_nothing_out(play):
    moves, says = [READ, move("savings", "rent", 30), DONE], {Amount: {"now": 7}}
    assert play("Move 30 to rent if счёт holds over 80.", moves, says)[1] == RIGHT


def test_a_courtesy_is_no_condition(play):
    assert play("Move 30 to rent, if you would.", [move("savings", "rent", 30), DONE], {})[1]


@pytest.mark.parametrize(
    ("request_", "meets", "misses", "is_after", "instead"),
    [
        ("Go if it has at least 1,200; otherwise wait.", 1200, 1199, False, "wait"),
        (
            "If that leaves no more than $2.5, go. If not, pay 1.5 now.",
            2.5,
            2.6,
            True,
            "pay 1.5 now",
        ),
        ("Go ONLY WHEN there are fewer than 3 left", 2, 3, True, ""),
        ("Плати, если на счёте больше 10 000, иначе жди.", 10001, 10000, False, "жди"),
    ],
)
def test_a_limit_is_read_from_the_words(request_, meets, misses, is_after, instead):
    limit = limit_in(condition_in(request_))
    assert (limit.is_met_by(meets), limit.is_met_by(misses)) == (True, False)
    assert (limit.is_after_the_change, alternative_in(request_)) == (is_after, instead)


@pytest.mark.parametrize(
    "condition",
    [
        *("it is approved", "it is not over 80", "it isn't below 5", "it is over 5 and under 9"),
        *("it rose more than 10%", "it is over 2 million", "it is over 5k", "там больше 2,5"),
    ],
)
def test_a_limit_that_is_not_plain_is_left_to_the_model(condition):
    assert limit_in(condition) is None


def test_an_id_is_not_paid_as_an_amount(play):
    moves = [action("pay_out", account="savings", payee="Bill 77", amount=77), DONE]
    out, changed = play("Settle bill 77.", moves, {str: "Identifier."}, status="unanswered")
    assert (changed, 'Search for "bill 77"' in tool_steps(out)[0]["result"]) == ({}, True)


def test_an_amount_that_is_also_in_a_name_is_paid(play):
    moves = [action("pay_out", account="savings", payee="Club 77", amount=77), DONE]
    assert play("Pay 77 to Club 77.", moves, {str: "Quantity."})[1] == {"savings": -77}


def test_a_failed_call_may_be_made_again(play, server):
    moves, busy = [*[move("savings", "rent", 30)] * 2, DONE], Mishap("transfer", error="Busy.")
    assert play("Move 30 to rent.", moves, {}, busy)[1] == RIGHT
    assert sum(FAILED in request["messages"][-1]["content"] for request in server.requests) == 1


def test_the_actor_is_told_of_a_call_held_back_but_not_shown_it_to_copy(play, server):
    moves = [move("savings", "счёт", 30), move("savings", "rent", 30), DONE]
    play("Move 30 from savings to rent.", moves, {Changes: {"calls": [moves[1]]}})
    *before, last = [
        r for r in server.requests if getattr(reply_type(r), "__name__", "") == "Move"
    ][1]["messages"]
    assert "Its target does not follow" in last["content"]
    assert "assistant" not in [message["role"] for message in before]


def test_an_actor_that_only_guesses_is_stopped(play):
    moves = [move("savings", "rent", amount) for amount in range(1, 6)]
    says = {Changes: {"calls": [move("savings", "rent", 30)]}}
    assert play("Move 30 from savings to rent.", moves, says, status="stopped")[1] == {}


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


def test_a_job_half_done_is_sent_back_though_the_second_reading_gave_only_its_first_part(play):
    first, second = (
        move("savings", "rent", 30),
        action("pay_out", account="rent", payee="Ida", amount=9),
    )
    says = {
        Changes: [{"calls": [first]}, {"calls": [first]}, {"calls": [second]}],
        Orders: {"orders": [{"action": "", "tool": each["tool"]} for each in (first, second)]},
    }
    _, changed = play("Move 30 to rent, and pay Ida 9.", [first, DONE, second, DONE], says)
    assert changed == {"savings": -30, "rent": 21}


def test_what_middleware_redacts_in_the_request_is_not_quoted_in_an_objection(play, server):
    @wrap_model_call
    def redact(request, handler):
        shown = [
            m.model_copy(update={"content": m.text.replace("SSN123", "[redacted]")})
            if m.type == "human"
            else m
            for m in request.messages
        ]
        return handler(request.override(messages=shown))

    request = "Move 30 to rent if SSN123 has over 200; otherwise write to SSN123."
    moves = [READ, move("savings", "rent", 30), DONE]
    says = {Amount: {"now": 100}, Changes: {"calls": [move("savings", "счёт", 30)]}}
    play(request, moves, says, status="unanswered", middleware=[redact])

    assert "[redacted] has over 200" in server.sent
    assert "SSN123" not in server.sent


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
