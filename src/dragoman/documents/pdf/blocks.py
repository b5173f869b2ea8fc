"""Stacks a page's lines into blocks: as much of a paragraph, heading, item or cell as stands together."""

import itertools
import re
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from dragoman.documents.pdf.layout import Rect, Run
from dragoman.documents.pdf.lines import Frame, TextLine, is_script, spelt
from dragoman.documents.pdf.prose import is_formula, is_monospaced, is_symbol, words_in
from dragoman.documents.token_groups import ends_sentence
from dragoman.text.words import is_unspaced

Role = Literal["body", "heading", "item", "cell", "margin"]
Kept = Literal["", "text", "code", "unreadable"]

_BULLET = re.compile("[•◦▪▫■□●○◆◇►▶▸‣⁃➢➤✓✔✗☐☑☒❑❖★→⇒·・※§\ue000-\uf8ff\ufffd]")
_DASH = re.compile(r"[-–—*+o>]")
_NUMBER = re.compile(
    r"\(?(?:\d{1,3}(?:\.\d{1,3})*|[A-Za-zА-яα-ω]|[ivxl]{1,5}|[IVXL]{1,5})[.)]|\[\w{1,8}\]|[①-⑳]|（\d+）|\d{1,2}[、．]"
)
_SECTION = re.compile(r"(?:[1-9]\d?|[A-Z])(?:\.\d{1,2})*")
_NOTE = re.compile(r"\d{1,3}|[*∗†‡§¶]{1,3}|[a-z]")
_LINKING_WORD = re.compile(
    r"(?:[,\-‐\xad/&(，、]|\b(?:a|an|the|of|and|or|to|in|on|for|with|by|from|at|as|that|is|are|de|da|do|e|y|et|und|der))$"
)
_MOST_INITIALS = 20
_DISPLAY_SIZE = 15.0
_PROSE_WIDTH = 15.0
"""In type sizes. Narrower lines are as likely to be a list or an address."""


@dataclass(eq=False, slots=True)
class Block:
    page: int
    frame: Frame
    lines: list[TextLine]
    role: Role = "body"
    kept: Kept = ""
    column: tuple[float, float] | None = None
    initial: TextLine | None = None
    """A large first letter beside its lines."""
    text: str = field(default="", init=False)
    rect: Rect = field(default=Rect(0, 0, 0, 0), init=False)
    size: float = field(default=0.0, init=False)

    def measure(self) -> None:
        self.text = " ".join(line.text for line in self.lines)
        left, right = min(line.left for line in self.lines), max(line.right for line in self.lines)
        self.rect = Rect(left, self.lines[-1].rect.bottom, right, self.lines[0].rect.top)
        self.size = statistics.median_high(line.size for line in self.lines)

    @property
    def is_bold(self) -> bool:
        return all(is_bold(line, self.frame) for line in self.lines)


class _Around(NamedTuple):
    """What a stack shows around the step from one of its lines to the next."""

    near: Sequence[TextLine]
    leading: float
    is_full: bool
    is_wrapped: bool
    """Other sentences plainly run over the ends of its lines."""


def find_blocks(lines: Sequence[TextLine], frame: Frame, page: int) -> tuple[list[Block], list[Rect]]:
    """In the order of painting, and the places of the bullets and numbers that are taken off their lines."""
    lines = without_loose_labels(lines, frame)
    for before, after in itertools.pairwise(lines):
        if abs(before.baseline - after.baseline) < 0.8 * before.size and after.left > before.right:
            before.is_in_row = after.is_in_row = True
    frame.index(lines)
    blocks = [Block(page, frame, part) for stack in _stacks(lines, frame) for part in _cut(stack, frame)]
    blocks = _with_initials(sorted(blocks, key=lambda block: block.lines[0].order))
    for block in blocks:
        block.measure()
    return blocks, [line.label_rect for line in lines if line.label_rect]


def is_bold(line: TextLine, frame: Frame) -> bool:
    words = [run for run in line.runs if run.text[0].isalpha() and not run.show.font.is_math]
    return bool(words) and all(looks_bold(run, frame) for run in words)


def looks_bold(run: Run, frame: Frame) -> bool:
    return run.show.font.face.bold or run.show.state.mode == 2 or run in frame.bold


def without_loose_labels(lines: Sequence[TextLine], frame: Frame) -> list[TextLine]:
    """A bullet or number that stands apart becomes the label of the line on its right."""
    taken = set()
    for line in lines:
        if len(line.text) <= 10 and (item := _labelled_by(line, frame)):
            item.label, item.label_rect = line.text, line.rect
            taken.add(line)
    rest = [line for line in lines if line not in taken]
    for line in rest:
        if not line.label and _has_drawn_bullet(line, frame):
            line.label = "•"
    return rest


def _labelled_by(line: TextLine, frame: Frame) -> TextLine | None:
    text, size = line.text, line.size
    is_bullet = _is_bullet(line.runs[0], text)
    if not (is_bullet or any(pattern.fullmatch(text) for pattern in (_DASH, _NUMBER, _SECTION))):
        return None
    row = [
        other
        for other in frame.lines.between(line.baseline - size, line.baseline + size)
        if abs(other.baseline - line.baseline) < 0.6 * min(size, other.size) and other is not line
    ]
    item = min((each for each in row if each.left > line.left), key=lambda each: each.left, default=None)
    if not item or item.label or item.left - line.right > 4.5 * item.size or not words_in(item):
        return None
    if any(line.right < wall < item.left for wall in frame.walls(item.baseline + 0.3 * size)):
        return None
    if is_bullet:
        return item
    # Otherwise it may be a cell, an initial, or the number of a formula in the column before.
    is_cell = any(other.order == line.order - 1 and other.left < line.left for other in row)
    is_together = item.order == line.order + 1 or (text.endswith(".") and item.left - line.right < 1.5 * size)
    return item if is_together and not is_cell and size < 1.7 * item.size else None


def _is_bullet(run: Run, text: str) -> bool:
    return len(text) == 1 and (
        bool(_BULLET.match(text))
        or (
            is_symbol(run)
            and "CMMI" not in run.show.font.name
            and not text.isalnum()
            and text not in "([{−|=+<>"
        )
    )


def _has_drawn_bullet(line: TextLine, frame: Frame) -> bool:
    size, middle = line.size, line.baseline + 0.3 * line.size
    return any(
        0 < line.left - rect.right < 2.2 * size
        and rect.bottom - 0.15 * size < middle < rect.top + 0.15 * size
        and 0.15 * size < rect.height < 1.5 * size
        and 0.6 < rect.width / rect.height < 1.6
        for rect, _ in frame.drawings.between(middle - 0.2 * size, middle + 0.2 * size)
    )


def _stacks(lines: Sequence[TextLine], frame: Frame) -> Iterator[list[TextLine]]:
    """Lines of one size below one another. Cells are painted row by row, which keeps the rows apart."""
    following: dict[TextLine, TextLine] = {}
    for line, painted_next in itertools.pairwise(lines):
        if _may_follow(line, painted_next, frame):
            following[line] = painted_next
    claimed = set(following.values())
    for line in lines:
        if line not in following and not ends_sentence(line.text):
            below = [other for other in frame.neighbours(line, -1) if other not in claimed]
            if below and _runs_on_unordered(line, below[0]) and _may_follow(line, below[0], frame):
                following[line] = below[0]
                claimed.add(below[0])
    for line in lines:
        if line not in claimed:
            stack = [line]
            while stack[-1] in following:
                stack.append(following[stack[-1]])
            yield stack


def _runs_on_unordered(line: TextLine, below: TextLine) -> bool:
    """For a line that was not painted next, as in a table that is printed line by line."""
    if abs(line.left - below.left) > 2 * line.size:
        return False
    if line.right - line.left > _PROSE_WIDTH * line.size and not (line.is_in_row and below.is_in_row):
        return True
    is_wrapped = line.text.count(" ") >= 2 and (
        line.text[0].isupper() or not line.is_in_row or len(line.text) > 30
    )
    return below.text[0].islower() and (is_wrapped or bool(_LINKING_WORD.search(line.text[-8:])))


def _may_follow(line: TextLine, below: TextLine, frame: Frame) -> bool:
    size = max(line.size, below.size)
    if not 0.75 * size < line.baseline - below.baseline < 2.6 * size or line.is_leader or below.is_leader:
        return False
    left, right = max(line.left, below.left), min(line.right, below.right)
    is_short_end = (
        below.left < line.left and not below.is_in_row
    )  # It may end within the first line's indent.
    if right - left < -2 * size * is_short_end:
        return False
    if abs(line.size - below.size) > 0.06 * size:
        sizes = {round(run.size, 1) for run in line.runs[-3:] if not is_script(run, line)}
        if not sizes & {round(run.size, 1) for run in below.runs if not is_script(run, below)}:
            return False
    low, high = below.baseline + 0.6 * size, line.baseline - 0.05 * size
    for rect, drawing in frame.drawings.between(low, high):
        if drawing.kind in ("rule", "field") and low < rect.top and rect.bottom < high:
            is_across = rect.left < min(left, right) + 1 and rect.right > max(left, right) - 1
            is_underline = (
                rect.top > high - 0.42 * size
                and rect.left > line.left - 1
                and rect.right < line.right + 0.4 * size
            )
            if is_across and not is_underline and rect.width > rect.height:
                return False
    return True


def _cut(stack: list[TextLine], frame: Frame) -> Iterator[list[TextLine]]:
    steps = [a.baseline - b.baseline for a, b in itertools.pairwise(stack)]
    nears = [stack[max(at - 5, 0) : at + 4] for at in range(1, len(stack))]
    full = [_is_full(*pair, near) for pair, near in zip(itertools.pairwise(stack), nears, strict=True)]
    wraps = [
        is_full and _wraps(line, after)
        for (line, after), is_full in zip(itertools.pairwise(stack), full, strict=True)
    ]
    held = [stack[0]]
    _take_label(stack[0], None)
    for at, line in enumerate(stack[1:]):
        leading = min(steps[max(at - 2, 0) : at + 3])
        around = _Around(nears[at], leading, full[at], sum(wraps[max(at - 8, 0) : at + 9]) >= 2)
        _take_label(line, held[-1] if full[at] else None, held[0].label)
        if not line.label and _continues(held, line, around, frame):
            held.append(line)
        else:
            _take_label(line, None)
            yield held
            held = [line]
    yield held


def _wraps(line: TextLine, after: TextLine) -> bool:
    goes_on = (" " in line.text and after.text[0].islower()) or (
        _is_caseless(line) and _width(line) > 9 * line.size
    )
    return goes_on and not ends_sentence(line.text)


def _is_caseless(line: TextLine) -> bool:
    return 2 * sum(character >= "\u2e80" for character in line.text[-10:]) > len(line.text[-10:])


def _take_label(line: TextLine, full_before: TextLine | None, last_label: str = "") -> None:
    """After a full line, what looks like an item's number may be part of that line's sentence."""
    if line.label or len(line.runs) < 2:
        return
    first = line.runs[0]
    count = next((at for at, space in enumerate(line.spaces[:12]) if space), 0)
    raised = [
        *itertools.takewhile(
            lambda run: run.baseline > line.baseline + 0.2 * line.size and run.size < 0.9 * line.size,
            line.runs,
        )
    ]
    if raised and len(raised) < len(line.runs) and _NOTE.fullmatch("".join(run.text for run in raised)):
        count = len(raised)
    elif _is_bullet(first, first.text) and (
        line.spaces[1] or (_BULLET.match(first.text) and first.text not in "§\ufffd")
    ):
        count = 1
        if full_before and first.text in "§·→⇒\ufffd" and first.text != last_label:
            return
        if full_before and not _BULLET.match(first.text) and first.text != last_label:
            return
    elif count:
        text = "".join(run.text for run in line.runs[:count])
        gap = line.runs[count].left - line.runs[count - 1].right
        is_section = _SECTION.fullmatch(text) and (
            gap > 0.6 * line.size or ("." in text and ".0" not in text and line.runs[count].text[0].isupper())
        )
        is_initial = (
            re.fullmatch(r"[A-Z]\.", text) and gap < 0.45 * line.size and not first.show.font.face.bold
        )
        if (
            not (is_section or _NUMBER.fullmatch(text) or (_DASH.fullmatch(text) and text not in "o+>"))
            or is_initial
        ):
            return
        runs_on = full_before and not re.search(r"(?:[.:;!?。]|; (?:and|or))\W?$", full_before.text[-12:])
        if runs_on and _shape(text) != _shape(last_label):
            return
        spaces = [
            b.left - a.right
            for a, b in itertools.pairwise(line.runs[count:])
            if b.left - a.right > 0.15 * line.size
        ]
        is_word = (
            is_section and "." not in text and gap < 1.3 * min(spaces, default=0)
        )  # "A", in a loose line.
        if is_word or (full_before and is_section and gap < 0.6 * line.size):
            return
    else:
        return
    label, rest = line.runs[:count], line.runs[count:]
    line.label = "".join(run.text for run in label)
    line.label_rect = line.rect._replace(right=max(run.right for run in label))
    line.runs, line.spaces, line.left = (
        rest,
        [False, *line.spaces[count + 1 :]],
        min(run.left for run in rest),
    )
    line.others = [run for run in line.others if run.left >= line.label_rect.right - 0.1 or run.text == " "]
    line.text = spelt(line.runs, line.spaces)


def _shape(label: str) -> str:
    return re.sub(r"[a-z]+", "a", re.sub(r"\d+", "1", label))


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
        room = width - (line.right - line.left) if abs(line.left - after.left) > 0.1 * line.size else 0.0
    else:
        room = max(other.right for other in near) - line.right
    return room < first_word_width(after) + 0.6 * line.size + 0.03 * width


def _fills_cell(line: TextLine, after: TextLine, frame: Frame) -> bool | None:
    """None unless it stands between upright rules."""
    walls = frame.walls(line.baseline + 0.3 * line.size)
    left, right = [x for x in walls if x < line.left + 1], [x for x in walls if x > line.right - 1]
    if not (left and right):
        return None
    return min(right) - max(left) - (line.right - line.left) < first_word_width(after) + 1.8 * line.size


def _continues(held: list[TextLine], line: TextLine, around: _Around, frame: Frame) -> bool:
    last, size = held[-1], line.size
    has_ended = ends_sentence(last.text) or last.text.endswith("：")
    is_lower = line.text[0].islower() and not line.runs[0].show.font.is_math
    runs_on = not has_ended and (is_lower or bool(_LINKING_WORD.search(last.text[-8:])))
    runs_on = runs_on or (around.is_full and _is_caseless(last) and _wraps(last, line))
    is_wide = last.right - last.left > (0.6 if around.is_wrapped else 1) * _PROSE_WIDTH * size
    is_cut_off = is_wide and around.is_full and not has_ended
    step = last.baseline - line.baseline
    if step > around.leading + (0.6 if runs_on and around.is_full else 0.22) * size:
        return False
    is_double_spaced = around.is_wrapped or (is_cut_off and (runs_on or _width(line) > 0.8 * _width(last)))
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
    if last.text.count(" ") > 1 and _width(last) > 10 * size and not has_ended and line.text.endswith("."):
        return line.text.count(" ") > 1 or is_wide
    if _is_running_text(last):
        return is_wide or len(held) > 1 or (size > _DISPLAY_SIZE and not has_ended)
    is_title = size > _DISPLAY_SIZE and not has_ended and _width(last) > 0.45 * frame.crop.width
    return is_title or (is_wide and (line.text[0] in '([“"' or _is_heading_pair(last, line, frame)))


def _width(line: TextLine) -> float:
    return line.right - line.left


def _is_no_list(held: list[TextLine], line: TextLine, around: _Around, fills_cell: bool | None) -> bool:
    """For a line that seems to go on in the next. So does each of a list of words in small letters."""
    last = held[-1]
    if _is_caseless(last):
        return around.is_full
    if not line.text[0].islower():
        return last.text[-1].isalpha() or (
            around.is_full and (last.text.count(" ") > 2 or fills_cell is not None)
        )
    if held[0].text[0].isupper() and _width(last) < _PROSE_WIDTH * last.size and fills_cell is not False:
        return True
    is_nearly_full = around.is_full or _width(last) > 0.7 * (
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
    return last.right - last.left > 0.6 * frame.crop.width or (
        is_bold(last, frame)
        and is_bold(line, frame)
        and last.text.isupper() == line.text.isupper()
        and abs(last.left - line.left) < 0.5 * line.size
    )


def _with_initials(blocks: list[Block]) -> list[Block]:
    letters = [block for block in blocks if len(block.lines) == len(block.lines[0].text) == 1]
    taken = set()
    for block in [block for block in letters if block.lines[0].text.isupper()][:_MOST_INITIALS]:
        letter = block.lines[0]
        for other in blocks:
            first = other.lines[0]
            is_beside = -0.5 < (first.left - letter.right) / first.size < 1.5 and first.text[0].isalpha()
            is_level = -0.1 < (first.baseline - letter.baseline) / letter.size < 0.8
            if (
                is_beside
                and is_level
                and letter.size > 1.8 * first.size
                and len(other.lines) > 1
                and not other.initial
            ):
                other.initial = letter
                taken.add(block)
                break
    return [block for block in blocks if block not in taken]
