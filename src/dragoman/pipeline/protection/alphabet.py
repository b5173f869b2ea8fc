"""Which characters a vocabulary can spell, and what to give the model in place of the others."""

import functools
import re
import unicodedata
from collections.abc import Iterator

from dragoman.languages.codes import is_own_letter
from dragoman.languages.table import function_words, language_row
from dragoman.model_store.vocabulary import Vocabulary
from dragoman.text.offsets import Edit
from dragoman.text.spans import Span
from dragoman.text.words import Range, in_word, is_unspaced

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
_CAPITALS = "A-ZÀ-ÖØ-ÞĀ-ŽΑ-ΩЁА-Я"
_THREE_CAPITALS = re.compile(f"[{_CAPITALS}][{_CAPITALS}]{{2}}")
_IN_CAPITALS = re.compile(rf"[{_CAPITALS}](?<![\w.'’-].)(?:['’-]?[{_CAPITALS}])*+(?![\w'’-]|\.\w)")
_LABEL_WITH_ARROW = re.compile(r"([«‹])+ [\w ]{1,40}|[\w ]{1,40} ([»›])+")  # "Next »" quotes nothing.
_DASH_BETWEEN_WORDS = re.compile(r"(?<=[^ ]).(?! )\W{0,9}\w")
_MOST_REMEMBERED = 1 << 16
_LONGEST_WORD = 60
_MOST_PIECES_OF_COMMON_WORD = 2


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
        if len(self._lacked) < _MOST_REMEMBERED:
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
        return len(self._vocabulary.encode(word.lower())) == 1

    def is_proper(self, word: str) -> bool:
        """Whether a word with a capital is commoner so than in lower case, or is rare either way."""
        as_it_is, lowered = (len(self._vocabulary.encode(each)) for each in (word, word.lower()))
        return as_it_is < lowered or lowered > _MOST_PIECES_OF_COMMON_WORD

    def sentence_case(self, text: str) -> str | None:
        """Text all in capitals, at the same length and as a sentence is written, if the model reads that
        better. A lone short word is more likely an acronym."""
        if not text.isupper():
            return None
        is_answer = text.lower() in language_row(self.language).short_answers.split()
        if not (is_answer or re.search(r"\w{4}|\w\w\W+\w\w", text)):
            return None
        if (short := re.fullmatch(r"\W*(\w{4})\W*", text)) and not self._is_common(short[1]):
            return None
        lowered = re.sub(r"(?<=\w)\w|(?<=\W)(?!I\b)\w", lambda letter: letter[0].lower()[0], text)
        first = next(place for place, letter in enumerate(text) if letter.isupper())
        lowered = lowered[:first] + text[first] + lowered[first + 1 :]
        lower, upper = (
            self._vocabulary.encode(each.encode(errors="ignore").decode()) for each in (lowered, text)
        )
        return (
            lowered
            if len(lower) <= len(upper) and self.unknown_characters(lowered) <= self.unknown_characters(text)
            else None
        )

    def capital_words(self, text: str) -> list[Range]:
        """The runs of ordinary words in capitals, which a model reads badly. Acronyms are not among them."""
        if not _THREE_CAPITALS.search(text):
            return []
        small = function_words(self.language)
        runs: list[list[re.Match[str]]] = []
        for word in _IN_CAPITALS.finditer(text):
            lower = word[0].lower()
            if (
                word[0].isupper()
                and len(lower) == len(word[0])
                and (lower in small or self._is_common(word[0]))
            ):
                if runs and text[runs[-1][-1].end() : word.start()] in (" ", ", "):
                    runs[-1].append(word)
                else:
                    runs.append([word])
        articles = small.difference(self._row.linking_words.split())
        return [(run[0].start(), run[-1].end()) for run in runs if _is_emphasis(run, articles)]

    def _is_common(self, word: str) -> bool:
        """Whether the vocabulary knows it as a word in lower case, and better so than in capitals."""
        lower, upper = (len(self._vocabulary.encode(each)) for each in (word.lower(), word))
        if self._row.capital_nouns:
            lower = min(lower, len(self._vocabulary.encode(word.title())))
        return len(word) > 2 and lower < upper and lower <= max(1, (len(word) + 1) // 4) + 2 * ("'" in word)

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


def _is_emphasis(run: list[re.Match[str]], articles: frozenset[str]) -> bool:
    """A short word alone is more likely an acronym, and so is one after an article: the SWIFT code."""
    longest = max(len(word[0]) for word in run)
    if len(run) > 1:
        return longest > 2
    before = run[0].string[: run[0].start()].lower().split()[-1:]
    return longest > 5 or (longest > 3 and articles.isdisjoint(before))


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
