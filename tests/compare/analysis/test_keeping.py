"""With a contestant in production, a switch needs a reason."""

import pytest

from archetypes.compare import compare, rebuild
from archetypes.compare.analysis.summary import summarize
from archetypes.errors import InputError
from tests.support.results import runs


def advice(results, **settings):
    agents = list(dict.fromkeys(each["agent"] for each in results))
    return summarize(results, agents, {"current": "mine"} | settings, len(results))[
        "recommendation"
    ]


def right(number, of):
    return [1] * number + [0] * (of - number)


def test_a_saving_of_next_to_nothing_is_no_reason():
    results = runs("mine", [1] * 40, tokens=76_000) + runs("react", [1] * 40, tokens=75_974)
    found = advice(results)
    assert (found["verdict"], found["headline"]) == ("recommended", "Keep yours.")
    assert (found["contestant"], found["saving"]) == ("mine", 0)
    assert advice(results, current=None)["headline"] == "Use react."


def test_a_switch_says_what_it_saves():
    found = advice(runs("mine", [1] * 40, cost=0.05) + runs("small", [1] * 40, cost=0.002))
    assert found["headline"] == "Switch to small: it saves $48.00 for each 1,000 runs."
    assert (found["verdict"], found["saving"]) == ("recommended", pytest.approx(48))


def test_a_better_one_is_worth_a_switch_and_says_what_it_adds():
    found = advice(runs("mine", right(20, 40), cost=0.01) + runs("large", [1] * 40, cost=0.03))
    assert found["headline"] == "Switch to large: it adds $20.00 for each 1,000 runs."
    assert "mine costs less but is clearly worse" in found["text"]


def test_a_cheaper_one_must_rule_out_a_loss_beyond_the_margin():
    results = runs("mine", right(38, 40), cost=0.05) + runs("small", right(36, 40), cost=0.002)
    found = advice(results)
    assert (found["verdict"], found["contestant"]) == ("too_few_tasks", "mine")
    assert found["headline"].startswith("Keep yours for now. Too few tasks")
    assert "small saves $48.00 for each 1,000 runs, but could really be behind" in found["text"]
    assert advice(results, margin=0.2)["headline"].startswith("Switch to small")
    assert advice(results, margin=0)["tasks_needed"] > 40


def test_a_clear_loss_is_forgiven_only_within_a_margin_that_was_given():
    results = runs("mine", [1] * 100, cost=0.05) + runs("small", right(85, 100), cost=0.002)
    assert advice(results)["headline"] == advice(results, margin=0.1)["headline"] == "Keep yours."
    assert advice(results, margin=0.3)["headline"].startswith("Switch to small")


def test_a_saving_that_could_be_chance_is_no_reason():
    mine = runs("mine", [1] * 39, tokens=100) + runs("mine", [1], first=39, tokens=4000)
    found = advice(mine + runs("react", [1] * 40, tokens=100))
    assert (found["verdict"], found["contestant"]) == ("too_few_tasks", "mine")


def test_yours_is_not_kept_if_it_never_ran():
    found = advice(runs("mine", ["error"] * 40) + runs("a", [1] * 40) + runs("b", [0] * 40))
    assert (found["headline"], found["saving"]) == ("Use a.", None)
    assert "Yours, mine, has no score" in found["text"]


def test_your_only_graph_is_the_current_one_and_a_folder_keeps_another(run, server):
    from langchain.agents import create_agent

    server.brain = lambda request: "Velm"
    agents = {"mine": lambda model, tools: create_agent(model, tools), "direct": None}
    assert run(agents=agents).recommendation.startswith("Keep yours for now.")
    assert rebuild("out", current="direct", margin=0.2).summary["settings"]["margin"] == 0.2
    found = run(agents=agents).summary["recommendation"]
    assert (found["current"], found["margin"]) == ("direct", 0.2)
    with pytest.raises(InputError, match="no contestant is called 'mien'; choose from mine"):
        run(agents=agents, current="mien")
    with pytest.raises(InputError, match="--margin"):
        compare(margin=10)
