"""Made-up logs of a small shop, and models that repeat a log."""

import json
from itertools import count
from pathlib import Path

from langchain_core.tools import tool
from langchain_core.utils.function_calling import convert_to_openai_tool

from tests.support.server import Reply, call

POLICY = "Cancel an order only if its customer asks."
SAID = ["Где заказ 7?", "Cancel 7"]


@tool
def get_order(number: int) -> str:
    """An order's status."""
    return "открыт"


@tool
def cancel_order(number: int, reason: str = "none") -> str:
    """Cancel an order."""
    return "Cancelled."


TOOLS = [get_order, cancel_order]
SCHEMAS = [convert_to_openai_tool(each) for each in TOOLS]
_ids = count(1)


def desk(request):
    """Cancels or looks up the order that a message ends with, and repeats the result."""
    last = request["messages"][-1]
    if last["role"] == "tool":
        return f"It is: {last['content']}"
    verb, *_, number = last["content"].rstrip("?").split()
    name = "cancel_order" if verb == "Cancel" else "get_order"
    return Reply(calls=[call(name, {"number": int(number)})])


def turn(said, *calls, reply=None):
    """Each call is a tool, its arguments and its result."""
    messages = [{"role": "user", "content": said}]
    for name, arguments, result in calls:
        made = call(name, arguments, f"logged_{next(_ids)}")
        messages.append({"role": "assistant", "content": None, "tool_calls": [made]})
        messages.append({"role": "tool", "tool_call_id": made["id"], "content": result})
    return [
        *messages,
        {"role": "assistant", "content": reply or f"It is: {messages[-1]['content']}"},
    ]


def conversation(*turns, **fields):
    messages = [{"role": "system", "content": POLICY}, *(m for each in turns for m in each)]
    return {"messages": messages, "tools": SCHEMAS, **fields}


def asked_then_cancelled(number):
    order = {"number": number}
    return conversation(
        turn(f"Где заказ {number}?", ("get_order", order, "открыт")),
        turn(f"Cancel {number}", ("cancel_order", order, "Cancelled.")),
        id=f"c{number}",
    )


def write_log(path, rows):
    Path(path).write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))
    return str(path)
