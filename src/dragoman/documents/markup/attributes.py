"""A start tag's attributes, in HTML or JSX: which of them a visitor reads, and how to change one in place."""

import re
from functools import cached_property

from dragoman.documents import non_prose
from dragoman.documents.markup import jsx
from dragoman.documents.tokens import Holds
from dragoman.languages.codes import is_right_to_left, known_language, language_tag

_NAME = re.compile(r"<([^\s/>]*+)")
_ATTRIBUTE = re.compile(r"""([^\s/>=]++)(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|([^\s>]*+)))?""")
_SHOWN = {"alt", "title", "placeholder", "label", "aria-label", "aria-description"}
_SHOWN_BY_COMPONENTS = {"description", "caption", "summary", "subtitle"}
_SHOWN_META = {"description", "og:title", "og:description", "twitter:title", "twitter:description"}
_ICONS = {"mat-icon", "md-icon", "q-icon", "v-icon"}
_PERMALINKS = {"headerlink", "hash-link", "anchorjs-link"}
_PAGE_NUMBER = re.compile(r"\bpage[-_]?(?:num(?:ber)?|no|break)\b")
_INITIAL = re.compile(r"drop[-_]?cap|first[-_]?letter|\b(?:initial|lettrine)\b")
_ALIGNMENT = re.compile(r"vertical-align\s*:\s*(super|sub)\b")
_SCRIPTS: dict[str, Holds] = {"sup": "raised", "super": "raised", "sub": "lowered"}
_LANGUAGE_TAG = re.compile(r"[a-z]{2,3}(?:[-_]\w+)*")
_LANGUAGES = ("xml:lang", "lang")
_LOCALISED = {*_LANGUAGES, "dir"}


class StartTag:
    """With `is_jsx`, a value may be an expression in braces, and a name with a capital is a component's."""

    def __init__(self, raw: str, is_jsx: bool = False) -> None:
        self.raw = raw
        self.is_jsx = is_jsx
        written = _NAME.match(raw)
        assert written
        self.name = element_name(written[1], is_jsx)
        found = list(_ATTRIBUTE.finditer(jsx.masked(raw) if is_jsx else raw, written.end()))
        self._end = found[-1].end() if found else written.end()
        # Of two attributes with one name, the first counts.
        self._attributes = {match[1].lower(): match for match in reversed(found)}
        self._values = {name: raw[slice(*self._span(name))].strip().lower() for name in self._attributes}

    def __contains__(self, name: str) -> bool:
        return name in self._attributes

    def __getitem__(self, name: str) -> str:
        """In lower case, and empty if there is none."""
        return self._values.get(name, "")

    def _span(self, name: str) -> tuple[int, int]:
        match = self._attributes.get(name)
        return match.span(match.lastindex) if match and match.lastindex and match.lastindex > 1 else (0, 0)

    @property
    def closes_itself(self) -> bool:
        """The slash of `<a href=/docs/>` belongs to the value."""
        return self.raw.endswith("/>") and (self.is_jsx or self._end < len(self.raw) - 1)

    @cached_property
    def language(self) -> str:
        """Template code in place of a language says nothing."""
        stated = self["xml:lang"] or self["lang"]
        is_tag = stated and _LANGUAGE_TAG.fullmatch(stated)
        return stated if is_tag and not is_component(self.name) else ""

    @property
    def _classes(self) -> str:
        return self["class"] or self["classname"]

    @cached_property
    def wants_translation(self) -> bool | None:
        """None if it does not say."""
        if self["translate"] == "no" or "notranslate" in self._classes.split():
            return False
        return True if "translate" in self and self["translate"] in ("", "yes") else None

    @cached_property
    def holds(self) -> Holds:
        classes, roles = self._classes, self["role"] + self["epub:type"]
        if self.name in _ICONS or non_prose.is_icon_font(classes) or _PERMALINKS & {*classes.split()}:
            return "icon"
        if "pagebreak" in roles or _PAGE_NUMBER.search(classes):
            return "page"
        if _INITIAL.search(classes):
            return "initial"
        if "noteref" in roles:
            return "raised"
        aligned = _ALIGNMENT.search(self["style"])
        return _SCRIPTS.get(aligned[1] if aligned else self.name, "link" if self.name == "a" else "text")

    @cached_property
    def shown_values(self) -> list[tuple[int, int]]:
        """Where the values are that a visitor reads, in order."""
        shown = _SHOWN | _SHOWN_BY_COMPONENTS if is_component(self.name) else set(_SHOWN)
        if self.name == "meta" and {self["name"], self["property"]} & _SHOWN_META:
            shown.add("content")
        # A named button sends its value to the server.
        if self.name == "input" and self["type"] in ("button", "reset", "submit") and "name" not in self:
            shown.add("value")
        spans = sorted(self._span(name) for name in shown & self._attributes.keys() if self[name])
        return [(start, end) for start, end in spans if not self.is_jsx or self.raw[start - 1] in "\"'"]

    def fixed_attributes(self) -> list[tuple[str, str]]:
        """The names, each with its value as written unless a translation changes that."""
        shown = set(self.shown_values)
        stated = _LOCALISED | {"option": {"value"}, "meta": {"charset", "content"}}.get(self.name, set())
        spans = {name: self._span(name) for name in sorted(self._attributes.keys() - stated)}
        return [(name, "" if span in shown else self.raw[slice(*span)]) for name, span in spans.items()]

    def with_value(self, name: str, value: str) -> "StartTag":
        """`value` is escaped already. In place of another, it must need no quotation marks."""
        if self[name]:
            start, end = self._span(name)
            return StartTag(self.raw[:start] + value + self.raw[end:], self.is_jsx)
        return StartTag(f'{self.raw[: self._end]} {name}="{value}"{self.raw[self._end :]}', self.is_jsx)

    def in_language(self, target: str, source: str, is_root: bool) -> "StartTag":
        """Screen readers, hyphenation and the direction of lines go by these attributes."""
        code = known_language(target)
        if not code:
            return self
        tag = self
        for name in _LANGUAGES:
            if self.language and self[name] and known_language(self[name]) != code:
                tag = tag.with_value(name, language_tag(target))
        old, new = ("rtl" if is_right_to_left(each) else "ltr" for each in (source, target))
        if is_root and self["dir"] in ("ltr", "rtl"):
            old = self["dir"]
        lacks_direction = "dir" not in self and (is_root or self.language) and new == "rtl"
        return tag.with_value("dir", new) if old != new and (self["dir"] == old or lacks_direction) else tag


def element_name(written: str, is_jsx: bool) -> str:
    return written if is_jsx and is_component(written) else written.lower()


def is_component(name: str) -> bool:
    return not name or name[0].isupper() or "." in name
