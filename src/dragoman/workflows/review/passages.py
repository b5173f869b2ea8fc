"""A target's translations as a reviewer sees them, and the target with some of them corrected."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol, cast

from dragoman.documents.blocks import merge_text
from dragoman.documents.document import Catalogue
from dragoman.documents.editing.changes import Changes, Given, edit
from dragoman.documents.paragraphs import Paragraph, joined
from dragoman.documents.tokens import Passage
from dragoman.errors import DragomanError, warn
from dragoman.files.encodings import decode, saved_like
from dragoman.files.lines import laid_out
from dragoman.text.arguments import broken_forms
from dragoman.text.forms import Form
from dragoman.text.segment import Mark, Segment
from dragoman.workflows.review.rows import RowId, shown, source_digest, translation_digest
from dragoman.workflows.sync import doubts
from dragoman.workflows.sync.lock import Lock, project_folder
from dragoman.workflows.sync.merging.carry_over import carried
from dragoman.workflows.sync.merging.compare_catalogue import (
    CatalogueComparison,
    as_persons,
    place_of,
    record_of,
)
from dragoman.workflows.sync.merging.compare_document import DocumentComparison
from dragoman.workflows.sync.project import Files
from dragoman.workflows.sync.records import FUZZY, MODEL, PERSON, SOURCE, PassageRecord, digest
from dragoman.workflows.sync.state import TargetState
from dragoman.workflows.sync.targets import Target

_TAG = re.compile(r"(</?\d+/?>)")


class Translated(NamedTuple):
    """An entry or a paragraph that is up to date with its source."""

    name: str
    """Unique in its target."""
    place: str
    record: PassageRecord
    forms: Sequence[Form]
    """A row for each."""


class Corrected(NamedTuple):
    content: bytes
    records: list[tuple[PassageRecord | None, PassageRecord]]
    """Each of a person's, after the one in the lock file that it replaces."""


class Reviewed(Protocol):
    passages: dict[str, Translated]

    def corrected(self, texts: Mapping[str, Sequence[str]]) -> Corrected:
        """`texts` has all the forms of some passages, by name. It raises if one does not fit the file."""


def reviewed_targets(
    lock: Lock, languages: Sequence[str] | None = None
) -> Iterator[tuple[TargetState, Reviewed]]:
    """One at a time, each as it is now: another language may just have changed the same file."""
    for (language, name), record in sorted(lock.records.items()):
        if not (record.current and (languages is None or language in languages)):
            continue
        files = Files(
            record.source, name, (language,), record.format or None, record.encoding, record.columns
        )
        target = Target(files, language, Path(record.source), Path(name))
        try:
            reading = target.reading(target.source, record.source_language)
            found = target.source_hash(reading.format), target.digest(), record
            state = TargetState(target, reading, record.source_language, *found, contested=lock.contested)
            comparison = state.compare()
            if isinstance(comparison, CatalogueComparison):
                yield state, _Entries(comparison)
            elif comparison:
                yield state, _Paragraphs(comparison)
        except (DragomanError, OSError) as error:
            warn(f"{name} is left out: {error} Run `dragoman sync` first.")


def row_id(target: Target, file: str, passage: Translated, form: Form) -> RowId:
    """`file` is the target's name in the project."""
    name = digest(ascii([target.language, file, passage.name, form.name]))
    return RowId(name, source_digest(shown(form.source)), translation_digest(shown(form.existing)))


def name_in_project(target: Target) -> str:
    """The same from any of its folders."""
    return Path(os.path.relpath(target.path, project_folder())).as_posix()


class _Entries:
    def __init__(self, comparison: CatalogueComparison) -> None:
        self._inputs, self._catalogue, self.passages = comparison.inputs, comparison.catalogue, {}
        self._entries = {entry.key: entry for entry in self._catalogue.entries}
        for key, record in comparison.kept.items():
            entry = self._entries[key]
            if record.origin != SOURCE and entry.existing and record.target == digest(entry.existing):
                self.passages[key] = Translated(key, place_of(key), record, entry.all_forms)

    def corrected(self, texts: Mapping[str, Sequence[str]]) -> Corrected:
        given = {}
        for key, own in texts.items():
            entry, names = self._entries[key], [form.name for form in self.passages[key].forms]
            is_same = list(own) == [form.existing for form in self.passages[key].forms]
            text = dict(zip(names, own, strict=True)) if entry.forms else own[0]
            given[key] = Given(None if is_same else text, needs_review=False)
        content = edit(self._inputs.format, self._catalogue, Changes(given=given)).content
        written = {entry.key: entry for entry in cast(Catalogue, self._inputs.read(content)).entries}
        for key, entry in self._entries.items():
            now = written[key].existing if key in written else None
            is_sound = bool(now) if key in texts else now == entry.existing
            if not is_sound:
                raise DragomanError("it would damage the file")
        old = {each.key: each for each in self._inputs.record.current}
        records = (as_persons(record_of(written[key]), written[key]) for key in texts)
        return Corrected(content, [(old.get(record.key), record) for record in records])


@dataclass(frozen=True)
class _Kept:
    source: Paragraph
    position: int
    known: PassageRecord


class _Paragraphs:
    """A page's are shown with their markup, but with no quoting. An office file's have numbered tags."""

    def __init__(self, comparison: DocumentComparison) -> None:
        self._inputs, self._is_page, self._target = comparison.inputs, comparison.is_page, comparison.target
        self._targets = self._target.paragraphs(self._inputs.language) if self._target else []
        self.passages: dict[str, Translated] = {}
        self._kept: dict[str, _Kept] = {}
        seen: Counter[str] = Counter()
        for index, record in sorted(comparison.kept.items()):
            match, source = comparison.match_of[index], comparison.sources[index]
            name = f"{record.key} {seen[record.key]}"
            seen[record.key] += 1
            if match.paragraph and source.passages and match.record.source == record.source:
                self.passages[name] = Translated(
                    name, match.paragraph.place, record, self._forms(source, match.paragraph)
                )
                self._kept[name] = _Kept(source, match.position, match.record)

    def _forms(self, source: Paragraph, target: Paragraph) -> list[Form]:
        if self._is_page:
            return [Form("", _as_shown(source), _as_shown(target))]
        is_alike = len(source.passages) == len(target.passages)
        sources = (
            [_tagged(each) for each in source.passages] if is_alike else [source.text] * len(target.passages)
        )
        return [
            Form(f"part {at + 1}" * (len(sources) > 1), sources[at], _tagged(each))
            for at, each in enumerate(target.passages)
        ]

    def corrected(self, texts: Mapping[str, Sequence[str]]) -> Corrected:
        inputs, original = self._inputs, self._inputs.target or b""
        changed = {
            self._kept[name].position: own
            for name, own in texts.items()
            if list(own) != [form.existing for form in self.passages[name].forms]
        }
        content, written = original, self._targets
        if changed:
            content = self._page(changed) if self._is_page else self._rendered(changed)
            written = inputs.read(content).paragraphs(inputs.language)
        if len(written) != len(self._targets):
            raise DragomanError("it would add or remove a paragraph")
        if any(
            new.raw != old.raw
            for at, (new, old) in enumerate(zip(written, self._targets, strict=True))
            if at not in changed
        ):
            raise DragomanError("it would damage the file")
        records = []
        for name in texts:
            kept = self._kept[name]
            old, new = self._targets[kept.position], written[kept.position]
            has_markup = self._is_page and not old.value
            if has_markup and carried(kept.source, old)[1] and not carried(kept.source, new)[1]:
                raise DragomanError("its links, code or emphasis are not those of its source")
            records.append(
                (kept.known, kept.known._replace(target=digest(new.raw)).by_person(kept.source.raw, new.raw))
            )
        return Corrected(content, list(records))

    def _page(self, changed: Mapping[int, Sequence[str]]) -> bytes:
        original = self._inputs.target or b""
        raws = [each.raw for each in self._targets]
        for at, (own,) in changed.items():
            value = self._targets[at].value
            raws[at] = value.serialise(own) if value else own
        text = joined(each.gap + raw for each, raw in zip(self._targets, raws, strict=True))
        _, layout = laid_out(decode(original, self._inputs.name, warn=lambda _: None))
        return saved_like(layout.encode(text), original)

    def _rendered(self, changed: Mapping[int, Sequence[str]]) -> bytes:
        assert self._target
        pairs = (
            pair for at, own in changed.items() for pair in zip(self._targets[at].passages, own, strict=True)
        )
        words = {passage: _untagged(passage, text) for passage, text in pairs}
        return self._target.render(
            (words.get(each, each.segment) for each in self._target.passages), self._inputs.language
        )


def _as_shown(paragraph: Paragraph) -> str:
    return paragraph.value.text if paragraph.value else paragraph.raw


def _tags(passage: Passage) -> dict[Mark, str]:
    marks = [part for part in passage.segment if isinstance(part, Mark)]
    numbers = {key: number for number, key in enumerate(dict.fromkeys(mark.key for mark in marks), 1)}
    return {
        mark: {"open": "<{}>", "close": "</{}>"}.get(mark.kind, "<{}/>").format(numbers[mark.key])
        for mark in marks
    }


def _tagged(passage: Passage) -> str:
    tags = _tags(passage)
    return "".join(part if isinstance(part, str) else tags[part] for part in passage.segment)


def _untagged(passage: Passage, text: str) -> Segment:
    marks = {tag: mark for mark, tag in _tags(passage).items()}
    parts = [marks.get(part, part) for part in _TAG.split(text)]
    found = [part for part in parts if isinstance(part, Mark)]
    if Counter(found) != Counter(marks.values()) or not _are_nested(found):
        raise DragomanError(f"it must have each of the tags {' '.join(marks)} once, in pairs")
    return merge_text(parts)


def _are_nested(marks: Sequence[Mark]) -> bool:
    opened = []
    for mark in marks:
        if mark.kind == "open":
            opened.append(mark.key)
        elif mark.kind == "close" and (not opened or opened.pop() != mark.key):
            return False
    return True


def reasons(passage: Translated, has_earlier: bool) -> Iterator[tuple[int, str]]:
    """Why it needs a look, each with its weight. An approved translation has none."""
    record = passage.record
    if record.origin == PERSON and not record.accepted and (fault := broken_forms(passage.forms)):
        yield 16, f"This {fault}."
    if has_earlier and record.origin != PERSON:
        yield 32, "This has replaced a person's translation."
    for name in record.doubts:
        yield {doubts.BOTH_CHANGED: 64, doubts.BORROWED: 1, FUZZY: 2}.get(name, 4), doubts.reason(name)
    if record.origin != PERSON and doubts.BORROWED not in record.doubts:
        yield 0, "A model wrote this." if record.origin == MODEL else "This is from a translation memory."
