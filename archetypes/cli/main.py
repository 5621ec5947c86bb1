"""Parse the command line, run one command, and turn each way of failing into an exit status."""

import argparse
import gc
import io
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

from archetypes.cli import chat, compare, importing, report, run, select, ship, show, tools
from archetypes.cli import list as list_command
from archetypes.cli.terminal import fail
from archetypes.errors import InputError, ModelError

_CLEANUP_SECONDS = 2
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def main(argv: Sequence[str] | None = None) -> int:
    """Return 0 when done, 1 when the job failed, 2 for bad input, and 130 after Ctrl-C."""
    # The libraries load so many lasting objects that searching them for garbage slows the start.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # for module:attr; last, so that it hides no package
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a model may write in any script
    try:
        args = _parser().parse_args(argv)
        with _prompt_interrupt(getattr(args, "saves_on_interrupt", False)):
            status = args.func(args)
            sys.stdout.flush()
            return status
    except InputError as error:
        return fail(str(error), 2)
    except BrokenPipeError:
        # Python flushes stdout again as it exits, and would report the closed pipe there.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (ModelError, OSError) as error:
        return fail(str(error), 1)
    except KeyboardInterrupt:
        return fail("interrupted", 130)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="archetypes",
        description="Seven agent architectures: read about them, run one, or compare them.",
    )
    commands = parser.add_subparsers(title="commands", required=True)
    for command in (list_command, show, tools, run, chat, importing, compare, report, ship, select):
        command.add_parser(commands)
    return parser


@contextmanager
def _prompt_interrupt(saves_first: bool) -> Iterator[None]:
    """Bound the wait after Ctrl-C: a thread that is waiting for a reply cannot be interrupted.

    For a command that `saves_first`, the wait starts when it returns, or at a second Ctrl-C.
    """
    presses = 0

    def start_deadline() -> None:
        deadline = threading.Timer(_CLEANUP_SECONDS, _exit_now)
        deadline.daemon = True
        deadline.start()

    def interrupt(*_: object) -> None:
        nonlocal presses
        presses += 1
        if presses > 1 or not saves_first:
            start_deadline()
        raise KeyboardInterrupt

    previous = signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
        if presses and saves_first:
            start_deadline()


def _exit_now() -> None:
    if os.isatty(2):
        os.write(2, b"\x1b[?25h\n")  # a progress display may have hidden the cursor
    os._exit(130)
