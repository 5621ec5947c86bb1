"""Score a report by its facts, their citations, and whether it names the conflict."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from archetypes.compare.common.tasks import Outcome, Score, Spec
from archetypes.compare.scoring.citations import with_ids
from archetypes.compare.scoring.normalizing import plain_tokens

_PASTED_PASSAGE = re.compile(r"^\W*\[d\d+\] [^:\n]+: .*$", re.MULTILINE)
_SOURCE_ID = re.compile(r"\bd\d+\b")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?![\[(]d\d)")
_CONFLICT = re.compile(
    r"conflict|disagree|contradict|disput|differ|inconsisten|discrepan|unreliable|not agree"
    r"|\b(?:but|however|whereas|while|although|though|versus|vs)\b",
    re.IGNORECASE,
)


class Fact(NamedTuple):
    value: str
    source: str


class Subject(NamedTuple):
    """`rumour` contradicts the last of the `facts`."""

    name: str
    facts: tuple[Fact, ...]
    rumour: Fact


def report_spec(subject: Subject, subjects: Sequence[Subject], expected: str) -> Spec:
    return {
        "scorer": "suite_report",
        "answers": [expected],
        "subject": subject.name,
        "subjects": {each.name: [*map(list, each.facts), [*each.rumour]] for each in subjects},
    }


def score_report(spec: Spec, outcome: Outcome) -> Score:
    """A point for each fact, half of it for the citation, and a point for naming the conflict."""
    subjects = {
        name: Subject(name, tuple(Fact(*fact) for fact in facts), Fact(*rumour))
        for name, (*facts, rumour) in spec["subjects"].items()
    }
    subject = subjects.pop(spec["subject"])
    others = list(subjects.values())
    text = _PASTED_PASSAGE.sub("", with_ids(outcome.report or outcome.answer))
    lines = [_about(subject, others, line) for line in text.splitlines()]
    said = _tokens("\n".join(lines))
    conflict_named = any(
        _states(subject.rumour, _tokens(section)) and _CONFLICT.search(section)
        for section in re.split(r"^(?=#)", "\n".join(lines), flags=re.MULTILINE)
    ) and _states(subject.facts[-1], said)

    stated = []
    for position, fact in enumerate(subject.facts):
        rivals = [other.facts[position] for other in others]
        if fact == subject.facts[-1] and not conflict_named:
            rivals.append(subject.rumour)
        if _states(fact, said) and not any(_states(rival, said) for rival in rivals):
            stated.append(fact)

    results = "\n".join(step["result"] or "" for step in outcome.steps if step["kind"] == "tool")
    valid = {f.source for f in (*subject.facts, subject.rumour) if f"[{f.source}]" in results}
    cited = sum(
        max(_citation_credit(fact, line, subject, valid) for line in lines) for fact in stated
    )
    points = (len(stated) + cited) / 2 + conflict_named
    return Score(
        points / (len(subject.facts) + 1),
        f"{len(stated)} of {len(subject.facts)} facts, {cited:.2g} cited, "
        f"conflict {'named' if conflict_named else 'not named'}",
    )


def _about(subject: Subject, others: Sequence[Subject], line: str) -> str:
    """The line without its sentences on other subjects, which earn and cost nothing."""
    return " ".join(
        sentence
        for sentence in _SENTENCE_END.split(line)
        if subject.name in sentence or not any(other.name in sentence for other in others)
    )


def _citation_credit(fact: Fact, line: str, subject: Subject, valid: set[str]) -> float:
    """If the line states the fact and cites its source: the share of its citations that hold."""
    citations, tokens = set(_SOURCE_ID.findall(line)), _tokens(line)
    if not _states(fact, tokens) or fact.source not in citations & valid:
        return 0.0
    supporting = {each.source for each in (*subject.facts, subject.rumour) if _states(each, tokens)}
    return len(citations & supporting & valid) / len(citations)


def _tokens(text: str) -> set[str]:
    return set(plain_tokens(_SOURCE_ID.sub(" ", text)))


def _states(fact: Fact, tokens: set[str]) -> bool:
    return fact.value.casefold() in tokens
