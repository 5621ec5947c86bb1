"""`archetypes chat NAME`: a conversation that is saved as it goes, and can be picked up later."""

from __future__ import annotations

import argparse
import signal
import sys
from contextlib import ExitStack, suppress
from secrets import token_hex
from typing import TYPE_CHECKING

from archetypes.cli.agent import DEMO_WORLD, add_agent_flags, build_agent, check_name
from archetypes.cli.out_file import OutFile
from archetypes.cli.terminal import printable
from archetypes.errors import InputError, ModelError

if TYPE_CHECKING:
    from archetypes.cli.conversation import Conversation
    from archetypes.cli.trace_view import TraceView

_RECAP_MESSAGES = 4


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser(
        "chat",
        help="talk to one agent, on a saved thread",
        description=f"Talk to one agent, on a thread that is saved as it goes. {DEMO_WORLD}",
    )
    add_agent_flags(parser)
    parser.set_defaults(func=run)


def run(args: argparse.Namespace) -> int:
    check_name(args.name)
    out = None if args.out is None else OutFile(args.out)

    import asyncio

    from archetypes.cli.conversation import Conversation
    from archetypes.cli.threads import open_threads
    from archetypes.cli.trace_view import TraceView

    thread, view = args.thread or token_hex(3), TraceView(sys.stdout)
    with asyncio.Runner() as runner, ExitStack() as cleanup:
        agent = build_agent(args, cleanup, view, *open_threads(args.db, runner, cleanup))
        conversation = Conversation(agent, thread, view, runner, view.show_token, yes=args.yes)
        print(
            f"Thread {printable(thread)}. Ctrl-D leaves; --thread goes on later.", file=sys.stderr
        )
        # From here Ctrl-C stops one turn, and not the program.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        _talk(conversation, view, out)
    return 0


def _talk(conversation: Conversation, view: TraceView, out: OutFile | None) -> None:
    stored = conversation.stored()
    said = [m for m in stored.values.get("messages", ()) if m.type != "tool" and m.text]
    for message in said[-_RECAP_MESSAGES:]:
        view.show_earlier("you" if message.type == "human" else "agent", message.text)
    if stored.next:
        print("Going on with the unfinished turn.", file=sys.stderr)
        _take_turn(conversation, view, out, None)
    if sys.stdin.isatty():
        with suppress(ImportError):
            import readline  # noqa: F401  (gives `input` its line editing)
    while True:
        try:
            line = input("> " if sys.stdin.isatty() else "").strip()
        except EOFError:
            return
        except KeyboardInterrupt:
            if not sys.stdin.isatty():
                raise
            print("\nLine dropped. Ctrl-D leaves.", file=sys.stderr)
            continue
        if line or conversation.stored().next:
            _take_turn(conversation, view, out, line or None)


def _take_turn(
    conversation: Conversation, view: TraceView, out: OutFile | None, message: str | None
) -> None:
    from archetypes.cli.trace_view import outcome_of

    try:
        is_later_turn = bool(conversation.stored().values)
        outcome = outcome_of(conversation.turn(message))
        view.show_reply(outcome)
        if out:
            out.save(outcome, is_later_turn)
    except KeyboardInterrupt:
        view.end_line()
        print("Interrupted. Press Enter to go on, or write a new message.", file=sys.stderr)
    except (ModelError, InputError) as error:
        if not sys.stdin.isatty():
            raise
        print(f"{printable(str(error))}\nPress Enter to try again.", file=sys.stderr)
