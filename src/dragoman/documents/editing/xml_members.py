"""The elements of an XML file as members."""

from collections.abc import Callable

from dragoman.documents.editing.outline import Member
from dragoman.documents.xml_tree import Node, XmlFile


class XmlMembers:
    """A tree counts bytes, and a member characters."""

    def __init__(self, file: XmlFile, name: Callable[[Node], str], is_leaf: Callable[[Node], bool]) -> None:
        self._file, self._name, self._is_leaf = file, name, is_leaf
        self._bytes = self._characters = 0
        self.of: dict[Node, Member] = {}
        self.root = self._member(file.root)

    def _offset(self, byte: int) -> int:
        self._characters += len(self._file.raw(self._bytes, byte))
        self._bytes = byte
        return self._characters

    def _member(self, node: Node) -> Member:
        member = self.of[node] = Member(self._name(node), self._offset(node.start), 0)
        if not self._is_leaf(node) and node.content_end < node.end:
            member.kind = node.name
            member.adopt(map(self._member, node.elements()))
            member.content_end = self._offset(node.content_end)
        member.end = self._offset(node.end)
        return member
