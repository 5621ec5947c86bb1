"""Coaching for CodeAct: an example, with made-up functions."""

from langchain_core.messages import AIMessage

from archetypes.kit import Ask, Coach, Question, Run, Scratch, to_json

REQUEST = "Water each plant that is drier than 20, and say how many that was."
STEPS = [
    (
        "First I look at one record.",
        "plants = await get_plants()\nprint(len(plants), plants[0])",
        "14 {'name': 'fern', 'moisture': 31}",
    ),
    (
        "Each has a name and a moisture. Now I do the work.",
        "dry = [p for p in plants if p['moisture'] < 20]\n"
        "for p in dry:\n    await water(name=p['name'])\nprint(len(dry))",
        "3",
    ),
]
ANSWER = "I watered 3 plants."


def example(is_json: bool) -> str:
    lines = ["An example, with made-up functions:", REQUEST]
    for thought, code, printed in STEPS:
        calls = [{"tool": "run_python", "args": {"code": code}}]
        move = to_json({"thought": thought, "next": {"calls": calls}})
        lines += [move if is_json else f"run_python:\n{code}", f"Observation: {printed}"]
    end = to_json({"thought": "It is done.", "next": {"answer": ANSWER}})
    return "\n".join([*lines, end if is_json else ANSWER])


async def actor(question: Question, ask: Ask, state: Scratch, run: Run) -> AIMessage:
    return await ask(
        question.but(prompt=f"{question.prompt}\n{example(question.protocol == 'json')}")
    )


COACHES: dict[str, Coach] = {"actor": actor}
