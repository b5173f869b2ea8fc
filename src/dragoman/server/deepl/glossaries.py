"""DeepL's routes for glossaries. Version 3 has a dictionary for each pair; version 2 knows of only one."""

import asyncio
import csv
import io
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Annotated, Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field, WithJsonSchema
from typing_extensions import TypedDict

from dragoman.errors import DragomanError
from dragoman.languages.codes import language_fit, language_tag, normalise_language
from dragoman.server.admission import JSON, NoParameters, admitted, authorised, service_of
from dragoman.server.deepl.text import NO_GLOSSARY, deepl_described
from dragoman.server.glossary_store import (
    MOST_DICTIONARIES,
    MOST_ENTRIES,
    QUOTA_EXCEEDED,
    Dictionaries,
    GlossaryStore,
    StoredGlossary,
    Terms,
    check_terms,
)
from dragoman.server.pairs import LanguagePair, from_to

router = APIRouter(tags=["DeepL"])

_TSV = "text/tab-separated-values"
_described = partial(deepl_described, refusals={**NO_GLOSSARY, QUOTA_EXCEEDED: "No more can be stored."})

Name = Annotated[str, Field(min_length=1, max_length=1024, examples=["Our terms"])]


class PairParameters(BaseModel):
    source_lang: Annotated[str, Field(examples=["en"])]
    target_lang: Annotated[str, Field(examples=["de"])]

    @property
    def pair(self) -> LanguagePair:
        return language_tag(self.source_lang), language_tag(self.target_lang)


class DictionaryParameters(PairParameters):
    entries: Annotated[str, Field(examples=["driver\tTreiber"])]
    entries_format: Literal["tsv", "csv"] = "tsv"


# Spelled out, because a reference would not be found from a route's description.
Dictionary = Annotated[DictionaryParameters, WithJsonSchema(DictionaryParameters.model_json_schema())]


class CreateV2Parameters(DictionaryParameters):
    name: Name


class CreateV3Parameters(BaseModel):
    name: Name
    dictionaries: Annotated[list[Dictionary], Field(min_length=1, max_length=MOST_DICTIONARIES)]


class EditParameters(BaseModel):
    name: Name | None = None
    dictionaries: Annotated[list[Dictionary], Field(max_length=MOST_DICTIONARIES)] = []


class GlossaryPair(TypedDict):
    source_lang: str
    target_lang: str


class DictionaryInfo(GlossaryPair):
    entry_count: int


class DictionaryEntries(GlossaryPair):
    entries: str
    entries_format: str


class GlossaryV2(DictionaryInfo):
    glossary_id: str
    name: str
    ready: bool
    creation_time: str


class GlossaryV3(TypedDict):
    glossary_id: str
    name: str
    creation_time: str
    dictionaries: list[DictionaryInfo]


@router.get("/v2/glossary-language-pairs", **deepl_described(None, dict[str, list[GlossaryPair]]))
async def glossary_language_pairs(request: Request) -> Response:
    """Every pair that is served, without scripts and regions."""
    async with authorised(request, NoParameters):
        pairs = service_of(request).pairs
    plain = {code: normalise_language(code) for code in pairs.languages}
    found = sorted({(plain[source], plain[target]) for source, target in pairs.offered})
    return JSONResponse(
        {"supported_languages": [GlossaryPair(source_lang=a, target_lang=b) for a, b in found]}
    )


@router.post("/v2/glossaries", status_code=201, **_described(CreateV2Parameters, GlossaryV2))
async def create_glossary_v2(request: Request) -> Response:
    """Store a glossary of one pair."""
    async with admitted(request, CreateV2Parameters) as asked:
        stored = await asyncio.to_thread(_store(request).create, asked.name, await _read([asked]))
    return JSONResponse(_as_v2(stored), 201)


@router.post("/v3/glossaries", status_code=201, **_described(CreateV3Parameters, GlossaryV3, bodies=(JSON,)))
async def create_glossary(request: Request) -> Response:
    """Store a glossary."""
    async with admitted(request, CreateV3Parameters) as asked:
        stored = await asyncio.to_thread(_store(request).create, asked.name, await _read(asked.dictionaries))
    return JSONResponse(_as_v3(stored), 201)


@router.get("/v2/glossaries", **deepl_described(None, dict[str, list[GlossaryV2]]))
async def list_glossaries_v2(request: Request) -> Response:
    """Those of one pair, the oldest first."""
    async with authorised(request, NoParameters):
        stored = await asyncio.to_thread(_store(request).all)
    return JSONResponse({"glossaries": [_as_v2(each) for each in stored if len(each.counts) == 1]})


@router.get("/v3/glossaries", **deepl_described(None, dict[str, list[GlossaryV3]]))
async def list_glossaries(request: Request) -> Response:
    """The oldest first."""
    async with authorised(request, NoParameters):
        stored = await asyncio.to_thread(_store(request).all)
    return JSONResponse({"glossaries": list(map(_as_v3, stored))})


@router.get("/v2/glossaries/{glossary_id}", **_described(None, GlossaryV2))
async def get_glossary_v2(request: Request, glossary_id: str) -> Response:
    return JSONResponse(_as_v2(await _find(request, glossary_id)))


@router.get("/v3/glossaries/{glossary_id}", **_described(None, GlossaryV3))
async def get_glossary(request: Request, glossary_id: str) -> Response:
    return JSONResponse(_as_v3(await _find(request, glossary_id)))


@router.get("/v2/glossaries/{glossary_id}/entries", **_described(None, None, media_type=_TSV))
async def get_entries_v2(request: Request, glossary_id: str) -> Response:
    """One entry a line, with a tab between the term and its translation."""
    pair = _only_pair(await _find(request, glossary_id))
    terms = await asyncio.to_thread(_store(request).entries, glossary_id, pair)
    return Response(_as_tsv(terms), media_type=_TSV)


@router.get(
    "/v3/glossaries/{glossary_id}/entries",
    **_described(PairParameters, dict[str, list[DictionaryEntries]], bodies=()),
)
async def get_entries(request: Request, glossary_id: str) -> Response:
    """Those of one dictionary."""
    async with authorised(request, PairParameters) as asked:
        terms = await asyncio.to_thread(_store(request).entries, glossary_id, asked.pair)
    source, target = asked.pair
    found = DictionaryEntries(
        source_lang=source, target_lang=target, entries=_as_tsv(terms), entries_format="tsv"
    )
    return JSONResponse({"dictionaries": [found]})


@router.patch("/v3/glossaries/{glossary_id}", **_described(EditParameters, GlossaryV3, bodies=(JSON,)))
async def edit_glossary(request: Request, glossary_id: str) -> Response:
    """Rename it, or add entries. One for a term that is there replaces the old one."""
    async with admitted(request, EditParameters) as asked:
        additions = await _read(asked.dictionaries)
        stored = await asyncio.to_thread(_store(request).edit, glossary_id, asked.name, additions)
    return JSONResponse(_as_v3(stored))


@router.put("/v3/glossaries/{glossary_id}/dictionaries", **_described(DictionaryParameters, DictionaryInfo))
async def replace_dictionary(request: Request, glossary_id: str) -> Response:
    """Replace a pair's dictionary, or add it."""
    async with admitted(request, DictionaryParameters) as asked:
        dictionaries = await _read([asked])
        await asyncio.to_thread(_store(request).replace, glossary_id, dictionaries)
    return JSONResponse(_info(asked.pair, len(dictionaries[asked.pair])))


@router.delete(
    "/v3/glossaries/{glossary_id}/dictionaries",
    status_code=204,
    **_described(PairParameters, None, bodies=()),
)
async def delete_dictionary(request: Request, glossary_id: str) -> Response:
    async with authorised(request, PairParameters) as asked:
        await asyncio.to_thread(_store(request).delete, glossary_id, asked.pair)
    return Response(status_code=204)


@router.delete("/v2/glossaries/{glossary_id}", status_code=204, **_described(None, None))
@router.delete("/v3/glossaries/{glossary_id}", status_code=204, **_described(None, None))
async def delete_glossary(request: Request, glossary_id: str) -> Response:
    async with authorised(request, NoParameters):
        await asyncio.to_thread(_store(request).delete, glossary_id)
    return Response(status_code=204)


def _store(request: Request) -> GlossaryStore:
    return service_of(request).glossaries


async def _find(request: Request, glossary_id: str) -> StoredGlossary:
    async with authorised(request, NoParameters):
        return await asyncio.to_thread(_store(request).describe, glossary_id)


async def _read(asked: Sequence[DictionaryParameters]) -> Dictionaries:
    if len({each.pair for each in asked}) < len(asked):
        raise DragomanError("Two dictionaries have the same languages. Join them.")
    return {each.pair: await asyncio.to_thread(_terms, each) for each in asked}


def _terms(asked: DictionaryParameters) -> Terms:
    """By DeepL's rules, which leave nothing to guess: no header, and no quoting in TSV."""
    terms: Terms = {}
    for line, cells in _rows(asked):
        place = f"Invalid glossary entries: line {line}"
        if len(cells) != 2 or not all(cells):
            separator = "a tab" if asked.entries_format == "tsv" else "a comma"
            raise DragomanError(f"{place} needs a term and its translation, with {separator} between them.")
        term, translation = cells
        if terms.setdefault(term, translation) != translation:
            raise DragomanError(f"{place} gives an earlier term a second translation. Keep one of them.")
        if len(terms) > MOST_ENTRIES:
            raise DragomanError(f"{place} is past the limit of {MOST_ENTRIES:,} entries.")
    if not terms:
        raise DragomanError(f"Invalid glossary entries: there are none {from_to(*asked.pair)}.")
    check_terms(terms)
    return terms


def _rows(asked: DictionaryParameters) -> Iterator[tuple[int, list[str]]]:
    """In CSV, two more cells may give a row's languages. The rows of other pairs are left out."""
    lines, is_csv = (
        io.StringIO(asked.entries.removeprefix("\ufeff"), newline=""),
        asked.entries_format == "csv",
    )
    rows = csv.reader(lines) if is_csv else csv.reader(lines, delimiter="\t", quoting=csv.QUOTE_NONE)
    try:
        for row in rows:
            cells = [cell.strip() for cell in row]
            if is_csv and len(cells) == 4:
                if not all(language_fit(a, b) for a, b in zip(cells[2:], asked.pair, strict=True) if a):
                    continue
                del cells[2:]
            if any(cells):
                yield rows.line_num, cells
    except csv.Error as error:
        raise DragomanError(f"Invalid glossary entries: line {rows.line_num}: {error}.") from None


def _as_tsv(terms: Terms) -> str:
    return "\n".join(f"{term}\t{translation}" for term, translation in terms.items())


def _info(pair: LanguagePair, count: int) -> DictionaryInfo:
    return DictionaryInfo(source_lang=pair[0], target_lang=pair[1], entry_count=count)


def _only_pair(stored: StoredGlossary) -> LanguagePair:
    if len(stored.counts) != 1:
        raise DragomanError(f"This glossary has {len(stored.counts)} dictionaries. Use /v3/glossaries.")
    return next(iter(stored.counts))


def _as_v2(stored: StoredGlossary) -> GlossaryV2:
    pair = _only_pair(stored)
    info = _info(pair, stored.counts[pair])
    return GlossaryV2(
        glossary_id=stored.id, name=stored.name, ready=True, creation_time=stored.created, **info
    )


def _as_v3(stored: StoredGlossary) -> GlossaryV3:
    dictionaries = [_info(pair, count) for pair, count in stored.counts.items()]
    return GlossaryV3(
        glossary_id=stored.id, name=stored.name, creation_time=stored.created, dictionaries=dictionaries
    )
