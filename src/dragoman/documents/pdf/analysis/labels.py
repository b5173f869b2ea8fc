"""Takes bullets, numbers and notes' marks off the lines that they start, so that they stay as they are."""

import itertools
import re
from collections.abc import Sequence

from dragoman.documents.pdf.analysis.frames import Frame, TextLine
from dragoman.documents.pdf.analysis.prose import is_symbol, words_in
from dragoman.documents.pdf.analysis.spelling import is_script, spelt
from dragoman.documents.pdf.layout import Run

_BULLET = re.compile("[•◦▪▫■□●○◆◇►▶▸‣⁃➢➤✓✔✗☐☑☒❑❖★→⇒·・※§\ue000-\uf8ff\ufffd]")
_DASH = re.compile(r"[-–—*+o>]")
_NUMBER = re.compile(
    r"(?:\((?=\w+\)))?(?:\d{1,3}(?:\.\d{1,3})*|[A-Za-zА-яα-ω]|[ivxl]{1,5}|[IVXL]{1,5})[.)]"
    r"|\[\w{1,8}\]|[①-⑳]|（\d+）|\d{1,2}[、．]"
)
_SECTION = re.compile(r"(?:[1-9]\d?|[A-Z])(?:\.\d{1,2})*")
_NOTE = re.compile(r"\d{1,3}|[*∗†‡§¶]{1,3}|[a-z]")


def without_loose_labels(lines: Sequence[TextLine], frame: Frame) -> list[TextLine]:
    """A bullet or number that stands apart becomes the label of the line on its right."""
    taken = set()
    for line in lines:
        if len(line.text) <= 10 and (item := _labelled_by(line, frame)):
            item.label, item.label_rect = line.text, line.rect
            taken.add(line)
    rest = [line for line in lines if line not in taken]
    for line in rest:
        if not line.label and not frame.angle % 90 and _has_drawn_bullet(line, frame):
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
    size, middle = line.size, line.middle
    return any(
        0 < line.left - rect.right < 2.2 * size
        and rect.bottom - 0.15 * size < middle < rect.top + 0.15 * size
        and 0.15 * size < rect.height < 1.5 * size
        and 0.6 < rect.width / rect.height < 1.6
        for rect, _ in frame.drawings.between(middle - 0.2 * size, middle + 0.2 * size)
    )


def take_label(line: TextLine, full_before: TextLine | None, last_label: str = "") -> None:
    """After a full line, what looks like an item's label may be part of that line's sentence."""
    if line.label or len(line.runs) < 2:
        return
    count = (
        _note_mark(line) or _bullet(line, full_before, last_label) or _number(line, full_before, last_label)
    )
    if not count:
        return
    label, line.runs = line.runs[:count], line.runs[count:]
    line.label = "".join(run.text for run in label)
    line.label_rect = line.rect._replace(right=max(run.right for run in label))
    line.spaces = [False, *line.spaces[count + 1 :]]
    line.left = min(run.left for run in line.runs)
    line.others = [run for run in line.others if run.left >= line.label_rect.right - 0.1 or run.text == " "]
    line.text = spelt(line.runs, line.spaces)


def _note_mark(line: TextLine) -> int:
    """This and the next two count the runs of a label of their kind."""
    raised = list(
        itertools.takewhile(lambda run: is_script(run, line) and run.baseline > line.baseline, line.runs)
    )
    is_mark = (
        0 < len(raised) < len(line.runs)
        and not is_script(line.runs[len(raised)], line)
        and _NOTE.fullmatch("".join(run.text for run in raised))
    )
    return len(raised) if is_mark else 0


def _bullet(line: TextLine, full_before: TextLine | None, last_label: str) -> int:
    text = line.runs[0].text
    if not _is_bullet(line.runs[0], text):
        return 0
    is_unmistakable = bool(_BULLET.match(text)) and text not in "§·→⇒\ufffd"
    return int(is_unmistakable or (line.spaces[1] and (not full_before or text == last_label)))


def _number(line: TextLine, full_before: TextLine | None, last_label: str) -> int:
    count = next((at for at, space in enumerate(line.spaces[:12]) if space), 0)
    if not count:
        return 0
    text = "".join(run.text for run in line.runs[:count])
    gap = (line.runs[count].left - line.runs[count - 1].right) / line.size
    if _SECTION.fullmatch(text):
        gaps = [(b.left - a.right) / line.size for a, b in itertools.pairwise(line.runs[count:])]
        # In a loose line, "A" and "5" are followed by a wide space, as all words are.
        is_apart = gap > max(0.6, 1.3 * min((each for each in gaps if each > 0.15), default=0))
        is_dotted = "." in text and ".0" not in text and line.runs[count].text[0].isupper()
        is_label = is_apart or (is_dotted and not full_before)
    elif re.fullmatch(r"[A-Z]\.", text):
        is_label = gap > 0.45 or line.runs[0].show.font.face.bold  # Or else it is someone's initial.
    else:
        is_label = bool(_NUMBER.fullmatch(text) or (_DASH.fullmatch(text) and text not in "o+>"))
    runs_on = full_before and not re.search(r"(?:[.:;!?。]|; (?:and|or))\W?$", full_before.text[-12:])
    return count if is_label and (not runs_on or _shape(text) == _shape(last_label)) else 0


def _shape(label: str) -> str:
    return re.sub(r"[a-z]+", "a", re.sub(r"\d+", "1", label))
