"""The language pairs on offer, all loaded before the first request, and which of them a text needs."""

import itertools
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from dragoman.decoding.engine import Engine, EngineOptions
from dragoman.errors import DragomanError, warn
from dragoman.languages import OTHER_SCRIPT, best_language, language_fit, language_name, language_tag
from dragoman.model_store.choosing import choose_models
from dragoman.model_store.config import Direction
from dragoman.model_store.folder import ModelFolder
from dragoman.model_store.locate import locate
from dragoman.pipeline.detection import Guess, can_detect, rank_languages
from dragoman.pipeline.pipeline import Pipeline

UNSTATED = "und"
"""ISO 639's "undetermined". A model that never stated a language answers for any that no other model has."""
LanguagePair = tuple[str, str]


@dataclass(frozen=True)
class Choice:
    """A text's language, and the pair that translates it: None if it is in the target language already."""

    source: Guess
    pair: LanguagePair | None


class LanguagePairs:
    def __init__(self, pipelines: Mapping[LanguagePair, Pipeline]) -> None:
        self.pipelines = dict(pipelines)
        self.offered = list(pipelines)
        self.languages = list(dict.fromkeys(code for pair in pipelines for code in pair))
        self._undetectable = {code for code in self.languages if not can_detect(code)}

    def __str__(self) -> str:
        listed = ", ".join(f"{source} to {target}" for source, target in list(self.pipelines)[:20])
        return listed + (f" and {len(self.pipelines) - 20} more" if len(self.pipelines) > 20 else "")

    def find(self, source: str, target: str) -> LanguagePair | None:
        """The pair that fits best. It writes no other script than the one asked for."""
        if (source, target) in self.pipelines:
            return source, target
        wanted = itertools.product(
            self._fitting(source, OTHER_SCRIPT), self._fitting(target, OTHER_SCRIPT + 1)
        )
        return next((pair for pair in wanted if pair in self.pipelines), None)

    def _fitting(self, asked: str, least: int) -> list[str]:
        fits = {code: language_fit(asked, code) for code in self.languages}
        return [
            *sorted((code for code in fits if fits[code] >= least), key=lambda code: -fits[code]),
            UNSTATED,
        ]

    def targets_of(self, source: str) -> list[str]:
        return sorted(target for offered, target in self.pipelines if offered == source)

    def sources_of(self, target: str) -> list[str]:
        targets = self._fitting(target, OTHER_SCRIPT + 1)
        return [source for source, offered in self.pipelines if offered in targets]

    def rank(self, text: str, expected: Collection[str] = ()) -> list[Guess]:
        """The likeliest languages of a text, under the codes that this server lists."""
        guesses = rank_languages(text, expected, self.languages)
        return [Guess(self._listed_as(guess.language), guess.confidence) for guess in guesses]

    def _listed_as(self, language: str) -> str:
        return best_language(language, self.languages) or language.removesuffix("-Hans")

    def detect(self, text: str, target: str) -> Choice:
        """For a text whose language was not named."""
        expected = self.sources_of(target)
        if not expected:
            raise DragomanError(f"No model here translates into '{target}'. This server has: {self}.")
        guesses = self.rank(text, expected)
        if guesses and (_is_same(guesses[0].language, target) or self.find(guesses[0].language, target)):
            return self.choice(guesses[0], target)
        # The identifier cannot speak against a language that it does not know.
        unknown = [code for code in expected if code in self._undetectable]
        if unknown or not guesses:
            return self.choice(Guess((unknown or expected)[0], 0.0), target)
        raise DragomanError(
            f"The text seems to be {display_name(guesses[0].language)}, which no model here translates into "
            f"{display_name(target)}. If it is not, name its language. This server has: {self}."
        )

    def choice(self, source: Guess, target: str) -> Choice:
        pair = self.find(source.language, target)
        if _is_same(source.language, target) and best_language(target, self.languages):
            return Choice(source, pair if pair and _is_same(*pair) else None)
        if pair is None:
            raise DragomanError(
                f"No model here translates '{source.language}' to '{target}'. This server has: {self}."
            )
        return Choice(source, pair)


def _is_same(source: str, target: str) -> bool:
    return language_fit(source, target) > OTHER_SCRIPT


def display_name(code: str) -> str:
    return "Unnamed language" if code == UNSTATED else language_name(code)


def load_pairs(
    models: Sequence[str | os.PathLike[str]],
    sources: Sequence[str],
    targets: Sequence[str],
    options: EngineOptions,
) -> LanguagePairs:
    """Each model's pairs, narrowed to the given languages, if any. A pair goes to the first model with it."""
    sources, targets = (list(map(language_tag, codes)) for codes in (sources, targets))
    if not models:
        return _default_pairs(sources, targets, options)
    pipelines: dict[LanguagePair, Pipeline] = {}
    for model in models:
        folder = locate(model)
        new = {
            pair: each for pair, each in _offered(folder, sources, targets).items() if pair not in pipelines
        }
        if new:
            engine = Engine(folder, options)
            by_direction = {direction: Pipeline(engine, direction) for direction in set(new.values())}
            pipelines |= {pair: by_direction[direction] for pair, direction in new.items()}
        elif pipelines:
            warn(f"{model} adds no language pair, so it is not served.")
        else:
            raise DragomanError(
                f"{model} offers no pair with these languages. `dragoman info` lists the pairs of a model."
            )
    return LanguagePairs(pipelines)


def _offered(
    folder: ModelFolder, sources: Sequence[str], targets: Sequence[str]
) -> dict[LanguagePair, Direction]:
    # A model with language tags has one direction without, which promises no language.
    directions = [each for each in folder.config.directions if each.target] or folder.config.directions
    stated_sources = list(dict.fromkeys(each.source for each in directions if each.source))
    stated_targets = list(dict.fromkeys(each.target for each in directions if each.target))
    offered: dict[LanguagePair, Direction] = {}
    for direction in directions:
        for pair in itertools.product(
            _narrow(direction.source, stated_sources, sources),
            _narrow(direction.target, stated_targets, targets),
        ):
            offered.setdefault(pair, direction)
    return offered


def _narrow(stated: str | None, all_stated: Sequence[str], wanted: Sequence[str]) -> Sequence[str]:
    """The codes under which one side of a direction is served."""
    if not wanted:
        return [language_tag(stated or UNSTATED)]
    return [code for code in wanted if stated is None or best_language(code, all_stated) == stated]


def _default_pairs(sources: Sequence[str], targets: Sequence[str], options: EngineOptions) -> LanguagePairs:
    unnamed: list[str | None] = [None]
    wanted = itertools.product([*sources] or unnamed, [*targets] or unnamed)
    routes = [
        choose_models(source, target) for source, target in wanted if source is None or source != target
    ]
    if not routes:
        raise DragomanError("The source and the target are the same language. Check --from and --to.")
    if any(len(route) > 1 for route in routes):
        sources, targets = [*sources, "en"], [*targets, "en"]
    paths = dict.fromkeys(folder.path for route in routes for folder, _ in route)
    return load_pairs(list(paths), sources, targets, options)
