"""Reads ASS, and SSA, its forerunner. Of a file, only the words of its Dialogue lines change."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

from dragoman.documents.document import Document, Source
from dragoman.documents.subtitles.cues import Cue, Dialect, add_text, cue_document, seconds_of
from dragoman.documents.subtitles.writing import ASS_FIELDS, escape_ass
from dragoman.documents.tokens import Kind, Token
from dragoman.errors import DragomanError

_LINE = re.compile(r"(?im)^[ \t]*+(?:(?P<format>Format)|Dialogue):(?P<fields>.*)")
_HEADING = re.compile(r"(?im)^[ \t]*+\[(?:Script Info|Events)\]")
_TIME = re.compile(r"\d{1,9}:\d{1,9}:\d{1,9}(?:[.:]\d{1,9})?")
_MARKUP = re.compile(r"(?P<block>\\?\{[^{}]*+\})|(?P<space>\\N|(?:\\[nh])+)")
_DRAWING_SCALE = re.compile(r"\\p(\d{1,9})")
_KARAOKE = re.compile(r"\\(?:k[fot]?|K)\d")
_POSITION = re.compile(r"\\(?:pos|move)\([^()]*+\)")
# The tags that change how the following letters look. The others place, fade or time a whole line.
_LOOK = re.compile(
    r"\\(fn|r|alpha|[1-4][ac]|c(?!lip)|fs(?:c[xy]|p)?|[xy]?(?:bord|shad)|blur|be|[ibus](?![a-z]))([^\\}]*+)"
)
_SWITCHES = frozenset("ibus")


class _Event(NamedTuple):
    fields: dict[str, str]
    start: int
    end: int
    """Its text's place in the file."""


def read(source: Source) -> Document:
    text, layout = source.text()
    if text.strip() and not _HEADING.search(text):
        raise DragomanError(
            f"{source.name} has no [Events] section, as ASS subtitles do. "
            "To translate it line by line, name its format (--format text)."
        )
    short: list[int] = []
    cues: list[Cue] = []
    done, line, previous = 0, 1, ""
    for event in _events(text, short.append):
        lines = _lines(event.fields["text"])
        words = "".join(token.text for tokens in lines for token in tokens)
        # A karaoke template writes a line for each syllable, and marks them so.
        if words.strip() and event.fields.get("effect", "").strip() != "fx":
            before = text[done : event.start]
            line += before.count("\n")
            voice = line if words == previous else _voice(event, line)
            cues.append(Cue(*_times(event), before, line, lines, voice))
            done, previous = event.end, words
    if short:
        first = text.count("\n", 0, short[0]) + 1
        more = f" (and {len(short) - 1} more)" if len(short) > 1 else ""
        source.warn(f"{source.name}, line {first}{more} has too few fields, and is left as it is.")
    return cue_document(cues, text[done:], layout, _ASS)


def _events(text: str, note_short: Callable[[int], None] = lambda _: None) -> Iterator[_Event]:
    names = _names(ASS_FIELDS)
    for line in _LINE.finditer(text):
        if not line["format"]:
            values = line["fields"].split(",", len(names) - 1)
            if len(values) == len(names):
                yield _Event(dict(zip(names, values, strict=True)), line.end() - len(values[-1]), line.end())
            else:
                note_short(line.start())
        elif _names(line["fields"])[-1] == "text":  # Styles have a Format line too.
            names = _names(line["fields"])


def _names(listed: str) -> list[str]:
    return [name.strip().lower() for name in listed.split(",")]


def _times(event: _Event) -> tuple[float, float]:
    start, end = (_TIME.fullmatch(event.fields.get(name, "").strip()) for name in ("start", "end"))
    return (seconds_of(start[0]), seconds_of(end[0])) if start and end else (0.0, -1.0)


def _voice(event: _Event, line: int) -> Hashable:
    """Signs and other speakers have a style, a name or a position of their own. A sung line stands alone."""
    text = event.fields["text"]
    if _KARAOKE.search(text):
        return line
    named = (event.fields.get(name, "").strip() for name in ("layer", "style", "name", "actor", "effect"))
    return *named, *_POSITION.findall(text)


def _lines(text: str) -> list[list[Token]]:
    found = list(_MARKUP.finditer(text))
    kinds = _pairs(found)
    lines: list[list[Token]] = [[]]
    done, is_drawing = 0, False
    for index, markup in enumerate(found):
        was_drawing, scales = is_drawing, _DRAWING_SCALE.findall(markup[0])
        is_drawing = int(scales[-1]) > 0 if scales else is_drawing
        if not was_drawing:
            add_text(lines[-1], text[done : markup.start()], _ASS)
            done = markup.start()
        if is_drawing:  # A drawing is one token with its tags, so that no word can get among its shapes.
            continue
        raw, done = text[done : markup.end()], markup.end()
        if raw == _ASS.line_break:
            lines.append([])
        else:
            lines[-1].append(Token(kinds.get(index, "point"), raw, is_space=bool(markup["space"])))
    if is_drawing:
        lines[-1].append(Token("cut", text[done:]))
    else:
        add_text(lines[-1], text[done:], _ASS)
    return lines


def _pairs(markup: Sequence[re.Match[str]]) -> dict[int, Kind]:
    """By index, the blocks that change some words' look and those that change it back.

    A pair goes with its words, wherever they move. Other blocks keep their order, since each builds on those
    before it.
    """
    looks = [_look(each[0]) for each in markup]
    uses = Counter(frozenset(look) for look in looks)
    kinds: dict[int, Kind] = {}
    opened: list[int] = []
    for index, look in enumerate(looks):
        if not look:
            continue
        earlier = looks[opened[-1]] if opened else {}
        is_undone = look.keys() == earlier.keys() and (
            all(not value or (name in _SWITCHES and value != earlier[name]) for name, value in look.items())
            # An editor changes a colour back by naming it.
            or (uses[frozenset(look)] == 2 and markup[opened[-1]].start() > 0)
        )
        if is_undone or (look == {"r": ""} and len(opened) == 1):
            kinds |= {opened.pop(): "open", index: "close"}
        else:
            opened.append(index)
    return kinds


def _look(block: str) -> dict[str, str]:
    """Its tags with their values. Empty if it has others too."""
    if _LOOK.sub("", block) != "{}":
        return {}
    return {"c" if name == "1c" else name: value.strip() for name, value in _LOOK.findall(block)}


def _split(text: str) -> list[str]:
    parts, done = [], 0
    for event in _events(text):
        parts += [text[done : event.start], event.fields["text"]]
        done = event.end
    return [*parts, text[done:], ""]


_ASS = Dialect(_MARKUP, str, escape_ass, _split, line_break="\\N", end_tag="")
