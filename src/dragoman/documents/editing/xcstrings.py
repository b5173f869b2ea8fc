"""Editing Xcode's string catalogues."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from dragoman.documents.catalogues import xcstrings
from dragoman.documents.document import Source
from dragoman.documents.editing.changes import Given, Text
from dragoman.documents.editing.json_files import json_members
from dragoman.documents.editing.outline import Edit, Member, Outline


class XcstringsOutline(Outline):
    """An entry is a string with all its languages."""

    is_bilingual = True

    def __init__(self, file: Source) -> None:
        self.text, layout = file.text()
        self.encode, self._language = layout.encode, file.target or ""
        self.root = json_members(self.text)
        self.entries = self.root.children["strings"].children

    def _translation(self, key: str) -> Member | None:
        languages = self.entries[key].children.get("localizations")
        return languages.children.get(self._language) if languages else None

    def given(self, key: str, given: Given, notes: Sequence[str]) -> Iterable[Edit]:
        member = self._translation(key)
        assert member
        tree = json.loads(f"{{{self.raw(member)}}}")[self._language]
        if given.text is not None:
            tree = _with_text(tree, given.text)
        for _, unit in xcstrings.named_units(tree):
            unit["state"] = xcstrings.REVIEW if given.needs_review else "translated"
        tree = json.loads(json.dumps(tree, sort_keys=True))
        written = f"{json.dumps(self._language)} : {xcstrings.as_xcode_writes(tree)}"
        return [(member.start, member.end, written.replace("\n", "\n" + self.indent(member)))]


def _with_text(tree: dict[str, Any], text: Text) -> dict[str, Any]:
    """`tree` only tells what its substitutions stand for."""
    made: dict[str, Any] = {}
    for name, value in ({"": text} if isinstance(text, str) else text).items():
        node, old = made, tree
        for step in filter(None, name.split("/")):
            node, old = node.setdefault(step, {}), old.get(step, {})
            node.update((key, each) for key, each in old.items() if not isinstance(each, dict))
        if name.endswith(xcstrings.SET):
            node["values"] = value.split("\n")
        else:
            node["stringUnit"] = {"value": value}
    return made
