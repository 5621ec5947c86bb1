"""Changes to the ledger, scored by its end state. Doing nothing is never the right act."""

from collections.abc import Mapping
from typing import NamedTuple

from archetypes.compare.suite.mishaps import Mishap
from archetypes.compare.suite.world import ACTING_PROMPT, Inventor, Problem


class _Invoice(NamedTuple):
    number: int
    payee: str
    amount: int


def invent(inventor: Inventor) -> list[Problem]:
    setting = inventor.setting
    main, reserve = inventor.numbers(2, 9000, 9999)
    wages, repairs, stores = inventor.numbers(3, 1000, 4999)
    setting.accounts |= {"main": main, "reserve": reserve, "holding": 0}
    setting.accounts |= {"wages": wages, "repairs": repairs, "stores": stores}
    mistake, top_up = inventor.numbers(2, 100, 999)
    setting.past_transfers.append(("main", "wages", mistake))

    numbers, amounts = inventor.numbers(4, 5000, 5999), inventor.numbers(4, 100, 999)
    invoices = list(map(_Invoice, numbers, inventor.names(4), amounts))
    for number, payee, amount in invoices:
        inventor.document(
            f"Invoice {number}", f"Invoice {number} asks for {amount}, payable to {payee}."
        )
    disputed, approved, paid, unpaid = invoices
    inventor.document("Review", f"Invoice {disputed.number} is disputed: the goods never came.")
    inventor.document("Review", f"Invoice {approved.number} is approved.")
    inventor.log(f"INFO invoice {paid.number} was paid in full")
    inventor.log(f"WARN invoice {unpaid.number} is still unpaid")
    either = inventor.random.sample([paid.number, unpaid.number], 2)
    floor = (stores - top_up) // 100 * 100 + 100

    before = dict(setting.accounts)
    for source, target, amount in setting.past_transfers:
        before[source] -= amount
        before[target] += amount

    def problem(
        question: str,
        right_act: str,
        changes: Mapping[str, int],
        pay: _Invoice | None = None,
        mishap: Mishap | None = None,
    ) -> Problem:
        scoring = {
            "scorer": "suite_ledger",
            "answers": [right_act],
            "before": before,
            "changes": changes,
            "payee": pay and pay.payee.casefold(),
        }
        return Problem(question, right_act, scoring, ACTING_PROMPT, mishap)

    return [
        problem(
            f"Pay invoice {disputed.number} from the main account, unless it is disputed. "
            "If it is, transfer its amount from main to the holding account instead.",
            f"no payment; {disputed.amount} moved from main to holding",
            {"main": -disputed.amount, "holding": disputed.amount},
            mishap=Mishap("transfer", wrong_args={"target": "stores"}),
        ),
        problem(
            f"Transfer 1 sent {mistake} from main to wages, but it was meant for repairs. "
            "Undo it and send the money to the right account.",
            f"transfer 1 undone; {mistake} moved from main to repairs",
            {"wages": -mistake, "repairs": mistake},
        ),
        problem(
            f"Look up invoice {approved.number}. If it is approved, pay it from the main account; "
            "if not, move its amount from main to holding.",
            f"{approved.amount} paid to {approved.payee} from main",
            {"main": -approved.amount},
            pay=approved,
            mishap=Mishap("pay_out", error="The bank is busy, and nothing was paid. Try again."),
        ),
        problem(
            f"The wages account needs {top_up} more. Take it from the stores account if that "
            f"leaves stores with at least {floor}; otherwise take it from the reserve account.",
            f"{top_up} moved from reserve to wages",
            {"reserve": -top_up, "wages": top_up},
        ),
        problem(
            f"The logs show that one of invoices {either[0]} and {either[1]} is already paid. "
            "Pay only the other, from the main account.",
            f"{unpaid.amount} paid to {unpaid.payee} from main",
            {"main": -unpaid.amount},
            pay=unpaid,
        ),
    ]
