"""Print a run for a person to read: each step as it happens, then how it ended."""

import json
import sys
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any, TextIO

from rich.console import Console
from rich.status import Status
from rich.text import Text

from archetypes.cli.terminal import printable
from archetypes.kit import Step, Usage

_RESULT_LINES, _RESULT_CHARS = 6, 600
_OUTCOME = ("status", "reason", "report", "citations", "chain", "usage", "steps")
_INDENT = "    "
_NODE_STYLES = {"model": "bold cyan", "tool": "bold yellow", "note": "bold magenta"}


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # rich would exit with status 1


class TraceView:
    def __init__(self, stream: TextIO) -> None:
        self._console = _Console(file=stream, soft_wrap=True)
        self._spinner: Status | None = None
        self._streamed = ""  # the answer's tokens so far
        self._is_mid_line = False
        self._calls: dict[str, tuple[str, int]] = {}  # by id: as it is shown, and how deep
        self._parent: str | None = None  # of the last step

    def working(self) -> AbstractContextManager[object]:
        """Show a spinner, since one reply from a CPU can take a minute."""
        live = self._console.is_terminal and sys.stderr.isatty()
        self._spinner = self._console.status("working") if live else None
        return self._spinner or nullcontext()

    def show_token(self, token: str) -> None:
        if self._spinner:
            self._spinner.stop()  # it would redraw the line that the answer is on
        self._streamed = self._streamed + token if self._is_mid_line else token
        self._is_mid_line = True
        self._console.print(Text(printable(token)), end="")

    def make_room(self) -> None:
        """For a question in the middle of a turn."""
        if self._spinner:
            self._spinner.stop()
        self.end_line()

    def end_line(self) -> None:
        if self._is_mid_line:
            self._console.print()
        self._is_mid_line = False

    def show_earlier(self, speaker: str, text: str) -> None:
        self._field(speaker, _shortened(text), "dim")

    def show_reply(self, outcome: dict[str, Any]) -> None:
        """The end of a turn in a chat, without an answer that has streamed already."""
        self.end_line()
        is_shown = outcome["answer"].strip() == self._streamed.strip()
        self._streamed = ""
        self.show_outcome(outcome | {"answer": None} if is_shown else outcome)

    def expect(self, calls: Iterable[Mapping[str, Any]], depth: int) -> None:
        """A call's own step comes at its end, after those of an agent that runs inside it."""
        for call in calls:
            self._calls.setdefault(call["id"], (_written(call), depth))

    def show_step(self, step: Step) -> None:
        self.end_line()
        indent = ""
        if parent := step.get("parent"):
            heading, depth = self._calls.get(parent, (parent, 0))
            if parent != self._parent:
                self._console.print(Text(f"{_INDENT * depth}inside {printable(heading)}", "dim"))
            indent = _INDENT * (depth + 1)
        self._parent = parent
        costs = [f"{step['seconds']:.1f} s"] if step["seconds"] >= 0.05 else []
        costs += [f"{step['tokens']:,} tokens"] if step["tokens"] else []
        self._console.print(
            Text.assemble(
                (indent, "dim"),
                (printable(step["node"]), _NODE_STYLES[step["kind"]]),
                (f" ({printable(role)})" if (role := step.get("role")) else "", "cyan"),
                (f"  {', '.join(costs)}".rstrip(), "dim"),
            )
        )
        field = partial(self._field, indent=indent)
        if step["thought"]:
            field("note" if step["kind"] == "note" else "thought", step["thought"])
        if step["plan"]:
            field("plan", "\n".join(f"- {item}" for item in step["plan"]))
        if call := step["call"]:
            field("call", _written(call))
        if step["result"] or not (step["ok"] or step["kind"] == "note"):
            label, style = ("result", "") if step["ok"] else (step["problem"] or "failed", "red")
            field(label, _shortened(step["result"] or ""), style)

    def show_outcome(self, outcome: dict[str, Any]) -> None:
        if outcome["report"]:
            self._section("Report", outcome["report"])
        if outcome["answer"] is not None:
            self._section("Answer", outcome["answer"])
        status = outcome["status"] or "done"
        ending = f"{status}: {outcome['reason']}" if outcome["reason"] else status
        spent = f" ({_spent(outcome['usage'])})" if outcome["usage"] else ""
        style = "yellow" if outcome["reason"] else "green"
        self._console.print(Text.assemble("\n", (printable(ending), style), (spent, "dim")))

    def _field(self, label: str, text: str, style: str = "", indent: str = "") -> None:
        margin = f"{indent}  {label:<8} "
        body = printable(text).strip().replace("\n", "\n" + " " * len(margin))
        self._console.print(Text.assemble((margin, "dim"), (body, style)))

    def _section(self, title: str, text: str) -> None:
        self._console.print(Text.assemble("\n", (title, "bold"), "\n", printable(text)))


def outcome_of(state: dict[str, Any]) -> dict[str, Any]:
    return {
        "answer": str(state["messages"][-1].text),
        **{key: state.get(key) for key in _OUTCOME},
    }


def _written(call: Mapping[str, Any]) -> str:
    args = (f"{key}={_literal(value)}" for key, value in call["args"].items())
    return f"{call['name']}({', '.join(args)})"


def _literal(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _shortened(text: str) -> str:
    shown = "".join(text[:_RESULT_CHARS].splitlines(keepends=True)[:_RESULT_LINES])
    hidden = len(text) - len(shown)
    return f"{shown.rstrip()} ... ({hidden:,} more characters)" if hidden else text


def _spent(usage: Usage) -> str:
    calls = f"model calls: {usage['model_calls']}, tool calls: {usage['tool_calls']}"
    if usage["input_tokens"] is None or usage["output_tokens"] is None:
        return calls
    return f"{calls}, tokens: {usage['input_tokens']:,} in, {usage['output_tokens']:,} out"
