"""Questions whose answer lies two or three passages away from what they name."""

from archetypes.compare.suite.questions import ask_name, ask_number
from archetypes.compare.suite.world import Inventor, Problem

_SHIPS = 10


def invent(inventor: Inventor) -> list[Problem]:
    ships, captains, towns, mayors, yards = (inventor.names(_SHIPS) for _ in range(5))
    founded = inventor.numbers(_SHIPS, 1700, 1799)
    for ship, captain, town, mayor, yard, year in zip(
        ships, captains, towns, mayors, yards, founded, strict=True
    ):
        inventor.document(ship, f"The ship {ship} was built at {yard}. Its captain is {captain}.")
        inventor.document(captain, f"{captain} is a sailor who was born in {town}.")
        inventor.document(town, f"The mayor of the town of {town} is {mayor}.")
        inventor.document(yard, f"The shipyard {yard} was founded in {year}.")
    return [
        ask_number(f"When was the shipyard that built the {ships[1]} founded?", founded[1]),
        ask_name(f"In which town was the captain of the ship {ships[0]} born?", towns[0], towns),
        ask_name(f"Who is the mayor of the birthplace of {captains[2]}?", mayors[2], mayors),
        ask_name(f"Which ship has a captain who was born in {towns[3]}?", ships[3], ships),
        ask_name(
            f"Name the mayor of the town where the {ships[4]}'s captain was born.",
            mayors[4],
            mayors,
        ),
    ]
