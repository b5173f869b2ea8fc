"""Cuts a text into sentences, and joins their translations. Whatever lies between them is copied."""

import itertools
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence

import sentencex

from dragoman.files.lines import split_lines
from dragoman.languages.codes import known_language, normalise_language
from dragoman.languages.table import any_of, in_any_language, language_row
from dragoman.model_store.directions import Framing
from dragoman.pipeline.alignment.tags import Placed
from dragoman.pipeline.options import Options
from dragoman.pipeline.protection.alphabet import Alphabet
from dragoman.text.offsets import Edit, OffsetMap, blanked
from dragoman.text.spans import ATOMS, Span, find_spans
from dragoman.text.words import SENTENCE_ENDS, Range, is_unspaced

LONGEST_SENTENCE = 128
"""In tokens. Few of the sentences that models learn from are longer, and on longer ones they skip clauses."""
LONGEST_UNSPLIT = 1024
_CHARACTERS_PER_TOKEN = 12  # More than any text has: beyond this, there is no need to count.
_WEIGHT_OF_HIDDEN = 0.01  # A span is one placeholder to the model, but a huge one still takes time.

HIDDEN = "\x00"
"""Fills a protected span in a masked text, so that nothing is cut inside one."""

_CLOSERS = "\"'”’“»«)]」』"
_ONE_PLAIN_SENTENCE = re.compile(r"""["']?[A-Za-z](?!\))[ "-\-/->@-~]*+(?<! )[.!?]?["']?""")
"""Most lines are this, and need no closer look: printable ASCII, with no stop but at the end."""
_QUOTATIVES = in_any_language("quotatives")
_WINDOW = 2000  # Characters. sentencex takes quadratic time.
_QUOTES = re.compile(r"[\"“”„«»\ud800-\udfff]|(?<!\w)['‘‚]|(?<=[.!?…])['’]")
_ANSWER_NO = re.compile(r"\bNo\.(?=\s+[A-Z][a-z' ])")  # Not the abbreviation of "number".
_FIELD = re.compile(r"[^\t\n\v\f\r\x1c-\x1e\x85\u2028\u2029]+")
_GLUED = re.compile(rf"[{re.escape(_CLOSERS)}]*")
_GLUED_UNSPACED = re.compile("[”’»)）\\]」』]*")
_GLUED_IN_QUOTATION = re.compile(f"'?{_GLUED_UNSPACED.pattern}\"?")
_LEADER = re.compile(r"(?:\s|(?:[-–—*+•·>#|]{1,6}|\[[ xX]\]|\(?\d{1,2}\)|\(?[a-z]\))\s)*+")
_BREAKS = (
    (r"[.!?…]\S?\s+|[。！？]", 1.0),
    (r";\s+|；", 0.9),
    (r":\s+|\s[-–—]+\s+|—|：", 0.8),
    (rf",\s+(?=(?:{any_of('conjunctions')})\s)", 0.7),
    (r",\s+|[，、]", 0.55),
    (r"\s+", 0.2),
    (r"[^\w\x00]", 0.1),
)


class Splitter:
    def __init__(self, framing: Framing, alphabet: Alphabet) -> None:
        self._language = normalise_language(framing.direction.source) if framing.direction.source else None
        room = max(framing.room, 1)
        # A translation is often longer than its source, and must fit the model's positions too.
        self._limit, self._unsplit_limit = (
            min(LONGEST_SENTENCE, room * 2 // 3 + 1),
            min(LONGEST_UNSPLIT, room),
        )
        # A model of no known language, or with no letters, may well have been trained on rows of numbers.
        letters = any(not alphabet.unknown_characters(letter) for letter in "aeаαاאकの的이")
        self._reads_numbers = not letters or not known_language(self._language or "")

    def limit(self, options: Options) -> int:
        """The tokens past which a sentence is divided."""
        return self._limit if options.split else self._unsplit_limit

    def split(
        self, text: str, options: Options, stays_whole: Callable[[Range], bool] | None = None
    ) -> Iterator[Range]:
        """The sentences that have words. One that is over the limit by any count comes in parts.

        `stays_whole` is asked about the whole text and about each line, less the space around them.
        """
        if self._is_one_plain_sentence(text, options):
            return iter([(0, len(text))])
        return self._split(text, options, stays_whole)

    def _is_one_plain_sentence(self, line: str, options: Options) -> bool:
        is_within_limit = len(line) <= _CHARACTERS_PER_TOKEN * self.limit(options)
        return is_within_limit and bool(_ONE_PLAIN_SENTENCE.fullmatch(line)) and not find_spans(line)

    def _split(
        self, text: str, options: Options, stays_whole: Callable[[Range], bool] | None
    ) -> Iterator[Range]:
        lines = split_lines(text) if "\n" in text or "\r" in text else [(text, "")]
        if stays_whole and len(lines) > 1 and stays_whole(_stripped(text, 0)):
            yield _stripped(text, 0)
            return
        offset = 0
        for line, line_end in lines:
            if line.strip() and (options.raw or (stays_whole and stays_whole(_stripped(line, offset)))):
                yield _stripped(line, offset)
            else:
                for start, end in self._sentences(line, options):
                    yield offset + start, offset + end
            offset += len(line) + len(line_end)

    def _sentences(self, line: str, options: Options) -> Iterator[Range]:
        if self._is_one_plain_sentence(line, options):
            yield 0, len(line)
            return
        longest, spans = _CHARACTERS_PER_TOKEN * self.limit(options), find_spans(line)
        masked = mask_spans(line, spans)
        for sentence in (
            find_sentences(line, spans, self._language) if options.split else [whole_line(line, spans)]
        ):
            yield from self._bounded(masked, sentence, longest)

    def _bounded(self, masked: str, sentence: Range, longest: int) -> Iterator[Range]:
        waiting = [sentence]
        while waiting:
            start, end = waiting.pop()
            visible = masked[start:end]
            if not self.has_words(visible):
                continue
            hidden = visible.count(HIDDEN)
            if len(visible) - hidden + hidden * _WEIGHT_OF_HIDDEN <= longest:
                yield start, end
            else:
                waiting += reversed(divide(masked, (start, end)) or ())

    def divided(self, sentence: str) -> list[Range] | None:
        """Those with words, of a sentence that has proved too long. None if it cannot be divided."""
        masked = mask_spans(sentence, find_spans(sentence))
        parts = divide(masked, (0, len(sentence)))
        if parts is None:
            return None
        return [(start, end) for start, end in parts if self.has_words(masked[start:end])]

    def has_words(self, text: str) -> bool:
        if any(map(str.isalpha, text)):
            return True
        return self._reads_numbers and len(text.split()) > 1 and any(map(str.isdigit, text))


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


def _stripped(text: str, offset: int) -> Range:
    return offset + len(text) - len(text.lstrip()), offset + len(text.rstrip())


def mask_spans(text: str, spans: Sequence[Span]) -> str:
    """The text with its spans filled with `HIDDEN`, at the same length."""
    return blanked(text, spans, HIDDEN)


def find_sentences(line: str, spans: Sequence[Span], language: str | None) -> Iterator[Range]:
    """The sentences, without the space, bullets and decorations around them. A tab or a break ends one."""
    shown = _as_seen(line, spans)
    for field in _FIELD.finditer(shown):
        offset = field.start()
        for start, end in itertools.pairwise(_boundaries(field[0], line, offset, language or "en")):
            yield trim(shown, (offset + start, offset + end))


def whole_line(line: str, spans: Sequence[Span]) -> Range:
    return trim(_as_seen(line, spans), (0, len(line)))


def trim(text: str, stretch: Range) -> Range:
    start, end = stretch
    leader = _LEADER.match(text, start, end)
    start = leader.end() if leader else start
    return start, start + len(text[start:end].rstrip())


def _as_seen(line: str, spans: Sequence[Span]) -> str:
    """The line with names for its spans, and spaces for those that are no part of a sentence."""
    edits, after_end = [], -1
    for start, end, kind in spans:
        ended = start == after_end or line[max(start - 3, 0) : start].rstrip(_CLOSERS).endswith(
            tuple(SENTENCE_ENDS)
        )
        footnote = ended and line[start] in ATOMS and not line[end : end + 1].isalnum()
        after_end = end if footnote else -1
        edits.append(Edit(start, end, (" " if kind == "decoration" or footnote else "X") * (end - start)))
    return OffsetMap(line, edits).text if edits else line


def _boundaries(field: str, line: str, offset: int, language: str) -> Iterator[int]:
    # sentencex keeps a quotation whole, but a model that reads several sentences at once drops some.
    bare = _QUOTES.sub(" ", field)
    bare = _ANSWER_NO.sub("No!", bare) if "No." in bare else bare
    yield 0
    done = counted = straight_quotes = 0
    for window, sentence in _all_but_last(bare, language):
        words = sentence.strip()
        found = bare.find(words, max(done, window))
        if not words or found < 0:
            continue
        done = found + len(words)
        straight_quotes += field.count('"', counted, done)
        counted = done
        if any(map(is_unspaced, words[-2:])):  # No space tells which side a mark is on, but its shape does.
            closers = (_GLUED_IN_QUOTATION if straight_quotes % 2 else _GLUED_UNSPACED).match(field, done)
        else:
            closers = _GLUED.match(field, done)
        end = closers.end() if closers else done
        following = field[end : end + 20].lstrip(" -–—")
        closed = end > done or field[end : end + 2].lstrip().startswith(("-", "–", "—"))
        # `"Why?" she asked` goes on, and so does a file name such as `notes.Txt`.
        goes_on = following[:1].islower() and (closed or not words.endswith((".", "!", "?")))
        goes_on = goes_on or (field[end - 1] in _CLOSERS and following.startswith(_QUOTATIVES))
        glued = words[-1].isascii() and line[offset + end : offset + end + 1].isalnum()
        if not goes_on and not (glued and not following[1:2].islower()):
            yield end
    yield len(field)


def _all_but_last(text: str, language: str) -> Iterator[tuple[int, str]]:
    """sentencex's sentences, each with the start of its window. A window begins at an unfinished one."""
    start = 0
    while True:
        window = text[start : start + _WINDOW]
        *whole, last = sentencex.segment(language, window) or [""]
        yield from ((start, sentence) for sentence in whole)
        if start + _WINDOW >= len(text):
            return
        unfinished = window.rfind(last.strip()) if whole else -1
        start += unfinished if unfinished > 0 else _WINDOW // 2


def divide(hidden: str, stretch: Range) -> tuple[Range, Range] | None:
    """Two parts of an over-long stretch of a masked text: cut at the strongest pause near its middle."""
    start, end = stretch
    text, middle = hidden[start:end], (end - start) / 2
    reach = min(int(middle * 0.8), 400)
    best, cut = 0.0, 0
    for pattern, strength in _BREAKS:
        for pause in re.compile(pattern).finditer(text, int(middle) - reach, int(middle) + reach):
            worth = strength * (1 - abs(pause.end() - middle) / (2 * reach + 1))
            if worth > best and text[pause.end() :].strip():
                best, cut = worth, pause.end()
    cut = cut or _nearest_seam(text)
    if not cut:
        return None
    return (start, start + len(text[:cut].rstrip())), (end - len(text[cut:].lstrip()), end)


def _nearest_seam(text: str) -> int:
    """The place nearest the middle that parts neither a span nor a letter from its accent, or 0."""
    middle = len(text) // 2
    for step in range(middle + 1):
        for cut in (middle - step, middle + step):
            inside = not 0 < cut < len(text) or text[cut - 1] == text[cut] == HIDDEN
            if not inside and not (step < 8 and unicodedata.combining(text[cut])):
                return cut
    return 0
