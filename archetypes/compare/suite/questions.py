"""A question whose answer is a name or a number."""

from collections.abc import Collection

from archetypes.compare.suite.world import Problem


def ask_name(question: str, answer: str, same_kind: Collection[str]) -> Problem:
    """`same_kind` holds every name that could be offered as the answer."""
    names = sorted(name.casefold() for name in same_kind)
    return Problem(question, answer, _spec(question, answer) | {"names": names})


def ask_number(question: str, answer: int) -> Problem:
    return Problem(question, str(answer), _spec(question, str(answer)))


def _spec(question: str, answer: str) -> dict[str, object]:
    return {"scorer": "suite_answer", "answers": [answer], "question": question}
