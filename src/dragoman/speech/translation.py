"""Translates what is said in a recording, each sentence from its own language."""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence

from dragoman.errors import DragomanError
from dragoman.files.tables import MissingLanguagesError
from dragoman.languages.codes import language_name, normalise_language
from dragoman.pipeline.detection.row_languages import is_target
from dragoman.pipeline.open_routes import OpenRoutes
from dragoman.pipeline.results import Notice, TranslatedSegment
from dragoman.pipeline.session import Session, Settings, open_session, read_glossary
from dragoman.speech.sentences import segment_of, timed_translation, whole_sentences
from dragoman.speech.transcript import Utterance
from dragoman.text.segment import Segment

Translate = Callable[[str, Sequence[Segment]], Iterable[TranslatedSegment] | None]
"""It takes a language and sentences in it, and gives None if no model reads that language."""


def translated(
    utterances: Iterable[Utterance], target: str, translate: Translate, at_once: int = 1
) -> Iterator[Utterance]:
    """Whole sentences. One that is in the target language is kept, and so is one that no model reads."""
    for language, run in itertools.groupby(whole_sentences(utterances), lambda each: each.language):
        if is_same_language(language, target):
            yield from run
            continue
        pair = f"{language_name(language)} into {language_name(target)}"
        unread = Notice("untranslated", f"No model translates {pair}, so it is kept.")
        while batch := list(itertools.islice(run, at_once)):
            results = translate(language, list(map(segment_of, batch)))
            if results is None:
                yield from (dataclasses.replace(each, notices=(*each.notices, unread)) for each in batch)
            else:
                yield from (timed_translation(*each, target) for each in zip(batch, results, strict=True))


def is_same_language(spoken: str, target: str) -> bool:
    """Speech has no script, so Chinese is not translated into Chinese of another."""
    return is_target(spoken, target) or normalise_language(spoken) == normalise_language(target)


class Sessions:
    """One for each language of a recording, opened when it is first heard."""

    def __init__(self, routes: OpenRoutes, settings: Settings) -> None:
        self._routes, self._settings = routes, settings
        self._opened: dict[str, Session | None] = {}
        self.failure: DragomanError | None = None
        """Why the first language that had no model had none."""

    def translate(self, language: str, segments: Sequence[Segment]) -> Iterable[TranslatedSegment] | None:
        session = self.session(language)
        return session.segments(segments) if session else None

    def session(self, language: str) -> Session | None:
        if language not in self._opened:
            self._opened[language] = self._open(language)
        return self._opened[language]

    def _open(self, language: str) -> Session | None:
        try:
            route = self._routes.route(language)
        except DragomanError as error:
            self.failure = self.failure or error
            return None
        settings = self._settings.updated({"source": language})
        try:
            read_glossary(settings, language, settings.target)
        except MissingLanguagesError:  # One file need not have terms for every language that is spoken.
            if self._settings.source:
                raise
            settings = settings.updated({"glossary": None, "glossary_columns": None})
        return open_session(settings, route)
