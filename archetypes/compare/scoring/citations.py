"""Check an answer's citations against what the run retrieved."""

import re

from archetypes.compare.scoring.text import contains
from archetypes.compare.tasks import Outcome, Score, Spec
from archetypes.parts.evidence import Source, merge_sources, sources_in

_CITATION = re.compile(
    r"\[[^\[\]\n]{0,300}\]\((?P<link>https?://(?:[^\s()]|\([^\s()]*\))+)\)"
    r"|(?<!\\)\[(?P<ids>[^\[\]\n]{1,300})\]"
    r"|(?P<url>https?://[^\s<>\[\]\"]*[^\s<>\[\]\").,;:!?])"
)


def citations(spec: Spec, outcome: Outcome) -> Score:
    """The share of citations that were retrieved, times the share of expected sources cited."""
    text = "\n".join(filter(None, [outcome.answer, outcome.report]))
    if spec["answers"] and not contains(spec, Outcome(_CITATION.sub(" ", text))).value:
        return Score(0.0, "contains no accepted answer")
    retrieved = _retrieved(outcome)
    if not (cited := _cited(text, retrieved)):
        return Score(0.0, "cites nothing")
    real = cited & retrieved
    value, said = len(real) / len(cited), f"{len(real)} of {len(cited)} citations were retrieved"
    if wanted := spec.get("sources"):
        found = sum(any(_is_part_of(each, source) for each in real) for source in wanted)
        value, said = value * found / len(wanted), f"{said}; {found} of {len(wanted)} sources cited"
    return Score(value, said)


def _retrieved(outcome: Outcome) -> set[str]:
    """Source ids and URLs. A result with no ids goes by its tool's name."""
    found: set[str] = set()
    sources: list[Source] = []
    for step in outcome.steps:
        if step["kind"] == "tool" and step["ok"] and (result := step["result"]):
            sources += sources_in(result, fallback_id=step["call"]["name"] if step["call"] else "")
            found |= {each["link"] or each["url"] or "" for each in _CITATION.finditer(result)}
    # Merging gives a second text under one id the id that a report cites it by.
    return (found | {source.id for source in sources + merge_sources({}, sources)}) - {""}


def _cited(text: str, retrieved: set[str]) -> set[str]:
    found: set[str] = set()
    for each in _CITATION.finditer(text):
        written = each["link"] or each["url"] or each["ids"]
        is_a_list = each["ids"] and written not in retrieved
        found |= {part.strip() for part in re.split("[,;]", written)} if is_a_list else {written}
    return found - {""}


def _is_part_of(citation: str, source: str) -> bool:
    """The document search writes the second passage of `sick leave.md` as `sick_leave.md#2`."""
    return source.replace(" ", "_") in (citation.replace(" ", "_"), citation.partition("#")[0])
