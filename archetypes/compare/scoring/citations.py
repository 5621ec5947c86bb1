"""Check an answer's citations against what the run retrieved."""

import html
import re

from archetypes.compare.common.tasks import Outcome, Score, Spec
from archetypes.compare.scoring.text import contains
from archetypes.parts.evidence.citations import BRACKETED, DERIVED, CitationReader, place_of
from archetypes.parts.evidence.markdown import URL, address_in
from archetypes.parts.evidence.sources import own_id, sources_in

_LISTED = re.compile(
    r"\W{0,3}(?P<number>\d{1,3})[.\]]:? .*?"
    r"(?:\[(?P<place>[^\[\]]+)\]|[<(]?(?P<url>https?://(?:[^\s<>()]|\([^\s()]*\))+)[>)]?)"
)
_QUOTE_UNDER_A_SOURCE = re.compile(r"(?<=[\]>])(?:\n {3,}> .*)+")


def with_ids(report: str) -> str:
    """Puts in place of each numbered citation its source, from the list that ends the report."""
    lines, sources = _QUOTE_UNDER_A_SOURCE.sub("", report).rstrip().split("\n"), {}
    while lines and (entry := _LISTED.fullmatch(lines[-1][:3000].rstrip())):
        place = html.unescape(re.sub(r"\\(.)", r"\1", entry["place"] or ""))
        sources[entry["number"]] = place or entry["url"]
        lines.pop()

    def named(found: re.Match[str]) -> str:
        return "".join(f"[{sources.get(n, n)}]" for n in re.findall(r"\d+", found[0]))

    text = "\n".join(lines)
    resolved = re.sub(r"\[\^?\d+(?:, ?\d+)*\]", named, text) if sources else text
    return report if resolved == text else resolved


def citations(spec: Spec, outcome: Outcome) -> Score:
    """The share of citations that were retrieved, times the share of expected sources cited."""
    text = "\n".join(map(with_ids, filter(None, [outcome.answer, outcome.report])))
    retrieved = _retrieved(outcome)
    reader = CitationReader(retrieved)
    reader.blocks(text)
    cited = {each for ids in reader.written for each in ids if not DERIVED.fullmatch(each)}

    def unless_cited(found: re.Match[str]) -> str:
        return (
            " "
            if any(each in found[0] or place_of(each) in found[0] for each in cited)
            else found[0]
        )

    said = URL.sub(" ", BRACKETED.sub(unless_cited, text))
    if spec["answers"] and not contains(spec, Outcome(said)).value:
        return Score(0.0, "contains no accepted answer")
    if not cited:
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
    texts: dict[str, str] = {}
    for step in outcome.steps:
        if step["kind"] == "tool" and step["ok"] and (result := step["result"]):
            for source in sources_in(result, step["call"]["name"] if step["call"] else ""):
                # A passage may also be cited by its document, as `a.md#2` by `a.md`.
                found |= {source.id, own_id(source, texts), re.sub(r"#\d+$", "", source.id)}
            found |= set(map(address_in, URL.finditer(result)))
    return found - {""}


def _is_part_of(citation: str, source: str) -> bool:
    """The document search writes the second passage of `sick leave.md` as `sick_leave.md#2`."""
    return source.replace(" ", "_") in (citation, citation.partition("#")[0])
