"""Reads pairs from each kind of corpus file: aligned lines, tables, JSON Lines and TMX."""

import itertools
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from dragoman.errors import DragomanError
from dragoman.files.encodings import NAME_IT
from dragoman.files.lines import decode_lines, plain_name, read_unpacked
from dragoman.files.tables import Languages, ParallelText, TextPair, match_header, read_pair_table
from dragoman.files.tmx import read_tmx
from dragoman.languages.codes import is_language, known_language, language_tag

_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_MOST_LINES_IN_OBJECT = 10_000
_SURROGATE = re.compile("[\ud800-\udfff]")
# File names end in these for other reasons, though ISO 639-3 has given most of them to a language.
_NOT_LANGUAGES = """all bak bin bpe csv dat dec dev doc enc gen hyp inp lhs log low new old one org ori out
raw ref rhs sgm sou spm src srt tab tar tgt tmp tok tra trg trn tru tst tsv two txt utf val xml"""


@dataclass(frozen=True)
class CorpusSpec:
    """Two files aligned by line, or one table, JSON Lines file or translation memory."""

    source: str
    """The path of the source side, or of the one file that holds both sides."""
    target: str | None = None
    weight: float = 1.0
    """How many times an epoch shows each pair, on average."""
    encoding: str | None = None
    columns: tuple[str, ...] = ()
    """The source and target column of a table (headings, or numbers from 1), or the two keys in JSON."""
    source_language: str | None = None
    """In place of the run's, or of what the files say; likewise `target_language`."""
    target_language: str | None = None
    synthetic: bool = False
    """A model wrote the sources. They are tagged so, and never held out."""

    def __post_init__(self) -> None:
        if not 0 < self.weight <= 1000:
            raise DragomanError(
                f"The weight of {self.name} must be above 0 and at most 1000, not {self.weight}."
            )
        if self.columns and self.target is not None:
            raise DragomanError(f"{self.name}: 'columns' is for one file that holds both sides.")

    @property
    def paths(self) -> tuple[Path, ...]:
        return tuple(Path(path) for path in (self.source, self.target) if path is not None)

    @property
    def name(self) -> str:
        return " + ".join(map(str, self.paths))


def read_pairs(
    spec: CorpusSpec, languages: Languages = (None, None), as_memory: bool = False, errors: str = "strict"
) -> ParallelText:
    """The pairs as written. `languages` chooses among the columns or variants of a file that has several.

    `as_memory` keeps a TMX file's placeholders. Its other formatting codes are never kept.
    `errors` is that of `bytes.decode`.
    """
    if spec.target is not None:
        source, target = spec.paths
        named = language_of(source), language_of(target)
        pairs = read_aligned(source, target, spec.encoding, errors)
        return ParallelText((languages[0] or named[0], languages[1] or named[1]), pairs, named)
    (path,) = spec.paths
    suffix, chunks = plain_name(path).suffix.lower(), read_unpacked(path)
    head = next(chunks, b"")
    chunks = itertools.chain([head], chunks)
    opening = head[:2000].replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    if suffix == ".tmx" or (opening.startswith((b"<?xml", b"<!DOCTYPE", b"<tmx")) and b"<tmx" in opening):
        return read_tmx(chunks, str(path), languages, spec.encoding, as_memory, errors)
    lines = decode_lines(
        chunks, str(path), spec.encoding, "save it as UTF-8" if as_memory else NAME_IT, errors
    )
    if suffix in _JSON_SUFFIXES or opening.startswith(b'{"'):
        return _read_json_lines(lines, str(path), languages, spec.columns)
    return read_pair_table(lines, str(path), languages, spec.columns)


def read_aligned(
    source: Path, target: Path, encoding: str | None = None, errors: str = "strict"
) -> Iterator[TextPair]:
    """Line N of each file. Blank lines at the end of the longer one cannot shift anything, so they pass."""
    files = (
        decode_lines(read_unpacked(path), str(path), encoding, errors=errors) for path in (source, target)
    )
    rows = enumerate(itertools.zip_longest(*files), 1)
    for number, (left, right) in rows:
        if left is None or right is None:
            rest = itertools.chain([(number, (left, right))], rows)
            last = max((place for place, sides in rest if (sides[0] or sides[1] or "").strip()), default=0)
            if last:
                short, long = (source, target) if left is None else (target, source)
                raise DragomanError(
                    f"Unequal line counts: {short} has {number - 1} lines and {long} has "
                    f"{last}, so line {number} has no partner. "
                    "Each line must translate the same line of the other file."
                )
            return
        yield TextPair(number, left, right)


def language_of(path: Path) -> str | None:
    """The language in a name such as `train.de`, `train.hch`, `train.pt_BR.txt` or `de.txt.gz`."""
    stem, _, last = plain_name(path).name.lower().removesuffix(".txt").rpartition(".")
    if len(last) == 2 and known_language(last):
        return known_language(last)
    is_code = re.fullmatch(r"[a-z]{2,3}([-_]([a-z]{4}|[0-9]{3}))?|[a-z]{2}_[a-z]{2}", last)
    # In `train.en-de`, the second half is no region.
    is_regional = re.fullmatch(r"[a-z]{2}-[A-Z]{2}(\.txt)?", plain_name(path).name[len(stem) + 1 :])
    if stem and (is_code or is_regional) and last not in _NOT_LANGUAGES.split() and is_language(last):
        return language_tag(last)
    return None


def _read_json_lines(
    lines: Iterable[str], name: str, languages: Languages, keys: Sequence[str]
) -> ParallelText:
    records = _records(lines, name)
    sample = list(itertools.islice(records, 100))
    if not sample:
        return ParallelText(languages, iter(()))
    # The keys' order can settle the direction, so it is that of the usual full record, not of the first.
    orders = Counter(tuple(record) for _, record in sample)
    usual_first = sorted(orders, key=lambda order: (-len(order), -orders[order]))
    found = list(dict.fromkeys(itertools.chain(*usual_first)))
    chosen = match_header(found, languages, keys or (found if found == ["1", "2"] else ()))
    if chosen is None:
        raise DragomanError(
            f"{name} has the keys {', '.join(found[:12]) or '(none)'}, which settle no pair. "
            "Use 'source' and 'target' or language codes (--from, --to), or name the keys as columns."
        )
    source, target = found[chosen.source], found[chosen.target]
    pairs = (
        TextPair(number, _text(record, source, name, number), _text(record, target, name, number))
        for number, record in itertools.chain(sample, records)
    )
    return ParallelText(chosen.languages, pairs, chosen.named)


def _records(lines: Iterable[str], name: str) -> Iterator[tuple[int, dict]]:
    for number, text in _json_texts(lines):
        try:
            # Numbers stay as they were typed: they are text to translate.
            value = json.loads(text, strict=False, parse_int=str, parse_float=str)
        except (ValueError, RecursionError) as error:
            raise DragomanError(
                f"{name}, line {number} is not valid JSON ({getattr(error, 'msg', 'nested too deeply')}). "
                "Each line must hold one whole pair."
            ) from error
        whole_array = isinstance(value, list) and all(isinstance(item, dict | list) for item in value)
        for record in value if whole_array else [value]:
            if isinstance(record, list):
                record = {str(place): item for place, item in enumerate(record, 1)}
            if not isinstance(record, dict):
                raise DragomanError(
                    f"{name}, line {number} is not a JSON object. Each line must hold a pair."
                )
            if isinstance(record.get("translation"), dict):  # The layout of Hugging Face's data sets.
                record = record["translation"]
            yield number, {key.strip().casefold(): item for key, item in record.items()}


def _json_texts(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """A line at a time, or an object at a time where a file is one indented array."""
    numbered = enumerate(lines, 1)
    for number, line in numbered:
        text = line.strip().removeprefix("\ufeff")
        if text == "{":
            closing, parts = line.rstrip().replace("{", "}"), [text]
            for _, inner in itertools.islice(numbered, _MOST_LINES_IN_OBJECT):
                parts.append(inner)
                if inner.startswith(closing):
                    break
            text = "".join(parts).rstrip()
        if text not in ("", "[", "]") and not text.startswith(("```", "//", "#")):
            yield number, text.removesuffix(",")


def _text(record: dict, key: str, name: str, number: int) -> str:
    value = record.get(key)
    if value is None:
        return ""
    if not isinstance(value, str) or _SURROGATE.search(value):
        raise DragomanError(
            f"{name}, line {number}: '{key}' is not valid text but {value!r:.40}. Fix the line."
        )
    return value
