"""One message of a program, in any catalogue: its branches as passages, and their translations as a message.

A message is text with none of its file's escapes. `text/syntaxes.py` says what is kept in it.
"""

import dataclasses
import functools
import html
import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from dragoman.documents.blocks import Block, Part, passages_in, render
from dragoman.documents.catalogues import icu, variants
from dragoman.documents.catalogues.access_keys import with_access_key, without_access_key
from dragoman.documents.catalogues.escapes import SYNTAXES, Syntax, syntaxes_of
from dragoman.documents.catalogues.links import LINK_START, link_at, tidy_links
from dragoman.documents.document import Source
from dragoman.documents.markup.elements import BLOCKS, VOID
from dragoman.documents.tokens import Kind, Passage, Token, Translations
from dragoman.text.segment import Segment
from dragoman.text.spans import holds_number
from dragoman.text.syntaxes import ICU_CHOICE, PRINTF, PRINTF_CONVERSION, placeholders

if TYPE_CHECKING:
    from dragoman.documents.xml_tree import Node, XmlFile

_UNNUMBERED = re.compile(rf"%(?!m){PRINTF_CONVERSION}|\{{(?:[!:][^{{}}]*+)?\}}")
_TAG = r"<(?P<slash>/?)(?P<name>[a-zA-Z][\w:-]*+|\d++(?=/?>))(?:%<\w+>|[^<>])*+>"
_END_TAG = re.compile(r"</([\w:-]+)")
_ENTITY = re.compile(r"&(?:#\d{1,7}|#x[0-9a-fA-F]{1,6}|[a-zA-Z]{2,8});")
_LAYOUT = r"(?<!\s)\s*?(?:\n[ ]*+\n|[\t\r])\s*+|[\t\r]|(?<![.!? ])[ ]{2,}+(?!\n)"
_LINE_END = r"(?<![ ])[ ]*+\n[ ]*+|\n"
# Only words go on after a letter or a lone space. Trying each pattern there would take most of a scan's time.
_MAY_START = r"(?!(?<=\w)[^\W_]|[ ]\S)"
# XML can hold neither of these two, so they cannot be its text.
_ELEMENT = re.compile("\ufffe([0-9]+)\uffff")
_DEEPEST_LINKS = 3
_SYNTAX_CHARACTER = re.compile(r"[%{}$<>\[\]|*`@#\\\ufffe]")
_UNSPACED_LETTER = re.compile(r"[^\W\x00-\u0dff]")
_WORD_IN_BRACKETS = re.compile(r"\[[a-z0-9-]+\]")


class Elements:
    """The XML elements inside one message, whose text holds a marker in place of each tag."""

    def __init__(self) -> None:
        self.tokens: list[Token] = []
        self.has_content = False
        """Whether one of them surrounds some of the message."""

    def marker(self, token: Token) -> str:
        self.tokens.append(token)
        return f"\ufffe{len(self.tokens) - 1}\uffff"

    def pair(self, file: "XmlFile", node: "Node", is_fixed: bool) -> tuple[str, str]:
        """The markers for the two tags of an element whose content is translated."""
        self.has_content = True
        opening = Token("cut" if is_fixed else "open", file.start_tag(node), name=f"<{node.name}")
        closing = Token("cut" if is_fixed else "close", file.end_tag(node), name=f"<{node.name}")
        return self.marker(opening), self.marker(closing)

    def restore(self, text: str) -> str:
        return _ELEMENT.sub(lambda found: self.tokens[int(found[1])].raw, text)


@dataclass(frozen=True)
class Dialect:
    """What a file tells of a message, beyond its text."""

    flags: Collection[str] = ()
    """gettext's, such as `c-format`."""
    can_number: bool = False
    """Its printf understands `%2$s`."""
    elements: Elements | None = None
    is_flutter: bool = False


class Message:
    """`count` is a number that takes the plural form which the message is."""

    def __init__(
        self, text: str, place: str, file: Source, dialect: Dialect, count: int | None = None
    ) -> None:
        self.text = text
        self._place, self._file, self._dialect = place, file, dialect
        self._syntaxes = syntaxes_of(text, dialect.flags)
        declared = (
            flag.removesuffix("-format") in SYNTAXES["printf"].flags.split() for flag in dialect.flags
        )
        self._is_printf = dialect.can_number or any(declared)
        self._end_tags = {name.lower() for name in _END_TAG.findall(text)}
        self._is_html = bool(self._end_tags) or _decoded(text) != text
        self._has_order = len(_UNNUMBERED.findall(text)) > 1
        self._parts: list[Part] = [
            part if isinstance(part, str) else self._block(*part) for part in self._branches(count)
        ]
        self.passages = passages_in(self._parts)

    @property
    def flags(self) -> Collection[str]:
        return self._dialect.flags

    @property
    def placeholders(self) -> set[str]:
        blocks = (part for part in self._parts if isinstance(part, Block))
        return {token.raw for block in blocks for token in block.tokens if token.kind == "atom"}

    def render(self, translations: Translations) -> str:
        return render(self._parts, translations)

    def keeps_syntax(self, translations: Translations, text: str) -> bool:
        """Whether `text`, which they render as, has the source's placeholders and syntax, and no others."""
        for block in (part for part in self._parts if isinstance(part, Block)):
            wanted = [token for token in block.tokens if _is_unnumbered(token)]
            if len(wanted) > 1 and not self._can_number(wanted):
                found = filter(_is_unnumbered, block.filled(translations))
                if any(own is not other for own, other in zip(wanted, found, strict=True)):
                    return False
        if not _SYNTAX_CHARACTER.search(self.text + text):
            return True
        is_as_read = len(self._parts) == 1 and not _UNSPACED_LETTER.search(self.text)
        own = self._parts if is_as_read else self._reread(self.render(_Sources()))
        return _same_syntax(_syntax_in(own), _syntax_in(self._reread(text)))

    def is_in(self, text: str, written: str) -> bool:
        """Whether `written`, which may be XML, holds all of a rendered `text` but its elements."""
        unescaped = html.unescape(written)
        return all(part in written or part in unescaped for part in _ELEMENT.split(text)[::2])

    def _reread(self, text: str) -> list[Part]:
        """A program ends a name at the first letter outside ASCII, though Chinese puts no space there."""
        quiet = dataclasses.replace(self._file, warnings=[])
        return Message(_UNSPACED_LETTER.sub("…", text), self._place, quiet, self._dialect)._parts

    def _warn(self, problem: str) -> None:
        self._file.warn(f"{self._file.name}, {self._place}: {problem}")

    def _branches(self, count: int | None) -> Sequence[str | icu.Branch]:
        if not re.search(ICU_CHOICE, self.text):
            return variants.branches(self.text, count)
        may_move = not (self._dialect.elements and self._dialect.elements.has_content)
        try:
            parts, are_whole = icu.branches(self.text, self._file.target, may_move, self._dialect.is_flutter)
        except SyntaxError as error:
            self._warn(f"this ICU message is not valid ({error}), so it is not translated. Fix it.")
            return [self.text]
        if not are_whole:
            self._warn(
                "this ICU message is too intricate to be made into whole sentences, so its parts are "
                "translated one by one, in the source's plural forms. Check it."
            )
        return parts

    def _block(self, text: str, count: int | None) -> Block:
        has_switches = any(syntax.switch for syntax in self._syntaxes)
        label, key = (text, None) if has_switches else without_access_key(text, self._file.data)
        tokens = _with_count(list(self._tokens(label)), count)

        def write(filled: Sequence[Token]) -> str:
            return self._write(tokens, with_access_key(tidy_links(filled), key))

        return Block(tokens, write, self._place, text)

    def _tokens(self, text: str) -> Iterator[Token]:
        elements = self._dialect.elements
        for index, part in enumerate(_ELEMENT.split(text) if elements else [text]):
            if elements and index % 2:
                yield dataclasses.replace(elements.tokens[int(part)], raw=f"\ufffe{part}\uffff")
            else:
                yield from self._text_tokens(part)

    def _text_tokens(self, text: str, depth: int = 0) -> Iterator[Token]:
        scanner, done, at = _scanner(self._syntaxes, self._is_printf), 0, 0
        while match := scanner.search(text, at):
            link = link_at(text, match.start()) if depth < _DEEPEST_LINKS else None
            if not link and match["link_start"]:
                at = match.end()
                continue
            if words := text[done : match.start()]:
                yield Token("text", words, _decoded(words))
            if link:
                yield from (link.opening, *self._text_tokens(link.words, depth + 1), link.closing)
            else:
                yield self._token(match)
            done = at = link.end if link else match.end()
        if words := text[done:]:
            yield Token("text", words, _decoded(words))

    def _token(self, match: re.Match[str]) -> Token:
        raw = match[0]
        if name := (match["name"] or "").lower():
            kind = self._tag_kind(match, name)
            return Token(kind, raw, name if kind == "atom" else "", name, sealed=name == "code")
        if match["switch"]:
            return Token("point", raw)
        if match["atom"]:
            return Token("atom", raw, raw)
        if match["text"]:  # A doubled character.
            return Token("text", raw, raw[0])
        return Token("cut" if match["cut"] else "break", raw)

    def _tag_kind(self, tag: re.Match[str], name: str) -> Kind:
        if name == "br":
            return "break"
        if self._has_order and _UNNUMBERED.search(tag[0]):  # Inside a tag, it could not be put back in order.
            return "cut"
        if name in BLOCKS and self._is_html and name not in self._inline_blocks:
            return "cut"
        if name not in self._end_tags:
            return "atom"
        return "close" if tag["slash"] else "open"

    @functools.cached_property
    def _inline_blocks(self) -> set[str]:
        return set(filter(self._is_inside_sentence, self._end_tags & BLOCKS))

    def _is_inside_sentence(self, name: str) -> bool:
        """A program may give a link or a button of its own any name, even that of one of HTML's blocks."""
        if name in VOID:
            return True
        pair = rf"(?i:<{name}\b[^<>]*+>[^<>\n]*+</{name}>)"
        return bool(re.search(rf"\w +{pair}(?!\s*+<)|{pair},? +[a-z]", self.text))

    def _write(self, source: Sequence[Token], filled: Sequence[Token]) -> str:
        """A program fills `%s` and `{}` in order, wherever the translation would like them."""
        written = [self._escape(token.text) if token.kind == "new" else token.raw for token in filled]
        _part_from_words(written, filled)
        wanted = [token for token in source if _is_unnumbered(token)]
        numbers = {id(token): number for number, token in enumerate(wanted, 1)}
        found = {index: numbers[id(token)] for index, token in enumerate(filled) if _is_unnumbered(token)}
        if list(found.values()) == sorted(found.values()):
            return "".join(written)
        can_number = self._can_number(wanted)
        for (index, number), in_order in zip(found.items(), wanted, strict=True):
            written[index] = f"%{number}${written[index][1:]}" if can_number else in_order.raw
        return "".join(written)

    def _can_number(self, wanted: Sequence[Token]) -> bool:
        everything = re.findall(PRINTF, self.text.replace("%%", ""))
        is_simple = everything == [token.raw for token in wanted] and "*" not in "".join(everything)
        return is_simple and self._dialect.can_number

    def _escape(self, text: str) -> str:
        for syntax in self._syntaxes:
            for pattern, replacement in syntax.replaced:
                text = re.sub(pattern, replacement, text)
            for character in syntax.doubled:
                text = text.replace(character, 2 * character)
        return html.escape(text, quote=False) if self._is_html else text


class _Sources(dict[Passage, Segment]):
    """Gives each passage its own text."""

    def __missing__(self, passage: Passage) -> Segment:
        return passage.segment


def _syntax_in(parts: Sequence[Part]) -> Counter[str]:
    spelled = ([part] if isinstance(part, str) else map(_as_syntax, part.tokens) for part in parts)
    found = Counter(itertools.chain.from_iterable(spelled))
    del found[""]
    return found


def _as_syntax(token: Token) -> str:
    """Nothing for words, nor for what is kept only because it looks like a name, a date or an option."""
    if (
        token.kind == "text"
        or not _SYNTAX_CHARACTER.search(token.raw)
        or _WORD_IN_BRACKETS.fullmatch(token.raw)
    ):
        return ""
    if token.kind in ("open", "close") and not token.raw.startswith(("<", "\ufffe")):
        return f"{token.kind} {token.name}"
    return re.sub(r"^%\d+\$", "%", token.raw.strip())


def _same_syntax(source: Counter[str], translation: Counter[str]) -> bool:
    """Emphasis is guessed from the spaces around it, and harms nothing if it is gone."""
    return not translation - source and all(each.endswith(" emphasis") for each in source - translation)


def says_the_same(form: Message, general: Message) -> bool:
    """Whether a plural form shows all that the general one does: not "One file" beside "%d files"."""
    return general.placeholders <= form.placeholders


@functools.cache
def _scanner(syntaxes: tuple[Syntax, ...], is_printf: bool) -> re.Pattern[str]:
    """Each group is named for the kind of token that it makes. A link starts at any, or at `link_start`."""
    doubled = [re.escape(2 * character) for syntax in syntaxes for character in syntax.doubled]
    doubled += ["''" for syntax in syntaxes if syntax is SYNTAXES["ICU"]]
    cuts = [*(syntax.divider for syntax in syntaxes if syntax.divider), _LAYOUT]
    atoms = [
        placeholders(in_prose=False, is_printf=is_printf),
        *(syntax.literal for syntax in syntaxes if syntax.literal),
    ]
    switches = "|".join(syntax.switch for syntax in syntaxes if syntax.switch)
    return re.compile(
        rf"{_MAY_START}(?:(?P<switch>{switches or '(?!)'})|(?P<text>{'|'.join(doubled) or '(?!)'})"
        rf"|(?P<tag>{_TAG})|(?P<cut>{'|'.join(cuts)})"
        rf"|(?P<atom>{'|'.join(atoms)})|(?P<break>{_LINE_END})|(?P<link_start>{LINK_START}))"
    )


def _decoded(text: str) -> str:
    return _ENTITY.sub(lambda entity: re.sub("[\r\n]", " ", html.unescape(entity[0])), text)


def _is_unnumbered(token: Token) -> bool:
    return token.kind == "atom" and bool(_UNNUMBERED.fullmatch(token.raw))


def _part_from_words(written: list[str], tokens: Sequence[Token]) -> None:
    """`:name` and `$name` have no closing character, so a word right after one would lengthen the name."""
    for index, token in enumerate(tokens[:-1]):
        if token.kind == "atom" and re.fullmatch(r"[:$][A-Za-z_]\w*", token.raw):
            written[index] += " " if re.match(r"\w", written[index + 1], re.ASCII) else ""


def _with_count(tokens: list[Token], count: int | None) -> list[Token]:
    """The model is to read `count` in the placeholder for the number, and so inflect the words for it."""
    atoms = [token for token in tokens if token.kind == "atom"]
    numeric = [token for token in atoms if holds_number(token.text, "", (0, 0))]
    named = [token for token in numeric if token.text == "#" or re.search(r"\bcount\b", token.text)]
    candidates = named or numeric or atoms
    if count is None or len(candidates) != 1:
        return tokens
    return [dataclasses.replace(each, count=count) if each is candidates[0] else each for each in tokens]
