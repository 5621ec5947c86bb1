"""What reflection's checks cost on support conversations, against ReAct.

python -m benchmarks.jobs.reflection FOLDER

It replays GPT-4o's recorded airline conversations from τ-bench (Yao et al., arXiv:2406.12045): the
user's messages, the actor's replies and the tools' results. The judges always agree, so this counts
calls and approximate tokens, and says nothing of what the judges would catch.

FOLDER is a clone of sierra-research/tau-bench, or holds just its `gpt-4o-airline.json` and the
tools' schemas, in OpenAI's form, as `tools.json`.
"""

import argparse
import ast
import json
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from langchain_core.messages import AIMessage, AnyMessage, BaseMessage, convert_to_messages
from langchain_core.messages.utils import count_tokens_approximately
from langchain_core.outputs import ChatResult
from langchain_core.tools import BaseTool, StructuredTool

from archetypes import registry
from archetypes.errors import InputError
from archetypes.models import ScriptedModel
from benchmarks.command_line import count, run_plainly

RECORDINGS = "gpt-4o-airline.json"
TOOLS = "tau_bench/envs/airline/tools"
READS = ("get_", "search_", "list_", "calculate", "think")
HANDOVER = "transfer_to_human_agents"  # it ends a conversation
AGREES = {"ok": True, "why": "It keeps to the policy, and the results bear it out."}

Spec = dict[str, Any]


class CountedModel(ScriptedModel):
    tokens: int = 0

    def _generate(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> ChatResult:
        result = super()._generate(messages, *args, **kwargs)
        exchanged = [*messages, result.generations[0].message]
        self.tokens += count_tokens_approximately(exchanged, tools=kwargs.get("tools"))
        return result


def read_recordings(folder: Path) -> list[list[Any]]:
    """Each conversation, up to the end of its last whole turn."""
    places = (folder / RECORDINGS, folder / "historical_trajectories" / RECORDINGS)
    if not (file := next(filter(Path.is_file, places), None)):
        raise InputError(f"{folder} has no {RECORDINGS}; give a clone of sierra-research/tau-bench")
    conversations = []
    for recording in json.loads(file.read_bytes()):
        messages = convert_to_messages(recording["traj"])
        while not ends_a_turn(messages[-1]):
            messages.pop()
        conversations.append(messages)
    return conversations


def ends_a_turn(message: BaseMessage) -> bool:
    return not message.tool_calls if isinstance(message, AIMessage) else message.name == HANDOVER


def read_tools(folder: Path) -> list[Spec]:
    """In a clone the schemas are literals, so none of the benchmark's code has to run."""
    if (listed := folder / "tools.json").is_file():
        return [tool["function"] for tool in json.loads(listed.read_bytes())]
    files = sorted((folder / TOOLS).glob("*.py"))
    nodes = (node for file in files for node in ast.walk(ast.parse(file.read_bytes())))
    infos: Any = (n for n in nodes if isinstance(n, ast.FunctionDef) and n.name == "get_info")
    return [ast.literal_eval(info.body[-1].value)["function"] for info in infos]


def as_tool(spec: Spec, result: Callable[..., str]) -> BaseTool:
    return StructuredTool(
        name=spec["name"],
        description=spec["description"],
        args_schema=spec["parameters"],
        func=result,
        return_direct=spec["name"] == HANDOVER,
        metadata={"effect": "read" if spec["name"].startswith(READS) else "write"},
    )


def replay(archetype: str, conversation: list[Any], specs: list[Spec]) -> Counter[str]:
    policy, *recorded = conversation
    places = [n for n, message in enumerate(recorded) if message.type == "ai"]
    entry = registry.get(archetype)
    models = {role: CountedModel(replies=[AGREES] * len(recorded)) for role in entry.roles}
    actor = models["actor"] = CountedModel(replies=[recorded[n] for n in places])

    def result(**_: Any) -> str:
        """No recorded reply has more than one call."""
        return str(recorded[places[len(actor.requests) - 1] + 1].text)

    tools = [as_tool(spec, result) for spec in specs]
    agent = entry.build(actor, tools, system_prompt=policy.text, roles=models)
    thread: list[AnyMessage] = []
    for said in (message for message in recorded if message.type == "human"):
        thread = agent.invoke({"messages": [*thread, said]})["messages"]
    return Counter(
        alike=int(transcript(thread) == transcript(recorded)),
        calls=sum(len(model.requests) for model in models.values()),
        tokens=sum(model.tokens for model in models.values()),
    )


def transcript(messages: list[Any]) -> list[Any]:
    return [
        (m.type, m.text, [(c["name"], c["args"]) for c in getattr(m, "tool_calls", ())])
        for m in messages
    ]


def measure(folder: Path, limit: int | None = None) -> dict[str, Counter[str]]:
    conversations, specs = read_recordings(folder)[:limit], read_tools(folder)
    if not specs:
        raise InputError(f"{folder} has no tools, in tools.json or {TOOLS}")
    return {
        name: sum((replay(name, each, specs) for each in conversations), Counter())
        + Counter(conversations=len(conversations))
        for name in ("react", "reflection")
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a clone of τ-bench, or its two files")
    parser.add_argument("--limit", type=count, help="only the first so many conversations")
    args = parser.parse_args()

    totals = measure(args.folder, args.limit)
    print("| Archetype | As recorded | Model calls | Against ReAct | Tokens | Against ReAct |")
    print("|---|---|---|---|---|---|")
    for name, total in totals.items():
        costs = (f"{total[k]:,} | {total[k] / totals['react'][k]:.2f}" for k in ("calls", "tokens"))
        print(f"| {name} | {total['alike']} of {total['conversations']} | {' | '.join(costs)} |")


if __name__ == "__main__":
    run_plainly("reflection", main)
