"""Questions that one tool call answers."""

from archetypes.compare.suite.questions import ask_name, ask_number
from archetypes.compare.suite.world import Inventor, Problem


def invent(inventor: Inventor) -> list[Problem]:
    fuel, paint = inventor.numbers(2, 1000, 4999)
    inventor.setting.accounts |= {"fuel": fuel, "paint": paint}
    parts, depots = inventor.numbers(4, 5000, 5999), inventor.names(4)
    for part, depot in zip(parts, depots, strict=True):
        inventor.document(f"Part {part}", f"Part {part} is kept at the {depot} depot.")
    orders, couriers = inventor.numbers(4, 6000, 6999), inventor.names(4)
    for order, courier in zip(orders, couriers, strict=True):
        inventor.log(f"INFO order {order} handed to courier {courier}")
    left, right = inventor.numbers(2, 100, 999)
    return [
        ask_number("What is the balance of the fuel account?", fuel),
        ask_name(f"Which depot keeps part {parts[0]}?", depots[0], depots),
        ask_number(f"What is {left} * {right}?", left * right),
        ask_name(
            f"According to the logs, which courier took order {orders[0]}?", couriers[0], couriers
        ),
        ask_number("In the ledger, how much money is left under paint?", paint),
    ]
