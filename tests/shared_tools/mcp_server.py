"""A real MCP server on stdio, or on HTTP if it is given a listening socket."""

import os
import sys
import time
from pathlib import Path

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

server = MCPServer("notes", log_level="CRITICAL")
notes = []


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def read_notes() -> str:
    """Read every note."""
    return " ".join([os.environ.get("GREETING", ""), *notes])


@server.tool(name="notes.add", annotations=ToolAnnotations(destructive_hint=False))
def add(text: str) -> str:
    """Add a note."""
    if not text:
        raise ToolError("the note is empty")
    notes.append(text)
    return "added"


@server.tool(annotations=ToolAnnotations(destructive_hint=True))
def crash() -> str:
    """End without a reply."""
    os._exit(1)


@server.tool()
def process_id() -> str:
    """Tell the server's process id."""
    return str(os.getpid())


for word in ("купить", "убрать"):
    server.add_tool(lambda word=word: word, name=f"shop_{word}", description="Tell its own name.")

if sys.argv[1] in ("http", "sse"):
    import uvicorn

    app = server.sse_app() if sys.argv[1] == "sse" else server.streamable_http_app()
    uvicorn.run(app, fd=int(sys.argv[2]), log_level="critical")
else:
    Path(sys.argv[1]).write_text(str(os.getpid()))
    server.run()
    if os.environ.get("LINGER"):
        time.sleep(60)
