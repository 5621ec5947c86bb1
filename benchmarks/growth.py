"""How a thread's storage and CPU grow with its turns, for ReAct alone and inside other agents.

    python -m benchmarks.growth [--turns 50] [--times 10]

Each turn has a tool call and an answer, from a scripted model, and is stored in SQLite. Every turn
reads the whole thread, so its CPU grows with the thread, as `create_agent`'s does.
"""

import argparse
import tempfile
import time
from pathlib import Path

from langgraph.checkpoint.sqlite import SqliteSaver

from benchmarks.command_line import count
from tests.support.long_threads import AGENTS, take_turns


def measure(name: str, marks: list[int]) -> list[tuple[float, float]]:
    """The megabytes and the CPU seconds so far, at each of these turns."""
    with tempfile.TemporaryDirectory() as folder:
        path, found = Path(folder, "threads.db"), []
        started = time.process_time()
        for first, last in zip([0, *marks], marks, strict=False):
            with SqliteSaver.from_conn_string(str(path)) as saver:
                take_turns(name, saver, last - first)
            found.append((path.stat().st_size / 1e6, time.process_time() - started))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--turns", type=count, default=50)
    parser.add_argument("--times", type=count, default=10)
    parser.add_argument("--agents", nargs="+", choices=list(AGENTS), default=list(AGENTS))
    args = parser.parse_args()

    few, many = args.turns, args.turns * args.times
    print(f"| Agent | {few} turns | {many} turns | Storage | CPU |\n" + "|---" * 5 + "|")
    for name in args.agents:
        (small, quick), (large, slow) = measure(name, [few, many])
        sizes = f"{small:.1f} MB, {quick:.1f} s | {large:.1f} MB, {slow:.1f} s"
        ratios = f"{large / small:.1f} times | {slow / quick:.1f} times"
        print(f"| {name} | {sizes} | {ratios} |", flush=True)


if __name__ == "__main__":
    main()
