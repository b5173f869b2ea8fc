"""`translate_file`: one file in, its translation out."""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from dragoman.files.atomic import Output
from dragoman.paths import PathLike, one_or_many
from dragoman.pipeline.session import Keywords
from dragoman.progress import Progress, progress_as_asked
from dragoman.translator import Translator, row_session_of, session_of, settings_of
from dragoman.workflows.in_place import translating_once
from dragoman.workflows.inputs import FileOptions, open_input
from dragoman.workflows.report import reporting


def translate_file(
    translator: Translator,
    input: PathLike,
    output: PathLike,
    *,
    format: str | None = None,
    encoding: str | None = None,
    in_place: bool = False,
    overwrite: bool = False,
    progress: Progress | bool | None = None,
    report: PathLike | None = None,
    columns: Sequence[str] = (),
    unwrap: bool | None = None,
    redo_fuzzy: bool = False,
    font: PathLike | None = None,
    **keywords: Unpack[Keywords],
) -> None:
    """Translate the text of the file `input`, and write it as `output` in the same format.

    - `format` names one of the formats, such as "text" or "html". By default the input's suffix tells it.
      With none, or the source language's code, it is plain text, and with an unknown one it is refused.
    - `encoding` is the input's, where it cannot be told. The output is UTF-8.
    - `output` may be the input itself only with `in_place=True`. It is written whole or not at all, and
      after an interruption the same call goes on where it stopped.
    - `overwrite` allows replacing a catalogue that exists, with any corrections that people made in it.
    - `progress(done, total)` is called after each line or passage. `total` is None where it is not known.
      `progress=True` shows a bar.
    - `report` names an .html or .json file for a reviewer.
    - `columns` are those of a table or workbook to translate.
    - Plain text that is wrapped at a margin is translated by paragraphs, and keeps its number of lines.
      `unwrap=False` translates each line by itself, and `unwrap=True` writes each paragraph as one line.
    - `redo_fuzzy` translates a catalogue's fuzzy entries again.
    - `font` is a font file to set a PDF's translation in. A .md or .txt `output` gets its text.

    The other settings are those of `Translator.translate`. A passage that deserves a look gives a
    `DragomanWarning` that says where it is.
    """
    asked = FileOptions(
        format,
        encoding,
        one_or_many(columns or ()),
        unwrap,
        redo_fuzzy,
        in_place,
        overwrite=overwrite,
        font=Path(font) if font else None,
    )
    destination = Output.of(Path(output), Path(input))
    settings = settings_of(translator, keywords)
    text = open_input(Path(input), Path(output), asked, settings.options, translator.source)
    memories = [Path(each) for each in settings.memory_files if isinstance(each, str | Path)]
    others = [Path(input), Path(output), *memories]
    with reporting(Path(report) if report else None, others) as rows:
        opened = row_session_of if text.has_rows else session_of
        session = opened(translator, keywords, text.sample, near_matches=bool(report))
        with (
            translating_once(Path(input), Path(output), format, asked.columns, session),
            progress_as_asked(progress, "passage") as show,
        ):
            text.translate(session, destination, rows, show)
