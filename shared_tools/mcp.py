"""The tools of MCP servers, for both `invoke` and `ainvoke`."""

import asyncio
import atexit
import os
import re
import warnings
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Mapping
from concurrent.futures import Future, as_completed
from contextlib import ExitStack
from itertools import chain, count
from typing import Any, Self

from langchain_core.tools import BaseTool, ToolException
from pydantic import Field

from shared_tools._unlogged import unlogged

try:
    from anyio.from_thread import start_blocking_portal
    from mcp.types import Tool

    from shared_tools._mcp_config import transports
    from shared_tools._mcp_server import Server, effect_of
except ImportError as error:
    raise ImportError(
        'MCP needs the "mcp" extra: run pip install ".[mcp]" in your clone of agent-archetypes'
    ) from error

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", message=".*langchain.mcp.* is in beta")
    from langchain.mcp import as_langchain_tool


class MCPServers:
    """The servers of an `mcpServers` file or dict, connected until `close()` or the program's end.

    A connection belongs to one event loop, so all live on a loop of their own, in a thread.
    `timeout` is the most seconds that one call may take.
    """

    def __init__(
        self, config: str | os.PathLike[str] | Mapping[str, Any], *, timeout: float = 300
    ) -> None:
        self._servers = [
            Server(name, transport, timeout) for name, transport in transports(config).items()
        ]
        self._open = ExitStack()
        self._portal = self._open.enter_context(start_blocking_portal())
        self._open.callback(self._portal.call, self._portal.stop, True)  # cancels what is running
        self._open.callback(lambda: self._submit(self._disconnect_all).result())
        atexit.register(self.close)
        try:
            self._starts = [self._submit(server.start) for server in self._servers]
            listed = {start: start.result() for start in as_completed(self._starts)}  # fails early
            self._tools = self._adapt_all([listed[start] for start in self._starts])
        except BaseException:
            self.close()
            raise

    def tools(self) -> list[BaseTool]:
        """Every server's tools, each marked with the effect that the server's hints give."""
        return list(self._tools)

    def close(self) -> None:
        """Disconnect, and end the processes that were started."""
        atexit.unregister(self.close)
        self._open.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _submit(self, work: Callable[..., Awaitable[Any]], *arguments: Any) -> Future[Any]:
        try:
            with unlogged():  # the task takes this context with it
                return self._portal.start_task_soon(work, *arguments)
        except RuntimeError:
            raise ToolException("The MCP servers were closed.") from None

    def _adapt_all(self, listed: list[list[Tool]]) -> list[BaseTool]:
        uses = Counter(tool.name for tools in listed for tool in tools)
        named: dict[str, BaseTool] = {}
        for server, tools in zip(self._servers, listed, strict=True):
            for tool in tools:
                wanted = f"{server.name}_{tool.name}" if uses[tool.name] > 1 else tool.name
                name = _free_name(wanted, named)
                named[name] = self._adapt(server, tool, name)
        return list(named.values())

    async def _disconnect_all(self) -> None:
        for start in self._starts:
            start.cancel()  # or closing would wait for a slow server
        closing = (server.client.close() for server in self._servers)
        await asyncio.gather(*closing, return_exceptions=True)

    def _adapt(self, server: Server, offered: Tool, name: str) -> BaseTool:
        described = self._portal.call(as_langchain_tool, offered, server.client)
        return _Tool(
            name=name,
            description=described.description,
            args_schema=described.args_schema,
            metadata={**(described.metadata or {}), "effect": effect_of(offered)},
            send=lambda arguments: self._submit(server.call, offered, arguments),
        )


class _Tool(BaseTool):
    """Not a `StructuredTool`, which keeps arguments such as `config` and `self` for itself."""

    send: Callable[[dict[str, Any]], Future[Any]] = Field(exclude=True)

    def _run(self, /, **arguments: Any) -> Any:
        return self.send(arguments).result()

    async def _arun(self, /, **arguments: Any) -> Any:
        return await asyncio.wrap_future(self.send(arguments))


def _free_name(wanted: str, taken: Collection[str]) -> str:
    """As model providers take it. Two names that differ must still differ afterwards."""
    name = re.sub(r"[^A-Za-z0-9_-]", "_", wanted)[:64]
    numbered = (f"{name[:58]}_{number}" for number in count(2))
    return next(each for each in chain([name], numbered) if each not in taken)
