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

from archetypes._engine.model import history
from archetypes._engine.model.openai_compatible import is_openai, is_other_server
from archetypes._engine.model.response_format import native_output
from archetypes.kit.tools import describe
from archetypes.models.servers import Feature

CALL_BY_TAG = (
    'To call a tool, reply <tool_call>{"name": <name>, "arguments": {...}}</tool_call> and stop.'
)


@dataclass(frozen=True)
class Prompt:
    """One role's request. The stable parts come first, so that a server's prefix cache hits."""

    instruction: str = ""  # the last message
    standing: str = ""  # added to the system prompt, after any middleware has replaced that
    # Asked and answered before the thread. A small model copies these; it ignores prose ones.
    examples: Sequence[tuple[str, str]] = ()
    tools: Literal["none", "listed", "native"] = "none"
    only_tool: str | None = None
    schema: Callable[[Collection[BaseTool]], dict[str, Any]] | None = None
    with_results: bool = True  # False leaves this turn's calls and results out
    with_thread: bool = True  # False leaves the whole thread out, the user's question too
    call_style: history.CallStyle = history.as_actions
    one_message: bool = False
    stop: Sequence[str] = ()
    is_answer: bool = False  # only an answer's tokens are streamed to the user
    model: BaseChatModel | None = None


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
    standing = [describe(tools)] if prompt.tools == "listed" else []
    style: history.CallStyle | None = prompt.call_style
    if prompt.tools == "native":
        style = None if _bind_native(request, model, asked, avoid) else history.as_tags
        if style and tools and "tools" not in request.features:
            standing += [describe(tools), CALL_BY_TAG]
    elif prompt.schema:
        _bind_schema(request, model, prompt.schema(tools), avoid)
    if prompt.stop and request.may_use("stop", avoid):
        request.settings["stop"] = list(prompt.stop)
    if is_other_server(model):
        _add_settings_for_other_server(request, model, avoid)

    if style:
        messages = history.plain(asked.messages, style)
    else:
        messages = [HumanMessage(m.content) if m.type == "chat" else m for m in asked.messages]
    if prompt.one_message:
        messages = history.plain((HumanMessage(m.content) for m in messages), prompt.call_style)
    shown = [m for said, reply in prompt.examples for m in (HumanMessage(said), AIMessage(reply))]
    messages, system = [*shown, *messages], asked.system_message
    if added := "\n\n".join(filter(None, [*standing, prompt.standing])):
        # The user's own instructions come last, where they weigh most.
        system = SystemMessage(history.joined(added, system.content) if system else added)
    if system and request.may_use("system", avoid):
        messages = [system, *messages]
    elif system:
        messages = [*history.plain([system, *messages[:1]], history.as_tags), *messages[1:]]
    request.messages = messages


def _bind_native(
    request: Request, model: BaseChatModel, asked: ModelRequest[Any], avoid: Collection[Feature]
) -> bool:
    """Returns whether the history can be sent in its native shape too."""
    output_tools, output_settings = native_output(asked, by_provider="schema" not in avoid)
    tools = [*asked.tools, *output_tools]
    if output_settings and request.may_use("schema", avoid):
        request.settings |= output_settings
    if tools and not request.may_use("tools", avoid):
        return False
    if tools or output_settings:
        choice = "any" if output_tools else asked.tool_choice
        if choice and request.may_use("tool_choice", avoid):
            request.settings["tool_choice"] = choice
        request.model = model.bind_tools(tools, **request.settings)
        request.settings = {}
    return len(asked.messages) < 2 or request.may_use("history", avoid)


def held_to(schema: dict[str, Any]) -> dict[str, Any]:
    """The `response_format` of Chat Completions that constrains a reply to the schema."""
    # Not strict: OpenAI's strict mode refuses tools that have optional arguments.
    return {"type": "json_schema", "json_schema": {"name": schema["title"], "schema": schema}}


def _bind_schema(
    request: Request, model: BaseChatModel, schema: dict[str, Any], avoid: Collection[Feature]
) -> None:
    """A constrained reply if the server can, else a tool call, else the prompt alone."""
    profile = model.profile or {}
    name = schema["title"]
    constrains = is_openai(model) and profile.get("structured_output") is not False
    if constrains and request.may_use("schema", avoid):
        request.settings["response_format"] = held_to(schema)
    elif model._llm_type == "chat-ollama" and request.may_use("schema", avoid):
        request.settings["format"] = schema
    elif model._llm_type == "giga-chat-model" and "anyOf" in history.to_json(schema):
        return  # its functions take no unions
    elif profile.get("tool_calling") is not False and "tools" not in avoid:
        function = {"name": name, "description": "Give your reply.", "parameters": schema}
        choice = None if "tool_choice" in avoid else "any" if is_openai(model) else name
        request.features |= {"tools", "tool_choice"} if choice else {"tools"}
        with suppress(NotImplementedError):
            tool = {"type": "function", "function": function}
            request.model = model.bind_tools([tool], tool_choice=choice)


def _add_settings_for_other_server(
    request: Request, model: Any, avoid: Collection[Feature]
) -> None:
    # The client renames the cap to `max_completion_tokens`, which many servers ignore.
    cap = request.settings.get("max_tokens") or model.max_tokens
    if cap and request.may_use("max_tokens", avoid):
        extra = request.settings.get("extra_body") or model.extra_body or {}
        request.settings["extra_body"] = {"max_tokens": cap, **extra}
