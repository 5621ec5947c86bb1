"""What a comparison adds to the engine's meter: each call's bill, and where each step belongs."""

import threading
from collections.abc import Callable
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.outputs import LLMResult

from archetypes.compare.common.results import ModelCall
from archetypes.compare.contestants.billing import billed
from archetypes.kit import Call, Limits, Stop, Usage
from archetypes.metering.budget import Budget, Kind
from archetypes.metering.meter import Meter
from archetypes.models import NotRecorded

# In the metadata of the calls that one member of a hybrid makes.
MEMBER = "archetypes_member"


class Tally(BaseCallbackHandler):
    """The model calls of a run that ended or failed.

    Args:
        before_call: May refuse a model call, by raising `Stop`.
        after_call: Gets each call that has ended, and gives it as it is to be kept.
    """

    run_inline = raise_error = True

    def __init__(
        self,
        before_call: Callable[[], None] = lambda: None,
        after_call: Callable[[ModelCall], ModelCall] = lambda call: call,
    ) -> None:
        self._before_call, self._after_call = before_call, after_call
        self.calls: list[ModelCall] = []
        self.were_errors_replayed: set[bool] = set()
        self._asking: dict[UUID, tuple[dict[str, Any], Any]] = {}
        self._failed: list[tuple[Any, BaseException]] = []
        self._lock = threading.Lock()

    @property
    def errors(self) -> list[BaseException]:
        """Of the requests that did not succeed on a later try."""
        return [error for _, error in self._failed]

    def on_chat_model_start(self, serialized: Any, messages: Any, **run: Any) -> None:
        self.on_llm_start(serialized, messages, **run)

    def on_llm_start(self, serialized: Any, prompts: Any, **run: Any) -> None:
        self._before_call()
        self._asking[run["run_id"]] = run.get("metadata") or {}, prompts

    def on_llm_end(self, response: LLMResult, **run: Any) -> None:
        metadata, prompts = self._asking.pop(run["run_id"], ({}, None))
        message = getattr(response.generations[0][0], "message", None)
        usage = getattr(message, "usage_metadata", None) or {}
        call = billed(metadata.get("ls_model_name") or "", usage)
        if isinstance(role := metadata.get("role"), str):
            call["role"] = role
        about = getattr(message, "response_metadata", {})
        if "recorded_as" in about:
            call |= {"recorded_as": about["recorded_as"], "replayed": "replayed" in about}
        if "logged" in about:
            call |= {"logged": about["logged"], "model": about["model_name"]}
        if MEMBER in metadata:
            call["member"] = metadata[MEMBER]
        call = self._after_call(call)
        call.pop("member", None)
        with self._lock:
            self.calls.append(call)
            self._failed = [failure for failure in self._failed if failure[0] != prompts]

    def on_llm_error(self, error: BaseException, **run: Any) -> None:
        prompts = self._asking.pop(run["run_id"], ({}, None))[1]
        with self._lock:
            self.were_errors_replayed.add(getattr(error, "replayed", False))
            # No later reply makes up for a miss.
            self._failed.append((None if isinstance(error, NotRecorded) else prompts, error))


class Tracer(Meter):
    """The meter of one turn. It `enforces` the limits unless the agent keeps them itself.

    Attributes:
        path: The nodes that ran.
        reached: Why it refused a call. The graph may have caught that refusal and gone on.
    """

    def __init__(self, limits: Limits, *, enforces: bool = True) -> None:
        super().__init__(Budget(limits))
        self.path: list[str] = []
        self.reached: str | None = None
        self._enforces = enforces
        self._graph: UUID | None = None
        self._inside_call: dict[UUID | None, str | None] = {}
        self._places: dict[UUID, dict[str, Any]] = {}

    def check(self, kind: Kind) -> None:
        try:
            if self._enforces:
                super().check(kind)
        except Stop as stop:
            self.reached = str(stop)
            raise

    @property
    def usage(self) -> Usage:
        """Of the calls that were answered."""
        answered = sum(step["kind"] == "model" and step["ok"] for step in self.steps)
        return self.budget.usage | {"model_calls": answered}

    def on_chain_start(self, serialized: Any, inputs: Any, **run: Any) -> None:
        self._inside_call[run["run_id"]] = self._inside_call.get(run.get("parent_run_id"))
        if self._graph is None:
            self._graph = run["run_id"]
        elif run.get("parent_run_id") == self._graph and run.get("name") not in (None, "__start__"):
            self.path.append(run["name"])

    def _begin(self, kind: Kind, call: Call | None, run: dict[str, Any]) -> None:
        super()._begin(kind, call, run)
        role = None if call else (run.get("metadata") or {}).get("role")
        parent = self._inside_call.get(run.get("parent_run_id"))
        self._places[run["run_id"]] = {"role": role, "parent": parent}
        self._inside_call[run["run_id"]] = call["id"] if call else parent

    def _end(self, run: dict[str, Any], **fields: Any) -> None:
        with self.budget.lock:
            super()._end(run, **fields)
            self.steps[-1].update(self._places.pop(run["run_id"]))  # type: ignore[typeddict-item]
