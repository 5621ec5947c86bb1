"""The share of each archetype's input that Claude reads from its prompt cache.

    python -m benchmarks.caching [--turns 10]

The client and `AnthropicPromptCachingMiddleware` are real. The server is the tests' scripted one,
which keeps the documented rule: only a prefix that ends at a mark is stored, if it has 1,024
tokens, and each mark looks back 20 blocks for one. A token is counted as four characters.
"""

import argparse
from typing import Any, NamedTuple

from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware
from langchain_core.callbacks import BaseCallbackHandler
from langgraph.checkpoint.memory import InMemorySaver

from benchmarks.command_line import count
from tests.support.agents import FACT, REASONING, brain, build, make_tool, thread
from tests.support.vendors.anthropic import Anthropic

POLICY = " ".join(f"Rule {n}: say what you found, and where." for n in range(150))  # 1,500 tokens
RESULT = FACT + " It lies on a river." * 50  # 250 tokens


class Request(NamedTuple):
    role: str
    tokens: int
    read: int


class Recorder(BaseCallbackHandler):
    def __init__(self) -> None:
        self.requests: list[Request] = []
        self._roles: dict[Any, str] = {}

    def on_chat_model_start(self, serialized: Any, messages: Any, **run: Any) -> None:
        self._roles[run["run_id"]] = run["metadata"]["role"]

    def on_llm_end(self, response: Any, **run: Any) -> None:
        usage = response.generations[0][0].message.usage_metadata
        read = usage["input_token_details"]["cache_read"]
        self.requests.append(Request(self._roles[run["run_id"]], usage["input_tokens"], read))


def conversation(name: str, server: Anthropic, turns: int) -> list[Request]:
    """One thread under a long policy. Each turn looks one thing up, and answers."""
    server.cache.clear()
    options = {"middleware": [AnthropicPromptCachingMiddleware()], "checkpointer": InMemorySaver()}
    lookup, _ = make_tool(does=lambda topic: RESULT)
    agent = build(name, server.model(), [lookup], system_prompt=POLICY, **options)
    config = thread() | {"callbacks": [recorder := Recorder()]}
    for turn in range(turns):
        server.brain = brain(args={"topic": f"Zorn in year {turn}"})
        question = f"What was the capital of Zorn in year {turn}?"
        out = agent.invoke({"messages": [("user", question)]}, config)
        if out["status"] != "answered" or server.faults:
            raise RuntimeError(f"{name} gave no answer: {out['reason'] or server.faults}")
    return recorder.requests


def share(requests: list[Request]) -> str:
    return f"{sum(r.read for r in requests) / sum(r.tokens for r in requests):.0%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--turns", type=count, default=10)
    turns, server = parser.parse_args().turns, Anthropic()
    print("| Archetype | Requests | Input tokens | From the cache | By role |\n" + "|---" * 5 + "|")
    for name in REASONING:
        requests = conversation(name, server, turns)
        roles = dict.fromkeys(request.role for request in requests)
        by_role = ", ".join(f"{n} {share([r for r in requests if r.role == n])}" for n in roles)
        tokens = sum(request.tokens for request in requests)
        print(f"| {name} | {len(requests)} | {tokens:,} | {share(requests)} | {by_role} |")
    server.close()


if __name__ == "__main__":
    main()
