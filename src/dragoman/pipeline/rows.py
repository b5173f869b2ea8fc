"""What a Python caller gives to translate, and gets back: one value, a list, a column or a stream.

No library of data frames is imported. Their columns are known by what they can do.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from numbers import Number
from typing import Any, Literal, Protocol, TypeVar, get_args

from dragoman.errors import DragomanError, warn
from dragoman.pipeline.checks.faults import warnings_at
from dragoman.pipeline.results import Notice, Translation

Errors = Literal["raise", "keep"]
_ERRORS = get_args(Errors)


class _Polars(Protocol):
    def rechunk(self) -> Any: ...
    def is_null(self) -> Any: ...


PolarsColumn = TypeVar("PolarsColumn", bound=_Polars)
"""For type checkers, which may not have Polars."""


class Rows:
    """It hands out `texts`, and is then given the translation of each in turn.

    A value that is no string has an empty text in its place, so that every later row keeps its position.
    """

    def __init__(self, given: Any, errors: Errors, *, streaming: bool = False) -> None:
        if errors not in _ERRORS:
            raise DragomanError(f"errors must be 'raise' or 'keep', not {errors!r}.")
        self.keeps_failed = errors == "keep"
        self._given, self._others = given, dict[int, object]()
        values = None if isinstance(given, str) else _values(given)
        self.is_single = values is None
        values = (given,) if values is None else values
        self.texts: Iterable[str] = self._texts(values) if streaming else list(self._texts(values))
        sized = values if streaming else self.texts
        self.total = len(sized) if isinstance(sized, Sized) else None

    def _texts(self, values: Iterable[object]) -> Iterator[str]:
        for index, value in enumerate(values):
            if isinstance(value, str):
                yield value
            elif self.keeps_failed or _is_missing(value):
                self._others[index] = value
                yield ""
            else:
                raise self.error_at(index, _no_string(value))

    def error_at(self, index: int, message: str) -> DragomanError:
        labels = self._labels()
        if not self.is_single:
            label = "" if labels is None else f", label {labels[index]!r}"
            message = (
                f"Text {index + 1} (index {index}{label}): {message} "
                "To keep such a text as it is and go on, pass errors='keep'."
            )
        error = DragomanError(message)
        error.index, error.label = index, None if labels is None else labels[index]
        return error

    def _labels(self) -> list[object] | None:
        """Those of a pandas column."""
        return self._given.index.tolist() if hasattr(type(self._given), "iloc") else None

    def outcome(self, index: int, result: Translation, details: bool, tell: Callable[..., None]) -> Any:
        """What the caller gets for a row. `tell` is called as `warn` is."""
        if index in self._others:
            value = self._others.pop(index)
            if not _is_missing(value):
                tell(f"text {index + 1}: {_no_string(value)}", "failed", index)
            return value
        failure = _failure(result)
        if failure and not self.keeps_failed:
            raise self.error_at(index, failure.message)
        if failure or not details:
            warn_of_text(index, result, tell)
        return result if details else result.translation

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


def strings_of(given: Iterable[str]) -> Iterator[str]:
    """Where no value may be missing."""
    rows = _values(given)
    for index, value in enumerate([given] if rows is None else rows):
        if not isinstance(value, str):
            raise DragomanError(f"Text {index + 1}: {_no_string(value)}")
        yield value


def _values(given: Any) -> Iterable[object] | None:
    """None for a single value."""
    # Going through a table gives the names of its columns. Its class is asked, as a row answers to any label.
    kind = type(given)
    if hasattr(kind, "columns") or hasattr(kind, "column_names"):
        raise DragomanError(
            f"A {kind.__name__} is a table, and cannot be translated whole. "
            'Give one column, as in table["text"].'
        )
    if isinstance(given, bytes | bytearray | Mapping) or not isinstance(given, Iterable):
        return None
    if hasattr(kind, "to_pylist"):  # Arrow's and NumPy's arrays would yield scalars of their own.
        return given.to_pylist()  # type: ignore[attr-defined]
    if hasattr(kind, "tolist"):
        return given.reshape(-1).tolist() if getattr(given, "ndim", 1) == 0 else given.tolist()  # type: ignore[attr-defined]
    return given


def _is_missing(value: object) -> bool:
    if isinstance(value, Number):
        return value != value
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def _no_string(value: object) -> str:
    return f"Only strings can be translated, not {type(value).__name__}."


def _failure(result: Translation) -> Notice | None:
    notices = result.sentences[0].warnings if result.sentences else ()
    return notices[0] if notices and notices[0].kind == "failed" else None


def warn_of_text(index: int, result: Translation, tell: Callable[..., None] = warn) -> None:
    line, counted = 1, 0
    for sentence in result.sentences:
        if sentence.warnings:
            line += result.source.count("\n", counted, sentence.source_start)
            counted = sentence.source_start
            place = f", line {line}" if "\n" in result.source else ""
            for message, kind in warnings_at(f"text {index + 1}{place}", sentence.warnings):
                tell(message, kind, index)
