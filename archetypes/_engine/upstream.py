"""Every private name of LangChain and LangGraph that this package relies on.

Any release may change them, so `pyproject.toml` caps `langgraph`, and
`tests/engine/test_upstream.py` has a test for each. Run it first when you raise the cap.
"""

from collections.abc import Callable, Iterable, Mapping
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

from langchain_core.callbacks import BaseCallbackManager
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool
from langgraph._internal import _constants as names
from langgraph.graph.message import _messages_delta_reducer
from langgraph.pregel._messages import StreamMessagesHandler

# Graphs

merge_messages: Any = _messages_delta_reducer


def read_state(config: RunnableConfig, keys: Iterable[str]) -> dict[str, Any]:
    """Keys of the state that are not in the running node's input."""
    return config["configurable"][names.CONFIG_KEY_READ](list(keys))


def with_subgraph_number(config: RunnableConfig, number: int) -> RunnableConfig:
    """LangGraph numbers a node's subgraphs as they start, which in parallel is left to chance."""
    settings = config["configurable"]
    pad = replace(settings[names.CONFIG_KEY_SCRATCHPAD], subgraph_counter=lambda: number)
    return config | {"configurable": settings | {names.CONFIG_KEY_SCRATCHPAD: pad}}


def with_subgraph_stream(config: RunnableConfig, number: int, is_shown: bool) -> RunnableConfig:
    """Puts a node's subgraph into the `messages` stream as the node's own, or keeps it out."""
    manager = config.get("callbacks")
    if not isinstance(manager, BaseCallbackManager):
        return config
    task = tuple(config["configurable"]["checkpoint_ns"].split(names.NS_SEP))
    manager = manager.copy()
    for handler in [each for each in manager.handlers if isinstance(each, StreamMessagesHandler)]:
        if not (is_shown and handler.subgraphs):
            manager.remove_handler(handler)
        if is_shown and not handler.subgraphs and task[:-1] in ((), handler.parent_ns):
            wider = copy(handler)
            wider.parent_ns = (*task, str(number)) if number else task
            wider.stream = partial(_at_the_top, handler.stream)
            manager.add_handler(wider)
    return config | {"callbacks": manager}


def _at_the_top(stream: Callable[[Any], None], chunk: tuple[Any, ...]) -> None:
    stream(((), *chunk[1:]))


def is_event_stream(handler: Any) -> bool:
    """LangChain's, for `astream_events`. Were it renamed, only an answer's token would be lost."""
    return hasattr(handler, "send_stream")


# Checkpoints

DURABILITY = names.CONFIG_KEY_DURABILITY
NO_TASK = names.NULL_TASK_ID  # keeps the last `Command(resume=value)`, in the outermost graph


def checkpoints_of(config: RunnableConfig) -> Mapping[str, str]:
    """The current checkpoint of a node's graph and of each around it, by namespace."""
    return config["configurable"][names.CONFIG_KEY_CHECKPOINT_MAP]


def answers_by_id(config: RunnableConfig) -> Mapping[str, Any]:
    return config["configurable"].get(names.CONFIG_KEY_RESUME_MAP) or {}


def bare_answer(config: RunnableConfig, *, use_up: bool = False) -> Any:
    """What the node's next `interrupt` would be given, if the resume named no id."""
    return config["configurable"][names.CONFIG_KEY_SCRATCHPAD].get_null_resume(use_up)


def withhold_bare_answer(config: RunnableConfig) -> None:
    """From this node, and from the graphs that run inside it."""
    pad = config["configurable"][names.CONFIG_KEY_SCRATCHPAD]
    object.__setattr__(pad, "get_null_resume", lambda use_up=False: None)


# Tools


def has_async(tool: BaseTool) -> bool:
    """`_arun` needs no cap: it is the method that LangChain tells a tool's author to write."""
    if hasattr(tool, "coroutine"):
        return tool.coroutine is not None
    return type(tool)._arun is not BaseTool._arun
