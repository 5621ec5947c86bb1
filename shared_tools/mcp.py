"""The tools of MCP servers, through LangChain's adapter, for both `invoke` and `ainvoke`."""

import asyncio
import atexit
import os
import re
import sys
import threading
import warnings
from collections import Counter
from collections.abc import Collection, Coroutine, Mapping
from concurrent.futures import Future
from contextlib import suppress
from itertools import chain, count
from pathlib import Path
from typing import Any, Self, TextIO, TypeVar

from langchain_core.tools import BaseTool, ToolException

from shared_tools._http import outcome_unknown
from shared_tools._unlogged import unlogged

try:
    from fastmcp import Client
    from fastmcp.client.transports import StdioTransport
    from mcp import MCPError
    from mcp.types import INVALID_PARAMS, INVALID_REQUEST, METHOD_NOT_FOUND, Tool, ToolAnnotations
except ImportError as error:
    raise ImportError(
        'MCP needs the "mcp" extra: run pip install ".[mcp]" in your clone of agent-archetypes'
    ) from error

from shared_tools._mcp_config import transports

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", message=".*langchain.mcp.* is in beta")
    from langchain.mcp import as_langchain_tool

__all__ = ["MCPServers"]

_START_SECONDS = 60
_REFUSED_UNRUN = (INVALID_PARAMS, INVALID_REQUEST, METHOD_NOT_FOUND)

_T = TypeVar("_T")


class MCPServers:
    """The servers of an `mcpServers` file or dict, connected until `close()` or the program's end.

    A connection belongs to one event loop, so all live on a loop of their own, in a thread.
    `timeout` is the most seconds that one call may take.
    """

    def __init__(
        self, config: str | os.PathLike[str] | Mapping[str, Any], *, timeout: float = 300
    ) -> None:
        self._clients = {
            name: Client(transport, timeout=timeout, init_timeout=_START_SECONDS)
            for name, transport in transports(config).items()
        }
        for client in self._clients.values():
            if isinstance(client.transport, StdioTransport):
                client.transport.log_file = _error_log()
        self._connecting: list[asyncio.Task[list[Tool]]] = []
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        atexit.register(self.close)
        try:
            self._tools = self._submit(self._connect_all()).result()
        except BaseException:
            self.close()
            raise

    def tools(self) -> list[BaseTool]:
        """Every server's tools, each marked with the effect that the server's hints give."""
        return list(self._tools)

    def close(self) -> None:
        """Disconnect, and end the processes that were started."""
        if self._loop.is_closed():
            return
        atexit.unregister(self.close)
        self._submit(self._disconnect_all()).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _submit(self, work: Coroutine[Any, Any, _T]) -> Future[_T]:
        if self._loop.is_closed():
            work.close()
            raise ToolException("The MCP servers were closed.")
        with unlogged():  # the task takes this context with it
            return asyncio.run_coroutine_threadsafe(work, self._loop)

    async def _connect_all(self) -> list[BaseTool]:
        self._connecting = [asyncio.create_task(self._connect(name)) for name in self._clients]
        listed = await asyncio.gather(*self._connecting)
        offered = [
            (server, tool)
            for server, tools in zip(self._clients, listed, strict=True)
            for tool in tools
        ]
        uses = Counter(tool.name for _, tool in offered)
        named: dict[str, BaseTool] = {}
        for server, tool in offered:
            name = _free_name(f"{server}_{tool.name}" if uses[tool.name] > 1 else tool.name, named)
            named[name] = await self._adapt(server, tool, name)
        return list(named.values())

    async def _connect(self, server: str) -> list[Tool]:
        try:
            await self._clients[server].__aenter__()
            return await self._clients[server].list_tools()
        except Exception as error:
            raise ValueError(f"cannot connect to MCP server {server!r}: {_reason(error)}") from None

    async def _disconnect_all(self) -> None:
        await _cancel(self._connecting)  # or closing would wait for a slow server's start
        closing = (client.close() for client in self._clients.values())
        await asyncio.gather(*closing, return_exceptions=True)
        await _cancel(asyncio.all_tasks() - {asyncio.current_task()})

    async def _adapt(self, server: str, offered: Tool, name: str) -> BaseTool:
        adapted: Any = await as_langchain_tool(offered, self._clients[server])
        effect = _effect(offered)

        async def call(arguments: dict[str, Any]) -> Any:
            try:
                return await adapted.coroutine(**arguments)
            except Exception as error:
                if effect != "read" and _may_have_run(error):
                    raise outcome_unknown(f"MCP server {server}", _reason(error)) from None
                if isinstance(error, ToolException):
                    raise error from None
                raise ToolException(f"MCP server {server} failed: {_reason(error)}.") from None

        async def call_async(**arguments: Any) -> Any:
            return await asyncio.wrap_future(self._submit(call(arguments)))

        return adapted.model_copy(
            update={
                "name": name,
                "func": lambda **arguments: self._submit(call(arguments)).result(),
                "coroutine": call_async,
                "metadata": {**(adapted.metadata or {}), "effect": effect},
                "handle_tool_error": False,
            }
        )


def _free_name(wanted: str, taken: Collection[str]) -> str:
    """As model providers take it. Two names that differ must still differ afterwards."""
    name = re.sub(r"[^A-Za-z0-9_-]", "_", wanted)[:64]
    numbered = (f"{name[:58]}_{number}" for number in count(2))
    return next(each for each in chain([name], numbered) if each not in taken)


def _error_log() -> TextIO | Path:
    """A server's stderr must be a real file, and in a notebook or a test ours may not be."""
    for stream in (sys.stderr, sys.__stderr__):
        with suppress(OSError, ValueError, AttributeError):
            if stream and stream.fileno() >= 0:
                return stream
    return Path(os.devnull)


async def _cancel(tasks: Collection[asyncio.Task[Any]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


def _effect(tool: Tool) -> str:
    """A hint that is left out has the protocol's default: not read-only, and destructive."""
    hints = tool.annotations or ToolAnnotations()
    if hints.read_only_hint:
        return "read"
    return "write" if hints.destructive_hint is False else "irreversible"


def _may_have_run(error: Exception) -> bool:
    """The adapter gives a failed exchange a cause, and an error that the tool reported none."""
    if isinstance(error, ToolException) and error.__cause__ is None:
        return False
    return not (isinstance(error.__cause__, MCPError) and error.__cause__.code in _REFUSED_UNRUN)


def _reason(error: BaseException) -> str:
    """The first cause, without any library's text that could hold a URL or a key."""
    if isinstance(error, BaseExceptionGroup):
        return _reason(error.exceptions[0])
    if isinstance(error, MCPError):
        return error.message
    if isinstance(error, FileNotFoundError | PermissionError):
        return f"{error.strerror}: {error.filename}"
    if status := getattr(getattr(error, "response", None), "status_code", None):
        return f"HTTP {status}"
    return _reason(error.__cause__) if error.__cause__ else type(error).__name__
