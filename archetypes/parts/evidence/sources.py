"""Sources in a tool's result, and the check that a quote is really in one."""

import json
import re
import unicodedata
from contextlib import suppress
from difflib import SequenceMatcher
from itertools import chain, count, pairwise
from typing import Any

from pydantic import BaseModel

from archetypes.kit import to_json
from archetypes.parts.evidence.figures import has_figures as has_figures

_LABELLED = re.compile(r"(?:\A|\n\n)\[([^\]\n]{1,300})\] ")
_NOTHING = re.compile(
    r"\W*(none|null|unknown|nothing( was)? found|not found"
    r"|no [\w ]{0,30}(results?|matches|documents?|hits)"
    r"( (was |were )?found)?( for .{0,200})?|ничего не найдено)?\W*",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"(?<=[^\W_][^\W_][.!?])\s+|(?<=[。！？])|\n+")
# A sentence's first word has a capital whether or not it is a name.
_OPENING_WORD = re.compile(r"(?:^|[.!?] )\w+(?=,? [a-zа-я])", re.MULTILINE)
_ID_KEYS = ("url", "link", "source", "id")
_QUOTED_LABEL = re.compile(r"\A\s*\[[^\]\n]{1,300}\] ")
_CLOSE_ENOUGH = 0.8
_PASSAGE_CHARS = 500


class Source(BaseModel):
    id: str
    text: str

    def __str__(self) -> str:
        return f"[{self.id}] {self.text}"


def is_empty(result: str) -> bool:
    """Whether the result is blank, or a tool's usual way of saying that it found nothing."""
    return len(result) < 300 and bool(_NOTHING.fullmatch(result))


def sources_in(result: str, fallback_id: str) -> list[Source]:
    """Paragraphs that begin `[id] `, or JSON objects with a URL or id, or else the whole result."""
    if is_empty(result):
        return []
    if _LABELLED.match(result):
        _, *parts = _LABELLED.split(result)
        return [Source(id=i, text=t.strip()) for i, t in zip(parts[::2], parts[1::2], strict=True)]
    with suppress(ValueError, RecursionError):
        data = json.loads(result)
        items = data.get("results") if isinstance(data, dict) else data
        if isinstance(items, list) and all(map(_id_of, items)):
            return [Source(id=_id_of(item), text=_text_of(item)) for item in items]
    return [Source(id=fallback_id, text=result)]


def merge_sources(known: dict[str, str], found: list[Source]) -> list[Source]:
    """Files each new text in `known` under an id of its own. Returns `found` as it is filed."""
    id_of = {tuple(words(text)): known_id for known_id, text in known.items()}
    filed = []
    for source in found:
        if (text := tuple(words(source.text))) not in id_of:
            ids = chain([source.id], (f"{source.id}-{number}" for number in count(2)))
            id_of[text] = next(i for i in ids if i not in known)
            known[id_of[text]] = source.text
        filed.append(id_of[text])
    return [Source(id=i, text=known[i]) for i in dict.fromkeys(filed)]


def _id_of(item: Any) -> str:
    keys = [key for key in _ID_KEYS if isinstance(item, dict) and item.get(key)]
    return re.sub(r"[\[\]\s]", "_", str(item[keys[0]])) if keys else ""


def _text_of(item: dict[str, Any]) -> str:
    return "\n".join(
        value if isinstance(value, str) else f"{key}: {to_json(value)}"
        for key, value in item.items()
        if key not in _ID_KEYS and value is not None
    )


def words(text: str) -> list[str]:
    """Case, spacing and punctuation set aside. A Chinese or Japanese character is a word."""
    text = unicodedata.normalize("NFKC", text).casefold()
    return re.findall(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W_\u3040-\u30ff\u3400-\u9fff]+", text)


def contains(text: str, part: str) -> bool:
    wanted = words(part)
    return bool(wanted) and f" {' '.join(wanted)} " in f" {' '.join(words(text))} "


def rests_on(source: str, claim: str) -> bool:
    """Whether the source has the claim's numbers and names. If not, the claim may be a guess."""
    return has_figures(source, claim) and _has_names(source, claim)


def _has_names(source: str, claim: str) -> bool:
    """A name is a capitalized word, give or take its ending."""
    known = " " + " ".join(words(source))
    found = (
        word for word in re.findall(r"\w{4,}", _OPENING_WORD.sub(" ", claim)) if word.istitle()
    )
    return all(f" {word[: max(3, len(word) - 2)]}" in known for word in words(" ".join(found)))


def opening(result: str) -> str:
    """The start of the result's first source, which a search ranks best."""
    sources = sources_in(result, "")
    return sources[0].text[:_PASSAGE_CHARS] if sources else ""


def find_passage(quote: str, text: str) -> str | None:
    """The text's own sentences that hold the quote, or that it was loosely copied from."""
    quote = _QUOTED_LABEL.sub("", quote)
    sentences = [sentence.strip() for sentence in _SENTENCE_END.split(text) if sentence.strip()]
    passage = _holding(quote, sentences) or _closest(words(quote), sentences)
    if passage and len(passage) > _PASSAGE_CHARS + len(quote):  # text with no sentence ends
        return quote.strip() if contains(passage, quote) else None
    return passage


def _holding(quote: str, sentences: list[str]) -> str | None:
    wanted = words(quote)
    numbered = [(word, n) for n, sentence in enumerate(sentences) for word in words(sentence)]
    line = f" {' '.join(word for word, _ in numbered)} "
    if not wanted or (at := line.find(f" {' '.join(wanted)} ")) < 0:
        return None
    first = line.count(" ", 0, at)
    return " ".join(sentences[numbered[first][1] : numbered[first + len(wanted) - 1][1] + 1])


def _closest(wanted: list[str], sentences: list[str]) -> str | None:
    def share(sentence: str) -> float:
        matcher = SequenceMatcher(None, wanted, words(sentence), autojunk=False)
        return sum(block.size for block in matcher.get_matching_blocks()) / len(wanted)

    if len(wanted) < 4:
        return None
    # A model often runs two sentences together, to put a name in place of "he" or "it".
    for passages in (sentences, [" ".join(pair) for pair in pairwise(sentences)]):
        if passages and share(best := max(passages, key=share)) >= _CLOSE_ENOUGH:
            return best
    return None
