"""Turns what a role wants into the plainest request that its model's server accepts."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

from langchain.agents.middleware import ModelRequest
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, SystemMessage
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool

from archetypes._engine.agent.response_format import native_output
from archetypes._engine.model import caching, history
from archetypes._types.json_text import to_json
from archetypes._types.shapes import held_to
from archetypes._types.tools import describe
from archetypes.models import clients
from archetypes.models.clients import kind_of
from archetypes.models.servers import Feature

CALL_BY_TAG = (
    'To call a tool, reply <tool_call>{"name": <name>, "arguments": {...}}</tool_call> and stop.'
)


@dataclass(frozen=True)
class Prompt:
    """One role's request. The stable parts come first, so that a server's prefix cache hits."""

    instruction: str = ""  # the last message
    system: str = ""  # added to the system prompt, after any middleware has replaced that
    examples: Sequence[tuple[str, str]] = ()
    tools: Literal["none", "listed", "native"] = "none"
    only_tools: Collection[str] | None = None
    schema: Callable[[Collection[BaseTool]], dict[str, Any]] | None = None
    results: Collection[str] | None = None
    thread: Literal["whole", "dialogue", "none"] = "whole"
    fold: bool = False
    is_plain: bool = False  # calls and results are shown as text, in `call_style`
    call_style: history.CallStyle = history.as_actions
    one_message: bool = False
    stop: Sequence[str] = ()
    streams: bool = False  # to the user


@dataclass
class Request:
    """What is sent, and which features that a server might refuse it relies on."""

    model: Runnable[Any, Any]
    messages: list[AnyMessage]
    settings: dict[str, Any]
    features: set[Feature] = field(default_factory=set)

    def may_use(self, feature: Feature, avoid: Collection[Feature]) -> bool:
        if feature not in avoid:
            self.features.add(feature)
        return feature not in avoid


def runnable_tools(request: ModelRequest[Any]) -> dict[str, BaseTool]:
    """Leaves out a provider's built-in tools, which are dicts and run on its side."""
    return {tool.name: tool for tool in request.tools if isinstance(tool, BaseTool)}


def offered_names(request: ModelRequest[Any]) -> list[str]:
    """Middleware may offer one of the agent's tools in a provider's own form, as a dict."""
    specs = (tool.get("function", tool) for tool in request.tools if isinstance(tool, dict))
    return [*runnable_tools(request), *(spec["name"] for spec in specs if "name" in spec)]


def compose(
    request: Request,
    model: BaseChatModel,
    asked: ModelRequest[Any],
    prompt: Prompt,
    avoid: Collection[Feature],
) -> None:
    """Fills in `request`. If the client refuses a part, its features say what was being tried."""
    request.settings |= asked.model_settings
    tools = runnable_tools(asked).values()
    listed = [describe(tools)] if prompt.tools == "listed" else []
    style = prompt.call_style if prompt.is_plain else history.as_calls
    if prompt.tools == "native":
        style, is_native = history.as_tags, _bind_native(request, model, asked, avoid)
        if tools and "tools" not in request.features:
            listed += [describe(tools), CALL_BY_TAG]
    else:
        if prompt.schema:
            _bind_schema(request, model, prompt.schema(tools), avoid)
        is_native = not prompt.is_plain
        if is_native and any(message.type == "tool" for message in asked.messages):
            is_native = clients.takes_calls_without_tools(model, "tools" in request.features)
            is_native = is_native and request.may_use("calls", avoid)
    is_native = is_native and (len(asked.messages) < 2 or request.may_use("history", avoid))
    if prompt.stop and request.may_use("stop", avoid):
        request.settings["stop"] = list(prompt.stop)
    if clients.is_other_server(model) and not clients.uses_responses_api(model):
        _add_settings_for_other_server(request, model, avoid)

    messages, cache = list(asked.messages), None
    if is_native and prompt.tools != "native":
        messages = history.bare(messages)
        if kind_of(model) == clients.CLAUDE and (cache := request.settings.pop("cache_control", 0)):
            messages = caching.with_breakpoints(messages, cache)
        if messages and messages[-1].type == "ai":  # or it would be taken as the reply's start
            messages.append(HumanMessage(history.GO_ON))
    if is_native:
        messages = _as_real_messages(request, model, messages, avoid)
    else:
        messages = history.plain(messages, style)
    if prompt.one_message:
        messages = history.plain((HumanMessage(m.content) for m in messages), prompt.call_style)
    shown = [m for said, reply in prompt.examples for m in (HumanMessage(said), AIMessage(reply))]
    messages, system = [*shown, *messages], asked.system_message
    if added := "\n\n".join(filter(None, [*listed, prompt.system])):
        # The user's own instructions come last, where they weigh most.
        system = SystemMessage(history.joined(added, system.content) if system else added)
    if system and cache:
        system = caching.marked(system, cache)
    if system and request.may_use("system", avoid):
        messages = [system, *messages]
    elif system:
        messages = [*history.plain([system, *messages[:1]], history.as_tags), *messages[1:]]
    request.messages = messages


def _as_real_messages(
    request: Request, model: BaseChatModel, messages: list[AnyMessage], avoid: Collection[Feature]
) -> list[AnyMessage]:
    messages = [HumanMessage(m.content) if m.type == "chat" else m for m in messages]
    with_blocks = [message for message in messages if not isinstance(message.content, str)]
    if any(map(history.has_thinking, with_blocks)) and not request.may_use("thinking", avoid):
        messages = history.bare(messages)
    if with_blocks and not clients.takes_images_in_results(model):
        messages = history.with_media_from_user(messages)
    if kind_of(model) == clients.BEDROCK:
        messages = history.opened(messages)
    in_turn = history.alternating(messages)
    if in_turn != messages and not clients.wants_alternation(model):
        return messages if request.may_use("order", avoid) else in_turn
    return in_turn


def _bind_native(
    request: Request, model: BaseChatModel, asked: ModelRequest[Any], avoid: Collection[Feature]
) -> bool:
    """Returns whether the server takes tools."""
    output_tools, output_settings = native_output(asked, by_provider="schema" not in avoid)
    tools = [*asked.tools, *output_tools]
    if output_settings and request.may_use("schema", avoid):
        request.settings |= output_settings
    if tools and not request.may_use("tools", avoid):
        return False
    if tools or output_settings:
        choice = asked.tool_choice
        if output_tools:
            choice = "any" if clients.may_force_a_call(model) else None
        if choice and request.may_use("tool_choice", avoid):
            request.settings["tool_choice"] = choice
        request.model = model.bind_tools(tools, **request.settings)
        request.settings = {}
    return True


def _bind_schema(
    request: Request, model: BaseChatModel, schema: dict[str, Any], avoid: Collection[Feature]
) -> None:
    """A constrained reply if the server can, else a tool call, else the prompt alone."""
    profile, kind = model.profile or {}, kind_of(model)
    is_openai = clients.is_openai(model)
    constrains = is_openai and profile.get("structured_output") is not False
    if constrains and request.may_use("schema", avoid):
        request.settings["response_format"] = held = held_to(schema)
        if clients.uses_responses_api(model):  # where a missing `strict` may count as true
            held["json_schema"]["strict"] = False
    elif kind == clients.OLLAMA and request.may_use("schema", avoid):
        request.settings["format"] = schema
    elif kind == clients.GEMINI:  # as a function, its client would drop a union inside a list
        if request.may_use("schema", avoid):
            request.settings["response_mime_type"] = "application/json"
            request.settings["response_json_schema"] = schema
    elif kind == clients.GIGACHAT and "anyOf" in to_json(schema):
        return  # its functions take no unions
    elif profile.get("tool_calling") is not False and "tools" not in avoid:
        name = schema["title"]
        function = {"name": name, "description": "Give your reply.", "parameters": schema}
        choice = "any" if is_openai or kind == clients.BEDROCK else name
        is_forced = clients.may_force_a_call(model) and request.may_use("tool_choice", avoid)
        request.features.add("tools")
        with suppress(NotImplementedError):
            tool = {"type": "function", "function": function}
            request.model = model.bind_tools([tool], tool_choice=choice if is_forced else None)


def _add_settings_for_other_server(
    request: Request, model: Any, avoid: Collection[Feature]
) -> None:
    # The client renames the cap to `max_completion_tokens`, which many servers ignore.
    cap = request.settings.get("max_tokens") or model.max_tokens
    if cap and request.may_use("max_tokens", avoid):
        extra = request.settings.get("extra_body") or model.extra_body or {}
        request.settings["extra_body"] = {"max_tokens": cap, **extra}
