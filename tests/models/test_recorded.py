"""`recorded`, with the vendors' real clients."""

import asyncio
import json
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from random import Random
from threading import Barrier

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    ModelFallbackMiddleware,
    ModelRetryMiddleware,
    ToolRetryMiddleware,
    wrap_model_call,
)
from langchain_core.exceptions import ContextOverflowError
from langchain_core.language_models.fake_chat_models import FakeListChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import BaseModel

from archetypes import Limits, ModelError, hybrids
from archetypes.errors import InputError
from archetypes.kit import Role
from archetypes.models import NotRecorded, ScriptedModel, embedded, recorded
from tests.support.agents import (
    QUESTION,
    REASONING,
    ask,
    brain,
    build,
    every_mode,
    make_tool,
    sync_and_async,
    thread,
)
from tests.support.providers import GigaChat, Ollama
from tests.support.server import KEY, Reply, call, refusal
from tests.support.vendors import VENDORS, Anthropic

RUSSIAN = {"messages": [("user", "Какая столица у Зорна?")]}
FORMAT_1 = Path(__file__).with_name("recording_format_1.jsonl")


class City(BaseModel):
    city: str


@pytest.fixture
def path(tmp_path):
    return tmp_path / "calls.jsonl"


@pytest.fixture
def cut_off(monkeypatch):
    """From the call on, a connection fails the test, and is not made."""

    def refuse(*args, **kwargs):
        pytest.fail("a connection was opened")

    def cut():
        monkeypatch.setattr(socket.socket, "connect", refuse)
        monkeypatch.setattr(socket, "getaddrinfo", refuse)

    return cut


@pytest.fixture(params=[*VENDORS, Ollama, GigaChat], ids=lambda kind: kind.__name__)
def vendor(request):
    server = request.param()
    server.brain = brain(answer="Велм")
    yield server
    server.close()
    assert server.faults == []


def agent_of(name, model, /, **options):
    tools = [make_tool("write" if name == "reflection" else "read")[0]]
    if name == "create_agent":
        return create_agent(model, tools, **options)
    return build(name, model, tools, **options)


def outcome(out):
    steps = [(s["node"], s["kind"], s["result"], s["tokens"]) for s in out.get("steps", ())]
    said = [(m.type, m.text, getattr(m, "usage_metadata", None)) for m in out["messages"]]
    return steps, said, out.get("usage"), out.get("status"), out.get("structured_response")


def name_in(path):
    return json.loads(path.read_text(encoding="utf-8").split("\n")[0])["model"]


def scripted(path, *replies, offline=False):
    return recorded(path, ScriptedModel(replies=list(replies)), offline=offline)


def test_every_agent_replays_by_name_with_no_key_or_connection(vendor, path, cut_off):
    def conversations(model, modes):
        found = []
        for name in ["create_agent", *REASONING]:
            agent = agent_of(name, model, checkpointer=InMemorySaver())
            found += [outcome(ask(agent, mode, RUSSIAN, thread())) for mode in modes]
        return found

    live = conversations(recorded(path, vendor.model()), ["invoke", "stream"])
    assert all("Велм" in said[-1][1] for _, said, *_ in live)
    written = path.read_bytes()
    cut_off()
    model = recorded(path, f"vendor:{name_in(path)}", offline=True)

    assert conversations(model, ["astream", "invoke"]) == live
    assert path.read_bytes() == written
    assert "Какая столица" in written.decode()


def test_the_server_is_sent_what_it_would_be_sent_unrecorded(vendor, path):
    vendor.brain = brain()
    first_requests = []
    for model in (vendor.model(), recorded(path, vendor.model())):
        vendor.requests.clear()
        ask(agent_of("planner_executor", model))
        first_requests.append({k: v for k, v in vendor.requests[0].items() if k != "stream"})
    assert first_requests[0] == first_requests[1]


def test_a_replayed_reply_goes_back_to_its_server_with_its_signature(vendor, path):
    settings = {"name": "claude-opus-5-5"} if isinstance(vendor, Anthropic) else {}
    ask(agent_of("react", recorded(path, vendor.model(**settings))))
    changed = make_tool(does=lambda topic: "Velm, since 1900.")[0]
    for mode in ("stream", "astream"):
        vendor.requests.clear()
        model = recorded(path, vendor.model(**settings))
        out = ask(build("react", model, [changed]), mode)

        assert (out["status"], len(vendor.requests)) == ("answered", mode == "stream")


@every_mode
@pytest.mark.parametrize("name", ["create_agent", "react", "planner_executor"])
def test_a_typed_answer_replays(name, mode, server, path):
    server.brain = brain() if name == "planner_executor" else {"city": "Velm"}
    profile = {"structured_output": True}
    for offline in (False, True):
        model = recorded(path, server.model(profile=profile), offline=offline)
        out = ask(agent_of(name, model, response_format=City), mode)
        assert out["structured_response"] == City(city="Velm")


def test_the_models_own_methods_replay(server, path):
    server.script = ["Один, два, три.", {"city": "Velm"}]
    model = recorded(path, server.model())
    assert [chunk.text for chunk in model.stream("Count.")][:3] == ["Один,", " два,", " три."]
    assert model.with_structured_output(City).invoke("Where?") == City(city="Velm")

    model = recorded(path, "openai:test", offline=True)
    reply = model.invoke("Count.")
    assert (reply.text, reply.usage_metadata["total_tokens"]) == ("Один, два, три.", 110)
    assert reply.response_metadata["replayed"]
    assert "".join(model.stream_events("Count.", version="v3").text) == reply.text
    assert model.with_structured_output(City).invoke("Where?") == City(city="Velm")


def test_blocks_with_bytes_come_back_whole(path):
    blocks = [{"type": "reasoning_content", "reasoning_content": {"redacted": b"\xff\x00"}}]
    scripted(path, AIMessage(blocks)).invoke("Think.")
    model = scripted(path, offline=True)

    assert model.invoke("Think.").content == blocks
    with pytest.raises(NotRecorded, match="assistant"):
        model.invoke(["Think.", AIMessage(blocks), "More."])


def test_inline_thinking_stays_out_of_a_replayed_stream(server, path):
    server.script = ["<think>It is not Varn.</think> It is Velm."]
    for offline in (False, True):
        agent = agent_of("react", recorded(path, server.model(), offline=offline))
        shown = "".join(part.text for part, _ in agent.stream(QUESTION, stream_mode="messages"))
        assert shown.strip() == "It is Velm."


def test_a_model_of_ones_own_keeps_its_state(path):
    model = recorded(path, FakeListChatModel(responses=["one", "two"]))
    assert [model.invoke(text).text for text in "aba"] == ["one", "two", "one"]


def test_limits_are_no_part_of_a_request_but_the_models_settings_are(server, path):
    server.brain = brain()
    ask(agent_of("react", recorded(path, server.model()), limits=Limits(tokens=9000)))
    model = recorded(path, server.model(timeout=5), offline=True)
    assert ask(agent_of("react", model, limits=Limits(tokens=5000)))["status"] == "answered"

    for changed in ({"temperature": 0.5}, {"max_tokens": 77}):
        model = recorded(path, server.model(**changed), offline=True)
        with pytest.raises(NotRecorded, match=f"`model`.*{next(iter(changed))}"):
            ask(agent_of("react", model))
    with pytest.raises(NotRecorded, match="gpt-9"):
        recorded(path, "openai:gpt-9", offline=True).invoke("Hello.")


def test_two_models_share_a_file(server, path):
    server.script = ["cold", "hot"]
    for offline in (False, True):
        models = [recorded(path, server.model(temperature=t), offline=offline) for t in (0, 1)]
        assert [model.invoke("Well?").text for model in models] == ["cold", "hot"]


def test_a_retry_in_one_node_gets_the_next_reply_and_a_second_run_the_same(path):
    @wrap_model_call
    def until_polite(request, handler):
        replies = (handler(request) for _ in range(5))
        return next(reply for reply in replies if "please" in reply.result[0].text)

    for model in (scripted(path, "Go.", "Go, please."), scripted(path, offline=True)):
        for _ in range(2):
            out = ask(agent_of("create_agent", model, middleware=[until_polite]))
            assert out["messages"][-1].text == "Go, please."


def test_a_reply_that_comes_twice_in_a_thread_has_new_ids(server, path):
    @wrap_model_call
    def this_turn_only(request, handler):
        start = max(n for n, m in enumerate(request.messages) if m.type == "human")
        return handler(request.override(messages=request.messages[start:]))

    server.brain = brain()
    options = {"middleware": [this_turn_only], "checkpointer": InMemorySaver()}
    agent = agent_of("create_agent", recorded(path, server.model()), **options)
    out = [ask(agent, config=thread()) for _ in range(3)][-1]

    assert len({m.tool_call_id for m in out["messages"] if m.type == "tool"}) == 3
    assert len(server.requests) == 2


def test_requests_that_race_are_given_one_reply(server, path):
    together, numbers = Barrier(4), count()
    server.brain = lambda request: (together.wait(10), str(next(numbers)))[1]
    models = [recorded(path, server.model()) for _ in range(2)] * 2
    with ThreadPoolExecutor(4) as pool:
        given = set(pool.map(lambda model: model.invoke("Pick.").text, models))

    assert given == {recorded(path, "openai:test", offline=True).invoke("Pick.").text}


def test_runs_in_parallel_replay_in_any_order(server, path):
    server.brain = lambda request: request["messages"][-1]["content"].upper()
    questions = [{"messages": [("user", f"вопрос {n}")]} for n in range(20)]
    asyncio.run(agent_of("react", recorded(path, server.model())).abatch(questions))
    outs = agent_of("react", recorded(path, "openai:test", offline=True)).batch(questions[::-1])

    assert [out["messages"][-1].text for out in outs] == [f"ВОПРОС {n}" for n in range(20)][::-1]


def test_a_refusal_replays_whatever_ran_before(server, path):
    play = brain()
    server.brain = lambda r: refusal("no response_format") if "response_format" in r else play(r)
    agent = agent_of("planner_executor", recorded(path, server.model()))
    live = [outcome(ask(agent, given=given)) for given in (QUESTION, RUSSIAN)]
    agent = agent_of("planner_executor", recorded(path, "openai:test", offline=True))

    assert [outcome(ask(agent, given=given)) for given in (RUSSIAN, QUESTION)] == live[::-1]
    steps, _, usage, status, _ = live[1]
    assert status == "answered"
    assert usage["model_calls"] == sum(kind == "model" for _, kind, *_ in steps)


@pytest.mark.parametrize(
    "fault",
    [
        refusal("This model's maximum context length is 100 tokens"),
        refusal("max_tokens is not supported"),
        refusal("Failed to parse tool call", 500),
        Reply('{"steps": [', finish="length"),
    ],
    ids=["overflow", "cap", "parser", "length"],
)
def test_an_error_that_the_agent_gets_over_replays(fault, server, path):
    server.script, server.brain = [fault], brain()
    given = {"messages": [("user", "Hi. " * 900), ("assistant", "Hello."), *QUESTION["messages"]]}
    outs = [
        ask(agent_of("planner_executor", recorded(path, model, offline=offline)), given=given)
        for model, offline in ((server.model(max_retries=0), False), ("openai:test", True))
    ]
    assert outs[0]["status"] == "answered"
    assert outcome(outs[1])[1:] == outcome(outs[0])[1:]


@pytest.mark.parametrize("status", [400, 401, 429, 503])
def test_a_failure_does_not_outlast_its_cause(status, server, path):
    server.brain = refusal("not now", status)
    agent = agent_of("react", recorded(path, server.model(max_retries=0)))
    with pytest.raises(ModelError, match="not now"):
        ask(agent)
    assert ("not now" in path.read_text()) == (status == 400)

    server.brain = brain()
    assert ask(agent)["status"] == "answered"


@every_mode
def test_a_miss_names_the_role_and_shows_the_change(mode, server, path):
    server.brain = brain()
    policy = "Be kind.\n" + "Mind the context length and the tools. " * 20 + "Верни {} рублей."
    ask(agent_of("react", recorded(path, server.model()), system_prompt=policy.format(50)))
    model = recorded(path, "openai:test", offline=True)
    with pytest.raises(NotRecorded, match=r"actor's .*`system`.*Верни 50 р.*Верни 500 р") as miss:
        ask(agent_of("react", model, system_prompt=policy.format(500)), mode)
    assert not isinstance(miss.value, ModelError)
    assert len(str(miss.value)) < 500


@sync_and_async
@pytest.mark.parametrize("name", ["create_agent", *REASONING])
def test_no_middleware_hides_a_miss(name, mode, path):
    spare, model = (
        ScriptedModel(replies=["Varn"]),
        (scripted(path), scripted(path, offline=True))[1],
    )
    middleware = [ModelRetryMiddleware(), ModelFallbackMiddleware(spare)]
    with pytest.raises(NotRecorded, match="holds no call"):
        ask(agent_of(name, model, middleware=middleware), mode)
    assert spare.requests == []


@sync_and_async
def test_no_outer_agent_hides_a_miss(mode, server, path):
    model = (scripted(path), scripted(path, offline=True))[1]
    inner = agent_of("react", model, name="inner")

    @tool
    def summarize(request: str) -> str:
        """Asks a model."""
        return model.invoke(request).text

    def calling(name):
        calls = [{"name": name, "args": {"request": word}, "id": word} for word in ("a", "b")]
        return ScriptedModel(replies=[AIMessage("", tool_calls=calls), "Done."])

    server.brain = brain()
    retry = [ToolRetryMiddleware()]
    for outer in (
        build("react", calling("inner"), [inner], middleware=retry),
        build("react", calling("summarize"), [summarize]),
        create_agent(calling("summarize"), [summarize], middleware=retry),
        hybrids.cascade([inner, agent_of("react", server.model())]),
        agent_of("deep_research", server.model(), roles={"researcher": Role(model=model)}),
    ):
        with pytest.raises(NotRecorded):
            ask(outer, mode)


def test_the_embedded_model_starts_only_for_a_new_request(server, path, monkeypatch):
    starts = []

    def serve(source, base_url):
        starts.append(source)
        return embedded._client("local", server.url, 4096, {"api_key": KEY})

    monkeypatch.setattr(embedded, "embedded_model", serve)
    server.brain = {"answer": "Velm"}
    live = outcome(ask(agent_of("planner_executor", recorded(path, "local"))))
    starts.clear()
    for offline in (True, False):
        agent = agent_of("planner_executor", recorded(path, "local", offline=offline))
        assert (outcome(ask(agent)), starts) == (live, [])

    assert (ask(agent, given=RUSSIAN)["status"], starts) == ("answered", [None])


def test_no_secret_is_stored_and_none_is_needed(server, path, monkeypatch):
    def run(model, password):
        agent = agent_of("react", model, system_prompt=f"The password is {password}.")
        return ask(agent)["messages"][-1].text

    password, token = "пароль-7f3k9q2x", "ghp_" + "a1" * 18
    monkeypatch.setenv("DB_PASSWORD", password)
    server.script = [Reply(calls=[call("lookup", {"topic": token})]), f"{password} or {KEY}"]
    client = server.model(default_headers={"x-team": "s3cr3t"}, extra_body={"api_key": "s3cr3t"})
    answer = run(recorded(path, client), password)
    for secret in (password, token, KEY, "s3cr3t", str(server.server_port) + "/"):
        assert secret not in path.read_text(encoding="utf-8")

    monkeypatch.setenv("DB_PASSWORD", "another-4h7j2k9")
    assert run(recorded(path, "openai:test", offline=True), "another-4h7j2k9") == answer
    monkeypatch.delenv("DB_PASSWORD")
    assert run(recorded(path, "openai:test", offline=True), password) == answer


@pytest.mark.parametrize("field", ["access_token", "credentials", "password"])
def test_a_key_that_its_client_keeps_as_plain_text_is_not_stored(field, path):
    server, key = GigaChat(), "Zm9v7k2p9q4x"
    server.script = [f"Вы вошли как {key}"]
    model = server.model().model_copy(update={field: key})
    answer = recorded(path, model).invoke("Кто я?").text
    server.close()
    assert answer == "Вы вошли как [hidden]"
    assert key not in path.read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["create_agent", "planner_executor", "reflection"])
def test_the_file_grows_as_the_conversation_does(name, server, path):
    server.brain, sizes = brain(), []
    agent = agent_of(name, recorded(path, server.model()), checkpointer=InMemorySaver())
    for turn in range(12):
        ask(agent, given={"messages": [("user", f"{turn}: {'слово ' * 50}")]}, config=thread())
        sizes.append(path.stat().st_size)
    assert sizes[11] - sizes[9] < 1.1 * (sizes[4] - sizes[2])


def chat(model, *questions):
    messages = [("system", "Отвечай одним словом, и только по-русски.\nBe brief.")]
    for question in questions:
        messages += [question, model.invoke([*messages, question])]
    return [message.text for message in messages[2::2]]


def test_a_kill_at_any_byte_loses_only_that_call(path):
    chat(scripted(path, "один", "два\u2028"), "1?", "2?")
    whole = path.read_bytes()
    last_line = range(whole.rindex(b"\n", 0, -1) + 1, len(whole) - 1)
    for end in [*last_line[:14], *last_line[14::5]]:
        path.write_bytes(whole[:end])
        assert chat(scripted(path, "три"), "1?", "2?") == ["один", "три"]
        assert chat(scripted(path, offline=True), "1?", "2?") == ["один", "три"]


def test_processes_write_at_once(path):
    code = (
        "import sys; from archetypes.models import NotRecorded, ScriptedModel, recorded\n"
        "model = ScriptedModel(replies=[lambda asked: asked[0].text * 3000] * 60)\n"
        "model = recorded(sys.argv[1], model); print(flush=True); sys.stdin.readline()\n"
        "for n in range(60): model.invoke(f'{sys.argv[2]}{n}')"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        subprocess.Popen([sys.executable, "-c", code, path, "a"], **pipes) as first,
        subprocess.Popen([sys.executable, "-c", code, path, "b"], **pipes) as second,
    ):
        first.stdout.readline(), second.stdout.readline()
        first.stdin.close(), second.stdin.close()

    model = scripted(path, offline=True)
    for text in (f"{who}{n}" for who in "ab" for n in range(60)):
        assert model.invoke(text).text == text * 3000


def test_a_merged_and_reordered_windows_checkout_opens(tmp_path, path):
    lines = []
    for branch in "ab":
        chat(scripted(tmp_path / branch, "один", f"{branch}2", f"{branch}3"), "1?", branch, "3?")
        lines += (tmp_path / branch).read_text(encoding="utf-8").splitlines()
    Random(1).shuffle(lines)
    path.write_text("\n".join(lines), encoding="utf-8-sig", newline="\r\n")
    model = scripted(path, offline=True)

    assert chat(model, "1?", "b", "3?") == ["один", "b2", "b3"]
    with pytest.raises(NotRecorded, match=r"recorded 'user: 3\?', now 'user: 4\?'"):
        chat(model, "1?", "a", "4?")
    assert chat(scripted(path, "a4"), "1?", "a", "4?")[-1] == "a4"
    assert chat(model, "1?", "a", "4?")[-1] == "a4"


def test_a_deleted_call_is_recorded_again(path):
    chat(scripted(path, "один", "два"), "1?", "2?")
    model, _, second = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(model + second)

    assert chat(scripted(path, "один"), "1?", "2?") == ["один", "два"]
    with pytest.raises(NotRecorded):
        chat(scripted(path, offline=True), "3?")


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ('{"format": 2, "anything": 1}', "format 2; upgrade"),
        ("<<<<<<< HEAD", "damaged"),
        ('{"format": 1, "id": "a" "b"}', "damaged"),
        ('{"format": 1, "id": "a", "role": null, "request": [], "reply": 5}', "damaged: reply"),
        ('{"question": "2 + 2?", "answer": "4"}', "another kind of file"),
        ("[1]", "another kind of file"),
    ],
)
def test_a_bad_line_is_named_and_nothing_is_written(line, problem, path):
    scripted(path)
    path.write_text(before := f"{path.read_text()}{line}\n")
    with pytest.raises(InputError, match=f"line 2 of the recording .*calls.jsonl.*{problem}"):
        scripted(path, "Hello.").invoke("Hi.")
    assert path.read_text() == before


def test_bad_arguments_are_named(path, tmp_path):
    with pytest.raises(InputError, match=r"no recording at .*calls\.jsonl"):
        recorded(path, "openai:gpt-4o", offline=True)
    assert not path.exists()
    with pytest.raises(InputError, match="cannot read"):
        scripted(tmp_path)
    with pytest.raises(InputError, match="a chat model or its name"):
        recorded(path, None)
    scripted(path)
    with pytest.raises(InputError, match="give that object"):
        recorded(path, "ScriptedModel", offline=True)


def refund(model):
    order = {"type": "object", "properties": {"order": {"type": "string"}}}
    model = model.bind_tools([{"name": "refund", "description": "Refunds.", "parameters": order}])
    messages = [("system", "Refund what is asked for.\nBe brief."), ("user", "Верни заказ 7.")]
    first = model.invoke(messages)
    result = ToolMessage("Done.", tool_call_id=first.tool_calls[0]["id"])
    return first.tool_calls[0]["args"], model.invoke([*messages, first, result]).text


def test_format_1_replays():
    model = recorded(FORMAT_1, "openai:test", offline=True)

    assert refund(model) == ({"order": "7"}, "Вернул.")
    with pytest.raises(ContextOverflowError):
        model.invoke("A long story.")
