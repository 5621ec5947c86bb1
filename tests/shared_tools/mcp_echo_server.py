"""An MCP server of the 2025 protocol, with no SDK, so that it can send any result."""

import json
import sys

NAMES = ["config", "self", "callbacks", "run_manager", "runtime", "state", "args", "kwargs", "func"]
TOOLS = [
    {"name": name, "inputSchema": {"type": "object", "properties": {key: {} for key in keys}}}
    for name, keys in {"send": ["result"], "echo": NAMES}.items()
]


def answer(method, params):
    if method == "initialize":
        about = {"name": "echo", "version": "1"}
        return {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}
    if method == "tools/call" and params["name"] == "echo":
        return {"content": [], "structuredContent": params["arguments"]}
    if method == "tools/call":
        return params["arguments"]["result"]
    return {"tools/list": {"tools": TOOLS}, "ping": {}}.get(method)


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            result = answer(request["method"], request.get("params"))
            unknown = {"error": {"code": -32601, "message": "Method not found"}}
            reply = unknown if result is None else {"result": result}
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
