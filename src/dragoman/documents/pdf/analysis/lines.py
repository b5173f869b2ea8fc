"""Gathers the runs of one direction into lines. A line ends at a rule, a blank to fill in, and a wide gap.

Runs are first gathered into *chunks* as they were painted. Those are then divided, and joined in their rows.
"""

import bisect
import itertools
import math
import statistics
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from dragoman.documents.pdf.analysis.copies import Originals, far_shadows, outlined_word
from dragoman.documents.pdf.analysis.frames import Frame, TextLine
from dragoman.documents.pdf.analysis.spelling import ACCENTS, EAST_ASIAN, ranges_of, spell
from dragoman.documents.pdf.geometry import lines_up
from dragoman.documents.pdf.layout import Colour, Run

# All in type sizes.
_WIDE_GAP = 0.72
_WIDEST_SPACE = 1.1
_WIDEST_JUSTIFIED = 9.0
_QUAD = 2.1

_MOST_CELLS = 50
_CHECK_BOXES = frozenset("☐☑☒")
_LEADERS = {".": 5, "·": 4, "…": 3, "_": 3, "-": 5, "․": 4}
"""How many in a row make a line of dots, or a blank."""


def find_lines(runs: Sequence[Run], frame: Frame) -> tuple[list[TextLine], list[TextLine]]:
    """In the order of painting: the lines that can be seen, and those that are covered or white on white."""
    whole = list(_chunks(runs, frame))  # A later copy may still change one.
    shadows = far_shadows(whole)
    for shadow, chunk in shadows.items():
        chunk.others += [*shadow.runs, *shadow.others]
        for run, copy in zip(chunk.runs, shadow.runs, strict=True):
            _darken(run, frame.colours.get(copy, copy.show.state.colour), frame)
    chunks = [part for chunk in whole if chunk not in shadows for part in _divided(chunk, frame)]
    covered = {
        chunk: None for chunk in chunks if _is_covered(chunk, frame) or _is_white_on_white(chunk, frame)
    }
    chunks = [chunk for chunk in chunks if chunk not in covered]
    cells: set[TextLine] = set()
    if 16 * sum(run.text == " " for run in runs) > len(runs):
        chunks = list(_divided_at_columns(chunks, cells, frame))
    for order, chunk in enumerate(chunks):
        chunk.order = order
    rows = [_touching_joined(row, cells, frame) for row in _rows(chunks)]
    frame.index(chunk for row in rows for chunk in row)
    rows = [list(_justified_joined(list(_stretched_joined(row, frame)), frame)) for row in rows]
    lines = sorted((line for row in rows for line in row), key=lambda line: line.order)
    for line in lines:
        spell(line)
    frame.index(lines)
    return lines, list(covered)


def _chunks(runs: Sequence[Run], frame: Frame) -> Iterator[TextLine]:
    """Runs that were painted one after another, with no wide gap between them."""
    chunk: TextLine | None = None
    hangs = False
    originals = Originals()
    for run in runs:
        text, size, left = run.text, run.size, run.left
        if not text or text == " ":
            if chunk:
                chunk.others.append(run)
            continue
        if chunk and left < chunk.right and (word := outlined_word(run, chunk)):
            _darken(word, run.show.state.colour, frame)
            chunk.others.append(run)
            continue
        if earlier := originals.of(run):
            first, its_chunk = earlier.run, earlier.line
            its_chunk.others.append(run)
            if first.show.state.colour == run.show.state.colour:
                frame.bold.add(first)
            else:  # The first was its shadow.
                _darken(run, frame.colours.get(first, first.show.state.colour), frame)
                its_chunk.runs[earlier.place], its_chunk.others[-1], earlier.run = run, first, run
            continue
        if chunk and (_goes_on(chunk, run) or _is_in_fraction(chunk, run, frame)):
            chunk.runs.append(run)
            if run.right > chunk.right:
                chunk.right = run.right
            if size > chunk.size * (0.95 if hangs else 1.1) and not is_hanging(run):
                chunk.size, chunk.baseline, hangs = size, run.baseline, False
        else:
            if chunk:
                yield chunk
            hangs = is_hanging(run)
            chunk = TextLine([run], [], left, run.right, run.baseline - 0.75 * size * hangs, size, 0)
        originals.add(chunk, len(chunk.runs) - 1)
    if chunk:
        yield chunk


def is_hanging(run: Run) -> bool:
    """TeX's large signs and roots have their baseline at their top, so they do not tell their line's."""
    font = run.show.font
    return font.is_math and (font.has_large_signs or run.text == "√")


def _goes_on(chunk: TextLine, run: Run) -> bool:
    last = chunk.runs[-1]
    size = max(chunk.size, run.size)
    gap, shift = run.left - chunk.right, abs(run.baseline - chunk.baseline)
    if gap > _WIDE_GAP * size:
        return (
            gap < _WIDEST_SPACE * size and bool(chunk.others) and _is_one_space(chunk.others[-1], last, run)
        )
    if shift < 0.05 * size and gap > -0.4 * size:
        return True
    if abs(run.baseline - last.baseline) < 0.01 * size and -0.1 < (run.left - last.right) / size < 0.4:
        return True
    if run.size > 1.9 * chunk.size or chunk.size > 2.2 * run.size:
        return False
    is_math = run.show.font.is_math or last.show.font.is_math
    if gap > -0.4 * size:
        is_script = min(run.size, chunk.size) < 0.9 * size
        return shift < (1.25 if is_math else 0.62 if is_script else 0.45) * size
    # An accent, a subscript below a superscript and a denominator all step back.
    if run.text in ACCENTS or last.text in ACCENTS:
        return run.left > last.left - size and shift < 0.6 * size
    is_stacked = run.size < 0.9 * size or is_math or last.size < 0.9 * size
    return is_stacked and shift < 0.62 * size and gap > -8 * size and run.left > chunk.left - 0.3 * size


def _is_in_fraction(chunk: TextLine, run: Run, frame: Frame) -> bool:
    """Whether it stands over or under a bar that carries the line on. The shorter half is centred there."""
    size, shift = chunk.size, run.baseline - chunk.baseline
    if not 0.2 * size < abs(shift) < 1.2 * size or not -12 * size < run.left - chunk.right < 6 * size:
        return False
    is_inline = (
        run.size < 0.9 * size
        or sum(len(each.text) > 2 and not each.show.font.is_math for each in chunk.runs[-20:]) > 1
    )
    for bar, drawing in frame.drawings.between(chunk.baseline - 0.7 * size, chunk.baseline + 0.4 * size):
        if drawing.kind != "rule" or bar.left > run.left + 0.1 or bar.right < run.right - 0.1:
            continue
        height = ((bar.bottom + bar.top) / 2 - chunk.baseline) / size
        if is_inline and 0.15 < height < 0.4 and chunk.left < bar.left < chunk.right + _WIDE_GAP * size:
            return True
        # The line begins with the fraction, so all of it so far is the numerator.
        if (
            shift / size < height < 0
            and abs(bar.left - min(chunk.left, run.left)) < 0.1
            and bar.right > chunk.right - 0.1
        ):
            return run.text.isdigit() or run.show.font.is_math
    return False


def _is_one_space(between: Run, before: Run, after: Run) -> bool:
    """Whether a gap is that glyph's own width, with no jump before it or after it."""
    ends = before.offset + before.advance, between.offset + between.advance
    return before.show is between.show is after.show and all(
        map(math.isclose, ends, (between.offset, after.offset))
    )


def _line_of(runs: list[Run], others: list[Run], order: int = 0) -> TextLine:
    """Its size and baseline are those of most of its prose."""
    weights: dict[tuple[float, float], float] = defaultdict(float)
    largest = max(run.size for run in runs)
    for run in runs:
        weight = 0.001 if is_hanging(run) else 0.3 if run.show.font.is_math else 1.0
        is_lesser = run.size < 0.78 * largest
        weights[run.size, run.baseline] += (run.right - run.left) * weight * (0.04 if is_lesser else 1)
    size, baseline = max(weights, key=weights.__getitem__)
    left, right = min(run.left for run in runs), max(run.right for run in runs)
    return TextLine(runs, others, left, right, baseline, size, order)


def _divided(chunk: TextLine, frame: Frame) -> Iterator[TextLine]:
    """At upright rules, and around lines of dots and blanks."""
    runs = chunk.runs
    cuts: set[int] = set()
    leaders: set[int] = set()
    for wall in frame.walls(chunk.middle):
        if chunk.left < wall < chunk.right:
            cut = next((at for at, run in enumerate(runs) if run.left + run.right > 2 * wall), 0)
            cuts.add(cut)
    cuts.update(at for at, run in enumerate(runs) if run.text in _CHECK_BOXES)
    for character, start, stop in ranges_of(run.text[0] for run in runs):
        if character in _LEADERS and sum(len(run.text) for run in runs[start:stop]) >= _LEADERS[character]:
            cuts |= {start, stop}
            leaders.add(start)
    for start, line in zip(sorted(cuts - {len(runs)} | {0}), _cut_at(chunk, cuts), strict=True):
        line.is_leader = start in leaders
        yield line


def _cut_at(chunk: TextLine, cuts: Iterable[int]) -> Iterator[TextLine]:
    runs, others = chunk.runs, sorted(chunk.others, key=lambda run: run.left)
    taken = 0
    for start, stop in itertools.pairwise(sorted({0, *cuts, len(runs)})):
        end = runs[stop].left - 0.01 if stop < len(runs) else math.inf
        first, taken = taken, bisect.bisect_left(others, end, taken, key=lambda run: run.left)
        yield _line_of(runs[start:stop], others[first:taken])


def _divided_at_columns(chunks: Sequence[TextLine], cells: set[TextLine], frame: Frame) -> Iterator[TextLine]:
    """Where words are parted by real spaces, a gap without one that lines up with others parts two cells."""
    bare = {chunk: _bare_gaps(chunk) for chunk in chunks}
    frame.index(chunks)
    for chunk in chunks:
        cuts = []
        if bare[chunk]:
            near = frame.lines.between(chunk.baseline - 4 * chunk.size, chunk.baseline + 4 * chunk.size)
            others = [other for other in near if abs(other.baseline - chunk.baseline) > 0.7 * chunk.size]
            starts = {round(other.runs[at].left * 5) for other in others for at in (0, *bare[other])}
            cuts = [at for at in bare[chunk] if round(chunk.runs[at].left * 5) in starts]
        parts = list(_cut_at(chunk, cuts)) if cuts else [chunk]
        cells.update(parts[1:])
        yield from parts


def _bare_gaps(chunk: TextLine) -> list[int]:
    """The runs that come after one."""
    blanks = sorted(run.left for run in chunk.others if run.text == " ")
    return [
        at
        for at, (a, b) in enumerate(itertools.pairwise(chunk.runs), 1)
        if b.left - a.right > 0.22 * chunk.size
        and bisect.bisect(blanks, a.left) == bisect.bisect(blanks, b.left - 0.01)
        and a.show is not b.show
        and max(a.text[-1], b.text[0]) < EAST_ASIAN
    ][:_MOST_CELLS]


def _is_covered(chunk: TextLine, frame: Frame) -> bool:
    middle, order = chunk.middle, chunk.runs[-1].show.order
    return any(
        drawing.is_opaque
        and drawing.order > order
        and rect.left <= chunk.left + 1
        and rect.right >= chunk.right - 1
        and rect.bottom <= chunk.baseline + 0.5
        and rect.top >= middle + 0.3 * chunk.size
        for rect, drawing in frame.drawings.at(middle)
    )


def _is_white_on_white(chunk: TextLine, frame: Frame) -> bool:
    if not all(run.show.state.mode == 0 and run.show.state.colour.is_white for run in chunk.runs):
        return False
    return _is_on_white(chunk, frame) and not any(run in frame.colours for run in chunk.runs)


def _darken(run: Run, edge: Colour, frame: Frame) -> None:
    if run.show.state.colour.is_pale and not edge.is_pale and _is_on_white(_line_of([run], []), frame):
        frame.colours[run] = edge


def _is_on_white(chunk: TextLine, frame: Frame) -> bool:
    middle = chunk.middle
    return not any(
        rect.left < chunk.right
        and rect.right > chunk.left
        and rect.bottom < middle < rect.top
        and not (drawing.kind == "fill" and drawing.colour.is_white)
        for rect, drawing in frame.drawings.at(middle)
    )


def _rows(chunks: Iterable[TextLine]) -> Iterator[list[TextLine]]:
    row: list[TextLine] = []
    for chunk in sorted(chunks, key=lambda chunk: -chunk.baseline):
        if row and row[-1].baseline - chunk.baseline > 0.12 * min(chunk.size, row[-1].size):
            yield sorted(row, key=lambda chunk: chunk.left)
            row = []
        row.append(chunk)
    if row:
        yield sorted(row, key=lambda chunk: chunk.left)


def _joined(chunks: Sequence[TextLine]) -> TextLine:
    if len(chunks) == 1:
        return chunks[0]
    runs = [run for chunk in chunks for run in chunk.runs]
    return _line_of(
        runs, [run for chunk in chunks for run in chunk.others], min(chunk.order for chunk in chunks)
    )


def _chains(row: Sequence[TextLine], joins: Iterable[bool]) -> list[list[TextLine]]:
    """`joins` says of each gap whether to close it."""
    chains = [[row[0]]]
    for chunk, join in zip(row[1:], joins, strict=True):
        if join:
            chains[-1].append(chunk)
        else:
            chains.append([chunk])
    return chains


def _touching_joined(row: list[TextLine], cells: Collection[TextLine], frame: Frame) -> list[TextLine]:
    """Some programs paint a line's bold or linked words after all the others."""
    joins = (
        -0.3 * a.size < b.left - a.right < 0.5 * min(a.size, b.size)
        and b not in cells
        and _is_open(a, b, frame)
        for a, b in itertools.pairwise(row)
    )
    return [_joined(chain) for chain in _chains(row, joins)]


def _is_open(a: TextLine, b: TextLine, frame: Frame) -> bool:
    """Whether nothing is drawn between two chunks of a row."""
    if a.is_leader or b.is_leader or b.runs[0].text in _CHECK_BOXES or not 0.6 < a.size / b.size < 1.6:
        return False
    bottom, top = a.baseline - 0.3 * a.size, a.baseline + 0.6 * a.size
    is_wide = b.left - a.right > 0.5 * a.size
    for rect, drawing in frame.drawings.between(bottom, top):
        if rect.top > bottom and rect.bottom < top and (is_wide or rect.height > 3 * rect.width):
            ends_here = a.right - 0.3 < rect.left < b.left + 0.3 or a.right - 0.3 < rect.right < b.left + 0.3
            is_underline = drawing.kind == "rule" and (rect.left < a.right - 2 or rect.right > b.left + 2)
            if ends_here and not is_underline:
                return False
    return True


def _stretched_joined(row: list[TextLine], frame: Frame) -> Iterator[TextLine]:
    """A forced break in justified text spreads the last few words evenly, however far apart."""
    joins = (
        b.order == a.order + 1 and b.left > a.right and _is_open(a, b, frame) and not _starts_column(b, frame)
        for a, b in itertools.pairwise(row)
    )
    for chain in _chains(row, joins):
        yield from [_joined(chain)] if len(chain) > 1 and _is_stretched(chain, frame) else chain


def _is_stretched(chain: Sequence[TextLine], frame: Frame) -> bool:
    """Its gaps are alike, and it is exactly as wide as a line above whose sentence it carries on."""
    gaps = [b.left - a.right for a, b in itertools.pairwise(chain)]
    if max(gaps) > 1.05 * min(gaps) or any(map(_has_word_gap, chain)):
        return False
    whole = _joined(chain)
    above = frame.neighbours(whole, 1)
    if _are_cells(chain, [frame.neighbours(whole, -1)]):
        return False
    return (
        len(above) == 1
        and max(abs(above[0].left - whole.left), abs(above[0].right - whole.right)) < 0.1 * whole.size
        and above[0].baseline - whole.baseline < 2.1 * whole.size
        and above[0].runs[-1].text[-1] not in ".:?!"
    )


def _has_word_gap(chunk: TextLine) -> bool:
    return any(
        b.left - a.right > 0.15 * chunk.size and not (a.show.font.is_math or b.show.font.is_math)
        for a, b in itertools.pairwise(chunk.runs)
    )


def _justified_joined(row: list[TextLine], frame: Frame) -> Iterator[TextLine]:
    """A wide gap is a space if justifying made it so, or if it is a quad in running text."""
    joins = (
        b.order > a.order
        and b.runs[0].show.order - a.runs[-1].show.order < 12
        and 0 < b.left - a.right < _WIDEST_JUSTIFIED * a.size
        and _is_open(a, b, frame)
        for a, b in itertools.pairwise(row)
    )
    for whole_row in _chains(row, joins):
        starts = [_starts_column(chunk, frame) for chunk in whole_row[1:]]
        for chain in _chains(whole_row, (not is_start for is_start in starts)):
            whole = _joined(chain)
            around = [frame.neighbours(whole, side) for side in (1, -1)] if len(chain) > 1 else []
            if len(chain) == 1 or _is_justified(chain, whole, around):
                yield whole
            else:
                quads = (_is_quad(a, b, around) for a, b in itertools.pairwise(chain))
                yield from map(_joined, _chains(chain, quads))


def _starts_column(chunk: TextLine, frame: Frame) -> bool:
    others = frame.lines.between(chunk.baseline - 3 * chunk.size, chunk.baseline + 3 * chunk.size)
    return any(abs(other.left - chunk.left) < 0.005 * chunk.size and other is not chunk for other in others)


def _is_justified(chain: Sequence[TextLine], whole: TextLine, around: Sequence[Sequence[TextLine]]) -> bool:
    size = whole.size
    gaps = [b.left - a.right for a, b in itertools.pairwise(whole.runs) if b.left - a.right > 0.15 * size]
    if not gaps or max(gaps) > 3.2 * min(gaps) or statistics.median(gaps) > 1.35 * min(gaps):
        return False
    rows = [row for row in around if row]
    rivers = sum(all(_has_gap_at(row, a, b) for row in rows) for a, b in itertools.pairwise(chain))
    if 2 * rivers > len(chain) - 1:
        return False
    spans = [(min(other.left for other in row), max(other.right for other in row)) for row in rows]
    is_flush = any(abs(right - whole.right) < 0.3 * size for _, right in spans)
    is_solid = any(len(row) == 1 and abs(row[0].left - whole.left) < 0.1 * size for row in rows)
    is_prose = sum(run.text.islower() for run in whole.runs) * 3 >= len(gaps)
    return is_prose and (is_flush or (is_solid and len(gaps) > 2 and max(gaps) < 1.2 * min(gaps)))


def _has_gap_at(row: Sequence[TextLine], a: TextLine, b: TextLine) -> bool:
    is_open = not any(other.left < a.right + 0.3 * a.size and other.right > a.right for other in row)
    return is_open and any(
        abs(other.left - b.left) < 0.1 * a.size or abs(other.right - b.right) < 0.1 * a.size for other in row
    )


def _is_quad(a: TextLine, b: TextLine, around: Sequence[Sequence[TextLine]]) -> bool:
    """No other line has a gap or a start there, and one runs right across."""
    if b.left - a.right > _QUAD * a.size:
        return False
    others = [other for row in around for other in row]
    if any(abs(other.left - b.left) < 0.1 * a.size for other in others):
        return False
    if _are_cells([a, b], around):
        return False
    if not others and a.runs[-1].text == ":" and b.left - a.right < 1.3 * a.size:
        return True
    is_after_prose = len(a.runs) > (6 if a.runs[-1].text in ".:?!" else 14)
    if is_after_prose and b.runs[0].text[0].isalpha() and b.left - a.right < 1.3 * a.size:
        return True
    is_crossed = [
        any(other.left < a.right - a.size and other.right > b.left for other in row) for row in around
    ]
    has_words = any(len(run.text) > 2 and run.text.isalpha() for run in b.runs) or len(b.runs) > 3
    is_alone = all(len(row) <= 1 for row in around)
    return any(is_crossed) and (is_alone or is_crossed[1]) and (has_words or all(is_crossed))


def _are_cells(chunks: Sequence[TextLine], rows: Sequence[Sequence[TextLine]]) -> bool:
    """Each lines up with a cell of a neighbouring row, whatever heading spans them on the other side."""
    return any(
        all(any(lines_up(each.rect, other.rect, 0.02 * each.size) for other in row) for each in chunks)
        for row in rows
        if len(row) > 1
    )
