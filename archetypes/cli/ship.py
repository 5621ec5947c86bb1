"""`archetypes ship`: write the contestant that a comparison recommends as a Python module."""

import argparse
from pathlib import Path
from typing import Any

from archetypes.cli.terminal import printable


def add_parser(subparsers: "argparse._SubParsersAction[Any]") -> None:
    parser = subparsers.add_parser(
        "ship",
        help="write a comparison's winner as a Python module",
        description="Write a module whose `agent` is a contestant, built as it was measured.",
    )
    add = parser.add_argument
    add("folder", metavar="DIR", help="the folder that compare saved in")
    add("--out", metavar="FILE", default="agent.py", help="the module (default: agent.py)")
    add(
        "--agent",
        metavar="NAME",
        help="a contestant, or router or cascade for an estimate (default: the recommended one)",
    )
    add("--force", action="store_true", help="replace files that exist")
    parser.set_defaults(func=run)


def run(args: argparse.Namespace) -> int:
    from archetypes.compare import ship

    module = ship(args.folder, args.out, agent=args.agent, force=args.force)
    written = [args.out, *(str(Path(args.out).with_name(name)) for name in module.files)]
    lines = [module.about, f"Wrote {' and '.join(written)}."]
    print(printable("\n".join([*lines, *(f"Fill in {each}." for each in module.to_fill_in)])))
    return 0
