"""Turn text in any language into the terms that searches compare."""

import re
import unicodedata

import Stemmer

_TOO_COMMON = """
a an the and or but if then as at by for in into of on to with no not such there
it they their that this these is are was were be will do does did has have had s
what which who whom whose when where why how
в во на с со к у о об от до из за по под над при про для без через перед после между
и а но или да же ли бы не ни нет если чтобы чем то тоже только уже еще даже ведь вот ну
я ты он она оно мы вы они меня мне тебя его ему ее ей нас вас вам их им него нее ней ним них
мой моя себя себе свою этот эта это эти эту этого этой этом тот того том такой так там тут здесь
все всех всего всю быть был была было были будет есть может можно надо
кто что чего какой какая какие как где куда когда зачем почему
"""
STOPWORDS = frozenset(_TOO_COMMON.split())

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: no spaces, or endings joined to the word.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff"
)
# `\w` leaves out the vowel signs of Indic scripts, which would cut their words apart.
_INDIC = "\u0900-\u0963\u0966-\u0dff"
_WORD = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W_{_UNSPACED}]|[{_INDIC}])+)")
_ACCENTS = re.compile("[\u0300-\u0305\u0307-\u036f]")  # not the breve, which makes Russian й
_SMALL_FIGURE = re.compile(r"(?<=\d)(?=[²³¹⁰⁴-₉¼-¾⅐-⅞])")  # 1987² is not 19872
_CYRILLIC = re.compile("[\u0400-\u04ff]")


def fold(text: str) -> str:
    """Drop the differences that people ignore when they type: case, accents and width."""
    if text.isascii():
        return text.lower()
    decomposed = unicodedata.normalize("NFKD", _SMALL_FIGURE.sub(" ", text)).casefold()
    return unicodedata.normalize("NFC", _ACCENTS.sub("", decomposed))


def words(text: str) -> list[str]:
    """Folded words. Scripts without spaces give their characters and each adjacent pair."""
    found: list[str] = []
    for unspaced, word in _WORD.findall(fold(text)):
        if word:
            found.append(word)
        else:
            found.extend(unspaced)
            found.extend(unspaced[i : i + 2] for i in range(len(unspaced) - 1))
    return found


def stems(folded_words: list[str]) -> list[str]:
    # A stemmer keeps state, so threads cannot share one.
    english, russian = Stemmer.Stemmer("english", 0), Stemmer.Stemmer("russian", 0)
    return [(russian if _CYRILLIC.match(word) else english).stemWord(word) for word in folded_words]
