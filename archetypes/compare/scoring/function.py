"""The user's own scorer: a function that asks for what it needs by its parameters' names."""

import asyncio
import hashlib
import inspect
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any

from archetypes.compare.common.redaction import without_folders
from archetypes.compare.common.tasks import Outcome, Score, ScoringError, Spec
from archetypes.concurrency import in_thread
from archetypes.errors import InputError
from archetypes.loading import one_line
from archetypes.secrets import scrub

_OFFERED = (
    *("answer", "expected", "accepted", "question", "row"),
    *("status", "report", "steps", "end_state", "changes", "dialogue", "outcome"),
)


def parameters(function: Callable[..., Any]) -> list[str]:
    """The names that the function asks for."""
    try:
        declared = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        raise InputError(f"the scorer {name_of(function)} is not a Python function") from None
    if any(each.kind is each.VAR_KEYWORD for each in declared):
        asked = list(_OFFERED)
    else:
        asked = [each.name for each in declared if each.name in _OFFERED]
    for each in declared:
        is_optional = each.default is not each.empty or each.kind is each.VAR_KEYWORD
        if each.kind is each.POSITIONAL_ONLY or not (is_optional or each.name in asked):
            raise InputError(
                f"the scorer {name_of(function)} takes `{each}`; "
                f"its parameters are passed by name, from: {', '.join(_OFFERED)}"
            )
    return asked


def name_of(function: Any) -> str:
    named = function if hasattr(function, "__qualname__") else type(function)
    return f"{named.__module__}:{named.__qualname__}"


def version_of(function: Any) -> str | None:
    """Changes with the function's code, so that its old scores are not taken for current ones."""
    with suppress(OSError, TypeError):
        return hashlib.sha256(inspect.getsource(function).encode()).hexdigest()[:16]
    return None


def call(function: Callable[..., Any], spec: Spec, outcome: Outcome) -> Score:
    asked, name = parameters(function), without_folders(spec["function"])
    if outcome.status != "answered" and not {"status", "outcome"} & set(asked):
        return Score(0.0, f"the run ended {outcome.status}")
    offered = vars(outcome) | {
        "expected": next(iter(spec["answers"]), None),
        "accepted": spec["answers"],
        "question": spec["question"],
        "row": spec.get("row", {}),
        "outcome": outcome,
    }
    try:
        result = function(**{each: deepcopy(offered[each]) for each in asked})
        if inspect.iscoroutine(result):
            # A notebook's own thread has a running loop.
            result = in_thread(partial(asyncio.run, result)).result()
    except Exception as error:
        raise ScoringError(f"{name} failed: {scrub(one_line(error))}") from error
    if isinstance(result, tuple) and len(result) == 2:
        result = Score(result[0], str(result[1]))
    score = result if isinstance(result, Score) else Score(result)
    if score.value is None:
        return score
    with suppress(TypeError, ValueError):
        if 0 <= score.value <= 1:
            return replace(score, value=float(score.value))
    raise ScoringError(f"{name} gave {scrub(repr(score.value))[:80]}, not a number from 0 to 1")
