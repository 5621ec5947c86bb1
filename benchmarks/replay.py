"""The CPU that a comparison takes to replay, beside the same against a server that answers at once.

    python -m benchmarks.replay

Each is the real command in its own process, so the server's CPU is not counted. It exits 1 if the
replay takes more.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.command_line import count
from benchmarks.compare_scale import Server

COMMAND = (
    "-m archetypes compare tasks.csv --agents react --tools calculator --model openai:loopback "
    "--prices 1,4 --json"
)


def measure(folder: str, flags: str) -> tuple[float, dict[str, Any]]:
    """The CPU seconds and the summary."""
    before = os.times()
    command = [sys.executable, *f"{COMMAND} {flags}".split()]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    after = os.times()
    if done.returncode:
        sys.exit(done.stderr.splitlines()[-1])
    seconds = after.children_user - before.children_user
    return seconds + after.children_system - before.children_system, json.loads(done.stdout)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=count, default=1000)
    runs = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as folder:
        rows = [f"What is {number} modulo 10?,{number % 10}" for number in range(runs)]
        Path(folder, "tasks.csv").write_text("\n".join(["question,answer", *rows]))
        with Server(delay=0) as server:
            url = f"--base-url http://127.0.0.1:{server.server_port}/v1"
            found = {
                "Live": measure(folder, url),
                "Recording": measure(folder, f"{url} --recording calls.jsonl"),
            }
            server.shutdown()
        found["Replay"] = measure(folder, "--recording calls.jsonl --offline")
    live = found["Live"][0]
    print("| Runs | CPU seconds | Ratio |\n|---|---|---|")
    for name, (seconds, _) in found.items():
        print(f"| {name} | {seconds:.1f} | {seconds / live:.2f} |")
    figures = (summary["agents"]["react"] for _, summary in found.values())
    if len({(each["runs"], each["errors"], each["score"], each["cost"]) for each in figures}) > 1:
        sys.exit("the results differ")
    return int(found["Replay"][0] > live)


if __name__ == "__main__":
    sys.exit(main())
