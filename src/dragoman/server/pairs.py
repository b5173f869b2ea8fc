"""The language pairs on offer. All are loaded before the first request, and a request can only pick one."""

import itertools
import os
import warnings
from collections.abc import Mapping, Sequence

from dragoman.decoding.engine import Engine, EngineOptions
from dragoman.errors import DragomanError, DragomanWarning
from dragoman.languages import language_name, normalise_language
from dragoman.model_store.locate import default_model, locate
from dragoman.pipeline.pipeline import Pipeline

UNSTATED = "und"
"""ISO 639's "undetermined". A model that never stated a language answers for any that no other model has."""

Pair = tuple[str, str]


class Pairs:
    def __init__(self, pipelines: Mapping[Pair, Pipeline]) -> None:
        self.pipelines = dict(pipelines)
        self.languages = list(dict.fromkeys(code for pair in pipelines for code in pair))

    def __str__(self) -> str:
        listed = ", ".join(f"{source} to {target}" for source, target in list(self.pipelines)[:20])
        return listed + (f" and {len(self.pipelines) - 20} more" if len(self.pipelines) > 20 else "")

    def find(self, source: str, target: str) -> Pair | None:
        wanted = itertools.product((source, UNSTATED), (target, UNSTATED))
        return next((pair for pair in wanted if pair in self.pipelines), None)

    def targets_of(self, source: str) -> list[str]:
        return sorted(target for offered, target in self.pipelines if offered == source)

    def sources_of(self, target: str) -> list[str]:
        return [source for source, offered in self.pipelines if offered in (target, UNSTATED)]


def display_name(code: str) -> str:
    return "Unnamed language" if code == UNSTATED else language_name(code)


def load_pairs(
    models: Sequence[str | os.PathLike[str]],
    sources: Sequence[str],
    targets: Sequence[str],
    options: EngineOptions,
) -> Pairs:
    """Each model's pairs, narrowed to the given languages, if any. A pair goes to the first model with it."""
    sources, targets = (list(map(normalise_language, codes)) for codes in (sources, targets))
    pipelines: dict[Pair, Pipeline] = {}
    for model in models or _default_models(sources, targets):
        folder, before = locate(model), len(pipelines)
        engine = None
        for direction in folder.config.directions:
            offered = itertools.product(
                _narrow(direction.source, sources), _narrow(direction.target, targets)
            )
            if new := [pair for pair in offered if pair not in pipelines]:
                engine = engine or Engine(folder, options)
                pipelines |= dict.fromkeys(new, Pipeline(engine, direction))
        if len(pipelines) == before and pipelines:
            warnings.warn(
                f"{model} adds no language pair, so it is not served.", DragomanWarning, stacklevel=3
            )
        elif not pipelines:
            raise DragomanError(
                f"{model} offers no pair with these languages. `dragoman info` lists the pairs of a model."
            )
    return Pairs(pipelines)


def _narrow(stated: str | None, wanted: Sequence[str]) -> Sequence[str]:
    if stated is None:
        return wanted or [UNSTATED]
    return [stated] if not wanted or stated in wanted else []


def _default_models(sources: Sequence[str], targets: Sequence[str]) -> list[str]:
    unnamed: list[str | None] = [None]
    wanted = itertools.product([*sources] or unnamed, [*targets] or unnamed)
    names = [default_model(source, target) for source, target in wanted if source is None or source != target]
    if not names:
        raise DragomanError("The source and the target are the same language. Check --from and --to.")
    return list(dict.fromkeys(names))
