"""A report for a reviewer: each passage beside its translation, the most doubtful first."""

import dataclasses
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import resources
from pathlib import Path
from typing import Literal

from dragoman.errors import DragomanError, WarningKind, warn
from dragoman.files.atomic import Place, check_writable, writing
from dragoman.pipeline.results import NearMatch, Sentence, TranslatedSegment, Translation
from dragoman.workflows.outputs import beginning_of

JSON_VERSION = 1

Origin = Literal["model", "memory", "person", "fuzzy"]


@dataclass(frozen=True)
class ReportRow:
    """One passage, as plain text."""

    file: str
    place: str
    source: str
    translation: str
    origin: Origin
    language: str | None = None
    confidence: float | None = None
    """From 0 to 1, if the model wrote it in this run."""
    warnings: tuple[str, ...] = ()
    near_matches: tuple[NearMatch, ...] = ()
    earlier: str | None = None
    """A person's translation that had to give way, because its source changed or was removed."""
    steered_by: tuple[NearMatch, ...] = ()


@dataclass
class Report:
    """The passages of one run, and the `warnings` that concern a whole file."""

    rows: list[ReportRow] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def warn(self, message: str, kind: WarningKind = "input") -> None:
        """Of a whole file, now and in the report."""
        warn(message, kind)
        self.warnings.append(message)

    def add_text(self, file: str, place: str, result: Translation, language: str | None) -> None:
        """A row for each sentence."""
        for each in result.sentences:
            self.rows.append(report_row(file, place, each.source, each.translation, language, [each]))

    def to_json(self) -> str:
        """An object with `version`, `warnings` and `passages`, which have `ReportRow`'s fields."""
        passages = [dataclasses.asdict(row) for row in sorted(self.rows, key=_doubt, reverse=True)]
        whole = {"version": JSON_VERSION, "warnings": self.warnings, "passages": passages}
        # The name of a file may hold lone surrogates, which then get JSON's own escapes.
        return json.dumps(whole, ensure_ascii=False).encode(errors="backslashreplace").decode() + "\n"

    def to_html(self) -> str:
        """A whole page that needs no other file and no network."""
        style, script, page = (_asset(f"report.{kind}") for kind in ("css", "js", "html"))
        data = self.to_json().replace("<", "\\u003c")  # So no text can end the script element.
        return page.format(style=style, script=script, data=data)


@contextmanager
def reporting(path: Path | None, others: Iterable[Place | None]) -> Iterator[Report | None]:
    """A report that is written to `path` once the block has succeeded.

    It quotes the `others`, so it is no more readable than they are, and it replaces none of them.
    """
    if path is None:
        yield None
        return
    if path.suffix.lower() not in (".html", ".htm", ".json"):
        raise DragomanError(f"A report is a page or JSON. End the name {path} with .html or .json.")
    check_writable(path)  # Now, and not after the work.
    sources = [other for other in others if other is not None]
    if any(isinstance(each, Path) and os.path.realpath(each) == os.path.realpath(path) for each in sources):
        raise DragomanError(f"{path} is the input or the output. Give the report another name.")
    present = beginning_of(path) if path.suffix.lower() == ".json" else b""
    if present.strip() and not re.match(rb'\s*{\s*"version":\s*\d+,\s*"warnings":', present):
        raise DragomanError(f"{path} exists, and is not a report. Give the report another name.")
    report = Report()
    yield report
    with writing(path, sources) as write:
        write((report.to_json() if path.suffix.lower() == ".json" else report.to_html()).encode())


def report_row(
    file: str,
    place: str,
    source: str,
    translation: str,
    language: str | None,
    results: Sequence[Sentence | TranslatedSegment],
    origin: Origin | None = None,
) -> ReportRow:
    """`results` are what this run made of the passage, or of its parts. One that was kept has none."""
    return ReportRow(
        file,
        place,
        source,
        translation,
        origin or results[0].origin,
        language,
        min((each.confidence for each in results if each.origin == "model"), default=None),
        tuple(dict.fromkeys(notice.message for each in results for notice in each.warnings)),
        tuple(match for each in results for match in each.near_matches),
        steered_by=tuple(dict.fromkeys(pair for each in results for pair in each.steered_by)),
    )


def _doubt(row: ReportRow) -> tuple[bool, int, bool, bool, float]:
    unsure = 0.0 if row.confidence is None else 1 - row.confidence
    return row.earlier is not None, len(row.warnings), bool(row.near_matches), row.origin == "model", unsure


def _asset(name: str) -> str:
    return (resources.files("dragoman.workflows") / "assets" / name).read_text(encoding="utf-8")
