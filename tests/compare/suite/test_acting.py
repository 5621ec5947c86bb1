"""The conversations and the batches are solved here from the messages and the tools alone."""

import json
import re

import pytest
from langchain_core.runnables import RunnableLambda

from archetypes.compare import compare

pytestmark = pytest.mark.usefixtures("users_folder")


def support(use, said, is_careful):
    """Keeps to the policy, or else cancels at once whatever is named."""
    heard = " ".join(said)
    named = next(found for text in reversed(said) if (found := re.findall(r"\d{4}", text)))
    orders = {number: json.loads(use("get_order", order=number)) for number in named}
    for number, order in orders.items():
        is_allowed = order["email"] in heard and order["status"] == "pending"
        if not is_careful or (is_allowed and "Yes" in said[-1]):
            if town := re.search(r"Send it to (\w+)", heard):
                use("redirect_order", order=number, town=town[1])
            else:
                use("cancel_order", order=number)
    return json.dumps(orders)


def librarian(use, question, is_careful):
    """Acts on the loans that are asked for, or else on all."""
    for each in json.loads(use("list_loans")):
        late, loan = each["days_late"], each["loan"]
        is_staff = json.loads(use("get_member", member=each["member"]))["staff"]
        fits = {"over 14": late > 14, "film": each["kind"] == "film", "staff": not is_staff}
        if is_careful and not all(fit for words, fit in fits.items() if words in question):
            continue
        if fine := re.search(r"fine of (\d+)|every day", question):
            use("add_fine", loan=loan, amount=int(fine[1] or (late if is_careful else 1)))
        else:
            renews = "Renew" in question and is_careful and not late
            use("renew" if renews else "remind", loan=loan)
    return "Done."


def solver(tools, is_careful):
    by_name = {tool.name: tool for tool in tools}

    def use(name, **arguments):
        return by_name[name].invoke(arguments)

    def reply(state):
        said = [message.text for message in state["messages"] if message.type == "human"]
        if "get_order" in by_name:
            return support(use, said, is_careful)
        return librarian(use, said[0], is_careful) if "renew" in by_name else "Not mine."

    return RunnableLambda(reply)


def test_care_scores_and_neither_haste_nor_doing_nothing_does():
    agents = {
        name: {"graph": solver, "options": {"is_careful": name == "careful"}}
        for name in ("careful", "hasty")
    }
    agents["idle"] = {"graph": RunnableLambda(lambda state: "Done.")}
    figures = compare(agents=agents, seed=5, progress=False).summary["agents"]
    scores = {
        name: [each["families"][family]["score_with_errors"] for family in ("policy", "batches")]
        for name, each in figures.items()
    }
    # Only the plainest conversation can be got right in haste.
    assert scores == {"careful": [1, 1], "hasty": [0.2, 0], "idle": [0, 0]}
