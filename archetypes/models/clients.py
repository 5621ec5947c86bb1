"""What differs among LangChain's chat clients."""

import sys

from langchain_core.language_models import BaseChatModel

from archetypes._engine.upstream import kind_of

# Clients differ in what they call the cap on a reply's length.
_CAP_FIELDS = ("max_tokens", "max_output_tokens", "num_predict")


def is_openai(model: BaseChatModel) -> bool:
    # If the module was never imported, the model cannot be one of its classes.
    module = sys.modules.get("langchain_openai.chat_models.base")
    return module is not None and isinstance(model, module.BaseChatOpenAI)


def is_other_server(model: BaseChatModel) -> bool:
    """Whether this is OpenAI's client, pointed at some other server."""
    address = getattr(model, "openai_api_base", None)
    return is_openai(model) and bool(address) and "api.openai.com" not in str(address)


def calls_tools(model: BaseChatModel) -> bool:
    return (model.profile or {}).get("tool_calling") is not False


def takes_calls_without_tools(model: BaseChatModel) -> bool:
    """Whether a request may hold calls and results as such, though it does not offer the tools."""
    return kind_of(model) != "giga-chat-model"


def capped(model: BaseChatModel, tokens: int) -> BaseChatModel | None:
    """A copy that writes at most so many tokens. None if it would write no more anyway."""
    field = next((name for name in _CAP_FIELDS if name in type(model).model_fields), None)
    own = getattr(model, field, None) if field else None
    most = own if own and own > 0 else (model.profile or {}).get("max_output_tokens") or 128_000
    return model.model_copy(update={field: tokens}) if field and tokens < most else None
