"""Turns what the model wrote into the translation: finds the placeholders, and puts the real text back."""

import itertools
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dragoman.languages.table import language_row
from dragoman.model_store.vocabulary import Vocabulary, piece_text
from dragoman.pipeline.alignment.links import WordAlignment
from dragoman.pipeline.protection.accents import without_accents
from dragoman.pipeline.protection.full_width import widen_punctuation
from dragoman.pipeline.protection.protector import ProtectedSentence, ProtectedSpan, occurrences
from dragoman.pipeline.protection.typography import (
    CAPITAL_SHARP_S,
    restore_capitals,
    restore_first_capital,
    restore_ordinals,
    restore_typography,
)
from dragoman.pipeline.protection.unknown_tokens import UNKNOWN_CHARACTER
from dragoman.text.offsets import Edit, OffsetMap
from dragoman.text.words import Range, in_word, is_unspaced

_NO_SPAN = -1  # In place of an index, for an edit that restores nothing.
_FINAL_PUNCTUATION = ".!?…:;,\"'”’“»)。！？ "
_GERMAN_PARTICLES = "ab|an|auf|aus|bei|ein|fest|fort|her|hin|los|mit|nach|vor|weg|zu|zurück|zusammen"
_GERMAN_REFLEXIVE_VERB = rf"sich ({_GERMAN_PARTICLES})?([a-zäöüß]{{3,}}?)e?n"


class Draft(NamedTuple):
    """A model's output, and what it holds of the spans."""

    text: str
    found: tuple[Range | None, ...] = ()
    """The place of each of the `spans`."""
    surplus: tuple[Range, ...] = ()
    """Placeholders that were written too often."""

    def missing(self, protected: ProtectedSentence) -> list[ProtectedSpan]:
        """What the model was to write, and did not."""
        if all(self.found):
            return []
        return [
            span for span, at in zip(protected.spans, self.found, strict=True) if span.placeholder and not at
        ]

    def fulfils(self, protected: ProtectedSentence) -> bool:
        return not (self.surplus or self.missing(protected))


class Restored(NamedTuple):
    offsets: OffsetMap
    """From the draft to the translation."""
    places: tuple[Range, ...] = ()
    """Of each of the `spans`, in the translation."""

    @property
    def text(self) -> str:
        return self.offsets.text


def decode(vocabulary: Vocabulary, ids: Sequence[int], unknown: int) -> str:
    """One line of printable text, with `UNKNOWN_CHARACTER` for the unknown token."""
    if unknown not in ids:
        text = vocabulary.decode(ids)
    else:
        parts = []
        for is_gap, group in itertools.groupby(ids, key=unknown.__eq__):
            run = list(group)
            first, last = (piece_text(vocabulary.target_piece(token)) for token in (run[0], run[-1]))
            spaced = " " * first.startswith(" ") + vocabulary.decode(run) + " " * last.endswith(" ")
            parts.append(UNKNOWN_CHARACTER * len(run) if is_gap else spaced)
        text = "".join(parts)
    if text.isprintable() and "\ufffd" not in text and "\ufffc" not in text:
        if "  " not in text and "\u0e4d" not in text and "\u0ecd" not in text:
            return text.strip()
    else:
        text = "".join(filter(_is_text, text))
    if not text.isascii():  # A vocabulary's NFKC takes these Thai and Lao vowels apart.
        text = text.replace("\u0e4d\u0e32", "\u0e33").replace("\u0ecd\u0eb2", "\u0eb3")
    return " ".join(text.split())


def _is_text(character: str) -> bool:
    broken = character in "\ufffc\ufffd" or unicodedata.category(character) in ("Cc", "Cs", "Cn")
    return character.isspace() or not broken


def read(text: str, protected: ProtectedSentence) -> Draft:
    """Match the placeholders and terms with the output, longest first, no two in one place."""
    if not protected.spans:
        return Draft(text)
    found: list[Range | None] = [None] * len(protected.spans)
    surplus: list[Range] = []
    taken = bytearray(len(text))
    for index, (start, end) in protected.in_prefix:
        found[index], taken[start:end] = (start, end), b"\1" * (end - start)
    sharing: dict[tuple[str, str], list[int]] = {}
    for index, span in sorted(
        enumerate(protected.spans), key=lambda each: (each[1].term, -len(each[1].placeholder))
    ):
        sharing.setdefault((span.placeholder, span.text), []).append(index)
    for indices in sharing.values():
        span, waiting = protected.spans[indices[0]], (at for at in indices if not found[at])
        for start, end in sorted(set(_matches(text, span)), key=lambda each: (each[0], -each[1])):
            if any(taken[start:end]):
                continue
            if not _encloses_nothing(span, text[end:]) and (index := next(waiting, -1)) >= 0:
                found[index] = start, end
            elif span.term and not (span.is_hidden_term and text[start:end] == span.placeholder):
                continue
            else:
                surplus.append((start, end))
            taken[start:end] = b"\1" * (end - start)
    # A span that the model wrote of its own accord would be there twice.
    for own in {span.text for span in protected.spans if not span.term and span.text != span.placeholder}:
        for start, end in occurrences(text, own) if own not in protected.model_input.text else ():
            if not any(taken[start:end]):
                surplus.append((start, end))
                taken[start:end] = b"\1" * (end - start)
    return Draft(text, tuple(found), tuple(surplus))


def _encloses_nothing(span: ProtectedSpan, rest: str) -> bool:
    """A model takes the tag in "Open <b>File</b>" for the file's name, and writes it last."""
    is_opening_tag = span.glued[1] and span.text.startswith("<") and "/" not in span.text[:2] + span.text[-2:]
    return is_opening_tag and not any(map(str.isalnum, rest))


def _matches(text: str, span: ProtectedSpan) -> Iterator[Range]:
    yield from occurrences(text, span.placeholder, span.ending)
    if span.term:
        if span.text != span.placeholder:
            yield from occurrences(text, span.text, span.ending)
        for plural in filter(text.__contains__, (span.plural, _capitalised(span.plural))):
            yield from occurrences(text, plural)
        if span.text.startswith("sich ") and span.text not in text:
            yield from _parted_verb(text, span.text)
    if span.ending:
        for start, end in occurrences(text, _capitalised(span.placeholder), span.ending):
            if not span.term or _opens_sentence(text, start):
                yield start, end


def _parted_verb(text: str, term: str) -> Iterator[Range]:
    """The verb of a term such as "sich ausbreiten", where German grammar has parted it from its pronoun."""
    verb = re.fullmatch(_GERMAN_REFLEXIVE_VERB, term)
    if not verb or not re.search(r"(?i)\b(?:sich|mich|dich|uns|euch)\b", text):
        return
    particle, stem = verb[1] or "", rf"{verb[2]}(?:e|en|e?s?t|e?ten?)\b"
    joined = rf"\b{particle}(?:zu|ge)?{stem}"  # ausbreiten, auszubreiten, ausgebreitet
    apart = rf"\b{stem}(?=[\w ]* {particle}(?:[.,;:!?]| und | oder |$))"  # breitet sich aus
    yield from (found.span() for found in re.finditer(f"{joined}|{apart}", text))


def needs_alignment(protected: ProtectedSentence, draft: Draft) -> bool:
    """Whether only the model's attention can tell where a span goes, or which words take capitals."""
    if not draft.text:
        return False
    if protected.capital_words or all(draft.found):
        return bool(protected.capital_words)
    unplaced = (span for span, found in zip(protected.spans, draft.found, strict=True) if not found)
    return any(_edge_place(protected, span, draft) is None for span in unplaced)


def restore(
    protected: ProtectedSentence, draft: Draft, alignment: WordAlignment | None, language: str | None
) -> Restored:
    """`alignment` is that of the draft, if it `needs_alignment`. `language` is the translation's."""
    if not draft.text:
        return Restored(OffsetMap(""))
    text, row = draft.text, language_row(language)
    if protected.accents.edits:
        text = _with_names_as_typed(protected, text)
    text = restore_first_capital(protected.sentence, text)
    if protected.capital_words and alignment:
        text = restore_capitals(text, alignment, [words[:2] for words in protected.capital_words])
    if protected.respelt:
        text = restore_typography(protected.sentence, protected.model_input, text, language)
    if row.ordinal_indicators:
        text = restore_ordinals(protected.sentence, text)
    if row.full_width:
        text = widen_punctuation(text, row.full_width)
    if text is not draft.text:
        given = len(protected.prefix.rstrip())
        draft = draft._replace(text=draft.text[:given] + text[given:])
    return _with_spans(protected, draft, alignment)


def _with_names_as_typed(protected: ProtectedSentence, text: str) -> str:
    """A name that the model copied loses the accents that it was lent: Jose may well spell himself so."""
    names = {edit.text for edit in protected.accents.edits if edit.text[0].isupper()}
    edits = (Edit(*place, without_accents(name)) for name in names for place in occurrences(text, name))
    return OffsetMap(text, sorted(edits)).text


def _with_spans(protected: ProtectedSentence, draft: Draft, alignment: WordAlignment | None) -> Restored:
    if protected.all_capitals:  # At the same length: ß becomes SS later.
        draft = draft._replace(text="".join(c.upper() if len(c.upper()) == 1 else c for c in draft.text))
    text = draft.text
    changed = protected.spans or protected.all_capitals or protected.capital_words
    if not (changed or UNKNOWN_CHARACTER in text or "…" in protected.sentence):
        return Restored(OffsetMap(text))
    edits: list[tuple[Edit, int]] = []
    for index, (span, found) in enumerate(zip(protected.spans, draft.found, strict=True)):
        place = found or _insertion(protected, span, draft, alignment)
        if found and span.plural:
            place, span = _as_inflected(span, text, place)
        edits.append((Edit(*place, _final_text(protected, span, text, place)), index))
    for start, end in draft.surplus:
        edits.append((Edit(start, end, ""), _NO_SPAN))
    edits.sort(key=lambda edit: edit[0][:2])
    edits = _with_spacing(protected, draft, edits)
    offsets = OffsetMap(text, (edit for edit, _ in edits))
    places = {index: place for (_, index), place in zip(edits, offsets.new, strict=True)}
    return Restored(offsets, tuple(places[index] for index in range(len(protected.spans))))


def _as_inflected(span: ProtectedSpan, text: str, place: Range) -> tuple[Range, ProtectedSpan]:
    """A term's place with any -s after it, and the form of the term that belongs there."""
    start, end = place
    has_s = text[end : end + 1].lower() == "s" and not in_word(text[end + 1 : end + 2])
    if has_s or text[start:end].lower() == span.plural.lower():
        return (start, end + has_s), span._replace(text=span.plural)
    return place, span


def _insertion(
    protected: ProtectedSentence, span: ProtectedSpan, draft: Draft, alignment: WordAlignment | None
) -> Range:
    """Where a span goes that the draft has no placeholder for."""
    place = _edge_place(protected, span, draft)
    if place is None:
        assert alignment
        place = _best_gap(alignment, draft, span.source[0])
    place = max(place, len(protected.prefix.rstrip()))
    return place, place


def _edge_place(protected: ProtectedSentence, span: ProtectedSpan, draft: Draft) -> int | None:
    """Where something goes that stands before the sentence's first word or after its last."""
    start, end = span.source
    if span.term:
        return None
    if not any(map(str.isalnum, protected.sentence[:start])):
        return 0
    if any(map(str.isalnum, protected.sentence[end:])):
        return None
    last_found = max((place[1] for place in (*draft.found, *draft.surplus) if place), default=0)
    return (
        max(len(draft.text.rstrip(_FINAL_PUNCTUATION)), last_found)
        if protected.sentence[end:]
        else len(draft.text)
    )


def _best_gap(alignment: WordAlignment, draft: Draft, offset: int) -> int:
    """The place between two of the draft's words that matches an offset in the source."""
    places = [*(start for start, _ in alignment.target), len(draft.text)]
    taken = [each for each in (*draft.found, *draft.surplus) if each]
    free = [not any(start < place < end for start, end in taken) for place in places]
    scores = np.where(alignment.gaps(draft.text) & free, alignment.cut_scores(offset), -np.inf)
    return places[int(scores.argmax())]


def _final_text(protected: ProtectedSentence, span: ProtectedSpan, text: str, place: Range) -> str:
    written = text[place[0] : place[1]]
    if span.term and written and " " in span.placeholder and " " not in written:
        return written  # The rest of the term stands elsewhere.
    if span.term and protected.all_capitals:
        return span.text.upper()
    opens = span.term and _opens_sentence(text, place[0]) and span.text.split()[0].islower()
    capital = protected.sentence[:1].isupper() or written[:1].isupper()
    return _capitalised(span.text) if opens and capital else span.text


def _with_spacing(
    protected: ProtectedSentence, draft: Draft, edits: list[tuple[Edit, int]]
) -> list[tuple[Edit, int]]:
    """Add the edits to the text between these: spaces beside what was put in, gaps, ellipses."""
    text, result = draft.text, []
    ellipsis = "…" if "…" in protected.sentence and "..." not in protected.sentence else "..."
    for left, right in itertools.pairwise([None, *edits, None]):
        start, end = left[0].end if left else 0, right[0].start if right else len(text)
        between = text[start:end].replace(UNKNOWN_CHARACTER, "").replace("...", ellipsis)
        between = between.upper() if protected.all_capitals else between
        between = between.replace(CAPITAL_SHARP_S, "SS") if protected.capital_words else between
        if left:
            between = _after(protected, draft, left[1], between, crowded=right is not None)
        if right:
            between = _before(protected, draft, right[1], between, crowded=left is not None)
        between = between if left else between.lstrip()
        between = between if right else between.rstrip()
        result += [(edit, _NO_SPAN) for edit in _difference(text, start, end, between)]
        result += [right] if right else []
    return result


def _after(protected: ProtectedSentence, draft: Draft, index: int, text: str, *, crowded: bool) -> str:
    """The text that follows something restored, with the right space between. `crowded`: another follows."""
    if index == _NO_SPAN:
        return text
    span = protected.spans[index]
    if (span.glued[1] and in_word(text.lstrip()[:1])) or _need_no_space(span.text, text.lstrip()):
        return text.lstrip()
    if draft.found[index] is None:
        return " " + text if text[:1] not in _FINAL_PUNCTUATION or (crowded and not text) else text
    return " " + text[1:] if _is_address(span) and text[:1] == "-" and text[1:2].isalpha() else text


def _before(protected: ProtectedSentence, draft: Draft, index: int, text: str, *, crowded: bool) -> str:
    """The same for the text that precedes it."""
    if index == _NO_SPAN:
        return text.rstrip()
    span = protected.spans[index]
    touches_word = span.glued[0] and (in_word(text.rstrip()[-1:]) or span.text.startswith("</"))
    if touches_word or _need_no_space(text.rstrip(), span.text):
        return text.rstrip()
    if draft.found[index] is None:
        return text + " " if text[-1:] not in " (" or (crowded and not text) else text
    return text[:-1] + " " if _is_address(span) and text[-1:] == "-" and text[-2:-1].isalpha() else text


def _need_no_space(left: str, right: str) -> bool:
    """A model sets X1 apart by spaces, which a Chinese or Japanese term in its place must not keep."""
    return all(each >= "\u3000" and is_unspaced(each) for each in (left[-1:], right[:1]))


def _is_address(span: ProtectedSpan) -> bool:
    """The hyphen of "X1-Seite" is good German, but would become part of an address."""
    return not span.term and ("/" in span.text or "@" in span.text) and span.text[-1] not in ">`}"


def _difference(text: str, start: int, end: int, new: str) -> Iterator[Edit]:
    """Small edits that turn `text[start:end]` into `new`, so that the words between keep their places."""
    if text[start:end] != new:
        from difflib import SequenceMatcher

        for tag, a, b, c, d in SequenceMatcher(None, text[start:end], new).get_opcodes():
            if tag != "equal":
                yield Edit(start + a, start + b, new[c:d])


def _capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def _opens_sentence(text: str, place: int) -> bool:
    return not any(map(str.isalnum, text[:place]))
