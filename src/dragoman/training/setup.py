"""From a user's settings and the folder's state to a run that is ready to start."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from dragoman.architecture import Architecture
from dragoman.corpus.cleaning import CorpusSettings
from dragoman.corpus.directions import direction_name
from dragoman.corpus.pieces import target_tags
from dragoman.corpus.prepare import is_prepared, prepare
from dragoman.corpus.survey import fewer_than, text_megabytes
from dragoman.corpus.tokenised import PreparedCorpus
from dragoman.errors import DragomanError, warn
from dragoman.files.tables import Languages
from dragoman.languages.codes import language_fit, language_name, language_tag
from dragoman.languages.detection import detect_language
from dragoman.model_store.config import Direction, ModelConfig
from dragoman.model_store.directions import Framing, choose_direction
from dragoman.model_store.folder import WEIGHTS, ModelFolder
from dragoman.model_store.locate import locate
from dragoman.paths import file_digest
from dragoman.training.checkpoints import RunFingerprint, RunFolder, SavedRun
from dragoman.training.dataset import Dataset
from dragoman.training.optimiser import peak_rate
from dragoman.training.presets import FEW_PAIRS, choose_preset
from dragoman.training.recipe import Overrides, Recipe
from dragoman.training.settings import CHANGEABLE, FOR_ADAPTING, LENGTHS, TrainingSettings, frozen_tensors
from dragoman.training.workers import Workers

_USUAL_EPOCHS = 20
_FEWEST_STEPS, _MOST_STEPS = 500, 100_000
_SHORTEST_SAFE_WARMUP = 400  # At width 128, the paper's schedule learns with 800 steps, and fails with 100.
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
    changes: dict[str, str]
    """For each setting that the run resumes with another value of, that change in words."""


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
    source, target = (language_tag(code) if code else code for code in asked)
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
    if not (init or saved):
        _refuse_adapting(recipe.training)
    described = _describe(recipe, init)
    if saved:
        _accepted_changes(saved, described, folder)

    # Release 0.1 trained all corpora in one direction, and so do the runs that it began.
    one_direction = saved is not None and "directions" not in saved.fingerprint.settings
    synthetic = [number for number, spec in enumerate(inputs.train) if spec.synthetic]
    may_tag = bool(synthetic) or (len(inputs.train) > 1 and not one_direction)

    def prepare_corpus(expected: str | None) -> PreparedCorpus:
        return prepare(
            inputs.train, inputs.valid, _within_reach(recipe, init, may_tag), folder.corpus,
            recipe.training.seed, languages=(source, target), vocabulary=init, announce=announce,
            expected=expected,
        )  # fmt: skip

    prepared = workers.by_leader(
        lambda: prepare_corpus(saved.fingerprint.corpus if saved else None).fingerprint
    )
    # A machine that does not share the leader's disk makes the same corpus for itself.
    corpus = (
        PreparedCorpus(folder.corpus) if is_prepared(folder.corpus, prepared) else prepare_corpus(prepared)
    )
    announce(corpus.report)
    languages = [corpus.languages if one_direction else each for each in corpus.directions]
    directions = _directions(languages, init)
    adapted = init if all(_known_direction(init, each) for each in directions) else None
    if init and not adapted:
        recipe = overrides.recipe(preset, init.config, begun, is_new_direction=True)
        if not saved:
            _refuse_adapting(recipe.training)
        described = _describe(recipe, init)
    config = _model_config(recipe, corpus, list(directions.values()), init)
    if adapted:
        config = dataclasses.replace(
            config, tuned_from=adapted.config.imported_from or adapted.config.tuned_from
        )
    names = ", ".join(direction_name((each.source, each.target)) for each in directions.values())
    announce(f"Direction{'s' * (len(directions) > 1)}: {names}.")
    described |= {
        "source_language": config.directions[0].source,
        "target_language": config.directions[0].target,
        "directions": names,
        "synthetic": synthetic,
    }
    dataset = Dataset(corpus, config, recipe.training, [directions[each] for each in languages], synthetic)
    changes = _accepted_changes(saved, described, folder) if saved else {}
    if not saved and workers.leads:
        _check_sides(dataset)
    fingerprint = RunFingerprint(preset, described, corpus.fingerprint)
    settings = _with_length(recipe.training, dataset)
    if adapted is None:  # A run that an earlier release began may have them.
        settings = dataclasses.replace(settings, **FOR_ADAPTING)  # type: ignore[arg-type]
    if workers.leads and not (saved and saved.state.final):
        _check_rate(settings, config.architecture)
    return RunSetup(folder, fingerprint, settings, config, dataset, init, adapted, changes)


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


def _accepted_changes(saved: SavedRun, now: dict[str, object], folder: RunFolder) -> dict[str, str]:
    """Raises if there are others."""
    # A setting that the saved run lacks came with a later release, whose default does what was done before.
    before = _describe(Recipe(), None) | {"synthetic": []} | saved.fingerprint.settings
    changes = {
        name: f"{name} was {_shown(before[name])} and is {_shown(now[name])}"
        for name in now
        if before.get(name, now[name]) != now[name]
    }
    if refused := [
        text for name, text in changes.items() if name.removeprefix("training.") not in CHANGEABLE
    ]:
        raise DragomanError(
            f"The settings have changed since the run in {folder.path} began: {'; '.join(refused[:4])}. "
            "Restore them to resume. Or choose another --out, with --init to go on from this run's model."
        )
    state = saved.state
    done = {"steps": state.step, "epochs": state.epoch + bool(state.batch), "minutes": state.seconds / 60}
    for unit in LENGTHS:
        name = f"training.{unit}"
        if name in changes and isinstance(length := now[name], int | float) and length < done[unit]:
            raise DragomanError(
                f"The run in {folder.path} is past that length already: {changes[name]}. It counts from the "
                "start of the run. Give a greater one, or choose another --out."
            )
    return changes


def _refuse_adapting(settings: TrainingSettings) -> None:
    for name, neutral in FOR_ADAPTING.items():
        if getattr(settings, name) != neutral:
            raise DragomanError(
                f"'training.{name}' is for adapting a model (--init) that already translates these "
                "languages, and this run has none. Leave it out."
            )


def _check_rate(settings: TrainingSettings, architecture: Architecture) -> None:
    """Post-norm layers under Adam bear a rate that falls with their width, as the paper's does."""
    highest = (architecture.d_model * _SHORTEST_SAFE_WARMUP) ** -0.5
    peak = peak_rate(settings, architecture.d_model)
    if architecture.norm_place == "post" and settings.optimiser == "adam" and peak > highest:
        cause = "" if settings.learning_rate else "A short warm-up raises the peak of the paper's schedule. "
        warn(
            f"The learning rate will rise to {peak:.2g}, where a post-norm model of this width often learns "
            f"to ignore its source. {cause}Set learning_rate={highest / 2:.1g}, or norm_place=pre.",
            "training",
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
        tuned_from=None,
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
                "Give the source first, or fix --from and --to.",
                "training",
            )


def _with_length(settings: TrainingSettings, dataset: Dataset) -> TrainingSettings:
    if any(getattr(settings, name) for name in LENGTHS):
        return settings
    steps = _USUAL_EPOCHS * len(dataset.epoch(0))
    return dataclasses.replace(settings, steps=min(max(steps, _FEWEST_STEPS), _MOST_STEPS))
