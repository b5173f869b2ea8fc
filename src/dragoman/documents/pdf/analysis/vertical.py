"""Finds Chinese and Japanese that is written downwards by placing each upright glyph on its own."""

from collections.abc import Iterator, Sequence

from dragoman.documents.pdf.analysis.spelling import EAST_ASIAN
from dragoman.documents.pdf.layout import Run, Show

_DOWNWARDS = 270.0
_FEWEST = 4
"""Glyphs below one another. Fewer may be cells."""


def turn_upright_columns(shows: Sequence[Show]) -> None:
    """Their runs are put into the frame in which a column is a line, as those of a vertical font are."""
    last: Run | None = None
    for column in _columns(shows):
        first = column[0]
        is_next = (
            last
            and 0.9 < (last.baseline - first.left) / first.size < 3
            and last.show.order + 1 == first.show.order
        )
        if len(column) >= _FEWEST or is_next:
            left = min(run.left for run in column)
            for run in column:
                top = run.baseline + 0.88 * run.size
                run.left, run.right, run.baseline = -top, run.size - top, left + 0.23 * run.size
                run.show.angle = _DOWNWARDS
            last = column[-1]


def _columns(shows: Sequence[Show]) -> Iterator[list[Run]]:
    column: list[Run] = []
    for show in shows:
        run = show.parts[0] if len(show.parts) == 1 and not show.angle else None
        if not isinstance(run, Run) or len(run.text) != 1 or run.size <= 0:
            run = None
        if column and not (run and _is_below(column[-1], run)):
            yield column
            column = []
        if run and (column or run.text >= EAST_ASIAN):
            column.append(run)
    if column:
        yield column


def _is_below(above: Run, run: Run) -> bool:
    return (
        abs(run.left - above.left) < 0.4 * run.size and 0.4 < (above.baseline - run.baseline) / run.size < 1.3
    )
