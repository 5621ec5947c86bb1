"""Picks an agent from a question's words, with weights that a comparison learned."""

import json
import math
import unicodedata
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Self

import regex
from langchain_core.messages import AnyMessage
from Stemmer import Stemmer

from archetypes.errors import InputError
from archetypes.files.data_files import read_json

FORMAT = 1
_KIND = "archetypes router"
_CHARS_AT_EACH_END = 1000
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_WORD = regex.compile(rf"[{_UNSPACED}]|\d+|[^\W\d_{_UNSPACED}]+|[?+*/=%$]")
_CYRILLIC = regex.compile(r"\p{Cyrillic}")


def words_of(question: str) -> list[str]:
    """Its stems, once each. All numbers are one word, as a kind of task does not depend on them.

    Saved routers depend on this, so a change needs a new FORMAT.
    """
    if len(question) > 2 * _CHARS_AT_EACH_END:
        question = f"{question[:_CHARS_AT_EACH_END]} {question[-_CHARS_AT_EACH_END:]}"
    english, russian = Stemmer("english"), Stemmer("russian")  # threads must not share one
    stems = {
        "0" if word.isdigit() else (russian if _CYRILLIC.match(word) else english).stemWord(word)
        for word in set(_WORD.findall(unicodedata.normalize("NFKC", question).casefold()))
    }
    return sorted(stems)


class Router:
    """A learned `by` for `route`. It calls no model. `archetypes ship --agent router` writes one.

    Args:
        choices: The agents' names. A tie goes to the first.
        base: What each choice is worth before any word is read.
        weights: What each word adds to each choice.
    """

    def __init__(
        self, choices: Sequence[str], base: Sequence[float], weights: Mapping[str, Sequence[float]]
    ) -> None:
        are_names = isinstance(choices, list | tuple) and all(isinstance(c, str) for c in choices)
        if not (are_names and 0 < len(choices) == len(set(choices))):
            raise InputError("a router's `choices` are one or more different names")
        if not isinstance(weights, Mapping) or not all(
            isinstance(row, list | tuple) and len(row) == len(choices) and all(map(_is_number, row))
            for row in (base, *weights.values())
        ):
            raise InputError("a router's `base` and `weights` need one number for each choice")
        self.choices, self._base = tuple(choices), list(base)
        self._weights = {word: list(row) for word, row in weights.items()}

    def __call__(self, messages: Sequence[AnyMessage]) -> str:
        """The choice for the user's last message."""
        return self.pick(next((str(m.text) for m in reversed(messages) if m.type == "human"), ""))

    def pick(self, question: str) -> str:
        """The name of the agent that should do best on this question, for its cost."""
        rows = [self._weights[word] for word in words_of(question) if word in self._weights]
        length = math.sqrt(len(rows) or 1)
        worth = [base + sum(row[n] for row in rows) / length for n, base in enumerate(self._base)]
        return self.choices[worth.index(max(worth))]

    def as_json(self) -> dict[str, Any]:
        """The content of its file."""
        learned = {"choices": list(self.choices), "base": self._base, "weights": self._weights}
        return {"kind": _KIND, "format": FORMAT, **learned}

    def save(self, path: str | PathLike[str]) -> None:
        """Writes it as JSON."""
        Path(path).expanduser().write_text(json.dumps(self.as_json(), ensure_ascii=False), "utf-8")

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Reads what `save` wrote. A damaged file, or a newer version's, raises `ValueError`."""
        saved = read_json(Path(path).expanduser())
        if not isinstance(saved, dict) or saved.get("kind") != _KIND:
            raise InputError(f"{path} is not a saved router; `archetypes ship` writes one")
        if isinstance(saved.get("format"), int) and saved["format"] > FORMAT:
            raise InputError(f"{path} was written by a newer version; upgrade agent-archetypes")
        try:
            if saved.get("format") != FORMAT:
                raise InputError("it has no known `format`")
            return cls(saved.get("choices", ()), saved.get("base", ()), saved.get("weights", ()))
        except InputError as error:
            raise InputError(f"{path} is damaged: {error}") from None


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e100
