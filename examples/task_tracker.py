"""A task-tracker assistant that runs on any archetype, and shows how to control its context.

python examples/task_tracker.py    # a sample conversation of an admin, from a recording
python examples/task_tracker.py react --mode apply "Add a task: call ada@example.com" "List them"
"""

import argparse
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any, Literal

from langchain.agents.middleware import (
    AgentMiddleware,
    HumanInTheLoopMiddleware,
    ModelRequest,
    PIIMiddleware,
    ToolCallRequest,
    dynamic_prompt,
)
from langchain_core.messages import ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph.state import CompiledStateGraph
from langgraph.store.base import BaseStore, Item
from langgraph.store.memory import InMemoryStore
from langgraph.types import Checkpointer, Command
from pydantic import BaseModel, Field, model_validator

from archetypes import registry
from archetypes.models import recorded
from archetypes.reflex import Rule
from shared_tools.tracker import Tracker

RECORDING = Path(__file__).with_name("recordings") / "task_tracker.jsonl"
SAMPLE_DAY = date(2026, 3, 16)
SAMPLE = [  # the address is masked before the model sees it
    "Add two tasks: send the contract to ada@example.com by Friday, urgently, and book a room.",
    "The contract has gone out. What is left?",
    "We need no room after all, so delete that one.",
]
ROLES = ("roles",)
RULES = [
    Rule(r"add (?:a )?task:? (?P<text>.+)", "create_task", reply="Added {result}"),
    Rule(r"delete task (?P<task_id>\d+)", "delete_task"),
    Rule(r"finish task (?P<task_id>\d+)", "update_task", {"status": "done"}),
    Rule(["list", "tasks"], "list_tasks"),
]


@dataclass
class Caller:
    """Set by the application for each request. The model can neither see nor change it."""

    user_id: str
    mode: Literal["plan", "apply"] = "plan"
    today: date = field(default_factory=date.today)


class Outcome(BaseModel):
    summary: str = Field(description="What was found or done, in a sentence")
    task_ids: list[int] = Field(default=[], description="The tasks that it concerns")

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        """The reflex has no model to fill a format in, so its reply becomes the summary."""
        return {"summary": value} if isinstance(value, str) else value


def why_not(tool: Any, caller: Caller, role: Item | None) -> str | None:
    if caller.mode == "plan" and tool.metadata["effect"] != "read":
        return "nothing can be changed in plan mode"
    if tool.name == "delete_task" and not (role and role.value["role"] == "admin"):
        return "only an admin may delete a task"
    return None


class Permissions(AgentMiddleware[Any, Caller]):
    """Hides what the caller may not use, and refuses it too: a rule or an undo sees no prompt."""

    def wrap_model_call(self, request: Any, handler: Callable[[Any], Any]) -> Any:
        role = request.runtime.store.get(ROLES, request.runtime.context.user_id)
        return handler(self._with_allowed_tools(request, role))

    async def awrap_model_call(self, request: Any, handler: Callable[[Any], Awaitable[Any]]) -> Any:
        role = await request.runtime.store.aget(ROLES, request.runtime.context.user_id)
        return await handler(self._with_allowed_tools(request, role))

    def wrap_tool_call(self, request: Any, handler: Callable[[Any], Any]) -> Any:
        role = request.runtime.store.get(ROLES, request.runtime.context.user_id)
        return self._refusal(request, role) or handler(request)

    async def awrap_tool_call(self, request: Any, handler: Callable[[Any], Awaitable[Any]]) -> Any:
        role = await request.runtime.store.aget(ROLES, request.runtime.context.user_id)
        return self._refusal(request, role) or await handler(request)

    def _with_allowed_tools(self, request: Any, role: Item | None) -> Any:
        caller = request.runtime.context
        return request.override(tools=[t for t in request.tools if not why_not(t, caller, role)])

    def _refusal(self, request: Any, role: Item | None) -> ToolMessage | None:
        if request.tool and (reason := why_not(request.tool, request.runtime.context, role)):
            call_id = request.tool_call["id"]
            return ToolMessage(f"Refused: {reason}.", tool_call_id=call_id, status="error")
        return None


def assistant(
    archetype: str, model: Any, tracker: Tracker, store: BaseStore, checkpointer: Checkpointer
) -> CompiledStateGraph:
    tools = tracker.tools()

    @dynamic_prompt
    def live_prompt(request: ModelRequest[Caller]) -> str:
        mode = request.runtime.context.mode
        limit = " You can only read: say what you would change." if mode == "plan" else ""
        return (
            f"You manage a task list.{limit} Never claim a change that no tool made. "
            f"Today is {request.runtime.context.today}. The table:\n{tracker.schema()}"
        )

    def would_delete(request: ToolCallRequest) -> bool:
        caller: Any = request.runtime.context
        delete = next(tool for tool in tools if tool.name == "delete_task")
        return not why_not(delete, caller, store.get(ROLES, caller.user_id))

    def preview(call: Any, state: Any, runtime: Any) -> str:
        return f"Delete this task for good? {tracker.show(call['args'].get('task_id'))}"

    confirm = {"allowed_decisions": ["approve", "reject"], "description": preview}
    return registry.get(archetype).build(
        model,
        tools,
        middleware=[
            live_prompt,
            PIIMiddleware("email", strategy="mask", apply_to_tool_results=True),
            HumanInTheLoopMiddleware({"delete_task": confirm | {"when": would_delete}}),
            Permissions(),
        ],
        response_format=Outcome,
        context_schema=Caller,
        store=store,
        checkpointer=checkpointer,
        **({"rules": RULES} if archetype == "reflex" else {}),
    )


def is_approved(question: str) -> bool:
    try:
        return input(f"{question} [y/N] ") == "y"
    except EOFError:
        print("(nobody is there to approve it)")
        return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archetype", nargs="?", default="react", choices=registry.names())
    parser.add_argument("messages", nargs="*", help="one turn each, on one thread")
    parser.add_argument("--model", help="by default, the recording or else the embedded model")
    parser.add_argument("--mode", choices=["plan", "apply"])
    parser.add_argument("--role", choices=["user", "admin"])
    parser.add_argument("--tasks", default=":memory:", help="the tracker's SQLite file")
    args = parser.parse_intermixed_args()

    model, caller, role = (
        args.model or "local",
        Caller("me", args.mode or "plan"),
        args.role or "user",
    )
    if not args.messages:
        caller, role = Caller("me", args.mode or "apply", SAMPLE_DAY), args.role or "admin"
    if args == parser.parse_args([]):
        print("Replaying model-written replies, one run. Give --model to ask a model of yours.")
        model = recorded(RECORDING, "openai:large", offline=True)
    store = InMemoryStore()
    store.put(ROLES, caller.user_id, {"role": role})
    agent = assistant(args.archetype, model, Tracker(args.tasks), store, InMemorySaver())
    thread: Any = {"configurable": {"thread_id": "example"}}
    for message in args.messages or SAMPLE:
        print(f"> {message}")
        out = agent.invoke({"messages": [("user", message)]}, thread, context=caller)
        while "__interrupt__" in out:
            [pause] = out["__interrupt__"]
            decisions = [
                {"type": "approve" if is_approved(asked["description"]) else "reject"}
                for asked in pause.value["action_requests"]
            ]
            answer = Command(resume={pause.id: {"decisions": decisions}})
            out = agent.invoke(answer, thread, context=caller)
        for step in out["steps"]:
            if step["call"]:
                print(f"  {step['call']['name']}({step['call']['args']}) -> {step['result']}")
        print(out.get("structured_response") or out["messages"][-1].text)


if __name__ == "__main__":
    main()
