"""Opens an input of `translate`. All is checked that can be without a model."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from dragoman.documents.data_files import refuse_code
from dragoman.documents.formats import Doubt, Format, identify, read_draft, refuse_unknown
from dragoman.documents.unwrapping import may_be_wrapped, unwrap, with_wrapping_hint
from dragoman.errors import DragomanError
from dragoman.files.atomic import is_same_file, regular_file
from dragoman.files.encodings import Decoder, check_readable
from dragoman.files.lines import read_chunks, read_lines, survey
from dragoman.files.signatures import refuse_binary
from dragoman.languages.codes import is_language, known_language
from dragoman.pipeline.options import Options
from dragoman.text.garbled import refusing_garbled
from dragoman.text.margins import find_margin
from dragoman.workflows.outputs import check_output, refuse_replacing_catalogue
from dragoman.workflows.translate_lines import EACH_LINE, Lines

if TYPE_CHECKING:
    from dragoman.workflows.translate_document import DocumentFile

Input: TypeAlias = "Lines | DocumentFile"

LARGEST_DOCUMENT = 1 << 30
"""In bytes. Plain text is streamed, and has no limit."""


@dataclass(frozen=True)
class FileOptions:
    """How the input is read and the output written. `translate_file` describes them."""

    format: str | None = None
    encoding: str | None = None
    columns: Sequence[str] = ()
    unwrap: bool | None = None
    redo_fuzzy: bool = False
    in_place: bool = False
    as_json: bool = False
    overwrite: bool = False
    font: Path | None = None
    afresh: bool = False
    """The output holds only the machine's work, so none of its translations need be taken over."""


def open_input(
    input: Path | None, output: Path | None, asked: FileOptions, options: Options, source: str | None = None
) -> Input:
    """None is standard input or output. Standard input takes its format from the output's name.

    `source` is the language that the user has stated, if any.
    """
    name = str(input or "standard input")
    Decoder(name, asked.encoding)  # It refuses an unknown encoding.
    if input:
        check_input(input)
    beginning = next(read_chunks(input), b"") if input and regular_file(input) else b""
    named = input or (None if asked.as_json else output)
    found = identify(str(named or ""), beginning, chosen=asked.format)
    format = found.format
    if asked.columns and not (format.takes_columns or format.has_sheets):
        raise DragomanError(
            f"--columns is for CSV, TSV and Excel, and {name} is {format}. Drop it, or add --format csv."
        )
    replaces_input = is_same_file(input, output)
    if replaces_input and not (asked.in_place and output):
        raise DragomanError(
            f"{output or 'Standard output'} is the input file itself. "
            "Name another, or ask to replace it (--in-place)."
        )
    if output:
        is_vouched = asked.as_json or bool(asked.format) or bool(input and input.suffix == output.suffix)
        check_output(output, format, is_vouched=is_vouched)
    if output and not (replaces_input or asked.overwrite):
        refuse_replacing_catalogue(output, format, as_json=asked.as_json)
    if not format.is_plain_text:
        return open_document(input, name, format, output, asked, options)
    refuse_binary(name, found.binary)
    doubt = found.doubt if input and regular_file(input) else None
    check_source = partial(refuse_unknown, name, doubt, beginning)
    if doubt and (doubt is Doubt.SYNTAX or not is_language(Path(name).suffix[1:])):
        check_source(source)  # No model's language could change the answer.
    if input and regular_file(input) and not asked.format:
        refuse_code(name, beginning)
    try:
        lines = _open_lines(input, name, output, asked, options)
    except DragomanError:
        if not known_language(Path(name).suffix[1:]):  # Even .wav is some language's code.
            check_source(source)
        raise
    lines.check_source = check_source
    return lines


def check_input(input: Path) -> None:
    if input.is_dir():
        raise DragomanError(
            f"Cannot read {input}: Is a directory. Name the files in it, or translate all of it with "
            f"`dragoman sync {input} 'OUT/{{lang}}' --to L`."
        )
    check_readable(input)


def open_document(
    input: Path | bytes | None,
    name: str,
    format: Format,
    output: Path | None,
    asked: FileOptions,
    options: Options,
) -> "DocumentFile":
    """`input` may be the content itself."""
    # Plain text never needs the readers' core.
    from dragoman.workflows.translate_document import DocumentFile, refuse_raw

    refuse_raw(format, name, options)
    if asked.unwrap:
        raise DragomanError(f"--unwrap is for plain text, and {name} is {format}. Leave it out.")
    if asked.as_json:
        raise DragomanError(
            f"--json is for plain text, and {name} is {format}. Drop it, or add --format text."
        )
    if format.is_binary and not output and sys.stdout.isatty():
        raise DragomanError(f"A {format} file cannot be shown in a terminal. Add -o FILE.")
    data = input if isinstance(input, bytes) else read_whole(input)
    is_input = not isinstance(input, bytes) and is_same_file(input, output)
    present = b""
    if format.is_bilingual and output and regular_file(output) and not (is_input or asked.afresh):
        present = read_whole(output)
    draft = read_draft(
        data,
        name,
        format=format,
        encoding=asked.encoding,
        columns=asked.columns,
        redo_fuzzy=asked.redo_fuzzy,
        existing=(present, str(output)) if present.strip() else None,
        font=asked.font,
        text_format=format.text_format_for(output.name) if output and not is_input else None,
    )
    return DocumentFile(name, draft, format.takes_columns, asked.overwrite)


def _open_lines(
    input: Path | None, name: str, output: Path | None, asked: FileOptions, options: Options
) -> Lines:
    place = f"{name}, line"
    numbering = unwrap if asked.unwrap else EACH_LINE
    if asked.unwrap is None:
        numbering = partial(with_wrapping_hint, place=place)
    if not (input and regular_file(input)):
        piped = read_lines(input, asked.encoding)
        checked = piped if asked.encoding else refusing_garbled(piped, place)
        return Lines(checked, name, place, None, numbering, asked.as_json)
    found = survey(input, asked.encoding)
    layout = found.layout if output and not asked.as_json else None
    lines = Lines(
        found.lines, name, place, found.total, numbering, asked.as_json, layout, found.ends_last_line
    )
    is_line_for_line = asked.as_json or options.raw or not options.split or not may_be_wrapped(name)
    if asked.unwrap is None and not is_line_for_line:
        lines.margin = find_margin(found.lines)
    return lines


def read_whole(input: Path | None) -> bytes:
    """A document, from a file or from standard input."""
    status = regular_file(input) if input else None
    chunks, size = [], 0
    for chunk in read_chunks(input):
        chunks.append(chunk)
        size += len(chunk)
        if max(size, status.st_size if status else 0) > LARGEST_DOCUMENT:
            name = input or "standard input"
            raise DragomanError(f"{name} is larger than {LARGEST_DOCUMENT >> 30} GiB. Divide it.")
    return b"".join(chunks)
