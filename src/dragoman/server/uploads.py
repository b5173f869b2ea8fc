"""Uploaded files, from their arrival until their translations expire. Both protocols share them."""

import asyncio
import copy
import hmac
import re
import secrets
import time
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import PurePosixPath
from typing import Annotated, Any
from urllib.parse import quote

from pydantic import BaseModel, Field, InstanceOf, WithJsonSchema
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from dragoman.documents.data_files import refuse_code
from dragoman.documents.formats import BEGINNING, Format, identify, parse, refuse_unknown
from dragoman.errors import DragomanError
from dragoman.files.signatures import refuse_binary
from dragoman.pipeline.session import is_auto
from dragoman.server.admission import AS_LIST, Queue
from dragoman.server.documents import FileProgress, FileRequest, translate_file
from dragoman.server.failures import FAILURE, log_failure
from dragoman.server.reading import TranslatedFile
from dragoman.server.service import Service
from dragoman.workflows.translate_document import refuse_raw

MOST_UNPACKED = 64 << 20
MOST_HELD = 256 << 20
OCTETS = "application/octet-stream"
_LEAST_COST = 4096  # So that empty files cannot pile up without limit.


class UploadParameters(BaseModel):
    """The file, and the command line's options for reading it."""

    file: Annotated[InstanceOf[UploadFile], WithJsonSchema({"type": "string", "format": "binary"})]
    filename: Annotated[str, Field(description="In place of the file's own name.")] = ""
    file_format: Annotated[str, Field(description="Left out, the name tells it.")] = ""
    encoding: Annotated[str, Field(description="Where it cannot be told.")] = ""
    columns: Annotated[list[str], Field(description="Of a table: those to translate."), AS_LIST] = []
    redo_fuzzy: bool = False
    output_format: Annotated[str, Field(description="The file's own suffix or, for a PDF, md or txt.")] = ""


@dataclass(eq=False)
class Upload:
    name: str
    """The translation's."""
    id: str = field(default_factory=lambda: secrets.token_hex(16).upper())
    key: str = field(default_factory=lambda: secrets.token_hex(16).upper())
    progress: FileProgress = field(default_factory=FileProgress)
    started: float | None = None
    result: TranslatedFile | None = None
    error: DragomanError | HTTPException | None = None
    cost: int = 0
    is_collected: bool = False
    task: asyncio.Task[None] = field(init=False)
    expiry: asyncio.TimerHandle | None = None

    def finished(self) -> TranslatedFile:
        if isinstance(self.error, DragomanError):
            raise copy.copy(self.error)
        if self.error:
            raise HTTPException(self.error.status_code, self.error.detail)
        if self.result is None:
            raise HTTPException(503, "The document is not ready yet.", {"Retry-After": "1"})
        return self.result

    def collect(self) -> TranslatedFile:
        """From now on it may have to make room for others."""
        result, self.is_collected = self.finished(), True
        return result


class Uploads:
    """Held in memory under unguessable names. Only the event loop calls it."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._uploads: dict[str, Upload] = {}
        self.queue = Queue(service.settings.queue)
        self.held = 0

    async def start(self, asked: UploadParameters, source: str, target: str, **settings: Any) -> Upload:
        """The work goes on in the background. `settings` are further fields of `FileRequest`."""
        name = _safe_name(asked.filename or asked.file.filename or "")
        await self._service.choose([""], source, target)  # It refuses languages that no model has.
        self._make_room()
        data = await asked.file.read()
        format = _choose_format(asked, str(name), data, source)
        refuse_raw(format, str(name), self._service.translation.options)
        suffix = f".{asked.output_format.lower().lstrip('.')}" if asked.output_format else name.suffix
        text_format = format.text_format_for(f"text{suffix}") if asked.output_format else None
        if suffix.lower() != name.suffix.lower() and not text_format:
            raise DragomanError("A translation keeps its file's format. Leave out output_format.")
        read = partial(
            parse,
            data,
            str(name),
            format=format,
            unwraps=True,
            encoding=asked.encoding or None,
            most_unpacked=MOST_UNPACKED,
            columns=asked.columns,
            redo_fuzzy=asked.redo_fuzzy,
            font=self._service.settings.font,
            text_format=text_format,
        )
        file = FileRequest(read, format, str(name), len(data), source, target, **settings)
        upload = Upload(str(_safe_name(f"{name.stem}_{target.strip()}{suffix}")))
        place = ExitStack()
        place.enter_context(self.queue.place(file.size))
        upload.task = asyncio.create_task(self._work(upload, file))
        upload.task.add_done_callback(lambda _: place.close())
        self._uploads[upload.id] = upload
        self._renew(upload)
        return upload

    async def wait(self, upload: Upload) -> TranslatedFile:
        """For a client that stays on the line. Cancelling this stops the work."""
        assert upload.expiry
        upload.expiry.cancel()
        try:
            await upload.task
            return upload.finished()
        except BaseException:
            self.forget(upload)
            raise

    def find(self, id: str, key: str) -> Upload:
        """Asking after one that is in flight shows that it is still wanted."""
        upload = self._uploads.get(id)
        if not (upload and hmac.compare_digest(upload.key.encode(), key.encode(errors="replace"))):
            raise HTTPException(404, "There is no such file, or it has expired. Upload it again.")
        if not upload.task.done():
            self._renew(upload)
        return upload

    def forget(self, upload: Upload) -> None:
        if self._uploads.pop(upload.id, None):
            self.held -= upload.cost
        upload.task.cancel()
        if upload.expiry:
            upload.expiry.cancel()

    async def _work(self, upload: Upload, file: FileRequest) -> None:
        try:
            async with self._service.workers.for_files.place(file.size):
                upload.started = time.monotonic()
                upload.result = await translate_file(self._service, file, upload.progress)
        except DragomanError as error:
            upload.error = copy.copy(error)  # Without its traceback, which holds the file.
        except HTTPException as error:
            upload.error = HTTPException(error.status_code, error.detail)
        except Exception as error:
            log_failure(error)
            upload.error = HTTPException(500, FAILURE)
        upload.cost = max(upload.result.size if upload.result else 0, _LEAST_COST)
        self.held += upload.cost
        self._renew(upload)

    def _renew(self, upload: Upload) -> None:
        if upload.expiry:
            upload.expiry.cancel()
        seconds = self._service.settings.keep_files
        upload.expiry = asyncio.get_running_loop().call_later(seconds, self.forget, upload)

    def _make_room(self) -> None:
        """Before the work is done, so that no translation is thrown away that nobody has fetched."""
        if self.held < MOST_HELD:
            return
        for upload in list(self._uploads.values()):
            if self.held >= MOST_HELD and upload.is_collected:
                self.forget(upload)
        if self.held >= MOST_HELD:
            message = "Too many translated files are waiting for download. Try again later."
            raise HTTPException(429, message, {"Retry-After": "60"})


def uploads_of(request: Request) -> Uploads:
    return request.app.state.uploads


def attachment(name: str, content: bytes) -> Response:
    """Never shown in place: a translated HTML file must not run its scripts as this server's page."""
    plain = name.encode("ascii", "replace").decode().replace("?", "_")
    disposition = f"attachment; filename=\"{plain}\"; filename*=UTF-8''{quote(name)}"
    headers = {"Content-Disposition": disposition, "Content-Security-Policy": "sandbox"}
    return Response(content, headers=headers, media_type=OCTETS)


def _choose_format(asked: UploadParameters, name: str, data: bytes, source: str) -> Format:
    found = identify(name, data, chosen=asked.file_format or None)
    if found.doubt:
        refuse_binary(name, found.binary)
    stated = None if is_auto(source) else source.strip() or None
    refuse_unknown(name, found.doubt, data[:BEGINNING], stated)
    if found.format.is_plain_text and not asked.file_format:
        refuse_code(name, data[:BEGINNING])
    return found.format


def _safe_name(written: str) -> PurePosixPath:
    """A name fit for a header and for the client's disk. It never names anything on this machine."""
    name = re.split(r"[/\\]", written)[-1]
    return PurePosixPath(re.sub(r"[^\w.()+ -]", "_", name[-120:]) or "file")
