"""Targets whose source is gone: which of them have only been renamed, and what is kept of the others."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from dragoman.documents.document import Catalogue
from dragoman.documents.formats import parse
from dragoman.workflows.inputs import read_whole
from dragoman.workflows.sync import merge_catalogue, merge_document
from dragoman.workflows.sync.matching import Unmatched, match_target, source_record
from dragoman.workflows.sync.merge import peoples
from dragoman.workflows.sync.plans import Remove, backup_of
from dragoman.workflows.sync.records import SOURCE, PassageRecord, TargetRecord, digest
from dragoman.workflows.sync.targets import Reading, Target, name_of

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
    """Finds the record that a target had under another name, by the source texts that the two share."""

    def __init__(self, unclaimed: Mapping[str, TargetRecord]) -> None:
        self._unclaimed = dict(unclaimed)
        self._holders: dict[str, list[str]] = {}
        self._by_source: dict[str, list[str]] = {}
        for name, record in unclaimed.items():
            self._by_source.setdefault(record.source, []).append(name)
            if is_gone(Path(record.source)):
                for text in _texts(record):
                    self._holders.setdefault(text, []).append(name)

    def take(self, target: Target, reading: Reading, source_hash: str, language: str | None) -> str | None:
        """The file must be there under one of the two names. `language` is the source's."""
        exists = os.path.lexists(target.path)
        moved = (name for name in self._by_source.get(name_of(target.source), ()) if exists)
        name = next((each for each in moved if each in self._unclaimed), None)
        if name is None and self._holders:
            own = {source_hash, *_source_texts(target, reading, language)}
            holders = (self._holders.get(text, ()) for text in own)
            shared = Counter(each for names in holders if len(names) <= _MOST_SHARING for each in names)
            format = reading.format.name if reading.format else ""
            for each, count in shared.most_common():
                record = self._unclaimed.get(each)
                if not record or record.format not in (format, "") or not (exists or Path(each).is_file()):
                    continue
                if 2 * count >= len(_texts(record)):
                    name = each
                    break
        if name:
            del self._unclaimed[name]
        return name


def _texts(record: TargetRecord) -> set[str]:
    return {each.source for each in record.current if each.origin != SOURCE} or {record.source_hash}


def _source_texts(target: Target, reading: Reading, language: str | None) -> Iterable[str]:
    if not reading.format:
        return ()
    files = target.files
    settings = {"format": reading.format, "encoding": files.encoding, "columns": files.columns}
    source = parse(
        read_whole(target.source), str(target.source), source=language, target=target.language, **settings
    )
    if isinstance(source, Catalogue):
        return (digest(entry.source) for entry in source.entries)
    return (source_record(each).source for each in source.paragraphs(target.language))


def removal(target: Target, record: TargetRecord) -> tuple[Remove, list[PassageRecord]]:
    """With all the texts that leave, of which some may be moving to another file."""
    seen, backup = target.digest() if record.source else None, None
    leaving = [each.leaving() for each in record.current if each.text is not None]
    if seen is not None:
        format = target.reading(target.path).format
        is_edited = record.holds_edits(seen)
        if format and (is_edited or record.current):
            leaving = _left_behind(target, record, Reading(format))
        if is_edited and (not format or format.is_archive):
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
