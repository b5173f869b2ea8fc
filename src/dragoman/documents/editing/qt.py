"""Editing Qt Linguist's files. A retired message is a member like any other, so it comes back in place."""

from collections.abc import Iterable, Sequence
from typing import Self

from dragoman.documents.catalogues import qt
from dragoman.documents.document import Source
from dragoman.documents.editing.changes import Given
from dragoman.documents.editing.outline import Edit, Member, Outline
from dragoman.documents.editing.xml_members import XmlMembers
from dragoman.documents.xml_tree import Node, with_attributes


class QtOutline(Outline):
    is_bilingual = True

    def __init__(self, file: Source) -> None:
        self._file = qt.QtFile(file)
        self._xml, self._messages = self._file.xml, self._file.messages
        self.text, self.encode = self._xml.raw(0), self._xml.encode
        keys = {message.node: key for key, message in self._messages.items()}

        def name(node: Node) -> str:
            return keys.get(node) or f"{node.name} {qt.name_of(node)}"

        members = XmlMembers(self._xml, name, lambda node: node.name not in ("TS", "context", "message"))
        self.root, self._members = members.root, members.of
        self.entries = {key: members.of[message.node] for key, message in self._messages.items()}
        self._keys = {member: key for key, member in self.entries.items()}

    def _with_translation(self, key: str, element: str) -> Edit:
        message = self._messages[key]
        if message.translation:
            return self._members[message.translation].start, self._members[message.translation].end, element
        end = self._members[message.node.elements()[-1]].end
        return end, end, message.space_before(message.source) + element

    def comments(self) -> list[str]:
        return [node.text() for node in self._members if node.name == "translatorcomment"]

    def obsolete(self) -> set[str]:
        return {key for key, message in self._messages.items() if message.state != message.live_state}

    def notes(self, key: str) -> list[str]:
        return [self._xml.whole(note) for note in self._messages[key].node.elements("translatorcomment")]

    def given(self, key: str, given: Given, notes: Sequence[str]) -> Iterable[Edit]:
        """A message can have only one comment."""
        message, state = self._messages[key], qt.UNFINISHED * given.needs_review
        if given.text is None:
            element = message.in_state(state)
        else:
            forms = [given.text] if isinstance(given.text, str) else list(given.text.values())
            element = message.element(forms, state)
        if notes and not self.notes(key):
            element = notes[0] + message.space_before(message.source) + element
        return [self._with_translation(key, element)]

    def rewritten(self, key: str, other: Self) -> Iterable[Edit]:
        """A message that is known by its id may have another source now."""
        own, new = self._messages[key], other._messages[key]
        if own.is_plural != new.is_plural:
            start, tag = self.entries[key].start, self._xml.start_tag(own.node)
            yield start, start + len(tag), with_attributes(tag, {"numerus": "yes" if new.is_plural else "no"})
        if qt.text_of(own.source) != qt.text_of(new.source):
            yield self._members[own.source].start, self._members[own.source].end, other._xml.whole(new.source)
        yield self._with_translation(key, new.in_state(new.state))

    def declared(self, other: Self) -> Iterable[Edit]:
        if other._file.language and not self._file.language and self.root.children:
            start, tag = self.root.start, self._xml.start_tag(self._xml.root)
            yield start, start + len(tag), with_attributes(tag, {"language": other._file.language})

    def retirement(self, member: Member) -> Edit | None:
        key = self._keys[member]
        message = self._messages[key]
        if not message.translation:
            return None
        return self._with_translation(key, message.in_state(qt.RETIRED.get(message.live_state, "obsolete")))
