"""One call of a `Translator`: its rows go through a session, and come back as what the caller asked for."""

import itertools
from collections.abc import Callable, Generator, Iterable
from contextlib import aclosing, closing
from functools import partial
from typing import Any

from dragoman.decoding.scheduling.scheduler import Job
from dragoman.errors import DragomanError, NoticeKind, warn
from dragoman.pipeline.detection.detecting_session import DetectingSession, RowSession
from dragoman.pipeline.detection.row_languages import ROWS_JUDGED
from dragoman.pipeline.detection.wrong_language import sample_of, with_language_checked, wrong_language
from dragoman.pipeline.open_routes import NoModelError, OpenRoutes
from dragoman.pipeline.pipeline import Pipeline
from dragoman.pipeline.results import Notice, Translation, copied_text, warnings_at
from dragoman.pipeline.rows import Rows, is_missing, no_string
from dragoman.pipeline.session import Settings, is_detected
from dragoman.progress import Progress, progress_as_asked

_Warn = Callable[[str, NoticeKind, int], object]


class Call:
    """Each row's outcome is its translation's text, or with `details` the whole `Translation`."""

    def __init__(
        self,
        rows: Rows,
        routes: OpenRoutes,
        settings: Settings,
        progress: Progress | bool | None,
        details: bool = False,
    ) -> None:
        self.rows, self._texts, self._progress, self._details = rows, rows.texts, progress, details
        self._job = Pipeline.text if rows.is_stream else Pipeline.wrapped_text
        self._check_text: Callable[[str], Iterable[str]] | None = None
        self._done = 0
        self._held: list[tuple[str, NoticeKind, int]] = []
        self._warn: _Warn = warn
        self._session: RowSession
        if is_detected(settings.source):
            self._session = DetectingSession(routes, settings)
            if not rows.is_stream:
                self._session.expect(list(itertools.islice(filter(None, rows.texts), ROWS_JUDGED)))
                # Only the last text shows whether those without a model are copied or refused.
                held = self._held
                self._warn = lambda *warning: held.append(warning)
        else:
            self._session = routes.session(settings)
            if self._session.is_source_assumed and not settings.options.raw:
                self._check_language()

    def _check_language(self) -> None:
        check = partial(wrong_language, name="The text", session=self._session, option="source='{}'")
        if self.rows.keeps_failed:  # A refusal must then be of one text, and not of all.
            self._check_text = check
        elif self.rows.is_stream:
            self._texts = with_language_checked(self._texts, check, warn, streaming=True)
        else:
            for message in check(sample_of(filter(None, self._texts))):
                warn(message, "language")

    def _text_job(self, pipeline: Pipeline, text: str) -> Job[Translation]:
        """A failure is a result, so that the texts after it can go on."""
        try:
            if self._check_text:
                list(self._check_text(text))
            return (yield from self._job(pipeline, text))
        except DragomanError as error:
            return copied_text(text, (Notice("failed", str(error)),), None)

    def outcomes(self) -> Generator[Any, None, None]:
        results = self._session.texts(self._texts, streaming=self.rows.is_stream, job=self._text_job)
        with progress_as_asked(self._progress, "text", self.rows.total) as progress, closing(results):
            try:
                for result in results:
                    yield self._outcome(result, progress)
            except NoModelError as error:
                self._refuse(error)
        self._give_held_warnings()

    async def awaited_outcomes(self) -> list[Any]:
        results, outcomes = self._session.atexts(list(self._texts), self._text_job), []
        with progress_as_asked(self._progress, "text", self.rows.total) as progress:
            try:
                async with aclosing(results):
                    async for result in results:
                        outcomes.append(self._outcome(result, progress))
            except NoModelError as error:
                self._refuse(error)
        self._give_held_warnings()
        return outcomes

    def _outcome(self, result: Translation, progress: Progress | None) -> Any:
        rows, index = self.rows, self._done
        outcome: object = result if self._details else result.translation
        if index in rows.others:
            outcome = rows.others.pop(index)
            if not is_missing(outcome):
                self._warn(f"text {index + 1}: {no_string(outcome)}", "failed", index)
        elif warnings := result.warnings:
            has_failed = warnings[0].kind == "failed"
            if has_failed and not rows.keeps_failed:
                raise rows.error_at(index, warnings[0].message)
            if has_failed or not self._details:
                warn_of_text(index, result, self._warn)
        self._done += 1
        if progress:
            progress(self._done, rows.total)
        return outcome

    def _refuse(self, error: NoModelError) -> None:
        if not self.rows.keeps_failed:
            raise self.rows.error_at(error.index or 0, str(error)) from None

    def _give_held_warnings(self) -> None:
        for warning in self._held:
            warn(*warning)


def warn_of_text(index: int, result: Translation, warn: _Warn = warn) -> None:
    line, counted = 1, 0
    for sentence in result.sentences:
        if sentence.warnings:
            line += result.source.count("\n", counted, sentence.source_start)
            counted = sentence.source_start
            place = f", line {line}" if "\n" in result.source else ""
            for message, kind in warnings_at(f"text {index + 1}{place}", sentence.warnings):
                warn(message, kind, index)
