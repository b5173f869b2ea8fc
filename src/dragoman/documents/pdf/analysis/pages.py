"""Takes a PDF's pages through the analysis, and names the text that it has to leave alone."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from dragoman.documents.pdf.analysis.bands import CrowdedError
from dragoman.documents.pdf.analysis.blocks import Block, find_blocks
from dragoman.documents.pdf.analysis.chains import find_chains
from dragoman.documents.pdf.analysis.copies import give_to_originals
from dragoman.documents.pdf.analysis.frames import Frame
from dragoman.documents.pdf.analysis.hyphens import Vocabulary
from dragoman.documents.pdf.analysis.lines import find_lines
from dragoman.documents.pdf.analysis.paragraphs import paragraph_of
from dragoman.documents.pdf.analysis.prose import unknown_share, unordered_share
from dragoman.documents.pdf.analysis.reading_order import in_reading_order
from dragoman.documents.pdf.analysis.roles import assign_roles
from dragoman.documents.pdf.analysis.spelling import with_scripts
from dragoman.documents.pdf.analysis.styles import Styler
from dragoman.documents.pdf.analysis.tables import find_tables
from dragoman.documents.pdf.analysis.text_boxes import find_columns
from dragoman.documents.pdf.analysis.vertical import turn_upright_columns
from dragoman.documents.pdf.content.walking import Painted, Walker
from dragoman.documents.pdf.geometry import Rect, rotation
from dragoman.documents.pdf.layout import UNKNOWN, KeptText, Layout, PageLayout, Paragraph, Run, is_watermark
from dragoman.documents.token_groups import has_letters
from dragoman.errors import DragomanError

Notes = defaultdict[int, set[str]]
"""By page, what had to be kept there."""

_SMALLEST, _LARGEST, _FARTHEST = 1.0, 2000.0, 1e6
_MOST_DIRECTIONS = 8
"""On a page. Text along a curve has one for each letter, and stays as it is."""
_STAMP = 80
"""Characters. An archive's stamp on a scan has fewer."""
_SHOWN = 40
_UNSEEN = "Text that cannot be seen is kept as it is, and can still be copied."


def read_layout(pages: Sequence[Any], name: str, most_unpacked: int = 1 << 30) -> Layout:
    """`pages` are pypdf's, and `name` is the file's, for messages."""
    layouts: list[PageLayout] = []
    blocks: list[Block] = []
    notes: Notes = defaultdict(set)
    try:
        for index, painted in enumerate(Walker(pages, name, most_unpacked).walk()):
            layouts.append(painted.page)
            blocks += _read_page(painted, index, notes[index])
        _refuse_unreadable(blocks, name)
        assign_roles(blocks)
        found = list(_contents(blocks, layouts))
    except CrowdedError:
        raise DragomanError(
            f"{name} has a page with thousands of pieces of text or drawing in one place, which is past the "
            "limit. Take that page out, or print the file to a new PDF."
        ) from None
    for index, note in _unreadable(blocks):
        notes[index].add(note)
    paragraphs = [each for each in found if isinstance(each, Paragraph)]
    return Layout(layouts, paragraphs, found, list(_warnings(notes, name)))


def _contents(blocks: Sequence[Block], pages: Sequence[PageLayout]) -> Iterator[Paragraph | KeptText]:
    """Each page is told the places of the text that it keeps."""
    styler, vocabulary = Styler([page.links for page in pages]), Vocabulary(block.lines for block in blocks)
    for chain in find_chains(blocks):
        paragraph = None if chain[0].kept else paragraph_of(chain, styler, vocabulary)
        if paragraph and any(isinstance(part, str) and has_letters(part) for part in paragraph.segment):
            yield paragraph
            continue
        for block in chain:
            lines = (line for line in [block.initial, *block.lines] if line and not is_watermark(line.runs))
            pages[block.page].kept += [line.rect.through(block.frame.to_page) for line in lines]
            yield _kept_text(block)


def _warnings(notes: Notes, name: str) -> Iterator[str]:
    """One for each note, however many pages have it."""
    pages: defaultdict[str, list[int]] = defaultdict(list)
    for index, own in notes.items():
        for note in sorted(own):
            pages[note].append(index + 1)
    for note, numbers in pages.items():
        yield f"{name}, {'pages' if numbers[1:] else 'page'} {page_ranges(numbers)}: {note}"


def page_ranges(numbers: Sequence[int]) -> str:
    groups = itertools.groupby(enumerate(numbers), lambda each: each[1] - each[0])
    runs = ([number for _, number in group] for _, group in groups)
    return ", ".join(f"{run[0]} to {run[-1]}" if run[1:] else str(run[0]) for run in runs)


def _read_page(painted: Painted, index: int, notes: set[str]) -> list[Block]:
    page = painted.page
    if painted.is_broken:
        notes.add("The content is damaged, and any text after the damage is kept as it is.")
    turn_upright_columns(page.shows)
    invisible: defaultdict[float, list[Run]] = defaultdict(list)
    by_angle, unseen = _visible_runs(painted, invisible, notes)
    blocks: list[Block] = []
    angles = sorted(by_angle, key=lambda angle: -sum(len(run.text) for run in by_angle[angle]))
    for rank, angle in enumerate(angles):
        runs = by_angle[angle]
        if rank >= _MOST_DIRECTIONS or (angle % 90 and sum(len(run.text) for run in runs) < 4):
            page.kept += [run.rect.through(rotation(angle)) for run in runs]
            if any(run.text.isalpha() for run in runs):
                notes.add("Text that follows a curve is kept as it is.")
            continue
        frame = Frame(angle, page.crop, page.drawings)
        lines, covered = find_lines(runs, frame)
        unseen += sum(len(run.text) for line in covered for run in line.runs)
        if any(run.text.isalpha() for line in covered for run in line.runs):
            notes.add(_UNSEEN)
        own, labels = find_blocks(lines, frame, index)
        invisible[angle] = give_to_originals(
            invisible[angle], (line for block in own for line in block.lines)
        )
        page.kept += [rect.through(frame.to_page) for rect in labels]
        find_tables(own)
        find_columns(own)
        blocks += in_reading_order(own)
    if any(run.text.isalpha() for runs in invisible.values() for run in runs):
        notes.add(_UNSEEN)
    page.is_scan = _is_scan(painted, sum(len(block.text) for block in blocks), unseen)
    if page.is_scan:
        notes.clear()
        return []
    return blocks


def _visible_runs(
    painted: Painted, invisible: defaultdict[float, list[Run]], notes: set[str]
) -> tuple[dict[float, list[Run]], int]:
    """By their angle, and the number of characters that cannot be seen. It fills `invisible`."""
    by_angle: defaultdict[float, list[Run]] = defaultdict(list)
    unseen = 0
    clips: dict[tuple[Rect, float], Rect] = {}
    for show in painted.page.shows:
        state = show.state
        runs = [part for part in show.parts if isinstance(part, Run)]
        if not runs:
            continue
        first = runs[0]
        is_sound = _SMALLEST <= abs(first.size) < _LARGEST and abs(first.baseline) < _FARTHEST
        is_invisible = state.mode == 3 or (state.colour.opacity == 0 and state.mode == 0)
        if is_invisible or not is_sound or show in painted.switched_off:
            unseen += sum(len(run.text) for run in runs)
            if (
                is_invisible
                and is_sound
                and first.size > 0
                and all(abs(run.left) < _FARTHEST for run in runs)
            ):
                invisible[show.angle] += runs
            elif any(run.text.isalpha() for run in runs):
                notes.add(_UNSEEN)
            continue
        if (state.clip, show.angle) not in clips:
            is_empty = min(state.clip.width, state.clip.height) <= 0
            turned = state.clip.through(rotation(-show.angle))
            clips[state.clip, show.angle] = Rect(0, 0, 0, -_FARTHEST) if is_empty else turned
        left, bottom, right, top = clips[state.clip, show.angle]
        size = abs(first.size)
        # A word that a cell cuts short is still read whole, but one that is wholly outside is not.
        if (
            first.baseline + 0.6 * size < bottom
            or first.baseline > top
            or first.left > right
            or runs[-1].right < left
        ):
            if any(run.text.isalpha() for run in runs):
                notes.add(_UNSEEN)
            continue
        runs = [
            run for run in runs if -_FARTHEST < run.left < _FARTHEST and -_FARTHEST < run.right < _FARTHEST
        ]
        if state.mode > 3 or first.size < 0:
            to_page = rotation(show.angle)
            painted.page.kept += [run.rect.through(to_page) for run in runs]
            notes.add("Text that is mirrored, or cut out of a picture, is kept as it is.")
        else:
            by_angle[show.angle] += runs
    return by_angle, unseen


def _is_scan(painted: Painted, seen: int, unseen: int) -> bool:
    """A photograph with a title on it is none, and neither is a page with a picture for its background."""
    crop = painted.page.crop
    pictures = (drawing.rect for drawing in painted.page.drawings if drawing.kind == "image")
    share = sum(rect.width * rect.height for rect in pictures) / max(crop.width * crop.height, 1)
    if unseen > max(seen, _STAMP):
        return share > 0.3
    return share > 0.6 and (seen == 0 or (seen < _STAMP and (painted.has_bilevel_image or unseen > 0)))


def _refuse_unreadable(blocks: Sequence[Block], name: str) -> None:
    text = "".join(block.text for block in blocks)
    if unordered_share(text) > 0.5:
        raise DragomanError(
            f"{name} is in a right-to-left or Indic script, which a PDF does not hold in reading order. "
            "Translate the document that it was made from."
        )
    if unknown_share([line for block in blocks for line in block.lines]) > 0.9:
        raise DragomanError(
            f"{name} has fonts that do not say which letters they draw, so its text cannot be read. "
            "Translate the document that it was made from, or the text that an OCR program finds in it."
        )


def _unreadable(blocks: Sequence[Block]) -> Iterator[tuple[int, str]]:
    for block in blocks:
        if unordered_share(block.text):
            yield (
                block.page,
                "Words in a right-to-left or Indic script are kept, or left out of a text output.",
            )
        if UNKNOWN in block.text and len(block.text) > 2:
            fonts = (run.show.font for line in block.lines for run in line.runs if UNKNOWN in run.text)
            for font in fonts:
                if not font.is_math:
                    which = f"The font {font.name[:_SHOWN]!r}" if font.name else "A font"
                    yield (
                        block.page,
                        f"{which} does not say which letters it draws, so those words are kept as they are.",
                    )


def _kept_text(block: Block) -> KeptText:
    label = block.lines[0].label + " " if block.lines[0].label else ""
    if block.kept == "code" and block.role != "cell":
        first = block.lines[0].runs[0]
        glyph = max((first.right - first.left) / len(first.text), 0.4 * block.size)
        lines = (" " * round((line.left - block.rect.left) / glyph) + line.text for line in block.lines)
        return KeptText(label + "\n".join(lines), "code", block.page, block.rect)
    text = label + " ".join(with_scripts(line, 0, len(line.runs)) for line in block.lines)
    return KeptText(
        text, block.role if block.role in ("cell", "margin") else "text", block.page, block.rect, block.cell
    )
