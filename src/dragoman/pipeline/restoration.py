"""Turns what the model wrote into the translation: finds the placeholders, and puts the real text back."""

import itertools
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from dragoman.model_store.vocabulary import Vocabulary, piece_text
from dragoman.pipeline.protection import Constraint, ProtectedSentence, occurrences
from dragoman.pipeline.repair import UNKNOWN_SIGN
from dragoman.pipeline.rewrite import Edit, Rewrite
from dragoman.pipeline.words import Range, in_word

_FINAL_SIGNS = ".!?…:;,\"'”’“»)。！？ "


class Draft(NamedTuple):
    """A model's output, and what it holds of a plan."""

    text: str
    found: tuple[Range | None, ...] = ()
    """The place of each of the `constraints`."""
    surplus: tuple[Range, ...] = ()
    """Placeholders that were written too often."""

    def missing(self, plan: ProtectedSentence) -> list[Constraint]:
        """What the model was to write, and did not."""
        return [
            kept for kept, at in zip(plan.constraints, self.found, strict=True) if kept.placeholder and not at
        ]

    def fulfils(self, plan: ProtectedSentence) -> bool:
        return not (self.surplus or self.missing(plan))


class Restored(NamedTuple):
    rewrite: Rewrite
    """From the draft to the translation."""
    places: tuple[Range, ...] = ()
    """Of each of the `constraints`, in the translation."""


def decode(vocabulary: Vocabulary, ids: Sequence[int], unknown: int) -> str:
    """One line of printable text, with `UNKNOWN_SIGN` for the unknown token."""
    if unknown not in ids:
        text = vocabulary.decode(ids)
    else:
        parts = []
        for is_gap, group in itertools.groupby(ids, key=unknown.__eq__):
            run = list(group)
            first, last = (piece_text(vocabulary.target_piece(token)) for token in (run[0], run[-1]))
            spaced = " " * first.startswith(" ") + vocabulary.decode(run) + " " * last.endswith(" ")
            parts.append(UNKNOWN_SIGN * len(run) if is_gap else spaced)
        text = "".join(parts)
    if not text.isprintable() or "\ufffd" in text or "\ufffc" in text:
        text = "".join(filter(_is_text, text))
    return " ".join(text.split())


def _is_text(character: str) -> bool:
    broken = character in "\ufffc\ufffd" or unicodedata.category(character) in ("Cc", "Cs", "Cn")
    return character.isspace() or not broken


def read(text: str, plan: ProtectedSentence) -> Draft:
    """Match the plan's placeholders and terms with the output, longest first, no two in one place."""
    if not plan.constraints:
        return Draft(text)
    found: list[Range | None] = [None] * len(plan.constraints)
    surplus: list[Range] = []
    taken = bytearray(len(text))
    sharing: dict[tuple[str, str], list[int]] = {}
    for index, kept in sorted(
        enumerate(plan.constraints), key=lambda each: (each[1].term, -len(each[1].placeholder))
    ):
        sharing.setdefault((kept.placeholder, kept.text), []).append(index)
    for indices in sharing.values():
        kept, waiting = plan.constraints[indices[0]], iter(indices)
        for start, end in sorted(set(_sightings(text, kept))):
            if any(taken[start:end]):
                continue
            if (index := next(waiting, -1)) >= 0:
                found[index] = start, end
            elif kept.term:
                break
            else:
                surplus.append((start, end))
            taken[start:end] = b"\1" * (end - start)
    # A span that the model wrote of its own accord would be there twice.
    for own in {kept.text for kept in plan.constraints if not kept.term and kept.text != kept.placeholder}:
        for start, end in occurrences(text, own) if own not in plan.model_input.text else ():
            if not any(taken[start:end]):
                surplus.append((start, end))
                taken[start:end] = b"\1" * (end - start)
    return Draft(text, tuple(found), tuple(surplus))


def _sightings(text: str, kept: Constraint) -> Iterator[Range]:
    yield from occurrences(text, kept.placeholder, kept.ending)
    if kept.term:
        yield from occurrences(text, kept.text, kept.ending)
    if kept.ending:
        for start, end in occurrences(text, _capitalised(kept.placeholder), kept.ending):
            if not kept.term or _opens_sentence(text, start):
                yield start, end


def edge_place(plan: ProtectedSentence, kept: Constraint, draft: Draft) -> int | None:
    """Where something goes that stands before the sentence's first word or after its last."""
    start, end = kept.source
    if kept.term:
        return None
    if not any(map(str.isalnum, plan.sentence[:start])):
        return 0
    if any(map(str.isalnum, plan.sentence[end:])):
        return None
    last_found = max((place[1] for place in (*draft.found, *draft.surplus) if place), default=0)
    return max(len(draft.text.rstrip(_FINAL_SIGNS)), last_found) if plan.sentence[end:] else len(draft.text)


def restore(plan: ProtectedSentence, draft: Draft, inserted: Mapping[int, int]) -> Restored:
    """`inserted` says where in the draft each of the `constraints` goes that was not found there."""
    if plan.capitals:  # At the same length: ß becomes SS later.
        draft = draft._replace(text="".join(c.upper() if len(c.upper()) == 1 else c for c in draft.text))
    text = draft.text
    if not (plan.constraints or plan.capitals or UNKNOWN_SIGN in text or "…" in plan.sentence):
        return Restored(Rewrite(text))
    edits: list[tuple[Edit, int]] = []
    for index, (kept, found) in enumerate(zip(plan.constraints, draft.found, strict=True)):
        place = found or (inserted[index], inserted[index])
        edits.append((Edit(*place, _final_text(plan, kept, text, place)), index))
    for start, end in draft.surplus:
        edits.append((Edit(start, end, ""), -1))
    edits.sort(key=lambda edit: edit[0][:2])
    edits = _with_spacing(plan, draft, edits)
    rewrite = Rewrite(text, (edit for edit, _ in edits))
    places = {index: place for (_, index), place in zip(edits, rewrite.new, strict=True)}
    return Restored(rewrite, tuple(places[index] for index in range(len(plan.constraints))))


def _final_text(plan: ProtectedSentence, kept: Constraint, text: str, place: Range) -> str:
    if kept.term and plan.capitals:
        return kept.text.upper()
    opens = kept.term and _opens_sentence(text, place[0]) and kept.text.split()[0].islower()
    capital = plan.sentence[:1].isupper() or text[place[0] : place[1]][:1].isupper()
    return _capitalised(kept.text) if opens and capital else kept.text


def _with_spacing(
    plan: ProtectedSentence, draft: Draft, edits: list[tuple[Edit, int]]
) -> list[tuple[Edit, int]]:
    """Add the edits to the text between these: spaces beside what was put in, gaps, ellipses."""
    text, result = draft.text, []
    ellipsis = "…" if "…" in plan.sentence and "..." not in plan.sentence else "..."
    for left, right in itertools.pairwise([None, *edits, None]):
        start, end = left[0].end if left else 0, right[0].start if right else len(text)
        between = text[start:end].replace(UNKNOWN_SIGN, "").replace("...", ellipsis)
        between = between.upper() if plan.capitals else between
        if left:
            between = _beside(plan, draft, left[1], between, 1, crowded=right is not None)
        if right:
            between = _beside(plan, draft, right[1], between[::-1], 0, crowded=left is not None)[::-1]
        between = between if left else between.lstrip()
        between = between if right else between.rstrip()
        result += [(edit, -1) for edit in _difference(text, start, end, between)]
        result += [right] if right else []
    return result


def _beside(
    plan: ProtectedSentence, draft: Draft, index: int, outward: str, side: int, *, crowded: bool
) -> str:
    """The text on one side of something restored, read outward from it, with the right space between."""
    if index < 0:
        return outward if side else outward.lstrip()
    kept = plan.constraints[index]
    if kept.glued[side] and in_word(outward.lstrip()[:1]):
        return outward.lstrip()
    if draft.found[index] is None:
        touches = outward[:1] not in _FINAL_SIGNS if side else outward[:1] not in " ("
        return " " + outward if touches or (crowded and not outward) else outward
    # "X1-Seite" is good German, but the hyphen would become part of an address.
    address = not kept.term and ("/" in kept.text or "@" in kept.text) and kept.text[-1] not in ">`}"
    return " " + outward[1:] if address and outward[:1] == "-" and outward[1:2].isalpha() else outward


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
