"""Editing the catalogues that have no nesting: Java's `.properties` and Apple's `.strings`."""

import re
from typing import Self

from dragoman.documents.catalogues import apple_strings, properties
from dragoman.documents.document import Source
from dragoman.documents.editing.comments import is_header
from dragoman.documents.editing.keyed import KeyedOutline
from dragoman.documents.editing.outline import Edit, Member

_COMMENT_ABOVE = re.compile(r"(?:\A|\n)[ \t]*+(/\*(?:(?!\*/)(?s:.))*+\*/|//.*+)[ \t]*+\n[ \t]*+\Z")


class PropertiesOutline(KeyedOutline):
    find_strings = properties.read.find_strings
    comment = re.compile(r"(?m)^[ \t\f]*+([#!].*)")

    def members(self, file: Source) -> Member:
        members = (Member(key, *value.member) for key, value in self.values.items())
        return Member("", 0, len(self.text), "lines", content_end=len(self.text)).adopt(members)


class StringsOutline(KeyedOutline):
    """Apple's tools write a comment above each entry, so the two come and go together."""

    find_strings = apple_strings.read.find_strings
    comment = re.compile(r'"(?:[^"\\]++|\\(?s:.))*+"|(//.*|/\*(?s:.*?)\*/)')

    def members(self, file: Source) -> Member:
        members, done = [], 0
        for key, value in self.values.items():
            start, end = value.member
            above = _COMMENT_ABOVE.search(self.text, done, start)
            is_own = above and not is_header(self.text, *above.span(1))
            members.append(Member(key, above.start(1) if above and is_own else start, end))
            done = end
        return Member("", 0, len(self.text), "lines", content_end=len(self.text)).adopt(members)

    def key_start(self, member: Member) -> int:
        return self.values[member.name].member[0]

    def successor(self, old: Member, other: Self, new: Member) -> Edit:
        own, renamed = self.values[old.name], other.values[new.name]
        if own.member[0] == old.start or renamed.member[0] > new.start:
            return super().successor(old, other, new)
        return (*own.member, other.raw(new))
