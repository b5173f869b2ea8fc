"""Puts a text's translated sentences together again, with what lay between them."""

from dragoman.languages.codes import normalise_language
from dragoman.languages.table import language_row
from dragoman.pipeline.alignment.tags import Placed
from dragoman.text.words import Range, is_unspaced


class Joiner:
    """A translation in the making: translated sentences, and the source's own text between them."""

    def __init__(self, source: str, language: str | None) -> None:
        self._language = language
        self._source = source
        self._parts: list[str] = []
        self._read = self._written = 0

    def add(self, place: Range, translation: str) -> int:
        """Returns where the translation starts."""
        start, end = place
        between = self._source[self._read : start]
        if self._parts and not between.strip(" "):
            between = self._space(between, self._source[start], self._parts[-1][-1:], translation[:1])
        self._parts += [between, translation]
        self._read, self._written = end, self._written + len(between) + len(translation)
        return self._written - len(translation)

    def _space(self, between: str, source: str, before: str, after: str) -> str:
        """Between two sentences, given the source's first character and the translation's on either side."""
        if is_unspaced(before) or is_unspaced(after):
            if self._language is None:
                return between
            if not language_row(normalise_language(self._language)).spaced_sentences:
                return ""
        return between or (" " if is_unspaced(source) else "")

    def carried(self, placed: list[Placed]) -> list[Placed]:
        """Where marks go that lie in the text after the last sentence."""
        return [(offset + self._written - self._read, mark) for offset, mark in placed]

    def finish(self) -> str:
        return "".join([*self._parts, self._source[self._read :]])
