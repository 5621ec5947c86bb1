"""`archetypes run NAME "question"`: one question, with the trace shown as it happens."""

from __future__ import annotations

import argparse
import sys
from contextlib import ExitStack

from archetypes.cli import options
from archetypes.cli.agent import DEMO_WORLD, add_agent_flags, build_agent, check_name
from archetypes.cli.out_file import OutFile
from archetypes.cli.terminal import keeping_stdout_for_json, print_json
from archetypes.errors import InputError


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser(
        "run",
        help="ask one agent one question, and watch it work",
        description=f"Ask one agent one question, and watch it work. {DEMO_WORLD}",
    )
    add_agent_flags(parser)
    parser.add_argument("question", metavar="QUESTION", help="what to ask, in quotes")
    options.add_json_flag(parser)
    parser.set_defaults(func=run)


def run(args: argparse.Namespace) -> int:
    check_name(args.name)
    if not args.question.strip():
        raise InputError("the question is empty")
    if args.thread == "" or (args.db is not None and not args.thread):
        raise InputError("a run is saved only under a thread's name; give --thread ID")
    out = None if args.out is None else OutFile(args.out)

    import asyncio

    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.store.memory import InMemoryStore

    from archetypes.cli.conversation import Conversation
    from archetypes.cli.trace_view import TraceView, outcome_of

    view = TraceView(sys.stderr if args.json else sys.stdout)
    with keeping_stdout_for_json(args.json), asyncio.Runner() as runner, ExitStack() as cleanup:
        if args.thread:
            from archetypes.cli.threads import open_threads

            agent = build_agent(args, cleanup, view, *open_threads(args.db, runner, cleanup))
        else:
            agent = build_agent(args, cleanup, view, InMemorySaver(), InMemoryStore())
        conversation = Conversation(agent, args.thread or "run", view, runner, yes=args.yes)
        is_later_turn = bool(conversation.stored().values)
        outcome = outcome_of(conversation.turn(args.question))
    try:
        if args.json:
            print_json({"agent": args.name, **outcome})
        else:
            view.show_outcome(outcome)
    finally:  # also if nobody reads the output any longer
        if out:
            out.save(outcome, is_later_turn)
    return 0
