"""`archetypes run NAME "question"`: one question, with the trace shown as it happens."""

from __future__ import annotations

import argparse
import os
import sys
from contextlib import ExitStack
from pathlib import Path

from archetypes import registry
from archetypes.cli import options
from archetypes.cli.agent import DEMO_WORLD, add_agent_flags, build_agent
from archetypes.cli.terminal import keeping_stdout_for_json, print_json, printable
from archetypes.errors import InputError


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser(
        "run",
        help="ask one archetype one question, and watch it work",
        description=f"Ask one archetype one question, and watch it work. {DEMO_WORLD}",
    )
    add_agent_flags(parser)
    parser.add_argument("question", metavar="QUESTION", help="what to ask, in quotes")
    parser.add_argument(
        "--out", metavar="FILE", help="save the report here, or the answer if there is no report"
    )
    options.add_json_flag(parser)
    parser.set_defaults(func=run)


def run(args: argparse.Namespace) -> int:
    registry.get(args.name)
    if not args.question.strip():
        raise InputError("the question is empty")
    out = None if args.out is None else _writable(args.out)

    import asyncio

    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.store.memory import InMemoryStore

    from archetypes.cli.conversation import Conversation
    from archetypes.cli.trace_view import TraceView, outcome_of

    view = TraceView(sys.stderr if args.json else sys.stdout)
    with keeping_stdout_for_json(args.json), ExitStack() as cleanup, asyncio.Runner() as runner:
        agent = build_agent(args, cleanup, InMemorySaver(), InMemoryStore())
        outcome = outcome_of(Conversation(agent, "run", view, runner).turn(args.question))
    try:
        if args.json:
            print_json({"agent": args.name, **outcome})
        else:
            view.show_outcome(outcome)
    finally:  # also if nobody reads the output any longer
        if out:
            _save(out, outcome["report"] or outcome["answer"])
    return 0


def _writable(name: str) -> Path:
    """Checked first, so that no run is paid for and then lost."""
    path = Path(name).expanduser()
    if path.suffix.lower() in (".pdf", ".docx", ".doc"):
        raise InputError(f"--out writes Markdown; name it {path.with_suffix('.md')}")
    try:
        if not name or name.endswith(("/", os.sep)) or path.is_dir():
            raise InputError(f"--out needs a file's name, not {name!r}")
        is_new = not os.path.lexists(path)
        path.open("a").close()
        if is_new:
            path.unlink()
    except OSError as error:
        raise InputError(f"--out: cannot write {name}: {error.strerror}") from None
    return path


def _save(path: Path, text: str) -> None:
    path.write_text(text.rstrip("\n") + "\n", encoding="utf-8", errors="replace")
    print(f"Saved to {printable(str(path))}", file=sys.stderr)
