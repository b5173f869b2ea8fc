"""Finds text that is painted more than once, to look bold or to have a shadow or an outline."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from dragoman.documents.pdf.analysis.frames import TextLine
from dragoman.documents.pdf.layout import Run

_FARTHEST_SHADOW = 0.25
"""In type sizes, for one that is found letter by letter."""
_MOST_TRIED = 30


@dataclass(slots=True)
class Original:
    """The topmost copy of a run, and its place in its line."""

    run: Run
    line: TextLine
    place: int


class Originals:
    def __init__(self) -> None:
        self._near: defaultdict[tuple[str, int], list[Original]] = defaultdict(list)

    def add(self, line: TextLine, place: int) -> None:
        run = line.runs[place]
        self._near[run.text, _step(run)].append(Original(run, line, place))

    def of(self, run: Run) -> Original | None:
        """The first that it is a copy of. A narrow letter's shadow may lie nearer to the next letter."""
        step, reach = _step(run), _FARTHEST_SHADOW * run.size
        found = [
            each
            for key in ((run.text, step - 1), (run.text, step), (run.text, step + 1))
            if key in self._near
            for each in self._near[key][-_MOST_TRIED:]
            if abs(each.run.baseline - run.baseline) < reach and _is_copy(run, each.run)
        ]
        return min(found, key=lambda each: (each.run.show.order, each.run.left)) if found else None


def _step(run: Run) -> int:
    return int(run.left / (_FARTHEST_SHADOW * run.size))


def _is_copy(run: Run, other: Run) -> bool:
    across, up = abs(other.left - run.left), abs(other.baseline - run.baseline)
    is_shadow = up > 0.01 * run.size and other.show.state.colour != run.show.state.colour
    # Formulas build signs out of others that overlap.
    reach = (_FARTHEST_SHADOW if is_shadow or run.text[0].isalnum() else 0.1) * run.size
    is_next = not is_shadow and across >= (run.right - run.left) / 2
    return other.size == run.size and max(across, up) < reach and not is_next


def far_shadows(chunks: Iterable[TextLine]) -> dict[TextLine, TextLine]:
    """Each that a later one repeats in another colour and partly covers, with that one.

    So far from its original, a single letter's shadow could be taken for any other letter's.
    """
    latest: defaultdict[tuple[str, ...], list[TextLine]] = defaultdict(list)
    found = {}
    for chunk in chunks:
        first, alike = chunk.runs[0], latest[tuple(run.text for run in chunk.runs)]
        for other in alike[-_MOST_TRIED:]:
            is_copy = (
                other not in found
                and other.size == chunk.size
                and other.runs[0].show.state.colour != first.show.state.colour
                and abs(other.baseline - chunk.baseline) < 0.9 * chunk.size
                and abs(other.left - chunk.left) < min(2 * chunk.size, 0.7 * chunk.width)
            )
            if is_copy and not first.show.font.is_math:
                found[other] = chunk
        alike.append(chunk)
    return found


def outlined_word(run: Run, line: TextLine) -> Run | None:
    """The word of which it is one letter, painted again in another font."""
    if len(run.text) > 1 or run.baseline != line.baseline or run.show.font.is_math:
        return None
    middle, reach = (run.left + run.right) / 2, 0.1 * run.size
    for word in line.runs[-100:]:
        is_within = word.left < middle < word.right and run.right < word.right + reach
        if is_within and run.text in word.text and word.show.font is not run.show.font:
            return word
    return None


def give_to_originals(invisible: Sequence[Run], lines: Iterable[TextLine]) -> list[Run]:
    """A copy that cannot be seen goes with its line. The result is the runs that are no copies."""
    originals, rest = Originals(), []
    for line in lines if invisible else ():
        for place in range(len(line.runs)):
            originals.add(line, place)
    for run in invisible:
        if original := originals.of(run):
            original.line.others.append(run)
        else:
            rest.append(run)
    return rest
