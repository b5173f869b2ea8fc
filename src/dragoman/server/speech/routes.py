"""OpenAI's audio routes, those of whisper-asr-webservice that Bazarr calls, and the page's."""

from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse
from pydantic import AfterValidator, BaseModel, Field, InstanceOf, WithJsonSchema
from starlette.datastructures import UploadFile

from dragoman.errors import DragomanError
from dragoman.languages.codes import is_language, language_name, language_tag
from dragoman.languages.detection import Guess
from dragoman.pipeline.lookup.glossary import LONGEST_TERM
from dragoman.pipeline.session import is_auto
from dragoman.server.admission import (
    AS_LIST,
    MULTIPART,
    NoParameters,
    admitted,
    admitted_unread,
    authorised,
    described,
    service_of,
)
from dragoman.server.messages import size_in_words
from dragoman.server.speech import shapes
from dragoman.server.speech.events import Answer, Emit
from dragoman.server.speech.recordings import RecordingRequest, Recordings, Work
from dragoman.speech.transcript import FORMATS, Transcript, Utterance, space_before
from dragoman.speech.translation import is_same_language

OPENAI = "/v1/"
UPLOADS = (
    f"{OPENAI}audio/transcriptions",
    f"{OPENAI}audio/translations",
    "/asr",
    "/detect-language",
    "/page/recording",
)
P = TypeVar("P", bound=BaseModel)

router = APIRouter(tags=["Speech"])


def _language(text: str) -> str:
    if not text.strip() or is_auto(text):
        return ""
    if not is_language(text):
        raise ValueError("it is no language's code, such as 'de'")
    return language_tag(text)


_File = Annotated[InstanceOf[UploadFile], WithJsonSchema({"type": "string", "format": "binary"})]
_Language = Annotated[str, AfterValidator(_language)]
# The page offers whatever the models call their languages.
_Chosen = Annotated[str, AfterValidator(lambda text: language_tag(text) if is_language(text) else "")]
_Prompt = Annotated[str, Field(max_length=10_000, description="It passes for what was said before.")]
_Ignored = Field(description="Ignored.")


class RecordingParameters(BaseModel):
    file: _File
    language: Annotated[_Language, Field(description="Left out, each utterance's is detected.")] = ""
    track: Annotated[str, Field(max_length=40, description="Its number from 1, or its language.")] = ""


class OpenAiParameters(RecordingParameters):
    model: Annotated[str, _Ignored] = ""
    temperature: Annotated[float, _Ignored] = 0
    prompt: _Prompt = ""
    response_format: Literal["json", "text", "srt", "vtt", "verbose_json"] = "json"
    timestamp_granularities: Annotated[list[Literal["word", "segment"]], AS_LIST] = ["segment"]
    keywords: Annotated[
        list[Annotated[str, Field(max_length=LONGEST_TERM)]],
        Field(max_length=1000, description="Names to spell as given."),
        AS_LIST,
    ] = []

    @property
    def upload(self) -> RecordingRequest:
        names = [each.strip() for each in self.keywords if each.strip()]
        return RecordingRequest(
            self.file.file, self.language or None, self.prompt, names, track=self.track or None
        )


class TranscriptionParameters(OpenAiParameters):
    stream: bool = False


class TranslationParameters(OpenAiParameters):
    target: Annotated[_Language, Field(description="Dragoman's own. Left out, English.")] = ""


class DetectionParameters(BaseModel):
    audio_file: _File
    encode: Annotated[bool, Field(description="False for 16 kHz mono 16-bit samples with no header.")] = True


class AsrParameters(DetectionParameters):
    task: Literal["transcribe", "translate"] = "transcribe"
    language: _Language = ""
    initial_prompt: _Prompt = ""
    output: Literal["txt", "vtt", "srt", "tsv", "json"] = "txt"


class PageParameters(RecordingParameters):
    language: _Chosen = ""
    target: _Chosen = ""


class OpenAiError(BaseModel):
    error: dict[str, str | None]


def openai_error(status: int, message: str) -> dict[str, Any]:
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return {"error": {"message": message, "type": kind, "param": None, "code": None}}


def _described(parameters: type[BaseModel], **more: Any) -> dict[str, Any]:
    refusals = {501: "The speech extra is not installed."}
    keywords = described(parameters, None, bodies=(MULTIPART,), refusals=refusals, **more)
    keywords["responses"][200] = {"content": {"text/plain": {}, "text/event-stream": {}}}
    return keywords


@asynccontextmanager
async def _admitted(request: Request, kind: type[P]) -> AsyncIterator[tuple[Recordings, P]]:
    recordings: Recordings = request.app.state.recordings
    recordings.check_installed()
    async with admitted_unread(
        request, kind, recordings.queue, recordings.service.settings.max_audio_bytes
    ) as asked:
        yield recordings, asked


@router.post(f"{OPENAI}audio/transcriptions", **_described(TranscriptionParameters, error=OpenAiError))
async def transcriptions(request: Request) -> Response:
    """What is said in a recording. With `stream`, each utterance comes as an event."""

    async def answer(emit: Emit) -> Response | None:
        async with _admitted(request, TranscriptionParameters) as (recordings, asked):
            if not asked.stream:
                return await recordings.run(
                    asked.upload, lambda work: _for_openai(work.transcript(work.utterances()), asked)
                )
            if asked.response_format not in ("json", "text"):
                raise DragomanError(
                    f"A stream is text alone. For {asked.response_format}, leave out 'stream'."
                )
            transcript = await recordings.run(
                asked.upload, lambda work: work.transcript(_with_deltas(work, emit))
            )
            await emit({"type": "transcript.text.done", "text": transcript.text})
            return None

    return Answer(answer)


def _with_deltas(work: Work, emit: Emit) -> Iterator[Utterance]:
    for number, utterance in enumerate(work.utterances()):
        delta = (space_before(utterance) if number else "") + utterance.text
        work.on_loop(emit, {"type": "transcript.text.delta", "delta": delta})
        yield utterance


@router.post(f"{OPENAI}audio/translations", **_described(TranslationParameters, error=OpenAiError))
async def translations(request: Request) -> Response:
    """What is said in a recording, in English or in the `target` language."""

    def result(work: Work) -> Response:
        if target == "en":
            return _for_openai(work.in_english(), asked)
        transcript = work.transcript(work.translated(work.utterances(), target))
        if transcript.language and not _has_any_in(target, transcript.segments):
            spoken = Guess(transcript.language, 100.0)
            service_of(request).pairs.choice(spoken, target)  # It refuses the pair.
        return _for_openai(transcript, asked)

    async with _admitted(request, TranslationParameters) as (recordings, asked):
        target = asked.target or "en"
        if target != "en":
            service_of(request).pairs.odds(target)  # It refuses a language that no model writes.
        return await recordings.run(asked.upload, result)


def _has_any_in(language: str, segments: Iterable[Utterance]) -> bool:
    return any(is_same_language(each.language, language) for each in segments)


def _for_openai(transcript: Transcript, asked: OpenAiParameters) -> Response:
    if asked.response_format == "json":
        return JSONResponse(shapes.openai_json(transcript))
    if asked.response_format == "verbose_json":
        task = "translate" if isinstance(asked, TranslationParameters) else "transcribe"
        return JSONResponse(shapes.openai_verbose(transcript, task, asked.timestamp_granularities))
    is_text = asked.response_format == "text"
    return PlainTextResponse(transcript.text + "\n" if is_text else transcript.render(asked.response_format))


@router.get(f"{OPENAI}models", **described(None, dict[str, Any], error=OpenAiError))
async def list_models(request: Request) -> Response:
    """The one speech model. A request that names any other gets it too."""
    recordings: Recordings = request.app.state.recordings
    async with authorised(request, NoParameters):
        recordings.check_installed()
    place = Path(recordings.model_name).expanduser()
    name = place.name if place.exists() else recordings.model_name  # A client is never told a path.
    model = {"id": name, "object": "model", "created": 0, "owned_by": "dragoman"}
    return JSONResponse({"object": "list", "data": [model]})


@router.post("/asr", **_described(AsrParameters))
async def asr(request: Request) -> Response:
    """A transcript, or its translation into English. The parameters may stand in the query string."""

    def result(work: Work) -> Response:
        transcript = work.in_english() if asked.task == "translate" else work.transcript(work.utterances())
        if asked.output == "json":
            return JSONResponse(shapes.whisper_json(transcript))
        is_table = asked.output == "tsv"
        return PlainTextResponse(
            shapes.whisper_tsv(transcript) if is_table else transcript.render(asked.output)
        )

    async with _admitted(request, AsrParameters) as (recordings, asked):
        file, language = asked.audio_file.file, asked.language or None
        return await recordings.run(
            RecordingRequest(file, language, asked.initial_prompt, is_headerless=not asked.encode), result
        )


@router.post("/detect-language", **_described(DetectionParameters))
async def detect_language(request: Request) -> Response:
    """The language of a recording's first speech. It is `und` if there is none."""
    async with _admitted(request, DetectionParameters) as (recordings, asked):
        upload = RecordingRequest(asked.audio_file.file, is_headerless=not asked.encode)
        code, confidence = await recordings.run(upload, Work.language)
    name = language_name(code).lower() if code else "unknown"
    return JSONResponse({"detected_language": name, "language_code": code or "und", "confidence": confidence})


@router.post("/page/recording-limit", **described(NoParameters, dict[str, Any]))
async def recording_limit(request: Request) -> Response:
    """The page asks first, since a browser may hide a refusal that comes in the middle of an upload."""
    async with admitted(request, NoParameters):
        request.app.state.recordings.check_installed()
    limit = service_of(request).settings.max_audio_bytes
    return JSONResponse({"bytes": limit, "in_words": size_in_words(limit)})


@router.post("/page/recording", **_described(PageParameters))
async def page_recording(request: Request) -> Response:
    """Events with the seconds that are done, and then one with the files: as spoken, and translated."""

    async def answer(emit: Emit) -> None:
        def result(work: Work) -> dict[str, Any]:
            def progress(done: int, total: int | None) -> None:
                work.on_loop(emit, {"done": done, "total": total})

            versions = [work.transcript(work.utterances(progress=progress))]
            if asked.target:
                sentences = work.translated(versions[0].segments, asked.target, with_page_terms=True)
                versions.append(work.transcript(sentences))
            warnings = shapes.warnings_of(versions[-1])
            is_translated = any(each.source for each in versions[-1].segments)
            return {"versions": list(map(_for_page, versions[: 1 + is_translated])), "warnings": warnings}

        async with _admitted(request, PageParameters) as (recordings, asked):
            upload = RecordingRequest(asked.file.file, asked.language or None, track=asked.track or None)
            await emit(await recordings.run(upload, result))

    return Answer(answer)


def _for_page(transcript: Transcript) -> dict[str, Any]:
    languages = dict.fromkeys(each.language for each in transcript.segments)
    return {
        "language": transcript.language,
        "name": ", ".join(map(language_name, languages)),
        "cues": len(transcript.subtitles()),
        "files": {format: transcript.render(format) for format in FORMATS},
    }
