"""Check an answer's citations against what the run retrieved."""

import html
import re

from archetypes.compare.common.tasks import Outcome, Score, Spec
from archetypes.compare.scoring.text import contains
from archetypes.parts.evidence.citations import place_of
from archetypes.parts.evidence.sources import Source, merge_sources, sources_in

_CITATION = re.compile(
    r"\[[^\[\]\n]{0,300}\]\((?P<link>https?://(?:[^\s()]|\([^\s()]*\))+)\)"
    r"|(?<!\\)\[(?P<ids>[^\[\]\n]{1,300})\]"
    r"|(?P<url>https?://[^\s<>\[\]\"]*[^\s<>\[\]\").,;:!?])"
)
_LISTED = re.compile(
    r"\W{0,3}(?P<number>\d{1,3})[.\]] .*?"
    r"(?:\[(?P<place>[^\[\]]+)\]|[<(]?(?P<url>https?://(?:[^\s<>()]|\([^\s()]*\))+)[>)]?)"
)


def with_ids(report: str) -> str:
    """Puts in place of each numbered citation its source, from the list that ends the report."""
    lines, sources = report.rstrip().split("\n"), {}
    while lines and (entry := _LISTED.fullmatch(lines[-1][:1000].rstrip())):
        place = html.unescape(re.sub(r"\\(.)", r"\1", entry["place"] or ""))
        sources[entry["number"]] = place or entry["url"]
        lines.pop()

    def named(found: re.Match[str]) -> str:
        return "".join(f"[{sources.get(n, n)}]" for n in re.findall(r"\d+", found[0]))

    text = "\n".join(lines)
    resolved = re.sub(r"\[\d+(?:, ?\d+)*\]", named, text) if sources else text
    return report if resolved == text else resolved


def citations(spec: Spec, outcome: Outcome) -> Score:
    """The share of citations that were retrieved, times the share of expected sources cited."""
    text = "\n".join(map(with_ids, filter(None, [outcome.answer, outcome.report])))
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
    ids = {source.id for source in sources + merge_sources({}, sources)}
    return (found | ids | set(map(place_of, ids))) - {""}


def _cited(text: str, retrieved: set[str]) -> set[str]:
    found: set[str] = set()
    for each in _CITATION.finditer(text):
        written = each["link"] or each["url"] or each["ids"]
        is_a_list = each["ids"] and written not in retrieved
        found |= {part.strip() for part in re.split("[,;]", written)} if is_a_list else {written}
    return found - {""}


def _is_part_of(citation: str, source: str) -> bool:
    """The document search writes the second passage of `sick leave.md` as `sick_leave.md#2`."""
    whole = re.split(r"#|, p\. ", citation)[0]
    return source.replace(" ", "_") in (citation.replace(" ", "_"), whole)
