"""Tells prose from what must stay as it is: formulas, code, numbers, and text that cannot be read."""

import functools
import re
from collections.abc import Sequence

from dragoman.documents.pdf.analysis.frames import TextLine
from dragoman.documents.pdf.analysis.spelling import is_script
from dragoman.documents.pdf.layout import UNKNOWN, Run


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


FUNCTIONS = word_set(
    "arg argmax argmin arccos arcsin arctan cos cosh cot csc deg det diag dim exp gcd inf ker lim liminf "
    "limsup ln log max min mod sec sin sinh softmax sup tan tanh"
)
_UNITS = word_set("mm cm km kg mg ml mL ms ns µs μs Hz kHz MHz GHz kB KB MB GB TB kW kWh dB px pt")
UNORDERED = re.compile("[\u0590-\u08ff\u0900-\u0dff\ufb1d-\ufdff\ufe70-\ufefc]")
"""Scripts whose glyphs a PDF does not hold in the order in which they are read."""
_SYMBOL = re.compile(
    "[\ufffd\ue000-\uf8ff\u2190-\u2211\u2213-\u25ff\u2600-\u2bff\U0001d400-\U0001d7ff\U0001f000-\U0001faff]|^[A-Za-z][\u0300-\u036f]$"
)
_WORD = re.compile(r"[^\W\d_]{2,}|[\u3040-\u9fff\uac00-\ud7af]")
_CODE = re.compile(r"[{}\\=_<>|$@#]|\w\(|\w\.\w\w|--\w|\s-\w|[a-z][A-Z]|;$|/\w+/")
_ADDRESS = re.compile(r"(?:\S*[@/]\S*\.\w\S*|\S*\.\w+/\S*|www\.\S+|\w+://\S*)")


def is_symbol(run: Run) -> bool:
    """It can only be drawn rightly with its own font."""
    return run.show.font.is_math or (not run.text.isascii() and _is_symbolic(run.text))


@functools.lru_cache(4096)
def _is_symbolic(text: str) -> bool:
    return bool(_SYMBOL.search(text) or UNORDERED.search(text))


def words_in(line: TextLine) -> list[str]:
    """Those in its fonts for prose, at about its own size."""
    texts = (
        " " if is_symbol(run) or is_script(run, line) else " " + run.text if space else run.text
        for run, space in zip(line.runs, line.spaces, strict=True)
    )
    text = "".join(texts)
    return _WORD.findall(_ADDRESS.sub(" ", text) if "." in text and len(text) < 300 else text)


def is_formula(line: TextLine) -> bool:
    """Whether it has mathematics, and no words but the names of functions and a stray "if" or "for"."""
    has_math = any(run.show.font.is_math and run.text not in "∗†‡§¶•·" for run in line.runs)
    if not (has_math or "=" in line.text):
        return False
    calls = set(re.findall(r"([^\W\d_]{2,30}) ?[(\[]", line.text))
    words = [word for word in words_in(line) if word not in FUNCTIONS and word not in calls]
    letters = sum(len(word) for word in words if len(word) > 2 or not word.isascii())
    return letters == 0 or (
        has_math and len(words) <= 2 and letters < 0.3 * len(line.text) and "=" in line.text
    )


def is_quantity(line: TextLine) -> bool:
    """A number with a unit's symbol, or the bare name of a function."""
    words = words_in(line)
    if len(words) == 1 and words[0] in FUNCTIONS and not line.is_in_row:
        return True
    return any(map(str.isdigit, line.text)) and all(word in _UNITS for word in words)


def is_monospaced(line: TextLine) -> bool:
    return all(run.show.font.face.family == "mono" or is_symbol(run) for run in line.runs)


def reads_as_prose(text: str) -> bool:
    """For text in a typewriter's font."""
    words = text.split()
    is_plain = len(_CODE.findall(text)) * 15 <= len(words) and sum(map(str.isalpha, words)) > 0.7 * len(words)
    return (
        is_plain
        and len(words) >= 6
        and (text[0].isupper() or len(words) > 25)
        and bool(re.search(r"[.?!](?: |$)", text))
    )


def looks_like_code(text: str) -> bool:
    return len(_CODE.findall(text)) * 3 > len(text.split())


def unknown_share(lines: Sequence[TextLine]) -> float:
    """Of its glyphs in fonts for prose."""
    if not any(UNKNOWN in line.text for line in lines):
        return 0.0
    text = "".join(run.text for line in lines for run in line.runs if not run.show.font.is_math)
    return text.count(UNKNOWN) / max(len(text), 1)


def unordered_share(text: str) -> float:
    return 0.0 if text.isascii() else len(UNORDERED.findall(text)) / max(sum(map(str.isalpha, text)), 1)
