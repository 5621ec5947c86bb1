"""The endings that every archetype shares: a stop, a tool's direct answer, a typed answer."""

from typing import Any

from langchain_core.messages import AIMessage

from archetypes._engine.model.call import Exchange, ask
from archetypes._engine.model.history import to_json
from archetypes._engine.model.request import Prompt
from archetypes._engine.model.response_format import from_plain_text, output_schema, read_output
from archetypes._engine.thread.turn import Turn
from archetypes.kit.run import Finish, Run
from archetypes.kit.signals import Unusable

PARTIAL_CHARS = 1000


def stop(run: Run, reason: str, partial_answer: str) -> Finish:
    """Says that the turn was stopped, and what is known so far."""
    finished = [(step["call"], step["result"]) for step in run.steps if step["call"] and step["ok"]]
    lines = [f"Stopped before a full answer: {reason}."]
    if partial_answer:
        lines.append(f"Partial answer: {partial_answer}")
    elif finished:
        call, result = finished[-1]
        lines.append(f"Partial answer, from {call['name']}: {(result or '')[:PARTIAL_CHARS]}")
    return run.end("\n".join(lines), "stopped", reason)


def returned_direct(turn: Turn, run: Run) -> bool:
    """As in `create_agent`, a result is the answer when every tool called is `return_direct`."""
    tools = [
        run.tools.get(r["call"]["name"]) if r["call"] and r["ok"] else None for r in run.results
    ]
    if not tools or not all(tool and tool.return_direct for tool in tools):
        return False
    if turn.state["messages"][-1].content:
        turn.write({"status": "answered"})
    else:
        turn.write({"status": "unanswered", "reason": "the tool returned nothing"})
    return True


async def put_in_format(turn: Turn) -> None:
    """Fills `structured_response` from the answer. Only one that is not JSON yet needs a model."""
    wanted, answer = turn.setup.response_format, turn.state["messages"][-1].text
    try:
        value = read_output(wanted, AIMessage(answer))
    except Unusable:
        if turn.setup.model is None:
            turn.write({"structured_response": from_plain_text(wanted, answer)})
            return
        schema = output_schema(wanted)

        def read(exchange: Exchange) -> tuple[Any, str]:
            return read_output(wanted, exchange.reply), ""

        instruction = f"Give that answer as JSON that follows this schema: {to_json(schema)}"
        value = await ask(turn, Prompt(instruction, schema=lambda tools: schema), read)
    turn.write({"structured_response": value})
