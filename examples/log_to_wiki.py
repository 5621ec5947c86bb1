"""Finds the cause of a failure in a log too large for any prompt, and adds it to a wiki page.

python examples/log_to_wiki.py FOLDER

The log is searched, never read whole. If FOLDER has no `service.log`, a made-up `sample.log` is
written, and unless you give a question or an option, a recording stands in for the model.
"""

import argparse
from pathlib import Path
from typing import Any

from langgraph.graph.state import CompiledStateGraph

from archetypes import registry
from archetypes.models import recorded
from shared_tools.files import file_tools
from shared_tools.logs import log_search

RECORDING = Path(__file__).with_name("recordings") / "log_to_wiki.jsonl"
QUESTION = "Why did job 7731 fail? Find the cause, then add it to the wiki page incidents."
INSTRUCTIONS = (
    "Search the log first. An error may only point at another part: search for that part too. "
    "When you know the cause, add one line to the wiki, and then answer."
)


def investigator(archetype: str, model: Any, log: Path) -> CompiledStateGraph:
    wiki = [tool for tool in file_tools(log.parent) if tool.name == "append_to_wiki"]
    return registry.get(archetype).build(
        model, [log_search(log), *wiki], system_prompt=INSTRUCTIONS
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
    parser.add_argument("--model", help="by default, the recording or else the embedded model")
    args = parser.parse_args()

    args.folder.mkdir(parents=True, exist_ok=True)
    log, model = args.folder / "service.log", args.model or "local"
    if not log.exists():
        write_sample_log(log := args.folder / "sample.log")
        if (args.question, args.archetype, args.model) == (QUESTION, "react", None):
            print("Replaying model-written replies, one run. Give --model to ask a model of yours.")
            model = recorded(RECORDING, "openai:large", offline=True)
    agent = investigator(args.archetype, model, log)
    out = agent.invoke({"messages": [("user", args.question)]})
    for step in out["steps"]:
        if step["call"]:
            print(f"{step['call']['name']}({step['call']['args']})\n  {step['result']}")
    print(f"{out['status']}: {out['messages'][-1].text}")


if __name__ == "__main__":
    main()
