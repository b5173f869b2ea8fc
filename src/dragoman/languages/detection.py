"""Tells which language a text is in. The identifier is loaded on first use."""

import functools
import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sized
from dataclasses import dataclass, field, replace
from typing import Any

from dragoman.errors import DragomanError
from dragoman.languages.codes import (
    OTHER_SCRIPT,
    best_language,
    known_language,
    language_fit,
    suggest_language,
)
from dragoman.languages.table import LANGUAGES, function_words
from dragoman.text.words import is_unspaced

SAMPLE = 1000
"""How many characters are looked at."""
SURE = 95
"""A confidence."""
TARGET_EDGE = 1.5
"""To leave a text alone does less harm than to translate it from the wrong language."""
# A word or two fit dozens of languages, and prior odds settle that. A sentence outweighs them.
_ODDS_IF_SERVED = 5
_ODDS_IF_USUAL = 60
_ODDS_IF_EXPECTED = 120
_LEAST_CHANCE = 0.3  # Below this, the identifier's first choice is mostly one of its many rare languages.
_ODDS_IF_NO_CANDIDATE, _LEAST_CHANCE_IF_NO_CANDIDATE = 0.01, 0.99
_NOT_LANGUAGE = re.compile(r"\w{2,10}://\S+|[^\s@]{1,64}@\S+|[\d\s]+")
_PART_END = re.compile(r"\n|(?<=[.!?])\s")
_LIKELY, _SHARE_OF_PARTS = 25, 0.1  # The identifier is never sure of a word or two.
_FEWEST_WORDS = 6
_CERTAIN, _SHARE_TO_TRANSLATE = 99, 0.2  # For one sentence among others. A smaller share is a quotation.
_LONGEST_TIE = 100  # Characters.
_NEAR_TIE = -4.5, 2.0  # Leads in nats, beyond which the identifier is hardly ever wrong.
_ENGLISH_SHARE = 0.12  # A third of the words of English prose are its function words.
_MOST_TOKENS_PER_WORD = 1.7


@dataclass(frozen=True)
class Guess:
    language: str
    """A two-letter code, or `zh-Hans` or `zh-Hant`."""
    confidence: float
    """From 0 to 100, as LibreTranslate gives it."""


@dataclass(frozen=True)
class NearTie:
    """A text may be in a language that can be translated, or in the target language."""

    source: str
    lead: float
    """The logarithm of the odds that it is in `source`."""


@dataclass(frozen=True)
class Odds:
    """How much likelier than others some languages are, before a text is read."""

    by_label: Mapping[str | None, float] = field(default_factory=dict)
    if_faint: float = 1
    """For any other language, if the identifier gives it less than `least_chance`."""
    least_chance: float = _LEAST_CHANCE

    @classmethod
    def of_sources(cls, served: Collection[str], target: str | None = None) -> "Odds":
        """A language that can be translated wins a near tie, and the target wins one with those."""
        odds = cls({}, _ODDS_IF_SERVED / _ODDS_IF_EXPECTED if served else 1)._with(served, _ODDS_IF_SERVED)
        return odds._with([target] if target else [], _ODDS_IF_SERVED * TARGET_EDGE)

    @classmethod
    def of_candidates(cls, candidates: Collection[str], target: str | None = None) -> "Odds":
        """A text is in one of these or in the target language, unless it is plainly in another."""
        if unknown := [each for each in candidates if not can_detect(each)]:
            advice = suggest_language(unknown[0])
            raise DragomanError(
                f"The language '{unknown[0]}' cannot be detected, so it is no candidate.{advice}"
            )
        by_label = cls.of_sources(candidates, target).by_label
        return cls(by_label, _ODDS_IF_NO_CANDIDATE, _LEAST_CHANCE_IF_NO_CANDIDATE)

    def with_usual(self, usual: str, target: str | None = None, edge: float = 1) -> "Odds":
        """For one of many texts, most of which are in one language. `edge` is the target's over that."""
        return self._with([target] if target else [], _ODDS_IF_USUAL * edge)._with([usual], _ODDS_IF_USUAL)

    def expecting(self, languages: Collection[str]) -> "Odds":
        """For languages that someone has named."""
        return self._with(languages, _ODDS_IF_EXPECTED)

    def _with(self, languages: Collection[str], odds: float) -> "Odds":
        return replace(self, by_label={**self.by_label, **dict.fromkeys(map(_label, languages), odds)})

    def favours(self, language: str) -> bool:
        return _label(language) in self.by_label


def detect_language(text: str, expected: Collection[str] = ()) -> Guess | None:
    """The likeliest language, or None for a text without letters. Doubt goes to the `expected` ones."""
    return next(iter(rank_languages(text, Odds().expecting(expected))), None)


def rank_languages(text: str, odds: Odds) -> list[Guess]:
    """Up to three languages, the likeliest first."""
    sample, weights, total = _weighed(text, odds)
    if not weights:
        return []
    best = sorted(weights, key=weights.__getitem__, reverse=True)[:3]
    guesses = [Guess(_tag(label, sample), round(100 * weights[label] / total, 1)) for label in best]
    return [guesses[0], *(guess for guess in guesses[1:] if guess.confidence >= 5)]


def rank_for_translating(text: str, odds: Odds, target: str | None) -> list[Guess]:
    """The same, but the target gives way to a favoured language that a good part of the text is surely in."""
    guesses = rank_languages(text, odds)
    if not (guesses and is_target(guesses[0].language, target)):
        return guesses
    other = _language_of_part(text, odds, target)
    return [other] if other else guesses


def _language_of_part(text: str, odds: Odds, target: str | None) -> Guess | None:
    """Its confidence is its share of the text."""
    parts = _PART_END.split(text.strip()[:SAMPLE])
    if len(parts) < 2:
        return None
    lengths = Counter[str]()
    for part in filter(_is_long_enough, parts):
        guesses = rank_languages(part, odds)
        if guesses and guesses[0].confidence >= _CERTAIN:
            lengths[guesses[0].language] += len(part)
    others = [language for language in lengths if odds.favours(language) and not is_target(language, target)]
    if not others:
        return None
    language = max(others, key=lengths.__getitem__)
    share = lengths[language] / sum(map(len, parts))
    return Guess(language, round(100 * share, 1)) if share >= _SHARE_TO_TRANSLATE else None


def is_target(language: str, target: str | None) -> bool:
    return target is not None and language_fit(target, language) > OTHER_SCRIPT


def is_translated(text: str, source: str, target: str, *, surely: bool) -> bool:
    """Whether it is likelier in the target language than in any other, and `surely` beyond a near tie."""
    best = rank_languages(text, Odds().expecting([source, target]))
    return (
        bool(best) and is_target(best[0].language, target) and (best[0].confidence >= _CERTAIN or not surely)
    )


def near_tie(text: str, odds: Odds, target: str | None) -> NearTie | None:
    """Where a few words leave the identifier in doubt whether they need translating."""
    label = _label(target) if target and len(text) <= _LONGEST_TIE else None
    if label is None:
        return None
    sample, weights, _ = _weighed(text, odds)
    rivals = [each for each in odds.by_label if each and each != label and weights.get(each)]
    if not (rivals and weights.get(label)):
        return None
    rival = max(rivals, key=weights.__getitem__)
    lead = math.log(weights[rival]) - math.log(weights[label])
    is_near = _NEAR_TIE[0] < lead < _NEAR_TIE[1] and max(weights.values()) in (weights[rival], weights[label])
    return NearTie(_tag(rival, sample), lead) if is_near else None


def _weighed(text: str, odds: Odds) -> tuple[str, dict[str, float], float]:
    """The part of a text that is judged, each label's weight, and the weight that stands for certainty."""
    sample = _NOT_LANGUAGE.sub(" ", text.lstrip()[:SAMPLE])
    if not any(map(str.isalpha, sample)):
        return sample, {}, 0
    # The identifier knows words by the spaces around them, and a short text has few to spare.
    chances = _identifier().rank(f" {sample.strip()} ")
    by_label = odds.by_label
    weights = {
        label: chance * by_label.get(label, odds.if_faint if chance < odds.least_chance else 1)
        for label, chance in chances
    }
    return sample, weights, sum(chance * by_label.get(label, 1) for label, chance in chances)


def other_language(text: str, language: str, served: Collection[str] = ()) -> str | None:
    """The language that a text is surely in, if that is not `language`."""
    odds = Odds.of_sources(served).expecting([language])
    guesses = rank_languages(text, odds) if can_detect(language) else []
    if guesses and guesses[0].confidence >= SURE and not language_fit(language, guesses[0].language):
        return guesses[0].language
    return None


def is_surely_not(text: str, language: str) -> bool:
    """It may still be in doubt which of two related languages the text is in."""
    _, weights, total = _weighed(text, Odds().expecting([language]))
    own = weights.get(_label(language) or "")
    return own is not None and 100 * own < (100 - SURE) * total


def has_parts_in(text: str, language: str) -> bool:
    """Whether one of a text's lines or sentences is surely in this language, or a good share may be."""
    odds = Odds.of_sources([language])
    guesses = [best[0] for part in _PART_END.split(text) if (best := rank_languages(part, odds))]
    own = [guess.confidence for guess in guesses if language_fit(language, guess.language)]
    likely = sum(confidence >= _LIKELY for confidence in own)
    return max(own, default=0) >= SURE or likely > _SHARE_OF_PARTS * len(guesses)


def looks_foreign(text: str, language: str, encode: Callable[[str], Sized]) -> bool:
    """Whether the identifier, which takes longer to load than most jobs do, is worth asking.

    `encode` cuts a text into the tokens of a model that reads `language`.
    """
    code, words = known_language(language), re.findall(r"[^\W\d_]+", text.lower())
    if not (code and _is_long_enough(text)):
        return False
    counts = Counter(each for word in words for each in _languages_by_function_word().get(word, ()))
    english = counts.pop("en", 0)
    other = max(counts.values(), default=0)
    if english >= _ENGLISH_SHARE * len(words) and english > other:
        return code != "en"
    if code == "en" and other > english:
        return True
    # Names take many tokens in any language.
    plain = [word for word in re.findall(r"[^\W\d_]+", text) if not word[0].isupper()]
    words = plain if 2 * len(plain) >= _FEWEST_WORDS else words
    return len(encode(" ".join(words))) > _MOST_TOKENS_PER_WORD * len(words)


def _is_long_enough(text: str) -> bool:
    words = re.findall(r"[^\W\d_]+", text)
    return len(words) >= _FEWEST_WORDS or sum(map(is_unspaced, text[:100])) >= 2 * _FEWEST_WORDS


@functools.cache
def _languages_by_function_word() -> dict[str, list[str]]:
    languages: dict[str, list[str]] = {}
    for code in LANGUAGES:
        for word in function_words(code):
            languages.setdefault(word, []).append(code)
    return languages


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
    from dragoman.languages.identifier import load_identifier

    return load_identifier()
