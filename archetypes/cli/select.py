"""`archetypes select TOOLS QUERIES`: compare the ways of selecting tools, on your own catalog."""

from __future__ import annotations

import argparse
import random
from pathlib import Path
from typing import Any

from archetypes.cli import options, selection_flags
from archetypes.cli.terminal import keeping_stdout_for_json, print_json, printable
from archetypes.compare.common.wording import show
from archetypes.errors import InputError

_CONFUSIONS_SHOWN = 10


def add_parser(subparsers: argparse._SubParsersAction[Any]) -> None:
    parser = subparsers.add_parser(
        "select",
        help="compare ways of selecting tools, on your own catalog",
        description="Score each strategy on recall, tokens and time, and list the tools that get "
        "confused. The semantic strategy needs no chat model.",
    )
    parser.add_argument(
        "catalog",
        metavar="TOOLS",
        help="a JSON object of names and descriptions, an OpenAI tool list, or module:attr",
    )
    parser.add_argument(
        "queries", type=Path, metavar="QUERIES", help="a table (CSV, TSV, xlsx) of query and tool"
    )
    parser.add_argument(
        "--strategy",
        type=options.comma_list,
        action="extend",
        metavar="A,B",
        help=f"some of {', '.join(selection_flags.STRATEGIES)} (default: all)",
    )
    parser.add_argument("--limit", type=int, metavar="N", help="a fixed random sample of N queries")
    parser.add_argument(
        "--out",
        type=Path,
        metavar="FILE",
        help="save each result here, going on from what it holds",
    )
    options.add_json_flag(parser)
    selection_flags.add_strategy_flags(parser.add_argument_group("strategies"))
    options.add_model_flags(parser)
    parser.set_defaults(func=run)


def run(args: argparse.Namespace) -> int:
    names = list(dict.fromkeys(args.strategy or selection_flags.STRATEGIES))
    if unknown := [name for name in names if name not in selection_flags.STRATEGIES]:
        choices = ", ".join(selection_flags.STRATEGIES)
        raise InputError(f"unknown strategy {unknown[0]!r}; choose from {choices}")
    if args.limit is not None and args.limit < 1:
        raise InputError(f"--limit must be 1 or more, not {args.limit}")
    with keeping_stdout_for_json(args.json):
        scores = _score(args, names)
    if args.json:
        print_json(scores)
    else:
        _print_table(scores)
        _print_notes(scores)
    return 0


def _score(args: argparse.Namespace, names: list[Any]) -> dict[str, dict[str, Any]]:
    from archetypes.selection.evaluation import evaluate, tokens_to_list
    from archetypes.selection.files import read_catalog, read_queries
    from archetypes.selection.saved import Saved
    from archetypes.selection.strategy import Strategy

    k, catalog = selection_flags.top_k(args), read_catalog(args.catalog)
    queries = read_queries(args.queries, catalog)
    if args.limit:  # not the first rows, since a table is often sorted by tool
        random.Random(0).shuffle(queries)
        queries = queries[: args.limit]
    given = selection_flags.strategy_options(args, names)
    strategies = [Strategy(name, **given[name]) for name in names]
    for strategy in strategies:
        strategy.check_groups(catalog)
    saved = Saved(args.out)
    print(
        f"Tools: {len(catalog):,}, about {tokens_to_list(catalog):,} tokens to list. "
        f"Queries: {len(queries):,}.",
        flush=True,
    )
    model = options.model_from(args) if any(each.needs_model for each in strategies) else None
    return {each.name: evaluate(each, catalog, queries, k, model, saved) for each in strategies}


def _print_table(scores: dict[str, dict[str, Any]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    scored = {name: score for name, score in scores.items() if score["status"] == "scored"}
    recalls = {key for score in scored.values() for key in score if key.startswith("recall@")}
    columns = [(key, key, 3) for key in sorted(recalls, key=lambda key: (len(key), key))]
    columns += [
        ("tokens", "tokens\nto select", 0),
        ("shown_tokens", "tokens\nshown", 0),
        ("seconds", "seconds", 3),
    ]
    table = Table("strategy", box=box.SIMPLE_HEAD, pad_edge=False)
    for _, heading, _ in columns:
        table.add_column(heading, justify="right")
    for name, score in scored.items():
        cells = ("-" if score.get(key) is None else show(score[key], n) for key, _, n in columns)
        table.add_row(name, *cells)
    if scored:
        Console(width=120).print(table)


def _print_notes(scores: dict[str, dict[str, Any]]) -> None:
    for name, score in scores.items():
        if score["status"] != "scored":
            print(f"{name} is not scored: {score['reason']}")
            continue
        if score["unusable"]:
            print(f"{name}: queries missed for want of a usable reply: {score['unusable']}")
        if score["confused"]:
            print(f"Confused by {name} (times, the right tool -> the one put first, an example):")
        for pair in score["confused"][:_CONFUSIONS_SHOWN]:
            line = f'{pair["expected"]} -> {pair["selected"]}: "{pair["query"][:70]}"'
            print(f"{pair['count']:>5} ", *printable(line).split())
