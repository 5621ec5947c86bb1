"""Every model call is made by a named role, which a user can change. Coaching is a switch."""

import json

import pytest

from archetypes import registry
from archetypes.errors import InputError
from archetypes.kit import Role, Verdict
from archetypes.models import ScriptedModel
from tests.support.agents import ACTORS, REASONING, ask, brain, build, every_reasoner, make_tool
from tests.support.scripts import said
from tests.support.server import KEY, Server

# CodeAct is coached with an example alone.
with_second_tries = pytest.mark.parametrize("name", [n for n in REASONING if n != "code_act"])
ROLES = {
    "reflex": set(),
    "react": {"actor"},
    "planner_executor": {"planner", "executor", "writer"},
    "self_ask": {"asker"},
    "reflection": {"actor", "verifier", "checker", "critic"},
    "deep_research": {"planner", "researcher", "writer", "critic"},
    "code_act": {"actor"},
}


def roles_in(out):
    return [step["role"] for step in out["steps"] if step["kind"] == "model"]


@pytest.mark.parametrize("name", ROLES)
def test_the_registry_lists_the_roles_with_their_prompts(name):
    roles = registry.get(name).roles
    assert set(roles) == ROLES[name]
    assert all(role.reply and (role.prompt or name == "react") for role in roles.values())


@every_reasoner
def test_any_role_can_have_a_model_and_a_prompt_of_its_own(name, server, monkeypatch):
    tools = [make_tool("write" if name == "reflection" else "read")[0]]
    first = ask(build(name, server.model(), tools))
    assert all(step["role"] is None for step in first["steps"] if step["kind"] != "model")
    other = Server()
    other.brain = brain()
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", other.url)

    for role in set(roles_in(first)):
        other.requests.clear()
        changed = {role: Role(prompt="Отвечай кратко.", model="openai:other")}
        out = ask(build(name, server.model(), tools, roles=changed))

        assert len(other.requests) == roles_in(out).count(role) > 0
        assert all("Отвечай кратко." in r["messages"][0]["content"] for r in other.requests)
        default = registry.get(name).roles[role].prompt
        assert not default or json.dumps(default, ensure_ascii=False)[1:-1] not in other.sent
    other.close()
    assert "Отвечай кратко." not in server.sent


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ({"critik": "openai:x"}, "unknown role 'critik'; choose from actor, "),
        ({"critic": 3}, "needs a chat model or its name, not int"),
        ({"critic": {"promt": "x"}}, "has no 'promt'"),
        ({"actor": Role(reply=Verdict)}, "must be a subclass of AIMessage"),
        (["critic"], "maps a role's name"),
    ],
)
def test_a_wrong_role_is_named(roles, message):
    with pytest.raises(InputError, match=message):
        build("reflection", ScriptedModel(), [], roles=roles)


@every_reasoner
@pytest.mark.parametrize(
    ("calls_tools", "small_model", "is_coached"),
    [(True, None, False), (False, None, True), (True, True, True), (False, False, False)],
)
def test_coaching_is_loaded_only_for_a_small_model(
    name, calls_tools, small_model, is_coached, server, monkeypatch
):
    asked = []

    async def spy(question, put, state, run):
        asked.append(question)
        return await put(question)

    monkeypatch.setattr(f"archetypes.coaching.{name}.COACHES", dict.fromkeys(ROLES[name], spy))
    model = server.model(profile={"tool_calling": calls_tools})
    out = ask(build(name, model, [make_tool()[0]], small_model=small_model))

    assert out["status"] == "answered"
    assert len(asked) == (len(server.requests) if is_coached else 0)
    assert not any(question.examples for question in asked)


@every_reasoner
def test_a_question_back_costs_one_call_and_the_next_turn_sees_it(name, server):
    lookup, runs = make_tool("write")
    agent = build(name, server.model(), [lookup], system_prompt="Ask before you act.")
    back = "Отменить заказ?"
    server.script = [back if name in ACTORS else {"answer": back}]
    first = ask(agent, given=said("Cancel it."))
    assert (first["status"], first["messages"][-1].text) == ("answered", back)
    # The critic reads every reply of an agent that can write.
    assert (roles_in(first)[1:], runs) == (["critic"] if name == "reflection" else [], [])

    server.requests.clear()
    ask(agent, given={"messages": [*first["messages"], ("user", "да")]})
    for request in server.requests:
        sent = json.dumps(request, ensure_ascii=False)
        assert all(text in sent for text in ("Ask before you act.", "Cancel it.", back))


@with_second_tries
@pytest.mark.parametrize("verdict", ["No.", "Нет", "Yes"])
def test_a_small_model_is_asked_whether_its_first_tool_fits(name, verdict, server):
    lookup, runs = make_tool()
    server.script = [brain(), verdict, *([] if verdict == "Yes" else ["I cannot book flights."])]
    model = server.model(profile={"tool_calling": False})
    out = ask(build(name, model, [lookup]), given=said("Book me a flight."))

    assert bool(runs) == (verdict == "Yes")
    assert runs or (out["messages"][-1].text, len(roles_in(out))) == ("I cannot book flights.", 3)


def search(query: str) -> str:
    """Search the documents."""
    return "Velm"


def test_it_is_not_asked_that_of_a_search(server):
    server.brain = brain("search", {"query": "Zorn"})
    out = ask(build("react", server.model(profile={"tool_calling": False}), [search]))
    assert len(roles_in(out)) == 2


@pytest.mark.parametrize(("effect", "goes_on"), [("read", True), ("write", False), (None, False)])
def test_a_stray_read_does_not_end_a_turn_in_which_it_could_search(effect, goes_on, server):
    lookup, runs = make_tool(effect)
    moves = brain()
    server.brain = lambda asked: moves(asked) if "response_format" in asked else "No."
    out = ask(build("react", server.model(profile={"tool_calling": False}), [lookup, search]))
    assert (bool(runs), out["messages"][-1].text != "No.") == (goes_on, goes_on)


@with_second_tries
def test_with_coaching_an_answer_after_only_empty_look_ups_is_unanswered(name, server):
    lookup, runs = make_tool(does=lambda topic: "No results.")
    out = ask(build(name, server.model(), [lookup], small_model=True))
    assert (out["status"], runs[0]) == ("unanswered", "Zorn")
