"""`ToolSelection` beside LangChain's `LLMToolSelectorMiddleware`, each inside `create_agent`.

    python -m benchmarks.selection FOLDER --out selection.jsonl [--limit N] [--concurrency N]

FOLDER holds ToolE's plugin_des.json and all_clean_data.csv. A query is a hit if its tool is among
those that the agent's model would be shown. That model is never called.
"""

import argparse
import random
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import LLMToolSelectorMiddleware, ModelRequest, wrap_model_call
from langchain.agents.middleware.tool_selection import DEFAULT_SYSTEM_PROMPT
from langchain_core.callbacks import UsageMetadataCallbackHandler
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import BaseTool, StructuredTool
from openai import LengthFinishReasonError

from archetypes.cli import options
from archetypes.compare.analysis.statistics import interval
from archetypes.compare.running.runner import run_all
from archetypes.selection import ToolSelection
from archetypes.selection.asking import choosing, reply_shape
from archetypes.selection.cache import key_for
from archetypes.selection.files import Labelled, read_catalog, read_queries
from archetypes.selection.saved import Saved
from benchmarks.command_line import count, run_plainly

K = 5


def selectors(catalog: dict[str, str]) -> dict[str, Callable[[], Any]]:
    ours, theirs = partial(ToolSelection, k=K, search=False), LLMToolSelectorMiddleware
    # It describes the tools only in its reply's schema, which llama.cpp enforces but does not show.
    # So `langchain_listed` gets the list and the instruction that `standard` has.
    listed = f"{DEFAULT_SYSTEM_PROMPT}\n\n{choosing('tools', catalog, K)}\n{reply_shape('tools')}"
    return {
        "semantic": partial(ours, "semantic"),
        "standard": partial(ours, "standard"),
        "hierarchical": partial(ours, "hierarchical"),
        "langchain": partial(theirs, max_tools=K),
        "langchain_listed": partial(theirs, max_tools=K, system_prompt=listed),
    }


@wrap_model_call
def name_the_tools(request: ModelRequest[Any], handler: Any) -> AIMessage:
    return AIMessage("", shown=[tool.name for tool in request.tools if isinstance(tool, BaseTool)])


def attempt(agent: Any, query: Labelled) -> tuple[Labelled, dict[str, Any]]:
    """`shown` is None where the selector raised on the model's reply, which ends an agent's run."""
    usage, shown = UsageMetadataCallbackHandler(), None
    try:
        out = agent.invoke({"messages": [query.query]}, {"callbacks": [usage]})
        shown = out["messages"][-1].shown
    except LengthFinishReasonError as error:  # a list that never ends
        spent = error.completion.usage
        return query, {"shown": None, "tokens": spent.total_tokens if spent else 0}
    except ValueError as error:  # such a list, cut off in the middle of a name
        if "selected invalid tools" not in str(error):
            raise
    tokens = sum(each["total_tokens"] for each in usage.usage_metadata.values())
    return query, {"shown": shown, "tokens": tokens}


def measure(
    name: str,
    catalog: dict[str, str],
    queries: Sequence[Labelled],
    model: BaseChatModel,
    args: argparse.Namespace,
) -> str:
    tools = [
        StructuredTool.from_function(lambda: "", name=n, description=d) for n, d in catalog.items()
    ]
    selector, saved = selectors(catalog)[name](), Saved(args.out)
    agent = create_agent(model, tools, middleware=[selector, name_the_tools])
    key = partial(key_for, name, args.model, key_for(catalog))
    if left := [query for query in queries if not saved.get(key(query))]:
        attempt(agent, Labelled("Hello.", ""))  # indexing is no part of a query's cost
    for query, result in run_all(left, partial(attempt, agent), args.concurrency):
        saved.add(key(query), {"selector": name, **result})
    results = [saved.get(key(query)) or {} for query in queries]
    shown = [result["shown"] or [] for result in results]
    failed = sum(result["shown"] is None for result in results)
    # When selection fails, every tool is shown, which is no hit.
    hits = [float(q.tool in s and len(s) <= K) for q, s in zip(queries, shown, strict=True)]
    low, high = interval(hits)
    tokens = fmean(result["tokens"] for result in results)
    return (
        f"| {name} | {fmean(hits):.2f} ({low:.2f}–{high:.2f}) "
        f"| {fmean(map(len, shown)):.1f} | {tokens:,.0f} | {failed} |"
    )


def main(argv: list[str] | None = None) -> None:
    names = list(selectors({}))
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--out", type=Path, required=True, help="goes on from what it holds")
    parser.add_argument("--limit", type=count, metavar="N", help="a fixed random sample of queries")
    parser.add_argument("--concurrency", type=count, default=1, metavar="N", help="at a time")
    parser.add_argument("--selectors", nargs="+", choices=names, default=names)
    options.add_model_flags(parser)
    args = parser.parse_args(argv)

    catalog = read_catalog(str(args.folder / "plugin_des.json"))
    queries = read_queries(args.folder / "all_clean_data.csv", catalog)
    random.Random(0).shuffle(queries)
    model = options.model_from(args)
    print("| Selector | Right tool shown | Tools shown | Tokens to select | Raised |")
    print("|---|---|---|---|---|")
    for name in args.selectors:
        print(measure(name, catalog, queries[: args.limit], model, args), flush=True)


if __name__ == "__main__":
    run_plainly("selection", main)
