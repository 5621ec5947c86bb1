"""Finds the cause of a failure in a log too large for any prompt, and adds it to a wiki page.

python examples/log_to_wiki.py FOLDER

The log is searched, never read whole. If FOLDER has no `service.log`, a made-up one is written.
"""

import argparse
import re
from pathlib import Path
from typing import Any

from langchain.agents.middleware import wrap_tool_call
from langchain_core.messages import ToolMessage
from langgraph.graph.state import CompiledStateGraph

from archetypes import registry
from shared_tools.files import file_tools
from shared_tools.logs import log_search

QUESTION = "Why did job 7731 fail? Find the cause, then add it to the wiki page incidents."
INSTRUCTIONS = (
    "Search the log first. An error may only point at another part: search for that part too. "
    "When you know the cause, add one line to the wiki, and then answer."
)
PART = re.compile(r"\b[a-z][a-z-]*\d+\b")  # how this log names a host or a disk


@wrap_tool_call
def follow_the_trail(request: Any, handler: Any) -> Any:
    """A model tends to stop at the symptom, so a line waits until the parts in it are checked."""
    call, thread = request.tool_call, request.state["messages"]
    if call["name"] == "append_to_wiki":
        made = [each for message in thread if message.type == "ai" for each in message.tool_calls]
        searched = {each["args"].get("query", "").strip() for each in made}
        if parts := sorted(set(PART.findall(str(call["args"].get("line")))) - searched):
            why = f"Not written: the fault may lie deeper. Search the log for just {parts[0]!r}."
            return ToolMessage(why, tool_call_id=call["id"], name=call["name"], status="error")
    return handler(request)


def investigator(archetype: str, model: Any, folder: Path) -> CompiledStateGraph:
    wiki = [tool for tool in file_tools(folder) if tool.name == "append_to_wiki"]
    tools = [log_search(folder / "service.log"), *wiki]
    return registry.get(archetype).build(
        model, tools, system_prompt=INSTRUCTIONS, middleware=[follow_the_trail]
    )


def write_sample_log(path: Path, lines: int = 300_000) -> None:
    planted = {
        lines // 3: "ERROR storage node7 went read-only: its disk is full",
        lines // 2: "ERROR job 7731 failed: cannot write to node7",
    }
    with path.open("w", encoding="utf-8") as log:
        for number in range(lines):
            log.write(planted.get(number, f"INFO request r{number} served") + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("question", nargs="?", default=QUESTION)
    parser.add_argument("--archetype", default="react", choices=registry.names()[1:])
    parser.add_argument("--model", default="local")
    args = parser.parse_args()

    args.folder.mkdir(parents=True, exist_ok=True)
    if not (args.folder / "service.log").exists():
        write_sample_log(args.folder / "service.log")
    agent = investigator(args.archetype, args.model, args.folder)
    out = agent.invoke({"messages": [("user", args.question)]})
    for step in out["steps"]:
        if step["call"]:
            print(f"{step['call']['name']}({step['call']['args']})\n  {step['result']}")
    print(f"{out['status']}: {out['messages'][-1].text}")


if __name__ == "__main__":
    main()
