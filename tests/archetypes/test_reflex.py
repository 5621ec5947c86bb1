import re

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from archetypes import react
from archetypes.reflex import Rule, build, load_rules
from tests.support.agents import ask, make_tool, sync_and_async, thread


@tool
def add(a: int, b: int = 0) -> int:
    """Add."""
    return a + b


@tool
def echo(text: str) -> str:
    """Repeat."""
    return text


RULES = [
    Rule(r"(?P<a>\d+) plus (?P<b>\d+)", "add", reply="{a} + {b} = {result}"),
    Rule(r"double (?P<n>\d+)", "add", {"a": "{n}", "b": "{n}"}),
    Rule(["hi", "привет", "c++"], reply="Hello."),
    Rule(lambda message: message.endswith("!"), "echo", reply="You said {result}"),
    Rule(re.compile("^SOS"), "echo", {"text": "urgent: {input}"}),
    Rule(r"sum (?P<a>\w+)", "add"),
    Rule(r"say(?P<text>\s*)$", "echo", {"text": ""}),
    Rule("^route", "echo", {"text": "/{{id}}/x{3}"}),
]


def answer(message, **options):
    return build(None, [add, echo], **{"rules": RULES} | options).invoke({"messages": [message]})


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("What is 2 PLUS 3?", "2 + 3 = 5"),
        ("hi, what is 2 plus 3!", "2 + 3 = 5"),
        ("double 21", "42"),
        ("Ну, ПРИВЕТ", "Hello."),
        ("I like C++", "Hello."),
        ("{result} {input.__class__}!", "You said {result} {input.__class__}!"),
        ("SOS now", "urgent: SOS now"),
        ("route", "/{id}/x{3}"),
    ],
)
def test_the_first_matching_rule_answers_without_a_model(message, expected):
    out = answer(message)
    assert (out["messages"][-1].text, out["status"]) == (expected, "answered")
    assert out["usage"]["model_calls"] == 0


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        ("this thing", "no rule"),
        ("sos", "no rule"),
        ("sum up", "valid integer"),
        ("say", "nothing"),
    ],
)
def test_no_match_a_failure_or_nothing_is_unanswered(message, reason):
    out = answer(message)
    assert out["status"] == "unanswered"
    assert reason in out["reason"]


ORDER = {"amount": 0, "paid": False, "note": None, "строки": [{"имя": "чай {input}"}, {"имя": "б"}]}


def reply_to(result, reply):
    charge, _ = make_tool("write", lambda topic: result)
    return ask(build(None, [charge], rules=[Rule(".", "lookup", reply=reply)]))


@pytest.mark.parametrize("result", [ORDER, repr(ORDER), ORDER | {"log": "x" * 30_000}])
@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("{result.amount}, {result.paid}", "0, false"),
        ("{result.строки[0].имя} и {result.строки[-1].имя}", "чай {input} и б"),
        ("{result.строки[1]}", '{"имя": "б"}'),
        ('{{result.amount}} {"a": 1} p{color:red}', '{result.amount} {"a": 1} p{color:red}'),
    ],
)
def test_a_reply_takes_fields_from_the_result(result, reply, expected):
    out = reply_to(result, reply)
    assert (out["messages"][-1].text, out["status"]) == (expected, "answered")


@pytest.mark.parametrize(
    ("result", "path"),
    [
        (ORDER, "result.total"),
        (ORDER, "result.note"),
        (ORDER, "result.строки[2]"),
        (ORDER, "result.amount.real"),
        ("Paid in full.", "result[0]"),
        (" ", "result"),
    ],
)
def test_a_field_that_is_not_there_is_no_answer(result, path):
    out = reply_to(result, f"Charged {{{path}}}.")
    assert (out["status"], out["reason"]) == ("unanswered", f"the tool returned nothing for {path}")
    assert "Charged" not in out["messages"][-1].text
    assert "may have changed something: lookup" in out["messages"][-1].text


@pytest.mark.parametrize("result", ["Error: card declined", {"error": "card declined"}])
def test_a_returned_error_is_not_reported_as_done(result):
    out = reply_to(result, "Charged.")
    assert (out["status"], "card declined" in out["reason"]) == ("unanswered", True)
    assert "Charged" not in out["messages"][-1].text


@sync_and_async
@pytest.mark.parametrize("builder", [react.build, create_agent])
def test_the_fallback_takes_over_with_its_approvals_and_usage(mode, builder, server):
    lookup, runs = make_tool()
    helper = builder(
        server.model(), [lookup], middleware=[HumanInTheLoopMiddleware({"lookup": True})]
    )
    agent = build(None, [add, echo], rules=RULES, fallback=helper, checkpointer=InMemorySaver())

    assert "__interrupt__" in ask(agent, mode, config=thread())
    out = ask(agent, mode, Command(resume={"decisions": [{"type": "approve"}]}), thread())

    assert [message.type for message in out["messages"]] == ["human", "ai", "tool", "ai"]
    assert (out["messages"][-1].text, out["status"], runs) == ("Velm", "answered", ["Zorn"])
    assert list(out["usage"].values()) == [2, 1, 200, 20]


@pytest.mark.parametrize(
    ("rule", "problem"),
    [
        (Rule("(", "add"), "missing \\)"),
        (Rule("x", "ad"), "'add', 'echo'"),
        (Rule("x"), "a tool or a reply"),
        (Rule([], "add"), "list of keywords"),
        ({"when": "x", "reply": "y"}, "it is a dict"),
        (Rule("x", add), "the tool's name"),
        (Rule("x", "add", "a reply"), "`args` must be a mapping"),
        (Rule("x", "add", {"c": 1}), "no argument 'c'"),
        (Rule("(?P<x>a)", "echo", {"text": ["{y}"]}), "{y} is not one of"),
        (Rule("x", "echo", {"text": "{result}"}), "{result} is not one of"),
        (Rule(["x"], reply="{result}"), "{result} is not one of"),
        (Rule("x", "echo", {"text": "{result.id}"}), "{result.id} is not one of"),
        (Rule("x", "echo", reply="{reslt.id}"), "{reslt.id} is not one of"),
        (Rule("(?P<who>x)", "echo", {"text": "{who.name}"}), "can never be filled in"),
        (Rule("x", "echo", reply="{input[0]}"), "can never be filled in"),
        (Rule("x", "echo", reply="{result['id']}"), "can never be filled in"),
        (Rule("x", "echo", reply="{result[*].id}"), "can never be filled in"),
        (Rule("x", "echo", reply="{result.total:.2f}"), "can never be filled in"),
        (Rule("x", "echo", reply="{result!r}"), "can never be filled in"),
    ],
)
def test_a_wrong_rule_fails_at_build_time(rule, problem):
    with pytest.raises(ValueError, match=f"rule 2: .*{problem}"):
        build(None, [add, echo], rules=[RULES[0], rule])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_rules_from_yaml(tmp_path, encoding):
    path = tmp_path / "rules.yaml"
    text = "Rules:\n- When: [no, 007, нет]\n  tool: add\n  args: {a: 40, b: 2}\n  reply:\n"
    path.write_text(text, encoding=encoding)
    for message in ("no", "agent 007", "Нет"):
        assert answer(message, rules=path)["messages"][-1].text == "42"


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("", "list of rules"),
        ("- when: [", "cannot read"),
        ("- hello", "rule 1"),
        ("- {when: x, tol: add}", "rule 1: `tol`"),
        ("- {tool: add}", "rule 1: `when`"),
        pytest.param("#" * 5_000_001, "limit", id="too large"),
    ],
)
def test_a_wrong_rules_file_gets_one_line(tmp_path, text, problem):
    (path := tmp_path / "rules.yaml").write_text(text)
    with pytest.raises(ValueError, match=problem) as raised:
        load_rules(path)
    assert "\n" not in str(raised.value)
