import asyncio
import json
import sys
from base64 import b64encode

import pytest
from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import ToolException

from archetypes import planner_executor, react
from archetypes.models import ScriptedModel
from shared_tools.mcp import MCPServers
from tests.shared_tools import mcp_echo_server
from tests.support.agents import action
from tests.support.documents import pdf

LINK = {"type": "resource_link", "name": "Отчёт", "uri": "file:///r.png", "mimeType": "image/png"}
IMAGE = {"type": "image", "data": "AAAA", "mimeType": "image/png"}


class Model(GenericFakeChatModel):
    def bind_tools(self, tools, **kwargs):
        return self


def texts(*given):
    return [{"type": "text", "text": text} for text in given]


def blob(content, kind):
    resource = {"uri": "file:///a", "mimeType": kind, "blob": b64encode(content).decode()}
    return {"type": "resource", "resource": resource}


@pytest.fixture(scope="module")
def tools():
    server = {"command": sys.executable, "args": [mcp_echo_server.__file__]}
    with MCPServers({"mcpServers": {"a": server}}) as servers:
        yield servers.tools()


def sent(tools, content, data=None, **more):
    result = {"content": content, **({} if data is None else {"structuredContent": data}), **more}
    return tools[0].invoke(
        {"type": "tool_call", "id": "1", "name": "send", "args": {"result": result}}
    )


@pytest.mark.parametrize(
    ("content", "data", "text"),
    [
        (texts("11", "12", "13"), {"result": [11, 12, 13]}, "[11, 12, 13]"),
        (texts("11", "12", "13"), None, "[11, 12, 13]"),
        (texts("11"), {"result": [11]}, "[11]"),
        (texts("[11,12]"), {"result": [11, 12]}, "[11, 12]"),
        (texts("раз", "7"), {"result": ["раз", "7"]}, '["раз", "7"]'),
        (texts("Page 1", "2 more"), None, "Page 1\n\n2 more"),
        (texts("007"), {"result": "007"}, "007"),
        (texts("Hi."), {"content": "Hi."}, '{"content": "Hi."}'),
        ([], {"result": []}, "[]"),
        ([], {"result": 0}, "0"),
        ([], {"город": "Уфа"}, '{"город": "Уфа"}'),
        (texts('{"b":2,"a":1}'), {"a": 1, "b": 2}, '{"a": 1, "b": 2}'),
        (texts("Found 1."), {"ids": [7]}, '{"text": "Found 1.", "ids": [7]}'),
        (texts("Found 1."), {"result": [7]}, '{"text": "Found 1.", "result": [7]}'),
        (texts("Found."), {"text": "a"}, '{"text": "Found.", "result": {"text": "a"}}'),
        ([], None, ""),
        ([{"type": "resource", "resource": {"uri": "file:///a", "text": "Hi."}}], None, "Hi."),
        ([blob("Уфа,1".encode(), "text/csv")], None, "Уфа,1"),
        ([blob(pdf("Total 5."), "application/pdf")], None, "Total 5."),
    ],
)
def test_a_result_is_text_that_holds_its_data(tools, content, data, text):
    assert sent(tools, content, data).content == text


@pytest.mark.parametrize(
    ("content", "data", "path", "value"),
    [
        (texts("11"), {"result": [11]}, "[0]", 11),
        (texts("11", "12"), None, "[1]", 12),
        (texts('{"id": 7}'), {"result": {"id": 7}}, ".id", 7),
        (texts("Found 1."), {"ids": [7]}, ".ids", [7]),
        (texts("Found 1."), {"ids": [7]}, ".text", "Found 1."),
        ([LINK], None, ".uri", LINK["uri"]),
    ],
)
def test_create_agent_an_archetype_and_a_plan_get_the_same(tools, content, data, path, value):
    result = {"content": content, **({} if data is None else {"structuredContent": data})}
    asked = {"messages": [("user", "Go.")]}
    for build in (create_agent, react.build):
        call = AIMessage("", tool_calls=[{"name": "send", "args": {"result": result}, "id": "1"}])
        agent = build(Model(messages=iter([call, "Done."]), disable_streaming=True), tools)
        assert agent.invoke(asked)["messages"][2].content == sent(tools, content, data).content
    steps = [action("send", result=result), action("echo", state=f"#E1{path}")]
    model = ScriptedModel(replies=[{"steps": steps}, {"answer": "Done."}])
    trace = planner_executor.build(model, tools).invoke(asked)["steps"]
    assert [step["call"]["args"] for step in trace if step["kind"] == "tool"][1] == {"state": value}


def test_a_link_and_what_no_model_takes_are_described(tools):
    audio = {"type": "audio", "data": "AAAA", "mimeType": "audio/wav"}
    message = sent(tools, [LINK, audio, blob(bytes(range(256)), "application/zip")])
    link, *others = json.loads(message.content)
    assert link == LINK
    assert [each["mimeType"] for each in others if each["omitted"]] == [
        "audio/wav",
        "application/zip",
    ]


@pytest.mark.parametrize("is_repeated", [False, True])
def test_an_image_stays_an_image(tools, is_repeated):
    content = [*texts("A chart."), IMAGE]
    message = sent(tools, content, {"result": content} if is_repeated else None)
    image = {"type": "image", "base64": "AAAA", "mime_type": "image/png"}
    assert message.content == [*texts("A chart."), image]


def test_an_error_keeps_its_data(tools):
    with pytest.raises(ToolException, match='"code": "locked"'):
        sent(tools, [], {"code": "locked"}, isError=True)


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("build", [create_agent, react.build])
def test_arguments_of_any_name_are_passed(tools, build, is_async):
    arguments = {name: name.upper() for name in mcp_echo_server.NAMES}
    call = AIMessage("", tool_calls=[{"name": "echo", "args": arguments, "id": "1"}])
    agent = build(Model(messages=iter([call, "Done."]), disable_streaming=True), tools)
    asked = {"messages": [("user", "Echo.")]}
    out = asyncio.run(agent.ainvoke(asked)) if is_async else agent.invoke(asked)
    assert json.loads(out["messages"][2].content) == arguments
