"""How `archetypes compare` scales, against a model server on loopback.

    python benchmarks/compare_scale.py throughput   # 500 ms a call, --concurrency 32
    python benchmarks/compare_scale.py growth       # 1,000 runs, then 10,000

Each runs the real command in its own process, and exits 1 if it misses its target. It needs Linux
or macOS, which report a process's peak memory.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

from archetypes.cli.options import comma_list

MIN_SHARE_OF_IDEAL = 0.9
MAX_GROWTH_OF_TIME_A_RUN = 1.25
MAX_GROWTH_OF_MEMORY = 1.25
REPLY = json.dumps(
    {
        "id": "r",
        "object": "chat.completion",
        "model": "loopback",
        "choices": [
            {"index": 0, "message": {"role": "assistant", "content": "7"}, "finish_reason": "stop"}
        ],
        "usage": {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110},
    }
).encode()


class Server(ThreadingHTTPServer):
    daemon_threads = True
    request_queue_size = 512

    def __init__(self, delay: float) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.delay = delay
        self.arrivals: list[float] = []
        threading.Thread(target=self.serve_forever, daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        self.server.arrivals.append(time.monotonic())
        time.sleep(self.server.delay)
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(REPLY)))
        self.end_headers()
        self.wfile.write(REPLY)

    def log_message(self, *args: object) -> None:
        pass


class Measured(NamedTuple):
    calls: int
    seconds: float  # of the whole command
    calling_seconds: float  # from the first request to the last reply
    cpu_seconds: float
    peak_mb: float
    report_mb: float


def measure(runs: int, delay: float, args: argparse.Namespace) -> Measured:
    with Server(delay) as server, tempfile.TemporaryDirectory() as folder:
        tasks = runs // len(args.agents)
        rows = [f"What is {number} modulo 10?,{number % 10}" for number in range(tasks)]
        Path(folder, "tasks.csv").write_text("\n".join(["question,answer", *rows]))
        agents = ",".join(args.agents)
        command = (
            f"-m archetypes compare tasks.csv --out out --agents {agents} --tools calculator "
            f"--model openai:loopback --base-url http://127.0.0.1:{server.server_port}/v1 "
            f"--prices 1,4 --concurrency {args.concurrency}"
        )
        started = time.monotonic()
        process = subprocess.Popen(
            [sys.executable, *command.split()], cwd=folder, stdout=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.monotonic() - started, status
        server.shutdown()
        if status:
            sys.exit("the comparison failed")
        summary = json.loads(Path(folder, "out/summary.json").read_text())
        if not summary["complete"] or any(each["errors"] for each in summary["agents"].values()):
            sys.exit("some runs failed")
        return Measured(
            calls=len(server.arrivals),
            seconds=seconds,
            calling_seconds=server.arrivals[-1] + delay - server.arrivals[0],
            cpu_seconds=usage.ru_utime + usage.ru_stime,
            peak_mb=usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3),
            report_mb=Path(folder, "out/report.html").stat().st_size / 1e6,
        )


def throughput(args: argparse.Namespace) -> bool:
    delay = 0.5
    got = measure(args.runs or 3200, delay, args)
    ideal = got.calls * delay / args.concurrency
    print(f"{got.calls:,} calls of {delay} s, {args.concurrency} at a time: ideally {ideal:.1f} s")
    for name, seconds in [("first call to last", got.calling_seconds), ("command", got.seconds)]:
        print(f"{name}: {seconds:.1f} s, {ideal / seconds:.0%} of the ideal throughput")
    print(f"CPU: {got.cpu_seconds:.1f} s")
    # Start-up and the report take a fixed few seconds, whatever the concurrency.
    return ideal / got.calling_seconds >= MIN_SHARE_OF_IDEAL


def growth(args: argparse.Namespace) -> bool:
    most = args.runs or 10_000
    print("| Runs | Seconds | CPU seconds | Peak memory, MB | Report, MB |\n|---|---|---|---|---|")
    sizes = []
    for runs in (most // 10, most):
        sizes.append(got := measure(runs, 0, args))
        figures = (got.seconds, got.cpu_seconds, got.peak_mb, got.report_mb)
        print(f"| {runs:,} |", *(f"{figure:.1f} |" for figure in figures), flush=True)
    small, large = sizes
    # Start-up is left out, as it would flatter the larger comparison.
    time_a_run = large.calling_seconds / small.calling_seconds / 10
    memory = large.peak_mb / small.peak_mb
    print(f"Ten times the runs: {time_a_run:.2f} times the time a run, {memory:.2f} the memory")
    in_step = max(time_a_run, large.seconds / small.seconds / 10) <= MAX_GROWTH_OF_TIME_A_RUN
    return in_step and memory <= MAX_GROWTH_OF_MEMORY


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["throughput", "growth"])
    parser.add_argument("--runs", type=int, help="default: 3,200, or for growth 10,000")
    parser.add_argument("--agents", type=comma_list, default="react,create_agent")
    parser.add_argument("--concurrency", type=int, default=32)
    args = parser.parse_args()
    met = throughput(args) if args.what == "throughput" else growth(args)
    print("The target is met." if met else "The target is missed.")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
