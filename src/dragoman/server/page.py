"""The page at `/`, and the two routes that only it uses."""

import dataclasses
from importlib import resources
from typing import Annotated, Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse
from pydantic import BaseModel, Field

from dragoman.attention_view import view as attention
from dragoman.errors import DragomanError
from dragoman.server.admission import admitted, described, service_of
from dragoman.server.libretranslate import Source, Target, Text
from dragoman.server.service import in_thread_if_large, run_jobs

LONGEST_TEXT = 10_000

router = APIRouter(tags=["The page's own, which change with it"])


class PageParameters(BaseModel):
    q: Annotated[Text, Field(max_length=LONGEST_TEXT)]
    source: Source
    target: Target


def _static(name: str) -> str:
    return (resources.files("dragoman.server") / "static" / name).read_text(encoding="utf-8")


# One document with its style and script inside works under any prefix that a proxy gives it.
_STYLE = attention.asset("attention.css") + _static("page.css")
_SCRIPT = attention.asset("attention.js") + _static("panes.js") + _static("page.js")
_PAGE = _static("page.html").replace("<!--style-->", f"<style>{_STYLE}</style>")
_PAGE = _PAGE.replace("<!--script-->", f"<script>{_SCRIPT}</script>")
_POLICY = f"{attention.content_policy(_STYLE, _SCRIPT)}; connect-src 'self'; frame-ancestors 'self'"


@router.api_route("/", methods=["GET", "HEAD"], include_in_schema=False)
async def page() -> Response:
    return HTMLResponse(_PAGE, headers={"Content-Security-Policy": _POLICY})


@router.post("/page/sentences", **described(PageParameters, dict[str, Any]))
async def sentences(request: Request) -> Response:
    """A translation, sentence by sentence, with the links between its words and the source's."""
    async with admitted(request, PageParameters) as asked:
        service = service_of(request)
        [(guess, result)] = await service.translate_texts([asked.q], asked.source, asked.target, align=True)
        details = await in_thread_if_large(len(asked.q), lambda: dataclasses.asdict(result))
    return JSONResponse({"language": guess.language, **details})


@router.post("/page/attention", **described(PageParameters, dict[str, Any]))
async def attention_weights(request: Request) -> Response:
    """The attention behind one sentence's translation."""
    service = service_of(request)
    async with admitted(request, PageParameters) as asked:
        [choice] = await service.choose([asked.q], asked.source, asked.target)
        if choice.pair is None:
            raise DragomanError("The text is in the target language already. Choose another.")
        pipeline = service.pairs.pipelines[choice.pair]
        [view] = await run_jobs(
            [(pipeline.engine, attention.attention_job(pipeline, asked.q, service.options))]
        )
        content = await in_thread_if_large(view.cross.size // 8, lambda: attention.view_data(view))
    return Response(content, media_type="application/json")
