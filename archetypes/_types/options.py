"""The arguments that every archetype's `build` takes."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from langchain.agents.middleware import AgentMiddleware
from langchain.agents.structured_output import ResponseFormat
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import SystemMessage
from langchain_core.tools import BaseTool
from langgraph.cache.base import BaseCache
from langgraph.pregel import Pregel
from langgraph.store.base import BaseStore
from langgraph.types import Checkpointer
from typing_extensions import TypedDict

from archetypes._types.limits import Limits
from archetypes._types.roles import Role
from archetypes.errors import InputError

Model = str | BaseChatModel
Tools = Sequence[BaseTool | Callable[..., Any] | dict[str, Any] | Pregel[Any, Any, Any, Any]] | None


class Options(TypedDict, total=False):
    """The keyword arguments of `create_agent`, and four more."""

    system_prompt: str | SystemMessage | None
    middleware: Sequence[AgentMiddleware[Any, Any, Any]]
    response_format: ResponseFormat[Any] | type | dict[str, Any] | None
    state_schema: type | None
    context_schema: type | None
    checkpointer: Checkpointer
    store: BaseStore | None
    interrupt_before: list[str] | None
    interrupt_after: list[str] | None
    debug: bool
    name: str | None
    cache: BaseCache[Any] | None
    transformers: Sequence[Any] | None
    limits: Limits
    approve_writes: bool
    roles: Mapping[str, Role | Model] | None
    small_model: bool | None


def at_least(minimum: int, **options: int) -> None:
    """Raises `InputError` for an option that is not a whole number, `minimum` or more."""
    for name, value in options.items():
        if not isinstance(value, int) or value < minimum:
            raise InputError(f"{name} must be a whole number, {minimum} or more, not {value!r}")
