"""The language pairs on offer, and which of them a text needs."""

import itertools
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

from dragoman.errors import DragomanError, warn
from dragoman.languages.codes import (
    OTHER_SCRIPT,
    best_language,
    language_fit,
    language_name,
    language_tag,
    suggest_language,
)
from dragoman.languages.detection import (
    Guess,
    Odds,
    can_detect,
    is_target,
    other_language,
    rank_for_translating,
)
from dragoman.model_store.choosing import (
    Route,
    choose_models,
    default_pair,
    default_routes,
    replace_stand_ins,
    with_pivots,
)
from dragoman.model_store.config import Direction
from dragoman.model_store.directions import choose_direction
from dragoman.model_store.folder import ModelFolder
from dragoman.model_store.locate import locate
from dragoman.paths import PathLike
from dragoman.pipeline.checks.unstated_target import refuse_several_targets

UNSTATED = "und"
"""ISO 639's "undetermined". A model that never stated a language answers for any that no other model has."""
LanguagePair = tuple[str, str]


@dataclass(frozen=True)
class Choice:
    """A text's language, and the pair that translates it: None if it is in the target language already."""

    source: Guess
    pair: LanguagePair | None
    is_detected: bool = False


class LanguagePairs:
    def __init__(self, routes: Mapping[LanguagePair, Route]) -> None:
        self.routes = dict(routes)
        self.offered = self.routes.keys()
        """The default comes first."""
        self.languages = list(dict.fromkeys(code for pair in routes for code in pair))
        self._undetectable = {code for code in self.languages if not can_detect(code)}
        # With fifty languages, each of these takes longer than a translation.
        self._fitting = lru_cache(1024)(self._find_fitting)
        self._sources_of = lru_cache(256)(self._find_sources)

    def __str__(self) -> str:
        return self._listed(str)

    @property
    def _offer(self) -> str:
        return f"This server has: {self._listed(display_name)}."

    def _listed(self, name: Callable[[str], str]) -> str:
        listed = ", ".join(f"{name(source)} to {name(target)}" for source, target in list(self.routes)[:20])
        return listed + (f" and {len(self.routes) - 20} more" if len(self.routes) > 20 else "")

    def find(self, source: str, target: str) -> LanguagePair | None:
        """The pair that fits best. It writes no other script than the one asked for."""
        if (source, target) in self.routes:
            return source, target
        wanted = itertools.product(
            self._fitting(source, OTHER_SCRIPT), self._fitting(target, OTHER_SCRIPT + 1)
        )
        return next((pair for pair in wanted if pair in self.routes), None)

    def _find_fitting(self, asked: str, least: int) -> tuple[str, ...]:
        fits = {code: language_fit(asked, code) for code in self.languages}
        return *sorted((code for code in fits if fits[code] >= least), key=lambda code: -fits[code]), UNSTATED

    def targets_of(self, source: str) -> list[str]:
        return sorted(target for offered, target in self.routes if offered == source)

    def _find_sources(self, target: str) -> tuple[str, ...]:
        targets = self._fitting(target, OTHER_SCRIPT + 1)
        return tuple(source for source, offered in self.routes if offered in targets)

    def rank(self, text: str, odds: Odds | None = None, target: str | None = None) -> list[Guess]:
        """The likeliest languages of a text, under the codes that this server lists."""
        guesses = rank_for_translating(text, odds or Odds.of_sources(self.languages), target)
        return [Guess(self.listed_as(guess.language), guess.confidence) for guess in guesses]

    def other_language(self, text: str, language: str) -> str | None:
        """The one that a text is surely in, if that is not `language`."""
        found = other_language(text, language, self.languages)
        return found and self.listed_as(found)

    def listed_as(self, language: str) -> str:
        best = self._fitting(language, OTHER_SCRIPT)[0]
        return language.removesuffix("-Hans") if best == UNSTATED else best

    def odds(self, target: str) -> Odds:
        """Of the languages of a text that is to be translated into `target`."""
        expected = self._sources_of(target)
        if not expected:
            raise DragomanError(f"No model here translates into {display_name(target)}. {self._offer}")
        return Odds.of_sources(expected, target)

    def detect(self, text: str, target: str, odds: Odds) -> Guess:
        """For a text whose language was not named. It may be one that no model has."""
        expected, guesses = self._sources_of(target), self.rank(text, odds, target)
        if guesses and self.can_serve(guesses[0], target):
            return guesses[0]
        # The identifier cannot speak against a language that it does not know.
        unknown = [code for code in expected if code in self._undetectable]
        return Guess((unknown or expected)[0], 0.0) if unknown or not guesses else guesses[0]

    def settle(self, guesses: Sequence[Guess], target: str) -> list[Choice]:
        """For the detected languages of one request's texts.

        One that no model has gives way to the commonest of the others: it is most often a name or a dish.
        """
        surest = {guess.language: guess for guess in sorted(guesses, key=lambda guess: guess.confidence)}
        served = {code: guess for code, guess in surest.items() if self.can_serve(guess, target)}
        if not any(guess.confidence for guess in served.values()):
            for guess in surest.values():
                if guess.language not in served:
                    raise DragomanError(
                        f"The text seems to be {display_name(guess.language)}, which no model here "
                        f"translates into {display_name(target)}. If it is not, name its language. "
                        f"{self._offer}"
                    )
        pairs = {code: self.choice(guess, target).pair for code, guess in served.items()}
        counts = Counter(guess.language for guess in guesses if pairs.get(guess.language))
        usual = Guess(max(counts, key=counts.__getitem__, default=self._sources_of(target)[0]), 0.0)
        otherwise = self.choice(usual, target)
        return [
            Choice(each, pairs[each.language], is_detected=True) if each.language in pairs else otherwise
            for each in guesses
        ]

    def can_serve(self, source: Guess, target: str) -> bool:
        return bool(self.find(source.language, target)) or is_target(source.language, target)

    def choice(self, source: Guess, target: str) -> Choice:
        pair = self.find(source.language, target)
        if is_target(source.language, target) and best_language(target, self.languages):
            return Choice(source, pair if pair and is_target(*pair) else None)
        if pair is None:
            asked = f"{display_name(source.language)} into {display_name(target)}"
            raise DragomanError(f"No model here translates {asked}. {self._offer}")
        return Choice(source, pair)


def display_name(code: str) -> str:
    return "Unnamed language" if code == UNSTATED else language_name(code)


def stated_language(language: str) -> str | None:
    tag = language_tag(language)
    return None if tag == UNSTATED else tag


def stated_languages(pair: LanguagePair) -> list[str | None]:
    return [None if code == UNSTATED else code for code in pair]


def from_to(source: str, target: str) -> str:
    return f"from {display_name(source)} to {display_name(target)}"


def find_pairs(models: Sequence[PathLike], sources: Sequence[str], targets: Sequence[str]) -> LanguagePairs:
    """Those of the models, or else of the default models on disk, narrowed to the given languages, if any.

    This is the only place where the server may fetch a model.
    """
    sources, targets = (list(map(language_tag, codes)) for codes in (sources, targets))
    return LanguagePairs(_named_routes(models, sources, targets) if models else _defaults(sources, targets))


def _named_routes(
    models: Sequence[PathLike], sources: Sequence[str], targets: Sequence[str]
) -> dict[LanguagePair, Route]:
    """A pair goes to the first model that has it, or else through English."""
    folders = [locate(model) for model in models]
    with_english = [[*codes, "en"] if codes else [] for codes in (sources, targets)]
    direct: dict[LanguagePair, Route] = {}
    for folder in folders:
        for pair, direction in _offered(folder, *with_english).items():
            direct.setdefault(pair, [(folder, direction)])
    routes = {
        (source, target): route
        for (source, target), route in with_pivots(direct).items()
        if (not sources or source in sources) and (not targets or target in targets)
    }
    if not routes:
        raise DragomanError(
            f"{models[0]} offers no pair with these languages.{suggest_language(*sources, *targets)} "
            "`dragoman info` lists the pairs of a model."
        )
    used = {id(folder) for route in routes.values() for folder, _ in route}
    for model, folder in zip(models, folders, strict=True):
        last_steps = ((target, *route[-1]) for (_, target), route in routes.items())
        refuse_several_targets(
            model, (code for code, last, asked in last_steps if last is folder and not asked.target)
        )
        if id(folder) in used:
            folder.weights()  # It reads none, but notices a file that is missing or cut short.
        else:
            warn(f"{model} adds no language pair, so it is not served.", "model")
    return routes


def _offered(
    folder: ModelFolder, sources: Sequence[str], targets: Sequence[str]
) -> dict[LanguagePair, Direction]:
    if folder.config.language_tokens:
        return _between_any(folder, sources, targets)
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


def _between_any(
    folder: ModelFolder, sources: Sequence[str], targets: Sequence[str]
) -> dict[LanguagePair, Direction]:
    """A model such as NLLB has tens of thousands of pairs, so a side that is not named is its default's."""
    default, offered = folder.config.directions[0], {}
    for pair in itertools.product(sources or [str(default.source)], targets or [str(default.target)]):
        with suppress(DragomanError):
            offered[pair] = choose_direction(folder, *pair)
    return offered


def _narrow(stated: str | None, all_stated: Sequence[str], wanted: Sequence[str]) -> Sequence[str]:
    """The codes under which one side of a direction is served."""
    if not wanted:
        return [language_tag(stated or UNSTATED)]
    return [code for code in wanted if stated is None or best_language(code, all_stated) == stated]


def _defaults(sources: Sequence[str], targets: Sequence[str]) -> dict[LanguagePair, Route]:
    """What was asked for and is not on disk is fetched, as `translate` would."""
    unnamed: list[str | None] = [None]
    sides = itertools.product([*sources] or unnamed, [*targets] or unnamed)
    wanted = [(source, target) for source, target in sides if source is None or source != target]
    if not wanted:
        raise DragomanError("The source and the target are the same language. Check --from and --to.")
    routes: dict[LanguagePair, Route] = {}
    on_disk = default_routes()
    if replace_stand_ins(route for pair in wanted for route in _matching(on_disk, *pair).values()):
        on_disk = default_routes()
    for source, target in wanted:
        found = _matching(on_disk, source, target)
        if not found:
            route = choose_models(source, target)
            on_disk = default_routes()
            found = _matching(on_disk, source, target) or {default_pair(source, target): route}
        routes |= found
    usual = default_pair(*wanted[0])
    return dict(sorted(routes.items(), key=lambda each: (each[0] != usual, each[0][0] != usual[0])))


def _matching(
    routes: Mapping[LanguagePair, Route], source: str | None, target: str | None
) -> dict[LanguagePair, Route]:
    """The routes that fit best, under the codes that were asked for. None stands for any language."""

    def fit(pair: LanguagePair) -> list[int]:
        asked = zip((target, source), reversed(pair), strict=True)
        return [language_fit(code, offered) for code, offered in asked if code]

    found: dict[LanguagePair, Route] = {}
    for pair in sorted(routes, key=fit, reverse=True):
        if all(each > OTHER_SCRIPT for each in fit(pair)):
            found.setdefault((source or pair[0], target or pair[1]), routes[pair])
    return found
