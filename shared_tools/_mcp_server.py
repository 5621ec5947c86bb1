"""The connection to one MCP server, which is made again when it is lost."""

import asyncio
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from fastmcp import Client
from fastmcp.client.transports import ClientTransport, StdioTransport
from langchain_core.tools import ToolException
from mcp import MCPError, types

from shared_tools._http import outcome_unknown
from shared_tools._mcp_result import content_of

START_SECONDS = 60
_PING_SECONDS = 3
# Not INVALID_REQUEST, which the client also gives for a reply that it cannot read.
_REFUSED_UNRUN = (types.INVALID_PARAMS, types.METHOD_NOT_FOUND)


class Server:
    def __init__(self, name: str, transport: ClientTransport, timeout: float) -> None:
        if isinstance(transport, StdioTransport):
            # It must be a real file, which `sys.stderr` in a notebook is not.
            transport.log_file = sys.__stderr__ or Path(os.devnull)
        self.name = name
        self.client = Client(transport, timeout=timeout, init_timeout=START_SECONDS)
        self._checking, self._calls = asyncio.Lock(), 0

    async def start(self) -> list[types.Tool]:
        try:
            await self.client.__aenter__()
            return await self.client.list_tools()
        except Exception as error:
            reason = _reason(error)
            raise ValueError(f"cannot connect to MCP server {self.name!r}: {reason}") from None

    async def call(self, tool: types.Tool, arguments: dict[str, Any]) -> str | list[dict[str, Any]]:
        await self._reconnect_if_lost()
        self._calls += 1
        try:
            result = await self.client.call_tool_mcp(tool.name, arguments)
        except Exception as error:
            was_refused = isinstance(error, MCPError) and error.code in _REFUSED_UNRUN
            if effect_of(tool) != "read" and not was_refused:
                raise outcome_unknown(f"MCP server {self.name}", _reason(error)) from None
            raise ToolException(f"MCP server {self.name} failed: {_reason(error)}.") from None
        finally:
            self._calls -= 1
        text, images = content_of(result)
        if result.is_error:
            raise ToolException(text or "The tool failed, and gave no reason.")
        return [{"type": "text", "text": text}] * bool(text) + images if images else text

    async def _reconnect_if_lost(self) -> None:
        """Asks first, since once a call has failed nobody can tell whether it arrived."""
        async with self._checking:
            if self._calls or await self._is_there():  # closing would cut those calls short
                return
            with suppress(Exception):  # it raises what ended the connection
                await self.client.close()
            self.client = self.client.new()
            try:
                await self.start()
            except ValueError as error:
                raise ToolException(f"Nothing was sent: {error}.") from None

    async def _is_there(self) -> bool:
        try:
            async with asyncio.timeout(_PING_SECONDS):
                await self.client.ping()
        except MCPError as error:  # over HTTP, a lost session or a gateway's refusal is one too
            if error.code in (types.METHOD_NOT_FOUND, types.REQUEST_TIMEOUT):
                return True
            is_local = isinstance(self.client.transport, StdioTransport)
            return is_local and error.code != types.CONNECTION_CLOSED
        except Exception as error:
            return isinstance(error, TimeoutError)  # it may be at work on a call that was given up
        return True


def effect_of(tool: types.Tool) -> str:
    """A hint that is left out has the protocol's default: not read-only, and destructive."""
    hints = tool.annotations or types.ToolAnnotations()
    if hints.read_only_hint:
        return "read"
    return "write" if hints.destructive_hint is False else "irreversible"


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
