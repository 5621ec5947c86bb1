"""A tool that misbehaves on its first call. Its result always shows what happened."""

from collections.abc import Mapping
from itertools import count
from typing import Any, NamedTuple

from langchain_core.tools import BaseTool, ToolException


class Mishap(NamedTuple):
    """The call fails with `error` and changes nothing, or else runs with `wrong_args`."""

    tool: str
    error: str = ""
    wrong_args: Mapping[str, Any] = {}

    def befall(self, tool: BaseTool) -> BaseTool:
        calls = count()

        def run(**args: Any) -> Any:
            if next(calls):
                return tool.invoke(args)
            if self.error:
                raise ToolException(self.error)
            return tool.invoke({**args, **self.wrong_args})

        # The task is to try again, and no archetype does so with a call that is irreversible.
        marks = {**(tool.metadata or {}), **({"effect": "write"} if self.error else {})}
        return tool.model_copy(update={"func": run, "metadata": marks})
