"""DeepL's routes for text, languages and usage."""

import asyncio
import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import Annotated, Any, Literal, NotRequired

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, BeforeValidator, Field
from typing_extensions import TypedDict

from dragoman.documents.document import Document
from dragoman.documents.markup.tagged_xml import TagRules, unwrap
from dragoman.errors import DragomanError
from dragoman.languages.codes import normalise_language
from dragoman.pipeline.lookup.glossary import Glossary
from dragoman.pipeline.session import AUTO, is_auto
from dragoman.server.admission import (
    AS_LIST,
    MOST_TEXTS,
    NoParameters,
    admitted,
    authorised,
    described,
    service_of,
)
from dragoman.server.documents import translate_markup
from dragoman.server.messages import Remedies
from dragoman.server.pairs import display_name
from dragoman.server.reading import read_html, read_xml

NO_LIMIT = 10**12
"""The character limit by which DeepL says that there is none."""

# DeepL's client refuses these two as targets without a region. The same model answers for each region.
_REGIONS = {"en": {"GB": "British", "US": "American"}, "pt": {"BR": "Brazilian", "PT": "European"}}
_FEATURES = {
    "translate_text": ("auto_detection", "glossary", "tag_handling"),
    "translate_document": ("auto_detection", "glossary"),
    "glossary": (),
}

router = APIRouter(tags=["DeepL"])


def _names(value: Any) -> Any:
    return re.findall(r"[^\s,]+", value) if isinstance(value, str) else value


def _as_switch(value: Any) -> Any:
    return str(int(value)) if value in (0, 1) else value


TagNames = Annotated[list[str], Field(max_length=200), BeforeValidator(_names)]


class CommonParameters(BaseModel):
    """Those of both texts and documents."""

    target_lang: Annotated[str, Field(examples=["DE"])]
    source_lang: Annotated[str, Field(description="Left out, it is detected.", examples=["EN"])] = ""
    formality: Annotated[
        Literal["", "default", "prefer_more", "prefer_less"], Field(description="Changes nothing.")
    ] = "default"
    glossary_id: Annotated[str, Field(description="It needs `source_lang`.")] = ""
    glossary_ids: Annotated[list[str], Field(max_length=5), BeforeValidator(_names)] = []

    @property
    def source(self) -> str:
        return self.source_lang or AUTO


class DeepLParameters(CommonParameters):
    text: Annotated[
        list[str],
        Field(min_length=1, max_length=MOST_TEXTS, examples=[["Good morning."]]),
        AS_LIST,
    ]
    split_sentences: Annotated[Literal["0", "1", "nonewlines"], BeforeValidator(_as_switch)] = "1"
    tag_handling: Literal["", "html", "xml"] = ""
    outline_detection: bool = True
    splitting_tags: TagNames = []
    non_splitting_tags: TagNames = []
    ignore_tags: TagNames = []
    model_type: Annotated[str, Field(description="Changes nothing.")] = ""


class ResourceParameters(BaseModel):
    resource: Annotated[str, Field(examples=["translate_text", "translate_document", "glossary"])] = (
        "translate_text"
    )


class LanguagesParameters(BaseModel):
    type: Literal["source", "target"] = "source"


class DeepLError(BaseModel):
    message: str
    remedies: Remedies = {}


class DeepLTranslation(TypedDict):
    detected_source_language: str
    text: str
    billed_characters: int
    model_type_used: NotRequired[str]


class DeepLTranslations(TypedDict):
    translations: list[DeepLTranslation]


class DeepLLanguage(TypedDict):
    language: str
    name: str
    supports_formality: NotRequired[bool]


class LanguageSupport(TypedDict):
    lang: str
    name: str
    status: str
    usable_as_source: bool
    usable_as_target: bool
    features: dict[str, dict[str, str]]


class Usage(TypedDict):
    character_count: int
    character_limit: int


deepl_described = partial(described, error=DeepLError)
NO_GLOSSARY = {404: "There is no such glossary."}


@router.post("/v2/translate", **deepl_described(DeepLParameters, DeepLTranslations, refusals=NO_GLOSSARY))
async def translate_text(request: Request) -> Response:
    """Translate a list of texts. The parameters may also stand in the query string."""
    service = service_of(request)
    async with admitted(request, DeepLParameters) as asked:
        texts, languages = asked.text, (asked.source, asked.target_lang)
        changes: dict[str, Any] = {
            "split": asked.split_sentences != "0",
            "glossary": await stored_glossary(request, asked),
        }
        if asked.tag_handling:
            results = await translate_markup(service, texts, _reader(asked), *languages, **changes)
        else:
            texts = texts if asked.split_sentences == "1" else [unwrap(text) for text in texts]
            # In this protocol the client says whether a line break ends a sentence.
            results = await service.translate_texts(texts, *languages, unwraps=False, **changes)
    translations = []
    for text, (guess, result) in zip(asked.text, results, strict=True):
        translation = DeepLTranslation(
            detected_source_language=guess.language.upper(),
            text=result.translation,
            billed_characters=len(text),
        )
        if asked.model_type:
            translation["model_type_used"] = "latency_optimized"
        translations.append(translation)
    return JSONResponse({"translations": translations})


async def stored_glossary(request: Request, asked: CommonParameters) -> Glossary | None:
    ids = [asked.glossary_id, *asked.glossary_ids] if asked.glossary_id else asked.glossary_ids
    if not ids:
        return None
    if is_auto(asked.source):
        raise DragomanError("A glossary needs the source language. Add source_lang.")
    store = service_of(request).glossaries
    return await asyncio.to_thread(store.for_translating, ids, asked.source, asked.target_lang)


def _reader(asked: DeepLParameters) -> Callable[..., Document]:
    if asked.tag_handling == "html":
        return partial(read_html, ignored=asked.ignore_tags)
    rules = TagRules(
        splitting=asked.splitting_tags,
        inline=asked.non_splitting_tags,
        ignored=asked.ignore_tags,
        outline=asked.outline_detection,
        wrapped=asked.split_sentences != "1",
    )
    return partial(read_xml, rules=rules)


@router.get("/v2/languages", **deepl_described(LanguagesParameters, list[DeepLLanguage], bodies=()))
async def list_languages(request: Request) -> Response:
    """The source languages, or the target languages."""
    async with authorised(request, LanguagesParameters) as asked:
        targets = asked.type == "target"
    offered = service_of(request).pairs.offered
    if not targets:
        names = _source_names(source for source, _ in offered)
        return JSONResponse([{"language": code.upper(), "name": name} for code, name in names.items()])
    return JSONResponse(
        [
            {"language": code.upper(), "name": name, "supports_formality": False}
            for code, name in _target_names(target for _, target in offered).items()
            if code not in _REGIONS
        ]
    )


@router.get("/v3/languages", **deepl_described(ResourceParameters, list[LanguageSupport], bodies=()))
async def list_language_support(request: Request) -> Response:
    """Every language, with the sides on which it can stand. A resource that the server lacks has none."""
    async with authorised(request, ResourceParameters) as asked:
        offered = service_of(request).pairs.offered if asked.resource in _FEATURES else ()
    sources = _source_names(source for source, _ in offered)
    targets = _target_names(target for _, target in offered)
    return JSONResponse(
        [
            LanguageSupport(
                lang=code,
                name=name,
                status="stable",
                usable_as_source=code in sources,
                usable_as_target=code in targets,
                features={feature: {"status": "stable"} for feature in _FEATURES[asked.resource]},
            )
            for code, name in sorted((sources | targets).items())
        ]
    )


def _source_names(codes: Iterable[str]) -> dict[str, str]:
    """Clients look a language up both with its script or region and without."""
    found = {each for code in set(codes) for each in (code, normalise_language(code))}
    return {code: display_name(code) for code in sorted(found)}


def _target_names(codes: Iterable[str]) -> dict[str, str]:
    names = _source_names(codes)
    for code in names.keys() & _REGIONS.keys():
        names |= {f"{code}-{region}": f"{names[code]} ({name})" for region, name in _REGIONS[code].items()}
    return dict(sorted(names.items()))


@router.get("/v2/usage", **deepl_described(None, Usage))
async def usage(request: Request) -> Response:
    """The characters translated since the server started. There is no quota."""
    async with authorised(request, NoParameters):
        return JSONResponse(Usage(character_count=service_of(request).characters, character_limit=NO_LIMIT))


# Older clients use the other method on these routes.
router.add_api_route("/v2/languages", list_languages, methods=["POST"], include_in_schema=False)
router.add_api_route("/v2/usage", usage, methods=["POST"], include_in_schema=False)
