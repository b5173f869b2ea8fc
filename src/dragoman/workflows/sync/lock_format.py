"""The text of the lock file. Format 2 is written, and formats 1 and 2 are read, with conflict markers too.

Format 2 is JSON that git can merge. Each record is a line that says all about itself and ends in a comma. A
blank line parts it from the next, since git cannot merge changes to lines that touch.
"""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import fields, replace
from typing import Any, NamedTuple

from dragoman.errors import DragomanError
from dragoman.workflows.sync.records import Identity, PassageRecord, TargetRecord, digest
from dragoman.workflows.sync.sequences import common_pairs, differences

FORMAT = 2

Records = dict[tuple[str, str], TargetRecord]
"""By language and target."""

_CONFLICT = re.compile(r"^<{7}.*\n((?s:.*?))(?:^\|{7}(?s:.*?))?^={7,}\r?\n((?s:.*?))^>{7}.*\n?", re.MULTILINE)
_FORMAT_1 = "key", "source", "target", "origin", "shape", "localised", "source_gap", "target_gap", "seen_gap"
_DEFAULTS = PassageRecord(origin="")
_TYPES: dict[str, Any] = {name: type(value) for name, value in _DEFAULTS._asdict().items()} | {
    "doubts": list,
    "replaces": list,
    "confidence": float | int,
    "source_text": str,
    "text": str | dict,
}
_ENCODER = json.JSONEncoder(ensure_ascii=False)


class Contents(NamedTuple):
    records: Records
    contested: set[Identity]
    """The identities of the passages that only one side of a conflict has."""
    is_current: bool = True
    """It is as this release would write it."""


def read_lock(text: str, name: str) -> Contents:
    """A damaged one raises ValueError, TypeError, KeyError or AttributeError."""
    if not _CONFLICT.search(text):
        whole = json.loads(text)
        return Contents(_records(whole, name), set(), whole["format"] == FORMAT)
    ours, theirs = (read_lock(_CONFLICT.sub(side, text), name) for side in (r"\1", r"\2"))
    return together(ours, theirs.records)


def together(ours: Contents, theirs: Records) -> Contents:
    records, contested = dict(ours.records), set(ours.contested)
    for name, other in theirs.items():
        own = records.setdefault(name, other)
        if own != other:
            passages = tuple(_in_order(own.passages, other.passages, contested))
            records[name] = replace(own if own.source else other, passages=passages)
    return Contents(records, contested, is_current=False)


def _in_order(
    own: tuple[PassageRecord, ...], other: tuple[PassageRecord, ...], contested: set[Identity]
) -> Iterator[PassageRecord]:
    old, new = ([(*each.identity, each.state, each.origin) for each in side] for side in (own, other))
    done = 0
    for ours, theirs in differences(common_pairs(old, new), len(old), len(new)):
        yield from own[done : ours.stop]
        yield from other[theirs.start : theirs.stop]
        contested.update(old[at][:3] for at in ours)
        contested.update(new[at][:3] for at in theirs)
        done = ours.stop
    yield from own[done:]


def lock_text(records: Records) -> str:
    lines = (_ENCODER.encode(row) for name in sorted(records) for row in rows(*name, records[name]))
    return f'{{"format": {FORMAT}, "records": [\n\n' + "".join(f"{line},\n\n" for line in lines) + "null]}\n"


def rows(language: str, target: str, record: TargetRecord) -> Iterator[list[Any]]:
    """The first is that of the file, and each other that of a passage. Empty fields are left out."""
    whole = {each.name: getattr(record, each.name) for each in fields(record) if each.name != "passages"}
    yield [language, target, "file", {name: value for name, value in whole.items() if value}]
    for passage in record.passages:
        own = zip(PassageRecord._fields, passage, _DEFAULTS, strict=True)
        yield [language, target, "passage", {name: value for name, value, usual in own if value != usual}]


def from_rows(given: Iterable[list[Any] | None]) -> Records:
    files: dict[tuple[str, str], dict[str, Any]] = {}
    passages: dict[tuple[str, str], list[PassageRecord]] = {}
    for language, target, kind, values in filter(None, given):
        own = passages.setdefault((language, target), [])
        if kind == "file":
            if not files.get((language, target), {}).get("source"):
                files[language, target] = values | {"columns": tuple(values.get("columns", ()))}
            continue
        is_typed = all(isinstance(value, _TYPES[name]) for name, value in values.items())
        if not is_typed or any(each.count(":") != 2 for each in values.get("replaces", ())):
            raise ValueError(f"a passage of {target} is not as Dragoman wrote it")
        for name in values.keys() & {"doubts", "replaces"}:
            values[name] = tuple(values[name])
        own.append(PassageRecord(**values))
    return {
        name: TargetRecord(**{"source": "", **files.get(name, {})}, passages=tuple(own))
        for name, own in passages.items()
    }


def _records(whole: dict[str, Any], name: str) -> Records:
    if whole["format"] > FORMAT:
        raise DragomanError(f"{name} is of format {whole['format']}. Update Dragoman to read it.")
    if whole["format"] == FORMAT:
        return from_rows(whole["records"])
    return {
        (language, target): from_format_1(values)
        for language, targets in whole["targets"].items()
        for target, values in targets.items()
    }


def from_format_1(values: dict[str, Any]) -> TargetRecord:
    """It has no texts but those that gave way, and not their sources. The next sync adds the others."""
    lines = [line.split(":") for line in values.get("passages", ())]
    if not all(4 <= len(line) <= len(_FORMAT_1) for line in lines):
        raise ValueError(f"a passage of {values['source']} is not as Dragoman wrote it")
    passages = [PassageRecord(**dict(zip(_FORMAT_1, line, strict=False))) for line in lines]
    for each in values.get("earlier", ()):
        place, text = each["place"], each["wording"]
        retired = PassageRecord(digest(place), target=digest(text), place=place, text=text)
        passages.append(retired.leaving(successor=each.get("key", "")))
    hashes = values["source_hash"], values["target_hash"]
    return TargetRecord(values["source"], "", *hashes, values.get("edited", False), passages=tuple(passages))
