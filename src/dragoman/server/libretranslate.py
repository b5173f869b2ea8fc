"""LibreTranslate's routes."""

import asyncio
import dataclasses
import re
import secrets
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal, NotRequired
from urllib.parse import quote

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, BeforeValidator, Field, InstanceOf, WithJsonSchema
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from typing_extensions import TypedDict

from dragoman.documents.formats import SUFFIXES, parse
from dragoman.documents.markup import html
from dragoman.errors import DragomanError
from dragoman.pipeline.detection import Guess
from dragoman.pipeline.results import Translation
from dragoman.server.admission import MOST_TEXTS, MULTIPART, Error, admitted, described, service_of
from dragoman.server.pairs import display_name
from dragoman.server.service import AUTO

MOST_ALTERNATIVES = 10
MOST_UNPACKED = 64 << 20
MOST_HELD = 256 << 20
_LEAST_COST = 4096  # So that empty files cannot pile up without limit.
_OCTETS = "application/octet-stream"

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


class FileParameters(BaseModel):
    file: Annotated[InstanceOf[UploadFile], WithJsonSchema({"type": "string", "format": "binary"})]
    source: Source
    target: Target


class DetectParameters(BaseModel):
    q: Texts


class Translated(TypedDict):
    """For a list of texts, each field is a list with one entry for each."""

    translatedText: str | list[str]
    detectedLanguage: NotRequired[Guess | list[Guess]]
    alternatives: NotRequired[list[str] | list[list[str]]]


class TranslatedFile(TypedDict):
    translatedFileUrl: str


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
            results = await service.translate_markup(texts, html.read_markup, asked.source, asked.target)
        else:
            n_best = 1 + max(0, asked.alternatives)
            results = await service.translate_texts(texts, asked.source, asked.target, n_best=n_best)
    answer: dict[str, list[Any]] = {"translatedText": [result.translation for _, result in results]}
    if _is_auto(asked.source):
        answer["detectedLanguage"] = [dataclasses.asdict(guess) for guess, _ in results]
    if asked.alternatives > 0:
        answer["alternatives"] = [whole_alternatives(result) for _, result in results]
    return JSONResponse(
        {name: each[0] for name, each in answer.items()} if isinstance(asked.q, str) else answer
    )


def whole_alternatives(result: Translation) -> list[str]:
    """The nth alternative to a text has each sentence's nth runner-up, where there is one."""
    wordings = []
    for rank in range(max((len(sentence.alternatives) for sentence in result.sentences), default=0)):
        parts, end = [], 0
        for sentence in result.sentences:
            if rank < len(sentence.alternatives):
                parts += [result.translation[end : sentence.translation_start]]
                parts += [sentence.alternatives[rank].translation]
                end = sentence.translation_start + len(sentence.translation)
        wordings.append("".join([*parts, result.translation[end:]]))
    return wordings


@router.post("/translate_file", **described(FileParameters, TranslatedFile, bodies=(MULTIPART,)))
async def translate_file(request: Request) -> Response:
    """Translate a file, whose name tells its format. The answer gives an address that expires."""
    service = service_of(request)
    async with admitted(request, FileParameters) as asked:
        name = _safe_name(asked.file.filename or "")
        if name.suffix.lower() not in SUFFIXES:
            raise DragomanError(f"{name} cannot be translated. Send one of: {' '.join(SUFFIXES)}")
        request.app.state.downloads.check_room()
        data = await asked.file.read()
        document = await asyncio.to_thread(parse, data, str(name), most_unpacked=MOST_UNPACKED)
        source = (document.source or AUTO) if _is_auto(asked.source) else asked.source
        [(_, content)] = await service.translate_documents([document], MOST_UNPACKED, source, asked.target)
    renamed = _safe_name(f"{name.stem}_{asked.target.strip()}{name.suffix}")
    address = request.app.state.downloads.add(str(renamed), content)
    return JSONResponse({"translatedFileUrl": f"{request.base_url}download_file/{quote(address)}"})


@router.get(
    "/download_file/{filename}",
    response_class=Response,
    responses={200: {"content": {_OCTETS: {}}}, 404: {"model": Error, "description": "Unknown or expired."}},
)
async def download_file(request: Request, filename: str) -> Response:
    """Fetch a translated file. Its address is the secret, so no key is needed."""
    content, name = request.app.state.downloads.get(filename), filename.partition(".")[2]
    plain = name.encode("ascii", "replace").decode().replace("?", "_")
    # Never shown in place: a translated HTML file must not run its scripts as this server's page.
    disposition = f"attachment; filename=\"{plain}\"; filename*=UTF-8''{quote(name)}"
    headers = {"Content-Disposition": disposition, "Content-Security-Policy": "sandbox"}
    return Response(content, headers=headers, media_type=_OCTETS)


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
    first = zip(("source", "target"), next(iter(service.pairs.pipelines)), strict=True)
    return {
        "apiKeys": service.settings.api_key is not None,
        "keyRequired": service.settings.api_key is not None,
        "charLimit": -1,
        "frontendTimeout": 200,
        "suggestions": False,
        "filesTranslation": True,
        "supportedFilesFormat": list(SUFFIXES),
        "language": {side: {"code": code, "name": display_name(code)} for side, code in first},
    }


@router.get("/health")
async def health() -> dict[str, str]:
    """Answers once every model is loaded, however full the queue is."""
    return {"status": "ok"}


def _is_auto(source: str) -> bool:
    return source.strip().lower() == AUTO


def _safe_name(written: str) -> PurePosixPath:
    """A name fit for a header and for the client's disk. It never names anything on this machine."""
    name = re.split(r"[/\\]", written)[-1]
    return PurePosixPath(re.sub(r"[^\w.()+ -]", "_", name[-120:]) or "file")


class Downloads:
    """Translated files, held in memory under unguessable names until they expire."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._files: dict[str, bytes] = {}
        self.held = 0

    def check_room(self) -> None:
        """Asked before the work is done, so that no finished translation is ever thrown away."""
        if self.held >= MOST_HELD:
            message = "Too many translated files are waiting for download. Try again later."
            raise HTTPException(429, message, {"Retry-After": "60"})

    def add(self, name: str, content: bytes) -> str:
        """The last part of its address. As at LibreTranslate, the file's name follows the first dot."""
        address, cost = f"{secrets.token_hex(16)}.{name}", max(len(content), _LEAST_COST)
        self._files[address] = content
        self.held += cost
        asyncio.get_running_loop().call_later(self._seconds, self._expire, address, cost)
        return address

    def get(self, address: str) -> bytes:
        if address not in self._files:
            raise HTTPException(404, "There is no such file, or it has expired. Upload it again.")
        return self._files[address]

    def _expire(self, address: str, cost: int) -> None:
        del self._files[address]
        self.held -= cost
