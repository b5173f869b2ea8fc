"""Turns a sentence into what the model reads: a placeholder for everything that must come through intact."""

import bisect
import re
import unicodedata
from collections.abc import Container, Iterator, Sequence
from typing import Literal, NamedTuple

from dragoman.languages.notation import NUMBER, is_ambiguous, respelt
from dragoman.languages.noun_plurals import plural_of
from dragoman.pipeline.lookup.glossary import Term
from dragoman.pipeline.protection.accents import AccentRestorer, Accents
from dragoman.pipeline.protection.alphabet import Alphabet
from dragoman.pipeline.protection.capitals import CapitalWords, Recaser, has_word_in_capitals
from dragoman.pipeline.protection.keywords import find_keywords
from dragoman.text.offsets import Edit, OffsetMap, blanked, overlaps
from dragoman.text.spans import NUMBER_ATOMS, ORDINAL_ENDING, Span, SpanKind, find_spans
from dragoman.text.words import Range, in_word

LONGEST_ENDING = 2
"""The letters by which a model may inflect a term."""

# All of one length, so that none is the start of another. A number keeps its noun in the plural.
_NAMES = tuple(f"{letter}{digit}" for letter in "XYZKQ" for digit in range(1, 10))
_NUMBERS = tuple(str(number) for number in range(23, 100) if number % 10 > 1)
_ARROWS = ("›", "▸", "→", "❯")  # Between the items of a menu path. Models know ">" in that role.


class Pin(NamedTuple):
    """A stretch of a sentence whose translation is settled before the search.

    A number gets a placeholder. A unit or a term is read already translated. A word that the model cannot
    spell gets a placeholder that means nothing, in place of its nearest spelling.
    """

    start: int
    end: int
    translation: str
    hidden: bool = False
    """The term gets a placeholder that means nothing, since the model would not copy it."""


class ProtectedSpan(NamedTuple):
    """Something that the translation must hold: a protected span exactly once, a term at least once."""

    source: Range
    text: str
    placeholder: str
    """What the model is to write for it. Empty if the model never sees it."""
    term: bool = False
    """It is a word of the translation, which the model may inflect or repeat."""
    ending: int = 0
    """How many letters of inflection may follow it."""
    glued: tuple[bool, bool] = (False, False)
    """Whether it touched a word on its left and right, from which its placeholder was parted by a space."""
    plural: str = ""
    """A term's other right form. It takes the place of the term with an -s, which a model only copies."""

    @property
    def is_hidden_term(self) -> bool:
        """Whether it is a term whose placeholder means nothing, and must never reach the translation."""
        return self.term and self.placeholder != self.text and self.placeholder in _NAMES + _NUMBERS


class ProtectedSentence(NamedTuple):
    sentence: str
    model_input: OffsetMap
    """From the sentence to what the model reads."""
    spans: tuple[ProtectedSpan, ...] = ()
    """In the sentence's order."""
    all_capitals: bool = False
    """The sentence is all in capitals. The model reads it in lower case."""
    prefix: str = ""
    """How the model's output must begin."""
    in_prefix: tuple[tuple[int, Range], ...] = ()
    """The index of each span that the prefix holds, and its place there."""
    capital_words: Sequence[CapitalWords] = ()
    """Words in capitals among others. The model reads them in lower case, or as a name."""
    respelt: bool = False
    """The model reads some of the sentence's typography in a plainer form."""
    accents: Accents = Accents()
    """Words that the model reads with the accents that they lack."""

    def beginning_with(self, prefix: str) -> "ProtectedSentence":
        """For a translation that begins with `prefix`, whose protected spans get their placeholders."""
        prefix = unicodedata.normalize("NFC", prefix).lstrip()
        edits: list[Edit] = []
        held = {}
        for index, span in sorted(enumerate(self.spans), key=lambda each: -len(each[1].text)):
            free = (at for at in occurrences(prefix, span.text) if not overlaps(at, edits))
            if place := next(free, None):
                bisect.insort(edits, Edit(*place, span.placeholder or span.text))
                held[place] = index
        if self.all_capitals:
            prefix = "".join(c.lower() if at and len(c.lower()) == 1 else c for at, c in enumerate(prefix))
        written = OffsetMap(prefix, edits)
        places = tuple((held[old], new) for old, new in zip(written.old, written.new, strict=True))
        return self._replace(prefix=written.text, in_prefix=places)

    @property
    def rest(self) -> str:
        """The sentence without its protected spans."""
        if not self.spans:
            return self.sentence
        return OffsetMap(
            self.sentence,
            (Edit(*span.source, " ") for span in self.spans if not span.term),
        ).text


class _Stretch(NamedTuple):
    """What is to become a `ProtectedSpan`."""

    start: int
    end: int
    kind: SpanKind | Literal["term", "pinned term", "hidden term"]
    text: str
    """What the translation must hold."""
    plural: bool = False

    @property
    def is_term(self) -> bool:
        return self.kind in ("term", "pinned term", "hidden term")


class Protector:
    def __init__(
        self, alphabet: Alphabet, target: str | None = None, accents: AccentRestorer | None = None
    ) -> None:
        self._alphabet, self._accents = alphabet, accents
        self._target_alphabet = alphabet.of_target(target)
        self._recaser = Recaser(alphabet)
        self._languages = alphabet.language, target

    def protect(
        self,
        sentence: str,
        terms: Sequence[Term] = (),
        pins: Sequence[Pin] = (),
        as_typed: Container[int] = (),
        kept_capitals: Sequence[CapitalWords] = (),
    ) -> ProtectedSentence:
        """`as_typed` has the starts of words that get no accents. `kept_capitals` are not lowered."""
        spans, unknown = find_spans(sentence), self._alphabet.unknown_characters(sentence)
        if spans or has_word_in_capitals(sentence):
            spans = sorted(spans + find_keywords(blanked(sentence, spans), self._languages[0]))
            spans = sorted(spans + self._recaser.ticket_names(blanked(sentence, spans)))
            recased = self._recased(sentence, spans, kept_capitals)
        else:
            recased = ProtectedSentence(sentence, OffsetMap(sentence))
        if self._accents:
            recased = _with_accents(recased, self._accents, spans, terms, as_typed)
        if not (spans or unknown or terms or pins):
            return recased
        stretches, plainer = self._stretches(sentence, spans, terms, unknown)
        for pin in pins:
            _apply(pin, stretches)
        protected_spans, edits = self._with_placeholders(sentence, stretches)
        plainer = [edit for edit in plainer if not overlaps(edit[:2], stretches)]
        model_input = OffsetMap(recased.model_input.text, sorted(edits + plainer))
        return recased._replace(model_input=model_input, spans=protected_spans, respelt=bool(plainer))

    def _recased(self, sentence: str, spans: list[Span], kept: Sequence[CapitalWords]) -> ProtectedSentence:
        """With the capitals that a model reads badly in lower case, and at the same length."""
        prose = blanked(sentence, spans)
        if lowered := self._recaser.sentence_case(prose):
            text = OffsetMap(lowered, (Edit(start, end, sentence[start:end]) for start, end, _ in spans)).text
            return ProtectedSentence(sentence, OffsetMap(text), all_capitals=True)
        if words := [each for each in self._recaser.capital_words(prose) if each not in kept]:
            text = OffsetMap(sentence, (Edit(each.start, each.end, each.text) for each in words)).text
            return ProtectedSentence(sentence, OffsetMap(text), capital_words=words)
        return ProtectedSentence(sentence, OffsetMap(sentence))

    def _stretches(
        self, sentence: str, spans: list[Span], terms: Sequence[Term], unknown: set[str]
    ) -> tuple[list[_Stretch], list[Edit]]:
        """Spans, terms and unspellable words, in order, and the edits that make typography plainer."""
        syntax = [span for span in spans if span.kind != "word"]
        free_terms = [term for term in terms if not overlaps(term[:2], syntax)]
        kept = [span for span in spans if not overlaps(span[:2], free_terms)]
        parts = [*self._alphabet.respell(blanked(sentence, [*kept, *free_terms]), unknown)] if unknown else []
        plainer = [each for each in parts if isinstance(each, Edit)]
        kept += [each for each in parts if isinstance(each, Span)]
        stretches = [
            _Stretch(start, end, kind, sentence[start:end])
            for start, end, kind in self._merged(sentence, sorted(kept))
        ]
        stretches += [_Stretch(start, end, "term", text, plural) for start, end, text, plural in free_terms]
        return sorted(stretches), plainer

    def _with_placeholders(
        self, sentence: str, stretches: list[_Stretch]
    ) -> tuple[tuple[ProtectedSpan, ...], list[Edit]]:
        """Each stretch with its placeholder, and the edits that put those into the sentence."""
        hidden = [each for each in stretches if not each.is_term]
        terms = [each for each in stretches if each.is_term]
        context = " ".join([blanked(sentence, hidden), *(term.text for term in terms)])
        placeholders = _Placeholders(self._alphabet, context)
        spans = [self._keep(sentence, each, placeholders) for each in hidden]
        edits = [_hide(sentence, span) for span in spans]
        for term in terms:
            written = sentence[term.start : term.end].replace(" ", "")
            is_read = term.kind != "term" or bool(self._alphabet.unknown_characters(written))
            span = self._require(sentence, term, placeholders, is_read)
            spans.append(span)
            if is_read:
                edits.append(_translated(term, span))
        return tuple(sorted(spans)), edits

    def is_foreign(self, protected: ProtectedSentence) -> bool:
        """Whether it is in a script that the model lacks, rather than a name with an odd letter."""
        return any(
            any(map(str.isalpha, self._alphabet.unknown_characters(span.text)))
            and not self._alphabet.fold(span.text)
            for span in protected.spans
        )

    def _merged(self, sentence: str, spans: list[Span]) -> list[Span]:
        """Neighbours share one placeholder, unless one is a word that the model can nearly read."""
        merged: list[Span] = []
        for start, end, kind in spans:
            if kind == "word" and not self._alphabet.fold(sentence[start:end]):
                kind = "name"
            last = merged[-1] if merged else None
            between = sentence[last.end : start] if last else ""
            if last and (not between or (between.isspace() and "word" not in (last.kind, kind))):
                kinds = {last.kind, kind} - {"decoration"} or {kind}
                merged[-1] = Span(last.start, end, kinds.pop() if len(kinds) == 1 else "name")
            else:
                merged.append(Span(start, end, kind))
        return merged

    def _keep(self, sentence: str, stretch: _Stretch, names: "_Placeholders") -> ProtectedSpan:
        start, end, kind, text, _ = stretch
        before, after = sentence[:start], sentence[end:]
        glued = in_word(before[-1:]), in_word(after[:1])
        beside_number = before.rstrip()[-1:].isdigit() or after.lstrip()[:1].isdigit()
        inside = any(map(str.isalnum, before)) and any(map(str.isalnum, after))
        if kind == "decoration" and not inside and not beside_number:
            return ProtectedSpan((start, end), text, "", glued=glued)
        amount = NUMBER.search(text) if kind == "word" else None
        if amount and not amount[0].isdigit() and not any(map(str.isalpha, text)):
            # The model would respell the number in £4.50, and so lose it. Nor may £2,500 come to mean £2.50.
            if is_ambiguous(amount[0]):
                text = text.replace(amount[0], respelt(amount[0], self._languages))
            kind = "number"
        if kind != "word" and text not in _ARROWS:
            placeholder = names.count(text) or names.fresh(number=kind == "number")
            if kind == "number" and re.match(ORDINAL_ENDING, after):  # The model writes its own language's.
                return ProtectedSpan((start, end), text, placeholder, ending=3, glued=(glued[0], False))
            return ProtectedSpan((start, end), text, placeholder, glued=glued)
        placeholder = names.like(text)
        return ProtectedSpan(
            (start, end), text, placeholder, ending=int(placeholder[-1:].isalpha()), glued=glued
        )

    def _require(self, sentence: str, term: _Stretch, names: "_Placeholders", is_read: bool) -> ProtectedSpan:
        """The model must be able to write the term, and also to read it if it stands in the source."""
        text, written = term.text, sentence[term.start : term.end]
        is_kept = written.lower() in (text.lower(), *_spelt_plurals(text.lower()))
        if is_kept and term.plural:
            plural = text[:-1] + written[len(text) - 1 :].lower()
        else:
            plural = plural_of(text, self._languages[1]) or ""
        if term.plural and is_read:
            text = plural = plural or text
        # A term that is kept would change nothing if it were read as itself.
        is_hidden = term.kind == "hidden term" or (is_kept and term.kind == "pinned term")
        if is_hidden and (name := names.fresh()):
            return ProtectedSpan((term.start, term.end), text, name, term=True, ending=1, plural=text)
        placeholder = text
        for alphabet in (self._target_alphabet, self._alphabet)[: 1 + is_read]:
            if alphabet.unknown_characters(placeholder):
                placeholder = alphabet.fold(placeholder) or names.fresh()
        ending = LONGEST_ENDING if len(text) > 3 and text[-1].isalpha() and placeholder[-1:].isalpha() else 0
        return ProtectedSpan(
            (term.start, term.end), text, placeholder, term=True, ending=ending, plural=plural
        )


class _Placeholders:
    """Hands out placeholders that are found nowhere else in a sentence."""

    def __init__(self, alphabet: Alphabet, context: str) -> None:
        self._alphabet = alphabet
        self._context = context.lower()
        self._given: dict[str, str] = {}
        self._names, self._numbers = iter(_NAMES), iter(_NUMBERS)

    def like(self, word: str) -> str:
        """The word's nearest spelling, so that the model knows what it is. A repeat gets the same."""
        if word not in self._given:
            near = ">" if word in _ARROWS else self._alphabet.fold(word)
            self._given[word] = near if self._take(near) else self.fresh(number=near[:1].isdigit())
        return self._given[word]

    def count(self, span: str) -> str:
        """The number that `span` asks the model to read, if it does and that number is free."""
        wanted = (str(number) for number, atom in NUMBER_ATOMS.items() if atom == span)
        return next(filter(self._take, wanted), "")

    def fresh(self, number: bool = False) -> str:
        """Empty once there are none left, or if the vocabulary can spell none."""
        pools = (self._numbers, self._names) if number else (self._names, self._numbers)
        return next((name for pool in pools for name in pool if self._take(name)), "")

    def _take(self, name: str) -> bool:
        if self._alphabet.unknown_characters(name) or any(occurrences(self._context, name.lower(), ending=1)):
            return False
        self._context += f" {name.lower()}"
        return bool(name)


def occurrences(text: str, words: str, ending: int = 0) -> Iterator[Range]:
    """Where `words` stand in `text`, not as part of another word but for an ending of so many letters."""
    start = text.find(words) if words else -1
    while start >= 0:
        end = start + len(words)
        stop = end
        while stop < end + ending and text[stop : stop + 1].islower():
            stop += 1
        joined_left = in_word(words[0]) and in_word(text[start - 1 : start])
        if not joined_left and not (in_word(words[-1]) and in_word(text[stop : stop + 1])):
            yield start, end
        start = text.find(words, start + 1)


def _with_accents(
    recased: ProtectedSentence,
    restorer: AccentRestorer,
    spans: list[Span],
    terms: Sequence[Term],
    as_typed: Container[int],
) -> ProtectedSentence:
    text = recased.model_input.text
    accents = restorer.restore(blanked(text, spans))
    edits = tuple(
        edit for edit in accents.edits if edit.start not in as_typed and not overlaps(edit[:2], terms)
    )
    if not edits:
        return recased
    model_input = OffsetMap(OffsetMap(text, edits).text)
    return recased._replace(model_input=model_input, accents=accents._replace(edits=edits))


def _hide(sentence: str, span: ProtectedSpan) -> Edit:
    (start, end), (left, right) = span.source, span.glued
    if not span.placeholder:  # Leave no space before the full stop.
        return Edit(len(sentence[:start].rstrip(" ")), end, " " * right)
    return Edit(start, end, " " * left + span.placeholder + " " * right)


def _translated(term: _Stretch, span: ProtectedSpan) -> Edit:
    """Where no rule has given the plural, it is marked as in the source, and the model may know better."""
    is_plural_already = span.placeholder.endswith("s") or span.placeholder == span.text != term.text
    is_marked = term.plural and span.ending and not is_plural_already
    return Edit(term.start, term.end, span.placeholder + ("s" if is_marked else ""))


def _spelt_plurals(word: str) -> tuple[str, ...]:
    return word + "s", word + "es", word[:-1] + "ies"


def _apply(pin: Pin, stretches: list[_Stretch]) -> None:
    is_number = bool(NUMBER.search(pin.translation))
    if not overlaps(pin[:2], stretches):
        kind: Literal["number", "pinned term"] = "number" if is_number else "pinned term"
        bisect.insort(stretches, _Stretch(pin.start, pin.end, kind, pin.translation))
        return
    for index, stretch in enumerate(stretches):
        if stretch[:2] == pin[:2] and stretch.is_term:
            stretches[index] = stretch._replace(kind="hidden term" if pin.hidden else "pinned term")
        elif stretch[:2] == pin[:2] and stretch.kind == "word":
            stretches[index] = stretch._replace(kind="number" if is_number else "name")
