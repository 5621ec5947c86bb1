"""Runs another agent from a node. The scope counts what it spends, and records its steps."""

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, AnyMessage, RemoveMessage, ToolCall, ToolMessage
from langchain_core.runnables import ensure_config
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.constants import TAG_NOSTREAM
from langgraph.errors import GraphBubbleUp
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.pregel import Pregel

from archetypes._engine import upstream
from archetypes._engine.agent.as_tool import name_of, setup_of
from archetypes._engine.agent.stock import is_summary
from archetypes._engine.thread.state import continuing
from archetypes._engine.turn.scope import Scope
from archetypes._engine.turn.turn import Turn
from archetypes._engine.turn.writes import writes_in
from archetypes._types.results import result_step
from archetypes._types.signals import Stop
from archetypes._types.steps import new_call_id, one_call
from archetypes.errors import ModelError
from archetypes.loading import one_line
from archetypes.metering.meter import inside
from archetypes.models.servers import also_of_its_class
from archetypes.secrets import scrub


async def consult(
    turn: Turn,
    agent: Any,
    number: int,
    messages: Sequence[Any] | None,
    streams: bool,
) -> dict[str, Any]:
    """`number` tells a node's agents apart, so that each resumes its own work."""
    inputs = turn.setup.schemas.input.__annotations__
    given = {key: value for key, value in turn.state.items() if key in inputs}
    if messages is not None:
        given["messages"] = list(messages)
    elif _may_continue(agent):  # or each turn would store the whole thread again
        start = turn.stored_start[: len(turn.messages) - 1]
        agent = agent.copy({"channels": continuing(agent.channels, start)})
        given["messages"] = turn.messages[len(start) :]
    config = upstream.with_subgraph_number(ensure_config(), number)
    config = upstream.with_subgraph_stream(config, number, streams)
    config["tags"] = [*config["tags"], *([] if streams else [TAG_NOSTREAM])]
    scope = Scope(turn, turn.node)
    # LangGraph would add the node's own callbacks back to those that it is given.
    token = var_child_runnable_config.set(config)
    try:
        with inside(scope):
            out = (
                await agent.ainvoke(given, config) if turn.is_async else agent.invoke(given, config)
            )
    except (GraphBubbleUp, Stop, ModelError, AssertionError):
        raise
    except Exception as error:
        if error is not scope.model_failure:
            raise
        # A graph that the kit did not build lets its client's own error through.
        message = f"the model of {name_of(agent)} failed: {scrub(one_line(error))}"
        raise also_of_its_class(error, message, []) from None
    finally:
        var_child_runnable_config.reset(token)
    added = _added(turn, out)
    _record_lost_calls(scope, added)
    if out.get("status") in ("answered", "unanswered", "stopped"):
        return out
    if added and added[-1].text.strip():  # it is no archetype, and so gives no status
        return out | {"status": "answered", "reason": None}
    return out | {"status": "stopped", "reason": "the other agent gave no answer"}


def _may_continue(agent: Any) -> bool:
    """With `checkpointer=True` an inner agent keeps a thread of its own, from turn to turn."""
    setup = isinstance(agent, Pregel) and setup_of(agent)
    return bool(setup and setup.schemas.has_stock_messages and agent.checkpointer is not True)


def adopt(turn: Turn, out: dict[str, Any]) -> None:
    """Makes an inner agent's new messages, its state and its ending the turn's own."""
    added = _added(turn, out)
    if any(map(is_summary, added)):
        turn.write({"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), *out["messages"]]})
    else:  # its middleware may have redacted a message that it was given
        known = {message.id: message.content for message in turn.messages}
        edited = [m for m in out["messages"] if known.get(m.id, m.content) != m.content]
        turn.write({"messages": [*edited, *added]})
    taken = ("status", "reason", "structured_response", *turn.setup.blank_outputs)
    turn.write({key: out[key] for key in taken if key in out})
    for key in out.keys() & turn.setup.schemas.input.__annotations__.keys() - {"messages"}:
        turn.replace(key, out[key])  # it holds what the agent was given, too


def keep_writes(turn: Turn) -> None:
    """Adds the writes of this node's inner agents to the thread, each with its result."""
    for made, step, *_ in writes_in(turn.new_steps, ()):
        if step["problem"] not in ("held back", "repeated", "over limit"):
            call = ToolCall(name=made["name"], args=made["args"], id=new_call_id())
            result = ToolMessage(step["result"] or "", tool_call_id=call["id"], name=call["name"])
            result.status = "success" if step["ok"] else "error"
            turn.add_message(AIMessage("", tool_calls=[call]))
            turn.add_message(result)


def _added(turn: Turn, out: dict[str, Any]) -> list[AnyMessage]:
    known = {message.id for message in turn.messages}
    return [message for message in out["messages"] if message.id not in known]


def _record_lost_calls(scope: Scope, added: Sequence[AnyMessage]) -> None:
    """After a crash, the agent goes on from its checkpoint, and tells nobody what came before."""
    if not scope.turn.may_have_run_before:
        return
    calls = {call["id"]: call for m in added if m.type == "ai" for call in m.tool_calls}
    lost = calls.keys() - {step["call"]["id"] for step in scope.turn.new_steps if step["call"]}
    marks = {tool.name: tool.metadata for tool in scope.turn.setup.reachable_tools}
    for result in added:
        if result.type == "tool" and result.tool_call_id in lost and result.status != "error":
            scope.spend(one_call("tool_calls"))
            call = calls[result.tool_call_id]
            scope.record(result_step("tools", call, result, marks.get(call["name"])))
