"""DeepL's routes for text."""

import re
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, Literal, NotRequired

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, BeforeValidator, Field
from typing_extensions import TypedDict

from dragoman.documents.document import Document
from dragoman.documents.markup import html, tagged_xml
from dragoman.documents.markup.tagged_xml import TagRules, unwrap
from dragoman.errors import DragomanError
from dragoman.server.admission import MOST_TEXTS, admitted, authorised, described, service_of
from dragoman.server.pairs import display_name
from dragoman.server.service import AUTO

NO_LIMIT = 10**12
"""The character limit by which DeepL says that there is none."""

# DeepL's client refuses these two as targets without a region. The same model answers for each region.
_REGIONS = {"en": {"GB": "British", "US": "American"}, "pt": {"BR": "Brazilian", "PT": "European"}}

router = APIRouter(prefix="/v2", tags=["DeepL"])


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _tag_names(value: Any) -> Any:
    return re.findall(r"[^\s,]+", value) if isinstance(value, str) else value


def _as_switch(value: Any) -> Any:
    return str(int(value)) if value in (0, 1) else value


TagNames = Annotated[list[str], Field(max_length=200), BeforeValidator(_tag_names)]


class DeepLParameters(BaseModel):
    text: Annotated[
        list[str],
        Field(min_length=1, max_length=MOST_TEXTS, examples=[["Good morning."]]),
        BeforeValidator(_listed),
    ]
    target_lang: Annotated[str, Field(examples=["DE"])]
    source_lang: Annotated[str, Field(description="Left out, it is detected.", examples=["EN"])] = ""
    split_sentences: Annotated[Literal["0", "1", "nonewlines"], BeforeValidator(_as_switch)] = "1"
    tag_handling: Literal["", "html", "xml"] = ""
    outline_detection: bool = True
    splitting_tags: TagNames = []
    non_splitting_tags: TagNames = []
    ignore_tags: TagNames = []
    formality: Annotated[
        Literal["", "default", "prefer_more", "prefer_less"], Field(description="Changes nothing.")
    ] = "default"
    model_type: Annotated[str, Field(description="Changes nothing.")] = ""
    glossary_id: Annotated[str, Field(description="Refused: the server stores no glossaries.")] = ""
    glossary_ids: Annotated[list[str], BeforeValidator(_listed)] = []


class LanguagesParameters(BaseModel):
    type: Literal["source", "target"] = "source"


class NoParameters(BaseModel):
    pass


class DeepLError(BaseModel):
    message: str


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


class Usage(TypedDict):
    character_count: int
    character_limit: int


_described = partial(described, error=DeepLError)


@router.post("/translate", **_described(DeepLParameters, DeepLTranslations))
async def translate_text(request: Request) -> Response:
    """Translate a list of texts. The parameters may also stand in the query string."""
    service = service_of(request)
    async with admitted(request, DeepLParameters) as asked:
        if asked.glossary_id or asked.glossary_ids:
            raise DragomanError("This server stores no glossaries. Leave out the glossary's id.")
        texts, source, split = asked.text, asked.source_lang or AUTO, asked.split_sentences != "0"
        if asked.tag_handling:
            results = await service.translate_markup(
                texts, _parser(asked), source, asked.target_lang, split=split
            )
        else:
            texts = texts if asked.split_sentences == "1" else [unwrap(text) for text in texts]
            results = await service.translate_texts(texts, source, asked.target_lang, split=split)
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


def _parser(asked: DeepLParameters) -> Callable[[str], Document]:
    if asked.tag_handling == "html":
        return partial(html.read_markup, ignored=asked.ignore_tags)
    rules = TagRules(
        splitting=asked.splitting_tags,
        inline=asked.non_splitting_tags,
        ignored=asked.ignore_tags,
        outline=asked.outline_detection,
        wrapped=asked.split_sentences != "1",
    )
    return partial(tagged_xml.read_markup, rules=rules)


@router.get("/languages", **_described(LanguagesParameters, list[DeepLLanguage], bodies=()))
async def list_languages(request: Request) -> Response:
    """The source languages, or the target languages."""
    async with authorised(request, LanguagesParameters) as asked:
        targets = asked.type == "target"
    found = []
    for code in sorted(
        {target if targets else source for source, target in service_of(request).pairs.pipelines}
    ):
        names = {code.upper(): display_name(code)}
        if targets and code in _REGIONS:
            regions = _REGIONS[code].items()
            names = {f"{code.upper()}-{region}": f"{display_name(code)} ({name})" for region, name in regions}
        extra = {"supports_formality": False} if targets else {}
        found += [{"language": language, "name": name, **extra} for language, name in names.items()]
    return JSONResponse(found)


@router.get("/usage", **_described(None, Usage))
async def usage(request: Request) -> Response:
    """The characters translated since the server started. There is no quota."""
    async with authorised(request, NoParameters):
        return JSONResponse(Usage(character_count=service_of(request).characters, character_limit=NO_LIMIT))


# Older clients use the other method on these routes.
router.add_api_route("/languages", list_languages, methods=["POST"], include_in_schema=False)
router.add_api_route("/usage", usage, methods=["POST"], include_in_schema=False)
