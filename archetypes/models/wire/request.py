"""What is wanted of a model, and the one function that puts it in the form its server takes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, SystemMessage
from langchain_core.tools import BaseTool

from archetypes._types.json_text import to_json
from archetypes._types.shapes import held_to
from archetypes._types.tools import describe
from archetypes.models import clients
from archetypes.models.clients import kind_of
from archetypes.models.wire import history
from archetypes.models.wire.refusals import Feature

CALL_BY_TAG = (
    'To call a tool, reply <tool_call>{"name": <name>, "arguments": {...}}</tool_call> and stop.'
)


@dataclass
class Request:
    """It is the same for every vendor."""

    messages: list[AnyMessage]
    prompt: str = ""
    system: SystemMessage | None = None  # the user's own, which follows `prompt`
    examples: Sequence[tuple[str, str]] = ()
    settings: dict[str, Any] = field(default_factory=dict)
    streams: bool = False  # to the user

    # An actor calls tools natively. Its answer's format is held by settings, or else by tools.
    is_actor: bool = False
    tools: Sequence[BaseTool | dict[str, Any]] = ()
    tool_choice: Any = None
    format_settings: dict[str, Any] = field(default_factory=dict)
    format_tools: Sequence[BaseTool] = ()

    # Any other role replies in words, or to a schema.
    schema: dict[str, Any] | None = None
    calls_as_text: history.CallStyle | None = None
    one_message: bool = False
    stop: Sequence[str] = ()


class Composed(NamedTuple):
    """What the client is given."""

    messages: list[AnyMessage]
    tools: list[Any] | None
    settings: dict[str, Any]
    fields: dict[str, Any]  # of the client itself, for what it takes in no other way


def compose(
    request: Request, model: BaseChatModel, most_tokens: int, without: Collection[Feature]
) -> Composed:
    """The stable parts come first, so that a server's prefix cache hits."""
    fields: dict[str, Any] = {}
    if "chat_completions" in without and clients.is_openai(model):
        fields = {} if clients.uses_responses_api(model) else {"use_responses_api": True}
        model = model.model_copy(update=fields)

    # How the reply is asked for.
    tools, asking = (_as_actor if request.is_actor else _to_schema)(request, model, without)
    settings, prompt = request.settings | asking, request.prompt
    as_text = request.calls_as_text
    if request.is_actor and tools is None and (request.tools or request.format_tools):
        as_text = history.as_tags
        if listed := [tool for tool in request.tools if isinstance(tool, BaseTool)]:
            prompt = f"{describe(listed)}\n\n{CALL_BY_TAG}\n\n{prompt}".strip()
    elif not as_text and not _takes_the_thread(request, model, bool(tools), without):
        as_text = history.as_tags if request.is_actor else history.as_calls

    # The thread.
    messages, cache = request.messages, None
    if as_text:
        messages = history.plain(messages, as_text, request.one_message)
    else:
        if not request.is_actor or "thinking" in without:
            messages = history.bare(messages)
        if not request.is_actor:
            if kind_of(model) == clients.CLAUDE and (cache := settings.pop("cache_control", None)):
                messages = history.with_breakpoints(messages, cache)
            if messages and messages[-1].type == "ai":  # or it is taken as the reply's start
                messages.append(HumanMessage(history.GO_ON))
        messages = history.native(messages, clients.takes_images_in_results(model))
        if "order" in without or clients.wants_alternation(model):
            messages = history.alternating(messages)
        elif kind_of(model) == clients.BEDROCK:
            messages = history.opened(messages)

    # What goes before it. The user's own instructions come last, where they weigh most.
    for said, reply in reversed(request.examples):
        messages[:0] = HumanMessage(said), AIMessage(reply)
    system = request.system
    if prompt:
        system = SystemMessage(history.joined(prompt, system.content) if system else prompt)
    if system and "system" in without:
        messages[:1] = history.plain([system, *messages[:1]], history.as_tags)
    elif system:
        messages.insert(0, history.marked(system, cache) if cache else system)

    # Where the reply ends, and how it arrives.
    fields |= {} if "cap" in without else clients.cap_at(model, most_tokens)
    if request.stop and "stop" not in without:
        settings["stop"] = list(request.stop)
    if not request.streams or "stream" in without:
        if clients.is_another_vendors(model):  # it may pass an argument on to its server
            fields["disable_streaming"] = True
        else:
            settings["stream"] = False
    elif "stream_options" in without:
        settings["stream_usage"] = False
    if clients.may_ignore_the_cap(model) and "max_tokens" not in without:
        own: Any = model
        if cap := settings.get("max_tokens") or fields.get("max_tokens") or own.max_tokens:
            extra = settings.get("extra_body") or own.extra_body or {}
            settings["extra_body"] = {"max_tokens": cap, **extra}
    return Composed(messages, tools, settings, fields)


def _as_actor(
    request: Request, model: BaseChatModel, without: Collection[Feature]
) -> tuple[list[Any] | None, dict[str, Any]]:
    """The tools to bind, and the settings that go with them."""
    settings = {} if "schema" in without else dict(request.format_settings)
    tools, choice = list(request.tools), request.tool_choice
    if request.format_tools and not settings:
        tools += request.format_tools
        choice = "any" if clients.may_force_a_call(model) else None
    if not (tools or settings) or (tools and "tools" in without):
        return None, settings
    if choice and "tool_choice" not in without:
        settings["tool_choice"] = choice
    return tools, settings


def _to_schema(
    request: Request, model: BaseChatModel, without: Collection[Feature]
) -> tuple[list[Any] | None, dict[str, Any]]:
    """A constrained reply if the server can, else a tool call, else the prompt alone."""
    if not (schema := request.schema):
        return None, {}
    kind, is_openai = kind_of(model), clients.is_openai(model)
    if "schema" not in without:
        if is_openai and (model.profile or {}).get("structured_output") is not False:
            held = held_to(schema)
            if clients.uses_responses_api(model):  # where a missing `strict` may count as true
                held["json_schema"]["strict"] = False
            return None, {"response_format": held}
        if kind == clients.OLLAMA:
            return None, {"format": schema}
        if kind == clients.GEMINI:
            return None, {"response_mime_type": "application/json", "response_json_schema": schema}
    # In a function, Gemini's client drops a union inside a list, and GigaChat takes none at all.
    loses_unions = kind == clients.GEMINI or (
        kind == clients.GIGACHAT and "anyOf" in to_json(schema)
    )
    if loses_unions or "tools" in without or not clients.binds_tools(model):
        return None, {}
    function = {"name": schema["title"], "description": "Give your reply.", "parameters": schema}
    choice = "any" if is_openai or kind == clients.BEDROCK else schema["title"]
    is_forced = "tool_choice" not in without and clients.may_force_a_call(model)
    tools = [{"type": "function", "function": function}]
    return tools, {"tool_choice": choice} if is_forced else {}


def _takes_the_thread(
    request: Request, model: BaseChatModel, has_a_tool: bool, without: Collection[Feature]
) -> bool:
    """Whether calls and results may go as such, and not as text."""
    if "history" in without and len(request.messages) > 1:
        return False
    if request.tools or not any(message.type == "tool" for message in request.messages):
        return True
    return "calls" not in without and clients.takes_calls_without_tools(model, has_a_tool)
