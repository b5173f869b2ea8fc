"""The marked letter of a menu's label, as in `&File`, `E_xit`, `Save &&As` or `~Edit`."""

import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

from dragoman.documents.tokens import Token, new_text
from dragoman.text.offsets import blanked
from dragoman.text.spans import find_spans
from dragoman.text.words import is_unspaced

_LONGEST_LABEL = 80
_MOST_WORDS = 8
_SAMPLE = 200_000
"""So many of a file's bytes are searched for a sign that its labels have keys."""

_LETTERS = r"[^\W\d_]"
_MARKED_WORD = re.compile(
    rf"(?<![^\s(\"'>/-])(?P<before>{_LETTERS}*+)(?P<marker>&&|[&_~])(?P<after>{_LETTERS}++)(?![\w;=~&])"
)
_LONE = re.compile("(?<!&)&(?!&)")
_CLEAR_KEY = {
    marker: re.compile(rb"[\s\"'>=]%s[A-Z][a-z]+(?![\w;])" % written)
    for marker, written in (("&", b"&(?:&|amp;){0,2}"), ("_", b"_"), ("~", b"~"))
}


class AccessKey(NamedTuple):
    marker: str
    letter: str


def without_access_key(text: str, file: bytes) -> tuple[str, AccessKey | None]:
    """The label as it reads. `file` is the catalogue that holds it."""
    if len(text) > _LONGEST_LABEL:
        return text, None
    keys = [found for found in _MARKED_WORD.finditer(text) if _is_key(found, file)]
    if len(keys) != 1:
        return text, None
    start, end = keys[0].span("marker")
    return text[:start] + text[end:], AccessKey(keys[0]["marker"], text[end])


def _is_key(found: re.Match[str], file: bytes) -> bool:
    """Not in "R&D", "Tom&Jerry" or `MAX_SIZE`. The file's other labels decide "do_wn" and "Back&ground"."""
    text, before, marker, after = found.string, found["before"], found["marker"], found["after"]
    if text.count(marker[0]) - 2 * text.count(" && ") != len(marker) or (marker == "~" and "~ " in text):
        return False
    if before and not after[0].islower():
        return before + after == "OK"
    word, shortest = before + after, min(len(before), len(after))
    if marker[0] == "&":
        is_clear = shortest < 4
    else:
        is_clear = word[0].isupper() and (shortest < 4 or marker == "~" or text.count(" ") < 2)
        is_label = not text[0].islower() and text.count(" ") < _MOST_WORDS
        if not is_label or (word[0].islower() and shortest > 3):
            return is_clear
    return is_clear or bool(_CLEAR_KEY[marker[0]].search(file, 0, _SAMPLE))


def with_access_key(tokens: Sequence[Token], key: AccessKey | None) -> Sequence[Token]:
    """On the same letter if the translation has it, or else on its first that a keyboard has.

    Chinese and Japanese have no such letter, and add the source's in brackets.
    """
    places = [index for index, token in enumerate(tokens) if token.kind == "new"]
    if not key or not places:
        return tokens
    filled = list(tokens)
    if key.marker == "&":
        filled = [new_text(_LONE.sub("&&", each.text)) if each.kind == "new" else each for each in tokens]
    words = {index: blanked(filled[index].text, find_spans(filled[index].text)) for index in places}
    if not any(map(is_unspaced, "".join(words.values()))):
        patterns = (rf"(?i)\b{key.letter}", f"(?i){key.letter}", r"\b[A-Za-z]", "[A-Za-z]", _LETTERS)
        for pattern, index in itertools.product(patterns, places):
            if found := re.search(pattern, words[index]):
                return _inserted(filled, index, found.start(), key.marker)
    last = places[-1]
    end = len(filled[last].text.rstrip(" .…:：") if last == len(filled) - 1 else filled[last].text)
    return _inserted(filled, last, end, f"({key.marker}{key.letter.upper()})")


def _inserted(tokens: Sequence[Token], index: int, at: int, raw: str) -> list[Token]:
    text = tokens[index].text
    return [
        *tokens[:index],
        new_text(text[:at]),
        Token("text", raw),
        new_text(text[at:]),
        *tokens[index + 1 :],
    ]
