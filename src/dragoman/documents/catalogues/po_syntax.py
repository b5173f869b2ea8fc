"""The entries of a gettext catalogue, with the lines that each occupies."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from dragoman.errors import DragomanError

_STRING = r'"((?:[^"\\]++|\\.)*+)"'
_LINE = re.compile(
    rf"\s*(msgctxt|msgid_plural|msgid|msgstr(?:\s*\[\s*\d{{1,2}}\s*\])?|domain)?\s*+(?P<strings>(?:{_STRING}\s*+)*+)(#.*)?"
)
_ESCAPES = dict(zip('abfnrtv"\\', '\a\b\f\n\r\t\v"\\', strict=True))
_ESCAPED = re.compile(r"((?:\\[0-7]{1,3}|\\x[0-9a-fA-F]{1,2})+)|\\(.)")
_QUOTING = str.maketrans({character: f"\\{letter}" for letter, character in _ESCAPES.items()})
_WIDTH = 79
_ROW = re.compile(rf".{{1,{_WIDTH - 2}}}$|.{{0,{_WIDTH - 3}}} |[^ ]+ ?")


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


def entries(lines: Sequence[str], name: str) -> Iterator[Entry]:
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


def field_lines(keyword: str, text: str) -> list[str]:
    """Wrapped after line ends and at spaces, as gettext's own tools do."""
    whole = f'{keyword} "{text.translate(_QUOTING)}"'
    if len(whole) <= _WIDTH and "\n" not in text[:-1]:
        return [whole]
    lines = [line.translate(_QUOTING) for line in re.findall(r"[^\n]*\n|[^\n]+", text)]
    return [f'{keyword} ""', *(f'"{row}"' for line in lines for row in _ROW.findall(line))]
