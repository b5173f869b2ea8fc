"""gettext's PO and POT files. Empty translations are filled and marked fuzzy; every other line is copied."""

import dataclasses
import functools
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from dragoman.documents.blocks import Block, Document, Translations, passages_in
from dragoman.documents.catalogues.messages import Message
from dragoman.documents.catalogues.plurals import PluralRule, stated_rule, usual_rule
from dragoman.documents.catalogues.po_syntax import Entry, entries, field_lines
from dragoman.documents.pieces import Piece
from dragoman.documents.source import Source
from dragoman.errors import DragomanWarning
from dragoman.languages import known_language

_CHARSET = re.compile(rb'(?m)^[^#\n]*"Content-Type:[^"\n]*charset=([\w.:-]+)')
# Programs put their translators' names in these, and hide them while they are empty.
_CREDITS = {"translator-credits", "translator_credits", "Your names", "Your emails"}
# A menu's access key: "&File", "E_xit", but neither "R&D" nor "file_name" nor "&amp;".
_ACCESS_KEY = re.compile(r"(?:(?<![^\s(\"'])|\b[A-Z][a-z]*(?=.[a-z]))([&_])(?=[^\W\d_]+(?![\w;]))")
_LONGEST_LABEL = 80

Edit = tuple[int, int, list[str]]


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
    everything = list(entries(lines, source.name))
    _warn_of_repeats(everything, source.name)
    header = next((entry for entry in everything if _is_header(entry)), None)
    stated = header.fields["msgstr"].text if header else ""
    tasks = [_task(entry, source.name) for entry in everything if _is_open(entry)]
    language = _header_field(stated, "Language") or _header_field(stated, "X-Language")

    def assemble(translations: Translations, target: str | None) -> bytes:
        same = not target or known_language(target) == known_language(language)
        rule = stated_rule(_header_field(stated, "Plural-Forms")) or usual_rule(language if same else target)
        edits = [edit for task in tasks for edit in _edits(task, translations, rule, lines)]
        has_plurals = any(len(task.blocks) > 1 for task in tasks)
        updated = _updated_header(stated, None if language or not tasks else target, has_plurals and rule)
        if header and updated != stated:
            old = header.fields["msgstr"]
            edits.append((old.start, old.stop, field_lines("msgstr", updated)))
        elif not header and (tasks or not text.isascii()):
            edits.append((0, 0, ['msgid ""', *field_lines("msgstr", updated), ""]))
        return layout.encode("\n".join(_edited(lines, edits)))

    passages = passages_in(block for task in tasks for block in task.blocks)
    return Document(passages, assemble, _header_field(stated, "X-Source-Language") or None, language or None)


def _warn_of_repeats(everything: Sequence[Entry], name: str) -> None:
    seen = set()
    for entry in everything:
        key = tuple(entry.fields[keyword].text for keyword in ("msgctxt", "msgid") if keyword in entry.fields)
        if key in seen:
            warnings.warn(
                f"{name}, line {entry.fields['msgid'].start + 1} repeats a message, so gettext will refuse "
                "the file, translated or not. `msguniq` merges repeats.",
                DragomanWarning,
                stacklevel=2,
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
    pieces = list(message.pieces(label))
    write = functools.partial(message.write, pieces)
    return Block(pieces, lambda filled: write(_with_access_key(filled, sign, letter)), f"line {line}", text)


def _with_access_key(pieces: Sequence[Piece], sign: str, letter: str) -> Sequence[Piece]:
    """Before the same letter if the translation has it, or else before its first."""
    for pattern in (rf"\b{letter}", letter, r"[^\W\d_]", "") if sign else ():
        for index, piece in enumerate(pieces):
            if piece.kind == "new" and (found := re.search(pattern, piece.text, re.IGNORECASE)):
                marked = Piece("new", "", piece.text[: found.start()] + sign + piece.text[found.start() :])
                return [*pieces[:index], marked, *pieces[index + 1 :]]
    return pieces


def _edits(task: _Task, translations: Translations, rule: PluralRule, lines: Sequence[str]) -> Iterator[Edit]:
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
        written += lines[kept.start : kept.stop] if kept and kept.text else field_lines(keyword, new[keyword])
    yield min(field.start for field in old.values()), max(field.stop for field in old.values()), written


def _forms(task: _Task, translations: Translations, rule: PluralRule) -> dict[str, str]:
    """The model knows one plural. It goes into every form that the singular does not fit."""
    singular, *plural = (block.render(translations) for block in task.blocks)
    if not plural:
        return {"msgstr": singular}
    values = [{piece.raw for piece in block.pieces if piece.kind == "atom"} for block in task.blocks]
    fits = rule.count > 1 and (values[0] == values[1] or not rule.singular_is_shared)
    return {f"msgstr[{n}]": singular if fits and n == rule.singular else plural[0] for n in range(rule.count)}


def _header_field(header: str, name: str) -> str:
    found = re.search(rf"(?im)^{name}:(.*)", header)
    return found[1].strip() if found else ""


def _updated_header(header: str, language: str | None, rule: PluralRule | bool) -> str:
    changes = {}
    if not _header_field(header, "Content-Type").lower().endswith("charset=utf-8"):
        changes["Content-Type"] = "text/plain; charset=UTF-8"
    if language:
        changes["Language"] = language.replace("-", "_")
    if isinstance(rule, PluralRule) and rule.header != _header_field(header, "Plural-Forms"):
        changes["Plural-Forms"] = rule.header
    for name, value in changes.items():
        header, count = re.subn(rf"(?im)^{name}:.*", f"{name}: {value}".replace("\\", ""), header, count=1)
        if not count:
            header += "\n" * (header[-1:] not in "\n") + f"{name}: {value}\n"
    return header


def _edited(lines: Sequence[str], edits: Sequence[Edit]) -> Iterator[str]:
    done = 0
    for start, stop, written in sorted(edits, key=lambda edit: (edit[0], edit[1], edit[2] == ["#, fuzzy"])):
        yield from lines[done:start]
        yield from written
        done = stop
    yield from lines[done:]
