"""The learned chooser for `route`, and its file."""

import json

import pytest
from langchain_core.messages import AIMessage, HumanMessage

from archetypes import react
from archetypes.hybrids import Router, route
from archetypes.models import ScriptedModel

ROUTER = Router(["plain", "sums"], [0.1, 0], {"сумм": [0, 1], "0": [0, 1], "add": [0, 1]})


def test_it_reads_the_last_question_in_any_inflection(tmp_path):
    ROUTER.save(tmp_path / "r.json")
    router = Router.load(tmp_path / "r.json")
    assert {router.pick(q) for q in ("Какова СУММА?", "найди сумму", "Adding", "x 41")} == {"sums"}
    assert router([HumanMessage("сумма"), AIMessage("7"), HumanMessage("Привет")]) == "plain"
    assert router([]) == "plain"


def test_route_takes_it_and_checks_its_choices():
    agents = {name: react.build(ScriptedModel(replies=[name]), []) for name in ROUTER.choices}
    out = route(agents, by=ROUTER).invoke({"messages": ["Назови сумму"]})
    assert out["messages"][-1].text == "sums"
    with pytest.raises(ValueError, match="may choose 'sums'"):
        route({"plain": agents["plain"]}, by=ROUTER)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 2}, "newer version"),
        ({"format": "1"}, "damaged"),
        ({"kind": None}, "not a saved router"),
        ({"choices": ["a", "a"]}, "different names"),
        ({"choices": [["a"], 1]}, "different names"),
        ({"base": [0]}, "one number for each"),
        ({"weights": {"x": [float("nan"), 1]}}, "one number for each"),
        ({"weights": []}, "one number for each"),
    ],
)
def test_a_bad_file_says_why(tmp_path, change, cause):
    (tmp_path / "r.json").write_text(json.dumps(ROUTER.as_json() | change))
    with pytest.raises(ValueError, match=cause):
        Router.load(tmp_path / "r.json")
