"""What can be asked of a catalogue's editor, and the way to each format's."""

import importlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

from dragoman.documents.document import Catalogue, Source
from dragoman.documents.formats import Format
from dragoman.documents.tokens import Translations
from dragoman.files.encodings import saved_like

Text = str | Mapping[str, str]
"""A translation as it reads. An entry that has several forms has one for each, by the form's name."""


class Given(NamedTuple):
    """A translation to be written as it is."""

    text: Text | None
    """None leaves the one that is there, and changes only its state."""
    needs_review: bool
    """For a format that can say so."""
    renamed_from: str | None = None
    """The key of the entry that had this text, whose comments it takes."""
    approval: str = ""
    """As in `Entry`."""


class Comment(NamedTuple):
    text: str
    key: str = ""
    """Of the entry that it is about, if that is known."""
    position: str = ""
    """`beside` the entry or `above` it. `above 1` is above what holds the entry, and so on."""


@dataclass(frozen=True)
class Changes:
    """Entries are named by their keys."""

    translations: Translations = field(default_factory=dict)
    translated: Collection[str] = ()
    """Those that are written from `translations`, or copied from the source if they have no passages."""
    given: Mapping[str, Given] = field(default_factory=dict)
    outdated: Collection[str] = ()
    """Those that keep their translation. Where the target quotes their source, it gets the new one."""
    removed: Collection[str] = ()
    retired: Collection[str] = ()
    """Those of `removed` that stay as obsolete entries, in a format that has such."""
    omitted: Collection[str] = ()
    """Forms that a plural is to do without, even if it is written anew."""
    restored: Sequence[Comment] = ()
    """Those that left with a translation that now comes back."""

    @property
    def written(self) -> set[str]:
        return {*self.translated, *(key for key, given in self.given.items() if given.text is not None)}


class Edited(NamedTuple):
    content: bytes
    lost_comments: Sequence[Comment] = ()
    """Those that stood in what was removed."""


class Editor(Protocol):
    """One version of a target."""

    def __init__(self, file: Source) -> None: ...

    def comments(self) -> list[str]:
        """All that a translator may have written."""

    def obsolete(self) -> Collection[str]:
        """The keys of the entries that it keeps only for reference."""

    @classmethod
    def edit(cls, catalogue: Catalogue, changes: Changes) -> Edited:
        """The catalogue's existing target with these changes, or a new one if it has none."""


def edit(format: Format, catalogue: Catalogue, changes: Changes) -> Edited:
    edited, existing = _editor(format).edit(catalogue, changes), catalogue.file.existing
    if existing is None or not format.keeps_encoding:
        return edited
    return edited._replace(content=saved_like(edited.content, existing.data))


def comments(format: Format, target: Catalogue) -> list[str]:
    return _editor(format)(version(target, target.file.data)).comments()


def obsolete(format: Format, catalogue: Catalogue) -> Collection[str]:
    """Of its existing target. Only a format that quotes its sources has such entries."""
    existing = catalogue.file.existing
    if not (existing and format.is_bilingual):
        return ()
    return _editor(format)(version(catalogue, existing.data)).obsolete()


def version(catalogue: Catalogue, content: bytes) -> Source:
    """Some content of the catalogue's target, to be read by itself."""
    file = catalogue.file
    name = (file.existing or file).name
    return replace(file, data=content, name=name, encoding=None, existing=None, warnings=[])


def rebuilt(catalogue: Catalogue, changes: Changes, kept: Collection[str]) -> bytes:
    """The target as it would be made from the source. A passage with no translation keeps its text."""
    passages = (passage for entry in catalogue.entries if entry.key not in kept for passage in entry.passages)
    translations = {each: changes.translations.get(each, each.segment) for each in passages}
    return catalogue.write(translations, kept, catalogue.file.target)


def _editor(format: Format) -> type[Editor]:
    assert format.editor
    module, _, name = format.editor.rpartition(".")
    return getattr(importlib.import_module(f"dragoman.documents.editing.{module}"), name)
