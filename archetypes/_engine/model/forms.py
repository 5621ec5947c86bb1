"""For each type of reply: how it is asked for, and how it is read."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from langchain.agents.middleware import ModelRequest
from langchain_core.messages import AIMessage
from langchain_core.tools import BaseTool

from archetypes._engine.agent.response_format import output_schema, read_native_output, read_output
from archetypes._engine.model import protocols
from archetypes._engine.model.request import Prompt, offered_names, runnable_tools
from archetypes._engine.model.written_calls import CALL_TAGS, check_no_written_call, is_only_a_call
from archetypes._engine.tool.batch import rejected_calls
from archetypes._engine.turn.turn import Turn
from archetypes._types import shapes
from archetypes._types.decisions import Decision
from archetypes._types.json_text import to_json
from archetypes._types.roles import Question
from archetypes._types.signals import Unusable
from archetypes.errors import InputError
from archetypes.models.clients import calls_tools


@dataclass
class Exchange:
    """A request as the middleware left it, and the reply."""

    request: ModelRequest[Any]
    reply: AIMessage
    is_retry: bool
    reached_model: bool = False
    thinking: str = ""
    tokens: int | None = 0


class Form(NamedTuple):
    """`read` gives the value and its line for the trace, or raises `Unusable` to ask again."""

    prompt: Prompt
    read: Callable[[Exchange], tuple[Any, str]]
    check: Callable[[Any], object] | None = None


def form_of(question: Question, role: str, turn: Turn) -> Form:
    _, model, is_coached = turn.setup.players[role]
    prompt = Prompt(
        instruction=question.instruction,
        system=question.prompt,
        examples=question.examples,
        tools="listed" if question.tools else "none",
        only_tools=None if isinstance(question.tools, bool | None) else question.tools,
        results=question.results,
        thread=question.thread,
        fold=question.fold,
        is_plain=is_coached or not calls_tools(model),
    )
    if question.reply is str:
        form = Form(replace(prompt, streams=question.streams), partial(_read_prose, turn))
    elif issubclass(question.reply, Decision):
        form = _typed(question, prompt, turn)
    elif not issubclass(question.reply, AIMessage):
        raise InputError(f"role {role} must reply with a Decision, a str or an AIMessage")
    elif (protocol := question.protocol) == "native":
        native = replace(prompt, tools="native", streams=question.streams, is_plain=False)
        form = Form(native, partial(_read_native, turn))
    else:
        if turn.setup.provider_tools:
            raise InputError(f"a provider's own tool needs native tool calls, not {protocol}")
        form = _in_protocol(protocol, prompt, turn)
    check = question.check
    if check and question.reply is str:
        return form._replace(check=lambda reply: check(str(reply.text)))
    return form._replace(check=check)


def formatted(wanted: Any) -> Form:
    """Asks for the answer again, in the user's `response_format`."""
    schema = output_schema(wanted)
    instruction = f"Give that answer as JSON that follows this schema: {to_json(schema)}"
    prompt = Prompt(instruction, schema=lambda tools: schema, is_plain=True)
    return Form(prompt, lambda exchange: (read_output(wanted, exchange.reply), ""))


def context_for(turn: Turn, tools: Mapping[str, BaseTool]) -> dict[str, Any]:
    """What an `Action` is checked against."""
    return {"tools": tools, "rejected": rejected_calls(turn.state["steps"])}


def _typed(question: Question, prompt: Prompt, turn: Turn) -> Form:
    decision: Any = question.reply
    shape = shapes.ask_for(decision)
    if question.shape_last:
        prompt = replace(prompt, instruction=f"{prompt.instruction}\n{shape}".strip())
    else:
        prompt = replace(prompt, system=f"{shape}\n{prompt.system}".strip())
    if question.tools is None and shapes.names_tools(decision):
        prompt = replace(prompt, tools="listed")

    def read(exchange: Exchange) -> tuple[Decision, str]:
        context = context_for(turn, runnable_tools(exchange.request))
        value = shapes.read_decision(decision, exchange.reply, context)
        return value, str(value)

    return Form(replace(prompt, schema=partial(shapes.json_schema, decision)), read)


def _in_protocol(protocol: str, prompt: Prompt, turn: Turn) -> Form:
    def read(exchange: Exchange) -> tuple[AIMessage, str]:
        context = context_for(turn, runnable_tools(exchange.request))
        move = protocols.read_move(protocol, exchange.reply, context)
        return move.as_message(), move.thought

    return Form(protocols.prompt_for(protocol, prompt), read)


def _read_prose(turn: Turn, exchange: Exchange) -> tuple[AIMessage, str]:
    reply = exchange.reply
    is_tagged = reply.text.lstrip().startswith(("Action:", *CALL_TAGS))
    if reply.tool_calls or is_tagged or is_only_a_call(reply.text, turn.tools):
        raise Unusable("no more tools can be called; give the answer in words")
    if isinstance(reply.content, str):
        reply.content = reply.content.strip()
    return reply, ""


def _read_native(turn: Turn, exchange: Exchange) -> tuple[AIMessage, str]:
    reply, request = exchange.reply, exchange.request
    turn.response_format = request.response_format
    value, receipt = read_native_output(request.response_format, reply)
    if value is None:
        check_no_written_call(reply, runnable_tools(request), asked=exchange.is_retry)
    if exchange.reached_model and not receipt:
        _check_offered(reply, offered_names(request), turn.tools)
    return reply, reply.text if reply.tool_calls else ""


def _check_offered(reply: AIMessage, offered: list[str], known: Collection[str]) -> None:
    """The tools node would run a tool that middleware withheld, or name it in an error."""
    if set(known) - set(offered):
        for call in reply.tool_calls:
            if call["name"] not in offered:
                raise Unusable(f"{call['name']} is not available; the tools are {offered}")
