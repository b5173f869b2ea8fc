"""What a vocabulary knows: which characters it can spell, and how readily it spells a word."""

import functools
import re
import unicodedata
from collections.abc import Iterator

from dragoman.languages.codes import is_own_letter
from dragoman.languages.table import language_row
from dragoman.model_store.vocabulary import Vocabulary
from dragoman.text.offsets import Edit
from dragoman.text.spans import Span
from dragoman.text.words import in_word, is_unspaced

# Typography says the same in plain characters, which a model reads better than any placeholder.
_PLAINER = {
    **dict.fromkeys("“”„‟«»〝〞「」『』", '"'),
    **dict.fromkeys("‘’‚‛‹›´`ʼ", "'"),
    **dict.fromkeys("‐‑‒–—―−", "-"),
    **{"…": "...", "。": ".", "、": ","},
    **dict.fromkeys("\u00ad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff", ""),
}
_NEVER_READ = "\u00ad\u200b\u2060\ufeff\ufff9\ufffc\ufffd⁇▁"
_WITHOUT_ACCENT = {
    **dict(zip("ŁłØøĐđÐðıĦħ", "LlOoDdDdiHh", strict=True)),
    **{"Æ": "Ae", "æ": "ae", "Œ": "Oe", "œ": "oe", "Þ": "Th", "þ": "th", "ß": "ss", "ẞ": "SS"},
}
# A vocabulary with a few stray letters of an alphabet spells its words by chance, and cannot read them.
_ALPHABETS = {("\u0400", "\u04ff"): "авдеиклмнопрст", ("\u0370", "\u03ff"): "αεηικμνοπρστυ"}
_LABEL_WITH_ARROW = re.compile(r"([«‹])+ [\w ]{1,40}|[\w ]{1,40} ([»›])+")  # "Next »" quotes nothing.
_DASH_BETWEEN_WORDS = re.compile(r"(?<=[^ ]).(?! )\W{0,9}\w")
_CHARACTERS_REMEMBERED, _WORDS_REMEMBERED = 1 << 16, 1 << 12
_LONGEST_WORD = 60
_MOST_PIECES_OF_COMMON_WORD = 2
_FAR_COMMONER = 6


class Alphabet:
    def __init__(
        self, vocabulary: Vocabulary, unknown: int, language: str | None = None, *, of_target: bool = False
    ) -> None:
        self.language = language
        self._row = language_row(language)
        self._vocabulary = vocabulary
        self._unknown = unknown
        self._of_target = of_target
        self._spelt = {" "}
        self._lacked = set(_NEVER_READ)
        self._encoded = functools.lru_cache(_WORDS_REMEMBERED)(vocabulary.encode)

    def of_target(self, language: str | None) -> "Alphabet":
        """What the same model can write."""
        return Alphabet(self._vocabulary, self._unknown, language, of_target=True)

    def unknown_characters(self, text: str) -> set[str]:
        """The characters of `text` that the model would not get as they are."""
        if self._spelt.issuperset(text):
            return set()
        lacked = set()
        for character in set(text) - self._spelt:
            if character not in self._lacked and self._spells(character):
                self._spelt.add(character)
            else:
                lacked.add(character)
        if len(self._lacked) < _CHARACTERS_REMEMBERED:
            self._lacked |= lacked
        return lacked

    def _spells(self, character: str) -> bool:
        if character.isspace() or unicodedata.category(character) in ("Cc", "Cs", "Co", "Cn"):
            return False
        for (first, last), letters in _ALPHABETS.items():
            if first <= character <= last and sum(map(self._encodes, letters)) < len(letters):
                return False
        return self._encodes(character)

    def _encodes(self, character: str) -> bool:
        vocabulary = self._vocabulary
        encode = vocabulary.encode_target if self._of_target else vocabulary.encode
        ids = encode(character)
        pieces = "".join(map(vocabulary.target_piece if self._of_target else vocabulary.source_piece, ids))
        if self._unknown in ids or "<unk>" in pieces or not pieces.strip("▁"):
            return False
        if "<0x" in pieces and not (character.isascii() or self._knows_as_bytes(character)):
            return False  # Too rare in training to get a piece, so the model would not copy its bytes.
        flat = unicodedata.normalize("NFKC", character)
        if character in "ºª" and self._row.ordinal_indicators and not self._of_target:
            return True
        return flat == character or _reads_the_same(character) or ids != encode(flat)

    def _knows_as_bytes(self, character: str) -> bool:
        """It has met its language's own letters so, and translates them. A capital is better read small."""
        return bool(self.language and not character.isupper() and is_own_letter(character, self.language))

    def ascii_equivalent(self, character: str) -> str | None:
        """What can stand for a lacking character with no loss of meaning, if anything."""
        if character.isspace():
            return " "
        if unicodedata.category(character) == "Cc":
            return ""
        plain = _PLAINER.get(character)
        if plain is None and ("\ufb00" <= character <= "\ufb06" or "\uff01" <= character <= "\uff5e"):
            plain = unicodedata.normalize("NFKC", character)  # Ligatures and full-width forms.
        # The language's own capital was too rare for a piece (Índia), or the model knows no capitals.
        lowered = self.language not in (None, "en") or len(self.unknown_characters("AEST")) == 4
        if plain is None and character.isupper() and lowered:
            plain = character.lower()
        return None if plain is None or self.unknown_characters(plain) else plain

    def respell(self, text: str, lacked: set[str]) -> Iterator[Edit | Span]:
        """For the lacking characters, in order: edits that map typography, and spans for all the rest."""
        plain = {character: self.ascii_equivalent(character) for character in lacked}
        foreign = {character for character, mapped in plain.items() if mapped is None}
        if arrow := _LABEL_WITH_ARROW.fullmatch(text):
            foreign |= lacked & {arrow[1] or arrow[2]}
        done = 0
        for place, character in enumerate(text):
            if character in foreign and place >= done:
                start, end = _word_around(text, place, done, foreign)
                yield from _mapped(text, done, start, plain)
                word = any(map(str.isalnum, text[start:end]))
                yield Span(start, end, "word" if word else "decoration")
                done = end
        yield from _mapped(text, done, len(text), plain)

    def is_common(self, word: str) -> bool:
        """Whether the word, in lower case, is common enough to have a piece of its own."""
        return self.piece_count(word.lower()) == 1

    def is_proper(self, word: str) -> bool:
        """Whether a word with a capital is commoner so than in lower case, or is rare either way."""
        as_it_is, lowered = self.piece_count(word), self.piece_count(word.lower())
        return as_it_is < lowered or lowered > _MOST_PIECES_OF_COMMON_WORD

    def is_mostly_capitalised(self, word: str) -> bool:
        """Like `is_proper`, but sure. Of two whole words, a vocabulary lists the commoner first."""
        capitalised, lowered = self._encoded(word.title()), self._encoded(word.lower())
        return len(capitalised) == 1 and (len(lowered) > 1 or _FAR_COMMONER * capitalised[0] < lowered[0])

    def piece_count(self, text: str) -> int:
        return len(self._vocabulary.encode(text) if " " in text else self._encoded(text))

    def first_piece(self, word: str) -> str:
        return self._vocabulary.decode(self._encoded(word)[:1])

    def fold(self, word: str) -> str:
        """The nearest that the vocabulary comes to a word (Lodz, m2, Acme), or "" if it is not near."""
        if len(word) > _LONGEST_WORD:
            return ""
        folded = "".join(self._fold(each) if self.unknown_characters(each) else each for each in word)
        letters = sum(map(str.isalpha, word))
        return folded if 2 * sum(map(str.isalpha, folded)) >= letters and _is_word(folded) else ""

    def _fold(self, character: str) -> str:
        if not character.isalnum():
            return ""
        parts = unicodedata.normalize("NFKD", character)
        folded = "".join(_WITHOUT_ACCENT.get(part, part) for part in parts if not unicodedata.combining(part))
        folded = folded.replace("\u2044", "/")
        return "" if self.unknown_characters(folded) else folded


def _reads_the_same(character: str) -> bool:
    """NFKC rewrites some letters of Thai, Lao, Armenian, Arabic and Japanese as others that read the same.

    The model was trained on those. A raised figure, a unit's sign or a mathematician's letter would lose its
    meaning.
    """
    kind = unicodedata.decomposition(character).partition(" ")[0]
    same_reading = kind in ("<compat>", "<narrow>", "<isolated>", "<initial>", "<medial>", "<final>")
    is_symbol = character == "µ" or "\u0370" <= character <= "\u03ff" or "\u2100" <= character <= "\u214f"
    return character.isalpha() and same_reading and not is_symbol


def _mapped(text: str, start: int, end: int, plain: dict[str, str | None]) -> Iterator[Edit]:
    for place in range(start, end):
        if (mapped := plain.get(text[place])) is not None:
            joins_words = text[place] in "—―" and _DASH_BETWEEN_WORDS.match(text, place)
            yield Edit(place, place + 1, " - " if joins_words else mapped)


def _word_around(text: str, place: int, floor: int, foreign: set[str]) -> tuple[int, int]:
    def joins(character: str) -> bool:
        if is_unspaced(text[place]):
            return character in foreign
        return character in foreign or in_word(character) or unicodedata.category(character) in ("Mn", "Mc")

    def in_number(place: int) -> bool:
        return place > 0 and bool(_number_separator().match(text, place - 1))

    start, end = place, place + 1
    while start > floor and (joins(text[start - 1]) or in_number(start - 1)):
        start -= 1
    while end < len(text) and (joins(text[end]) or in_number(end)):
        end += 1
    return start, end


def _is_word(text: str) -> bool:
    return text[:1].isalnum() and text[-1:].isalnum()


@functools.cache
def _number_separator() -> re.Pattern[str]:
    return re.compile(r"\d[.,]\d")
