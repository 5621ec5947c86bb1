"""Puts each fault to `create_agent` and to the archetypes, and prints what each did as Markdown.

    python -m benchmarks.faults

The model is the tests' scripted loopback server, through the real `ChatOpenAI`: this measures the
agents' handling of a fault, not any model.
"""

import json
import threading
import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import wait
from dataclasses import dataclass
from typing import Any

from langchain.agents import create_agent

from archetypes import Limits
from archetypes.concurrency import in_thread
from tests.support.agents import FACT, QUESTION, REASONING, ask, brain, build, make_tool
from tests.support.server import KEY, Raw, Reply, Server, call, refusal

PATIENCE_SECONDS, MOST_REQUESTS = 8, 30
LIMITS = Limits(seconds=4, tool_seconds=1)
ZORN = {"topic": "Zorn"}
WRITTEN = json.dumps({"name": "lookup", "arguments": ZORN})
AS_OBJECT = call("lookup", "") | {"function": {"name": "lookup", "arguments": ZORN}}
UNANSWERED = [
    *QUESTION["messages"],
    {"role": "ai", "content": "", "tool_calls": [call("lookup", ZORN)]},
]
never = threading.Event()


@dataclass
class Fault:
    name: str
    first: Sequence[Any] = ()  # replies before the server behaves
    always: Any = None
    tool: Callable[[str], Any] = lambda topic: FACT
    mode: str = "invoke"
    messages: Sequence[Any] = tuple(QUESTION["messages"])
    native_only: bool = False  # the other archetypes make no native tool calls


def thinking(request: dict[str, Any]) -> Any:
    reply = brain()(request)
    reply = json.dumps(reply) if isinstance(reply, dict) else reply
    return f"<think>Hm.</think>{reply}" if isinstance(reply, str) else reply


def refusing(test: Callable[[dict[str, Any]], bool], wording: str) -> Any:
    return lambda request: refusal(wording) if test(request) else brain()(request)


def leak(topic: str) -> str:
    raise RuntimeError(f"denied: {KEY}")


FAULTS = [
    Fault("Broken arguments", [Reply(calls=[call("lookup", "{'topic': 1, b")])], native_only=True),
    Fault("Arguments as an object", [Reply(calls=[AS_OBJECT])], native_only=True),
    Fault("A call written in the text", [f"<tool_call>{WRITTEN}</tool_call>"], native_only=True),
    Fault("No call id", [Reply(calls=[call("lookup", ZORN, id=None)])], native_only=True),
    Fault(
        "The same write twice in a reply",
        [Reply(calls=[call("lookup", ZORN), call("lookup", ZORN)])],
        native_only=True,
    ),
    Fault(
        "A stream ends inside the arguments",
        [Reply(calls=[call("lookup", '{"topic": "Do not sel')], finish=None)],
        mode="stream",
        native_only=True,
    ),
    Fault(
        "The same call for ever",
        always=lambda request: Reply(calls=[call("lookup", ZORN)]),
        native_only=True,
    ),
    Fault("Thinking before the reply", always=thinking),
    Fault("One empty reply", [Reply("")]),
    Fault("Every reply cut off", always=Reply("The capital is", finish="length")),
    Fault("One 429", [refusal("Slow down.", 429)]),
    Fault("401 for good", always=refusal("No.", 401)),
    Fault("HTML with status 200", always=Raw(200, "<html>", {"content-type": "text/html"})),
    Fault("The server never answers", always=lambda request: never.wait()),
    Fault(
        "The context overflows",
        always=refusing(lambda r: len(str(r)) > 7000, "exceeds the available context size"),
        tool=lambda topic: FACT + " More." * 2000,
    ),
    Fault(
        "Tool messages and schemas are refused",
        always=refusing(
            lambda r: "response_format" in r or any(m["role"] == "tool" for m in r["messages"]),
            "Unsupported.",
        ),
    ),
    Fault("A tool raises, with a key", tool=leak),
    Fault("A tool hangs", tool=lambda topic: never.wait()),
    Fault("A 5 MB result", tool=lambda topic: FACT + " x" * 2_500_000),
    Fault("A new message after an unanswered call", messages=[*UNANSWERED, "Well?"]),
]


def observe(name: str, fault: Fault, server: Server) -> str:
    """What a user would see, in words that are the same wherever the behaviour is."""
    tool, runs = make_tool("write", fault.tool)
    server.script, server.requests = list(fault.first), []

    def play(request: dict[str, Any]) -> Any:
        if len(server.requests) > MOST_REQUESTS:
            return refusal("Enough.", 403)
        reply = fault.always or brain()
        return reply(request) if callable(reply) else reply

    server.brain, model = play, server.model()
    agent = (
        create_agent(model, [tool])
        if name == "stock"
        else build(name, model, [tool], limits=LIMITS)
    )
    run = in_thread(lambda: ask(agent, fault.mode, {"messages": list(fault.messages)}))
    if not wait([run], PATIENCE_SECONDS).done:
        return f"still blocked after {PATIENCE_SECONDS} s"
    if len(server.requests) > MOST_REQUESTS:
        return f"still looping after {MOST_REQUESTS} requests"
    notes = (
        [f"ran the tool with {', '.join(map(repr, runs))}"] if runs not in ([], ["Zorn"]) else []
    )
    if (size := max(len(str(request)) for request in server.requests)) > 100_000:
        notes.append(f"sent {size / 1e6:.0f} MB")
    error = run.exception()
    if KEY in f"{error} {server.sent}":
        notes.append("showed the key")
    return ", ".join([f"raises {type(error).__name__}" if error else ending(run.result()), *notes])


def ending(out: dict[str, Any]) -> str:
    if out.get("status", "answered") != "answered":
        return f"ends {out['status']}"
    text = str(out["messages"][-1].text)
    return "answers" if text == "Velm" else f"answers `{text[:24]!r}`"


def main() -> None:
    warnings.simplefilter("ignore")
    server = Server()
    print("| Fault | `create_agent` | The archetypes |\n|---|---|---|")
    for fault in FAULTS:
        stock, ours = observe("stock", fault, server), defaultdict(list)
        for name in ["react"] if fault.native_only else REASONING:
            ours[observe(name, fault, server)].append(name)
        cells = (
            f"{'all' if names == REASONING else ', '.join(names)}: {seen}"
            for seen, names in ours.items()
        )
        print(f"| {fault.name} | {stock} | {'; '.join(cells)} |", flush=True)
    never.set()  # lets the stock agent's blocked threads end, so that the process can


if __name__ == "__main__":
    main()
