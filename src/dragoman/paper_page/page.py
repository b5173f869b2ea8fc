"""`dragoman.draw_paper`: run a model on one sentence, and fill in the page."""

import base64
import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from dragoman.architecture import Architecture
from dragoman.attention_view import view as attention
from dragoman.decoding.engine import Engine, EngineOptions
from dragoman.decoding.in_memory import InMemory, in_memory
from dragoman.errors import DragomanError, missing_extra
from dragoman.files import atomic
from dragoman.languages.codes import language_name, normalise_language
from dragoman.model_store.choosing import choose_route
from dragoman.model_store.config import Direction
from dragoman.model_store.vocabulary import Vocabulary, require_unicode
from dragoman.paper_page import beam, listings
from dragoman.paper_page.formulas import formulas
from dragoman.paths import PathLike
from dragoman.pipeline.session import Settings, find_source
from dragoman.schema import from_mapping
from dragoman.studies.experiment import require_training_extra
from dragoman.studies.published import STUDIES
from dragoman.studies.reports import make_folder
from dragoman.text.offsets import compose
from dragoman.training.presets import PRESETS
from dragoman.training.settings import TrainingSettings

if TYPE_CHECKING:
    from dragoman.model.transformer import Transformer

SENTENCE = "The law will never be perfect, but its application should be just."
"""The start of the one in the paper's Figures 4 and 5."""
LONGEST = 100
"""In pieces. The page holds every layer's states for each."""

_LIKELIEST = 8
_GENERATOR = '<meta name="generator" content="dragoman paper">'
_SCRIPTS = ("figures.js", "model.js", "examples.js")


@dataclass(frozen=True, eq=False)
class PaperPage:
    source: str
    translation: str
    """By the paper's search, with no text handling."""
    html: str = field(repr=False)
    """The whole page, which needs no other file and no network."""

    def save(self, folder: PathLike) -> Path:
        """Write `index.html` into the folder, and return its path."""
        path = _place_in(folder)
        make_folder(path.parent)
        atomic.write_bytes(path, self.html.encode())
        return path


def draw_paper(
    text: str | None = None,
    *,
    model: "PathLike | Transformer | None" = None,
    source: str | None = None,
    target: str | None = None,
    threads: int | None = None,
    out: PathLike | None = None,
) -> PaperPage:
    """Follow `text`, as one sentence, through a model. With `out`, save the page in that folder."""
    require_training_extra("The paper's page")
    sentence = _checked(SENTENCE if text is None else text)
    if out is not None:
        _place_in(out)
    name, folder, direction = _open(model, source, target, sentence)
    if text is None and normalise_language(direction.source or "en") != "en":
        raise DragomanError(f"Give a sentence in {language_name(direction.source or '')} for {name} to read.")
    ids = folder.vocabulary.encode(sentence)
    if not ids:
        raise DragomanError("There is nothing that the model can read in this text. Give a sentence.")
    if len(ids) > LONGEST:
        raise _too_long()
    page = _drawn(name, folder, direction, sentence, ids, threads)
    if out is not None:
        page.save(out)
    return page


def _too_long() -> DragomanError:
    return DragomanError(f"The page follows a sentence of up to {LONGEST} pieces. Give a shorter one.")


def _checked(text: object) -> str:
    if not isinstance(text, str):
        raise DragomanError(f"The page follows one string, not a {type(text).__name__}.")
    require_unicode(text)
    if len(text) > 50 * LONGEST:
        raise _too_long()
    return " ".join(compose(text).text.split())


def _place_in(folder: PathLike) -> Path:
    path = Path(folder).expanduser() / "index.html"
    if path.exists() and _GENERATOR.encode() not in path.read_bytes():
        raise DragomanError(f"{path} exists, and was not written by `dragoman paper`. Choose another --out.")
    return path


def _open(
    model: "PathLike | Transformer | None", source: str | None, target: str | None, sentence: str
) -> tuple[str, InMemory, Direction]:
    """The model's name, the model in PyTorch, and its direction."""
    from dragoman.model.transformer import Transformer

    if not isinstance(model, str | os.PathLike | Transformer | None):
        raise DragomanError(
            f"The page needs one model: a folder, a name or a Transformer, not a {type(model).__name__}."
        )
    given = in_memory(model, None, None) if isinstance(model, Transformer) else model
    language = find_source(Settings(given, source, target), lambda: sentence)
    (folder, direction), *further = choose_route(given, language, target)
    if further:
        raise DragomanError(
            "The page follows one model, and these languages take two, through English. "
            "Choose a pair with English on one side, or name a --model."
        )
    # A page is handed round, so it names no path on its maker's machine.
    name = re.sub(r"^[/\\].*[/\\]", "", str(folder.config.imported_from or folder.path.resolve()))
    return name, folder if isinstance(folder, InMemory) else in_memory(folder.path, None, None), direction


def _drawn(
    name: str, folder: InMemory, direction: Direction, sentence: str, ids: list[int], threads: int | None
) -> PaperPage:
    from dragoman.paper_page.trace import trace

    [model], vocabulary = folder.modules, folder.vocabulary
    engine = Engine(folder, EngineOptions("torch", str(next(model.parameters()).device), threads))
    framing = engine.framing(direction)
    source = framing.source(ids)
    search = beam.search(engine, source, framing)
    written = search.written(search.hypotheses[0])
    with listings.lines_run() as ran:
        arrays = trace(model, source, [framing.start, *written[:-1]], folder.config.tokens.banned)

    def spelt(output: Sequence[int]) -> str:
        return vocabulary.decode(output[len(framing.target_prefix) :])

    view = attention.AttentionView(
        sentence,
        spelt(search.hypotheses[0].ids),
        tuple(map(vocabulary.source_piece, source)),
        tuple(map(vocabulary.target_piece, written)),
        len(framing.source_prefix),
        *(arrays[kind] for kind in ("encoder", "decoder", "cross")),
    )
    a, logits, log_probs = model.architecture, arrays.pop("logits"), arrays.pop("log_probs")
    data = {
        "model": vars(a) | {"d_k": a.key_size, "d_v": a.value_size},
        "source": view.source_pieces,
        "prompt": view.prompt_length,
        "written": view.target_pieces,
        "arrays": {name: _packed(array) for name, array in arrays.items()},
        "outputs": [_output(*step, vocabulary) for step in zip(logits, log_probs, written, strict=True)],
        "beam": _beam(search, vocabulary),
    }
    html = _render(
        name=name,
        a=a,
        parameters=sum(each.numel() for each in model.parameters()),
        own_code=_own_code(model, folder),
        view=view,
        source_ids=source,
        search=search,
        spelt=spelt,
        formulas=formulas(a),
        listing=partial(listings.listing, ran),
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
        view_data=attention.view_data(view),
    )
    return PaperPage(sentence, view.translation, html)


def _own_code(model: "Transformer", folder: InMemory) -> str | None:
    """What the model has that the page's formulas and listings do not show."""
    from dragoman.decoding.torch.saving import torch_only
    from dragoman.model.transformer import Transformer
    from dragoman.torch_runtime.probe import hooks_of

    is_stock = type(model) is Transformer
    if hooks_of(model):
        return "hooks" if is_stock else "hooks and code"
    weights = {name: tensor.float().cpu().numpy() for name, tensor in model.state_dict().items()}
    return "code" if not is_stock or torch_only(model, folder.config, weights) else None


def _packed(array: np.ndarray) -> dict[str, object]:
    return {"shape": array.shape, "values": base64.b64encode(array.astype("<f4").tobytes()).decode()}


def _output(logits: np.ndarray, log_probs: np.ndarray, chosen: int, vocabulary: Vocabulary) -> dict[str, Any]:
    """The likeliest pieces at one step with the one that was written, and what the loss needs of the rest."""
    allowed, log_total = np.isfinite(log_probs), np.logaddexp.reduce(logits, dtype=np.float64)
    likeliest = np.argsort(-log_probs)[: min(_LIKELIEST, allowed.sum())].tolist()
    return {
        "pieces": [
            {
                "piece": vocabulary.target_piece(token),
                "logit": float(logits[token]),
                "log_prob": float(log_probs[token]),
                "chosen": token == chosen,
            }
            for token in dict.fromkeys([*likeliest, chosen])
        ],
        "count": int(allowed.sum()),
        # The loss that the page lists takes every logit, even those of pieces that are never written.
        "log_total": float(log_total),
        "mean_log_prob": float(logits[np.isfinite(logits)].mean(dtype=np.float64) - log_total),
    }


def _beam(search: beam.RecordedSearch, vocabulary: Vocabulary) -> list[list[Mapping[str, object]]]:
    """For each step, each hypothesis's last piece, and the place of the rest of it in the step before."""
    best = search.written(search.hypotheses[0])
    places = {kept.ids: place for step in search.steps for place, kept in enumerate(step)}
    return [
        [
            {
                "piece": vocabulary.target_piece(kept.ids[-1]),
                "parent": places.get(kept.ids[:-1], 0),
                "log_prob": kept.log_prob,
                "best": kept.ids == best[: len(kept.ids)],
            }
            for kept in step
        ]
        for step in search.steps
    ]


def _asset(name: str) -> str:
    return (resources.files("dragoman.paper_page") / "assets" / name).read_text(encoding="utf-8")


def _render(**values: object) -> str:
    try:
        import jinja2
        from markdown_it import MarkdownIt
    except ModuleNotFoundError as error:
        raise missing_extra("The paper's page", "train") from error
    style = attention.asset("attention.css") + _asset("page.css")
    script = attention.asset("attention.js") + "".join(map(_asset, _SCRIPTS))
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset), autoescape=True, undefined=jinja2.StrictUndefined
    )
    return environment.get_template("page.html").render(
        generator=_GENERATOR,
        policy=attention.content_policy(style, script),
        style=style,
        script=script,
        paper=Architecture(),
        paper_formulas=formulas(Architecture()),
        training=from_mapping(TrainingSettings, PRESETS["base"]["training"]),
        studies=STUDIES,
        markdown=MarkdownIt("js-default").render,
        **values,
    )
