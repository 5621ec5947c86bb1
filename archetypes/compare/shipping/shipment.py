"""Chooses what to ship from a folder, and writes it."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from archetypes.compare.analysis.hybrids.estimates import KINDS, described, ranking_score
from archetypes.compare.analysis.summary import Analysis, analyze_folder
from archetypes.compare.common.atomic import replacing
from archetypes.compare.common.results import ResultStore, reading_records
from archetypes.compare.common.wording import count, show
from archetypes.compare.contestants import recipes
from archetypes.compare.shipping.source import Module, module_for
from archetypes.errors import InputError


def ship(
    folder: str | os.PathLike[str],
    out: str | os.PathLike[str] = "agent.py",
    *,
    agent: str | None = None,
    force: bool = False,
) -> Module:
    """Write a module whose `agent` is a contestant, built as it was measured.

    Args:
        folder: Where `compare` saved its results. It is only read.
        out: The module. A router's weights go beside it.
        agent: A contestant's name, or "router" or "cascade" for an estimated hybrid. The default
            is the recommended one, or else the choice so far.
        force: Replaces files that exist.

    Returns:
        The `code`, the other `files` by name, and what is left `to_fill_in`.
    """
    store, out = ResultStore(Path(folder).expanduser()), Path(out).expanduser()
    if out.suffix != ".py":
        raise InputError(f"--out names a Python file, such as agent.py, not {out}")
    record = store.record()
    found = analyze_folder(store, record)
    module = module_of(store, record, found, agent, out.stem)
    files = {out.with_name(name): text for name, text in module.files.items()} | {out: module.code}
    for path in files:
        if path.is_dir():
            raise InputError(f"{path} is a folder; give another --out")
        if os.path.lexists(path) and not force:
            raise InputError(f"{path} exists; give another --out, or replace it with --force")
    out.parent.mkdir(parents=True, exist_ok=True)
    for path, text in files.items():
        with replacing(path) as file:
            file.write(text.encode())
    return module


def module_of(
    store: ResultStore,
    record: Mapping[str, Any],
    found: Analysis,
    agent: str | None = None,
    stem: str | None = "agent",
) -> Module:
    with reading_records(store.folder):
        if not (shared := record.get("recipes")):
            from archetypes.compare.shipping.older_folders import recipes_of

            shared = recipes_of(record["settings"], store.scoring())
        recipe, about = _chosen(shared["contestants"], found, agent)
        return module_for(recipe, shared, about, stem)


def _chosen(
    known: Mapping[str, recipes.Recipe], found: Analysis, name: str | None
) -> tuple[recipes.Recipe, str]:
    summary = found.summary
    advice, hybrids = summary["recommendation"], summary["hybrids"]
    verdict = f"The comparison's verdict: {advice['headline']}"
    if name is None and advice["hybrid"]:
        name = f"{advice['hybrid']} (estimate)"
    elif name is None:
        name = advice["contestant"] or (next(iter(known)) if len(known) == 1 else None)
    if name is not None and name in known:
        own = summary["agents"][name]
        if own.get("agreement", {}).get("is_logged"):
            raise InputError(f"{name} only repeats the log; to ship another, name it with --agent")
        if own["interval"] and "race" not in summary:  # which flatters the winner's own score
            tasks = count(own["scored_tasks"], "task")
            verdict = f"It scored {show(own['score_with_errors'])} on {tasks}. {verdict}"
        return known[name], f"This is {name}, as it was measured. {verdict}"
    choices = ", ".join([*known, *(kind for kind in KINDS if hybrids[kind]["members"])])
    if name is None:
        raise InputError(f"{advice['headline']} Name one with --agent: {choices}")
    if (kind := name.removesuffix(" (estimate)")) not in KINDS:
        raise InputError(f"no contestant is called {name[:80]!r}; choose from {choices}")
    if not (members := hybrids[kind]["members"]):
        why = " ".join(hybrids["notes"]) or "It takes two contestants with a score."
        raise InputError(f"there is no {kind} to ship. {why}")
    parts = {member: known[member] for member in members}
    is_routed = kind == "router"
    return (
        recipes.of_hybrid(
            "route" if is_routed else kind, parts, found.router if is_routed else None
        ),
        f"This is {described(kind, members)}. It is estimated to score "
        f"{ranking_score(hybrids[kind]['score'], advice)} on "
        f"{count(hybrids['tasks'], 'task')}. {verdict}",
    )
