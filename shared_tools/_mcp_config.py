"""Read an `mcpServers` file. Its values may be secrets, so no error quotes one."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fastmcp.client.transports import ClientTransport
from fastmcp.mcp_config import RemoteMCPServer, StdioMCPServer
from pydantic import ValidationError

from shared_tools._settings import checked_url
from shared_tools._text import decode

_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")


def transports(config: str | os.PathLike[str] | Mapping[str, Any]) -> dict[str, ClientTransport]:
    """The way to reach each server that is not disabled, by the server's name."""
    data = config if isinstance(config, Mapping) else _read(Path(config))
    servers = data.get("mcpServers") if isinstance(data, Mapping) else None
    if not isinstance(servers, Mapping):
        raise ValueError('an MCP configuration looks like {"mcpServers": {"NAME": {...}}}')
    found = {}
    for name, server in servers.items():
        try:
            if not (isinstance(server, Mapping) and server.get("disabled")):
                found[name] = _transport(_expanded(server))
        except ValidationError as invalid:
            error = invalid.errors()[0]
            raise ValueError(f"MCP server {name!r}: {error['loc'][0]}: {error['msg']}") from None
        except ValueError as error:
            raise ValueError(f"MCP server {name!r}: {error}") from None
    if not found:
        raise ValueError("the MCP configuration has no server that is enabled")
    return found


def _read(file: Path) -> Any:
    try:
        return json.loads(decode(file.read_bytes(), file))
    except OSError as error:
        raise ValueError(f"cannot read {file}: {error.strerror}") from None
    except json.JSONDecodeError as error:
        raise ValueError(f"{file} is not JSON: {error}") from None


def _transport(server: Any) -> ClientTransport:
    if isinstance(server, dict) and "command" in server:
        local = StdioMCPServer.model_validate(server | {"keep_alive": False})
        local.env = {
            name: value if isinstance(value, str) else json.dumps(value)
            for name, value in local.env.items()
        }
        return local.to_transport()
    if isinstance(server, dict) and "url" in server:
        checked_url(str(server["url"]), "url")
        return RemoteMCPServer.model_validate(server).to_transport()
    raise ValueError('it needs a "command" or a "url"')


def _expanded(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _expanded(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_expanded(item) for item in value]
    return _VARIABLE.sub(_value_of, value) if isinstance(value, str) else value


def _value_of(variable: re.Match[str]) -> str:
    name, default = variable.groups()
    value = os.environ.get(name) or default
    if value is None:
        raise ValueError(f"{name} is not set")
    return value
