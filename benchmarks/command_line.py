"""What the long benchmarks share: flags that are checked before any run, and plain errors."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

from archetypes.errors import InputError, ModelError


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be 1 or more, not {text}")
    return int(text)


def file_to_write(text: str) -> Path:
    """These files are written last, which is hours too late to learn of a wrong path."""
    path = Path(text)
    if path.is_dir():
        raise argparse.ArgumentTypeError(f"{path} is a folder, not a file")
    if not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"there is no folder {path.parent}")
    return path


def run_plainly(name: str, main: Callable[[], None]) -> None:
    try:
        main()
    except (InputError, ModelError, OSError) as error:
        sys.exit(f"{name}: {error}")
    except KeyboardInterrupt:
        print(f"{name}: interrupted", file=sys.stderr)
        sys.exit(130)
