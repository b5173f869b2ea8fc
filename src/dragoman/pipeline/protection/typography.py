"""Gives a translation back the typography that the model read in plain form, or did not keep."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from dragoman.languages.table import language_row
from dragoman.pipeline.alignment.links import WordAlignment
from dragoman.text.offsets import OffsetMap
from dragoman.text.words import Range

CAPITAL_SHARP_S = "ẞ"
"""Holds the place of SS."""

_NO_BREAK = "\u00a0\u202f\u2007\u2009"
_DASHES = "‐‑‒–—―−"
_DOUBLE_QUOTES, _SINGLE_QUOTES = "“”„‟«»", "‘’‚‛‹›"
_ORDINAL = re.compile(r"[0-9]\.?[oa](?=s?\b)")
# Not the stop of an ordinal such as "1.", or of "U.S."
_ADDED_STOP = re.compile(r"(?<![\w.])([^\W\d]\w*)\s*[.,:;。，]+$")


def restore_typography(sentence: str, model_input: OffsetMap, text: str, language: str | None) -> str:
    """`text` is the model's translation of `model_input`, which was made from `sentence`."""
    read = model_input.text
    originals = {
        (start + stop - 1) // 2: sentence[old]
        for (old, end), (start, stop) in zip(model_input.old, model_input.new, strict=True)
        if end - old == 1 and read[start:stop] in (" ", "-", " - ", '"', "'")
    }
    characters, present = list(text), set(originals.values())
    for place, original in originals.items():
        for gap in _same_gaps(read, place, text) if original in _NO_BREAK else ():
            if characters[gap] == " ":
                characters[gap] = original
                break
    for plain, fancy in (("-", _DASHES), ("'", _SINGLE_QUOTES)):
        if not present.isdisjoint(fancy):
            for place, original in _counterparts(plain, read, originals, text):
                characters[place] = original
    if not present.isdisjoint(_DOUBLE_QUOTES) and '"' not in sentence:
        marks = language_row(language).quotation_marks
        for quote in re.finditer('"', text):
            at = quote.start()
            opens = (at == 0 or text[at - 1] in " ([") and any(map(str.isalnum, text[at:]))
            characters[at] = marks[0] if opens else marks[1]
    return "".join(characters)


def restore_first_capital(sentence: str, text: str) -> str:
    """Unless the translation begins with a word that is so spelt, such as "iPhone"."""
    if not (text[:1].islower() and sentence[:1].isupper()):
        return text
    word = re.split(r"[\s/-]", text)[0].rstrip(".,:;!?")
    is_own_spelling = not word.islower() or ("." in word and word in sentence)
    return text if is_own_spelling or text[0] == "ß" else _capital(text[0]) + text[1:]


def restore_ordinals(sentence: str, text: str) -> str:
    """A vocabulary's NFKC turns 1º and 2ª into 1o and 2a, so that is what the model writes."""
    if not _ORDINAL.search(text):
        return text
    return _ORDINAL.sub(
        lambda found: found[0] if found[0] in sentence else found[0][:-1] + "ºª"[found[0][-1] == "a"], text
    )


def ending_like(label: str, text: str) -> str:
    """A label's translation gains no stop or comma, and loses no colon or ellipsis."""
    if label[-1:].isalnum():
        return _ADDED_STOP.sub(r"\1", text)
    lost = next((mark for mark in (":", "...", "…") if label.endswith(mark)), "")
    return text + lost if text[-1:].isalnum() else text


def restore_capitals(text: str, aligned: WordAlignment, stretches: Sequence[Range]) -> str:
    """Put in capitals the words of `text` that translate these stretches of the source."""
    characters = list(text)
    for first, stop in stretches:
        inside = np.array([first <= start < stop for start, _ in aligned.source])
        shares = aligned.shares[:, inside].sum(1)
        rows = list(np.flatnonzero(shares >= min(0.5, shares.max())))
        rows += [row + 1 for row in rows if row + 2 in rows]  # The "de" of INSTRUCTIONS DE SÉCURITÉ.
        for start, end in (aligned.target[row] for row in rows):
            characters[start:end] = map(_capital, text[start:end])
    return "".join(characters)


def _capital(letter: str) -> str:
    if letter == "ß":
        return CAPITAL_SHARP_S
    return letter.upper() if len(letter.upper()) == 1 else letter


def _same_gaps(read: str, place: int, text: str) -> Iterator[int]:
    """The spaces of `text` between the same words as this one, and then those beside the same number."""
    words = read[max(place - 40, 0) : place].split()[-1:], read[place : place + 40].split()[:1]
    if not all(words):
        return
    left, right = words[0][0].lstrip("(\"'"), words[1][0].rstrip(".,;:!?)\"'")
    before, after = (re.sub(r"(?<=\d)\\?[.,](?=\d)", "[., ]?", re.escape(word)) for word in (left, right))
    patterns = [rf"(?<!\w){before}( ){after}(?!\w)"] if left and right else []
    if left[-1:].isdigit() and not right[:1].isdigit():
        patterns.append(rf"(?<![\w.,]){before}( )(?!\d)")
    elif right[:1].isdigit() and not left[-1:].isdigit():
        patterns.append(rf"(?<!\d)( ){after}(?!\w)")
    for pattern in patterns:
        yield from (found.start(1) for found in re.finditer(pattern, text))


def _counterparts(plain: str, read: str, originals: dict[int, str], text: str) -> Iterator[tuple[int, str]]:
    """Where `text` has the plain character in the same role as `read` has, and what the source had."""
    ours, theirs = _by_role(plain, read), _by_role(plain, text)
    for role, places in ours.items():
        characters, found = [originals.get(place, plain) for place in places], theirs.get(role, [])
        if len(characters) == len(found):
            yield from zip(found, characters, strict=True)
        elif len(set(characters)) == 1 and (plain, role) != ("-", "in a word"):
            yield from ((place, characters[0]) for place in found)


def _by_role(character: str, text: str) -> dict[str, list[int]]:
    roles: dict[str, list[int]] = {}
    for found in re.finditer(character, text):
        before, after = text[max(found.start() - 1, 0) : found.start()], text[found.end() : found.end() + 1]
        if after.isdigit():
            role = "in a range" if before.isalnum() else "before a number"
        else:
            role = "in a word" if before.isalnum() and after.isalpha() else "apart"
        roles.setdefault(role, []).append(found.start())
    return roles
