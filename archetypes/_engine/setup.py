"""The arguments that every archetype's `build` takes, and what they become."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from langchain.agents.middleware import AgentMiddleware
from langchain.agents.structured_output import ResponseFormat
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import SystemMessage
from langchain_core.tools import BaseTool
from langgraph.cache.base import BaseCache
from langgraph.channels import BaseChannel
from langgraph.store.base import BaseStore
from langgraph.types import Checkpointer
from typing_extensions import TypedDict

from archetypes._engine.tool.runner import ToolRunner
from archetypes.errors import InputError
from archetypes.kit.limits import Limits
from archetypes.models import resolve
from archetypes.models.servers import Servers

Model = str | BaseChatModel
Tools = Sequence[BaseTool | Callable[..., Any] | dict[str, Any]] | None


class Options(TypedDict, total=False):
    """The keyword arguments of `create_agent`, with `limits` and `approve_writes`."""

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
    limits: Limits
    approve_writes: bool


@dataclass(frozen=True)
class Setup:
    """What one compiled agent shares among all its threads."""

    model: BaseChatModel | None
    tool_runner: ToolRunner
    offered_tools: list[BaseTool | dict[str, Any]]
    system_message: SystemMessage | None
    middleware: Sequence[AgentMiddleware[Any, Any, Any]]
    response_format: ResponseFormat[Any] | None
    name: str | None
    limits: Limits
    channels: Mapping[str, BaseChannel]
    inputs: frozenset[str]
    servers: Servers = field(default_factory=Servers)

    @property
    def tools(self) -> dict[str, BaseTool]:
        return self.tool_runner.tools_by_name


def chat_model(model: Model) -> BaseChatModel:
    if model is None:
        raise InputError("this archetype needs a model; only the reflex runs without one")
    return resolve(model) if isinstance(model, str) else model


def at_least(minimum: int, **options: int) -> None:
    for name, value in options.items():
        if not isinstance(value, int) or value < minimum:
            raise InputError(f"{name} must be a whole number, {minimum} or more, not {value!r}")
