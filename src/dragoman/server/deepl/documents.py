"""DeepL's routes for documents: upload one, ask how far it has got, and fetch it."""

import math
import time
from functools import partial
from typing import Annotated, Literal, NotRequired

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from typing_extensions import TypedDict

from dragoman.errors import DragomanError
from dragoman.server.admission import MULTIPART, admitted, authorised
from dragoman.server.deepl.text import NO_GLOSSARY, CommonParameters, deepl_described, stored_glossary
from dragoman.server.messages import Remedies, for_client
from dragoman.server.uploads import OCTETS, Upload, UploadParameters, attachment, uploads_of

router = APIRouter(prefix="/v2/document", tags=["DeepL"])

_NO_DOCUMENT = {404: "The document is unknown or has expired, or its key is wrong."}


class DocumentParameters(UploadParameters, CommonParameters):
    page_terms: Annotated[bool, Field(description="Whether the terms added on the page apply.")] = False


class KeyParameters(BaseModel):
    document_key: str


class ReportParameters(KeyParameters):
    format: Literal["html", "json"] = "html"


class DocumentHandle(TypedDict):
    document_id: str
    document_key: str


class DocumentStatus(TypedDict):
    """The fields from `filename` on are Dragoman's own."""

    document_id: str
    status: Literal["queued", "translating", "done", "error"]
    seconds_remaining: NotRequired[int]
    billed_characters: NotRequired[int]
    error_message: NotRequired[str]
    filename: str
    source_lang: str | None
    passages_done: int
    passages_total: int | None
    passages_copied: NotRequired[int]
    warnings: list[str]
    remedies: Remedies


_download = partial(deepl_described, answer=None, refusals=_NO_DOCUMENT, media_type=OCTETS)


@router.post(
    "", **deepl_described(DocumentParameters, DocumentHandle, bodies=(MULTIPART,), refusals=NO_GLOSSARY)
)
async def upload_document(request: Request) -> Response:
    """Start to translate a file, whose name tells its format."""
    async with admitted(request, DocumentParameters) as asked:
        glossary = await stored_glossary(request, asked)
        upload = await uploads_of(request).start(
            asked,
            asked.source,
            asked.target_lang,
            glossary=glossary,
            with_page_terms=asked.page_terms,
            with_report=True,
        )
    return JSONResponse(DocumentHandle(document_id=upload.id, document_key=upload.key))


@router.post("/{document_id}", **deepl_described(KeyParameters, DocumentStatus, refusals=_NO_DOCUMENT))
async def document_status(request: Request, document_id: str) -> Response:
    """How far it has got and, once it is done, its warnings."""
    upload = await _find(request, document_id)
    progress = upload.progress
    status = DocumentStatus(
        document_id=upload.id,
        status="queued" if upload.started is None else "translating",
        filename=upload.name,
        source_lang=progress.source,
        passages_done=progress.done,
        passages_total=progress.total,
        warnings=[],
        remedies={},
    )
    if upload.error:
        error = upload.error
        text, remedies = for_client(error if isinstance(error, DragomanError) else error.detail)
        status.update({"status": "error", "error_message": text, "remedies": remedies})
    elif upload.result:
        status.update({"status": "done", "billed_characters": progress.characters})
        status.update({"warnings": upload.result.warnings, "remedies": upload.result.remedies})
        status["passages_copied"] = upload.result.copied
    elif upload.started and progress.done and progress.total:
        pace = (time.monotonic() - upload.started) / progress.done
        status["seconds_remaining"] = math.ceil(pace * (progress.total - progress.done))
    return JSONResponse(status)


@router.post("/{document_id}/result", **_download(KeyParameters))
async def download_document(request: Request, document_id: str) -> Response:
    """The translated file. The status is 503 until it is done."""
    upload = await _find(request, document_id)
    return attachment(upload.name, upload.collect().content)


@router.post("/{document_id}/report", **_download(ReportParameters))
async def download_report(request: Request, document_id: str) -> Response:
    """Dragoman's own: each passage beside its translation, for a reviewer."""
    async with authorised(request, ReportParameters) as asked:
        upload = uploads_of(request).find(document_id, asked.document_key)
    reports = upload.finished().reports
    if not reports:
        raise DragomanError("This file has no report. Upload it to /v2/document.")
    return attachment(f"{upload.name}.report.{asked.format}", reports[asked.format])


@router.delete(
    "/{document_id}", status_code=204, **deepl_described(KeyParameters, None, refusals=_NO_DOCUMENT)
)
async def delete_document(request: Request, document_id: str) -> Response:
    """Dragoman's own: stop the work, and forget the file."""
    uploads_of(request).forget(await _find(request, document_id))
    return Response(status_code=204)


async def _find(request: Request, document_id: str) -> Upload:
    async with authorised(request, KeyParameters) as asked:
        return uploads_of(request).find(document_id, asked.document_key)


# Older clients use GET.
router.add_api_route("/{document_id}", document_status, methods=["GET"], include_in_schema=False)
router.add_api_route("/{document_id}/result", download_document, methods=["GET"], include_in_schema=False)
