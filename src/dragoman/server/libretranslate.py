"""LibreTranslate's routes."""

import dataclasses
from typing import Annotated, Any, Literal, NotRequired
from urllib.parse import quote

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, BeforeValidator, Field
from typing_extensions import TypedDict

from dragoman.documents.formats import SUFFIXES
from dragoman.languages.detection import Guess
from dragoman.pipeline.results import Translation
from dragoman.pipeline.session import AUTO, is_auto
from dragoman.server.admission import MOST_TEXTS, MULTIPART, Error, admitted, described, service_of
from dragoman.server.documents import translate_markup
from dragoman.server.pairs import display_name
from dragoman.server.reading import read_html
from dragoman.server.uploads import OCTETS, UploadParameters, attachment, uploads_of

MOST_ALTERNATIVES = 10

router = APIRouter(tags=["LibreTranslate"])

Text = Annotated[str, Field(min_length=1, examples=["Good morning."])]
Texts = Text | Annotated[list[str], Field(min_length=1, max_length=MOST_TEXTS)]
Source = Annotated[str, Field(description="A language code, or `auto`.", examples=["en", AUTO])]
Target = Annotated[str, Field(description="A language code.", examples=["de"])]


class TranslateParameters(BaseModel):
    q: Texts
    source: Source
    target: Target
    format: Annotated[Literal["text", "html"], BeforeValidator(lambda value: value or "text")] = "text"
    alternatives: Annotated[int, Field(le=MOST_ALTERNATIVES), BeforeValidator(lambda value: value or 0)] = 0


class FileParameters(UploadParameters):
    source: Source
    target: Target


class DetectParameters(BaseModel):
    q: Texts


class Translated(TypedDict):
    """For a list of texts, each field is a list with one entry for each."""

    translatedText: str | list[str]
    detectedLanguage: NotRequired[Guess | list[Guess]]
    alternatives: NotRequired[list[str] | list[list[str]]]


class DownloadLink(TypedDict):
    translatedFileUrl: str
    warnings: list[str]


class Language(TypedDict):
    code: str
    name: str
    targets: list[str]


@router.post("/translate", **described(TranslateParameters, Translated))
async def translate(request: Request) -> Response:
    """Translate a text or a list of texts. The parameters may also stand in the query string."""
    service = service_of(request)
    async with admitted(request, TranslateParameters) as asked:
        texts = [asked.q] if isinstance(asked.q, str) else asked.q
        if asked.format == "html":
            results = await translate_markup(service, texts, read_html, asked.source, asked.target)
        else:
            n_best = 1 + max(0, asked.alternatives)
            results = await service.translate_texts(texts, asked.source, asked.target, n_best=n_best)
    answer: dict[str, list[Any]] = {"translatedText": [result.translation for _, result in results]}
    if is_auto(asked.source):
        answer["detectedLanguage"] = [dataclasses.asdict(guess) for guess, _ in results]
    if asked.alternatives > 0:
        answer["alternatives"] = [whole_alternatives(result) for _, result in results]
    return JSONResponse(
        {name: each[0] for name, each in answer.items()} if isinstance(asked.q, str) else answer
    )


def whole_alternatives(result: Translation) -> list[str]:
    """The nth alternative to a text has each sentence's nth runner-up, where there is one."""
    texts = []
    for rank in range(max((len(sentence.alternatives) for sentence in result.sentences), default=0)):
        parts, end = [], 0
        for sentence in result.sentences:
            if rank < len(sentence.alternatives):
                parts += [result.translation[end : sentence.translation_start]]
                parts += [sentence.alternatives[rank].translation]
                end = sentence.translation_start + len(sentence.translation)
        texts.append("".join([*parts, result.translation[end:]]))
    return texts


@router.post("/translate_file", **described(FileParameters, DownloadLink, bodies=(MULTIPART,)))
async def translate_file(request: Request) -> Response:
    """Translate a file, whose name tells its format. The answer gives an address that expires."""
    async with admitted(request, FileParameters) as asked:
        upload = await uploads_of(request).start(asked, asked.source, asked.target)
        result = await uploads_of(request).wait(upload)
    # As at LibreTranslate, the file's name follows the first dot.
    address = quote(f"{upload.id}{upload.key}.{upload.name}")
    url = f"{_public_url(request)}/download_file/{address}"
    return JSONResponse(DownloadLink(translatedFileUrl=url, warnings=result.warnings))


def _public_url(request: Request) -> str:
    """The server's address as this client knows it. Whoever forges the headers misleads only themselves."""
    scheme, host, prefix = (
        request.headers.get(f"x-forwarded-{name}", "").partition(",")[0].strip()
        for name in ("proto", "host", "prefix")
    )
    return f"{scheme or request.url.scheme}://{host or request.url.netloc}/{prefix.strip('/')}".rstrip("/")


@router.get(
    "/download_file/{filename}",
    response_class=Response,
    responses={200: {"content": {OCTETS: {}}}, 404: {"model": Error, "description": "Unknown or expired."}},
)
async def download_file(request: Request, filename: str) -> Response:
    """Fetch a translated file. Its address is the secret, so no key is needed."""
    secret = filename.partition(".")[0]
    upload = uploads_of(request).find(secret[: len(secret) // 2], secret[len(secret) // 2 :])
    return attachment(upload.name, upload.collect().content)


@router.post("/detect", **described(DetectParameters, list[Guess]))
async def detect(request: Request) -> Response:
    """The likeliest languages of a text, with confidences from 0 to 100."""
    service = service_of(request)
    async with admitted(request, DetectParameters) as asked:
        guesses = service.pairs.rank(asked.q if isinstance(asked.q, str) else "\n".join(asked.q))
    guesses = guesses or [Guess(service.pairs.languages[0], 0.0)]
    return JSONResponse([dataclasses.asdict(guess) for guess in guesses])


@router.get("/languages")
async def languages(request: Request) -> list[Language]:
    """Every language of a model, with the languages that it can be translated into."""
    pairs = service_of(request).pairs
    return [
        Language(code=code, name=display_name(code), targets=pairs.targets_of(code))
        for code in pairs.languages
    ]


@router.get("/frontend/settings")
async def frontend_settings(request: Request) -> dict[str, Any]:
    """What a user interface needs to know before it translates."""
    service = service_of(request)
    first = zip(("source", "target"), next(iter(service.pairs.offered)), strict=True)
    return {
        "apiKeys": service.settings.api_key is not None,
        "keyRequired": service.settings.api_key is not None,
        "charLimit": -1,
        "frontendTimeout": 200,
        "suggestions": False,
        "filesTranslation": True,
        "supportedFilesFormat": SUFFIXES,
        "language": {side: {"code": code, "name": display_name(code)} for side, code in first},
    }


@router.head("/health", include_in_schema=False)
@router.get("/health")
async def health() -> dict[str, str]:
    """Answers however full the queue is."""
    return {"status": "ok"}
