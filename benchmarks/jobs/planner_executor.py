"""What a batch costs the planner-executor, and ReAct: python -m benchmarks.jobs.planner_executor

The job is to remind every customer on a list of invoices. Replies are scripted, each the shortest
that does the job, so this counts calls and tokens and says nothing of a model's skill.
"""

import json
import tempfile
import time
from pathlib import Path
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolCall
from langchain_core.messages.utils import count_tokens_approximately
from langchain_core.outputs import ChatResult
from langchain_core.tools import BaseTool, tool
from langgraph.checkpoint.sqlite import SqliteSaver

from archetypes import Limits, planner_executor, react
from archetypes.models import ScriptedModel

RECORDS = 50
QUESTION: Any = {"messages": [("user", "Remind everyone who is over 30 days late.")]}
ANSWER = "Everyone who is over 30 days late has been reminded."
LIST = {"tool": "list_invoices", "args": {}}
REMIND = {
    "tool": "remind",
    "for_each": "#E1[?days_late > `30`]",
    "args": {"to": "#item.email", "invoice": "#item.id"},
}


class CountingModel(ScriptedModel):
    """Counts each request with its tools and its reply's schema, and each reply."""

    tokens: int = 0

    def _generate(self, messages: list[BaseMessage], *args: Any, **sent: Any) -> ChatResult:
        result = super()._generate(messages, *args, **sent)
        schemas = [json.dumps(sent[key]) for key in ("tools", "response_format") if sent.get(key)]
        reply = result.generations[0].message
        self.tokens += count_tokens_approximately([*messages, *schemas, reply])
        return result


def invoices(count: int) -> list[dict[str, Any]]:
    return [
        {"id": f"INV-{n:04}", "email": f"customer{n}@example.com", "days_late": 31 + n % 60}
        for n in range(count)
    ]


def tools(count: int, reminded: list[str]) -> list[BaseTool]:
    @tool
    def list_invoices() -> list[dict[str, Any]]:
        """List the open invoices, each with its id, email and days_late."""
        return invoices(count)

    @tool
    def remind(to: str, invoice: str) -> str:
        """Send a customer a reminder of an invoice."""
        reminded.append(invoice)
        return "Sent."

    list_invoices.metadata, remind.metadata = {"effect": "read"}, {"effect": "irreversible"}
    return [list_invoices, remind]


def run(build: Any, replies: list[Any], count: int, **options: Any) -> CountingModel:
    model, reminded = CountingModel(replies=replies), list[str]()
    agent = build(model, tools(count, reminded), limits=Limits(model_calls=count + 2), **options)
    out = agent.invoke(QUESTION, {"configurable": {"thread_id": "batch"}})
    assert (out["status"], reminded) == ("answered", [each["id"] for each in invoices(count)])
    return model


def react_replies(is_parallel: bool) -> list[Any]:
    calls = [
        ToolCall(name="remind", args={"to": each["email"], "invoice": each["id"]}, id=f"call_{n}")
        for n, each in enumerate(invoices(RECORDS))
    ]
    first = [ToolCall(name="list_invoices", args={}, id="call_list")]
    groups = [first, calls] if is_parallel else [first, *([call] for call in calls)]
    return [*(AIMessage("", tool_calls=group) for group in groups), ANSWER]


def plans(looks_first: bool = False) -> list[Any]:
    looking = [{"steps": [LIST], "more": True}, {"steps": [REMIND]}]
    return [*(looking if looks_first else [{"steps": [LIST, REMIND]}]), {"answer": ANSWER}]


def growth(count: int) -> tuple[float, int]:
    """CPU seconds and stored bytes, on SQLite."""
    with tempfile.TemporaryDirectory() as folder:
        path, started = Path(folder, "threads.db"), time.process_time()
        with SqliteSaver.from_conn_string(str(path)) as saver:
            run(planner_executor.build, plans(), count, checkpointer=saver)
        return time.process_time() - started, path.stat().st_size


def main() -> None:
    models = {
        "react, one call a record": run(react.build, react_replies(False), RECORDS),
        "react, parallel calls": run(react.build, react_replies(True), RECORDS),
        "planner_executor": run(planner_executor.build, plans(), RECORDS),
        "planner_executor, looks first": run(planner_executor.build, plans(True), RECORDS),
    }
    one_by_one, parallel, *_ = (model.tokens for model in models.values())
    print(
        f"| {RECORDS} records | Model calls | Tokens | Of one call a record | Of parallel calls |"
    )
    print("|---|---|---|---|---|")
    for name, model in models.items():
        shares = f"{model.tokens / one_by_one:.3f} | {model.tokens / parallel:.2f}"
        print(f"| {name} | {len(model.requests)} | {model.tokens:,} | {shares} |")
    (seconds, size), (more_seconds, more_size) = growth(RECORDS), growth(4 * RECORDS)
    print(
        f"\nFour times the records take {more_seconds / seconds:.1f} times the CPU, "
        f"and {more_size / size:.1f} times the space on SQLite."
    )


if __name__ == "__main__":
    main()
