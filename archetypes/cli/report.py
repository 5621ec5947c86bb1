"""`archetypes report`: score a stored comparison again and rewrite its report."""

import argparse
from typing import Any

from archetypes.cli import compare, options
from archetypes.cli.terminal import keeping_stdout_for_json, print_json

_SETTINGS = (
    *("tasks", "scorer", "allow_scorers", "prices"),
    *("rank_by", "current", "margin"),
    *("fail_under", "baseline", "allow_unwanted_writes", "max_cost_rise"),
)


def add_parser(subparsers: "argparse._SubParsersAction[Any]") -> None:
    parser = subparsers.add_parser(
        "report",
        help="score a comparison again and rebuild its report",
        description="Score a stored comparison again and rebuild its report, with no model call.",
    )
    parser.add_argument("folder", metavar="DIR", help="the folder that compare saved in")
    parser.add_argument("--tasks", metavar="FILE", help="the same questions with corrected answers")
    parser.add_argument(
        "--save-turns", metavar="FILE", help="save a log's turns that differ as a new task file"
    )
    options.add_json_flag(parser)
    compare.add_scoring_flags(parser, "for every task, or with --tasks for those that name none")
    parser.set_defaults(func=run)


def run(args: argparse.Namespace) -> int:
    from archetypes.compare import rebuild

    with keeping_stdout_for_json(args.json):
        comparison = rebuild(args.folder, **{name: getattr(args, name) for name in _SETTINGS})
        compare.show(comparison)
        if args.save_turns:
            print(f"Turns saved in {args.save_turns}: {comparison.save_turns(args.save_turns):,}")
    if args.json:
        print_json(comparison.summary)
    return compare.gate_status(comparison)
