"""A typed reply in the wrong shape is mended where it has one reading, and else asked for again."""

import json

import pytest

from archetypes.kit import AgentGraph, Decision, Role
from archetypes.models import ScriptedModel


class Note(Decision):
    topic: str = ""
    answer: str | list[str] | None


class Errand(Decision):
    topic: str
    place: str | None = "home"
    tags: list[str] = []


class Day(Decision):
    notes: list[Note] = []
    errands: list[Errand] = []
    answer: str = ""


def read(reply):
    """The fields that the first usable reply set."""
    found = []

    async def plan(state, run):
        found.append(await run.ask("planner"))
        return run.end("Done.")

    model = ScriptedModel(replies=[reply, {"answer": "asked again"}])
    graph = AgentGraph("day", model, None, {}, roles={"planner": Role("Plan.", Day)})
    graph.add_node(plan, to=["finish"])
    graph.compile().invoke({"messages": "Go"})
    return found[0].model_dump(exclude_unset=True)


MILK = {"topic": "молоко"}


@pytest.mark.parametrize(
    ("reply", "meant"),
    [
        ({"notes": None, "answer": "Hi"}, {"answer": "Hi"}),
        ({"errands": [MILK | {"place": None}]}, {"errands": [MILK | {"place": None}]}),
        ({"errands": MILK | {"tags": "shop"}}, {"errands": [MILK | {"tags": ["shop"]}]}),
        ({"errands": json.dumps([MILK])}, {"errands": [MILK]}),
        ({"next": {"answer": "Hi"}}, {"answer": "Hi"}),
        ({"next": MILK}, {"errands": [MILK]}),
        (f"```json\n{json.dumps(MILK)}\n```", {"errands": [MILK]}),
        (MILK | {"answer": "2"}, {"notes": [MILK | {"answer": "2"}]}),
        ({"notes": [{"answer": True}]}, {"notes": [{"answer": "true"}]}),
        ({"notes": [{"answer": [{"я": 1}, 2]}]}, {"notes": [{"answer": ['{"я": 1}', "2"]}]}),
    ],
)
def test_a_shape_with_one_reading_is_mended(reply, meant):
    assert read(reply) == meant


def test_words_that_may_be_one_item_or_two_are_asked_for_again():
    assert read({"errands": [MILK | {"tags": "a, b"}]}) == {"answer": "asked again"}


@pytest.mark.parametrize(
    "reply", ['[{"topic": "a"}, {"topic": "b"}]', '{"errands": [{"topic": a}, {"topic": "b"}]}']
)
def test_one_piece_of_a_list_is_not_taken_for_the_whole(reply):
    assert "errands" not in read(reply)
