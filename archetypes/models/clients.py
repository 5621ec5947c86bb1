"""What differs among LangChain's chat clients."""

import warnings
from functools import cache
from typing import Any

from langchain_core.language_models import BaseChatModel

# Clients differ in what they call the cap on a reply's length.
CAPS = ("max_tokens", "max_output_tokens", "num_predict")
OPENAI, CLAUDE, GEMINI = "BaseChatOpenAI", "ChatAnthropic", "ChatGoogleGenerativeAI"
MISTRAL, BEDROCK = "ChatMistralAI", "ChatBedrockConverse"
OLLAMA, GIGACHAT = "ChatOllama", "GigaChat"
_KINDS = (OPENAI, CLAUDE, GEMINI, MISTRAL, BEDROCK, OLLAMA, GIGACHAT)
_claude_is_forced: dict[str, bool] = {}


def kind_of(model: BaseChatModel) -> str:
    """The known class that it is or extends. Names tell clients apart without importing them."""
    return _kind(type(model))


@cache
def _kind(client: type) -> str:
    return next((each.__name__ for each in client.__mro__ if each.__name__ in _KINDS), "")


def is_openai(model: BaseChatModel) -> bool:
    return kind_of(model) == OPENAI


def is_recorded(model: BaseChatModel) -> bool:
    return hasattr(type(model), "answer_by_recording")


def is_other_server(model: BaseChatModel) -> bool:
    """Whether this is OpenAI's client, pointed at some other server."""
    address = getattr(model, "openai_api_base", None)
    return is_openai(model) and bool(address) and "api.openai.com" not in str(address)


def uses_responses_api(model: BaseChatModel) -> bool:
    return bool(getattr(model, "use_responses_api", False))


def may_ignore_the_cap(model: BaseChatModel) -> bool:
    """OpenAI's client renames it to `max_completion_tokens`, which many servers do not read."""
    return is_other_server(model) and not uses_responses_api(model)


def is_another_vendors(model: BaseChatModel) -> bool:
    """A LangChain client other than OpenAI's, and not a user's own class, which may do anything."""
    package = type(model).__module__.partition(".")[0]
    is_integration = package.startswith("langchain_") and package != "langchain_core"
    return not is_openai(model) and (is_integration or bool(kind_of(model)))


def calls_tools(model: BaseChatModel) -> bool:
    return (model.profile or {}).get("tool_calling") is not False


def binds_tools(model: BaseChatModel) -> bool:
    return calls_tools(model) and type(model).bind_tools is not BaseChatModel.bind_tools


def takes_calls_without_tools(model: BaseChatModel, has_a_tool: bool) -> bool:
    """Whether a request may hold calls and results as such, though it does not offer the tools.

    Bedrock asks for some tool, and the one that takes a typed reply will do. Ollama drops
    them without a word if the model's template, such as Gemma 3's, has no place for them.
    """
    return has_a_tool if kind_of(model) == BEDROCK else kind_of(model) not in (GIGACHAT, OLLAMA)


def takes_images_in_results(model: BaseChatModel) -> bool:
    """Chat Completions takes them only from the user, whatever the model's profile says."""
    if kind_of(model) == MISTRAL or (is_openai(model) and not uses_responses_api(model)):
        return False
    return (model.profile or {}).get("image_tool_message") is not False


def wants_alternation(model: BaseChatModel) -> bool:
    """These refuse a user's message straight after a tool's."""
    if kind_of(model) == BEDROCK:
        return getattr(model, "provider", "") in ("mistral", "meta")
    return kind_of(model) == MISTRAL


def takes_schema_beside_tools(model: BaseChatModel) -> bool:
    name = str(getattr(model, "model", "")).lower()
    return not any(old in name for old in ("gemini-1", "gemini-2"))


def may_force_a_call(model: Any) -> bool:
    """False if the profile or the client knows that `tool_choice="any"` is refused."""
    if (model.profile or {}).get("tool_choice") is False:
        return False
    if kind_of(model) == BEDROCK:
        return "any" in model.supports_tool_choice_values
    if kind_of(model) != CLAUDE:
        return True
    if (key := f"{model.model} {model.thinking}") not in _claude_is_forced:
        # The client knows more than its profiles, and shows it only by what it binds here.
        with warnings.catch_warnings(action="ignore"):
            probe = model.with_structured_output({"name": "any", "parameters": {"type": "object"}})
        _claude_is_forced[key] = "tool_choice" in probe.first.kwargs
    return _claude_is_forced[key]


def cap_at(model: BaseChatModel, tokens: int) -> dict[str, int]:
    """The field that makes it write at most so many tokens, unless it writes no more anyway."""
    field = next((name for name in CAPS if name in type(model).model_fields), None)
    own = getattr(model, field, None) if field else None
    most = own if own and own > 0 else (model.profile or {}).get("max_output_tokens") or 128_000
    return {field: tokens} if field and tokens < most else {}
