"""A tool's result as a role saw it, with the call that gave it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import ToolException

from archetypes.kit import Call, Run, Step, to_json
from archetypes.parts.evidence.figures import Figure, Figures, stated_in
from archetypes.parts.evidence.formulas import evaluate
from archetypes.parts.evidence.sources import Source, sources_in


@dataclass
class Result:
    call: Call
    text: str
    has_image: bool = False

    @cached_property
    def sources(self) -> list[Source]:
        name = call_text(self.call)
        return sources_in(self.text, name) or [Source(name, self.text)]

    @property
    def inputs(self) -> list[Figure]:
        """The call's figures, if the result adds at most one to them, and so may be computed."""
        given = "\n".join(map(_as_text, self.call["args"].values()))
        is_document = self.sources[0].id != call_text(self.call)
        if is_document or len(Figures(given).lacking(stated_in(self.text))) > 1:
            return []
        return stated_in(given)

    @property
    def formula(self) -> str | None:
        """The argument whose value the result gives, as a calculator's does."""
        for given in map(_as_text, self.call["args"].values() if self.inputs else ()):
            with suppress(ToolException):
                worked = evaluate(given, Figures(""))
                if len(stated_in(given)) > 1 and any(map(worked.gives, stated_in(self.text))):
                    return given
        return None


def call_text(call: Call) -> str:
    return f"{call['name']}({to_json(call['args'])})"


def calls_made(run: Run) -> dict[str, Step]:
    """This turn's, by id. A result that `update_state` gave is there until the next batch."""
    return {step["call"]["id"]: step for step in [*run.steps, *run.results] if step["call"]}


def results_seen(run: Run, left_out: Sequence[str] = ()) -> list[Result]:
    """As the last request held them, latest first. A call that never ran gave nothing."""
    steps, seen = calls_made(run), []
    asked = {c["id"]: c for m in run.messages if isinstance(m, AIMessage) for c in m.tool_calls}
    for message in reversed(run.messages):
        if not isinstance(message, ToolMessage) or (call_id := message.tool_call_id) in left_out:
            continue
        step = steps.get(call_id)
        ran = step["problem"] in (None, "failed") if step else message.status != "error"
        if ran and (made := step["call"] if step else asked.get(call_id)):
            call = Call(id=call_id, name=made["name"], args=made["args"])
            text = run.as_shown(step or message)
            has_image = any(block["type"] in ("image", "file") for block in message.content_blocks)
            seen.append(Result(call, text, has_image))
    return seen


def said_by_user(run: Run) -> list[str]:
    return [message.text for message in run.messages if message.type == "human"]


def _as_text(argument: object) -> str:
    return argument if isinstance(argument, str) else to_json(argument)
