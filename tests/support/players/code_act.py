"""Its actor replies as ReAct's does, with the call written as code."""

PLAYS = {}


def offers_code(request):
    listed = "- run_python(" in str(request["messages"][:1])
    return listed or "run_python" in str(request.get("tools"))


def as_code(action):
    code = f"await {action['tool']}(**{action['args']!r})"
    return {"tool": "run_python", "args": {"code": code}}
