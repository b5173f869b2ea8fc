"""Qt Linguist's `.ts` files. New translations are marked unfinished; everything else is copied."""

import dataclasses
import functools
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from dragoman.documents.catalogues.keyed import Keys
from dragoman.documents.catalogues.messages import Dialect, Message, says_the_same
from dragoman.documents.catalogues.plurals import qt_rule
from dragoman.documents.document import Catalogue, Draft, Entry, Source, catalogue_draft, catalogue_of
from dragoman.documents.tokens import Translations
from dragoman.documents.xml_tree import Node, Replacement, XmlFile, escape, with_attributes
from dragoman.errors import DragomanError
from dragoman.languages.codes import known_language
from dragoman.text.forms import Form

UNFINISHED = "unfinished"
RETIRED = {"": "vanished", UNFINISHED: "obsolete"}
"""The state that lupdate gives a translation whose message is gone."""

_REVIVED = {retired: live for live, retired in RETIRED.items()}
_DIALECT = Dialect(["qt-format"])
_VARIANT = "\x9c"  # What Qt itself puts between a text's longer and shorter variants.
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f]")
_BYTE = re.compile(r"x([0-9a-fA-F]{1,2})|(\d{1,3})")
# One source serves for all numbers: "%n file(s)", "%n entry(ies)", "%n entr(y/ies)".
_ENDING = re.compile(
    r"(?<=[a-z])(?:(?P<y>y?)\((?P<ies>ies)\)|\((?:(?P<one>[a-z]{1,3})[/|])?(?P<many>i?e?s)\))"
)


@dataclass(frozen=True)
class QtMessage:
    file: XmlFile
    context: Node
    node: Node
    source: Node

    @property
    def translation(self) -> Node | None:
        return self.node.first("translation")

    @property
    def state(self) -> str:
        return self.translation.attributes.get("type", "") if self.translation else UNFINISHED

    @property
    def is_retired(self) -> bool:
        return self.state in _REVIVED

    @property
    def live_state(self) -> str:
        return _REVIVED.get(self.state, self.state)

    @property
    def is_plural(self) -> bool:
        return self.node.attributes.get("numerus") == "yes"

    @property
    def forms(self) -> list[str]:
        if not self.translation:
            return []
        return [text_of(each) for each in self.translation.elements("numerusform") or [self.translation]]

    def space_before(self, node: Node) -> str:
        before = self.file.raw(self.node.content_start, node.start)
        return before[len(before.rstrip()) :]

    def element(self, forms: Sequence[str], state: str) -> str:
        """A translation for this message, laid out as lupdate does."""
        attribute = f' type="{state}"' if state else ""
        if not self.is_plural:
            return _element("translation", forms[0], attribute)
        space = self.space_before(self.source)
        inner = "".join(space + "    " * bool(space) + _element("numerusform", each) for each in forms)
        return f"<translation{attribute}>{inner}{space}</translation>"

    def in_state(self, state: str) -> str:
        """Its own translation, as it is written."""
        assert self.translation
        tag, whole = self.file.start_tag(self.translation), self.file.whole(self.translation)
        if state == self.state:
            return whole
        bare = re.sub(r"""\s+type\s*=\s*("[^"]*"|'[^']*')""", "", tag)
        marked = bare.replace("<translation", f'<translation type="{state}"', 1) if state else bare
        return marked + whole[len(tag) :]

    def with_translation(self, element: str) -> Replacement:
        if self.translation:
            return Replacement(self.translation.start, self.translation.end, [element])
        end = self.node.elements()[-1].end
        return Replacement(end, end, [self.space_before(self.source), element])


class QtFile:
    def __init__(self, source: Source) -> None:
        self.xml = XmlFile(source)
        root = self.xml.root
        if root.name != "TS":
            raise DragomanError(
                f"{source.name} is not one of Qt Linguist's files: its root element is <{root.name[:40]}>. "
                "Make it with lupdate."
            )
        self.language = root.attributes.get("language") or None
        self.source_language = root.attributes.get("sourcelanguage") or None
        keys = Keys()
        found = [each for context in root.elements("context") for each in self._messages(context)]
        # Of two with one key, the live one keeps it.
        live_first = sorted(found, key=lambda each: each.is_retired)
        self.messages = {keys.unique(_key(each)): each for each in live_first}

    def _messages(self, context: Node) -> Iterator[QtMessage]:
        for node in context.elements("message"):
            if source := node.first("source"):
                yield QtMessage(self.xml, context, node, source)

    @property
    def is_in_source_language(self) -> bool:
        """Projects keep such a file for its plurals, or as the one that translators start from."""
        return known_language(self.language or "") == known_language(self.source_language or "en")


class _Plan:
    """A message, and `old`, which has its translation so far: the message itself, or the existing file's."""

    def __init__(self, key: str, file: QtFile, present: QtFile | None, source: Source) -> None:
        self.message = message = file.messages[key]
        is_other = known_language(source.target or "") not in (None, known_language(file.language or ""))
        is_template = file.is_in_source_language and is_other
        old = present.messages.get(key) if present else None
        is_carried = bool(old and any(old.forms) and old.is_plural == message.is_plural)
        self.old = old if is_carried else None if is_template else message
        has_own_text = (
            is_template and message.forms and all(message.forms) and _VARIANT not in message.forms[0]
        )
        texts = message.forms if has_own_text else [text_of(message.source)]
        place = f"line {message.source.line}"
        self._forms = _forms(texts, message.is_plural, place, source)
        self._begun = self.old.forms if self.old else []
        self._is_done = bool(self._begun) and all(self._begun)
        sources = [texts[0], *[texts[-1]] * len(self._begun)] if len(self._begun) > 1 else texts[-1:]
        forms = [Form(str(index), sources[index], each) for index, each in enumerate(self._begun)]
        self.entry = Entry(
            key,
            "\n".join(texts),
            place,
            [passage for form in self._forms for passage in form.passages],
            "\n".join(self._begun) if self._is_done else None,
            bool(self.old and self.old.live_state == UNFINISHED),
            bool(self.old and text_of(self.old.source) != text_of(message.source)),
            messages=self._forms,
            is_elsewhere=not (old and is_carried) or old.is_retired,
            forms=forms if message.is_plural else (),
        )

    def edits(self, translations: Translations, is_kept: bool) -> Iterator[Replacement]:
        """The finished forms of an unfinished plural stay, and so does the translator's comment."""
        message, old = self.message, self.old
        if old and is_kept:
            element = old.in_state(old.live_state)
        else:
            begun = {} if self._is_done else dict(enumerate(self._begun))
            forms = [begun.get(index) or form.render(translations) for index, form in enumerate(self._forms)]
            element = message.element(forms, UNFINISHED)
        note = old.node.first("translatorcomment") if old else None
        if old and note and not message.node.first("translatorcomment"):
            element = old.file.whole(note) + message.space_before(message.source) + element
        yield message.with_translation(element)


def read(source: Source) -> Draft:
    file = QtFile(source)
    present = QtFile(source.existing) if source.existing and source.existing.data.strip() else None
    stated = (present and present.language) or (None if file.is_in_source_language else file.language)
    plan = functools.partial(_catalogue, file, present, stated)
    return catalogue_draft(source, plan, file.source_language, stated)


def _catalogue(file: QtFile, present: QtFile | None, stated: str | None, source: Source) -> Catalogue:
    source = dataclasses.replace(source, target=source.target or stated)
    wanted = (key for key, each in file.messages.items() if not each.is_retired and text_of(each.source))
    plans = {key: _Plan(key, file, present, source) for key in wanted}
    others = present.messages if present else {}
    gone = {key: old for key, old in others.items() if key not in plans and any(old.forms)}

    def write(translations: Translations, kept: Collection[str], target: str | None) -> bytes:
        xml, root = file.xml, file.xml.root
        made = [edit for key, plan in plans.items() for edit in plan.edits(translations, key in kept)]
        language = stated or (target or "").replace("-", "_")
        if language and language != file.language and root.content_end < root.end:
            tag = with_attributes(xml.start_tag(root), {"language": language})
            made.append(Replacement(root.start, root.content_start, [tag]))
        made += _as_retired({key: old for key, old in gone.items() if key not in file.messages}, file)
        return xml.encode("".join(map(str, xml.spliced(made))))

    leftovers = {key: "\n".join(old.forms) for key, old in gone.items()}
    forms = {
        key: {str(n): each for n, each in enumerate(old.forms)} for key, old in gone.items() if old.is_plural
    }

    def is_lost(key: str, old: QtMessage) -> bool:
        if key in plans:
            return plans[key].old is not old or plans[key].entry.is_outdated
        return key in file.messages and file.messages[key].forms != old.forms

    def lost() -> list[str]:
        finished = {
            key: old for key, old in others.items() if any(old.forms) and old.live_state != UNFINISHED
        }
        return ["\n".join(old.forms) for key, old in finished.items() if is_lost(key, old)]

    catalogue = catalogue_of(source, [plan.entry for plan in plans.values()], write, leftovers)
    return dataclasses.replace(catalogue, leftover_forms=forms, lost=lost)


def _as_retired(gone: dict[str, QtMessage], file: QtFile) -> Iterator[Replacement]:
    """As lupdate keeps a translation whose message is gone: at the end of its context."""
    root = file.xml.root
    contexts = {name_of(each): each for each in root.elements("context")}
    written: dict[str, list[str]] = {}
    for old in gone.values():
        edit = old.with_translation(old.in_state(RETIRED.get(old.live_state, "obsolete")))
        whole = "".join(map(str, old.file.spliced([edit], old.node.start, old.node.end)))
        written.setdefault(name_of(old.context), []).append(f"    {whole}\n")
    for name, messages in written.items():
        if name in contexts:
            yield Replacement(contexts[name].content_end, contexts[name].content_end, messages)
        elif root.content_end < root.end:
            whole = f"<context>\n    {_element('name', name)}\n{''.join(messages)}</context>\n"
            yield Replacement(root.content_end, root.content_end, [whole])


def _forms(texts: Sequence[str], is_plural: bool, place: str, source: Source) -> list[Message]:
    """One for each of the target's forms, with a number that takes it for the model to read."""
    if not is_plural:
        return [Message(texts[0], place, source, _DIALECT)]

    def message(is_one: bool, count: int | None) -> Message:
        text = _ENDING.sub(functools.partial(_ending, is_one), texts[0 if is_one else -1])
        return Message(text, place, source, _DIALECT, count)

    rule = qt_rule(source.target)
    fits = not rule.singular_is_shared or says_the_same(message(True, None), message(False, None))
    is_one = rule.count > 1 and fits
    return [message(is_one and form == rule.singular, count) for form, count in enumerate(rule.samples)]


def _ending(is_one: bool, found: re.Match[str]) -> str:
    return (found["y"] or found["one"] or "") if is_one else found["ies"] or found["many"]


def name_of(context: Node) -> str:
    name = context.first("name")
    return text_of(name) if name else ""


def _key(message: QtMessage) -> str:
    """As Qt looks one up: by its id, or else by its context, its text and the comment that tells it apart."""
    comment = message.node.first("comment")
    parts = [name_of(message.context), *([text_of(comment)] if comment else []), text_of(message.source)]
    return message.node.attributes.get("id") or "\x04".join(parts)


def text_of(node: Node) -> str:
    if variants := node.elements("lengthvariant"):
        return _VARIANT.join(map(text_of, variants))
    return "".join(child if isinstance(child, str) else _character(child) for child in node.children)


def _character(byte: Node) -> str:
    """XML cannot hold a control character, so Qt writes an element for it."""
    found = _BYTE.fullmatch(byte.attributes.get("value", ""))
    if not found:
        return ""
    return chr(int(found[1], 16) if found[1] else int(found[2]))


def _element(name: str, text: str, attributes: str = "") -> str:
    if _VARIANT in text:
        variants = "".join(_element("lengthvariant", each) for each in text.split(_VARIANT))
        return f'<{name}{attributes} variants="yes">{variants}</{name}>'
    quoted = escape(text).replace('"', "&quot;").replace("'", "&apos;")
    content = _CONTROL.sub(lambda found: f'<byte value="x{ord(found[0]):x}"/>', quoted)
    return f"<{name}{attributes}>{content}</{name}>"
