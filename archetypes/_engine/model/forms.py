"""The forms that a reply may take, and how each is read."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from langchain.agents.middleware import ModelRequest
from langchain_core.messages import AIMessage
from langchain_core.tools import BaseTool

from archetypes._engine.agent.response_format import output_schema, read_native_output, read_output
from archetypes._engine.model import protocols
from archetypes._engine.tool.batch import rejected_calls
from archetypes._engine.turn.turn import Turn
from archetypes._types import shapes
from archetypes._types.decisions import Decision
from archetypes._types.json_text import to_json
from archetypes._types.roles import Protocol, Question
from archetypes._types.signals import Unusable
from archetypes.errors import InputError
from archetypes.models.wire.written_calls import CALL_TAGS, check_no_written_call, is_only_a_call

Form = Literal["prose", "decision", "formatted"] | Protocol


class _Formatted:
    """As a type of reply, it stands for the user's `response_format`."""


@dataclass
class Exchange:
    """A request as the middleware left it, and the reply."""

    request: ModelRequest[Any]
    reply: AIMessage
    reached_model: bool = False
    called: Collection[str] = ()  # by the model, before middleware could rename a call
    thinking: str = ""
    tokens: int | None = 0


def form_of(question: Question, role: str, turn: Turn) -> Form:
    if question.reply is str:
        return "prose"
    if question.reply is _Formatted:
        return "formatted"
    if issubclass(question.reply, Decision):
        return "decision"
    if not issubclass(question.reply, AIMessage):
        raise InputError(f"role {role} must reply with a Decision, a str or an AIMessage")
    if question.protocol != "native" and turn.setup.provider_tools:
        raise InputError(f"a provider's own tool needs native tool calls, not {question.protocol}")
    return question.protocol


def formatted(wanted: Any) -> Question:
    """Asks for the answer again, in the user's `response_format`."""
    schema = to_json(output_schema(wanted))
    return Question("", _Formatted, f"Give that answer as JSON that follows this schema: {schema}")


def context_for(turn: Turn, tools: Mapping[str, BaseTool]) -> dict[str, Any]:
    """What an `Action` is checked against."""
    return {"tools": tools, "rejected": rejected_calls(turn.state["steps"])}


def runnable_tools(request: ModelRequest[Any]) -> dict[str, BaseTool]:
    """Leaves out a provider's built-in tools, which are dicts and run on its side."""
    return {tool.name: tool for tool in request.tools if isinstance(tool, BaseTool)}


def read(turn: Turn, form: Form, kind: Any, exchange: Exchange, is_retry: bool) -> tuple[Any, str]:
    """The value and its line for the trace. Raises `Unusable` to ask again."""
    request, reply, tools = exchange.request, exchange.reply, runnable_tools(exchange.request)
    match form:
        case "native":
            turn.response_format = request.response_format
            value, receipt = read_native_output(request.response_format, reply)
            if value is None:
                check_no_written_call(reply, tools, asked=is_retry)
            if exchange.reached_model and not receipt:
                _check_offered(exchange, turn.tools)
            return reply, reply.text if reply.tool_calls else ""
        case "prose":
            is_tagged = reply.text.lstrip().startswith(("Action:", *CALL_TAGS))
            if reply.tool_calls or is_tagged or is_only_a_call(reply.text, turn.tools):
                raise Unusable("no more tools can be called; give the answer in words")
            if isinstance(reply.content, str):
                reply.content = reply.content.strip()
            return reply, ""
        case "decision":
            value = shapes.read_decision(kind, reply, context_for(turn, tools))
            return value, str(value)
        case "formatted":
            shapes.check_one_call(reply, "Response")
            return read_output(turn.setup.response_format, reply), ""
        case protocol:
            move = protocols.read_move(protocol, reply, context_for(turn, tools))
            return move.as_message(), move.thought


def _check_offered(exchange: Exchange, known: Collection[str]) -> None:
    """The tools node would run a tool that middleware withheld, or name it in an error."""
    request, reply = exchange.request, exchange.reply
    # Middleware may offer one of the agent's tools in a provider's own form, as a dict.
    specs = (tool.get("function", tool) for tool in request.tools if isinstance(tool, dict))
    offered = [*runnable_tools(request), *(spec["name"] for spec in specs if "name" in spec)]
    if set(known) - set(offered):
        for call in reply.tool_calls:
            if call["name"] in exchange.called and call["name"] not in offered:
                raise Unusable(f"{call['name']} is not available; the tools are {offered}")
