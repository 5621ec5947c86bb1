"""`find_tools`: how an agent asks for a tool that it was not shown.

The tool itself searches nothing. The middleware reads its calls from the thread and searches the
next request's tools, so it keeps no state, and never finds what other middleware has withheld.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, Any

from langchain_core.messages import BaseMessage
from langchain_core.tools import BaseTool, tool

from archetypes._types.json_text import json_objects


@tool
def find_tools(query: Annotated[str, "what the tool should do, in a few words"]) -> str:
    """Get more tools from a large catalog. Use it only if none of the other tools fits."""
    return "The closest matches are now among your tools."


find_tools.metadata = {"effect": "read"}


def is_search(candidate: BaseTool) -> bool:
    """A user's own tool may have the same name."""
    return candidate.name == find_tools.name and candidate.description == find_tools.description


def searches_called(messages: Sequence[BaseMessage]) -> list[str]:
    return searches_in(call for message in messages for call in getattr(message, "tool_calls", ()))


def searches_in(calls: Iterable[dict[str, Any]]) -> list[str]:
    return [query for call in calls for query in _query_of(call)]


def searches_planned(reply: Sequence[BaseMessage]) -> list[str]:
    """Those inside a typed decision, such as a plan, which may come as text or as a call."""
    decisions = [data for message in reply for data in json_objects(message.text)]
    decisions += [call["args"] for message in reply for call in getattr(message, "tool_calls", ())]
    return list(_queries_within(decisions))


def _queries_within(data: Any) -> Iterator[str]:
    if isinstance(data, dict):
        yield from _query_of(data)
        data = list(data.values())
    if isinstance(data, list):
        for item in data:
            yield from _queries_within(item)


def _query_of(call: dict[str, Any]) -> Iterator[str]:
    arguments = call.get("args", call.get("arguments"))
    if call.get("tool", call.get("name")) == find_tools.name and isinstance(arguments, dict):
        query = arguments.get("query")
        if isinstance(query, str) and query.strip():
            yield query
