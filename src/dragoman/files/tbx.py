"""Pairs of terms from a TBX termbase, in the element names of version 2 or of version 3."""

from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element, TreeBuilder

from dragoman.errors import DragomanError
from dragoman.files.tables import Languages, TextPair
from dragoman.files.tmx import choose_tags, nearest_tag, plain_tag
from dragoman.files.xml import XmlParser

_ENTRIES = ("termEntry", "conceptEntry")
_LANGUAGES = ("langSet", "langSec")
_TERMS = ("tig", "ntig", "termSec")
_STATUSES = ("administrativeStatus", "normativeAuthorization", "usageStatus")
_BANNED = ("deprecated", "superseded", "notrecommended", "obsolete", "forbidden")


def read_tbx(texts: Iterable[str], name: str, languages: Languages) -> Iterator[TextPair]:
    """Each source term of a concept, with the concept's preferred term in the target language."""
    root, lines = _parsed(texts, name)
    concepts = [
        (lines[entry], {plain_tag(each.get("xml:lang", "")): each for each in _within(entry, _LANGUAGES)})
        for entry in _within(root, _ENTRIES)
    ]
    tags = list(dict.fromkeys(tag for _, sections in concepts for tag in sections if tag))
    if not tags:
        raise DragomanError(f"{name} holds no terms (<termEntry> or <conceptEntry>). Export it again.")
    source, target = choose_tags(tags, languages, plain_tag(root.get("xml:lang", "")), name)
    for line, sections in concepts:
        own = nearest_tag(source, filter(None, sections), target)
        other = nearest_tag(target, filter(None, sections), own)
        if own and other:
            allowed = [term for term in _terms(sections[other]) if not term[1].startswith(_BANNED)]
            if best := min(allowed, key=lambda term: not term[1].startswith("preferred"), default=None):
                yield from (TextPair(line, term, best[0]) for term, _ in _terms(sections[own]))


def _parsed(texts: Iterable[str], name: str) -> tuple[Element, dict[Element, int]]:
    parser, builder, lines = XmlParser(name), TreeBuilder(), {}

    def start(element: str, attributes: dict[str, str]) -> None:
        lines[builder.start(element.rpartition(":")[2], attributes)] = parser.expat.CurrentLineNumber

    parser.expat.StartElementHandler = start
    parser.expat.EndElementHandler = lambda element: builder.end(element.rpartition(":")[2])
    parser.expat.CharacterDataHandler = builder.data
    parser.feed("".join(texts).encode())
    return builder.close(), lines


def _within(element: Element, names: tuple[str, ...]) -> Iterator[Element]:
    return (each for each in element.iter() if each.tag in names)


def _terms(section: Element) -> Iterator[tuple[str, str]]:
    """Each term and its status, in lower case."""
    for group in _within(section, _TERMS):
        notes = (each.text or "" for each in group.iter() if each.get("type", each.tag) in _STATUSES)
        status = next(notes, "").strip().lower().replace(" ", "")
        yield from (("".join(term.itertext()), status) for term in group.iter("term"))
