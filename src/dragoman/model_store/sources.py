"""What is known of public models before they are fetched: names, language pairs and licences."""

from typing import NamedTuple

from dragoman.errors import DragomanError, notify
from dragoman.languages.codes import split_pair

FIREFOX = "firefox:"
"""What the names of Firefox's models begin with."""
T5_SMALL = "google-t5/t5-small"

FURTHER_SOURCES = {f"{FIREFOX}sr-Latn-en": ("bs", "hr", "sr")}
"""Mozilla calls this model hbs-en, for Serbo-Croatian, whose standard tag is sr-Latn."""

# By the beginning of a name, as the makers state them.
_LICENCES = {
    FIREFOX: "MPL-2.0",
    "Helsinki-NLP/opus-": "CC-BY-4.0",
    "google-t5/": "Apache-2.0",
    "google/madlad400-": "Apache-2.0",
    "t5-": "Apache-2.0",
    "facebook/nllb-": "CC-BY-NC-4.0",
    "facebook/m2m100": "MIT",
    "openai/whisper-": "MIT",
}


class Offer(NamedTuple):
    """A model that may be chosen for a pair without being named."""

    name: str
    source: str
    target: str


class FetchError(DragomanError):
    """A source did not deliver. `reason` names no model, for a user who asked only for a pair."""

    def __init__(self, message: str, reason: str = "") -> None:
        super().__init__(message)
        self.reason = reason


T5_OFFERS = tuple(Offer(T5_SMALL, "en", target) for target in ("de", "fr", "ro"))


def firefox_offer(pair: str) -> Offer | None:
    """For `en-pt`, with or without the prefix and however its languages are spelled."""
    languages = split_pair(pair.removeprefix(FIREFOX))
    return Offer(FIREFOX + "-".join(languages), *languages) if languages else None


def served_by(offer: Offer) -> list[Offer]:
    """The offer itself, and one for each further source language that its model reads."""
    return [offer, *(offer._replace(source=source) for source in FURTHER_SOURCES.get(offer.name, ()))]


def licence_of(name: str) -> str | None:
    return next((licence for start, licence in _LICENCES.items() if name.startswith(start)), None)


def announce(name: str, size: int | None, remark: str = "") -> None:
    """Say what is about to be fetched."""
    licence = licence_of(name) or "as on its hub page"
    facts = [
        f"{size / 1e6:.0f} MB" if size else "",
        f"licence {licence}",
        "for non-commercial use only" if "-NC-" in licence else "",
        remark,
    ]
    notify(f"Fetching {name} ({', '.join(filter(None, facts))}).")
