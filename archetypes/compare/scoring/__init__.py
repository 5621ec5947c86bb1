"""Name the scorers, check a task's scoring spec, and make the scorer that a spec describes."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from langchain_core.language_models import BaseChatModel

from archetypes.compare.common.tasks import SHORT_ANSWER_PROMPT, Outcome, Score, Spec, Task
from archetypes.compare.scoring import actions, citations, function, numeric, state, text
from archetypes.compare.scoring.agreement import agreement
from archetypes.compare.scoring.judge import judge as ask_judge
from archetypes.compare.scoring.side_by_side import side_by_side
from archetypes.compare.scoring.suite.ledger import score_ledger
from archetypes.compare.scoring.suite.reports import score_report
from archetypes.compare.scoring.suite.short_answers import score_answer
from archetypes.errors import InputError
from archetypes.loading import load_object

ScorerChoice = str | Callable[..., Any] | None

_NUMBER_PROMPT = (
    "Work it out if you need to. End with a line `Answer: N`, where N is one number in digits, "
    "with a point as its decimal mark."
)
_CITING_PROMPT = "Answer from the sources. After each fact, put its source's id in square brackets."


class _Kind(NamedTuple):
    score: Callable[..., Score]
    needs: str | None = "answers"
    prompt: str = ""
    # What a run did stays done, however the run ended.
    reads_answer: bool = True


_FOR_USERS = {
    "exact": _Kind(text.exact, prompt=SHORT_ANSWER_PROMPT),
    "f1": _Kind(text.f1, prompt=SHORT_ANSWER_PROMPT),
    "number": _Kind(numeric.number, prompt=_NUMBER_PROMPT),
    "contains": _Kind(text.contains),
    "regex": _Kind(text.matches_regex),
    "end_state": _Kind(state.end_state, "end_state", reads_answer=False),
    "expected_calls": _Kind(state.expected_calls, "expected_calls", reads_answer=False),
    "must_say": _Kind(text.must_say, "must_say", reads_answer=False),
    "citations": _Kind(citations.citations, None, _CITING_PROMPT),
    "tools": _Kind(actions.tools, "tools", reads_answer=False),
    "judge": _Kind(ask_judge, None),
}
_KINDS = _FOR_USERS | {
    "hotpotqa": _Kind(text.hotpot, prompt=SHORT_ANSWER_PROMPT),
    "musique": _Kind(text.musique, prompt=SHORT_ANSWER_PROMPT),
    "gsm8k": _Kind(numeric.gsm8k, prompt=_NUMBER_PROMPT),
    "bfcl": _Kind(actions.bfcl, "calls", reads_answer=False),
    "agreement": _Kind(agreement, None, reads_answer=False),
    "side_by_side": _Kind(side_by_side, None, reads_answer=False),
    "suite_answer": _Kind(score_answer),
    "suite_report": _Kind(score_report),
    "suite_ledger": _Kind(score_ledger, reads_answer=False),
}
_JUDGES = {"judge", "side_by_side"}  # these are given the model too
# A task that has one of these columns must meet it, whatever else scores it.
_ALWAYS = ("expected_calls", "must_say")
_WITH_EXACT_MATCH = {"exact", "f1", "hotpotqa", "musique", "gsm8k", "suite_answer"}
_SPELLINGS = {
    "exact_match": "exact",
    "em": "exact",
    "numeric": "number",
    "citation": "citations",
    "expected_tools": "tools",
    "llm_judge": "judge",
}


def choose(
    choice: str | Callable[..., Any], allowed: Collection[str] | None = None
) -> tuple[dict[str, Any], Callable[..., Any] | None]:
    """The part of a spec that a user's choice of scorer gives, and their function if it is one.

    With `allowed`, no other function is imported.
    """
    if callable(choice):
        function.parameters(choice)
        named = {"function": function.name_of(choice), "version": function.version_of(choice)}
        return {"scorer": "function", **named}, choice
    names = []
    options: dict[str, Any] = {}
    for part in choice.split("+"):
        written, _, option = part.partition(":")
        name = "_".join(written.lower().replace("-", " ").split())
        names.append(_SPELLINGS.get(name, name))
        if names[-1] == "number" and option.strip()[:1] in tuple("0123456789.,-±"):
            numeric.read_tolerance(option)
            options["tolerance"] = option.strip()
        elif names[-1] == "judge" and option.strip().lower() == "trace":
            options["with_trace"] = True
        elif option:
            names[-1] = part
    if names == ["none"] or set(names) <= _FOR_USERS.keys():
        return {"scorer": "+".join(dict.fromkeys(names)), **options}, None
    if ":" not in choice:
        raise InputError(
            f"unknown scorer {choice[:80]!r}; "
            f"choose from {', '.join(_FOR_USERS)}, none, or module:attr"
        )
    if allowed is not None and choice not in allowed:
        raise InputError(
            f"the scorer {choice[:200]!r} is code, which a task file may not run by itself; "
            "if you trust it, name it with --allow-scorer"
        )
    if not callable(loaded := load_object(choice)):
        raise InputError(f"the scorer {choice} is not a function")
    spec, _ = choose(loaded)
    return spec | {"function": choice}, loaded


def with_required(spec: Spec) -> dict[str, Any]:
    names = [] if spec["scorer"] == "none" else names_in(spec)
    names += [name for name in _ALWAYS if name in spec and name not in names]
    return {**spec, "scorer": "+".join(names) or "none"}


def with_spec(task: Task, spec: Spec) -> Task:
    """The task with more in its spec, and the same scorer."""
    assert isinstance(task.scorer, _Scoring)
    return replace(task, scoring=spec, scorer=replace(task.scorer, spec=spec))


def check(spec: Spec) -> None:
    """Refuse now what the scorer could not read after the run."""
    if "tolerance" in spec:
        numeric.read_tolerance(spec["tolerance"])
    for answer in spec["answers"]:
        if {"number", "gsm8k"} & set(names_in(spec)):
            numeric.read_number(answer)
        if "regex" in names_in(spec):
            text.compiled(answer)


def check_world(spec: Spec, tool_names: Collection[str], has_end_state: bool) -> None:
    """Refuse a task that no contestant could pass with these tools."""
    if unknown := [name for name in spec.get("tools", ()) if name not in tool_names]:
        given = ", ".join(list(tool_names)[:20]) or "none"
        raise InputError(f"a task expects the tool {unknown[0][:80]!r}; the tools given: {given}")
    if "end_state" in _applying(spec) and not has_end_state:
        raise InputError("a task is scored by `end_state`, which needs a world that reports one")


def prompt_for(spec: Spec) -> str:
    """Asks for the form that the scorer reads. It never depends on what the answer is."""
    prompts = [_KINDS[name].prompt for name in names_in(spec) if name in _KINDS]
    return " ".join(filter(None, dict.fromkeys(prompts)))


def names_in(spec: Spec) -> list[str]:
    return str(spec["scorer"]).split("+")


def needs_judge(spec: Spec) -> bool:
    return not _JUDGES.isdisjoint(names_in(spec))


def is_rescorable(spec: Spec) -> bool:
    """Whether scoring again needs neither a model nor the user's code."""
    return not needs_judge(spec) and "function" not in names_in(spec)


def scorer_for(
    spec: Spec, *, judge: BaseChatModel | None = None, own: Callable[..., Any] | None = None
) -> Callable[[Outcome], Score]:
    """Without `own`, a spec that names the user's function imports it, which runs their code."""
    if "function" in names_in(spec):
        own = own or load_object(spec["function"])
    elif unknown := set(names_in(spec)) - {*_KINDS, "none"}:
        raise InputError(f"the scorer {min(unknown)[:80]!r} is not known to this version")
    return _Scoring(spec, judge, own)


@dataclass(frozen=True)
class _Scoring:
    spec: Spec
    judge: BaseChatModel | None
    own: Callable[..., Any] | None

    def __call__(self, outcome: Outcome) -> Score:
        """Scorers joined by `+` must all be met, so the lowest counts."""
        spec, judge, own = self.spec, self.judge, self.own
        scores = [function.call(own, spec, outcome)] if own else []
        scores += [_score_by(name, spec, judge, outcome) for name in _applying(spec)]
        if not scores:
            return Score(None, "the task has no answer to check")
        score = min(scores, key=lambda each: 2 if each.value is None else each.value)
        said = [each.explanation for each in scores]
        if "tools" in spec:
            used = actions.tools(spec, outcome)
            score, said = replace(score, tools_match=used.value), [*said, used.explanation]
        if measured := next((each for each in scores if each.exact_match is not None), None):
            score = replace(score, exact_match=measured.exact_match, f1=measured.f1)
        return replace(score, explanation="; ".join(dict.fromkeys(filter(None, said))))


def _applying(spec: Spec) -> list[str]:
    """The spec's scorers that have something to check against."""
    given = {key for key in spec if key != "answers" or spec[key]} | {None}
    return [name for name in names_in(spec) if name in _KINDS and _KINDS[name].needs in given]


def _score_by(name: str, spec: Spec, judge: BaseChatModel | None, outcome: Outcome) -> Score:
    if _KINDS[name].reads_answer and outcome.status != "answered":
        zero = 0.0 if name in _WITH_EXACT_MATCH else None
        return Score(0.0, f"the run ended {outcome.status}", zero, zero)
    score = _KINDS[name].score
    return score(judge, spec, outcome) if name in _JUDGES else score(spec, outcome)
