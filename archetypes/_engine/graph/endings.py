"""The endings that every archetype shares: a stop, a tool's direct answer, a typed answer."""

from collections.abc import Iterator
from typing import Any

from langchain_core.callbacks import CallbackManager
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk, LLMResult

from archetypes._engine.agent.response_format import from_plain_text, read_output
from archetypes._engine.model import forms
from archetypes._engine.model.call import ask
from archetypes._engine.turn.turn import Turn
from archetypes._engine.upstream import is_event_stream
from archetypes._types.signals import Unusable
from archetypes._types.steps import Problem, Status, Step
from archetypes._types.tools import is_agent


def end(
    turn: Turn, text: str, status: Status, reason: str | None, streamed: AIMessage | None = None
) -> None:
    if status != "answered":
        text = "\n".join([text, *_changes_made(turn)])
    message = streamed.model_copy(update={"content": text}) if streamed else AIMessage(text)
    say_last(turn, message, is_streamed=bool(streamed))
    turn.write({"status": status, "reason": reason})


def say_last(turn: Turn, message: AIMessage, is_streamed: bool) -> None:
    """The user hears of each write that went wrong, whatever the model chose to say."""
    if notices := untold_mismatches(turn, message.text):
        more = f"\n\n{notices}"
        if isinstance(message.content, str):
            message.content += more
        else:
            message.content = [*message.content, {"type": "text", "text": more}]
    turn.say(message)
    if not is_streamed:
        _put_in_event_stream(turn, message)


def untold_mismatches(turn: Turn, said: str) -> str:
    texts = dict.fromkeys(mismatch["text"] for mismatch in turn.mismatches)
    return "\n".join(text for text in texts if text not in said)


def _put_in_event_stream(turn: Turn, message: AIMessage) -> None:
    """A chat window on `astream_events` shows only a model's tokens. No tracer gets these."""
    node: Any = turn.config.get("callbacks")
    if listeners := [each for each in getattr(node, "handlers", ()) if is_event_stream(each)]:
        given = {"parent_run_id": node.parent_run_id, "metadata": turn.config.get("metadata")}
        manager = CallbackManager(listeners, tags=turn.config.get("tags"), **given)
        [run] = manager.on_chat_model_start({}, [[]], name="answer")
        chunk = ChatGenerationChunk(message=AIMessageChunk(content=message.text, id=message.id))
        run.on_llm_new_token(chunk.text, chunk=chunk)
        run.on_llm_end(LLMResult(generations=[[chunk]]))


def _changes_made(turn: Turn) -> Iterator[str]:
    """A turn that ends with no answer may still have acted, and the user must know."""
    headings: dict[Problem | None, str] = {
        None: "Calls that may have changed something",
        "outcome unknown": "Calls whose outcome is unknown",
    }
    writes = [each for each in turn.writes() if not is_agent(turn.tools.get(each.call["name"]))]
    for problem, heading in headings.items():
        if names := [each.call["name"] for each in writes if each.step["problem"] == problem]:
            yield f"{heading}: {', '.join(dict.fromkeys(names))}."


def stop(turn: Turn, reason: str, partial_answer: str, work_done: str = "") -> None:
    """Says that the turn was stopped, and what is known so far."""
    lines = [f"Stopped before a full answer: {reason}."]
    if partial_answer:
        lines.append(f"Partial answer: {partial_answer}")
    if work_done:
        lines.append(work_done)
    end(turn, "\n".join(lines), "stopped", reason)


def is_direct(turn: Turn, results: list[Step]) -> bool:
    """As in `create_agent`, a result is the answer when every tool called is `return_direct`."""
    tools = [turn.tools.get(r["call"]["name"]) if r["call"] and r["ok"] else None for r in results]
    if not tools or not all(tool and tool.return_direct for tool in tools):
        return False
    if turn.messages[-1].content:
        turn.write({"status": "answered"})
    else:
        turn.write({"status": "unanswered", "reason": "the tool returned nothing"})
    return True


async def put_in_format(turn: Turn) -> None:
    """Fills `structured_response` from the answer. Only one that is not JSON yet needs a model."""
    wanted, answer, players = turn.setup.response_format, turn.messages[-1].text, turn.setup.players
    try:
        value = read_output(wanted, AIMessage(answer))
    except Unusable:
        if players:
            role = "writer" if "writer" in players else next(iter(players))
            value = await ask(turn, role, forms.formatted(wanted))
        else:
            value = from_plain_text(wanted, answer)
    turn.write({"structured_response": value})
