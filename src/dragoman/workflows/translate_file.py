"""`translate_file` and `translate_files`."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Unpack

from dragoman.files.atomic import Output
from dragoman.paths import PathLike, one_or_many
from dragoman.pipeline.detection.detecting_session import session_for
from dragoman.pipeline.session import Keywords
from dragoman.progress import Progress, progress_as_asked
from dragoman.translator import Translator, routes_of, settings_of
from dragoman.workflows.file_job import FileJob, FilesResult
from dragoman.workflows.in_place import translating_once
from dragoman.workflows.inputs import FileOptions, open_input
from dragoman.workflows.outputs import look_up_files, refuse_replacing_look_ups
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
    asked = _file_options(format, encoding, columns, unwrap, redo_fuzzy, in_place, overwrite, font)
    destination = Output.of(Path(output), Path(input))
    settings = settings_of(translator, keywords).updated({"near_matches": bool(report)})
    refuse_replacing_look_ups(Path(output), settings)
    text = open_input(Path(input), Path(output), asked, settings.options, translator.source)
    others = [Path(input), Path(output), *look_up_files(settings)]
    with reporting(Path(report) if report else None, others) as reported:
        session = session_for(routes_of(translator), settings, text.sample, has_rows=text.has_rows)
        with (
            translating_once(Path(input), Path(output), format, asked.columns, session),
            progress_as_asked(progress, "passage") as show,
        ):
            text.start(session, reported)(destination, show)


def translate_files(
    translator: Translator,
    inputs: PathLike | Iterable[PathLike],
    out: PathLike | None = None,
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
) -> FilesResult:
    """Translate each file into one of its own name in the folder `out`, or with `in_place` into itself.

    An earlier output is kept while its input is the same, and made again once that has changed. Without
    `overwrite`, a file fails if that would lose a person's edits or the result of other settings. A file that
    fails is logged as an error and listed in the result's `failed`, and the others are done all the same.
    `progress` counts the inputs' bytes. The other settings are those of `translate_file`.
    """
    asked = _file_options(format, encoding, columns, unwrap, redo_fuzzy, in_place, overwrite, font)
    paths = list(map(Path, one_or_many(inputs)))
    settings = settings_of(translator, keywords).updated({"near_matches": bool(report)})
    job = FileJob(paths, Path(out) if out else None, asked, settings)
    with progress_as_asked(progress, "B") as show:
        return job.run(routes_of(translator), Path(report) if report else None, show)


def _file_options(
    format: str | None,
    encoding: str | None,
    columns: Sequence[str],
    unwrap: bool | None,
    redo_fuzzy: bool,
    in_place: bool,
    overwrite: bool,
    font: PathLike | None,
) -> FileOptions:
    return FileOptions(
        format,
        encoding,
        one_or_many(columns or ()),
        unwrap,
        redo_fuzzy,
        in_place,
        overwrite=overwrite,
        font=Path(font) if font else None,
    )
