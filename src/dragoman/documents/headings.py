"""How a table's or a sheet's headings are compared with the columns that the user names."""

from collections.abc import Sequence

from dragoman.errors import ColumnsError

HEADER_ROWS = 30
"""A header may follow a title, so it is looked for in this many rows."""
_MOST_LISTED, _LONGEST_LISTED = 60, 30


def folded(heading: str) -> str:
    return " ".join(heading.casefold().split())


def listed(headings: Sequence[str]) -> str:
    return ", ".join(repr(heading[:_LONGEST_LISTED]) for heading in headings[:_MOST_LISTED])


def columns_error(fault: str, headings: Sequence[str], instead: str) -> ColumnsError:
    """`instead` says what else a column can be called by."""
    advice = f"Choose among {listed(headings)}, or give {instead}." if headings else "It has no text at all."
    return ColumnsError(f"{fault} {advice}", headings)
