"""The catalog: each archetype's name and card. An archetype is imported only to build or draw it.

Another package adds one by pointing an entry point in the group `agent_archetypes` at an `Entry`.
"""

from __future__ import annotations

import logging
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, Any

from archetypes.errors import InputError
from archetypes.extras import is_installed
from archetypes.loading import load_object, one_line

if TYPE_CHECKING:
    from langgraph.graph.state import CompiledStateGraph

    from archetypes.kit import Role

__all__ = ["Entry", "get", "names"]

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Entry:
    """One archetype's card.

    Attributes:
        name: What `get` and the command line call it.
        builder: Its `build(model, tools, **options)` function, as `module:attr`.
        summary: The idea, in a sentence.
        strengths: What it does well.
        weaknesses: What it costs or cannot do.
        best_for: The jobs to choose it for.
        extra: The extra of this package that it needs, if any.
    """

    name: str
    builder: str
    summary: str
    strengths: tuple[str, ...] = ()
    weaknesses: tuple[str, ...] = ()
    best_for: tuple[str, ...] = ()
    extra: str | None = None

    def build(self, model: Any, tools: Any = None, **options: Any) -> CompiledStateGraph:
        """Build the agent. The arguments are those of the archetype's own `build`."""
        return load_object(self.builder)(model, tools, **options)

    def mermaid(self) -> str:
        """Draw the compiled graph, with no real model, key or network."""
        return self._sample().get_graph().draw_mermaid()

    @property
    def roles(self) -> dict[str, Role]:
        """The kinds of model call that it makes, each with its prompt and reply type."""
        setup = getattr(self._sample().builder, "setup", None)
        return dict(setup.roles) if setup else {}

    def _sample(self) -> CompiledStateGraph:
        from archetypes.models import ScriptedModel

        return self.build(ScriptedModel(), [])


_BUNDLED = (
    Entry(
        "reflex",
        "archetypes.reflex:build",
        summary="Matches the request against ordered rules and runs one tool, with no model call.",
        strengths=("answers in milliseconds",),
        weaknesses=("no multi-step reasoning",),
        best_for=("keyword routing", "simple lookup"),
    ),
    Entry(
        "react",
        "archetypes.react:build",
        summary="Thinks, calls tools, reads the results, and repeats until it can answer.",
        strengths=("adapts as it goes",),
        weaknesses=("latency and cost",),
        best_for=("exploration", "troubleshooting"),
    ),
    Entry(
        "planner_executor",
        "archetypes.planner_executor:build",
        summary="A large model plans once, and a small one judges each item.",
        strengths=("most tokens go to a cheap model", "a plan that a person can review"),
        weaknesses=("an unexpected result forces a new plan", "a model call for each judgement"),
        best_for=("a judgement on each of many items", "calls that can be listed at the start"),
    ),
    Entry(
        "self_ask",
        "archetypes.self_ask:build",
        summary="Answers through follow-up questions, and returns its chain of facts.",
        strengths=("a quote or a formula for each fact", "later turns build on the facts"),
        weaknesses=("more tokens than ReAct when results are short",),
        best_for=("answers that must be audited",),
    ),
    Entry(
        "reflection",
        "archetypes.reflection:build",
        summary="Checks each write before it runs and after, and undoes one that went wrong.",
        strengths=("holds back a write that breaks the policy", "tells the user of a wrong write"),
        weaknesses=("two more model calls a write", "a judge shares its model's blind spots"),
        best_for=("high-stakes work",),
    ),
    Entry(
        "deep_research",
        "archetypes.deep_research:build",
        summary="Researches subtopics in parallel, writes a cited report, and revises it.",
        strengths=("each citation leads to its quote", "reads more than fits in one request"),
        weaknesses=("many model calls",),
        best_for=("reports", "literature reviews"),
    ),
    Entry(
        "code_act",
        "archetypes.code_act:build",
        summary="Writes Python that calls the tools, and sees only what that code prints.",
        strengths=("exact paging, filters and sums", "data that costs no tokens"),
        weaknesses=("needs a model that writes good code", "a subset of Python"),
        best_for=("batches", "questions over many records"),
        extra="code",
    ),
)


def names(*, installed: bool = False) -> list[str]:
    """Return the bundled names, then those that other packages add.

    Args:
        installed: Leave out one whose extra is missing.
    """
    entries = [*_BUNDLED, *_plug_ins().values()]
    return [e.name for e in entries if not (installed and e.extra) or is_installed(e.extra)]


def get(name: str) -> Entry:
    """Return an archetype's entry, or raise `InputError` with the choices."""
    entry = next((entry for entry in _BUNDLED if entry.name == name), None) or _plug_ins().get(name)
    if entry is None:
        raise InputError(f"unknown archetype {name!r}; choose from {', '.join(names())}")
    return entry


@cache
def _plug_ins() -> dict[str, Entry]:
    found = {}
    for point in sorted(entry_points(group="agent_archetypes"), key=lambda point: point.name):
        try:
            if any(entry.name == point.name for entry in _BUNDLED):
                raise ValueError("a bundled archetype has that name")
            entry = point.load()
            if not isinstance(entry, Entry):
                raise TypeError(f"{point.value} is not an archetypes.registry.Entry")
        except Exception as error:
            _log.warning("skipping the archetype plug-in %r: %s", point.name, one_line(error))
        else:
            found[point.name] = replace(entry, name=point.name)
    return found
