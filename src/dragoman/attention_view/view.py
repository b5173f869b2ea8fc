"""Attention as the paper's appendix draws it: one view for the server's page, a file and notebooks."""

import base64
import hashlib
import html
import json
import os
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib import resources
from pathlib import Path

import numpy as np

from dragoman.decoding.backend import AttentionByPlace, ScoreRequest
from dragoman.decoding.scheduling.scheduler import Job
from dragoman.errors import DragomanError
from dragoman.files import atomic
from dragoman.model_store.vocabulary import require_unicode, spell
from dragoman.pipeline.lookup.cache import Query
from dragoman.pipeline.session import Session
from dragoman.text.offsets import compose
from dragoman.text.words import is_unspaced
from dragoman.translator import Translator, session_of

LONGEST_ATTENDED = 256
"""In tokens. The weights grow with the square."""

_START = "<start>"
_END = "<end>"


@dataclass(frozen=True, eq=False)
class AttentionView:
    """The attention behind one translation. A notebook displays it.

    Each array is `[layers, heads, queries, keys]`, and each of its rows adds up to one. Decoder position t
    has read the start token and `target_pieces[:t]`, and writes `target_pieces[t]`. An SSRU decoder, such
    as Firefox's models have, has no self-attention: `decoder` then has 0 layers.
    """

    source: str
    translation: str
    source_pieces: tuple[str, ...]
    """All that the encoder read: the model's prompt, the text, the end token."""
    target_pieces: tuple[str, ...]
    """All that the decoder wrote, with the end token unless it was cut off."""
    prompt_length: int
    encoder: np.ndarray = field(repr=False)
    decoder: np.ndarray = field(repr=False)
    cross: np.ndarray = field(repr=False)

    def to_html(self) -> str:
        """A whole page that needs no other file and no network."""
        style, script = asset("attention.css"), asset("attention.js")
        return (
            '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
            f'<meta http-equiv="Content-Security-Policy" content="{content_policy(style, script)}">\n'
            '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
            f"<title>Attention: {html.escape(self.source[:80])}</title>\n<style>{style}</style>\n"
            f'<main class="standalone">\n<h1 dir="auto">{html.escape(self.source)}</h1>\n'
            f'<p dir="auto">{html.escape(self.translation)}</p>\n'
            '<div id="view"><noscript>The figure needs JavaScript.</noscript></div>\n</main>\n'
            f'<script type="application/json" data-attention="view">{view_data(self)}</script>\n'
            f"<script>{script}</script>\n</html>\n"
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `to_html()` to a file."""
        if Path(path).suffix.lower() == ".svg":
            raise DragomanError(
                f"{path} would hold a page, not a picture. Write an .html file, choose a layer and a head "
                'in it, and press "Save as SVG".'
            )
        atomic.write_bytes(Path(path), self.to_html().encode())

    def _repr_html_(self) -> str:
        # A frame keeps the view's style and script apart from the notebook's, and from other views.
        return (
            '<div><iframe title="Attention" sandbox="allow-scripts allow-downloads" '
            'style="width: 100%; height: 660px; border: 0; resize: vertical" '
            f'srcdoc="{html.escape(self.to_html())}"></iframe></div>'
        )


def attend(translator: Translator, text: str, *, beam: int | None = None) -> AttentionView:
    """Translate `text` as one sentence, and keep the weights of every head."""
    if not isinstance(text, str):
        raise DragomanError(f"Attention is shown for one string, not for a {type(text).__name__}.")
    require_unicode(text)
    session = session_of(translator, {"beam": beam}, lambda: text)
    return next(session.route.engine.run([attention_job(session, text)]))


def attention_job(session: Session, text: str, given: str = "") -> Job[AttentionView]:
    """The text as one sentence. The pieces are what the model read and wrote, placeholders and all.

    With a `given` translation, the model is led through that one.
    """
    model, options = session.one_model("Attention"), session.options
    framing, vocabulary = model.framing, model.engine.folder.vocabulary
    too_long = f"Attention is shown for up to {LONGEST_ATTENDED} tokens. Give a shorter text."
    if len(text) > 20 * LONGEST_ATTENDED:
        raise DragomanError(too_long)
    read = model.protect(Query(compose(text).text.strip(), options, session.glossary))
    if not read.ids:
        raise DragomanError("There is nothing that the model can read in this text. Give a sentence.")
    if len(read.ids) > LONGEST_ATTENDED:
        raise DragomanError(too_long)
    if given:
        translation, source = given, framing.source(read.ids)
        written = vocabulary.encode_target(read.protected.beginning_with(given).prefix)
        if len(written) > min(2 * LONGEST_ATTENDED, framing.longest - len(framing.target(()))):
            raise DragomanError("This translation is too long for its attention to be shown.")
        target = framing.target(written)
    else:
        (attempt, _), restored = yield from model.search_check_restore(read)
        translation, source = restored.text or text, attempt.source
        target = [*attempt.hypothesis.ids, *[framing.end] * attempt.hypothesis.ended]
    scores = yield ScoreRequest(source, target, attention=True)
    if isinstance(scores.attention, AttentionByPlace):
        raise DragomanError("This model has no attention to show: its layers do not call `Mask.attend`.")
    return AttentionView(
        text,
        translation,
        tuple(map(vocabulary.source_piece, source)),
        tuple(map(vocabulary.target_piece, target)),
        len(framing.source_prefix),
        **vars(scores.attention),
    )


def view_data(view: AttentionView) -> str:
    """The JSON that attention.js shows, safe inside a script element."""
    end, start = _label(_END, special=True), _label(_START, special=True)
    prompt, text = view.source_pieces[: view.prompt_length], view.source_pieces[view.prompt_length : -1]
    written = _labels(view.target_pieces)
    if view.target_pieces[-1] == view.source_pieces[-1]:  # A translation that was cut off has no end token.
        written[-1] = end
    data = {
        "source": [*({**label, "special": True} for label in _labels(prompt)), *_labels(text), end],
        "written": written,
        "read": [start, *written[:-1]],
        "encoder": _packed(view.encoder),
        "decoder": _packed(view.decoder),
        "cross": _packed(view.cross),
    }
    return json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")


def asset(name: str) -> str:
    return (resources.files("dragoman.attention_view") / "assets" / name).read_text(encoding="utf-8")


def content_policy(style: str, script: str) -> str:
    """A Content-Security-Policy that lets a page run this style and this script, and load nothing."""
    hashes = [base64.b64encode(hashlib.sha256(each.encode()).digest()).decode() for each in (style, script)]
    return (
        f"default-src 'none'; style-src 'sha256-{hashes[0]}'; script-src 'sha256-{hashes[1]}'; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )


def _packed(weights: np.ndarray) -> dict[str, object]:
    # One byte each. The square root keeps small weights apart; no weight is off by more than 0.004.
    levels = np.rint(255 * np.sqrt(np.clip(np.nan_to_num(weights), 0, 1))).astype(np.uint8)
    layers, heads = weights.shape[:2]
    return {"layers": layers, "heads": heads, "weights": base64.b64encode(levels.tobytes()).decode()}


def _label(text: str, *, continues: bool = False, special: bool = False) -> dict[str, object]:
    return {"text": text, "continues": continues, "special": special}


def _labels(pieces: Sequence[str]) -> list[dict[str, object]]:
    """Each piece as people read it, and whether it continues the word before. Punctuation stands alone."""
    labels = []
    in_word = awaited = False  # A bare word-start marker, or part of a character, awaits what follows it.
    for piece, spelt in zip(pieces, spell(pieces), strict=True):
        special = piece in ("<s>", "</s>", "<pad>")
        text = spelt.lstrip()
        attached = text == spelt and not special
        continues = attached and (awaited or (in_word and (not text or _spaced_letter(text[0]))))
        labels.append(_label(text, continues=continues, special=special))
        in_word, awaited = bool(text) and _spaced_letter(text[-1]), not text
    return labels


def _spaced_letter(character: str) -> bool:
    """Whether it is part of a word in a script that puts spaces between words."""
    return not is_unspaced(character) and (unicodedata.category(character)[0] in "LMN" or character in "'’")
