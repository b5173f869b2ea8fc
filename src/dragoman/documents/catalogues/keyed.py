"""What all one-language catalogues share. A format only says where its strings are, and how to write one.

The translation is the source file with its strings replaced, so comments, order and layout stay. Only a
plural changes shape, to have the target language's forms.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from dragoman.documents.catalogues.categories import Category, categories_for
from dragoman.documents.catalogues.messages import Dialect, Message, says_the_same
from dragoman.documents.document import Catalogue, Draft, Entry, Source, catalogue_draft, catalogue_of
from dragoman.documents.tokens import Translations
from dragoman.errors import DragomanError
from dragoman.languages.codes import known_language
from dragoman.text.forms import CATEGORIES
from dragoman.text.offsets import splice
from dragoman.text.words import Range

DEEPEST_KEYS = 200

_Edit = tuple[int, int, str]


@dataclass(frozen=True, slots=True)
class Value:
    """A string that a file writes at `span`."""

    key: str
    text: str
    span: Range
    line: int
    serialise: Callable[[str], str]
    """What to write at `span` for another text."""
    dialect: Dialect = Dialect()  # noqa: RUF009
    is_setting: bool = False
    """No model translates it, though a person may change it: a number, a reference."""
    is_portable: bool = True
    """What the file has at `span` means the same in any place of any file of its format."""
    member: Range = (0, 0)
    """The span with its key."""
    known: Callable[[str], str | None] | None = None
    """Gives its translation into a language, where no model is needed to tell it."""
    opening: Callable[[str], str] | None = None
    """Given what is written at `span`, what must stand between the start of `member` and that."""

    @property
    def reading(self) -> str:
        return self.dialect.elements.restore(self.text) if self.dialect.elements else self.text


@dataclass(frozen=True)
class Plural:
    """Forms by category, with `other` among them. Their keys and members differ only by that word."""

    forms: Mapping[str, Value]
    separator: str = ""
    """What stands between two members, besides white space."""
    ordinal: bool = False
    zero_is_exact: bool = False
    """The program takes `zero` for 0 in any language."""


@dataclass(frozen=True)
class KeyedFile:
    text: str
    items: Sequence[Value | Plural]
    encode: Callable[[str], bytes]
    language: Value | None = None
    """Where the file names its language."""
    omitted: Sequence[Range] = ()
    """What no translation holds, since the program takes it from the source for every language."""
    find_in_target: "Callable[[Source], KeyedFile] | None" = None
    """For a file whose target cannot tell its keys by itself."""
    former_keys: Mapping[str, str] = field(default_factory=dict)
    """Of such a target: the keys that it would tell, where they are others."""
    finished: Callable[[str], str] = str
    """What a new file's text goes through before it is encoded. One that is edited in place does not."""
    values: dict[str, Value] = field(init=False, default_factory=dict)

    def __post_init__(self) -> None:
        for item in self.items:
            forms = item.forms.values() if isinstance(item, Plural) else [item]
            self.values.update((value.key, value) for value in forms)


class Keys:
    """Makes keys unique, by numbering repeats."""

    def __init__(self) -> None:
        self._seen: Counter[str] = Counter()

    def unique(self, key: str) -> str:
        self._seen[key] += 1
        return key if self._seen[key] == 1 else self.unique(f"{key}#{self._seen[key]}")


class Lines:
    """Line numbers for offsets, which must be asked for in order."""

    def __init__(self, text: str) -> None:
        self._text, self._offset, self._line = text, 0, 1

    def at(self, offset: int) -> int:
        self._line += self._text.count("\n", self._offset, offset)
        self._offset = offset
        return self._line


def too_deep(name: str) -> DragomanError:
    return DragomanError(f"{name}: its keys are nested over {DEEPEST_KEYS} deep. Flatten them.")


def without_surrogates(raw: str) -> str:
    """UTF-8 cannot hold half of a pair, which an escape can."""
    return raw.encode(errors="backslashreplace").decode()


def with_plurals(siblings: Sequence[tuple[str, Value]], size: int, separator: str) -> list[Value | Plural]:
    """The strings of a mapping that has `size` members, by name, with the forms of each plural gathered.

    Rails makes a mapping of the categories. i18next adds them to a key, as in `files_one`.
    """
    groups: dict[str, dict[str, Value]] = {}
    for name, value in siblings:
        stem, mark, category = name.rpartition("_")
        if category in CATEGORIES and value.key.endswith(name) and not value.is_setting:
            groups.setdefault(stem + mark, {})[category] = value
    plurals = [
        Plural(forms, separator, stem.endswith("_ordinal_"), zero_is_exact=True)
        for stem, forms in groups.items()
        if (stem or len(forms) == size) and _is_plural(forms)
    ]
    taken = {value.key for plural in plurals for value in plural.forms.values()}
    return [*(value for _, value in siblings if value.key not in taken), *plurals]


def _is_plural(forms: Mapping[str, Value]) -> bool:
    """Neither `gender_other` alone is one, nor `reason_one`, `reason_two` and `reason_other`."""
    if "other" not in forms:
        return False
    shows_count = re.search(r"(?i)\bcount\b\W*\}|PluralCount|%d", forms["other"].text)
    return bool(shows_count) or ("one" in forms and "two" not in forms)


@dataclass(frozen=True)
class KeyedReader:
    """Makes a format's reader of the function that finds its strings."""

    find_strings: Callable[[Source], KeyedFile]

    def __call__(self, source: Source) -> Draft:
        return _draft(self.find_strings, source)


def _draft(read: Callable[[Source], KeyedFile], source: Source) -> Draft:
    file = read(source)
    read = file.find_in_target or read
    present = read(source.existing) if source.existing and source.existing.data.strip() else None

    def catalogue(source: Source) -> Catalogue:
        plan = _Plan(source, file, present)
        keys = {entry.key for entry in plan.entries}
        leftovers = {key: old.reading for key, old in plan.old.items() if key not in keys}
        return catalogue_of(source, plan.entries, plan.write, leftovers)

    draft = catalogue_draft(source, catalogue, file.language.text if file.language else None)
    return replace(draft, strings={key: value.text for key, value in file.values.items()})


@dataclass(frozen=True, slots=True)
class OutputString:
    """A string of the translation. `value` is the source's string that it is made from."""

    key: str
    value: Value
    message: Message | None
    known: str | None


class _Plan:
    """The strings that the translation will have, and how to write them into the source's text."""

    def __init__(self, source: Source, file: KeyedFile, present: KeyedFile | None) -> None:
        self._source, self._file, self._present = source, file, present
        self.old = present.values if present else {}
        self.entries: list[Entry] = []
        self._singles: list[OutputString] = []
        self._plurals: list[tuple[Plural, dict[str, OutputString]]] = []
        for item in sorted(file.items, key=_start):
            if isinstance(item, Plural):
                self._plurals.append((item, dict(self._forms(item))))
            else:
                self._singles.append(self._output(item.key, item))

    def _message(self, value: Value, count: int | None = None) -> Message:
        return Message(value.text, f"line {value.line}", self._source, value.dialect, count)

    def _output(self, key: str, value: Value, count: int | None = None, **details: Any) -> OutputString:
        known = value.known(self._source.target) if value.known and self._source.target else None
        message = None if value.is_setting or known else self._message(value, count)
        old = self.old.get(key)
        is_null = old and message and old.is_setting and old.text in ("null", "~")  # Some tools export that.
        existing = old.reading if old and not is_null else None
        passages = message.passages if message else ()
        details["former_key"] = self._present.former_keys.get(key) if self._present else None
        place, messages = f"line {value.line}", [message] if message else []
        self.entries.append(
            Entry(key, value.reading, place, passages, existing, messages=messages, **details)
        )
        return OutputString(key, value, message, known)

    def _forms(self, plural: Plural) -> Iterator[tuple[str, OutputString]]:
        other = plural.forms["other"]
        wanted = {
            each.name: each for each in categories_for(self._source.target, plural.forms, plural.ordinal)
        }
        for name in CATEGORIES:
            key = _renamed(other.key, name)
            is_exact = name == "zero" and plural.zero_is_exact and name in plural.forms
            if name in wanted or is_exact or key in self.old:
                category = wanted.get(name, Category(name))
                count = None if plural.ordinal else category.sample
                is_rare = self._source.target and name != "other" and not (category.numbers or is_exact)
                value, fallback = self._source_form(plural, category), other.key if is_rare else None
                yield name, self._output(key, value, count, category=name, fallback=fallback)

    def _source_form(self, plural: Plural, category: Category) -> Value:
        other, own = plural.forms["other"], plural.forms.get(category.name)
        if own is None or (plural.ordinal and self._source.target):  # "2nd" says nothing of other languages.
            return other
        if own is not other and category.is_shared:
            return own if says_the_same(self._message(own), self._message(other)) else other
        return own

    def write(self, translations: Translations, kept: Collection[str], target: str | None) -> bytes:
        def serialised(output: OutputString, place: Value) -> str:
            if output.key not in kept:
                text = (
                    output.message.render(translations)
                    if output.message
                    else output.known or output.value.text
                )
            elif output.value.is_setting or self.old[output.key].is_setting:
                text = output.value.text  # Another could change the file's keys, as a table's other cells do.
            elif self._present and self.old[output.key].is_portable:
                return self._present.text[slice(*self.old[output.key].span)]
            else:
                text = self.old[output.key].text
            if text == output.value.text and (place is output.value or output.value.is_portable):
                return self._file.text[slice(*output.value.span)]
            return output.value.serialise(text)

        edits = [(*span, "") for span in self._file.omitted]
        for output in self._singles:
            value, raw = output.value, serialised(output, output.value)
            edits.append((*value.span, raw))
            if value.opening and raw != self._file.text[slice(*value.span)]:
                edits.append((value.member[0], value.span[0], value.opening(raw)))
        for plural, outputs in self._plurals:
            places = {name: plural.forms.get(name, plural.forms["other"]) for name in outputs}
            forms = {name: serialised(output, places[name]) for name, output in outputs.items()}
            edits += _plural_edits(self._file.text, plural, forms)
        edits += self._language_edits(self._source.target or target)
        edits.sort(key=lambda edit: edit[:2])
        return self._file.encode(self._file.finished("".join(splice(self._file.text, edits))))

    def _language_edits(self, target: str | None) -> list[_Edit]:
        stated, present = self._file.language, self._present and self._present.language
        if not stated or not target:
            return []
        if present and known_language(present.text) == known_language(target):
            target = present.text
        return [(*stated.span, stated.serialise(target))]


def _start(item: Value | Plural) -> Range:
    return item.forms["other"].span if isinstance(item, Plural) else item.span


def _renamed(text: str, category: str) -> str:
    before, _, after = text.rpartition("other")
    return before + category + after


def _plural_edits(text: str, plural: Plural, raw_forms: Mapping[str, str]) -> Iterator[_Edit]:
    """A new form is written as `other` is, before the next in CLDR's order."""
    other = plural.forms["other"]
    head, tail = text[other.member[0] : other.span[0]], text[other.span[1] : other.member[1]]
    for name, raw in raw_forms.items():
        if name in plural.forms:
            yield (*plural.forms[name].span, raw)
            continue
        later = (each for each in CATEGORIES[CATEGORIES.index(name) :] if each in raw_forms)
        start = next(plural.forms[each].member[0] for each in later if each in plural.forms)
        yield start, start, _renamed(head, name) + raw + tail + plural.separator + _indent(text, start)
    for name, value in plural.forms.items():
        if name not in raw_forms:
            yield (*_with_separator(text, value.member, plural.separator, value.span < other.span), "")


def _space_before(text: str, offset: int) -> int:
    while offset and text[offset - 1].isspace():
        offset -= 1
    return offset


def _indent(text: str, start: int) -> str:
    """The white space that puts a member in line with the one at `start`."""
    space = text[_space_before(text, start) : start]
    return space[space.rfind("\n") :] if "\n" in space else space


def _with_separator(text: str, member: Range, separator: str, is_followed: bool) -> Range:
    start, end = member
    if is_followed:
        following = re.compile(rf"\s*(?:{re.escape(separator)}\s*)?").match(text, end)
        return start, following.end() if following else end
    start = _space_before(text, start)
    return (start - len(separator) if text.endswith(separator, 0, start) else start), end
