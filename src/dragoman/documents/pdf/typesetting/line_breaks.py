"""Where a line may break: the main rules of Unicode's annex 14, with Korean kept in whole words."""

import regex


def _classes(names: str) -> str:
    return "".join(rf"\p{{Line_Break={name}}}" for name in names.split())


_SPACE = r"[\s\u200b--\u00a0\u2007\u202f]"
_WIDE = rf"[{_classes('ID CJ')}\u3001-\u303f\u30a0\u30fb\uff01-\uff60--\p{{Hangul}}]"
_NEVER_FIRST = rf"[{_classes('CL CP EX IS NS CJ CM IN BA HY PO GL WJ ZWJ')}\s”’»—]"
_NEVER_LAST = rf"[{_classes('OP PR GL WJ ZWJ')}\s“‘«]"
_BREAK = regex.compile(
    rf"""
    # French sets some marks off by a space. They stay with their word, while »this« and .5 may start a line.
      (?<={_SPACE}) (?<!(?:^|\s)[«‹{_classes("OP")}]\s+) (?!\s|[»›%{_classes("CL CP EX IS")}]+(?!\w)) (?=.)
    | (?<=\w\w[-‐–/]|\w—) (?!{_NEVER_FIRST}) (?=\p{{L}}\w)
    | (?<={_WIDE}|[”’…—](?={_WIDE})) (?<!{_NEVER_LAST}) (?!{_NEVER_FIRST}) (?=.)
    | (?<=.) (?<!{_NEVER_LAST}) (?={_WIDE}) (?!{_NEVER_FIRST})
    """,
    regex.VERBOSE | regex.VERSION1,
)


def break_points(text: str) -> list[int]:
    """The offsets at which a line may start. Spaces belong to the line before."""
    return [found.start() for found in _BREAK.finditer(text)]
