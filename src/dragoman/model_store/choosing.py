"""Chooses the route for a language pair: one model, or two that meet in English."""

import dataclasses
import itertools
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from dragoman.cache_folder import cache_folder
from dragoman.errors import DragomanError, warn
from dragoman.languages.codes import (
    OTHER_SCRIPT,
    is_language,
    is_surely_pair,
    language_fit,
    language_name,
    language_tag,
    normalise_language,
    suggest_language,
)
from dragoman.model_store.config import Direction
from dragoman.model_store.directions import choose_direction
from dragoman.model_store.folder import ModelFolder
from dragoman.model_store.imports import cached_names, open_import, place_of
from dragoman.model_store.locate import config_of, locate, locate_firefox
from dragoman.model_store.names import route_names
from dragoman.model_store.opus import OPUS, opus_offers
from dragoman.model_store.sources import (
    FIREFOX,
    FURTHER_SOURCES,
    T5_OFFERS,
    FetchError,
    Offer,
    firefox_offer,
    served_by,
)
from dragoman.paths import PathLike

if TYPE_CHECKING:
    from dragoman.model_store.registry import RegistryEntry

Route = list[tuple[ModelFolder, Direction]]
"""One model, or two of which the first translates into English."""

_PIVOT = "en"
_LISTED = 20
_SLOW = (
    1.0  # Seconds. A registry that takes longer to fail is left alone for a day, where a stand-in will do.
)
_DAY = 86_400


def choose_route(model: PathLike | ModelFolder | None, source: str | None, target: str | None) -> Route:
    """With no model, the languages choose one, or two through English. `FIRST,SECOND` names two."""
    if model is None:
        return choose_models(source, target)
    first, *rest = map(locate, _models_of(model))
    if not rest:
        return [(first, choose_direction(first, source, target))]
    return [_step(first, source, _PIVOT), _step(rest[0], _PIVOT, target)]


def _models_of(model: PathLike | ModelFolder) -> Sequence[PathLike | ModelFolder]:
    return route_names(model) if isinstance(model, str) else [model]


def source_languages(model: PathLike | ModelFolder | None) -> set[str]:
    """Those that the model reads, or else the default models on disk."""
    if model is None:
        return {_PIVOT, *_default_sources(cache_folder(), tuple(cached_names()))}
    return {each.source for each in config_of(_models_of(model)[0]).directions if each.source}


@lru_cache(1)
def _default_sources(_cache: Path, _names: tuple[str, ...]) -> frozenset[str]:
    """The models' settings are read again only once a model has come or gone."""
    return frozenset(source for source, _ in default_routes())


def sole_target(model: PathLike | ModelFolder | None) -> str | None:
    """That of a model which translates into one language."""
    if model is None:
        return None
    config = config_of(_models_of(model)[-1])
    targets = {each.target if each.target != each.source else None for each in config.directions}
    return targets.pop() if len(targets) == 1 and not config.language_tokens else None


def choose_models(source: str | None, target: str | None, *, prefers_disk: bool = True) -> Route:
    """The first route that works, fetched if need be: on disk, Firefox's, OPUS-MT, t5-small, or a mixture.

    Without `prefers_disk`, what is on disk does not stand in the way of a better source.
    """
    return _Chooser(prefers_disk).first_working(*default_pair(source, target))


def default_routes() -> dict[tuple[str, str], Route]:
    """What `choose_models` gives for each pair that is on disk. It reads no weights and needs no network."""
    on_disk = _offers_on_disk()
    steps = {}
    for offer in itertools.chain(*on_disk):
        try:
            steps[offer] = _step(open_import(place_of(offer.name)), offer.source, offer.target)
        except DragomanError as error:
            warn(f"{offer.name} is left out: {error}", "model")
    routes: dict[tuple[str, str], Route] = {}
    for offer, step in steps.items():
        routes.setdefault((offer.source, offer.target), [step])
    return with_pivots(routes)


def replace_stand_ins(routes: Iterable[Route]) -> bool:
    """Fetch Firefox's model, if it can be had, for each step that has a stand-in. False if none has."""
    pairs = {(direction.source, direction.target) for route in routes for _, direction in route}
    stand_ins = {
        (each.source, each.target) for each in itertools.chain(*_offers_on_disk()) if _is_stand_in(each)
    }
    wanted = stand_ins.intersection(pairs)
    for pair in sorted(wanted):
        with suppress(DragomanError):  # It is reported when the pair is used.
            choose_models(*pair)
    return bool(wanted)


def with_pivots(direct: dict[tuple[str, str], Route]) -> dict[tuple[str, str], Route]:
    """These routes of one model each, and then those that two of them make through English."""
    routes = dict(direct)
    into = {source: route for (source, target), route in routes.items() if target == _PIVOT}
    out_of = {target: route for (source, target), route in routes.items() if source == _PIVOT}
    for source, target in itertools.product(into, out_of):
        if normalise_language(source) != normalise_language(target):
            routes.setdefault((source, target), into[source] + out_of[target])
    return routes


def check_language(code: str) -> None:
    """With no model, a language has to be a real one."""
    if not is_language(code):
        advice = suggest_language(code) or " Give a code such as 'de', or a --model."
        raise DragomanError(f"Unknown language '{code}'.{advice}")
    if is_surely_pair(code):
        source, target = code.lower().split("-")
        raise DragomanError(f"'{source}-{target}' is two languages. Write --from {source} --to {target}.")


def default_pair(source: str | None, target: str | None) -> tuple[str, str]:
    """As tags. A side that is not given is English; with neither, English to German."""
    source = _PIVOT if source is None else language_tag(source)
    if target is None:
        target = "de" if normalise_language(source) == _PIVOT else _PIVOT
    target = language_tag(target)
    check_language(source)
    check_language(target)
    if normalise_language(source) == normalise_language(target):
        name = language_name(normalise_language(source))
        raise DragomanError(f"Source and target are both {name}. Give --from and --to different ones.")
    return source, target


class _Chooser:
    """One choice. It asks for the registry's index at most once, and tries no model twice."""

    def __init__(self, prefers_disk: bool) -> None:
        self._prefers_disk = prefers_disk
        self._on_disk = _offers_on_disk()
        self._failed: set[str] = set()
        self._failures: list[str] = []
        self._registry_fault: str | None = None

    def _candidates(self, source: str, target: str) -> Iterator[Sequence[Offer]]:
        """The routes in order of preference. Those on disk need no network, unless they are stand-ins."""
        if self._prefers_disk:
            for offers in itertools.chain(
                _direct(self._on_disk, source, target), _through_english(self._on_disk, source, target)
            ):
                if any(map(_is_stand_in, offers)) and not _registry_was_slow() and self._index:
                    yield from _direct([self._firefox], source, target)
                    halves = self._on_disk if len(offers) > 1 else []
                    yield from _through_english([self._firefox, *halves], source, target)
                yield offers
        firefox = [self._firefox]
        if self._registry_fault:
            self._failures.append(self._registry_fault)
        others = [opus_offers(), T5_OFFERS]
        yield from _direct(firefox, source, target)
        yield from _through_english(firefox, source, target)
        yield from _direct(others, source, target)
        on_disk = self._on_disk if self._prefers_disk else []
        yield from _through_english([*on_disk, *firefox, *others], source, target)

    def first_working(self, source: str, target: str) -> Route:
        for offers in self._candidates(source, target):
            if self._failed.isdisjoint(offer.name for offer in offers):
                stops = [source, target] if len(offers) == 1 else [source, _PIVOT, target]
                if route := self._open(offers, stops):
                    for failure in self._failures:
                        warn(
                            f"{failure} Using {' and '.join(offer.name for offer in offers)} instead.",
                            "model",
                        )
                    self._note_stand_ins(offers)
                    return route
        raise self._no_model(source, target)

    def _note_stand_ins(self, offers: Sequence[Offer]) -> None:
        """An OPUS-MT model stands in for Firefox's until the registry is known to have none for the pair."""
        if "_index" not in vars(self):  # It was not asked.
            return
        is_settled = self._index and not any(name.startswith(FIREFOX) for name in self._failed)
        for offer in offers:
            with suppress(OSError):
                if is_settled:
                    _stand_in_mark(offer).unlink(missing_ok=True)
                elif offer.name.startswith(OPUS):
                    _stand_in_mark(offer).touch()

    @cached_property
    def _firefox(self) -> list[Offer]:
        """Those on disk and in the registry, without any that a better one replaces."""
        listed = [each for entry in self._index.values() for each in served_by(entry.offer)]
        return _without_replaced([*self._on_disk[0], *listed])

    @cached_property
    def _index(self) -> dict[str, "RegistryEntry"]:
        from dragoman.model_store.registry import read_index

        start = time.monotonic()
        try:
            return read_index()
        except FetchError as error:
            self._registry_fault = f"Firefox's models are out of reach: {error.reason}."
            if time.monotonic() - start > _SLOW:
                with suppress(OSError):
                    _slow_registry_mark().touch()
            return {}

    def _open(self, offers: Sequence[Offer], stops: Sequence[str]) -> Route | None:
        route = []
        for offer, (source, target) in zip(offers, itertools.pairwise(stops), strict=True):
            try:
                is_firefox = offer.name.startswith(FIREFOX)
                folder = locate_firefox(offer.name, lambda: self._index) if is_firefox else locate(offer.name)
                route.append(_step(folder, source, target))
            except DragomanError as error:
                reason = error.reason if isinstance(error, FetchError) else str(error).rstrip(".")
                self._failed.add(offer.name)
                self._failures.append(f"{_in_words(offer)} could not be fetched: {reason}.")
                return None
        return route

    def _no_model(self, source: str, target: str) -> DragomanError:
        pair = f"{language_name(source)} to {language_name(target)}"
        pairs = sorted({f"{offer.source}-{offer.target}" for offer in itertools.chain(*_offers_on_disk())})
        listed = ", ".join(pairs[:_LISTED]) + (", …" if len(pairs) > _LISTED else "")
        if self._failures:
            opening, remedy = f"No model for {pair} is on disk or within reach.", "Try again when online"
        else:
            opening = f"No default model translates {pair}, directly or through English."
            remedy = "See `dragoman models --available`"
        closing = f"On disk: {listed or 'nothing'}. {remedy}, or name a model with --model."
        return DragomanError(" ".join([opening + suggest_language(source, target), *self._failures, closing]))


def _offers_on_disk() -> list[Sequence[Offer]]:
    """Firefox's, OPUS-MT's and t5-small's. Any other model is used only when named."""
    names = cached_names()
    named = [firefox_offer(name) for name in names if name.startswith(FIREFOX)]
    firefox = _without_replaced([each for offer in named if offer for each in served_by(offer)])
    opus = opus_offers() if any(name.startswith(OPUS) for name in names) else ()
    return [[offer for offer in each if offer.name in names] for each in (firefox, opus, T5_OFFERS)]


def _without_replaced(firefox: Sequence[Offer]) -> list[Offer]:
    """Mozilla released one model for a group of languages, in place of the unreleased ones for each."""
    groups = {(offer.source, offer.target) for offer in firefox if offer.name in FURTHER_SOURCES}
    return [
        offer
        for offer in firefox
        if offer.name in FURTHER_SOURCES or (offer.source, offer.target) not in groups
    ]


def _is_stand_in(offer: Offer) -> bool:
    """Whether a model on disk is used only until Firefox's can be had."""
    if offer.name.startswith(FIREFOX):
        is_replaced = any(offer.source in sources for sources in FURTHER_SOURCES.values())
        return is_replaced and offer.target == _PIVOT and offer.name not in FURTHER_SOURCES
    return offer in T5_OFFERS or _stand_in_mark(offer).exists()


def _stand_in_mark(offer: Offer) -> Path:
    return place_of(offer.name) / f"stand-in-{offer.source}-{offer.target}"


def _slow_registry_mark() -> Path:
    return cache_folder() / "registry-was-slow"


def _registry_was_slow() -> bool:
    try:
        return 0 <= time.time() - _slow_registry_mark().stat().st_mtime < _DAY
    except OSError:
        return False


def _direct(sources: Iterable[Sequence[Offer]], source: str, target: str) -> Iterator[tuple[Offer]]:
    """From each source, the offer that fits best."""

    def fit(offer: Offer) -> tuple[int, int]:
        return language_fit(target, offer.target), language_fit(source, offer.source)

    for offers in sources:
        if fitting := [offer for offer in offers if min(fit(offer)) > OTHER_SCRIPT]:
            yield (max(fitting, key=fit),)


def _through_english(
    sources: Sequence[Sequence[Offer]], source: str, target: str
) -> Iterator[Sequence[Offer]]:
    hops = itertools.product(_direct(sources, source, _PIVOT), _direct(sources, _PIVOT, target))
    return (first + second for first, second in hops)


def _step(folder: ModelFolder, source: str | None, target: str | None) -> tuple[ModelFolder, Direction]:
    """A model of a language group does not state its source, which splitting and the checks go by."""
    direction = choose_direction(folder, source, target)
    return folder, dataclasses.replace(
        direction, source=direction.source or source, target=direction.target or target
    )


def _in_words(offer: Offer) -> str:
    maker = (
        "Firefox" if offer.name.startswith(FIREFOX) else "OPUS-MT" if offer.name.startswith(OPUS) else "T5"
    )
    return f"{maker}'s model for {language_name(offer.source)} to {language_name(offer.target)}"
