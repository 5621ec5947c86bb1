"""What differs among LangChain's chat clients."""

import sys
import warnings
from collections.abc import Mapping
from typing import Any

from langchain_core.language_models import BaseChatModel

# Clients differ in what they call the cap on a reply's length.
_CAP_FIELDS = ("max_tokens", "max_output_tokens", "num_predict")
CLAUDE, GEMINI, MISTRAL = "anthropic-chat", "chat-google-generative-ai", "mistralai-chat"
BEDROCK, OLLAMA, GIGACHAT = "amazon_bedrock_converse_chat", "chat-ollama", "giga-chat-model"
_claude_is_forced: dict[str, bool] = {}


def is_openai(model: BaseChatModel) -> bool:
    # If the module was never imported, the model cannot be one of its classes.
    module = sys.modules.get("langchain_openai.chat_models.base")
    return module is not None and isinstance(model, module.BaseChatOpenAI)


def is_other_server(model: BaseChatModel) -> bool:
    """Whether this is OpenAI's client, pointed at some other server."""
    address = getattr(model, "openai_api_base", None)
    return is_openai(model) and bool(address) and "api.openai.com" not in str(address)


def uses_responses_api(model: BaseChatModel) -> bool:
    return bool(getattr(model, "use_responses_api", False))


def calls_tools(model: BaseChatModel) -> bool:
    return (model.profile or {}).get("tool_calling") is not False


def takes_calls_without_tools(model: BaseChatModel, has_a_tool: bool) -> bool:
    """Whether a request may hold calls and results as such, though it does not offer the tools.

    Bedrock asks for some tool, and the one that takes a typed reply will do.
    """
    return has_a_tool if kind_of(model) == BEDROCK else kind_of(model) != GIGACHAT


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


def capped(model: BaseChatModel, tokens: int) -> BaseChatModel | None:
    """A copy that writes at most so many tokens. None if it would write no more anyway."""
    field = next((name for name in _CAP_FIELDS if name in type(model).model_fields), None)
    own = getattr(model, field, None) if field else None
    most = own if own and own > 0 else (model.profile or {}).get("max_output_tokens") or 128_000
    return model.model_copy(update={field: tokens}) if field and tokens < most else None


def kind_of(model: BaseChatModel) -> str:
    """Such as "chat-ollama". It tells clients apart without importing them."""
    return model._llm_type


def settings_of(model: BaseChatModel) -> Mapping[str, Any]:
    return model._identifying_params
