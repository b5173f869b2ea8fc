"""The languages with which an office document marks its text, for spelling and hyphenation."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from dragoman.documents import non_prose
from dragoman.documents.document import Source
from dragoman.languages.codes import is_right_to_left, known_language, language_name

RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
# Editors keep a second and a third language for these scripts, and rarely set them.
_OWN_SETTING = "[\u0590-\u0e7f\u2e80-\ud7ff]"  # It is slow to compile.
_LETTER = re.compile(r"[^\W\d_]")
_SAMPLE = 2000

Marked = tuple[str, str]
"""A language tag, which may be empty, and a text."""


class Proofing:
    """`texts` is all of a document's text. Its own languages are the one that most of it is marked with,
    and the one that it is translated from. The first is often only the editor's default, so it counts as
    another language only if its text surely is in it, and some other text is marked as the source's."""

    def __init__(self, source: Source, texts: Iterable[Marked] = ()) -> None:
        self._source = source
        sizes: Counter[str] = Counter()
        samples: dict[str, list[str]] = defaultdict(list)
        right_to_left = total = 0
        for language, text in texts:
            if sizes[language] < _SAMPLE:
                samples[language].append(text)
            sizes[language] += len(text)
            total += len(text)
            right_to_left += 0 if text.isascii() else len(RIGHT_TO_LEFT.findall(text))
        self.main = max(sizes, key=sizes.__getitem__, default="") or source.source or "en"
        self.overruled: str | None = None
        """The language that most of the document is in, where only the rest of it is translated."""
        own = source.source
        if own and non_prose.is_foreign(self.main, own) and _is_among(own, sizes):
            from dragoman.languages.detection import other_language

            found = other_language(" ".join(samples[self.main]), own)
            if found and not non_prose.is_foreign(found, self.main):
                self.overruled, self.main = self.main, own
        self._is_right_to_left = 3 * right_to_left > total
        self._foreign: dict[str, bool] = {}
        self._warned: set[str] = set()

    def is_foreign(self, language: str) -> bool:
        if language not in self._foreign:
            is_other = non_prose.is_foreign(language, self.main, self._source.source)
            self._foreign[language] = is_other and bool(known_language(language))
        return self._foreign[language]

    def turns(self, target: str) -> bool:
        """Whether the translation is read in the other direction."""
        return is_right_to_left(target) != self._is_right_to_left

    def keeps_paragraph(self, texts: Sequence[Marked], place: str) -> bool:
        worded = [language for language, text in texts if _LETTER.search(text)]
        return bool(worded) and all(map(self.is_foreign, worded)) and self.keeps(texts, place)

    def keeps(self, texts: Sequence[Marked], place: str) -> bool:
        """Whether a stretch that is marked as foreign stays as it is. The mark is often a slip."""
        from dragoman.languages.detection import detect_language

        language = next((tag for tag, _ in texts if self.is_foreign(tag)), "")
        text = "".join(text for _, text in texts)
        guess = detect_language(text, [language, self._source.source or self.main])
        if guess is None or not non_prose.is_foreign(guess.language, self.main, self._source.source):
            return False
        name = language_name(language)
        if name not in self._warned:
            self._warned.add(name)
            self._source.warn(
                f"{self._source.name}, {place}: {text.strip()[:40]!r} is marked as {name}, so it is kept, "
                "like all such text. To have it translated, change its language in the editor."
            )
        return True


def _is_among(language: str, marks: Iterable[str]) -> bool:
    return any(mark and not non_prose.is_foreign(mark, language) for mark in marks)


def applies_to(language: str, text: str) -> str:
    """`language`, unless the text is in a script that it says nothing about."""
    return "" if not text.isascii() and max(text) >= "\u0590" and re.search(_OWN_SETTING, text) else language
