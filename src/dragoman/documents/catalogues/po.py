"""gettext's PO and POT files. Empty translations are filled and marked fuzzy; every other line is copied."""

import dataclasses
import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from dragoman.documents.blocks import Block, Token, Translations, new_text, passages_in
from dragoman.documents.catalogues.messages import Message
from dragoman.documents.catalogues.plurals import PluralRule, stated_rule, usual_rule
from dragoman.documents.document import Document, Source
from dragoman.errors import DragomanError, warn
from dragoman.languages import known_language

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
# A menu's access key: "&File", "E_xit", but neither "R&D" nor "file_name" nor "&amp;".
_ACCESS_KEY = re.compile(r"(?:(?<![^\s(\"'])|\b[A-Z][a-z]*(?=.[a-z]))([&_])(?=[^\W\d_]+(?![\w;]))")
_LONGEST_LABEL = 80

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
class Entry:
    fields: dict[str, Field] = field(default_factory=dict)
    flags: list[str] = field(default_factory=list)
    flag_line: int | None = None
    """The line that holds its flags, if any."""
    body_line: int | None = None
    """The first line after its comments, before which flags belong."""

    @property
    def translations(self) -> dict[str, Field]:
        return {keyword: found for keyword, found in self.fields.items() if keyword.startswith("msgstr")}


@dataclass(frozen=True)
class _Task:
    """An entry with an empty translation, and a block for its msgid and its msgid_plural."""

    entry: Entry
    blocks: list[Block]


def read(source: Source) -> Document:
    declared = _CHARSET.search(source.data[: 1 << 16])
    text, layout = source.text(declared[1].decode() if declared else None)
    layout = dataclasses.replace(layout, has_bom=False)  # gettext refuses a file that has one.
    lines = text.split("\n")
    everything = list(_entries(lines, source.name))
    _warn_of_repeats(everything, source.name)
    header = next((entry for entry in everything if _is_header(entry)), None)
    stated = header.fields["msgstr"].text if header else ""
    tasks = [_task(entry, source.name) for entry in everything if _is_open(entry)]
    language = _header_field(stated, "Language") or _header_field(stated, "X-Language")

    def assemble(translations: Translations, target: str | None) -> bytes:
        same = not target or known_language(target) == known_language(language)
        rule = stated_rule(_header_field(stated, "Plural-Forms")) or usual_rule(language if same else target)
        edits = [edit for task in tasks for edit in _edits(task, translations, rule, lines)]
        needed_rule = rule if any(len(task.blocks) > 1 for task in tasks) else None
        updated = _updated_header(stated, None if language or not tasks else target, needed_rule)
        if header and updated != stated:
            old = header.fields["msgstr"]
            edits.append((old.start, old.stop, _field_lines("msgstr", updated)))
        elif not header and (tasks or not text.isascii()):
            edits.append((0, 0, ['msgid ""', *_field_lines("msgstr", updated), ""]))
        return layout.encode("\n".join(_edited(lines, edits)))

    passages = passages_in(block for task in tasks for block in task.blocks)
    return Document(passages, assemble, _header_field(stated, "X-Source-Language") or None, language or None)


def _warn_of_repeats(everything: Sequence[Entry], name: str) -> None:
    seen = set()
    for entry in everything:
        key = tuple(entry.fields[keyword].text for keyword in ("msgctxt", "msgid") if keyword in entry.fields)
        if key in seen:
            warn(
                f"{name}, line {entry.fields['msgid'].start + 1} repeats a message, so gettext will refuse "
                "the file, translated or not. `msguniq` merges repeats."
            )
            return
        seen.add(key)


def _is_header(entry: Entry) -> bool:
    return entry.fields.keys() == {"msgid", "msgstr"} and not entry.fields["msgid"].text


def _is_open(entry: Entry) -> bool:
    message = entry.fields["msgid"].text
    return bool(message) and message not in _CREDITS and not all(f.text for f in entry.translations.values())


def _task(entry: Entry, name: str) -> _Task:
    originals = [entry.fields[keyword] for keyword in ("msgid", "msgid_plural") if keyword in entry.fields]
    return _Task(entry, [_block(found.text, entry.flags, name, found.start + 1) for found in originals])


def _block(text: str, flags: Sequence[str], name: str, line: int) -> Block:
    keys = list(_ACCESS_KEY.finditer(text)) if len(text) <= _LONGEST_LABEL else []
    sign, letter, label = "", "", text
    if len(keys) == 1 and text.count(keys[0][1]) == 1:
        sign, letter, label = keys[0][1], text[keys[0].end()], text.replace(keys[0][1], "")
    message = Message(label, f"{name}, line {line}", flags)
    tokens = list(message.tokens(label))
    write = functools.partial(message.write, tokens)
    return Block(tokens, lambda filled: write(_with_access_key(filled, sign, letter)), f"line {line}", text)


def _with_access_key(tokens: Sequence[Token], sign: str, letter: str) -> Sequence[Token]:
    """Before the same letter if the translation has it, or else before its first."""
    if not sign:
        return tokens
    for pattern in (rf"\b{letter}", letter, r"[^\W\d_]", ""):
        for index, token in enumerate(tokens):
            if token.kind == "new" and (found := re.search(pattern, token.text, re.IGNORECASE)):
                marked = new_text(token.text[: found.start()] + sign + token.text[found.start() :])
                return [*tokens[:index], marked, *tokens[index + 1 :]]
    return tokens


def _edits(
    task: _Task, translations: Translations, rule: PluralRule, lines: Sequence[str]
) -> Iterator[_Lines]:
    entry = task.entry
    if entry.flag_line is None:
        assert entry.body_line is not None
        yield entry.body_line, entry.body_line, ["#, fuzzy"]
    elif "fuzzy" not in entry.flags:
        yield entry.flag_line, entry.flag_line + 1, [lines[entry.flag_line].replace("#,", "#, fuzzy,", 1)]
    old = entry.translations
    new = _forms(task, translations, rule)
    written: list[str] = []
    for keyword in [*new, *(keyword for keyword in old if keyword not in new and old[keyword].text)]:
        kept = old.get(keyword)
        written += (
            lines[kept.start : kept.stop] if kept and kept.text else _field_lines(keyword, new[keyword])
        )
    yield min(field.start for field in old.values()), max(field.stop for field in old.values()), written


def _forms(task: _Task, translations: Translations, rule: PluralRule) -> dict[str, str]:
    """The model knows one plural. It goes into every form that the singular does not fit."""
    singular, *plural = (block.render(translations) for block in task.blocks)
    if not plural:
        return {"msgstr": singular}
    values = [{token.raw for token in block.tokens if token.kind == "atom"} for block in task.blocks]
    fits = rule.count > 1 and (values[0] == values[1] or not rule.singular_is_shared)
    return {f"msgstr[{n}]": singular if fits and n == rule.singular else plural[0] for n in range(rule.count)}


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


def _edited(lines: Sequence[str], edits: Sequence[_Lines]) -> Iterator[str]:
    done = 0
    for start, stop, written in sorted(edits, key=lambda edit: (edit[0], edit[1], edit[2] == ["#, fuzzy"])):
        yield from lines[done:start]
        yield from written
        done = stop
    yield from lines[done:]


def _entries(lines: Sequence[str], name: str) -> Iterator[Entry]:
    entry = Entry()
    current: Field | None = None
    for index, line in enumerate(lines):
        line = line.strip().lstrip("\ufeff")
        found = None if line.startswith("#") else _LINE.fullmatch(line)
        keyword = re.sub(r"\s", "", found[1] or "") if found else ""
        if entry.translations and (line.startswith("#") or keyword in ("msgctxt", "msgid", "domain")):
            yield entry
            entry, current = Entry(), None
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


def _with_comment(entry: Entry, line: str, index: int) -> Entry:
    if line.startswith("#~") and not entry.fields:  # The comments so far were an obsolete entry's.
        return Entry()
    if line.startswith("#,"):
        entry.flags += [flag.strip() for flag in line[2:].split(",")]
        entry.flag_line = index
    elif line.startswith("#|") and entry.body_line is None:
        entry.body_line = index
    return entry


def _may_follow(keyword: str, entry: Entry) -> bool:
    return keyword not in entry.fields and (keyword in ("", "msgctxt", "msgid") or "msgid" in entry.fields)


def _fault(name: str, index: int, problem: str) -> DragomanError:
    return DragomanError(f"{name}, line {index + 1}: {problem}. Mend it; `msgfmt --check` tells more.")


def _unescape(found: re.Match[str]) -> str:
    if not found[1]:
        return _ESCAPES.get(found[2], found[2])
    codes = [int(code[1:], 16) if code[0] == "x" else int(code, 8) % 256 for code in found[1].split("\\")[1:]]
    try:
        return bytes(codes).decode()
    except UnicodeDecodeError:
        return bytes(codes).decode("latin-1")


def _field_lines(keyword: str, text: str) -> list[str]:
    """Wrapped after line ends and at spaces, as gettext's own tools do."""
    whole = f'{keyword} "{text.translate(_QUOTING)}"'
    if len(whole) <= _WIDTH and "\n" not in text[:-1]:
        return [whole]
    lines = [line.translate(_QUOTING) for line in re.findall(r"[^\n]*\n|[^\n]+", text)]
    return [f'{keyword} ""', *(f'"{row}"' for line in lines for row in _ROW.findall(line))]
