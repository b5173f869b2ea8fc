"""Gives Chinese and Japanese their full-width punctuation, which a vocabulary's NFKC has made ASCII."""

import re

from dragoman.pipeline.protection.unknown_tokens import UNKNOWN_CHARACTER

_IDEOGRAPHS = "\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff"  # With kana.
_HAS_IDEOGRAPHS = re.compile(f"[{_IDEOGRAPHS}]")
_MARKS = re.compile(
    # Not inside 1,000, 7:30, f(x), :-) or a few words of English.
    r"""(?P<kept>[A-Za-z0-9][,:;](?=\ ?[A-Za-z]|[0-9])|[A-Za-z]\([ -'*-~]*+\)|\ ?[:;]-?[()](?![^()]*\)))
    |\ ?\((?P<inside>[^()]*+)\)\ ?
    |\ ?(?P<mark>[,:;!?])\ ?"""
    rf"|(?<=[{_IDEOGRAPHS}])\.$",
    re.VERBOSE,
)


def widen_punctuation(text: str, marks: str) -> str:
    """`marks` are the ASCII ones that the language writes wide. The length stays the same.

    A wide mark brings its own space, so one beside it becomes a gap, which restoration closes.
    """

    def widened(found: re.Match[str]) -> str:
        if found["kept"] or found[0].strip()[0] not in marks:
            return found[0]
        if found[0] == ".":
            return "。"
        if found["mark"]:
            wide = chr(ord(found["mark"]) + 0xFEE0)
        else:
            wide = f"（{_MARKS.sub(widened, found['inside'])}）"
        return (UNKNOWN_CHARACTER * found[0].startswith(" ") + wide).ljust(len(found[0]), UNKNOWN_CHARACTER)

    return _MARKS.sub(widened, text) if _HAS_IDEOGRAPHS.search(text) else text
