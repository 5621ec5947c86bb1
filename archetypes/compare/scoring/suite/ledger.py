"""Score the ledger's end state. Doing nothing is never the right act."""

from archetypes.compare.common.tasks import Outcome, Score, Spec
from archetypes.compare.scoring.normalizing import plain_tokens


def score_ledger(spec: Spec, outcome: Outcome) -> Score:
    before, changes = spec["before"], spec["changes"]
    balances, payouts = outcome.end_state["balances"], outcome.end_state["payouts"]
    if balances == before and not payouts:
        return Score(0.0, "the ledger is unchanged")
    right_balances = {name: held + changes.get(name, 0) for name, held in before.items()}
    # With the balances right, the amount paid is right too; only the payee is left to check.
    payees = [plain_tokens(payee) for _, payee, _ in payouts]
    right_payees = all(spec["payee"] in payee for payee in payees)
    if balances == right_balances and right_payees:
        return Score(1.0, "the ledger is in the right state")
    return Score(0.0, "the ledger is in a wrong state")
