"""The language pairs on offer, all loaded before the first request, and which of them a text needs."""

import functools
import itertools
import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from dragoman.decoding.engine import Engine, EngineOptions
from dragoman.errors import DragomanError, warn
from dragoman.languages import known_language, language_name, normalise_language
from dragoman.model_store.locate import default_model, locate
from dragoman.pipeline.pipeline import Pipeline

UNSTATED = "und"
"""ISO 639's "undetermined". A model that never stated a language answers for any that no other model has."""
LanguagePair = tuple[str, str]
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


@dataclass(frozen=True)
class Choice:
    """A text's language, and the pair that translates it: None if it is in the target language already."""

    source: Guess
    pair: LanguagePair | None


class LanguagePairs:
    def __init__(self, pipelines: Mapping[LanguagePair, Pipeline]) -> None:
        self.pipelines = dict(pipelines)
        self.languages = list(dict.fromkeys(code for pair in pipelines for code in pair))
        self.detector = Detector(self.languages)

    def __str__(self) -> str:
        listed = ", ".join(f"{source} to {target}" for source, target in list(self.pipelines)[:20])
        return listed + (f" and {len(self.pipelines) - 20} more" if len(self.pipelines) > 20 else "")

    def find(self, source: str, target: str) -> LanguagePair | None:
        wanted = itertools.product((source, UNSTATED), (target, UNSTATED))
        return next((pair for pair in wanted if pair in self.pipelines), None)

    def targets_of(self, source: str) -> list[str]:
        return sorted(target for offered, target in self.pipelines if offered == source)

    def sources_of(self, target: str) -> list[str]:
        return [source for source, offered in self.pipelines if offered in (target, UNSTATED)]

    def detect(self, text: str, target: str) -> Choice:
        """For a text whose language was not named."""
        expected = self.sources_of(target)
        if not expected:
            raise DragomanError(f"No model here translates into '{target}'. This server has: {self}.")
        guesses = self.detector.rank(text, expected)
        if guesses and (guesses[0].language == target or self.find(guesses[0].language, target)):
            return self.choice(guesses[0], target)
        # The identifier cannot speak against a language that it does not know.
        unknown = [code for code in expected if code not in self.detector.languages]
        if unknown or not guesses:
            return self.choice(Guess((unknown or expected)[0], 0.0), target)
        raise DragomanError(
            f"The text seems to be {display_name(guesses[0].language)}, which no model here translates into "
            f"{display_name(target)}. If it is not, name its language. This server has: {self}."
        )

    def choice(self, source: Guess, target: str) -> Choice:
        pair = self.find(source.language, target)
        if source.language == target and target in self.languages:
            return Choice(source, pair if pair == (target, target) else None)
        if pair is None:
            raise DragomanError(
                f"No model here translates '{source.language}' to '{target}'. This server has: {self}."
            )
        return Choice(source, pair)


def display_name(code: str) -> str:
    return "Unnamed language" if code == UNSTATED else language_name(code)


def load_pairs(
    models: Sequence[str | os.PathLike[str]],
    sources: Sequence[str],
    targets: Sequence[str],
    options: EngineOptions,
) -> LanguagePairs:
    """Each model's pairs, narrowed to the given languages, if any. A pair goes to the first model with it."""
    sources, targets = (list(map(normalise_language, codes)) for codes in (sources, targets))
    pipelines: dict[LanguagePair, Pipeline] = {}
    for model in models or _default_models(sources, targets):
        folder, before = locate(model), len(pipelines)
        engine = None
        for direction in folder.config.directions:
            offered = itertools.product(
                _narrow(direction.source, sources), _narrow(direction.target, targets)
            )
            if new := [pair for pair in offered if pair not in pipelines]:
                engine = engine or Engine(folder, options)
                pipelines |= dict.fromkeys(new, Pipeline(engine, direction))
        if len(pipelines) == before and pipelines:
            warn(f"{model} adds no language pair, so it is not served.")
        elif not pipelines:
            raise DragomanError(
                f"{model} offers no pair with these languages. `dragoman info` lists the pairs of a model."
            )
    return LanguagePairs(pipelines)


def _narrow(stated: str | None, wanted: Sequence[str]) -> Sequence[str]:
    if stated is None:
        return wanted or [UNSTATED]
    return [stated] if not wanted or stated in wanted else []


def _default_models(sources: Sequence[str], targets: Sequence[str]) -> list[str]:
    unnamed: list[str | None] = [None]
    wanted = itertools.product([*sources] or unnamed, [*targets] or unnamed)
    names = [default_model(source, target) for source, target in wanted if source is None or source != target]
    if not names:
        raise DragomanError("The source and the target are the same language. Check --from and --to.")
    return list(dict.fromkeys(names))


@functools.cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    identifier.set_languages([label for label in identifier.labels if known_language(label) == label])
    return identifier


class Detector:
    """Tells which language a text is in, with py3langid, whose model comes inside its package."""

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
