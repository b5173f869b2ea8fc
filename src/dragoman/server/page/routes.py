"""The page at `/`, and the routes that only it uses."""

import asyncio
import dataclasses
import json
import unicodedata
from importlib import resources
from typing import Annotated, Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse
from pydantic import AfterValidator, BaseModel, Field

from dragoman.attention_view import view as attention
from dragoman.decoding.scheduling.scheduler import Job
from dragoman.errors import DragomanError
from dragoman.model_store.vocabulary import tidy
from dragoman.pipeline.checks.corrections import CorrectionChecker, fixed_places
from dragoman.pipeline.next_words import next_words
from dragoman.pipeline.options import LONGEST_PREFIX
from dragoman.pipeline.results import Alignment, Sentence, Translation
from dragoman.pipeline.session import Session
from dragoman.pipeline.wrapped import rewrapped_sentence
from dragoman.server.admission import admitted, described, service_of
from dragoman.server.jobs import in_thread_if_large
from dragoman.server.libretranslate import Source, Target, Text
from dragoman.server.pairs import LanguagePair, display_name, stated_languages
from dragoman.server.service import Corrections, Service
from dragoman.text.margins import with_lines_joined
from dragoman.text.words import Range, is_unspaced

LONGEST_TEXT = 10_000
_ALTERNATIVES = 4
MOST_CORRECTIONS = 200
MOST_CORRECTED = 40_000
"""Characters, in all the corrections that one request carries."""
_SCRIPTS = "basics languages swapping panes correcting remembered terms remedies files recordings page"

router = APIRouter(tags=["The page's own, which change with it"])


def _within_limit(corrections: list[tuple[str, str]]) -> list[tuple[str, str]]:
    if sum(len(text) for pair in corrections for text in pair) > MOST_CORRECTED:
        raise ValueError(f"they may have {MOST_CORRECTED:,} characters in all")
    return [(tidy(source), tidy(translation)) for source, translation in corrections]


_Side = Annotated[str, Field(max_length=LONGEST_PREFIX)]


class PageParameters(BaseModel):
    q: Annotated[Text, Field(max_length=LONGEST_TEXT)]
    source: Source
    target: Target


class SteeredParameters(PageParameters):
    corrections: Annotated[
        list[tuple[_Side, _Side]],
        Field(
            max_length=MOST_CORRECTIONS,
            fail_fast=True,
            description="Sources and a person's translations of them, which count for this request alone.",
        ),
        AfterValidator(_within_limit),
    ] = []

    @property
    def other_corrections(self) -> Corrections:
        """For one sentence. Its own would be given back as it is, with nothing to choose from."""
        own = tidy(_one_line(self.q))
        return [pair for pair in self.corrections if pair[0] != own]


class WordsParameters(PageParameters):
    prefix: Annotated[str, Field(max_length=LONGEST_TEXT, description="How the translation begins.")] = ""


class CorrectionParameters(WordsParameters, SteeredParameters):
    rest: Annotated[str, Field(max_length=LONGEST_TEXT, description="What follows the prefix so far.")] = ""
    whole: Annotated[bool, Field(description="The rest is to stay, and not be translated again.")] = False


class AttentionParameters(PageParameters):
    translation: Annotated[str, Field(max_length=LONGEST_TEXT, description="If not the model's own.")] = ""


class TermsParameters(BaseModel):
    source: Source
    target: Target
    add: dict[str, str] = {}
    remove: list[str] = []


def _static(name: str) -> str:
    return (resources.files("dragoman.server.page") / "static" / name).read_text(encoding="utf-8")


# One document with its style and script inside works under any prefix that a proxy gives it.
_STYLE = attention.asset("attention.css") + _static("page.css")
_SCRIPT = attention.asset("attention.js") + "".join(_static(f"{name}.js") for name in _SCRIPTS.split())
_PAGE = _static("page.html").replace("<!--style-->", f"<style>{_STYLE}</style>")
_PAGE = _PAGE.replace("<!--script-->", f"<script>{_SCRIPT}</script>")
_LIMITS = {"count": MOST_CORRECTIONS, "characters": MOST_CORRECTED, "text": LONGEST_PREFIX}
_PAGE = _PAGE.replace("<!--limits-->", json.dumps(_LIMITS))
_ALLOWED = "connect-src 'self'; media-src blob:; frame-ancestors 'self'"
_POLICY = f"{attention.content_policy(_STYLE, _SCRIPT)}; {_ALLOWED}"


@router.api_route("/", methods=["GET", "HEAD"], include_in_schema=False)
async def page() -> Response:
    return HTMLResponse(_PAGE, headers={"Content-Security-Policy": _POLICY})


@router.post("/page/sentences", **described(SteeredParameters, dict[str, Any]))
async def sentences(request: Request) -> Response:
    """A translation, sentence by sentence, with the links between its words and the source's."""
    service = service_of(request)
    async with admitted(request, SteeredParameters) as asked:
        [choice] = await service.choose([asked.q], asked.source, asked.target)
        language = choice.source.language
        result = await _translate(service, asked.q, choice.pair, asked.corrections, align=True)
        details = await in_thread_if_large(
            len(asked.q), lambda: _text_data(result, choice.pair, asked.corrections)
        )
    other = service.pairs.other_language(asked.q, language)
    seems = other and {"code": other, "name": display_name(other)}
    return JSONResponse({"language": language, "seems": seems, **details})


@router.post("/page/correction", **described(CorrectionParameters, dict[str, Any]))
async def correction(request: Request) -> Response:
    """One sentence, translated so that it begins with a person's words. The last of them is complete."""
    service = service_of(request)
    async with admitted(request, CorrectionParameters) as asked:
        pair = await _pair(service, asked)
        joined = with_lines_joined(asked.q)
        checker = CorrectionChecker(joined.text, *stated_languages(pair))
        whole = asked.whole or checker.departs(_one_line(asked.prefix))
        prefix = unicodedata.normalize("NFC", _one_line(asked.prefix + (asked.rest if whole else ""))).strip()
        if len(prefix) >= LONGEST_PREFIX:
            raise DragomanError(f"A corrected sentence must have fewer than {LONGEST_PREFIX:,} characters.")
        result = await _translate(
            service,
            joined.text,
            pair,
            asked.other_corrections,
            split=False,
            prefix=_completed(prefix),
            align=True,
        )
    if len(result.sentences) != 1:
        raise DragomanError("A correction is for one sentence.")
    [sentence] = result.sentences
    if whole:
        sentence = _ending_with(prefix, sentence)
    warnings = tuple(dict.fromkeys([*sentence.warnings, *checker.warnings(sentence.translation)]))
    sentence = rewrapped_sentence(dataclasses.replace(sentence, warnings=warnings), joined)
    return JSONResponse(_sentence_data(sentence, asked.corrections))


@router.post("/page/alternatives", **described(SteeredParameters, list[dict[str, Any]]))
async def alternatives(request: Request) -> Response:
    """The best few translations of one sentence, each with its warnings."""
    service = service_of(request)
    async with admitted(request, SteeredParameters) as asked:
        pair = await _pair(service, asked)
        joined = with_lines_joined(asked.q)
        result = await _translate(
            service, joined.text, pair, asked.other_corrections, split=False, n_best=_ALTERNATIVES
        )
    if len(result.sentences) != 1:
        return JSONResponse([])
    sentence = rewrapped_sentence(result.sentences[0], joined)
    checker = CorrectionChecker(joined.text, *stated_languages(pair))
    found = {sentence.translation: sentence.warnings}
    found |= {
        each.translation: checker.warnings(_one_line(each.translation)) for each in sentence.alternatives
    }
    return JSONResponse(
        [
            {"translation": text, "warnings": list(map(dataclasses.asdict, warnings))}
            for text, warnings in found.items()
        ]
    )


@router.post("/page/words", **described(WordsParameters, list[dict[str, str]]))
async def words(request: Request) -> Response:
    """The likeliest words after the prefix, each with the few that would follow it."""
    service = service_of(request)
    async with admitted(request, WordsParameters) as asked:
        pair = await _pair(service, asked)
        sentence, prefix = _one_line(asked.q), _completed(_one_line(asked.prefix))
        found = await service.run_page_job(pair, lambda session: next_words(session, sentence), prefix=prefix)
    departs = CorrectionChecker(sentence, *stated_languages(pair)).departs
    # A number may be right only with what follows it, such as "million".
    sound = (each for each in found if not (departs(each.word) and departs(each.word + each.following)))
    return JSONResponse([each._asdict() for each in sound])


@router.post("/page/attention", **described(AttentionParameters, dict[str, Any]))
async def attention_weights(request: Request) -> Response:
    """The attention behind one sentence's translation, or behind its correction."""
    service = service_of(request)

    def attend(session: Session) -> Job[attention.AttentionView]:
        if len(session.route.hops) > 1:
            source, target = map(display_name, pair)
            raise DragomanError(
                f"{source} to {target} goes through English, by two models, so it has no attention view."
            )
        return attention.attention_job(session, _one_line(asked.q), _one_line(asked.translation))

    async with admitted(request, AttentionParameters) as asked:
        pair = await _pair(service, asked)
        view = await service.run_page_job(pair, attend)
        content = await in_thread_if_large(view.cross.size // 8, lambda: attention.view_data(view))
    return Response(content, media_type="application/json")


@router.post("/page/terms", **described(TermsParameters, dict[str, str]))
async def terms(request: Request) -> Response:
    """The terms that the page's users share for a pair, after adding and removing those given."""
    service = service_of(request)
    async with admitted(request, TermsParameters) as asked:
        pair = await _pair(service, asked)
        return JSONResponse(
            await asyncio.to_thread(service.glossaries.page_terms, pair, asked.add, asked.remove)
        )


async def _pair(service: Service, asked: PageParameters | TermsParameters) -> LanguagePair:
    text = asked.q if isinstance(asked, PageParameters) else ""
    [choice] = await service.choose([text], asked.source, asked.target)
    if choice.pair is None:
        raise DragomanError("The text is in the target language already. Choose another.")
    return choice.pair


async def _translate(
    service: Service, text: str, pair: LanguagePair | None, corrections: Corrections, **changes: Any
) -> Translation:
    if pair is None:
        return Translation(text, text, ())
    changes |= {"glossary": await service.page_glossary(pair), "corrections": corrections}
    [(_, result)] = await service.translate_texts([text], *pair, **changes)
    return result


def _one_line(text: str) -> str:
    """A sentence of a wrapped text comes with its line breaks, and so does its translation."""
    return with_lines_joined(text).text


def _completed(prefix: str) -> str:
    """With the space that keeps the model from lengthening the last word, in scripts that have spaces."""
    if prefix and unicodedata.category(prefix[-1])[0] in "LMN" and not is_unspaced(prefix[-1]):
        return prefix + " "
    return prefix


def _ending_with(correction: str, sentence: Sentence) -> Sentence:
    """Without whatever the model added to a person's whole correction, and without the search's warnings."""
    links = tuple(link for link in sentence.alignments if link.translation[1] <= len(correction))
    return dataclasses.replace(sentence, translation=correction, alignments=links, warnings=())


def _text_data(result: Translation, pair: LanguagePair | None, corrections: Corrections) -> dict[str, Any]:
    sentences = [_sentence_data(sentence, corrections) for sentence in result.sentences]
    for each in sentences:
        if pair and each["origin"] == "memory" and each["pair"] in corrections:
            source, translation = each["pair"]
            warnings = CorrectionChecker(source, *stated_languages(pair)).warnings(translation)
            each |= {"origin": "person", "warnings": list(map(dataclasses.asdict, warnings))}
    return {"source": result.source, "translation": result.translation, "sentences": sentences}


def _sentence_data(sentence: Sentence, corrections: Corrections) -> dict[str, Any]:
    """In its links, a protected span or a number is one word. `fixed` has their places in the translation.

    `pair` is the sentence as a correction. `steered_by` has only the client's own pairs, or anyone could
    read the operator's memory a few words at a time.
    """
    in_source, fixed = fixed_places(sentence.source), fixed_places(sentence.translation)
    links = dict.fromkeys(
        Alignment(_widened(link.source, in_source), _widened(link.translation, fixed))
        for link in sentence.alignments
    )
    own = tuple(  # A memory may cut a pair into sentences.
        each
        for each in sentence.steered_by
        if any(each.source in source and each.translation in given for source, given in corrections)
    )
    return dataclasses.asdict(dataclasses.replace(sentence, alignments=tuple(links), steered_by=own)) | {
        "fixed": fixed,
        "pair": (tidy(_one_line(sentence.source)), tidy(_one_line(sentence.translation))),
        "is_steered": bool(sentence.steered_by),
    }


def _widened(word: Range, places: list[Range]) -> Range:
    """The place that holds a word. One that runs on past its place keeps only what lies outside."""
    for start, end in places:
        if start <= word[0] < end:
            return (start, end) if word[1] <= end else (end, word[1])
    return word
