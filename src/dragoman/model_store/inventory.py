"""Lists, fetches and removes the models that are known by a name."""

from dataclasses import dataclass
from pathlib import Path

from dragoman.errors import DragomanError, warn
from dragoman.languages.codes import known_language, split_pair, suggest_language
from dragoman.model_store.choosing import choose_models
from dragoman.model_store.folder import ModelFolder
from dragoman.model_store.imports import (
    cached_names,
    check_import,
    is_import,
    open_import,
    packed_place,
    place_of,
    remove_import,
)
from dragoman.model_store.locate import locate
from dragoman.model_store.names import refuse_malformed_pin, route_names, split_pins
from dragoman.model_store.opus import opus_offers
from dragoman.model_store.sources import FIREFOX, T5_OFFERS, FetchError, firefox_offer, licence_of, served_by


@dataclass(frozen=True)
class ListedModel:
    name: str
    """What `--model` takes."""
    pairs: list[str]
    """Such as `en-pt`. `any` stands for a language that the model does not state, or any of its many.
    A model that transcribes has only `speech`."""
    bytes: int | None
    """On disk. For a model that is yet to be fetched, the size of its weights where that is known."""
    licence: str | None
    path: Path | None


def list_models(*, available: bool = False) -> list[ListedModel]:
    """The models on disk. With `available`, the default models that can be fetched, the best source first."""
    if available:
        return _available()
    found = []
    for name in cached_names():
        try:
            found.append(describe(name, open_import(place_of(name))))
        except DragomanError as error:
            warn(f"{name} is damaged, and will be fetched again when it is needed: {error}", "model")
    return found


def fetch(pair_or_name: str) -> list[ModelFolder]:
    """The models that it names, or the best for a pair, with every byte checked."""
    folders = _fetch(pair_or_name)
    damaged = [folder for folder in folders if not _is_sound(folder)]
    return _fetch(pair_or_name) if damaged else folders


def _fetch(pair_or_name: str) -> list[ModelFolder]:
    name, pins = split_pins(pair_or_name)
    if pair := split_pair(name):
        return [folder.pinned(pins) for folder, _ in choose_models(*pair, prefers_disk=False)]
    sides = name.split("-")
    is_like_pair = len(sides) == 2 and all(map(str.isalpha, sides)) and any(map(known_language, sides))
    if is_like_pair and not Path(name).exists() and (advice := suggest_language(*sides)):
        raise DragomanError(f"Unknown pair '{name}'.{advice}")
    return [locate(each, kind="any") for each in route_names(pair_or_name)]


def _is_sound(folder: ModelFolder) -> bool:
    """By every byte. A damaged import is made again when it is next opened."""
    try:
        if is_import(folder.path):
            check_import(folder.path, thorough=True)
    except DragomanError:
        return False
    return True


def remove_model(name: str) -> None:
    """Delete a model that `list_models` gives. Nothing outside the cache is ever deleted."""
    names = cached_names()
    name, pins = (name, ()) if name in names else split_pins(name)  # A hub model's commit looks like a pin.
    refuse_malformed_pin(name)
    offer = firefox_offer(name) if name.startswith(FIREFOX) else None
    name = offer.name if offer else name
    if name not in names:
        raise DragomanError(f"No model named '{name}' is in the cache. It has: {', '.join(names) or 'none'}.")
    if pins:
        ModelFolder.open(place_of(name)).pinned(pins)
    remove_import(place_of(name))


def describe(name: str, folder: ModelFolder) -> ListedModel:
    config = folder.config
    directions = [each for each in config.directions if each.target] or config.directions
    pairs = [f"{each.source or 'any'}-{each.target or 'any'}" for each in directions]
    files = [*folder.path.rglob("[!.]*"), *packed_place(folder.path).glob("[!.]*")]
    size = sum(file.stat().st_size for file in files if file.is_file())
    pairs = ["any-any"] if config.language_tokens else list(dict.fromkeys(pairs))
    pairs = ["speech"] if config.speech else pairs
    return ListedModel(name, pairs, size, config.licence or licence_of(name), folder.path)


def _available() -> list[ListedModel]:
    from dragoman.model_store.registry import read_index

    try:
        index = read_index()
    except FetchError as error:
        warn(f"Firefox's models are left out: {error.reason}.", "model")
        index = {}
    pairs: dict[str, list[str]] = {}
    firefox = sorted(each for entry in index.values() for each in served_by(entry.offer))
    for offer in (*firefox, *sorted(opus_offers()), *T5_OFFERS):
        pairs.setdefault(offer.name, []).append(f"{offer.source}-{offer.target}")
    sizes = {name: entry.size for name, entry in index.items()}
    places = {name: place_of(name) for name in cached_names()}
    return [
        ListedModel(name, pairs[name], sizes.get(name), licence_of(name), places.get(name)) for name in pairs
    ]
