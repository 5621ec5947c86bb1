"""`archetypes compare`: turn the flags into one call of `archetypes.compare.compare`."""

from __future__ import annotations

import argparse
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from archetypes.cli import options, selection_flags
from archetypes.cli.terminal import fail, keeping_stdout_for_json, print_json, printable

if TYPE_CHECKING:
    from archetypes.compare import Comparison

_INTERRUPTED = 130


def add_parser(subparsers: argparse._SubParsersAction[Any]) -> None:
    parser = subparsers.add_parser(
        "compare",
        help="run archetypes and baselines on the same tasks",
        description="Run archetypes, baselines and your own graphs on the same tasks, score them, "
        "and recommend one.",
    )
    add = parser.add_argument
    add(
        "tasks",
        nargs="?",
        metavar="TASKS",
        help="your questions as CSV, TSV, xlsx, JSON, JSONL or YAML, a log, a benchmark's file, "
        "or a YAML file that holds a whole comparison (default: the bundled suite)",
    )
    add(
        "--agents",
        type=options.comma_list,
        metavar="A,B",
        help="run only these: archetypes, baselines, or your graph as module:attr (default: all)",
    )
    amount = parser.add_mutually_exclusive_group()
    amount.add_argument(
        "--limit", type=int, metavar="N", help="run the first N tasks, or a sample of a log's turns"
    )
    amount.add_argument(
        "--all", action="store_true", help="run the whole suite, even on the embedded model"
    )
    add("--repeats", type=int, metavar="K", help="run each task K times (default: 1)")
    add("--system-prompt", metavar="TEXT", help="your instructions, for every contestant")
    add(
        "--out",
        metavar="DIR",
        help="save here, going on from what it holds (default: a new folder in ./comparisons)",
    )
    add("--concurrency", type=int, metavar="N", help="runs at a time (default: 1)")
    add("--budget", metavar="AMOUNT", help="stop at these US dollars, or at 500ktokens")
    add("--models", metavar="A,B", help="one contestant for each model; --role takes a list too")
    add(
        "--race",
        action="store_true",
        default=None,
        help="make only the runs that settle the choice",
    )
    add("--ray", metavar="ADDRESS", help="run on this Ray cluster; `local` starts one")
    add("--seed", type=int, metavar="N", help="of the suite, a sample and a race (default: 0)")
    options.add_json_flag(parser)
    options.add_model_flags(parser, with_roles=True)
    options.add_tool_flags(parser)

    add = parser.add_argument_group("record once, and replay for free").add_argument
    add("--recording", metavar="FILE", help="replay the model calls that it holds; record the rest")
    add("--offline", action="store_true", help="only replay: a new request is an error")

    add = parser.add_argument_group("conversations").add_argument
    add("--user-model", metavar="SPEC", help="plays each task's `user` (default: --model)")
    add("--user-base-url", metavar="URL", help="that model's server")
    add("--max-turns", type=int, metavar="N", help="messages that it may send (default: 30)")

    add = parser.add_argument_group("logs").add_argument
    add("--live-reads", action="store_true", help="let real tools read what the log lacks")
    add("--logged-model", metavar="NAME", help="the model to price the log's replies at")
    parser.set_defaults(live_reads=None)

    add = parser.add_argument_group("tools that write").add_argument
    add("--world", metavar="MODULE:ATTR", help="a factory that makes fresh tools for each run")
    add("--allow-writes", action="store_true", help="let every run repeat its writes for real")

    group = add_scoring_flags(parser, "for tasks that name none")
    group.add_argument("--judge", metavar="SPEC", help="the judge's model (default: --model)")
    group.add_argument("--judge-base-url", metavar="URL", help="the judge's server")
    selection_flags.add_select_flags(parser)
    # A flag that is left out must not override a YAML file.
    parser.set_defaults(model=None, all=None, allow_writes=None, offline=None)
    parser.set_defaults(func=run, saves_on_interrupt=True)


def add_scoring_flags(parser: argparse.ArgumentParser, scope: str) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("scores and prices")
    group.add_argument(
        "--scorer",
        metavar="NAME",
        help=f"{scope}: exact, f1, number, contains, regex, end_state, citations, tools, judge, "
        "judge:trace, or your function as module:attr",
    )
    group.add_argument(
        "--allow-scorer",
        dest="allow_scorers",
        action="append",
        metavar="MODULE:ATTR",
        help="a function that the task file's `scorer` column may name; repeat it for more",
    )
    group.add_argument(
        "--rank-by",
        metavar="MEASURE",
        help="score (the default), or pass^k: the share of tasks right in every repeat",
    )
    group.add_argument(
        "--current",
        metavar="NAME",
        help="the contestant in production, which is kept unless there is a reason to switch "
        "(default: your own graph, if there is just one)",
    )
    group.add_argument(
        "--margin", type=float, metavar="SCORE", help="a loss too small to pay for (default: 0.1)"
    )
    group.add_argument(
        "--prices",
        action="append",
        metavar="[MODEL=]IN,OUT",
        help="US dollars for a million input and output tokens; repeat it for more models",
    )
    add = parser.add_argument_group("a gate for CI, which an unfinished run fails").add_argument
    add("--fail-under", type=float, metavar="SCORE", help="exit 1 if a contestant is below this")
    add("--baseline", metavar="DIR", help="exit 1 if one is clearly worse than in this folder")
    add(
        "--allow-unwanted-writes",
        type=int,
        metavar="N",
        help="how many more than the baseline's a contestant may make (default: 0)",
    )
    add("--max-cost-rise", metavar="PERCENT", help="exit 1 if a run costs this much more, as 20%%")
    return group


def run(args: argparse.Namespace) -> int:
    from archetypes.compare import compare
    from archetypes.compare.api.job import Interrupted, Refused
    from archetypes.compare.common.settings import Settings

    settings: dict[str, Any] = {name: getattr(args, name, None) for name in Settings.model_fields}
    settings |= {"tools": args.tools or None, "read_only": args.read_only or None}
    settings["select"] = selection_flags.selection_from(args)
    with keeping_stdout_for_json(args.json), _ending_as_on_ctrl_c():
        try:
            comparison = compare(**settings)
        except Interrupted as interrupted:
            comparison, status = interrupted.comparison, _INTERRUPTED
            show(comparison)
        except Refused as refused:
            comparison, status = refused.comparison, fail(str(refused), 1)
        else:
            show(comparison)
            status = _exit_status(comparison) or gate_status(comparison)
    if args.json:
        print_json(comparison.summary)
    return status


@contextmanager
def _ending_as_on_ctrl_c() -> Iterator[None]:
    """A closed terminal and `kill` also get a report of what has finished. `nohup` still holds."""
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    numbers = [number for number in numbers if signal.getsignal(number) is signal.SIG_DFL]

    def interrupt(*_: object) -> None:
        for number in numbers:  # a terminal that closes sends two
            signal.signal(number, signal.SIG_IGN)
        signal.raise_signal(signal.SIGINT)

    for number in numbers:
        signal.signal(number, interrupt)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


def show(comparison: Comparison) -> None:
    from archetypes.compare.report.terminal import print_table

    print_table(comparison.summary)
    print(f"Report: {comparison.folder / 'report.html'}")
    for notice in comparison.summary["notices"]:
        print(printable(notice))


def gate_status(comparison: Comparison) -> int:
    if comparison.passed:
        return 0
    return fail(f"the gate failed: {' '.join(comparison.summary['gate']['failures'])[:2000]}", 1)


def _exit_status(comparison: Comparison) -> int:
    """1 if no run that needed a model, or else no run at all, came to anything."""
    contestants = comparison.summary["settings"]["contestants"]
    deciding = {name for name, each in contestants.items() if each["model"] or each["graph"]}
    cause = None
    for result in comparison.results():
        if result["agent"] in (deciding or contestants):
            if result["status"] != "error" and result.get("scored_with"):
                return 0
            cause = cause or result["reason" if result["status"] == "error" else "explanation"]
    if cause is None:
        return 0
    return fail(f"the comparison failed; the first error was {cause[:500]}", 1)
