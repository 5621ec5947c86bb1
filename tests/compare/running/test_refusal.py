import json
import random
from pathlib import Path

import pytest

from archetypes import ModelError
from archetypes.cli.main import main
from tests.support.agents import REASONING
from tests.support.comparing import column
from tests.support.server import KEY, refusal

FOUR_TASKS = [{"question": f"Вопрос {n}?", "answer": "Velm"} for n in range(4)]


@pytest.mark.parametrize(
    ("agent", "status", "cause"),
    [
        ("direct", 401, f"Incorrect API key: {KEY}"),
        ("deep_research", 401, f"Incorrect API key: {KEY}"),
        ("langchain.agents:create_agent", 403, "Your region is not served"),
        ("react", 404, "The model `test` does not exist"),
        ("create_agent", 400, "test is not a valid model ID"),
    ],
)
def test_a_model_that_refuses_everything_ends_it_at_once(run, server, agent, status, cause):
    server.brain = refusal(cause, status)
    with pytest.raises(ModelError, match=f"^test cannot be used: .*{cause[:15]}") as raised:
        run(agents=agent, model=server.model(), base_url=None, tools="kit:lookup")
    assert len(server.requests) == 2
    assert KEY not in str(raised.value) + Path("out/summary.json").read_text()


def test_what_finished_before_a_key_was_revoked_is_kept(run, server):
    answer, server.script, server.brain = server.brain, ["Velm"], refusal("Revoked", 401)
    with pytest.raises(ModelError, match=r"Revoked.*--out out"):
        run(tasks=FOUR_TASKS)
    direct = json.loads(Path("out/summary.json").read_text())["agents"]["direct"]
    assert (direct["runs"], direct["errors"]) == (2, 1)
    server.brain, server.requests = answer, []
    assert (column(run(tasks=FOUR_TASKS), "score"), len(server.requests)) == ([1] * 4, 3)


def test_a_filter_that_refuses_one_task_does_not_end_it(run, server):
    server.script = [refusal("Flagged by moderation", 403)]
    assert column(run(), "status") == ["error", "answered"]


def test_a_judge_that_does_not_exist_ends_it_and_the_run_is_scored_later(run, server):
    verdict = {"why": "The same.", "correct": True}
    replies = {"test": "Velm", "typo": refusal("No such model", 404), "judge": verdict}
    server.brain = lambda request: replies[request["model"]]
    with pytest.raises(ModelError, match=r"^openai:typo cannot be used"):
        run(scorer="judge", judge="openai:typo")
    assert column(run(scorer="judge", judge="openai:judge"), "score") == [1, 1]
    assert [request["model"] for request in server.requests].count("test") == 2


@pytest.mark.parametrize("agent", [*REASONING, "direct", "langchain.agents:create_agent"])
@pytest.mark.parametrize(
    ("status", "said", "cause"),
    [
        (429, "Rate limit reached", "rate limit"),
        (429, "insufficient_quota", "no credit"),
        (400, "Your credit balance is too low", "no credit"),
    ],
)
def test_a_provider_that_stops_serving_ends_it_and_costs_no_marks(
    run, server, agent, status, said, cause
):
    settings = {"tasks": FOUR_TASKS, "agents": agent, "tools": "kit:lookup"}
    run(**settings, limit=1)
    answer, server.brain = server.brain, refusal(said, status)
    with pytest.raises(ModelError, match=f"{cause}.*{said}.*--out out") as raised:
        run(**settings)
    assert column(raised.value.comparison, "status") == ["answered"]
    assert said in Path("out/report.html").read_text("utf-8")
    server.brain = answer
    assert column(run(**settings, limit=2), "status") == ["answered"] * 2


@pytest.mark.parametrize("scorer", ["exact", "judge"])
def test_runs_that_meet_a_rate_limit_are_made_again(run, server, scorer):
    chance, refused = random.Random(0), set()

    def half_of_the_time(request):
        asked = json.dumps(request["messages"])
        if asked not in refused and chance.random() < 0.5:
            refused.add(asked)
            return refusal("Slow down", 429)
        return {"why": "The same.", "correct": True} if "accepted_answers" in asked else "Velm"

    server.brain = half_of_the_time
    tasks = [{"question": f"{n}?", "answer": "Velm"} for n in range(12)]
    model = server.model(max_retries=0)
    result = run(tasks=tasks, model=model, base_url=None, scorer=scorer, concurrency=4)
    assert refused and column(result, "score") == [1] * 12


def test_a_task_that_speaks_of_money_is_not_a_provider_out_of_credit(run, server):
    server.script = [refusal("Cannot parse: insufficient funds", 400)]
    assert column(run(), "status") == ["error", "answered"]


def test_a_server_that_goes_down_ends_it(run, server, capsys):
    server.script, server.brain = ["Velm"], refusal("Bad gateway", 502)
    command = f"compare --agents direct --model openai:x --base-url {server.url} --out out"
    assert main(command.split()) == 1
    assert "Bad gateway" in capsys.readouterr().err
    assert json.loads(Path("out/summary.json").read_text())["agents"]["direct"]["runs"] == 6
