"""Targets whose source is gone: which of them have only been renamed, and what is kept of the others."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from dragoman.documents.document import Catalogue
from dragoman.documents.formats import Format
from dragoman.documents.paragraphs import END
from dragoman.workflows.inputs import read_whole
from dragoman.workflows.sync.merging import merge_catalogue, merge_document
from dragoman.workflows.sync.merging.matching import Unmatched, match_target, source_record
from dragoman.workflows.sync.merging.merge import peoples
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
        cut_as = format if reading.reads_back else None
        if seen is not None:
            yield from (
                each
                for each in self._by_source_file.get(name_of(target.source), ())
                if each in self._unclaimed
            )
        if seen and self._by_translation:
            texts = _translation_digests(target, cut_as) if cut_as else [seen]
            yield from self._sharing(texts, self._by_translation, _translations, format)
        if self._by_source:
            texts = [source_hash, *(_source_digests(target, cut_as, language) if cut_as else ())]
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


def _source_digests(target: Target, format: Format, language: str | None) -> list[str]:
    document = target.parse_source(format, read_whole(target.source), language)
    if isinstance(document, Catalogue):
        return [digest(each.source) for each in document.entries]
    return [source_record(each).source for each in document.paragraphs(target.language)]


def _translation_digests(target: Target, format: Format) -> list[str]:
    document = target.parse(format, read_whole(target.path))
    if isinstance(document, Catalogue):
        return [digest(each.existing or "") for each in document.entries]
    return [digest(each.raw) for each in document.paragraphs(target.language)]


def removal(target: Target, record: TargetRecord) -> tuple[Remove, list[PassageRecord]]:
    """With all the texts that leave, of which some may be moving to another file."""
    seen, backup = target.digest() if record.source else None, None
    leaving = [each.leaving() for each in record.current if each.text is not None]
    if seen is not None:
        reading, is_edited = target.reading(target.path), record.holds_edits(seen)
        format = reading.format
        if format and reading.reads_back and (is_edited or record.current):
            leaving = _left_behind(target, record, format)
        if is_edited and (not format or format.is_binary):
            backup = backup_of(target, seen)
    displaced = peoples(leaving)
    left = TargetRecord("", record.format, passages=record.followed_by([], displaced))
    return Remove(left if left.passages else None, seen, backup, displaced), leaving


def _left_behind(target: Target, record: TargetRecord, format: Format) -> list[PassageRecord]:
    document = target.parse(format, read_whole(target.path))
    if isinstance(document, Catalogue):
        return merge_catalogue.left_behind(format, document, record.current)
    paragraphs = document.paragraphs(target.language)
    try:
        if record.current:
            return list(merge_document.left_behind(match_target(record.current, paragraphs, ())))
    except Unmatched:
        pass
    return list(merge_document.left_unmatched(paragraphs, record.current))
