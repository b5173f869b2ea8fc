"""The files of a bulk job. Each gives its texts in order, and is written again with their translations.

A shard has one text for each line or row, which is empty where there is nothing to translate.
"""

import bz2
import gzip
import itertools
import json
import lzma
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from dragoman.documents.formats import SUFFIXES, TEXT
from dragoman.errors import DragomanError, missing_extra
from dragoman.files.lines import plain_name, survey
from dragoman.text.garbled import refusing_garbled

if TYPE_CHECKING:
    import pyarrow.parquet

_ROWS_IN_MEMORY = 4096
_KEY = re.compile(r'\s*[{,]\s*("(?:[^"\\]|\\.)*")\s*:\s*')
_JSON = json.JSONDecoder(strict=False, parse_int=float)  # Python refuses very long integers.
_JSON_WRITER = json.JSONEncoder(ensure_ascii=False)
# Some readers end a line at the first three, and half of a surrogate pair has no UTF-8.
_ESCAPED = re.compile(r"[\x85\u2028\u2029\ud800-\udfff]")


class Shard(Protocol):
    """Making one reads the whole file, so that a fault is found before any work is spent."""

    unit: str
    """What a place in it is called."""
    rows: int

    def texts(self) -> Iterator[str]: ...

    def write(self, output: Path, translations: Iterator[str]) -> None:
        """Takes one translation for each text."""


def open_shard(path: Path, column: str, output_column: str, encoding: str | None) -> Shard:
    """The suffix tells the format."""
    suffix = plain_name(path).suffix.lower()
    if suffix == ".parquet":
        return ParquetShard(path, column, output_column, encoding)
    if suffix in (".jsonl", ".ndjson", ".json"):
        return JsonLinesShard(path, column, output_column, encoding)
    # A corpus is vouched for, so any suffix will do but that of a format with a syntax.
    if (suffix in SUFFIXES and suffix not in TEXT.suffixes) or path.suffix.lower() == ".zip":
        raise DragomanError(
            f"{path} is not plain text, JSON Lines or Parquet. "
            "Leave it out, convert it, or give it to `dragoman translate -i`."
        )
    return TextShard(path, encoding)


def _count_checked(shard: Shard, path: Path, encoding: str | None) -> int:
    """A first pass over its texts, which finds their faults before any is translated."""
    texts = shard.texts() if encoding else refusing_garbled(shard.texts(), f"{path}, {shard.unit}")
    return sum(1 for _ in texts)


class TextShard:
    """A text on each line. The output has the input's line ends, and is compressed as its suffix says."""

    unit = "line"

    def __init__(self, path: Path, encoding: str | None, is_prose: bool = True) -> None:
        self._path = path
        self._file = survey(path, encoding, unpack=True, is_prose=is_prose)
        self.rows = self._file.total

    def texts(self) -> Iterator[str]:
        return iter(self._file.lines)

    def write(self, output: Path, translations: Iterator[str]) -> None:
        layout = self._file.layout
        with _compressing(output, self._path.suffix.lower()) as file:
            file.write(layout.encode(""))  # The byte order mark, if any.
            for number, line in enumerate(translations, 1):
                is_open = number == self.rows and not self._file.ends_last_line
                file.write((line if is_open else line + layout.line_end).encode())


@contextmanager
def _compressing(path: Path, suffix: str) -> Iterator[Any]:
    with path.open("wb") as file:
        if suffix == ".gz":  # With no name or time in its header, the same job gives the same bytes.
            packed: Any = gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0)
        elif suffix in (".bz2", ".xz"):
            packed = (bz2 if suffix == ".bz2" else lzma).open(file, "wb")
        else:
            packed = file
        with packed:
            yield packed


class JsonLinesShard(TextShard):
    """An object on each line. Only one value is written, so numbers and key order stay as they were."""

    def __init__(self, path: Path, column: str, output_column: str, encoding: str | None) -> None:
        super().__init__(path, encoding, is_prose=False)
        self._column, self._output_column = column, output_column
        _count_checked(self, path, encoding)

    def texts(self) -> Iterator[str]:
        name = str(self._path)
        for number, line in enumerate(self._file.lines, 1):
            yield self._text(line, f"{name}, line {number}") if line.strip() else ""

    def _text(self, line: str, place: str) -> str:
        try:
            row = _JSON.decode(line)
        except json.JSONDecodeError as error:
            raise DragomanError(
                f"{place} is not JSON ({error.msg}, at character {error.colno}). "
                "Each line must hold one whole object."
            ) from error
        except RecursionError as error:
            raise DragomanError(f"{place} is nested too deeply. Fix or remove the line.") from error
        if not isinstance(row, dict):
            raise DragomanError(f"{place} is not a JSON object. Each line must hold one.")
        _check_columns(place, list(row), self._column, self._output_column)
        text = row[self._column]
        if not isinstance(text, str | None):
            raise DragomanError(f"{place}: '{self._column}' is not a string. Name another (--column).")
        return text or ""

    def write(self, output: Path, translations: Iterator[str]) -> None:
        super().write(output, map(self._translated, self._file.lines, translations))

    def _translated(self, line: str, translation: str) -> str:
        if not line.strip():
            return line
        start, end = _value_ranges(line)[self._column]
        value = "null" if line[start:end] == "null" else _json_string(translation)
        if self._output_column == self._column:
            return line[:start] + value + line[end:]
        return f"{line[:end]}, {_json_string(self._output_column)}: {value}{line[end:]}"


def _value_ranges(line: str) -> dict[str, tuple[int, int]]:
    """Where each value of a valid JSON object stands."""
    ranges, end = {}, 0
    while key := _KEY.match(line, end):
        _, end = _JSON.raw_decode(line, key.end())
        ranges[_JSON.raw_decode(key[1])[0]] = key.end(), end
    return ranges


def _json_string(text: str) -> str:
    return _ESCAPED.sub(lambda found: f"\\u{ord(found[0]):04x}", _JSON_WRITER.encode(text))


class ParquetShard:
    """The other columns, the schema and the compression are kept."""

    unit = "row"

    def __init__(self, path: Path, column: str, output_column: str, encoding: str | None) -> None:
        self._path, self._column, self._output_column = path, column, output_column
        with self._open() as file:
            _check_columns(str(path), file.schema_arrow.names, column, output_column)
            kind = file.schema_arrow.field(column).type
        if not re.fullmatch(r"(large_)?string(_view)?|null|dictionary<values=(large_)?string,.*", str(kind)):
            raise DragomanError(f"{path}: '{column}' holds {kind}, not strings. Name another (--column).")
        self.rows = _count_checked(self, path, encoding)

    @contextmanager
    def _open(self) -> Iterator["pyarrow.parquet.ParquetFile"]:
        try:
            import pyarrow.parquet
        except ModuleNotFoundError as error:
            raise missing_extra(f"Reading {self._path}", "parquet") from error
        try:
            # With a buffer, a column is read a page at a time, however large its row group is.
            with pyarrow.parquet.ParquetFile(self._path, buffer_size=1 << 20, pre_buffer=False) as file:
                yield file
        except (pyarrow.ArrowException, OSError, UnicodeDecodeError) as error:
            raise DragomanError(
                f"Cannot read {self._path} as Parquet: {str(error).rstrip('.')}. Copy or export it again."
            ) from error

    def _batches(self, columns: list[str] | None = None) -> Iterator["pyarrow.RecordBatch"]:
        with self._open() as file:
            yield from file.iter_batches(_ROWS_IN_MEMORY, columns=columns, use_threads=False)

    def texts(self) -> Iterator[str]:
        with self._open():  # It names the file if a string is not UTF-8.
            for batch in self._batches([self._column]):
                yield from (text or "" for text in batch[self._column].to_pylist())

    def write(self, output: Path, translations: Iterator[str]) -> None:
        import pyarrow.parquet

        with self._open() as file:
            schema, groups = file.schema_arrow, file.metadata
        codec = groups.row_group(0).column(0).compression if groups.num_row_groups else "SNAPPY"
        field = schema.field(self._column).with_name(self._output_column)
        if pyarrow.types.is_dictionary(field.type):
            # Its metadata may list the allowed values, as for Polars' Enum, and no translation is among them.
            field = field.with_type(field.type.value_type).remove_metadata()
        if self._output_column == self._column:
            schema = schema.set(schema.get_field_index(field.name), field)
        else:
            schema = schema.append(field)
        with pyarrow.parquet.ParquetWriter(
            output, schema, compression=codec.replace("UNCOMPRESSED", "NONE")
        ) as writer:
            for batch in self._batches():
                pairs = zip(
                    batch[self._column].to_pylist(), itertools.islice(translations, len(batch)), strict=True
                )
                values = [None if text is None else translation for text, translation in pairs]
                columns = batch.columns
                place = schema.get_field_index(field.name)
                columns[place : place + 1] = [pyarrow.array(values, field.type)]
                writer.write_batch(pyarrow.record_batch(columns, schema=schema))


def _check_columns(place: str, names: list[str], column: str, output_column: str) -> None:
    if names.count(column) != 1:
        raise DragomanError(
            f"{place} has {names.count(column) or 'no'} columns named '{column}'. "
            f"Name the one to translate (--column) from: {', '.join(names[:20])}."
        )
    if output_column != column and output_column in names:
        raise DragomanError(
            f"{place} already has a column '{output_column}'. Name another (--output-column)."
        )
