"""Questions that need several look-ups, none of which depends on another, and then arithmetic."""

from archetypes.compare.common.wording import listed
from archetypes.compare.suite.questions import ask_number
from archetypes.compare.suite.world import Inventor, Problem

_ACCOUNTS = ("nets", "rope", "sails", "timber", "tar")


def invent(inventor: Inventor) -> list[Problem]:
    balances = inventor.numbers(len(_ACCOUNTS), 1000, 4999)
    inventor.setting.accounts |= dict(zip(_ACCOUNTS, balances, strict=True))
    islands, people = inventor.names(10), inventor.numbers(10, 100, 999)
    for island, count in zip(islands, people, strict=True):
        inventor.document(island, f"The island of {island} has {count} residents.")
    farms, barrels = inventor.names(8), inventor.numbers(8, 100, 999)
    for farm, count in zip(farms, barrels, strict=True):
        inventor.document(farm, f"{farm} farm pressed {count} barrels of oil.")
    backups = [str(number) for number in inventor.numbers(10, 8000, 8999)]
    sizes = inventor.numbers(10, 100, 999)
    for backup, size in zip(backups, sizes, strict=True):
        inventor.log(f"INFO backup {backup} wrote {size} files")
    larger, smaller = sorted([(0, 1), (2, 3)], key=lambda pair: -sum(barrels[i] for i in pair))
    # A third farm on the larger side keeps the difference well above zero.
    more, fewer = [*larger, 4], smaller
    return [
        ask_number(
            f"How many residents do the islands {listed(islands[:4])} have in all?",
            sum(people[:4]),
        ),
        ask_number(f"Add up the balances of the accounts {listed(_ACCOUNTS)}.", sum(balances)),
        ask_number(
            f"How many more barrels of oil did the farms {listed([farms[i] for i in more])} "
            f"press together than {listed([farms[i] for i in fewer])} together?",
            sum(barrels[i] for i in more) - sum(barrels[i] for i in fewer),
        ),
        ask_number(
            f"Per the logs, how many files did backups {listed(backups[:4])} write altogether?",
            sum(sizes[:4]),
        ),
        ask_number(
            f"Each resident of the islands {listed(islands[4:])} needs 3 candles. "
            "How many candles is that?",
            3 * sum(people[4:]),
        ),
    ]
