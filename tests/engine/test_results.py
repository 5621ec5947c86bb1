"""One rule says whether a call failed, and one reading turns any result into data."""

import json

import pytest
from langchain.agents.middleware import wrap_tool_call
from langchain_core.messages import ToolMessage
from langchain_core.tools import tool
from pydantic import BaseModel

from archetypes import react
from archetypes.hybrids import as_tool
from archetypes.kit import InputError
from archetypes.models import ScriptedModel
from tests.support.agents import ask, build, every_archetype, make_tool, tool_steps
from tests.support.scripts import calling, scripted

FAILURES = [
    *("Error: card declined", " ERROR: x", "Error 409: locked", "Error (E42): x", "Error"),
    *("Error 409 Conflict: locked", "Error - busy", "ValueError: x", "Ошибка: карта отклонена"),
    *({"error": "locked"}, {"id": 1, "error": {"code": 5}}, {"ok": False}, {"success": False}),
    {"status": "error"},
]
SUCCESSES = [
    *("Errors: 0", "Error handling: a guide", "Terror: a history", "No error: fine", "", "ok"),
    *({"error": None}, {"error": ""}, {"ok": True}, {"job": {"error": "x"}}, [{"error": "x"}]),
]


def first_step(result, **marks):
    made, _ = make_tool("write", lambda topic: result, **marks)
    return tool_steps(ask(scripted([calling("a"), "Done."], [made])))[0]


@pytest.mark.parametrize("result", FAILURES + SUCCESSES, ids=str)
def test_a_returned_error_is_a_failure(result):
    assert first_step(result)["problem"] == ("failed" if result in FAILURES else None)


@pytest.mark.parametrize(
    ("result", "fails_for"),
    [
        ("Error sending the email: timeout", [None, "write"]),
        ("Failed to charge the card", [None, "write"]),
        ("Не удалось списать", [None, "write"]),
        ({"status": "FAILED"}, ["write"]),
        ("Failed jobs are queued again", []),
    ],
)
def test_what_a_read_may_only_report_is_a_failure_of_a_write(result, fails_for):
    def fails(effect):
        made, _ = make_tool(effect, lambda topic: result)
        return not tool_steps(ask(scripted([calling("a"), "Done."], [made])))[0]["ok"]

    assert [*filter(fails, ["read", None, "write"])] == fails_for


def test_a_tool_may_have_a_rule_of_its_own():
    assert first_step("Error: a line of the log", failed=False)["ok"]
    assert not first_step("DECLINED", failed=lambda text: text == "DECLINED")["ok"]
    with pytest.raises(InputError, match="`failed` of tool lookup"):
        first_step("", failed="DECLINED")


@every_archetype
def test_every_archetype_goes_by_that_rule(name, server):
    charge, _ = make_tool("write", lambda topic: "Error: card declined")
    out = ask(build(name, server.model(), [charge]))
    assert tool_steps(out)[0]["problem"] == "failed"


@pytest.mark.parametrize(("effect", "tries"), [("write", 2), (None, 2), ("irreversible", 1)])
@pytest.mark.parametrize("fails", [lambda: "Error: busy. Try again.", lambda: 1 / 0])
def test_a_failure_may_be_tried_again_unless_the_tool_is_irreversible(effect, tries, fails):
    write, runs = make_tool(effect, lambda topic: fails() if len(runs) == 1 else "Saved.")
    ask(scripted([calling("a"), calling("a"), calling("a"), "Done."], [write]))
    assert len(runs) == tries


def test_a_model_that_is_stuck_on_an_unmarked_call_cannot_go_on_making_it():
    post, runs = make_tool(None, lambda topic: "ok")
    out = ask(scripted([calling("hi") for _ in range(30)], [post]))
    assert (len(runs), out["status"]) == (2, "stopped")


def text(*texts):
    return [{"type": "text", "text": each} for each in texts]


def returning(content, structured=None):
    @tool(response_format="content_and_artifact")
    def lookup(topic: str):
        """Look a topic up."""
        return content, structured and {"structured_content": structured}

    return lookup


LINK = {"type": "file", "url": "file:///отчёт.csv", "mime_type": "text/csv"}


@pytest.mark.parametrize(
    ("content", "structured", "data"),
    [
        (text("11", "12", "13"), None, [11, 12, 13]),
        (text("Ада", "Bo"), {"result": ["Ада", "Bo"]}, ["Ада", "Bo"]),
        (text("11"), {"result": [11]}, [11]),
        (["11", "12"], None, ["11", "12"]),
        ([], {"total": 5}, {"total": 5}),
        (text("Found it."), {"total": 5}, {"text": "Found it.", "total": 5}),
        (text('{"total": 5}'), {"total": 5}, {"total": 5}),
        ([LINK], None, LINK),
        (text("Two of nine."), {"result": [1, 2]}, {"text": "Two of nine.", "result": [1, 2]}),
        ([LINK], {"total": 5}, {"text": json.dumps(LINK, ensure_ascii=False), "total": 5}),
    ],
)
def test_the_model_and_code_get_the_same_data(content, structured, data, server):
    out = ask(react.build(server.model(), [returning(content, structured)]))
    shown = server.requests[-1]["messages"][-1]["content"]

    assert json.loads(shown if isinstance(shown, str) else shown[0]["text"]) == data
    assert json.loads(tool_steps(out)[0]["result"]) == data


def test_structured_content_does_not_undo_a_redaction(server):
    @wrap_tool_call
    def redact(request, handler):
        return handler(request).model_copy(update={"content": "[redacted]"})

    ask(react.build(server.model(), [returning([], {"ssn": "123-45"})], middleware=[redact]))
    assert "123-45" not in server.sent


def test_a_link_that_is_in_the_thread_already_does_not_fail_later_turns(server):
    asked = calling("a")
    result = ToolMessage([LINK], tool_call_id=asked.tool_calls[0]["id"])
    given = {"messages": ["Hi.", asked, result, ("ai", "Here."), "And now?"]}
    assert ask(react.build(server.model(), []), given=given)["status"] == "answered"


def test_an_inner_agents_typed_answer_reaches_its_caller_as_data():
    class Total(BaseModel):
        amount: int
        error: str

    script = ["It is five.", {"amount": 5, "error": "нет"}]
    inner = react.build(ScriptedModel(replies=script), [], response_format=Total)
    outer = scripted(
        [calling("Sum.", tool="sums", field="request"), "5"], [as_tool(inner, name="sums")]
    )
    [step] = tool_steps(ask(outer))
    assert (step["ok"], json.loads(step["result"])) == (True, script[1])
