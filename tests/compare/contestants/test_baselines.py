import threading

import pytest
from langchain_core.messages import AIMessage
from langchain_core.tools import tool

from archetypes import Limits
from archetypes.compare.contestants.baselines import Baseline
from archetypes.compare.contestants.metering import Tally
from archetypes.compare.contestants.thread import Thread
from archetypes.models import ScriptedModel, resolve
from shared_tools.calculator import calculator
from shared_tools.documents import document_search
from tests.support.server import Reply

USAGE = {"input_tokens": 10, "output_tokens": 2, "total_tokens": 12}


def ask(name, *replies, tool=calculator, **limits):
    model = ScriptedModel(replies=list(replies))
    tools = [tool, document_search(["Столица Лимонии — Цедра."])]
    question = "Назови столицу Лимонии"
    baseline = Baseline(name, model, tools, system_prompt="Short.", limits=Limits(**limits))
    return baseline.ask(Thread(Limits(**limits), Tally()), question)._asdict(), model.requests


def calculate(expression, **fields):
    call = {"name": "calculator", "args": {"expression": expression}, "id": "1"}
    return AIMessage("", tool_calls=[call], **fields)


def test_direct_sees_only_the_prompt_and_the_question():
    out, [request] = ask("direct", AIMessage("<think>hm</think>Цедра", usage_metadata=USAGE))
    assert [message.text for message in request] == ["Short.", "Назови столицу Лимонии"]
    assert (out["answer"], out["status"]) == ("Цедра", "answered")
    assert list(out["usage"].values()) == [1, 0, 10, 2]


def test_retrieve_once_searches_for_the_question():
    out, [request] = ask("retrieve_once", "Цедра")
    assert "Цедра" in request[-1].text
    assert out["steps"][0]["call"]["name"] == "search"


@pytest.mark.parametrize("name", ["direct", "retrieve_once"])
def test_on_the_embedded_model_an_answer_is_held_to_a_form_as_the_archetypes_are(server, name):
    def ask_with(spec, reply):
        server.script = [reply]
        model, tools = resolve(spec, base_url=server.url), [document_search(["Цедра"])]
        baseline = Baseline(name, model, tools, system_prompt="Short.", limits=Limits())
        out = baseline.ask(Thread(Limits(), Tally()), "Столица?")._asdict()
        return out["status"], out["answer"]

    assert ask_with("local", {"answer": "Цедра"}) == ("answered", "Цедра")
    request = server.requests[-1]
    assert request["response_format"]["json_schema"]["schema"]["required"] == ["answer"]
    assert request["chat_template_kwargs"] == {"enable_thinking": False}
    assert ask_with("local", Reply('{"answer": "Це', finish="length"))[0] == "stopped"

    assert ask_with("openai:test", "Цедра") == ("answered", "Цедра")
    assert "response_format" not in server.requests[-1]


def test_create_agent_is_shown_a_tools_failure_and_unreported_usage_stays_unknown():
    out, requests = ask("create_agent", calculate("1/0", usage_metadata=USAGE), "none")
    assert "Division by zero" in requests[1][-1].text
    assert [step["ok"] for step in out["steps"]] == [True, False, True]
    assert list(out["usage"].values()) == [2, 1, None, None]


@pytest.mark.parametrize(
    "limit", [{"model_calls": 2}, {"tool_calls": 1}, {"tokens": 20}, {"seconds": 0}]
)
def test_limits_stop_a_loop(limit):
    out, requests = ask("create_agent", *[calculate("1", usage_metadata=USAGE)] * 9, **limit)
    assert out["status"] == "stopped"
    assert out["usage"]["model_calls"] == len(requests) <= 2


@pytest.mark.parametrize(
    "reply",
    [
        "",
        '<tool_call>{"name": "search"}</tool_call>',
        AIMessage("Це", response_metadata={"finish_reason": "length"}),
    ],
)
def test_an_unusable_reply_is_not_an_answer(reply):
    assert ask("create_agent", reply)[0]["status"] == "stopped"


def test_a_tool_that_hangs_is_given_up_on_after_tool_seconds():
    release = threading.Event()

    @tool("calculator")
    def hangs(expression: str) -> str:
        """Calculate."""
        return str(release.wait())

    out, requests = ask("create_agent", calculate("1"), "none", tool=hangs, tool_seconds=0.05)
    release.set()
    assert out["status"] == "answered"
    assert "timed out after 0.05 seconds" in requests[1][-1].text


def test_a_tool_that_is_only_async_runs():
    @tool("calculator")
    async def waits(expression: str) -> str:
        """Calculate."""
        return "семь"

    assert ask("create_agent", calculate("7"), "7", tool=waits)[1][1][-1].text == "семь"


def test_a_key_in_a_tools_failure_does_not_reach_the_model():
    @tool("calculator")
    def fails(expression: str) -> str:
        """Calculate."""
        raise OSError("refused api_key=hunter2hunter2")

    shown = ask("create_agent", calculate("1"), "none", tool=fails)[1][1][-1].text
    assert shown == "Error: OSError: refused api_key=[hidden]"


@pytest.mark.parametrize(("model", "is_said"), [("local", True), ("openai:test", False)])
def test_the_report_says_why_create_agent_called_no_tool(run, server, model, is_said):
    server.brain = "Не знаю."
    agents = {"plain": "direct", "stock": "create_agent"}
    result = run(agents=agents, tools="kit.py:lookup", model=model, limit=1)
    caveats = result.summary["recommendation"]["caveats"]
    assert [each.split()[0] for each in caveats if "native" in each] == ["stock"] * is_said
    report = (result.folder / "report.html").read_text("utf-8")
    assert ("stock called no tool, because the embedded model" in report) is is_said
