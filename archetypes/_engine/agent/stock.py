"""What LangChain's `create_agent` would do, found by building one. Its model is never called."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware
from langchain_core.language_models import ParrotFakeChatModel
from langchain_core.messages import BaseMessage, get_notification_metadata
from langchain_core.tools import Tool


@cache
def stream_transformers() -> tuple[Any, ...]:
    return tuple(create_agent(ParrotFakeChatModel()).stream_transformers)


@cache
def trace_policy() -> Any:
    """That of each node but its tools'. It follows `configure_trace_policy`, even a later one."""
    return create_agent(ParrotFakeChatModel()).builder.nodes["model"].trace_policy


def may_jump(node: str, middleware: Sequence[AgentMiddleware[Any, Any, Any]]) -> bool:
    """Whether it would follow a `jump_to` from a hook, named as in "Guard.before_model"."""
    tools = [Tool("any", str, "Gives a jump to the tools somewhere to go.")]
    agent = create_agent(ParrotFakeChatModel(), tools, middleware=middleware)
    return node in agent.builder.branches


def is_summary(message: BaseMessage) -> bool:
    """Whether `SummarizationMiddleware` put it in the place of earlier messages."""
    notice = get_notification_metadata(message)
    return notice is not None and notice["source"] == "summarization"
