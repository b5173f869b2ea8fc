"""Pairs of texts from CSV and TSV tables, as spreadsheets save them and as `paste` writes them."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from dragoman.errors import DragomanError
from dragoman.languages.codes import best_language, known_language, language_tag, normalise_language

Languages = tuple[str | None, str | None]
NumberedRow = tuple[int, list[str]]

# Commas abound in text, so a rarer character that cuts the rows as evenly is the separator.
_SEPARATORS = "\t;,|"
_SAMPLE_LINES = 2000
_HEADER_ROWS = 30
NO_LANGUAGES = ("zxx", "zxx")  # ISO 639 for "none": only roles can match.
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?', re.IGNORECASE)
_CODE = re.compile(r"[A-Za-z]{2,3}(?:[-_]\w+)*")
_CODE_FENCE = re.compile(r"```\w*\s*")
_QUOTED_CELL = re.compile(r'(?<![^\t\n])"((?:[^"]|"")*+)"(?![^\t\n])')
_METADATA = re.compile(r"#|[^\t]*(?::\t|\t\d+[-./]\d+[-./]\d+\b)")
_KIND = r"(?:text|string|term|sentence|segment|phrase|word)"
_ROLES = (
    re.compile(rf"(?:source|src|original|input|quelle|ausgangs){_KIND}?|term|begriff"),
    re.compile(rf"(?:target|tgt|trg|translation|translated|output|reference|ziel|übersetzung){_KIND}?"),
)


class MissingLanguagesError(DragomanError):
    """A file names its languages, and they are not the two that were asked for."""


class TextPair(NamedTuple):
    line: int
    source: str
    target: str
    ragged: bool = False
    """The row has text in a cell too many, so a separator inside a text may have shifted the columns."""


@dataclass(frozen=True)
class ParallelText:
    languages: Languages
    """Those asked for, or else those that the file names."""
    pairs: Iterator[TextPair]
    """Read lazily. A missing side is empty."""
    named: Languages = (None, None)
    """Those that the file itself names, with their scripts and regions."""


@dataclass(frozen=True)
class Columns:
    source: int
    target: int
    languages: Languages
    named: Languages = (None, None)


def read_pair_table(
    lines: Iterable[str],
    name: str,
    languages: Languages = (None, None),
    columns: Sequence[str] = (),
    one_column: bool = False,
) -> ParallelText:
    """The source and target cell of each row. `name` is for messages.

    `columns` gives two headings or numbers from 1. Without it, a header that names languages or roles
    chooses them, and a table with no header must have just two columns. With `one_column`, it may
    have just one, whose texts are their own translations.
    """
    if columns and (len(columns) != 2 or columns[0] == columns[1]):
        raise DragomanError(f"{name}: name two different columns, not {list(columns)}.")
    rows = read_rows(lines, name)
    sample = list(itertools.islice(rows, _SAMPLE_LINES))
    if labels := _label_columns(sample):
        rows = _in_direction(itertools.chain(sample, rows), sample, labels, languages)
        sample = list(itertools.islice(rows, _SAMPLE_LINES))
    if not sample:
        return ParallelText(languages, iter(()))
    if one_column and not columns and _usual_width(sample) == 1:
        return ParallelText(languages, _single_column(itertools.chain(sample, rows), languages))
    place, chosen = _find_header(sample, name, languages, columns)
    header = sample[place][1] if place >= 0 else None
    body = sample[place + 1 :]
    if chosen is None:
        chosen = Columns(*_unnamed_columns(body, name, columns), languages)
    width = len(header) if header else max(_usual_width(body), chosen.source + 1, chosen.target + 1)
    pairs = _pairs(itertools.chain(body, rows), chosen, header, width)
    return ParallelText(chosen.languages, pairs, chosen.named)


def _label_columns(sample: list[NumberedRow]) -> list[int]:
    """The two columns that give each row's direction, as in `cat,Katze,EN,DE`, if there are such."""
    for rows in (sample, sample[1:]):  # The first row may be a header.
        if rows and sum(map(bool, rows[0][1])) >= 4:
            found = [index for index in range(len(rows[0][1])) if _holds_labels(rows, index)]
            if len(found) >= 2:
                return found[-2:]
    return []


def _holds_labels(rows: list[NumberedRow], index: int) -> bool:
    """Codes, or always the same name: a glossary may well be about the names of languages."""
    cells = {"".join(cells[index : index + 1]) for _, cells in rows}
    is_constant = len(cells) == 1 and len(rows) > 1
    return all(known_language(cell) and (is_constant or _CODE.fullmatch(cell)) for cell in cells)


def _in_direction(
    rows: Iterable[NumberedRow], sample: list[NumberedRow], labels: list[int], languages: Languages
) -> Iterator[NumberedRow]:
    """The rows of one direction, without labels. What `languages` leaves open, the first row settles."""

    def direction(cells: list[str]) -> tuple[str, ...]:
        stated = ["".join(cells[index : index + 1]) for index in labels]
        return tuple(map(language_tag, stated)) if all(map(known_language, stated)) else ()

    def fits(tags: Sequence[str], wanted: Sequence[str | None], same: Callable[[str], str]) -> bool:
        return all(not b or same(a) == same(b) for a, b in zip(tags, wanted, strict=True))

    offered = [tags for _, cells in sample if (tags := direction(cells))]
    same = (
        language_tag if any(fits(tags, languages, language_tag) for tags in offered) else normalise_language
    )
    wanted = next((tags for tags in offered if fits(tags, languages, same)), languages)
    for line, cells in rows:
        tags = direction(cells)
        if not tags or fits(tags, wanted, same):
            kept = ["" if index in labels else cell for index, cell in enumerate(cells)]
            if any(kept):
                yield line, kept


def _single_column(rows: Iterable[NumberedRow], languages: Languages) -> Iterator[TextPair]:
    for number, (line, cells) in enumerate(rows):
        is_language = (known_language(cells[0]) or "none") == known_language(languages[0] or "")
        if number or not (is_language or _by_role([cells[0].casefold()], _ROLES[0]) is not None):
            yield TextPair(line, cells[0], "".join(cells[1:2]) or cells[0], any(cells[2:]))


def _pairs(
    rows: Iterable[NumberedRow], chosen: Columns, header: list[str] | None, width: int
) -> Iterator[TextPair]:
    for line, cells in rows:
        if cells != header:  # Exports that were joined repeat it.
            cells += [""] * (width - len(cells))
            yield TextPair(line, cells[chosen.source], cells[chosen.target], any(cells[width:]))


def match_header(
    headings: Sequence[str], languages: Languages, columns: Sequence[str] = ()
) -> Columns | None:
    """The columns that these headings offer for a request, if they do."""
    folded = [heading.strip().casefold() for heading in headings]
    labels = [re.sub(rf"[ _]{_KIND}$|^{_KIND}[ _]", "", heading) for heading in folded]
    spoken = [_heading_language(label) for label in labels]
    if columns:
        wanted = [column.strip().casefold() for column in columns]
        found = [folded.index(column) if column in folded else None for column in wanted]
    else:
        found = _by_language(folded, spoken, languages)
        if None in found:
            found = [_by_role(folded, role) for role in _ROLES]
    source, target = found
    if source is None or target is None or source == target:
        return None
    named = spoken[source], spoken[target]
    return Columns(source, target, (languages[0] or named[0], languages[1] or named[1]), named)


def _heading_language(label: str) -> str | None:
    language = known_language(label)
    return language_tag(label) if language and re.fullmatch(r"[\w() -]{1,40}", label) else language


def _by_role(headings: list[str], role: re.Pattern[str]) -> int | None:
    bare = [re.sub(r"\(.*\)|[\W_]", "", heading[:100]) for heading in headings]
    return next((index for index, heading in enumerate(bare) if role.fullmatch(heading)), None)


def _by_language(headings: list[str], spoken: list[str | None], languages: Languages) -> list[int | None]:
    def find(language: str) -> int | None:
        if language.casefold() in headings:  # pt-BR beside pt-PT
            return headings.index(language.casefold())
        best = best_language(language, filter(None, spoken))
        return spoken.index(best) if best else None

    found = [find(language) if language else None for language in languages]
    others = [index for index, code in enumerate(spoken) if code and index not in found]
    if len(others) > languages.count(None) and "id" in headings:  # A row number, not Indonesian.
        others = [index for index in others if headings[index] != "id"]
    if len(others) == languages.count(None) and len({spoken[index] for index in others}) == len(others):
        found = [
            index if language else others.pop(0) for index, language in zip(found, languages, strict=True)
        ]
    return found


def _find_header(
    sample: list[NumberedRow], name: str, languages: Languages, columns: Sequence[str]
) -> tuple[int, Columns | None]:
    """The header's place among the rows (-1 for none), and the columns that it chooses."""
    numbered = bool(columns) and all(column.isdecimal() for column in columns)
    for place, (line, cells) in enumerate(sample[:_HEADER_ROWS]):
        chosen = match_header(cells, languages, () if numbered else columns)
        if chosen:
            return place, None if numbered else chosen
        if len({*map(known_language, cells)} - {None}) > 1:
            if numbered:
                return place, None
            if not columns:
                raise (MissingLanguagesError if all(languages) else DragomanError)(
                    f"{name}, line {line}: the columns are {_listed(cells)}, which does not settle source "
                    f"and target. Give two of these languages (--from, --to), or name the columns."
                )
        if not columns and _is_data(cells, sample[place + 1 : _HEADER_ROWS], languages):
            break
    if columns and not numbered:
        raise DragomanError(
            f"{name} has no columns named {_listed(columns)}. Its first row is {_listed(sample[0][1])}."
        )
    return -1, None


def _is_data(cells: list[str], later: list[NumberedRow], languages: Languages) -> bool:
    """Whether the search for a header ends here, before a glossary's row `it,es` can pass for one."""
    if sum(map(bool, cells)) < 2 or _METADATA.match("\t".join(cells)):
        return False
    # `Client,Acme` is no data either, if a header follows that cannot be chance.
    return not any(match_header(row, languages if all(languages) else NO_LANGUAGES) for _, row in later)


def _usual_width(rows: list[NumberedRow]) -> int:
    """The usual number of cells, not counting empty ones at the end."""
    widths = Counter(max(index for index, cell in enumerate(cells) if cell) + 1 for _, cells in rows)
    del widths[1]
    return max(widths, key=lambda width: (widths[width], -width), default=1)


def _unnamed_columns(rows: list[NumberedRow], name: str, columns: Sequence[str]) -> tuple[int, int]:
    if columns:
        source, target = (int(column[:9]) - 1 for column in columns)
        widest = max((len(cells) for _, cells in rows), default=0)
        if not (0 <= source < widest and 0 <= target < widest):
            raise DragomanError(f"{name} has columns 1 to {widest}, so {_listed(columns)} cannot be used.")
        return source, target
    used = [i for i in range(_usual_width(rows)) if any(i < len(cells) and cells[i] for _, cells in rows)]
    if len(used) < 2:
        raise DragomanError(
            f"{name} has only one column. It needs source and target, separated by a tab, comma or semicolon."
        )
    if len(used) > 2:
        raise DragomanError(
            f"{name} has {len(used)} columns and no header that says which two to use; line {rows[0][0]} is "
            f"{_listed(rows[0][1])}. Head them with their languages or with 'source' and 'target', "
            "or name the columns."
        )
    return used[0], used[1]


def _listed(cells: Sequence[str]) -> str:
    return ", ".join(repr(cell[:30]) for cell in cells[:8]) + (", …" if len(cells) > 8 else "")


def read_rows(lines: Iterable[str], name: str) -> Iterator[NumberedRow]:
    """Each row that is not empty, with the number of its first line, and its cells without outer spaces."""
    lines = ("" if line[:3] == "```" and _CODE_FENCE.fullmatch(line) else line for line in lines)
    sample = list(itertools.islice(lines, _SAMPLE_LINES))
    if separator := _stated_separator(sample):
        sample[0] = ""
    else:
        separator = _evenest_separator(sample)
    lines = itertools.chain(sample, lines)
    if separator == "\t" and not _quotes_cells(sample):
        rows: Iterable[NumberedRow] = enumerate(map(_split_at_tabs, lines), 1)
    else:
        rows = _quoted_rows(lines, separator, name)
    for number, cells in rows:
        cells = [cell.strip() for cell in cells]
        if any(cells):
            yield number, cells


def table_dialect(lines: Iterable[str]) -> tuple[str, bool]:
    """The separator, and whether cells may be quoted, as a corpus's table is judged."""
    sample = list(itertools.islice(lines, _SAMPLE_LINES))
    separator = _stated_separator(sample)
    if not separator:
        evenest = _evenest_separator(sample)
        separator = evenest if _evenness(sample, evenest) else ","  # Or it has one column.
    return separator, separator != "\t" or _quotes_cells(sample)


def _stated_separator(sample: list[str]) -> str | None:
    """Excel's first line, such as `sep=;`."""
    stated = _SEPARATOR_LINE.fullmatch(sample[0]) if sample else None
    return stated[1] if stated and stated[1] not in ' "' else None


def _evenest_separator(sample: list[str]) -> str:
    return max(_SEPARATORS, key=lambda candidate: _evenness(sample, candidate))


def _evenness(sample: list[str], separator: str) -> float:
    """How many rows `separator` cuts into the same number of cells, if it cuts at least half of them."""
    if separator == "\t":
        widths = [line.count("\t") + 1 for line in sample if line.strip()]
        # Text has next to no tabs of its own, so they need not be even.
        cut = sum(width > 1 for width in widths)
        return float("inf") if 2 * cut > len(widths) else cut
    quoted = re.compile(rf'(?<![^{separator}\n]) *+"(?:[^"]|"")*+"')
    rows = [row for row in quoted.sub("x", "\n".join(sample)).split("\n") if row.strip()]
    counts = Counter(row.count(separator) for row in rows)
    del counts[0]
    even = max(counts.values(), default=0)
    return even if 2 * even >= len(rows) else 0


def _quotes_cells(sample: list[str]) -> bool:
    """Whether a spreadsheet wrote this TSV. In one made by `paste`, quotation marks are part of the text."""
    text = "\n".join(sample)
    cells, rest = _QUOTED_CELL.findall(text), _QUOTED_CELL.sub("", text)
    if not cells or '"' in rest or any("\t" in cell and "\n" in cell for cell in cells):
        return False
    return not rest.strip() or all(re.search('["\t\n,;]', cell) for cell in cells)


def _split_at_tabs(line: str) -> list[str]:
    cells = line.split("\t")
    if '""' not in line:
        return cells
    # A spreadsheet's first quoted cell may come long after the sample.
    return [
        cell[1:-1].replace('""', '"') if '""' in cell and _QUOTED_CELL.fullmatch(cell) else cell
        for cell in cells
    ]


def _quoted_rows(lines: Iterable[str], separator: str, name: str) -> Iterator[NumberedRow]:
    ended = (line.replace("\r", " ") + "\n" for line in lines)
    reader = csv.reader(ended, delimiter=separator, skipinitialspace=True, strict=True)
    first = 1
    try:
        for cells in reader:
            yield first, cells
            first = reader.line_num + 1
    except csv.Error as error:
        raise DragomanError(
            f"{name}, line {first}: a quoted cell is not closed properly, or is too long ({error}). "
            'Put the whole cell in quotation marks, and write one inside it as "".'
        ) from error
