"""Decides where in a stack of lines one paragraph, item or cell ends and the next begins."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dragoman.documents.pdf.analysis.frames import Frame, TextLine
from dragoman.documents.pdf.analysis.labels import take_label
from dragoman.documents.pdf.analysis.prose import is_formula, is_monospaced, words_in
from dragoman.documents.pdf.analysis.spelling import EAST_ASIAN
from dragoman.documents.pdf.layout import Run
from dragoman.documents.token_groups import ends_sentence
from dragoman.text.words import is_unspaced

LINKING_WORD = re.compile(
    r"(?:[,\-‐\xad/&(，、]|\b(?:a|an|the|of|and|or|to|in|on|for|with|by|from|at|as|that|is|are|de|da|do|e|y|et|und|der))$"
)
_DISPLAY_SIZE = 15.0
PROSE_WIDTH = 15.0
"""In type sizes. Narrower lines are as likely to be a list or an address."""


class _Around(NamedTuple):
    """What a stack shows around the step from one of its lines to the next."""

    near: Sequence[TextLine]
    leading: float
    is_full: bool
    is_wrapped: bool
    """Other sentences plainly run over the ends of its lines."""


def is_bold(line: TextLine, frame: Frame) -> bool:
    words = [run for run in line.runs if run.text[0].isalpha() and not run.show.font.is_math]
    return bool(words) and all(looks_bold(run, frame) for run in words)


def looks_bold(run: Run, frame: Frame) -> bool:
    return run.show.font.face.bold or run.show.state.mode == 2 or run in frame.bold


def cut_stack(stack: list[TextLine], frame: Frame) -> Iterator[list[TextLine]]:
    steps = [a.baseline - b.baseline for a, b in itertools.pairwise(stack)]
    nears = [stack[max(at - 5, 0) : at + 4] for at in range(1, len(stack))]
    full = [_is_full(*pair, near) for pair, near in zip(itertools.pairwise(stack), nears, strict=True)]
    wraps = [
        is_full and _wraps(line, after)
        for (line, after), is_full in zip(itertools.pairwise(stack), full, strict=True)
    ]
    held = [stack[0]]
    take_label(stack[0], None)
    for at, line in enumerate(stack[1:]):
        leading = min(steps[max(at - 2, 0) : at + 3])
        around = _Around(nears[at], leading, full[at], sum(wraps[max(at - 8, 0) : at + 9]) >= 2)
        take_label(line, held[-1] if full[at] else None, held[0].label)
        if not line.label and _continues(held, line, around, frame):
            held.append(line)
        else:
            take_label(line, None)
            yield held
            held = [line]
    yield held


def _wraps(line: TextLine, after: TextLine) -> bool:
    goes_on = (" " in line.text and after.text[0].islower()) or (
        _is_caseless(line) and line.width > 9 * line.size
    )
    return goes_on and not ends_sentence(line.text)


def _is_caseless(line: TextLine) -> bool:
    return 2 * sum(character >= EAST_ASIAN for character in line.text[-10:]) > len(line.text[-10:])


def first_word_width(line: TextLine) -> float:
    if is_unspaced(line.text[0]):
        return 2 * line.size
    end = next((at for at, space in enumerate(line.spaces) if space), len(line.runs))
    return line.runs[end - 1].right - line.left


def _is_full(line: TextLine, after: TextLine, near: Sequence[TextLine]) -> bool:
    """Whether the next line's first word would not have fitted on it."""
    width = max(other.right for other in near) - min(other.left for other in near)
    is_centred = abs(line.left + line.right - after.left - after.right) < 0.5 * line.size
    if is_centred or abs(line.right - after.right) < 0.1 * line.size:
        room = width - line.width if abs(line.left - after.left) > 0.1 * line.size else 0.0
    else:
        room = max(other.right for other in near) - line.right
    return room < first_word_width(after) + 0.6 * line.size + 0.03 * width


def _fills_cell(line: TextLine, after: TextLine, frame: Frame) -> bool | None:
    """None unless it stands between upright rules."""
    cell = frame.cell_around(line)
    return cell[1] - cell[0] - line.width < first_word_width(after) + 1.8 * line.size if cell else None


def _continues(held: list[TextLine], line: TextLine, around: _Around, frame: Frame) -> bool:
    last, size = held[-1], line.size
    has_ended = ends_sentence(last.text) or last.text.endswith("：")
    is_lower = line.text[0].islower() and not line.runs[0].show.font.is_math
    runs_on = not has_ended and (is_lower or bool(LINKING_WORD.search(last.text[-8:])))
    runs_on = runs_on or (around.is_full and _is_caseless(last) and _wraps(last, line))
    is_wide = last.width > (0.6 if around.is_wrapped else 1) * PROSE_WIDTH * size
    is_cut_off = is_wide and around.is_full and not has_ended
    step = last.baseline - line.baseline
    if step > around.leading + (0.6 if runs_on and around.is_full else 0.22) * size:
        return False
    is_double_spaced = around.is_wrapped or (is_cut_off and (runs_on or line.width > 0.8 * last.width))
    fills_cell = _fills_cell(last, line, frame)
    is_in_cell = fills_cell is not None and line.order == last.order + 1
    if step > 1.75 * size and not (is_double_spaced or (is_in_cell and runs_on)):
        return False
    leaves_initial = (
        is_cut_off and around.is_wrapped and len(held) < 5 and 0 < last.left - line.left < 5 * size
    )
    if not (leaves_initial or _lines_up(held, line, has_ended, runs_on)):
        return False
    if is_formula(line) or is_formula(last) or is_monospaced(line) != is_monospaced(last):
        shift = (last.left - line.left) / size
        is_flush = abs(shift) < 0.1 or (len(held) == 1 and 0 < shift < 3)
        return is_flush and around.is_full and is_wide and not last.text.endswith(":")
    if _starts_like_first(held, line) and not (runs_on and around.is_wrapped):
        return False
    if not runs_on and _changes_style(last, line, frame, is_cut_off):
        return False
    if last.text[-1] in "-‐\xad" and last.text[-2:-1].isalpha():
        return True
    if runs_on:
        return (is_in_cell and is_lower and held[0].text[0].isupper()) or _is_no_list(
            held, line, around, fills_cell
        )
    if fills_cell is not None and not (is_wide and (fills_cell or around.is_wrapped)):
        return fills_cell and bool(words_in(line)) and bool(words_in(last))
    if not around.is_full or (_is_field(last) and _is_field(line)):
        return False
    if is_wide and (around.is_wrapped or len(held) > 1 or _is_justified(last, around.near)):
        return True
    if has_ended and len(held) == 1 and not _is_running_text(line):
        return False  # The longest line of a stack only seems full.
    if last.text.count(" ") > 1 and last.width > 10 * size and not has_ended and line.text.endswith("."):
        return line.text.count(" ") > 1 or is_wide
    if _is_running_text(last):
        return is_wide or len(held) > 1 or (size > _DISPLAY_SIZE and not has_ended)
    is_title = size > _DISPLAY_SIZE and not has_ended and last.width > 0.45 * frame.crop.width
    return is_title or (is_wide and (line.text[0] in '([“"' or _is_heading_pair(last, line, frame)))


def _is_no_list(held: list[TextLine], line: TextLine, around: _Around, fills_cell: bool | None) -> bool:
    """For a line that seems to go on in the next. So does each of a list of words in small letters."""
    last = held[-1]
    if _is_caseless(last):
        return around.is_full
    if not line.text[0].islower():
        return last.text[-1].isalpha() or (
            around.is_full and (last.text.count(" ") > 2 or fills_cell is not None)
        )
    if held[0].text[0].isupper() and last.width < PROSE_WIDTH * last.size and fills_cell is not False:
        return True
    is_nearly_full = around.is_full or last.width > 0.7 * (
        max(each.right for each in around.near) - last.left
    )
    are_words = all(each.text[0].islower() and each.text.count(" ") < 2 for each in around.near)
    return is_nearly_full and (bool(fills_cell) or not are_words)


def _is_justified(line: TextLine, near: Sequence[TextLine]) -> bool:
    ends_alike = sum(abs(other.right - line.right) < 0.05 * line.size for other in near) > 1
    return ends_alike and any(abs(a.left - b.left) < 0.05 * line.size for a, b in itertools.pairwise(near))


def _lines_up(held: list[TextLine], line: TextLine, has_ended: bool, runs_on: bool) -> bool:
    last, size = held[-1], line.size
    shift = line.left - last.left
    if abs(shift) < 0.5 * size:
        return True
    if abs(line.left + line.right - last.left - last.right) < 0.7 * size:
        return len(held) == 1 or runs_on or abs(held[-2].left - last.left) > 0.1 * size
    if len(held) > 1:
        is_flush_right = all(abs(other.right - line.right) < 0.1 * size for other in held[-2:])
        return is_flush_right and abs(held[-2].left - last.left) > 0.1 * size
    if shift > 0:  # A hanging indent, or else the next paragraph's.
        return (shift < 4 * size and not has_ended) or (
            runs_on and (shift < 14 * size or abs(line.right - last.right) < 0.1 * size)
        )
    return shift > -7 * size or runs_on


def _changes_style(last: TextLine, line: TextLine, frame: Frame, is_mid_sentence: bool) -> bool:
    def style(of: TextLine, end: int) -> tuple[bool, bool, object]:
        run = [each for each in of.runs if each.text[0].isalnum() and not each.show.font.is_math] or of.runs
        return looks_bold(run[end], frame), run[end].show.font.face.italic, run[end].show.state.colour[0]

    if style(last, -1) == style(line, 0):
        return False
    is_uniform = style(last, 0) == style(last, -1)
    if is_mid_sentence:
        is_recoloured = is_uniform and style(last, 0)[2] not in (style(line, 0)[2], style(line, -1)[2])
        return is_recoloured or (is_bold(last, frame) and not style(line, 0)[0])
    starts_bold = style(line, 0)[0] and not style(last, -1)[0]
    return starts_bold or (
        is_uniform
        and (style(line, 0) == style(line, -1) or style(last, 0)[0])
        and not ends_sentence(last.text)
    )


def _starts_like_first(held: list[TextLine], line: TextLine) -> bool:
    """As the entries of a glossary do, with a term in a font of its own, or a form's fields with a colon."""
    first = held[0]
    if abs(first.left - line.left) > 0.1 * line.size:
        return False
    if all(re.match(r"\w+(?: \w+)? : ", each.text) for each in (first, line)):
        return True
    font = first.runs[0].show.font
    is_term = not font.is_math and all(each.runs[-1].show.font is not font for each in (held[-1], line))
    has_one_size = abs(first.runs[0].size - line.runs[0].size) < 0.1
    words = [run for run in first.runs if run.text.isalpha()]
    is_lesser = 2 * sum(run.show.font is font for run in words) <= len(words)
    return is_term and is_lesser and has_one_size and line.runs[0].show.font is font


def _is_field(line: TextLine) -> bool:
    """As in "Subject: Your order"."""
    return bool(re.match(r"[^\W\d][^:.,]{1,28}: ", line.text)) and line.text[0].isupper()


def _is_running_text(line: TextLine) -> bool:
    words = line.text.split()
    return (
        sum(word[0].islower() for word in words) >= 2
        or sum(map(is_unspaced, line.text)) > 8
        or (len(words) > 3 and not any(map(str.isupper, line.text)))
    )


def _is_heading_pair(last: TextLine, line: TextLine, frame: Frame) -> bool:
    """A long line of capitalised words goes on if it reaches across its page or column."""
    return last.width > 0.6 * frame.crop.width or (
        is_bold(last, frame)
        and is_bold(line, frame)
        and last.text.isupper() == line.text.isupper()
        and abs(last.left - line.left) < 0.5 * line.size
    )
