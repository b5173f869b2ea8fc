"""Targets whose source is gone: which of them have only been renamed, and what is kept of the others."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from dragoman.documents.document import Catalogue, Document
from dragoman.documents.formats import Format, parse
from dragoman.documents.paragraphs import END
from dragoman.workflows.inputs import read_whole
from dragoman.workflows.sync import merge_catalogue, merge_document
from dragoman.workflows.sync.matching import Unmatched, match_target, source_record
from dragoman.workflows.sync.merge import peoples
from dragoman.workflows.sync.plans import Remove, backup_of
from dragoman.workflows.sync.records import SOURCE, PassageRecord, TargetRecord, digest
from dragoman.workflows.sync.targets import Reading, Target, name_of

_END = digest(END)
_MOST_SHARING = 50
"""A text that more files have says nothing of which one was renamed."""


def orphans(records: Mapping[str, TargetRecord], targets: Sequence[Target]) -> Iterator[Target]:
    """The other targets of the same folder, whose source is gone. They may have been removed already."""
    files, language = targets[0].files, targets[0].language
    if not Path(files.source).is_dir():
        return
    inside, current = Path(files.source).absolute(), {each.name for each in targets}
    root = Path(name_of(files.root(language)))
    for name, record in records.items():
        source = Path(record.source)
        if name in current:
            continue
        if not record.source and Path(name).is_relative_to(root):
            yield Target(files, language, source, Path(name))
        elif record.source and is_gone(source):
            is_inside = not os.path.relpath(source.absolute(), inside).startswith("..")
            if is_inside and name_of(path := files.target_of(source, language)) == name:
                yield Target(files, language, source, path)


def is_gone(path: Path) -> bool:
    try:
        path.lstat()
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False


class Renames:
    """Finds the record that a target had under another name, by the texts that the two share."""

    def __init__(self, unclaimed: Mapping[str, TargetRecord]) -> None:
        self._unclaimed = dict(unclaimed)
        self._by_source_file: dict[str, list[str]] = {}
        self._by_source: dict[str, list[str]] = {}
        self._by_translation: dict[str, list[str]] = {}
        for name, record in unclaimed.items():
            self._by_source_file.setdefault(record.source, []).append(name)
            for text in _sources(record) if is_gone(Path(record.source)) else ():
                self._by_source.setdefault(text, []).append(name)
            for text in _translations(record) if is_gone(Path(name)) else ():
                self._by_translation.setdefault(text, []).append(name)

    def take(self, target: Target, reading: Reading, source_hash: str, language: str | None) -> str | None:
        """The file must be there under one of the two names. `language` is the source's."""
        name = next(self._likely(target, reading, source_hash, language), None)
        if name:
            del self._unclaimed[name]
        return name

    def _likely(
        self, target: Target, reading: Reading, source_hash: str, language: str | None
    ) -> Iterator[str]:
        seen, format = target.digest(), reading.format
        cut_as = None if format and format.is_laid_out else format  # Such a file is known only as a whole.
        if seen is not None:
            yield from (
                each
                for each in self._by_source_file.get(name_of(target.source), ())
                if each in self._unclaimed
            )
        if seen and self._by_translation:
            texts = (
                _digests(target.parse(cut_as, read_whole(target.path)), target.language, True)
                if cut_as
                else [seen]
            )
            yield from self._sharing(texts, self._by_translation, _translations, format)
        if self._by_source:
            texts = [
                source_hash,
                *(_digests(_read_source(target, cut_as, language), target.language, False) if cut_as else ()),
            ]
            found = self._sharing(texts, self._by_source, _sources, format)
            yield from (each for each in found if seen is not None or Path(each).is_file())

    def _sharing(
        self,
        texts: Iterable[str],
        holders: Mapping[str, list[str]],
        own: Callable[[TargetRecord], set[str]],
        format: Format | None,
    ) -> Iterator[str]:
        """The records of which most is among the `texts`, the best first."""
        lists = (holders.get(text, ()) for text in dict.fromkeys(texts))
        shared = Counter(each for names in lists if len(names) <= _MOST_SHARING for each in names)
        for name, count in shared.most_common():
            record = self._unclaimed.get(name)
            if (
                record
                and record.format in (format.notation if format else "", "")
                and 2 * count > len(own(record))
            ):
                yield name


def _worded(record: TargetRecord) -> Iterator[PassageRecord]:
    """Format 1 gave a page's end a record like any other."""
    return (each for each in record.current if each.origin != SOURCE and each.source != _END)


def _sources(record: TargetRecord) -> set[str]:
    return {each.source for each in _worded(record)} or {record.source_hash}


def _translations(record: TargetRecord) -> set[str]:
    return {each.target for each in _worded(record)} or {record.target_hash}


def _read_source(target: Target, format: Format, language: str | None) -> Document:
    content, files = read_whole(target.source), target.files
    settings = {"format": format, "encoding": files.encoding, "columns": files.columns, "unwraps": True}
    return parse(content, str(target.source), source=language, target=target.language, **settings)


def _digests(document: Document, language: str, is_translation: bool) -> list[str]:
    if isinstance(document, Catalogue):
        return [digest((each.existing or "") if is_translation else each.source) for each in document.entries]
    paragraphs = document.paragraphs(language)
    return [digest(each.raw) if is_translation else source_record(each).source for each in paragraphs]


def removal(target: Target, record: TargetRecord) -> tuple[Remove, list[PassageRecord]]:
    """With all the texts that leave, of which some may be moving to another file."""
    seen, backup = target.digest() if record.source else None, None
    leaving = [each.leaving() for each in record.current if each.text is not None]
    if seen is not None:
        format = target.reading(target.path).format
        is_edited = record.holds_edits(seen)
        if format and not format.is_laid_out and (is_edited or record.current):
            leaving = _left_behind(target, record, Reading(format))
        if is_edited and (not format or format.is_binary):
            backup = backup_of(target, seen)
    displaced = peoples(leaving)
    left = TargetRecord("", record.format, passages=record.followed_by([], displaced))
    return Remove(left if left.passages else None, seen, backup, displaced), leaving


def _left_behind(target: Target, record: TargetRecord, reading: Reading) -> list[PassageRecord]:
    assert reading.format
    document = target.parse(reading.format, read_whole(target.path))
    if isinstance(document, Catalogue):
        return merge_catalogue.left_behind(reading.format, document, record.current)
    paragraphs = document.paragraphs(target.language)
    try:
        if record.current:
            return list(merge_document.left_behind(match_target(record.current, paragraphs, ())))
    except Unmatched:
        pass
    return list(merge_document.left_unmatched(paragraphs, record.current))
