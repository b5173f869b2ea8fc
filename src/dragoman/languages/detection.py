"""Tells which language a text is in. The identifier is loaded on first use."""

import functools
import io
import re
from collections import Counter
from collections.abc import Callable, Collection, Sized
from dataclasses import dataclass
from typing import Any

from dragoman.languages.codes import best_language, known_language, language_fit
from dragoman.languages.table import LANGUAGES, function_words
from dragoman.text.words import is_unspaced

SAMPLE = 1000
"""How many characters are looked at."""
# A word or two fit dozens of languages. These prior odds settle such cases for a language that is at hand,
# and more so for one that can be translated as asked. A sentence's own evidence outweighs both.
_ODDS_IF_AT_HAND = 20
_ODDS_IF_EXPECTED = 120
_NOT_LANGUAGE = re.compile(r"\w{2,10}://\S+|[^\s@]{1,64}@\S+|[\d\s]+")
_SURE = 95
_FEWEST_WORDS = 6
_ENGLISH_SHARE = 0.12  # A third of the words of English prose are its function words.
_MOST_TOKENS_PER_WORD = 1.7


@dataclass(frozen=True)
class Guess:
    language: str
    """A two-letter code, or `zh-Hans` or `zh-Hant`."""
    confidence: float
    """From 0 to 100, as LibreTranslate gives it."""


def detect_language(text: str, expected: Collection[str] = ()) -> Guess | None:
    """The likeliest language, or None for a text without letters. Doubt goes to the `expected` ones."""
    return next(iter(rank_languages(text, expected)), None)


def rank_languages(text: str, expected: Collection[str] = (), at_hand: Collection[str] = ()) -> list[Guess]:
    """Up to three languages, the likeliest first."""
    sample = _NOT_LANGUAGE.sub(" ", text.lstrip()[:SAMPLE])
    if not any(map(str.isalpha, sample)):
        return []
    odds = {_label(code): _ODDS_IF_AT_HAND for code in at_hand}
    odds |= {_label(code): _ODDS_IF_EXPECTED for code in expected}
    weights = {label: chance * odds.get(label, 1) for label, chance in _identifier().rank(sample)}
    total = sum(weights.values())
    best = sorted(weights, key=weights.__getitem__, reverse=True)[:3]
    guesses = [Guess(_tag(label, sample), round(100 * weights[label] / total, 1)) for label in best]
    return [guesses[0], *(guess for guess in guesses[1:] if guess.confidence >= 5)]


def other_language(text: str, language: str, at_hand: Collection[str] = ()) -> str | None:
    """The language that a text is surely in, if that is not `language`."""
    guesses = rank_languages(text, [language], at_hand) if can_detect(language) else []
    if guesses and guesses[0].confidence >= _SURE and not language_fit(language, guesses[0].language):
        return guesses[0].language
    return None


def looks_foreign(text: str, language: str, encode: Callable[[str], Sized]) -> bool:
    """Whether the identifier, which takes longer to load than most jobs do, is worth asking.

    `encode` cuts a text into the tokens of a model that reads `language`.
    """
    code, words = known_language(language), re.findall(r"[^\W\d_]+", text.lower())
    if not code or max(len(words), sum(map(is_unspaced, text[:100])) / 2) < _FEWEST_WORDS:
        return False
    times = Counter(words)
    counts = {each: sum(times[word] for word in function_words(each)) for each in LANGUAGES}
    english = counts.pop("en")
    looks_english = english >= _ENGLISH_SHARE * len(words) and english > max(counts.values())
    if looks_english != (code == "en"):
        return True
    return not looks_english and len(encode(" ".join(words))) > _MOST_TOKENS_PER_WORD * len(words)


def can_detect(language: str) -> bool:
    """The identifier cannot speak for or against a language that it does not know."""
    return _label(language) is not None


@functools.lru_cache(1024)
def _label(language: str) -> str | None:
    return best_language(language, _identifier().labels)


def _tag(label: str, sample: str) -> str:
    if label != "zh":
        return label
    # GB 2312 holds the simplified characters and Big5 the traditional ones, in two bytes each.
    simplified, traditional = (len(sample.encode(name, "ignore")) for name in ("gb2312", "big5"))
    return "zh-Hant" if traditional > simplified else "zh-Hans"


@functools.cache
def _identifier() -> Any:
    """The library's own loader unpacks the model into a temporary file, for which there may be no room."""
    import lzma

    import numpy as np
    from py3langid.langid import MODEL_DIR, MODEL_FILE, LanguageIdentifier

    with np.load(io.BytesIO(lzma.decompress((MODEL_DIR / MODEL_FILE).read_bytes()))) as model:
        tables = model["ptc"], model["pc"], model["classes"].tolist(), model["nextmove"].data
        features, rows = model["out_feat"].tolist(), model["nextmove_row"].data
    identifier = LanguageIdentifier(*tables, features, norm_probs=True, tk_row=rows)
    identifier.set_languages([label for label in identifier.labels if known_language(label) == label])
    return identifier
