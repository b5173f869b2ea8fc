"""Tells which language a text is in, with py3langid, whose model comes inside its package."""

import functools
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from dragoman.languages import known_language

SAMPLE = 1000
"""How many characters are looked at."""

# A word or two fit dozens of languages. These prior odds settle such cases for a language that the server
# has, and more so for one that it can translate as asked. A sentence's own evidence outweighs both.
_ODDS_IF_SERVED = 20
_ODDS_IF_EXPECTED = 120
_NOT_LANGUAGE = re.compile(r"\w{2,10}://\S+|[^\s@]{1,64}@\S+|[\d\s]+")


@dataclass(frozen=True)
class Guess:
    language: str
    confidence: float
    """From 0 to 100, as LibreTranslate gives it."""


@functools.cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    identifier.set_languages([label for label in identifier.labels if known_language(label) == label])
    return identifier


class Detector:
    def __init__(self, served: Collection[str]) -> None:
        self._served = set(served)
        self._identifier = _identifier()
        # The identifier files Bokmål under Norwegian.
        self._names = {"no": "nb"} if "nb" in served and "no" not in served else {}
        self.languages = {self._names.get(label, label) for label in self._identifier.labels}

    def rank(self, text: str, expected: Collection[str] = ()) -> list[Guess]:
        """Up to three languages, the likeliest first. None for a text without letters."""
        sample = _NOT_LANGUAGE.sub(" ", text.lstrip()[:SAMPLE])
        if not any(map(str.isalpha, sample)):
            return []
        odds = dict.fromkeys(self._served, _ODDS_IF_SERVED) | dict.fromkeys(expected, _ODDS_IF_EXPECTED)
        weights = {}
        for label, probability in self._identifier.rank(sample):
            code = self._names.get(label, label)
            weights[code] = probability * odds.get(code, 1)
        total = sum(weights.values())
        best = sorted(weights, key=weights.__getitem__, reverse=True)[:3]
        guesses = [Guess(code, round(100 * weights[code] / total, 1)) for code in best]
        return [guesses[0], *(guess for guess in guesses[1:] if guess.confidence >= 5)]
