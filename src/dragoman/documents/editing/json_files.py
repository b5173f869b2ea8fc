"""Editing JSON catalogues."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Self

from dragoman.documents.catalogues import json_files
from dragoman.documents.document import Source
from dragoman.documents.editing.keyed import KeyedOutline
from dragoman.documents.editing.outline import Edit, Member, Outline

_COMMENT = r"//.*|/\*(?s:.*?)(?:\*/|\Z)"
_STRING = r'"(?:[^"\\\n]++|\\.)*+"'
_TOKEN = re.compile(rf"{json_files.SCALAR}|[\[\]{{}}]")


def json_members(text: str) -> Member:
    """The text is valid, since its reader has seen it."""
    tokens = _TOKEN.finditer(json_files.as_strict(text))

    def member(name: str, start: int, value: re.Match[str]) -> Member:
        made = Member(name, start, value.end())
        if value[0] in ("{", "["):
            made.kind, made.has_commas = value[0], True
            made.adopt(children(made))
        return made

    def children(parent: Member) -> Iterator[Member]:
        for index, token in enumerate(tokens):
            if token[0] in ("}", "]"):
                parent.content_end, parent.end = token.span()
                return
            if parent.kind == "{":
                yield member(json.loads(token[0]), token.start(), next(tokens))
            else:
                yield member(str(index), token.start(), token)

    first = next(tokens, None)
    return member("", first.start(), first) if first else Member("", len(text), len(text))


class JsonOutline(KeyedOutline):
    find_strings = json_files.read.find_strings
    comment = re.compile(rf"{_STRING}|({_COMMENT})")

    def members(self, file: Source) -> Member:
        return json_members(self.text)

    def attached(self, member: Member) -> Iterable[Member]:
        """Flutter describes the message `a` under `@a`."""
        described = member.parent and member.parent.children.get(f"@{member.name}")
        return [described] if described and described.kind else []

    def rewritten(self, key: str, other: Self) -> Iterable[Edit]:
        yield from super().rewritten(key, other)
        own, new = self.entries[key], other.entries[key]
        for old in self._placeholders(own, self):
            yield from (self.replacement(old, other, each) for each in self._placeholders(new, other))

    @staticmethod
    def _placeholders(member: Member, outline: Outline) -> list[Member]:
        """Where Flutter or a browser's extension declares those of a message."""
        holder = next(iter(outline.attached(member)), member.parent if member.name == "message" else None)
        declared = holder.children.get("placeholders") if holder else None
        return [declared] if declared and declared.kind else []
