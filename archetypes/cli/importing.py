"""`archetypes import`: write a log for `compare`, from a checkpointer or from traces."""

import argparse
from pathlib import Path
from typing import Any

from archetypes.cli.terminal import printable
from archetypes.errors import InputError
from archetypes.extras import require


def add_parser(subparsers: "argparse._SubParsersAction[Any]") -> None:
    parser = subparsers.add_parser(
        "import",
        help="make a log for compare from threads or traces",
        description="Write a log that compare reads. The source is only read.",
    )
    add = parser.add_argument
    add(
        "source",
        metavar="SOURCE",
        help="a LangGraph checkpointer (a SQLite file or a postgresql:// address), or JSON that "
        "holds OpenTelemetry's GenAI spans or LangSmith's runs",
    )
    add("--out", required=True, metavar="FILE", help="the log to write, such as traffic.jsonl")
    add("--system-prompt", metavar="TEXT", help="for conversations that have none, as in threads")
    add("--force", action="store_true", help="replace the file if it exists")
    parser.set_defaults(func=run)


def run(args: argparse.Namespace) -> int:
    require("compare", "importing a log")
    from archetypes.compare.logs.importing import import_log

    out, source = Path(args.out).expanduser(), Path(args.source).expanduser()
    if out.is_dir() or out.resolve() == source.resolve() or not out.parent.is_dir():
        raise InputError(f"cannot write the log to {out}; give another --out")
    if out.exists() and not args.force:
        raise InputError(f"{out} exists; give another --out, or replace it with --force")
    for line in import_log(args.source, out, args.system_prompt):
        print(printable(line))
    return 0
