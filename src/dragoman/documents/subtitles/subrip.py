"""Reads SubRip, and WebVTT, which grew out of it."""

import html
import itertools
import re

from dragoman.documents.document import Document, Source
from dragoman.documents.subtitles.cues import Cue, Dialect, add_text, cue_document, seconds_of
from dragoman.documents.subtitles.writing import escape_srt, escape_vtt
from dragoman.documents.tokens import Token
from dragoman.errors import DragomanError

_TIME = r"(-?\d{1,9}(?::\d{1,9}){1,2}(?:[,.:]\d{1,9})?)"
_TIMING = re.compile(rf"\ufeff?\s*{_TIME}\s*-{{1,3}} ?>\s*{_TIME}")
# Looser than `_TIMING`, and it must stay so: lock files hold digests of what it cuts.
_BETWEEN_CUES = re.compile(r"(?m)(\n{0,9}(?:^\d+[ \t]*\n)?^.*-->.*\n?|\n{1,9}\Z)")
_TAG = r"<(?P<slash>/?)(?P<name>[a-zA-Z][\w-]*+)[^<>]*+>"
_SRT_TOKEN = re.compile(
    rf"(?=[<{{\\])(?:{_TAG}|(?P<style>\{{(?:\\|[a-zA-Z]:)[^{{}}]*+\}})|(?P<space>(?:\\[Nnh])+))"
)
_VTT_TOKEN = re.compile(rf"{_TAG}|(?P<style><\d[\d:.]*+>)")


def _split(text: str) -> list[str]:
    return ["", *_BETWEEN_CUES.split(text)]


_SRT = Dialect(_SRT_TOKEN, str, escape_srt, _split)
_VTT = Dialect(_VTT_TOKEN, html.unescape, escape_vtt, _split)


def read_srt(source: Source) -> Document:
    return _read(source, _SRT)


def read_vtt(source: Source) -> Document:
    return _read(source, _VTT)


def _read(source: Source, dialect: Dialect) -> Document:
    text, layout = source.text()
    cues, rest = _cues(text.split("\n"), dialect)
    if not cues and text.strip() and not text.lstrip().startswith("WEBVTT") and "-->" not in text:
        raise DragomanError(
            f"{source.name} has no subtitle timings, such as '00:00:01,000 --> 00:00:02,500'. "
            "To translate it line by line, name its format (--format text)."
        )
    return cue_document(cues, rest, layout, dialect)


def _cues(lines: list[str], dialect: Dialect) -> tuple[list[Cue], str]:
    """The cues that have text, and what follows the last."""
    timed = [index for index, line in enumerate(lines) if _TIMING.match(line) or _is_odd_timing(line)]
    cues = []
    done = 0
    for index, following in itertools.pairwise([*timed, len(lines)]):
        first, stop = _text_bounds(lines, index + 1, following, dialect)
        if first < stop:
            timing = _TIMING.match(lines[index])
            start, end = map(seconds_of, timing.groups()) if timing else (0.0, -1.0)
            before = "\n" * bool(done) + "\n".join(lines[done:first]) + "\n"
            cues.append(
                Cue(start, end, before, first + 1, [_tokens(line, dialect) for line in lines[first:stop]])
            )
            done = stop
    return cues, "\n".join([""] * bool(done) + lines[done:])


def _is_odd_timing(line: str) -> bool:
    return "-->" in line and line.lstrip()[:1].isdigit() and line.count(":") >= 2


def _text_bounds(lines: list[str], first: int, following: int, dialect: Dialect) -> tuple[int, int]:
    stop = following
    if dialect is _VTT:  # The first empty line ends a cue; a note or the next cue's name may follow.
        stop = next((index for index in range(first, following) if not lines[index]), following)
    # Players forgive a missing blank line before the next number, and in SubRip a blank line in the text.
    if stop == following < len(lines) and stop > first and lines[stop - 1].strip(" \t\ufeff").isdigit():
        stop -= 1
    while stop > first and not lines[stop - 1].strip():
        stop -= 1
    while first < stop and not lines[first].strip():
        first += 1
    return first, stop


def _tokens(line: str, dialect: Dialect) -> list[Token]:
    tokens: list[Token] = []
    done = 0
    for match in dialect.markup.finditer(line):
        add_text(tokens, line[done : match.start()], dialect)
        done = match.end()
        name = (match["name"] or "").lower()
        if name not in ("", "br"):
            tokens.append(
                Token("close" if match["slash"] else "open", match[0], name=name, sealed=name == "rt")
            )
        else:
            tokens.append(Token("point", match[0], is_space=not match["style"]))
    add_text(tokens, line[done:], dialect)
    return tokens
