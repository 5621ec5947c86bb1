"""Tell the writes that took effect from those that only returned."""

import re
from collections.abc import Sequence
from typing import Any

from langchain_core.tools import BaseTool

from archetypes.kit.tools import effect_of, is_marked

_ERROR = re.compile(
    r"""\W*(?:\w*error|failed|failure|ошибка|не удалось)\b(?!["']?: ?(?:null|none|false|""))""",
    re.IGNORECASE,
)


def mark_changes(
    steps: Sequence[dict[str, Any]], tools: Sequence[BaseTool], before: Any, after: Any
) -> None:
    """Sets `changed` to False on each step of a write that changed nothing.

    The end state decides. A result that reads as an error counts only where it cannot: with no
    end state, among several writes, or for an unmarked tool, which may only read.
    """
    writers = {tool.name: tool for tool in tools if effect_of(tool) != "read"}
    writes = [s for s in steps if s["call"] and s["ok"] and s["call"]["name"] in writers]
    said_error = [bool(_ERROR.match((step["result"] or "")[:200])) for step in writes]
    if before != after and all(said_error):
        return
    is_same = after is not None and before == after
    for step, is_error in zip(writes, said_error, strict=True):
        if is_error or (is_same and is_marked(writers[step["call"]["name"]])):
            step["changed"] = False
