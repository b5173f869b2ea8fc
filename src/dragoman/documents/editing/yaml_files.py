"""Editing YAML catalogues."""

import re
from collections.abc import Iterator
from typing import Any, Self

import yaml

from dragoman.documents.catalogues import yaml_files
from dragoman.documents.document import Source
from dragoman.documents.editing.keyed import KeyedOutline
from dragoman.documents.editing.outline import Member
from dragoman.documents.yaml_scalars import Scalar
from dragoman.languages.codes import known_language

_DASH = re.compile(r"(?:\s++|#.*+|[&!]\S*+)*+-")
_NOT_IN_FLOW = re.compile(r"[,?\[\]{}]")


class YamlOutline(KeyedOutline):
    find_strings = yaml_files.read.find_strings
    comment = re.compile(r"(?<!\S)(#.*)")
    indents_values = True

    def members(self, file: Source) -> Member:
        self._events: dict[Member, Any] = {}
        self._keys: dict[Member, Member] = {}
        events = yaml.parse(self.text, yaml_files.LOADER)
        nodes = (event for event in events if isinstance(event, yaml.NodeEvent))
        documents = [self._member("", event.start_mark.index, event, events) for event in nodes]
        root = Member("", 0, len(self.text), "documents", content_end=len(self.text)).adopt(documents)
        top = [*documents[0].children.values()] if documents else []
        is_empty = len(top) == 1 and known_language(top[0].name) == known_language(file.target or "")
        if self.file.language or (
            is_empty and not self.values
        ):  # The one key at the top differs by language.
            top[0].name, documents[0].children = "", {"": top[0]}
        return root

    def _member(self, name: str, start: int, event: Any, events: Iterator[Any]) -> Member:
        member = Member(name, start, self._trimmed(start, event.end_mark.index))
        self._events[member] = event
        if isinstance(event, yaml.CollectionStartEvent):
            member.has_commas = bool(event.flow_style)
            member.kind = type(event).__name__
            member.adopt(self._children(member, event, events))
        return member

    def _children(self, parent: Member, opening: Any, events: Iterator[Any]) -> Iterator[Member]:
        done = opening.start_mark.index
        for index, event in enumerate(events):
            start = event.start_mark.index
            if isinstance(event, yaml.CollectionEndEvent):
                parent.end = event.end_mark.index if parent.has_commas else done
                return
            if isinstance(opening, yaml.MappingStartEvent):
                key = self._member("", start, event, events)  # A key may be a collection too.
                child = self._member(
                    getattr(event, "value", "?").removeprefix(":"), start, next(events), events
                )
                self._keys[child] = key
            else:
                dash = None if parent.has_commas else _DASH.match(self.text, done)
                child = self._member(str(index), dash.end() - 1 if dash else start, event, events)
            done = child.end
            yield child

    def fitted(self, other: Self, new: Member, beside: Member) -> str:
        """Between flow style and block style, a member is written on one line, as both can hold it."""
        if not (new.parent and beside.parent) or new.parent.has_commas == beside.parent.has_commas:
            return super().fitted(other, new, beside)
        has_dash = new not in other._keys and not beside.parent.has_commas
        return "- " * has_dash + other._in_flow(new)

    def _in_flow(self, member: Member) -> str:
        event = self._events[member]
        key = f"{self._in_flow(self._keys[member])}: " if member in self._keys else ""
        if member.kind:
            inner = ", ".join(map(self._in_flow, member.children.values()))
            value = f"{{{inner}}}" if isinstance(event, yaml.MappingStartEvent) else f"[{inner}]"
        else:
            raw = self.text[event.start_mark.index : event.end_mark.index]
            is_plain = isinstance(event, yaml.ScalarEvent) and not event.style
            if "\n" not in raw and not (is_plain and _NOT_IN_FLOW.search(raw)):
                return key + (raw or "null")
            value = Scalar("", "", '"', in_flow=True).serialise(event.value)
        return key + (f"&{event.anchor} " if event.anchor else "") + value

    def _trimmed(self, start: int, end: int) -> int:
        """A block scalar ends with its line ends."""
        return start + len(self.text[start:end].rstrip("\n "))
