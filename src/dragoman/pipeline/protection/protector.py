"""Turns a sentence into what the model reads: a placeholder for everything that must come through intact."""

import bisect
import copy
import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from dragoman.languages.notation import NUMBER, is_ambiguous, respelt
from dragoman.pipeline.lookup.glossary import Term
from dragoman.pipeline.protection.alphabet import Alphabet
from dragoman.text.offsets import Edit, OffsetMap
from dragoman.text.spans import NUMBER_ATOMS, Span, find_spans
from dragoman.text.words import Range, in_word

# All of one length, so that none is the start of another. A number keeps its noun in the plural.
_NAMES = tuple(f"{letter}{digit}" for letter in "XYZKQ" for digit in range(1, 10))
_NUMBERS = tuple(str(number) for number in range(23, 100) if number % 10 > 1)
_ARROWS = ("›", "▸", "→", "❯")  # Between the items of a menu path. Models know ">" in that role.


class ProtectedSpan(NamedTuple):
    """Something that the translation must hold: a protected span exactly once, a term at least once."""

    source: Range
    text: str
    placeholder: str
    """What the model is to write for it. Empty if the model never sees it."""
    term: bool = False
    ending: int = 0
    """How many letters of inflection may follow it."""
    glued: tuple[bool, bool] = (False, False)
    """Whether it touched a word on its left and right, from which its placeholder was parted by a space."""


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
    """The index of each constraint that the prefix holds, and its place there."""
    capital_words: Sequence[Range] = ()
    """Words in capitals among others. The model reads them in lower case."""
    terms: Sequence[Term] = ()
    """The glossary's, in this sentence."""
    shown: Collection[Range] = ()
    """The terms that the model reads already translated."""
    pinned: Sequence[Term] = ()
    """See `Protector.protect`."""
    shortened: bool = False
    """The model reads fewer repeats of some words than the sentence has."""
    other_stop: bool = False
    """The model reads a final full stop where the sentence has none, or the reverse."""

    def beginning_with(self, prefix: str) -> "ProtectedSentence":
        """For a translation that begins with `prefix`, whose protected spans get their placeholders."""
        prefix = unicodedata.normalize("NFC", prefix).lstrip()
        edits: list[Edit] = []
        held = {}
        for index, constraint in sorted(enumerate(self.spans), key=lambda each: -len(each[1].text)):
            free = (at for at in occurrences(prefix, constraint.text) if not _overlaps(at, edits))
            if place := next(free, None):
                bisect.insort(edits, Edit(*place, constraint.placeholder or constraint.text))
                held[place] = index
        if self.all_capitals:
            prefix = "".join(c.lower() if at and len(c.lower()) == 1 else c for at, c in enumerate(prefix))
        written = OffsetMap(prefix, edits)
        places = tuple((held[old], new) for old, new in zip(written.old, written.new, strict=True))
        return self._replace(prefix=written.text, in_prefix=places)

    def with_fewer_repeats(self) -> "ProtectedSentence | None":
        """A model loses count in "No, no, no, no, no", and then never stops."""
        read = self.model_input
        repeats = re.finditer(r"(?i)\b((?:[^\W\d]{1,30}+[ ,.!-]{1,3}+){1,4}?)\1(\1+)", read.text)
        cuts = [Edit(*read.backward(found.span(2)), "") for found in repeats]
        edits = [Edit(*old, read.text[slice(*new)]) for old, new in zip(read.old, read.new, strict=True)]
        if not cuts or any(_overlaps(cut[:2], edits) for cut in cuts):
            return None
        original = self.sentence.capitalize() if self.all_capitals else self.sentence
        if len(original) != len(self.sentence):
            return None
        return self._replace(model_input=OffsetMap(original, sorted(edits + cuts)), shortened=True)

    def with_other_stop(self) -> "ProtectedSentence | None":
        """A model takes "No." for an abbreviation, and copies a label that it translates as a sentence."""
        model_input = copy.copy(self.model_input)
        if re.search(r"\w\.$", model_input.text):
            model_input.text = model_input.text[:-1]
        elif model_input.text[-1:].isalnum():
            model_input.text += "."
        else:
            return None
        return self._replace(model_input=model_input, other_stop=True)

    @property
    def rest(self) -> str:
        """The sentence without its protected spans."""
        if not self.spans:
            return self.sentence
        return OffsetMap(
            self.sentence,
            (Edit(*constraint.source, " ") for constraint in self.spans if not constraint.term),
        ).text


class Protector:
    def __init__(self, alphabet: Alphabet, target: str | None = None) -> None:
        self._alphabet = alphabet
        self._languages = alphabet.language, target

    def protect(
        self,
        sentence: str,
        terms: Sequence[Term] = (),
        shown: Collection[Range] = (),
        pinned: Sequence[Term] = (),
    ) -> ProtectedSentence:
        """The terms at the ranges `shown` are given to the model already translated.

        What is `pinned` becomes its given translation: a number by way of a placeholder, and a unit as such a
        term. A pin on a word that the model cannot spell gives that word a placeholder that means nothing.
        """
        spans, lacked = find_spans(sentence), self._alphabet.unknown_characters(sentence)
        prose = _blanked(sentence, spans) if spans else sentence
        calm = self._alphabet.sentence_case(prose)
        capitals, loud = bool(calm), () if calm else self._alphabet.capital_words(prose)
        if not (spans or lacked or terms or pinned or loud):
            return ProtectedSentence(sentence, OffsetMap(calm or sentence), all_capitals=capitals)
        if calm:
            calm = OffsetMap(calm, (Edit(start, end, sentence[start:end]) for start, end, _ in spans)).text
        elif loud:
            calm = OffsetMap(sentence, (Edit(*at, _lowered(sentence, at)) for at in loud)).text
        terms = [term for term in terms if not _overlaps(term[:2], [s for s in spans if s.kind != "word"])]
        spans = [span for span in spans if not _overlaps(span[:2], terms)]
        spelt = list(self._alphabet.respell(_blanked(sentence, [*spans, *terms]), lacked))
        edits = [each for each in spelt if isinstance(each, Edit)]
        spans = self._merged(sentence, sorted([*spans, *(each for each in spelt if isinstance(each, Span))]))
        texts: dict[Range, str] = {}
        for pin in pinned:
            place, is_number = pin[:2], bool(NUMBER.search(pin.translation))
            if Span(*place, "word") in spans:
                spans[spans.index(Span(*place, "word"))] = Span(*place, "number" if is_number else "name")
            elif _overlaps(place, spans) or _overlaps(place, terms):
                continue
            elif is_number:
                bisect.insort(spans, Span(*place, "number"))
                texts[place] = pin.translation
            else:
                bisect.insort(terms, pin)
                shown = [*shown, place]
        names = _Placeholders(
            self._alphabet, " ".join([_blanked(sentence, spans), *(t.translation for t in terms)])
        )
        constraints = [self._keep(sentence, span, names) for span in spans]
        constraints = [each._replace(text=texts.get(each.source, each.text)) for each in constraints]
        edits = [edit for edit in edits if not (_overlaps(edit[:2], spans) or _overlaps(edit[:2], terms))]
        edits += [_hide(sentence, each) for each in constraints]
        for term in terms:
            constraints.append(self._require(term, names))
            if term[:2] in shown or self._alphabet.unknown_characters(
                sentence[term.start : term.end].replace(" ", "")
            ):
                # Marked as the source marks it, the model writes the plural of its own language.
                plural = (
                    term.plural and constraints[-1].ending and not constraints[-1].placeholder.endswith("s")
                )
                edits.append(
                    Edit(term.start, term.end, constraints[-1].placeholder + ("s" if plural else ""))
                )
        constraints.sort(key=lambda each: each.source)
        model_input = OffsetMap(calm or sentence, sorted(edits))
        return ProtectedSentence(
            sentence,
            model_input,
            tuple(constraints),
            capitals,
            capital_words=loud,
            shown=shown,
            pinned=pinned,
        )

    def is_foreign(self, protected: ProtectedSentence) -> bool:
        """Whether it is in a script that the model lacks, rather than a name with an odd letter."""
        return any(
            any(map(str.isalpha, self._alphabet.unknown_characters(constraint.text)))
            and not self._alphabet.fold(constraint.text)
            for constraint in protected.spans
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

    def _keep(self, sentence: str, span: Span, names: "_Placeholders") -> ProtectedSpan:
        start, end, kind = span
        text, before, after = sentence[start:end], sentence[:start], sentence[end:]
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
            return ProtectedSpan((start, end), text, placeholder, glued=glued)
        placeholder = names.like(text)
        return ProtectedSpan(
            (start, end), text, placeholder, ending=int(placeholder[-1:].isalpha()), glued=glued
        )

    def _require(self, term: Term, names: "_Placeholders") -> ProtectedSpan:
        text = term.translation
        placeholder = (
            text
            if not self._alphabet.unknown_characters(text)
            else self._alphabet.fold(text) or names.fresh()
        )
        ending = 2 if len(text) > 3 and text[-1].isalpha() and placeholder[-1:].isalpha() else 0
        return ProtectedSpan((term.start, term.end), text, placeholder, term=True, ending=ending)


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


def _lowered(sentence: str, stretch: Range) -> str:
    start, end = stretch
    return sentence[start:end].lower() if start else sentence[:end].capitalize()


def _hide(sentence: str, constraint: ProtectedSpan) -> Edit:
    (start, end), (left, right) = constraint.source, constraint.glued
    if not constraint.placeholder:  # Leave no space before the full stop.
        return Edit(len(sentence[:start].rstrip(" ")), end, " " * right)
    return Edit(start, end, " " * left + constraint.placeholder + " " * right)


def _overlaps(stretch: Range, others: Sequence[Span | Term | Edit]) -> bool:
    """`others` are in order."""
    index = bisect.bisect_right(others, stretch[0], key=lambda other: other.end)
    return index < len(others) and others[index].start < stretch[1]


def _blanked(text: str, stretches: Sequence[Span | Term]) -> str:
    return OffsetMap(text, sorted(Edit(start, end, " " * (end - start)) for start, end, *_ in stretches)).text
