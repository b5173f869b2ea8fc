"""From a user's settings and the folder's state to a run that is ready to start."""

import dataclasses
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from dragoman.corpus.cleaning import CorpusSettings
from dragoman.corpus.prepare import file_digest, prepare
from dragoman.corpus.tokenised import MANIFEST, PreparedCorpus
from dragoman.errors import DragomanError
from dragoman.languages import normalise_language
from dragoman.model_store.config import Direction, ModelConfig
from dragoman.model_store.directions import Framing, choose_direction
from dragoman.model_store.folder import WEIGHTS, ModelFolder
from dragoman.model_store.locate import locate
from dragoman.training.checkpoints import RunFingerprint, RunFolder, SavedRun
from dragoman.training.dataset import Dataset
from dragoman.training.settings import (
    LENGTHS,
    Overrides,
    Recipe,
    TrainingSettings,
    choose_preset,
    text_megabytes,
)
from dragoman.training.workers import Workers

_USUAL_EPOCHS = 20
_FEWEST_STEPS, _MOST_STEPS = 500, 100_000


@dataclass(frozen=True)
class RunSetup:
    folder: RunFolder
    fingerprint: RunFingerprint
    settings: TrainingSettings
    config: ModelConfig
    dataset: Dataset
    init: ModelFolder | None


def set_up_run(
    overrides: Overrides,
    folder: RunFolder,
    saved: SavedRun | None,
    workers: Workers,
    announce: Callable[[str], None],
) -> RunSetup:
    inputs = overrides.inputs
    init = locate(inputs.init) if inputs.init else None
    preset = inputs.preset
    if not preset and not init:
        megabytes, device = text_megabytes(inputs.train), workers.device.type
        preset = (saved and saved.fingerprint.preset) or choose_preset(megabytes, device)
        announce(f"Using the preset '{preset}', chosen for {megabytes:,.1f} MB of text on {device}.")
    recipe = overrides.recipe(preset, init.config if init else None)
    asked = inputs.source_language, inputs.target_language
    source, target = (normalise_language(code) if code else code for code in asked)
    described = _describe(recipe, init)
    if saved:
        _check_unchanged(saved.fingerprint.settings, described, folder)

    def prepare_corpus() -> None:
        prepare(
            inputs.train, inputs.valid, _within_reach(recipe, init), folder.corpus, recipe.training.seed,
            languages=(source, target), vocabulary=init, announce=announce,
            expected=saved.fingerprint.corpus if saved else None,
        )  # fmt: skip

    workers.by_leader(prepare_corpus)
    if not (folder.corpus / MANIFEST).exists():
        raise DragomanError(
            f"This machine cannot see {folder.corpus}. Put --out on a file system that all share."
        )
    corpus = PreparedCorpus(folder.corpus)
    announce(corpus.report)
    config = _model_config(recipe, corpus, init)
    described |= {
        "source_language": config.directions[0].source,
        "target_language": config.directions[0].target,
    }
    if saved:
        _check_unchanged(saved.fingerprint.settings, described, folder)
    dataset = Dataset(corpus, config)
    fingerprint = RunFingerprint(preset, described, corpus.fingerprint)
    return RunSetup(folder, fingerprint, _with_length(recipe.training, dataset), config, dataset, init)


def _describe(recipe: Recipe, init: ModelFolder | None) -> dict[str, object]:
    sections = dataclasses.asdict(recipe)
    described = {
        f"{section}.{key}": value for section in sections for key, value in sections[section].items()
    }
    return {"init": file_digest(init.path / WEIGHTS)[:16] if init else None, **described}


def _shown(value: object) -> str:
    """As a settings file spells it."""
    if value is None:
        return "not set"
    return str(value).lower() if isinstance(value, bool) else str(value)


def _check_unchanged(before: dict[str, object], now: dict[str, object], folder: RunFolder) -> None:
    # A setting that the saved run lacks came with a later release, whose default does what was done before.
    changes = [
        f"{name} was {_shown(before[name])} and is {_shown(now[name])}"
        for name in now
        if before.get(name, now[name]) != now[name]
    ]
    if changes:
        raise DragomanError(
            f"The settings have changed since the run in {folder.path} began: {'; '.join(changes[:4])}. "
            "Restore them to resume. Or choose another --out, with --init to go on from this run's model."
        )


def _within_reach(recipe: Recipe, init: ModelFolder | None) -> CorpusSettings:
    """The corpus settings, with no pair longer than a learned table of positions can hold."""
    if recipe.model.longest is None:
        return recipe.corpus
    added = 1
    if init:
        framings = [Framing.of(init.config, init.vocabulary, each) for each in init.config.directions]
        added = max(max(len(each.source(())), len(each.target(()))) for each in framings)
    room = max(1, recipe.model.longest - added)
    return dataclasses.replace(recipe.corpus, max_length=min(recipe.corpus.max_length or room, room))


def _model_config(recipe: Recipe, corpus: PreparedCorpus, init: ModelFolder | None) -> ModelConfig:
    source, target = corpus.languages
    directions: tuple[Direction, ...] = (Direction(source, target),)
    if init is None:
        architecture = dataclasses.replace(recipe.model, vocab_size=corpus.vocab_size)
        return ModelConfig(architecture, corpus.tokens, corpus.vocabulary_kind, directions, recipe.search)
    with suppress(DragomanError):  # The model may be about to learn a new pair.
        known = choose_direction(init, source, target)
        first = Direction(known.source or source, known.target or target, known.prompt)
        directions = (first, *(each for each in init.config.directions if each != known))
    return dataclasses.replace(init.config, directions=directions, search=recipe.search, imported_from=None)


def _with_length(settings: TrainingSettings, dataset: Dataset) -> TrainingSettings:
    if any(getattr(settings, name) for name in LENGTHS):
        return settings
    steps = _USUAL_EPOCHS * len(dataset.epoch(settings.batch_tokens, settings.seed, 0))
    return dataclasses.replace(settings, steps=min(max(steps, _FEWEST_STEPS), _MOST_STEPS))
