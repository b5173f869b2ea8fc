"""gettext's PO and POT files. New translations are marked fuzzy; every other line is copied."""

import dataclasses
import functools
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from dragoman.documents.catalogues.keyed import Keys
from dragoman.documents.catalogues.messages import Dialect, Message, says_the_same
from dragoman.documents.catalogues.plurals import PluralRule, stated_rule, usual_rule
from dragoman.documents.document import Catalogue, Draft, Entry, Source, catalogue_draft, catalogue_of
from dragoman.documents.tokens import Translations
from dragoman.errors import DragomanError
from dragoman.languages.codes import known_language
from dragoman.text.forms import Form
from dragoman.text.offsets import splice

_STRING = r'"((?:[^"\\]++|\\.)*+)"'
_LINE = re.compile(
    rf"\s*(msgctxt|msgid_plural|msgid|msgstr(?:\s*\[\s*\d{{1,2}}\s*\])?|domain)?\s*+(?P<strings>(?:{_STRING}\s*+)*+)(#.*)?"
)
_ESCAPES = dict(zip('abfnrtv"\\', '\a\b\f\n\r\t\v"\\', strict=True))
_ESCAPED = re.compile(r"((?:\\[0-7]{1,3}|\\x[0-9a-fA-F]{1,2})+)|\\(.)")
_QUOTING = str.maketrans({character: f"\\{letter}" for letter, character in _ESCAPES.items()})
_WIDTH = 79
_ROW = re.compile(rf".{{1,{_WIDTH - 2}}}$|.{{0,{_WIDTH - 3}}} |[^ ]+ ?")
_CHARSET = re.compile(rb'(?m)^[^#\n]*"Content-Type:[^"\n]*charset=([\w.:-]+)')
# Programs put their translators' names in these, and hide them while they are empty.
_CREDITS = {"translator-credits", "translator_credits", "Your names", "Your emails"}
_CAN_NUMBER = {"c-format", "objc-format", "php-format", "java-printf-format"}
_OBSOLETE = re.compile(r"\s*#~(\|)? ?")
_TRANSLATORS_COMMENT = re.compile(r"#(?![.:,|~])")

_Lines = tuple[int, int, list[str]]
"""The lines to write in place of `lines[start:stop]`."""


@dataclass
class Field:
    """A keyword's string, which is written on `lines[start:stop]`."""

    start: int
    stop: int
    parts: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return _ESCAPED.sub(_unescape, "".join(self.parts))


@dataclass
class PoEntry:
    fields: dict[str, Field] = field(default_factory=dict)
    flags: list[str] = field(default_factory=list)
    flag_line: int | None = None
    """The line that holds its flags, if any."""
    body_line: int | None = None
    """The first line after its comments, before which flags belong."""
    comment_lines: list[int] = field(default_factory=list)

    @property
    def translations(self) -> dict[str, Field]:
        return {keyword: found for keyword, found in self.fields.items() if keyword.startswith("msgstr")}

    @property
    def key(self) -> str:
        """As gettext joins a context and a message."""
        return "\x04".join(self.fields[name].text for name in ("msgctxt", "msgid") if name in self.fields)

    @property
    def reading(self) -> str:
        return "\n".join(found.text for found in self.translations.values())

    @property
    def is_plural(self) -> bool:
        return "msgid_plural" in self.fields


class PoFile:
    """With `revive`, obsolete entries are read like the others."""

    def __init__(self, source: Source, revive: bool = False) -> None:
        declared = _CHARSET.search(source.data[: 1 << 16])
        self.text, layout = source.text(declared[1].decode() if declared else None)
        self.layout = dataclasses.replace(layout, has_bom=False)  # gettext refuses a file that has one.
        self.lines = self.written = self.text.split("\n")
        if revive:
            self.lines = [_revived(line) for line in self.lines]
        self.header: PoEntry | None = None
        self.entries: dict[str, PoEntry] = {}
        keys = Keys()
        for entry in _entries(self.lines, source.name):
            if not self.header and _is_header(entry):
                self.header = entry
            else:
                self.entries[keys.unique(entry.key)] = entry
        self.stated = self.header.fields["msgstr"].text if self.header else ""

    def is_obsolete(self, entry: PoEntry) -> bool:
        return bool(_OBSOLETE.match(self.written[entry.fields["msgid"].start]))

    def comments(self, entry: PoEntry) -> list[str]:
        """The translator's own."""
        lines = (self.lines[index] for index in entry.comment_lines)
        return [line for line in lines if _TRANSLATORS_COMMENT.match(line.strip())]


@dataclass(frozen=True)
class _EntryPlan:
    """An entry, a message for its msgid and its msgid_plural, and where its translation so far stands."""

    entry: PoEntry
    messages: list[Message]
    old: PoEntry
    old_file: PoFile
    inflected: Mapping[int | None, Message] = field(default_factory=dict)
    """Where the language has several plurals: the msgid_plural, by the number that the model reads in it."""

    @property
    def wanted(self) -> list[Message]:
        """Those that are translated."""
        return [self.messages[0], *self.inflected.values()] if self.inflected else self.messages

    @property
    def is_done(self) -> bool:
        return all(found.text for found in self.old.translations.values())


def read(source: Source) -> Draft:
    file = PoFile(source)
    present = PoFile(source.existing, revive=True) if source.existing else None
    _warn_of_repeats(file, source)
    stated = present.stated if present and present.header else file.stated
    language = _header_field(stated, "Language") or _header_field(stated, "X-Language")
    plan = functools.partial(_catalogue, file, present, stated, language)
    draft = catalogue_draft(
        source, plan, _header_field(stated, "X-Source-Language") or None, language or None
    )
    return dataclasses.replace(draft, strings={key: entry.reading for key, entry in file.entries.items()})


def _catalogue(file: PoFile, present: PoFile | None, stated: str, language: str, source: Source) -> Catalogue:
    """`stated` is the header that counts, and `language` the one that it names."""
    source = dataclasses.replace(source, target=source.target or language or None)

    def rule_for(target: str | None) -> PluralRule:
        same = not target or known_language(target) == known_language(language)
        return stated_rule(_header_field(stated, "Plural-Forms")) or usual_rule(language if same else target)

    planned = rule_for(source.target)
    plans = {key: _plan(key, file, present, source, planned) for key in file.entries}
    _warn_of_fuzzy(plans.values(), source)
    used = {key for key, plan in plans.items() if plan.old_file is present}
    unused = {k: old for k, old in (present.entries if present else {}).items() if k not in used}
    leftovers = {key: old.reading for key, old in unused.items() if old.reading.strip()}

    @functools.cache
    def known() -> Mapping[str, PoEntry]:
        """gettext allows no obsolete entry beside another with the same message."""
        return PoFile(source, revive=True).entries

    def lost() -> list[str]:
        finished = {key: text for key, text in leftovers.items() if "fuzzy" not in unused[key].flags}
        return [text for key, text in finished.items() if key in known() and known()[key].reading != text]

    def write(translations: Translations, kept: Collection[str], target: str | None) -> bytes:
        rule = rule_for(target)
        new = {key: plan for key, plan in plans.items() if key not in kept and plan.messages}
        edits = [edit for plan in new.values() for edit in _edits(plan, translations, rule, file)]
        edits += [edit for key in used for edit in _carried(plans[key], file, key in kept)]
        needed_rule = rule if any(plan.entry.is_plural for plan in new.values()) else None
        updated = _updated_header(stated, None if language or not new else target, needed_rule)
        edits += _header_edits(file, present, updated, bool(new))
        lines = [line for part in splice(file.lines, sorted(edits, key=_edit_order)) for line in part]
        if present and leftovers:
            gone = [unused[key] for key in leftovers if key not in known()]
            lines += [line for old in gone for line in as_obsolete(old, present)]
        return file.layout.encode("\n".join(lines))

    entries = [_listed(key, plan, present) for key, plan in plans.items()]
    plurals = {key: old.translations for key, old in unused.items() if old.is_plural}
    forms = {key: {name: found.text for name, found in own.items()} for key, own in plurals.items()}
    catalogue = catalogue_of(source, entries, write, leftovers)
    return dataclasses.replace(catalogue, leftover_forms=forms, lost=lost)


def _revived(line: str) -> str:
    found = _OBSOLETE.match(line)
    return ("#| " if found[1] else "") + line[found.end() :] if found else line


def _warn_of_repeats(file: PoFile, source: Source) -> None:
    if repeat := next((entry for key, entry in file.entries.items() if key != entry.key), None):
        source.warn(
            f"{source.name}, line {repeat.fields['msgid'].start + 1} repeats a message, so gettext will "
            "refuse the file, translated or not. `msguniq` merges repeats."
        )


def _warn_of_fuzzy(plans: Collection[_EntryPlan], source: Source) -> None:
    count = sum(plan.is_done and "fuzzy" in plan.old.flags for plan in plans)
    if count and not source.redo_fuzzy:
        name = (source.existing or source).name
        source.warn(
            f"{name}: {count} fuzzy translation{'s were' if count > 1 else ' was'} "
            "kept. After `msgmerge`, one may be that of another message. "
            "To replace them, add --redo-fuzzy."
        )


def _is_header(entry: PoEntry) -> bool:
    return entry.fields.keys() == {"msgid", "msgstr"} and not entry.fields["msgid"].text


def _plan(key: str, file: PoFile, present: PoFile | None, source: Source, rule: PluralRule) -> _EntryPlan:
    entry = file.entries[key]
    originals = [entry.fields[keyword] for keyword in ("msgid", "msgid_plural") if keyword in entry.fields]
    dialect = Dialect(entry.flags, not _CAN_NUMBER.isdisjoint(entry.flags))
    messages = [
        Message(each.text, f"line {each.start + 1}", source, dialect, count)
        for each, count in zip(originals, [1, None] if entry.is_plural else [None], strict=True)
        if originals[0].text and originals[0].text not in _CREDITS
    ]
    inflected = {}
    if len(messages) > 1 and rule.count > 2:
        fits, place = _singular_fits(messages, rule), f"line {originals[1].start + 1}"
        counts = (count for form, count in enumerate(rule.samples) if not (fits and form == rule.singular))
        inflected = {count: Message(messages[1].text, place, source, dialect, count) for count in counts}
    old = present.entries.get(key) if present else None
    if present and old and old.reading.strip():
        if old.is_plural == entry.is_plural:
            return _EntryPlan(entry, messages, old, present, inflected)
        source.warn(
            f"{source.name}, line {originals[0].start + 1} has gained or lost its plural, so it is "
            f"translated again. Its translation was {old.reading!r}."
        )
    return _EntryPlan(entry, messages, entry, file, inflected)


def _listed(key: str, plan: _EntryPlan, present: PoFile | None) -> Entry:
    sources = [message.text for message in plan.messages] or [""]
    forms = [
        Form(name, sources[-1 if index else 0], found.text)
        for index, (name, found) in enumerate(plan.old.translations.items())
    ]
    return Entry(
        key,
        "\n".join(message.text for message in plan.messages),
        f"line {plan.entry.fields['msgid'].start + 1}",
        [passage for message in plan.wanted for passage in message.passages],
        plan.old.reading if plan.is_done else None,
        "fuzzy" in plan.old.flags,
        messages=plan.wanted,
        is_elsewhere=plan.old_file is not present or plan.old_file.is_obsolete(plan.old),
        forms=forms if plan.entry.is_plural else (),
    )


def marked(entry: PoEntry, lines: Sequence[str], is_fuzzy: bool) -> Iterator[_Lines]:
    if ("fuzzy" in entry.flags) == is_fuzzy:
        return
    if entry.flag_line is None:
        assert entry.body_line is not None
        yield entry.body_line, entry.body_line, ["#, fuzzy"]
    elif is_fuzzy:
        yield entry.flag_line, entry.flag_line + 1, [lines[entry.flag_line].replace("#,", "#, fuzzy,", 1)]
    else:
        rest = ", ".join(flag for flag in entry.flags if flag != "fuzzy")
        yield entry.flag_line, entry.flag_line + 1, [f"#, {rest}"] if rest else []


def translation_lines(entry: PoEntry) -> tuple[int, int]:
    fields = entry.translations.values()
    return min(found.start for found in fields), max(found.stop for found in fields)


def _edits(plan: _EntryPlan, translations: Translations, rule: PluralRule, file: PoFile) -> Iterator[_Lines]:
    """The finished forms of an unfinished plural stay."""
    yield from marked(plan.entry, file.lines, True)
    begun = {} if plan.is_done else {name: each for name, each in plan.old.translations.items() if each.text}
    written = {name: field_lines(name, text) for name, text in _forms(plan, translations, rule).items()}
    written |= {name: plan.old_file.lines[each.start : each.stop] for name, each in begun.items()}
    yield (*translation_lines(plan.entry), [line for lines in written.values() for line in lines])


def _carried(plan: _EntryPlan, file: PoFile, is_kept: bool) -> Iterator[_Lines]:
    """What an entry takes over from the existing file: its comments, and a translation that is kept."""
    entry, own = plan.entry, file.comments(plan.entry)
    first = first_line(entry)
    if comments := [line for line in plan.old_file.comments(plan.old) if line not in own]:
        yield first, first, comments
    if is_kept:
        yield from marked(entry, file.lines, "fuzzy" in plan.old.flags)
        yield (*translation_lines(entry), plan.old_file.lines[slice(*translation_lines(plan.old))])


def as_obsolete(entry: PoEntry, file: PoFile) -> list[str]:
    """As `msgmerge` keeps a translation whose message is gone."""
    body = [f"#~ {line}" for found in entry.fields.values() for line in file.lines[found.start : found.stop]]
    return [*file.comments(entry), *(["#, fuzzy"] if "fuzzy" in entry.flags else []), *body, ""]


def _forms(plan: _EntryPlan, translations: Translations, rule: PluralRule) -> dict[str, str]:
    singular, *plurals = plan.wanted
    if not plurals:
        return {"msgstr": singular.render(translations)}
    forms = [plan.inflected.get(count, plurals[-1]) for count in rule.samples]
    if _singular_fits(plan.messages, rule):
        forms = [singular if n == rule.singular else form for n, form in enumerate(forms)]
    return {f"msgstr[{n}]": form.render(translations) for n, form in enumerate(forms)}


def _singular_fits(messages: Sequence[Message], rule: PluralRule) -> bool:
    return rule.count > 1 and (says_the_same(*messages) or not rule.singular_is_shared)


def _header_edits(file: PoFile, present: PoFile | None, text: str, has_new: bool) -> Iterator[_Lines]:
    """The existing file's header, with its comments, takes the place of a template's."""
    owner = present if present and present.header else file
    if not owner.header:
        if has_new or not file.text.isascii():
            yield 0, 0, ['msgid ""', *field_lines("msgstr", text), ""]
        return
    old = owner.header.fields["msgstr"]
    lines = owner.lines[old.start : old.stop] if text == owner.stated else field_lines("msgstr", text)
    whole = owner.lines[first_line(owner.header) : old.start] + lines
    if file.header:
        yield first_line(file.header), file.header.fields["msgstr"].stop, whole
    else:
        yield 0, 0, [*whole, ""]


def first_line(entry: PoEntry) -> int:
    return min([*entry.comment_lines, *(found.start for found in entry.fields.values())])


def _header_field(header: str, name: str) -> str:
    found = re.search(rf"(?im)^{name}:(.*)", header)
    return found[1].strip() if found else ""


def _updated_header(header: str, language: str | None, rule: PluralRule | None) -> str:
    changes = {}
    if not _header_field(header, "Content-Type").lower().endswith("charset=utf-8"):
        changes["Content-Type"] = "text/plain; charset=UTF-8"
    if language:
        changes["Language"] = language.replace("-", "_")
    if rule and rule.header != _header_field(header, "Plural-Forms"):
        changes["Plural-Forms"] = rule.header
    for name, value in changes.items():
        header, count = re.subn(rf"(?im)^{name}:.*", f"{name}: {value}".replace("\\", ""), header, count=1)
        if not count:
            ended = header if header[-1:] in ("", "\n") else header + "\n"
            header = f"{ended}{name}: {value}\n"
    return header


def _edit_order(edit: _Lines) -> tuple[int, int, bool, bool]:
    """At one line, a new header comes first, then comments, then flags."""
    start, stop, written = edit
    return start, stop, written == ["#, fuzzy"], written[-1:] != [""]


def _entries(lines: Sequence[str], name: str) -> Iterator[PoEntry]:
    entry = PoEntry()
    current: Field | None = None
    for index, line in enumerate(lines):
        line = line.strip().lstrip("\ufeff")
        found = None if line.startswith("#") else _LINE.fullmatch(line)
        keyword = re.sub(r"\s", "", found[1] or "") if found else ""
        if entry.translations and (line.startswith("#") or keyword in ("msgctxt", "msgid", "domain")):
            yield entry
            entry, current = PoEntry(), None
        if not line or keyword == "domain":
            continue
        if line.startswith("#"):
            entry = _with_comment(entry, line, index)
            continue
        if not found or not (keyword or current) or not _may_follow(keyword, entry):
            raise _fault(name, index, "this is not a line of a PO file, or it is out of place")
        if keyword:
            current = entry.fields[keyword] = Field(index, index)
            entry.body_line = index if entry.body_line is None else entry.body_line
        assert current
        current.parts += re.findall(_STRING, found["strings"])
        current.stop = index + 1
    if entry.translations:
        yield entry
    elif current:
        raise _fault(name, current.start, "this message has no msgstr")


def _with_comment(entry: PoEntry, line: str, index: int) -> PoEntry:
    if line.startswith("#~") and not entry.fields:  # The comments so far were an obsolete entry's.
        return PoEntry()
    entry.comment_lines.append(index)
    if line.startswith("#,"):
        entry.flags += [flag.strip() for flag in line[2:].split(",")]
        entry.flag_line = index
    elif line.startswith("#|") and entry.body_line is None:
        entry.body_line = index
    return entry


def _may_follow(keyword: str, entry: PoEntry) -> bool:
    return keyword not in entry.fields and (keyword in ("", "msgctxt", "msgid") or "msgid" in entry.fields)


def _fault(name: str, index: int, problem: str) -> DragomanError:
    return DragomanError(f"{name}, line {index + 1}: {problem}. Fix it; `msgfmt --check` tells more.")


def _unescape(found: re.Match[str]) -> str:
    if not found[1]:
        return _ESCAPES.get(found[2], found[2])
    codes = [int(code[1:], 16) if code[0] == "x" else int(code, 8) % 256 for code in found[1].split("\\")[1:]]
    try:
        return bytes(codes).decode()
    except UnicodeDecodeError:
        return bytes(codes).decode("latin-1")


def field_lines(keyword: str, text: str) -> list[str]:
    """Wrapped after line ends and at spaces, as gettext's own tools do."""
    whole = f'{keyword} "{text.translate(_QUOTING)}"'
    if len(whole) <= _WIDTH and "\n" not in text[:-1]:
        return [whole]
    lines = [line.translate(_QUOTING) for line in re.findall(r"[^\n]*\n|[^\n]+", text)]
    return [f'{keyword} ""', *(f'"{row}"' for line in lines for row in _ROW.findall(line))]
