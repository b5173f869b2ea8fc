"""Several files' way through their sessions. Small ones share the engine's batches."""

import dataclasses
import os
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from dragoman.documents.formats import identify
from dragoman.errors import DragomanError, counting_warnings
from dragoman.files.atomic import Output, is_stream, regular_file
from dragoman.pipeline.detection.detecting_session import RowSession, session_for
from dragoman.pipeline.lookup.recent import ReadOnce
from dragoman.pipeline.open_routes import OpenRoutes
from dragoman.pipeline.session import Session, Settings, is_detected
from dragoman.progress import Progress
from dragoman.workflows.in_place import translating_once
from dragoman.workflows.inputs import FileOptions, Input, check_input, open_input
from dragoman.workflows.lookahead import Lookahead, bundles
from dragoman.workflows.output_folder import Failures, outputs_in
from dragoman.workflows.output_records import OutputRecord, RecordedOutput
from dragoman.workflows.outputs import look_up_files, refuse_replacing_look_ups
from dragoman.workflows.report import Report, reporting

SettingsFor = Callable[[Settings, Input], Settings]


@dataclass(frozen=True)
class FilesResult:
    """What became of each input of `translate_files`."""

    written: dict[Path, Path] = field(default_factory=dict)
    """With its output."""
    kept: dict[Path, Path] = field(default_factory=dict)
    """With the output that an earlier run made from it as it is now."""
    failed: dict[Path, str] = field(default_factory=dict)
    """With the reason."""


class FileJob:
    """Making one refuses whatever would go wrong for all the files, and needs no model."""

    def __init__(
        self, inputs: Sequence[Path], out: Path | None, asked: FileOptions, settings: Settings
    ) -> None:
        if asked.in_place == bool(out):
            raise DragomanError(
                "Either name a folder for the translations (--out), or ask to replace the files (--in-place)."
            )
        if len(inputs) == 1:
            check_input(inputs[0])
        self._asked, self._failures = asked, Failures()
        self._settings = dataclasses.replace(settings, recent=ReadOnce(settings.recent))
        self.warnings_in_json = 0
        self._result = FilesResult(failed=self._failures.reasons)
        self._formats = {input: identify(input.name, chosen=asked.format).format for input in inputs}
        self._has_table = any(each.takes_columns or each.has_sheets for each in self._formats.values())
        self._has_text = any(each.is_plain_text for each in self._formats.values())
        if out:
            self._outputs = outputs_in(out, inputs, self._output_name, look_up_files(settings))
        else:  # By two names, a file would be translated twice.
            self._outputs = {input: input for input in {os.path.realpath(i): i for i in inputs}.values()}

    def _output_name(self, input: Path) -> str:
        return f"{input.name}.jsonl" if self._asked.as_json else self._formats[input].translated_name(input)

    def run(
        self,
        routes: OpenRoutes,
        report_path: Path | None,
        progress: Progress | None,
        settings_for: SettingsFor | None = None,
    ) -> FilesResult:
        """`progress` counts the inputs' bytes. `settings_for` is for files that choose their languages."""
        settings = self._settings
        if not (settings_for or is_detected(settings.source)):
            routes.session(settings)  # A fault in the model, the glossary or the memory is no one file's.

        def session_of(text: Input) -> RowSession:
            own = settings_for(settings, text) if settings_for else settings
            return session_for(routes, own, text.sample, has_rows=text.has_rows)

        sizes = {input: status.st_size for input in self._outputs if (status := regular_file(input))}
        meter = _Meter(progress, sum(sizes.values()))
        others = [*self._outputs, *self._outputs.values(), *look_up_files(self._settings)]
        with reporting(report_path, others) as report:
            for inputs in bundles(self._outputs, sizes.get):
                with closing(_Bundle(len(inputs))) as bundle:
                    started = {input: self._start(input, session_of, bundle, report) for input in inputs}
                    for input, finish in started.items():
                        if finish:
                            with self._failures.of(input):
                                finish(meter.within(sizes.get(input, 0)))
                        meter.advance(sizes.get(input, 0))
        return self._result

    def _start(
        self, input: Path, session_of: Callable[[Input], RowSession], bundle: "_Bundle", report: Report | None
    ) -> Callable[[Progress | None], None] | None:
        """Reads a file, and gives the rest of the work on it, if there is any."""
        output, asked = self._outputs[input], self._asked_of(input)
        destination = Output.of(output, input)
        with self._failures.of(input):
            check_input(input)
            refuse_replacing_look_ups(output, self._settings)
            record, opened = None, asked
            if not (asked.in_place or is_stream(output)):
                record = OutputRecord(input, output, merges=self._formats[input].is_bilingual)
                # Whether the output may be replaced is for the record to say.
                opened = dataclasses.replace(asked, overwrite=True, afresh=not record.may_be_edited)
            text = open_input(input, output, opened, self._settings.options, self._settings.source)
            session = session_of(text)
            if record:
                settings = _identity(session, asked)
                if not (asked.overwrite or record.is_due(settings, again=bool(report))):
                    self._result.kept[input] = output
                    return None
                # A small new file is made again in less time than the disk takes to confirm it.
                durable = bundle.size == 1 or bool(regular_file(output))
                destination = RecordedOutput(
                    output,
                    destination.sources,
                    destination.snapshots,
                    partial(record.write, settings),
                    durable,
                )
            ahead = bundle.lookahead_for(session)
            session = ahead.session if ahead else session
            with counting_warnings() as early:
                write = text.start(session, report, ahead)

            def finish(progress: Progress | None) -> None:
                with (
                    translating_once(input, output, asked.format, asked.columns, session),
                    counting_warnings() as late,
                ):
                    write(destination, progress)
                if record:
                    record.add_warnings(early.total() + late.total() + text.warnings_in_json)
                self._result.written[input] = output
                self.warnings_in_json += text.warnings_in_json

            return finish
        return None

    def _asked_of(self, input: Path) -> FileOptions:
        """An option for one kind of file is no fault in the others, as long as there is such a file."""
        asked, format = self._asked, self._formats[input]
        if self._has_table and not (format.takes_columns or format.has_sheets):
            asked = dataclasses.replace(asked, columns=())
        if self._has_text and asked.unwrap and not format.is_plain_text:
            asked = dataclasses.replace(asked, unwrap=None)
        return asked


def _identity(session: RowSession, asked: FileOptions) -> list[object]:
    """All that decides an output, beside its input."""
    font = asked.font and asked.font.name
    return [
        session.identity,
        asked.format,
        list(asked.columns),
        asked.unwrap,
        asked.redo_fuzzy,
        asked.encoding,
        font,
    ]


@dataclass
class _Bundle:
    """Files that are translated together. Those with equal sessions share a stream."""

    size: int
    streams: list[Lookahead] = field(default_factory=list)

    def lookahead_for(self, session: RowSession) -> Lookahead | None:
        """A session that detects each row's language was made for one file, and judges it as a whole."""
        if self.size == 1 or not isinstance(session, Session):
            return None
        for ahead in self.streams:
            if ahead.session == session:
                return ahead
        self.streams.append(Lookahead(session))
        return self.streams[-1]

    def close(self) -> None:
        for ahead in self.streams:
            ahead.close()


@dataclass
class _Meter:
    """Turns each file's own progress into that of the job."""

    show: Progress | None
    total: int
    done: int = 0

    def within(self, size: int) -> Progress | None:
        show = self.show
        return show and (lambda done, total: show(self.done + size * done // (total or done), self.total))

    def advance(self, size: int) -> None:
        self.done += size
        if self.show:
            self.show(self.done, self.total)
