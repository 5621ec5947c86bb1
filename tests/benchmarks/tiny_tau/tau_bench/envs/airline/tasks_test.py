from types import SimpleNamespace


def task(instruction, *actions, outputs=()):
    actions = [SimpleNamespace(name=name, kwargs=kwargs) for name, kwargs in actions]
    return SimpleNamespace(instruction=instruction, actions=actions, outputs=list(outputs))


TASKS = [
    task(
        "You want B1 moved to Sunday.",
        ("get_booking", {"code": "B1"}),
        ("change_booking", {"code": "B1", "changes": {"day": "Sunday"}}),
    ),
    task("You ask on which day B2 flies.", outputs=["Friday"]),
    task(
        "You want your money back.",
        ("refund", {"code": "B1"}),  # no such tool
        ("change_booking", {"code": "B1", "refund": True}),  # no such argument
    ),
]
