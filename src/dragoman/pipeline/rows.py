"""What a Python caller gives to translate, and gets back: one value, a list, a column or a stream.

No library of data frames is imported. Their columns are known by what they can do.
"""

from collections.abc import Iterable, Iterator, Mapping, Sized
from numbers import Number
from typing import Any, Literal, Protocol, TypeVar, get_args

from dragoman.errors import DragomanError

Errors = Literal["raise", "keep"]
_ERRORS = get_args(Errors)


class _Polars(Protocol):
    def rechunk(self) -> Any: ...
    def is_null(self) -> Any: ...


PolarsColumn = TypeVar("PolarsColumn", bound=_Polars)
"""For type checkers, which may not have Polars."""


class Rows:
    """The `texts` to translate. A value that is no string is among the `others`, by its position.

    An empty text stands in its place, so that every later row keeps its own.
    """

    def __init__(self, given: Any, errors: Errors, *, streaming: bool = False) -> None:
        if errors not in _ERRORS:
            raise DragomanError(f"errors must be 'raise' or 'keep', not {errors!r}.")
        self.keeps_failed, self.is_stream = errors == "keep", streaming
        self._given = given
        self.others: dict[int, object] = {}
        self.texts: Iterable[str]
        self.total: int | None
        if isinstance(given, str):
            self.is_single, self.texts, self.total = True, (given,), 1
            return
        values = _values(given)
        self.is_single = values is None
        values = (given,) if values is None else values
        if streaming:
            self.texts, self.total = self._texts(values), len(values) if isinstance(values, Sized) else None
        else:
            self.texts = list(self._texts(values))
            self.total = len(self.texts)

    def _texts(self, values: Iterable[object]) -> Iterator[str]:
        for index, value in enumerate(values):
            if isinstance(value, str):
                yield value
            elif self.keeps_failed or is_missing(value):
                self.others[index] = value
                yield ""
            else:
                raise self.error_at(index, no_string(value))

    def error_at(self, index: int, message: str) -> DragomanError:
        if not self.is_single:
            advice = "To keep such a text as it is and go on, pass errors='keep'."
            return _error_in(self._given, "Text", index, f"{message} {advice}")
        error = DragomanError(message)
        error.index = index
        return error

    def gathered(self, outcomes: list[Any]) -> Any:
        """Translations in the form that can be put back beside the texts.

        That is a list, which goes by position under any index. But Polars would put all of it in every row.
        """
        if self.is_single:
            return outcomes[0]
        column = type(self._given)
        if column.__module__.startswith("polars."):
            is_text = all(isinstance(each, str | None) for each in outcomes)
            return column(self._given.name, outcomes, dtype=str if is_text else self._given.dtype)
        return outcomes


def strings_of(given: Iterable[str], noun: str) -> Iterator[str]:
    """For scoring, where no value may be missing. `noun` is what an error calls one."""
    rows = _values(given)
    for index, value in enumerate([given] if rows is None else rows):
        if not isinstance(value, str):
            found = "a missing value" if is_missing(value) else type(value).__name__
            raise _error_in(given, noun, index, f"Only strings can be scored, not {found}.")
        yield value


def _error_in(column: Any, noun: str, index: int, message: str) -> DragomanError:
    has_labels = hasattr(type(column), "iloc")  # As a pandas column has.
    label = column.index.tolist()[index] if has_labels else None
    place = f"index {index}, label {label!r}" if has_labels else f"index {index}"
    error = DragomanError(f"{noun} {index + 1} ({place}): {message}")
    error.index, error.label = index, label
    return error


def _values(given: Any) -> Iterable[object] | None:
    """None for a single value."""
    # Going through a table gives the names of its columns. Its class is asked, as a row answers to any label.
    kind = type(given)
    if hasattr(kind, "columns") or hasattr(kind, "column_names"):
        raise DragomanError(
            f"A {kind.__name__} is a table, and cannot be translated whole. "
            'Give one column, as in table["text"].'
        )
    if isinstance(given, bytes | bytearray | Mapping) or not hasattr(kind, "__iter__"):
        return None
    if hasattr(kind, "to_pylist"):  # Arrow's and NumPy's arrays would yield scalars of their own.
        return given.to_pylist()
    if hasattr(kind, "tolist"):
        return given.tolist() if getattr(given, "ndim", 1) else None
    return given


def is_missing(value: object) -> bool:
    if isinstance(value, Number) or type(value).__name__ == "datetime64":
        return bool(value != value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def no_string(value: object) -> str:
    return f"Only strings can be translated, not {type(value).__name__}."
