"""Segments in a short notation: `[` and `]` for a pair, `|` for a point, `@` for an atom."""

import re

from dragoman.text.segment import Mark

_SIGNS = {"open": "[", "close": "]", "point": "|", "atom": "@"}


def parse(notation):
    parts, opened = [], []
    for key, part in enumerate(re.split(r"([\[\]|@])", notation)):
        if part == "[":
            opened.append(key)
            parts.append(Mark("open", key))
        elif part == "]":
            parts.append(Mark("close", opened.pop()))
        elif part in ("|", "@"):
            parts.append(Mark("point" if part == "|" else "atom", key))
        elif part:
            parts.append(part)
    return tuple(parts)


def show(segment):
    return "".join(part if isinstance(part, str) else _SIGNS[part.kind] for part in segment)
