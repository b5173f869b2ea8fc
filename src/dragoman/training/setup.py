"""From a user's settings and the folder's state to a run that is ready to start."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from dragoman.corpus.cleaning import CorpusSettings
from dragoman.corpus.directions import direction_name
from dragoman.corpus.pieces import target_tags
from dragoman.corpus.prepare import prepare
from dragoman.corpus.survey import fewer_than, text_megabytes
from dragoman.corpus.tokenised import MANIFEST, PreparedCorpus
from dragoman.errors import DragomanError, warn
from dragoman.files.tables import Languages
from dragoman.languages.codes import language_fit, language_name, normalise_language
from dragoman.languages.detection import detect_language
from dragoman.model_store.config import Direction, ModelConfig
from dragoman.model_store.directions import Framing, choose_direction
from dragoman.model_store.folder import WEIGHTS, ModelFolder
from dragoman.model_store.locate import locate
from dragoman.paths import file_digest
from dragoman.training.checkpoints import RunFingerprint, RunFolder, SavedRun
from dragoman.training.dataset import Dataset
from dragoman.training.settings import (
    FEW_PAIRS,
    LENGTHS,
    Overrides,
    Recipe,
    TrainingSettings,
    choose_preset,
    frozen_tensors,
)
from dragoman.training.workers import Workers

_USUAL_EPOCHS = 20
_FEWEST_STEPS, _MOST_STEPS = 500, 100_000
_LENGTH_NAMES = tuple(f"training.{name}" for name in LENGTHS)
_LONGEST_TAG = 32  # In tokens, for both a language's and the synthetic one, spelt in bytes.
_DETECTED_PAIRS = 50


@dataclass(frozen=True)
class RunSetup:
    folder: RunFolder
    fingerprint: RunFingerprint
    settings: TrainingSettings
    config: ModelConfig
    dataset: Dataset
    init: ModelFolder | None
    adapted: ModelFolder | None
    """The model to start from, if it already translates in all of the run's directions."""
    lengthened: bool
    """The run was complete, and is to go on to a new length."""


def set_up_run(
    overrides: Overrides,
    folder: RunFolder,
    saved: SavedRun | None,
    workers: Workers,
    announce: Callable[[str], None],
    has_own_class: bool,
) -> RunSetup:
    inputs = overrides.inputs
    init = locate(inputs.init) if inputs.init else None
    asked = inputs.source_language, inputs.target_language
    source, target = (normalise_language(code) if code else code for code in asked)
    preset, small = inputs.preset, None
    if preset in (None, "low-resource") and not (init or saved):
        small = fewer_than(FEW_PAIRS, inputs.train, (source, target))
    if not preset and not init:
        megabytes, device = text_megabytes(inputs.train), workers.device.type
        preset = (saved and saved.fingerprint.preset) or choose_preset(megabytes, device, small)
        amount = f"{small.pairs:,} pairs" if small else f"{megabytes:,.1f} MB of text"
        announce(f"Using the preset '{preset}', chosen for {amount} on {device}.")
    # Another preset is a change like any other, and must be seen as one.
    begun = saved.fingerprint.settings if saved and preset == saved.fingerprint.preset else None
    recipe = overrides.recipe(preset, init.config if init else None, begun, small)
    if not has_own_class:  # A mistake is found before the corpus is prepared.
        frozen_tensors(recipe.training.freeze, recipe.model.tensor_shapes())
    described = _describe(recipe, init)
    lengthened = saved is not None and _is_lengthened(saved, recipe.training)
    if saved:
        _check_unchanged(saved, described, folder, lengthened)

    # Release 0.1 trained all corpora in one direction, and so do the runs that it began.
    one_direction = saved is not None and "directions" not in saved.fingerprint.settings
    synthetic = [number for number, spec in enumerate(inputs.train) if spec.synthetic]
    may_tag = bool(synthetic) or (len(inputs.train) > 1 and not one_direction)

    def prepare_corpus() -> None:
        prepare(
            inputs.train, inputs.valid, _within_reach(recipe, init, may_tag), folder.corpus,
            recipe.training.seed, languages=(source, target), vocabulary=init, announce=announce,
            expected=saved.fingerprint.corpus if saved else None,
        )  # fmt: skip

    workers.by_leader(prepare_corpus)
    if not (folder.corpus / MANIFEST).exists():
        raise DragomanError(
            f"This machine cannot see {folder.corpus}. Put --out on a file system that all share."
        )
    corpus = PreparedCorpus(folder.corpus)
    announce(corpus.report)
    languages = [corpus.languages if one_direction else each for each in corpus.directions]
    directions = _directions(languages, init)
    config = _model_config(recipe, corpus, list(directions.values()), init)
    names = ", ".join(direction_name((each.source, each.target)) for each in directions.values())
    announce(f"Direction{'s' * (len(directions) > 1)}: {names}.")
    described |= {
        "source_language": config.directions[0].source,
        "target_language": config.directions[0].target,
        "directions": names,
        "synthetic": synthetic,
    }
    dataset = Dataset(corpus, config, recipe.training, [directions[each] for each in languages], synthetic)
    if saved:
        _check_unchanged(saved, described, folder, lengthened)
    elif workers.leads:
        _check_sides(dataset)
    fingerprint = RunFingerprint(preset, described, corpus.fingerprint)
    settings = _with_length(recipe.training, dataset)
    adapted = init if init and {*dataset.directions} <= {*init.config.directions} else None
    if adapted is None:
        settings = dataclasses.replace(settings, blend=1.0, output_temperature=1.0, tailr=0.0)
    return RunSetup(folder, fingerprint, settings, config, dataset, init, adapted, lengthened)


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


def _is_lengthened(saved: SavedRun, settings: TrainingSettings) -> bool:
    state = saved.state
    done = {"steps": state.step, "epochs": state.epoch, "minutes": state.seconds / 60}
    return state.final is not None and any(
        length > done[name] and length != saved.fingerprint.settings[f"training.{name}"]
        for name in LENGTHS
        if (length := getattr(settings, name))
    )


def _check_unchanged(saved: SavedRun, now: dict[str, object], folder: RunFolder, lengthened: bool) -> None:
    # A setting that the saved run lacks came with a later release, whose default does what was done before.
    before = _describe(Recipe(), None) | {"synthetic": []} | saved.fingerprint.settings
    changes = [
        f"{name} was {_shown(before[name])} and is {_shown(now[name])}"
        for name in now
        if before.get(name, now[name]) != now[name] and not (lengthened and name in _LENGTH_NAMES)
    ]
    if changes:
        raise DragomanError(
            f"The settings have changed since the run in {folder.path} began: {'; '.join(changes[:4])}. "
            "Restore them to resume. Or choose another --out, with --init to go on from this run's model."
        )


def _within_reach(recipe: Recipe, init: ModelFolder | None, may_tag: bool) -> CorpusSettings:
    """The corpus settings, with no pair longer than a learned table of positions can hold."""
    if recipe.model.longest is None:
        return recipe.corpus
    added = 1
    if init:
        framings = [Framing.of(init.config, init.vocabulary, each) for each in init.config.directions]
        added = max(max(len(each.source(())), len(each.target(()))) for each in framings)
    if may_tag:
        added += _LONGEST_TAG if init else 2
    room = max(1, recipe.model.longest - added)
    return dataclasses.replace(recipe.corpus, max_length=min(recipe.corpus.max_length or room, room))


def _directions(languages: Sequence[Languages], init: ModelFolder | None) -> dict[Languages, Direction]:
    """With the prompt that the model to start from has for a pair, or else with its target's tag."""
    tags, directions = target_tags(languages), {}
    for source, target in dict.fromkeys(languages):
        known = _known_direction(init, (source, target)) or Direction()
        prompt = known.prompt if known.target or not tags else tags.get(target, "")
        directions[source, target] = Direction(known.source or source, known.target or target, prompt)
    return directions


def _known_direction(init: ModelFolder | None, languages: Languages) -> Direction | None:
    try:
        return choose_direction(init, *languages) if init else None
    except DragomanError:  # The model is about to learn a new pair.
        return None


def _model_config(
    recipe: Recipe, corpus: PreparedCorpus, directions: Sequence[Direction], init: ModelFolder | None
) -> ModelConfig:
    architecture = dataclasses.replace(recipe.model, vocab_size=corpus.vocab_size)
    if init is None:
        return ModelConfig(architecture, corpus.tokens, corpus.vocabulary_kind, (*directions,), recipe.search)
    if architecture.source_vocab_size:
        size = architecture.source_vocab_size + corpus.vocab_size - recipe.model.vocab_size
        architecture = dataclasses.replace(architecture, source_vocab_size=size)
    known = [_known_direction(init, (each.source, each.target)) for each in directions]
    # Training on a pair that it lacked takes from a model those that it had.
    others = [each for each in init.config.directions if each not in known] if any(known) else []
    return dataclasses.replace(
        init.config,
        architecture=architecture,
        directions=(*directions, *others),
        search=recipe.search,
        imported_from=None,
        torch_only=None,
    )


def _check_sides(dataset: Dataset) -> None:
    """Warn where each side reads like the language that the other should be in."""

    def reads_like(language: str, texts: Sequence[str], sample: Iterable[int]) -> bool:
        guess = detect_language(" ".join(texts[index] for index in sample))
        return guess is not None and language_fit(language, guess.language) > 0

    corpus = dataset.corpus
    for direction, indices in dataset.validation_pairs().items():
        source, target = direction.source, direction.target
        if not (source and target) or source == target:
            continue
        sample = indices[:_DETECTED_PAIRS]
        if reads_like(target, corpus.valid_sources, sample) and reads_like(
            source, corpus.valid_targets, sample
        ):
            warn(
                f"The direction is {direction_name((source, target))}, but the sources read like "
                f"{language_name(target)} and the targets like {language_name(source)}. "
                "Give the source first, or mend --from and --to."
            )


def _with_length(settings: TrainingSettings, dataset: Dataset) -> TrainingSettings:
    if any(getattr(settings, name) for name in LENGTHS):
        return settings
    steps = _USUAL_EPOCHS * len(dataset.epoch(0))
    return dataclasses.replace(settings, steps=min(max(steps, _FEWEST_STEPS), _MOST_STEPS))
