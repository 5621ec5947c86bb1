"""Hybrids as contestants, and modules that send the very requests that were measured."""

import asyncio
import json
import re
import runpy
import shutil
from pathlib import Path

import pytest
from langchain.agents.middleware import wrap_model_call
from langgraph.checkpoint.memory import InMemorySaver

from archetypes.cli.main import main
from archetypes.compare import compare, ship
from archetypes.errors import InputError
from archetypes.hybrids import Router
from tests.support.agents import thread
from tests.support.comparing import TASKS, fresh_shop
from tests.support.pages import ROOT
from tests.support.scripts import decide
from tests.support.server import KEY, Reply, call

PROMPT = "Будь краток. \"\"\" \\n {x} '''\nimport os\u2028" + "и точен " * 20
SUMS_AND_PLACES = [
    {"question": f"Сколько будет {n} и {n}?" if n % 2 else f"Where is town {n}?", "answer": "Velm"}
    for n in range(24)
]


def looks_up(request):
    if request.get("tools") and request["messages"][-1]["role"] != "tool":
        return Reply(calls=[call("lookup", {"topic": "Zorn"})])
    return "Velm"


def taken(server):
    """The requests since the last look, without the ids that the server made up."""
    found = [re.sub(r"call_\d+", "call", json.dumps(each)) for each in server.requests]
    server.requests.clear()
    return found


def replayed(server, questions, file="agent.py"):
    agent = runpy.run_path(file)["agent"]
    for question in questions:
        agent.invoke({"messages": [question]})
    return taken(server)


@pytest.mark.parametrize(
    "entry",
    [
        {
            "archetype": "react",
            "options": {"roles": {"actor": {"model": "openai:x", "prompt": "Да"}}},
        },
        {"archetype": "react", "limits": {"result_chars": 300}, "select": {"strategy": "standard"}},
        {"archetype": "reflex", "options": {"fallback": "react"}},
        {"graph": "archetypes.react:build"},
        *({"archetype": name} for name in ("direct", "retrieve_once", "create_agent")),
        {"cascade": ["reflex", "retrieve_once"]},
    ],
)
def test_a_contestant_is_shipped_as_it_was_measured(run, server, entry):
    server.brain = looks_up
    run(agents=[entry], tools="kit.py:lookup", system_prompt=PROMPT)
    measured = taken(server)
    assert ship("out").to_fill_in == []
    assert measured and replayed(server, [task["question"] for task in TASKS]) == measured
    out = asyncio.run(runpy.run_path("agent.py")["agent"].ainvoke({"messages": ["Zorn?"]}))
    assert out["messages"][-1].text == "Velm"


def test_the_estimated_hybrids_send_their_members_requests(run, server):
    def specialist(request):
        is_sum = "Сколько" in request["messages"][-1]["content"]
        return "Velm" if is_sum == (request["model"] == "sums") else "Nib"

    Path("rules.yaml").write_text("- {when: 'town 2\\?', reply: Velm}")
    server.brain = specialist
    agents = {
        name: {"archetype": "react", "model": f"openai:{name}"} for name in ("sums", "places")
    }
    summary = run(tasks=SUMS_AND_PLACES, agents=agents).summary
    right = [each for each in taken(server) if specialist(json.loads(each)) == "Velm"]
    questions = [task["question"] for task in SUMS_AND_PLACES]
    assert summary["recommendation"]["hybrid"] == "router"
    assert "Use a router" in Path("out/report.html").read_text("utf-8")
    assert main(["ship", "out"]) == 0
    assert replayed(server, questions) == right

    agents = {"rule": "reflex", "sums": agents["sums"]}
    hybrids = run(tasks=SUMS_AND_PLACES, agents=agents, rules="rules.yaml").summary["hybrids"]
    assert hybrids["cascade"]["members"] == ["rule", "sums"]
    ship("out", "second.py", agent="cascade")
    assert replayed(server, questions[1:3], "second.py") == right[1:2]


def test_hybrids_in_a_yaml_file(users_folder, server):
    Path("sub").mkdir()
    Router(["small", "large"], [0.1, 0], {"столиц": [0, 1]}).save("sub/router.json")
    Path("sub/c.yaml").write_text(f"""
tasks: {json.dumps(TASKS)}
model: openai:small
base_url: {server.url}
prices: ["small=1,1", "large=100,100"]
out: out
agents:
  - {{name: small, archetype: react}}
  - {{name: routed, route: [small, {{name: large, archetype: react, model: "openai:large"}}], router: router.json}}
  - {{name: chain, cascade: [reflex, small]}}
""")  # noqa: E501
    server.brain = "Velm"

    def costs():
        rows = compare("sub/c.yaml", agents="routed,chain", progress=False).rows()
        return {(row["agent"], row["task_id"]): round(row["cost"] * 1e6 / 110) for row in rows}

    assert costs() == {
        ("routed", "a"): 100,
        ("routed", "b"): 1,
        ("chain", "a"): 1,
        ("chain", "b"): 1,
    }
    measured = taken(server)
    ship("sub/out", agent="routed")
    sent = replayed(server, [task["question"] for task in TASKS])
    assert [json.loads(each)["model"] for each in sent] == ["large", "small"]
    assert set(sent) <= set(measured)
    Router(["small", "large"], [0, 1], {}).save("sub/router.json")
    assert costs()["routed", "b"] == 100 and len(server.requests) == 2  # only it ran again


def test_members_whose_models_share_a_name_are_priced_apart(run, server):
    server.brain = "Velm"
    far = server.url.replace("/v1", "/far/v1")
    members = {"a": "react", "b": {"archetype": "react", "base_url": far}}
    result = run(agents=[{"route": members, "router": Router(["b"], [0], {})}])
    assert {each["server"] for run in result.results() for each in run["calls"]} == {far}


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"name": "x", "cascade": ["reflex", "x"]}, "holds itself"),
        ({"cascade": ["reflex", "nobody"]}, "unknown agent 'nobody'"),
        ({"route": ["react"]}, "go together"),
        ({"route": ["react"], "router": "none.json"}, "cannot read none.json"),
        ({"route": ["react"], "router": Router(["z"], [0], {})}, "may choose 'z'"),
        ({"cascade": ["reflex", "react"], "model": "openai:x"}, "give it to a member"),
    ],
)
def test_a_bad_hybrid_is_refused(run, entry, cause):
    with pytest.raises(InputError, match=cause):
        run(agents=[entry])


def test_what_is_no_code_is_named_and_no_secret_is_written(run, server, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "q8Zr41xLm29Tb7")
    server.brain = "Velm"
    settings = {"model": server.model(), "base_url": None, "world": fresh_shop}
    run(agents="react", system_prompt="Use q8Zr41xLm29Tb7", **settings)
    module = ship("out")
    assert re.search("model test.*find_order, cancel.*hidden", " ".join(module.to_fill_in))
    stored = module.code + Path("out/comparison.json").read_text()
    assert KEY not in stored and "q8Zr41xLm29Tb7" not in stored
    with pytest.raises(NotImplementedError, match="the model test"):
        runpy.run_path("agent.py")


def test_a_released_folder_ships_and_nothing_is_overwritten(users_folder, capsys):
    shutil.copytree(ROOT / "tests/released/commit_c2895d1/files/comparison", "old")
    for name in json.loads(Path("old/comparison.json").read_bytes())["graphs"]:
        compile(ship("old", agent=name, force=True).code, "agent.py", "exec")
    Path("agent.py").write_text("mine")
    assert main(["ship", "old", "--agent", name]) == 2
    assert main(["ship", "old", "--agent", "nobody", "--out", "new.py"]) == 2
    assert re.search("--force(?s:.*)choose from", capsys.readouterr().err)
    assert Path("agent.py").read_text() == "mine" and not Path("new.py").exists()


def test_a_shipped_agent_that_asks_for_approval_can_be_resumed(run, server):
    server.brain = looks_up
    Path("pay.py").write_text('def lookup(topic: str) -> str:\n    "Pay."\n    return "Paid."\n')
    entry = {"archetype": "react", "options": {"approve_writes": True}}
    run(agents=[entry], tools="pay.py:lookup", allow_writes=True)
    ship("out")
    agent = runpy.run_path("agent.py")["agent"]
    assert "__interrupt__" in agent.invoke({"messages": ["Pay."]}, thread())
    assert agent.invoke(decide("approve"), thread())["status"] == "answered"


def test_the_reports_code_for_a_router_runs_by_itself(run, server, browser):
    def specialist(request):
        is_sum = "Сколько" in request["messages"][-1]["content"]
        return "Velm" if is_sum == (request["model"] == "sums") else "Nib"

    server.brain = specialist
    agents = {
        name: {"archetype": "react", "model": f"openai:{name}"} for name in ("sums", "places")
    }
    run(tasks=SUMS_AND_PLACES, agents=agents)
    with browser.new_page(offline=True) as page:
        page.goto(Path("out/report.html").resolve().as_uri())
        Path("agent.py").write_text(page.locator("#ship pre").text_content(), "utf-8")
    taken(server)
    sent = replayed(server, ["Сколько будет 2 и 5?", "Where is town 99?"])
    assert [json.loads(each)["model"] for each in sent] == ["sums", "places"]


@pytest.mark.parametrize(
    "entry",
    [
        {"archetype": "react", "select": {"strategy": "standard"}},
        {"archetype": "create_agent"},
        {"archetype": "direct"},
        {"cascade": ["reflex", "react"]},
        {"graph": "mine.py:build"},
    ],
)
def test_a_shipped_build_passes_on_the_shared_arguments(run, server, entry):
    Path("mine.py").write_text(
        "from langchain.agents import create_agent\n"
        "def build(model, middleware): return create_agent(model, middleware=middleware)"
    )
    server.brain, seen = "Velm", []
    run(agents=[entry], tools="kit.py:lookup", limit=1, system_prompt="Say approve_writes=True")
    assert "checkpointer" not in ship("out").code

    @wrap_model_call
    def watch(request, handler):
        seen.append(len(request.messages))
        return handler(request)

    agent = runpy.run_path("agent.py")["build"](checkpointer=InMemorySaver(), middleware=[watch])
    config = thread()
    for question in ("Zorn?", "Sure?"):
        agent.invoke({"messages": [question]}, config)
    assert seen == [1, 3]


@pytest.mark.parametrize("is_near", [True, False])
def test_nothing_that_is_forwarded_names_a_folder(users_folder, server, monkeypatch, is_near):
    home = users_folder / "Ада Л"
    home.mkdir()
    shutil.copy("kit.py", home)
    (home / "notes.txt").write_text("Zorn")
    (home / "rules.yaml").write_text("- {when: Zorn, reply: Velm}")
    (home / "mine.py").write_text("from archetypes.react import build\ndef score(answer): 1 / 0")
    (home / "c.yaml").write_text(f"""
tasks: {json.dumps(TASKS)}
model: openai:test
base_url: {server.url}
tools: kit.py:lookup
docs: notes.txt
scorer: mine.py:score
budget: 200 tokens
out: out
agents:
  - {{archetype: reflex, options: {{rules: rules.yaml}}}}
  - graph: mine.py:build
""")
    Path("elsewhere").mkdir()
    monkeypatch.chdir("." if is_near else "elsewhere")
    for agents in (None, "reflex"):
        compare(home / "c.yaml", agents=agents, progress=False)
        for name in ("report.html", "summary.json", "summary.md", "results.csv"):
            assert users_folder.name not in (home / "out" / name).read_text("utf-8"), name
    assert (users_folder.name not in ship(home / "out").code) is is_near
    assert (
        runpy.run_path("agent.py")["agent"].invoke({"messages": ["Zorn"]})["status"] == "answered"
    )
