"""Gives a model the accents that a writer left out. Without them, it takes Portuguese `nao` for no word.

The only evidence is the vocabulary, whose scores say how likely each spelling is. Scores, and the gains
between them, are natural logarithms of probabilities.
"""

import functools
import math
import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from dragoman.model_store.folder import ModelFolder
from dragoman.model_store.vocabulary import WORD_START, Vocabulary
from dragoman.text.offsets import Edit

_LETTERS = "A-Za-zÀ-ÖØ-öø-ɏΆ-ώḀ-ỿ"  # Latin and Greek. The mark on Cyrillic й is never left out.
_WORD = re.compile(rf"(?<!\w)[{_LETTERS}]{{1,30}}(?!\w)")
_ACCENT = re.compile("[\u0300-\u036f]")
_WITH_STROKE = str.maketrans("ŁłØøĐđı", "LlOoDdi")
_LONGEST_PIECE = 16
_MOST_SOURCES = 4  # Firefox's model for Bosnian, Croatian and Serbian has one spelling of each word.
_WORDS_REMEMBERED = 1 << 14

# These were chosen on FLORES dev.
_COMMON = -9.0
"""The score of a word such as `não`, whose rarer twin nobody is likely to mean."""
_CLEAR_GAIN = 1.5
_SENTENCE_GAIN = 5.0
_PIECES_GAIN = 2.0
"""For a word of several pieces, which can be put together in ways that spell nothing."""


class Accents(NamedTuple):
    edits: tuple[Edit, ...] = ()
    """Each has the length of its word."""
    in_doubt: bool = False
    """They rest on one word, which may be meant as it stands: `negocio` is a verb, and `negócio` a noun."""
    words: frozenset[int] = frozenset()
    """The starts of the edits whose words the vocabulary has as they were typed, such as `pais`."""
    maybe_words: frozenset[int] = frozenset()
    """Those, and the starts of others that may be words without their accents."""


class _Spelling(NamedTuple):
    """The likeliest way to write a word, or the start of one."""

    score: float
    text: str


class _Accented(NamedTuple):
    text: str
    gain: float
    is_one_piece: bool
    is_common: bool


class AccentRestorer:
    """For a vocabulary that is made for one source language. It is indexed on first use."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._accented = functools.lru_cache(_WORDS_REMEMBERED)(self._find_accented)

    def restore(self, sentence: str) -> Accents:
        """A common word gets its accent anywhere. The rest only do in a sentence that has none at all."""
        words = [word.lower() if place == 0 else word for place, word in enumerate(_WORD.findall(sentence))]
        known = (self._accented(word) for word in words if WORD_START + word in self._pieces)
        clues = [each for each in known if each.gain >= _CLEAR_GAIN and each.text.islower()]
        has_common = any(each.is_common for each in clues)
        if not has_common and sum(each.gain for each in clues) < _SENTENCE_GAIN:
            return Accents()
        edits = tuple(self._edits(sentence, has_accents=without_accents(sentence) != sentence))
        # The vocabulary has few words with capitals, so each is looked up in lower case.
        typed = {edit.start: sentence[edit.start : edit.end].lower() for edit in edits}
        doubts = {start: word for start, word in typed.items() if self._may_be_word(word)}
        return Accents(
            edits,
            in_doubt=bool(edits) and not has_common and len(clues) == 1,
            words=frozenset(start for start, word in doubts.items() if WORD_START + word in self._scores),
            maybe_words=frozenset(doubts),
        )

    def _may_be_word(self, word: str) -> bool:
        """A word is at most a stem and an ending, unless its spelling with accents has several pieces too."""
        accented = self._accented(word)
        is_short = len(self._vocabulary.encode(word)) <= 2
        return not accented.is_common and (is_short or not accented.is_one_piece)

    def _edits(self, sentence: str, has_accents: bool) -> Iterator[Edit]:
        for place, word in enumerate(_WORD.finditer(sentence)):
            accented, may_be_name = self._accented(word[0]), place > 0 and not word[0].islower()
            if has_accents:
                is_meant = accented.is_common and not may_be_name
            elif may_be_name:
                is_meant = accented.is_one_piece and accented.gain >= _CLEAR_GAIN
            else:
                is_meant = accented.gain > (0 if accented.is_one_piece else _PIECES_GAIN)
            if is_meant:
                yield Edit(*word.span(), accented.text)

    def _find_accented(self, word: str) -> _Accented:
        """Viterbi's search for the likeliest pieces, once as the word stands and once with an accent."""
        scores, pieces, word = self._scores, self._pieces, WORD_START + word
        plain = [0.0] + [-math.inf] * len(word)
        accented = [_Spelling(-math.inf, "")] * (len(word) + 1)
        for end in range(1, len(word) + 1):
            for start in range(max(0, end - _LONGEST_PIECE), end):
                piece, before = word[start:end], accented[start]
                if piece in scores:
                    plain[end] = max(plain[end], plain[start] + scores[piece])
                    accented[end] = max(
                        accented[end], _Spelling(before.score + scores[piece], before.text + piece)
                    )
                if piece in pieces:
                    before, other = max(before, _Spelling(plain[start], word[:start])), pieces[piece]
                    accented[end] = max(
                        accented[end], _Spelling(before.score + other.score, before.text + other.text)
                    )
        score, text = accented[-1]
        gain = score - plain[-1] if math.isfinite(score + plain[-1]) else -math.inf
        is_common = scores.get(text.lower(), -math.inf) >= _COMMON and gain >= _CLEAR_GAIN
        return _Accented(text[1:], gain, text in scores, is_common)

    @functools.cached_property
    def _scores(self) -> dict[str, float]:
        scores = self._vocabulary.scored_source_pieces()
        if min(scores.values(), default=0) > -100:
            return scores
        # Byte-pair encoding only ranks its pieces. Zipf's law makes probabilities of that.
        return {piece: -math.log(10 * (1 - score)) for piece, score in scores.items()}

    @functools.cached_property
    def _pieces(self) -> dict[str, _Spelling]:
        """The likeliest piece with accents, by its spelling without them."""
        marked = [piece for piece in self._scores if not piece.lstrip(WORD_START).isascii()]
        marked.sort(key=self._scores.__getitem__)
        return {
            plain: _Spelling(self._scores[piece], piece)
            for piece, plain in zip(marked, without_accents("\0".join(marked)).split("\0"), strict=False)
            if plain != piece and len(plain) == len(piece)
        }


def accent_restorer(folder: ModelFolder, language: str | None) -> AccentRestorer | None:
    """None for English, which has no accents to lose, and for a vocabulary of many languages' accents."""
    config = folder.config
    sources = {each.source for each in config.directions} - {"en", None}
    if language in ("en", None) or config.language_tokens or len(sources) > _MOST_SOURCES:
        return None
    return AccentRestorer(folder.vocabulary)


def without_accents(text: str) -> str:
    if text.isascii():
        return text
    return _ACCENT.sub("", unicodedata.normalize("NFD", text)).translate(_WITH_STROKE)
