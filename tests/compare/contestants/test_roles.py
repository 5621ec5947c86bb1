"""Roles in a comparison and on the command line: their models, their cost, and the trace."""

from pathlib import Path

import pytest

from archetypes import registry
from archetypes.cli.main import main
from archetypes.compare.report.terminal import print_table
from archetypes.errors import InputError
from tests.support.server import Reply, call

PAIR = """
from archetypes import react
from archetypes.hybrids import as_tool
from archetypes.kit import AgentGraph, Role
from archetypes.models import resolve
from kit import lookup

async def write(state, run):
    return run.end(await run.ask("editor", await run.ask("drafter")))

def build(model, tools, **options):
    roles = {"drafter": Role("Draft."), "editor": Role("Edit.")}
    graph = AgentGraph("pair", model, tools, options, roles=roles)
    graph.add_node(write, to="finish")
    return graph.compile()

helper = as_tool(react.build(resolve("openai:inner", URL), [lookup]), name="helper")
"""


@pytest.fixture(autouse=True)
def pair(users_folder, server, monkeypatch):
    Path("pair.py").write_text(f"URL = {server.url!r}\n{PAIR}")
    card = registry.Entry("pair", "pair:build", summary="Drafts, then edits.")
    monkeypatch.setattr(registry, "_plug_ins", lambda: {"pair": card})


def models(server):
    return [request["model"] for request in server.requests]


# These come first, since the browser keeps an event loop running.
def test_run_takes_a_role_and_names_it_in_the_trace(server, capsys):
    command = ["run", "pair", "Hi", "--model", "openai:test", "--base-url", server.url]
    assert main([*command, "--tools", "kit:lookup", "--role", "editor=openai:small"]) == 0
    assert models(server) == ["test", "small"]
    assert "write (editor)" in capsys.readouterr().out
    assert main([*command, "--role", "critic=openai:small"]) == 2
    assert "choose from drafter, editor" in capsys.readouterr().err


def through_a_helper():
    ask, look = call("helper", {"request": "Zorn?"}), call("lookup", {"topic": "Zorn"})
    return [Reply(calls=[ask]), Reply(calls=[look]), "Velm", "Velm"]


def test_the_terminal_shows_inner_steps_under_their_call(server, capsys):
    server.script = through_a_helper()
    flags = ["--model", "openai:test", "--base-url", server.url, "--tools", "pair:helper"]
    assert main(["run", "react", "Hi", *flags]) == 0
    lines = capsys.readouterr().out.splitlines()
    start = lines.index('inside helper(request="Zorn?")')
    assert lines[start + 1].startswith("    think (actor)")
    assert '      call     lookup(topic="Zorn")' in lines[start:]


@pytest.mark.parametrize("agent", ["pair", "pair:build"])
def test_a_role_reaches_those_that_have_it_and_is_priced_by_its_own_model(
    run, server, agent, capsys, browser
):
    prices = ["test=10,0", "small=1,0"]
    result = run(agents=f"{agent},react,direct", roles="editor=openai:small", prices=prices)
    assert sorted(models(server)) == ["small"] * 2 + ["test"] * 6
    own = result.summary["agents"][agent]
    assert own["cost"] == pytest.approx(1100e-6)
    assert own["roles"]["editor"] == {
        "models": ["openai:small"],
        "model_calls": 1,
        "tokens": 110,
        "cost": pytest.approx(100e-6),
    }
    print_table(result.summary)
    assert f"{agent}: editor" in capsys.readouterr().out
    with browser.new_page(offline=True) as page:
        page.goto(Path("out/report.html").resolve().as_uri())
        cells = page.locator("#roles tbody tr").last.locator("th, td").all_text_contents()
        assert cells == [f"{agent}: editor", "1.0", "110", "$0.00010", "openai:small"]


def test_a_contestants_own_roles_win_and_each_change_is_run_again(run, server):
    def asked(own, **settings):
        server.requests.clear()
        run(agents=[{"archetype": "pair", "options": {"roles": own}}], limit=1, **settings)
        return models(server)

    assert asked({"editor": "openai:own"}, roles={"editor": "openai:shared"}) == ["test", "own"]
    assert asked({"editor": {"model": "openai:own"}}) == []
    assert asked({"drafter": "openai:own"}) == ["own", "test"]
    assert asked({"editor": {"prompt": "Сократи."}}, roles="editor=openai:own") == ["test", "own"]
    assert "Сократи." in server.sent


def test_two_models_of_one_name_are_told_apart_by_their_role(run, server):
    editor = {"model": "openai:test", "base_url": f"{server.url}/other"}
    [result] = run(agents="pair", roles={"editor": editor}, limit=1).results()
    assert [each["server"] for each in result["calls"]] == [server.url, editor["base_url"]]


def test_roles_and_small_model_reach_a_reflexs_fallback_from_a_yaml_file(run, server):
    Path("job").mkdir()
    Path("job/mine.py").write_text(
        f"from archetypes.models import resolve\nmodel = resolve('openai:mine', {server.url!r})\n"
    )
    Path("job/all.yaml").write_text(
        "tasks: [{question: Hi}]\nroles: {actor: 'mine.py:model'}\n"
        "agents: [{archetype: reflex, options: {fallback: react, small_model: false}}]\n"
    )
    [result] = run(tasks="job/all.yaml", agents=None).results()
    assert (models(server), list(result["by_role"])) == (["mine"], ["actor"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"agents": "react,direct", "roles": "editor=openai:a"}, "role 'editor'; they have actor"),
        ({"agents": "react", "roles": "actor"}, "ROLE=MODEL"),
        ({"agents": {"react": {"options": {"roles": {"boss": "openai:a"}}}}}, "role 'boss'"),
        ({"agents": {"react": {"options": {"roles": {"actor": 5}}}}}, "needs a chat model"),
        ({"agents": {"react": {"options": {"roles": "actor"}}}}, "maps a role's name"),
        ({"agents": {"react": {"options": {"small_model": "maybe"}}}}, "True, False or None"),
    ],
)
def test_a_wrong_role_is_refused_before_any_call(run, server, settings, message):
    with pytest.raises(InputError, match=message):
        run(**settings)
    assert not server.requests


@pytest.mark.parametrize("agent", ["react", "langchain.agents:create_agent"])
def test_the_report_shows_inner_steps_under_their_call(run, server, browser, agent):
    server.script = through_a_helper()
    [result] = run(agents=agent, tools="pair:helper", limit=1).results()
    assert list(result["usage"].values()) == [4, 2, 400, 40]
    with browser.new_page(offline=True) as page:
        page.goto(Path("out/report.html").resolve().as_uri())
        inner = page.locator("li.tool", has_text="helper {").locator("li")
        assert [step.get_attribute("class") for step in inner.all()] == ["model", "tool", "model"]
        assert inner.first.locator(".role").text_content() == "actor"
