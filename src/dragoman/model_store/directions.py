"""The language pairs that a model offers, the one that a caller means, and the tokens that ask for it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from dragoman.errors import DragomanError, warn
from dragoman.languages.codes import (
    OTHER_SCRIPT,
    best_language,
    is_language,
    known_language,
    language_fit,
    language_name,
    language_script,
    language_tag,
    normalise_language,
    suggest_language,
)
from dragoman.model_store.config import Direction, ModelConfig
from dragoman.model_store.folder import ModelFolder
from dragoman.model_store.sources import FURTHER_SOURCES
from dragoman.model_store.vocabulary import Vocabulary

LONGEST_SEQUENCE = 16_384
"""The most tokens in a source or a given target. Attention's cost grows with the square."""

_LISTED = 20
_MADLAD_TAG = re.compile(r"<2[a-z]{2,3}(_[A-Z][a-z]{3})?(_[A-Z]{2})?>")
# OPUS-MT names a model of many languages by a word in capitals, or by one of these codes of ISO 639-5.
_GROUPS = """aav afa alv art bat ber bnt ccs cel cpf cpp cus dra euq fiu gem gmq gmw grk iir inc ine itc
map mkh mul nic phi poz pqe pqw roa sal sem sit sla tai trk tut urj zle zls zlw"""


@dataclass(frozen=True)
class Framing:
    """One direction of a model, in tokens. Nothing else adds a prompt, a language token or the end token."""

    start: int
    """The decoder's first input."""
    end: int
    source_prefix: tuple[int, ...] = ()
    target_prefix: tuple[int, ...] = ()
    longest: int = LONGEST_SEQUENCE
    direction: Direction = Direction()  # noqa: RUF009 - It is frozen.
    context: tuple[int, ...] = ()
    """What a speech model's decoder reads before `start`. It is neither scored nor part of the output."""
    banned_first: tuple[int, ...] = ()
    """Like the end token, these never follow `target_prefix`."""

    @classmethod
    def of(cls, config: ModelConfig, vocabulary: Vocabulary, direction: Direction | None = None) -> "Framing":
        """For `direction`, or else the model's first."""
        direction, tokens = direction or config.directions[0], config.tokens
        prefix = (*tokens.source_prefix, *vocabulary.encode(direction.prompt))
        target_prefix = tokens.target_prefix
        if config.language_tokens:
            prefix = (config.language_ids[direction.source], *prefix)
            target_prefix = (config.language_ids[direction.target], *target_prefix)
        longest = min(config.architecture.longest or LONGEST_SEQUENCE, LONGEST_SEQUENCE)
        return cls(tokens.start, tokens.end, prefix, target_prefix, longest, direction)

    @property
    def room(self) -> int:
        """The most tokens of a text that fit into a source."""
        return self.longest - len(self.source_prefix) - 1

    def source(self, ids: Sequence[int]) -> list[int]:
        """What the encoder reads for a text with these ids."""
        return self._within_limit([*self.source_prefix, *ids, self.end])

    def target(self, ids: Sequence[int]) -> list[int]:
        """What the decoder writes for a text with these ids."""
        return self._within_limit([*self.target_prefix, *ids, self.end])

    def _within_limit(self, ids: list[int]) -> list[int]:
        if len(ids) > self.longest:
            raise DragomanError(
                f"A text of {len(ids)} tokens is over this model's limit of {self.longest}. Split it."
            )
        return ids


def choose_direction(folder: ModelFolder, source: str | None, target: str | None) -> Direction:
    """The best fit, and the first among equals. A language that is not asked for fits anything."""
    config, name = folder.config, str(folder.config.imported_from or folder.path)
    if config.language_tokens:
        chosen = _between_languages(config, name, source, target)
    elif _MADLAD_TAG.fullmatch(config.directions[0].prompt) and not config.directions[0].source:
        chosen = _from_any_language(config.directions, name, source, target)
    else:
        further = [replace(config.directions[0], source=each) for each in FURTHER_SOURCES.get(name, ())]
        chosen = _among_directions([*config.directions, *further], name, source, target)
    if target and chosen.target and language_fit(target, chosen.target) == OTHER_SCRIPT:
        warn(
            f"{name} offers {language_name(chosen.target)}, so its output may not be in the script of "
            f"{language_name(target)}. Another --model may have that.",
            "model",
        )
    return chosen


def _between_languages(config: ModelConfig, name: str, source: str | None, target: str | None) -> Direction:
    """A side that is not given comes from the model's first direction. English is the likeliest target."""
    default, languages = config.directions[0], [each.language for each in config.language_tokens]

    offered = partial(_offered_as, languages=languages, name=name)
    source = default.source if source is None else offered(source)
    if target is None:
        turns_round = source == default.target or (default.source == "en" and source != "en")
        return Direction(source, default.source if turns_round else default.target)
    if source == offered(target):
        name = language_name(target)
        raise DragomanError(f"Source and target are both {name}. Give --from and --to different ones.")
    return Direction(source, offered(target))


def _from_any_language(
    directions: Sequence[Direction], name: str, source: str | None, target: str | None
) -> Direction:
    """The model is not told the source's language, but splitting and the checks go by it."""
    by_target = {each.target: each for each in directions if each.target}
    source = source and language_tag(source)
    if target is None and source and normalise_language(source) != "en" and "en" in by_target:
        target = "en"
    chosen = by_target[_offered_as(target, [*by_target], name)] if target else directions[0]
    return replace(chosen, source=source)


def _offered_as(asked: str, languages: Sequence[str], name: str) -> str:
    tag = language_tag(asked)
    if found := tag if tag in languages else best_language(tag, languages) or _member(tag, languages):
        return found
    raise DragomanError(
        f"{name} does not have {language_name(asked)} among its {len(languages)} languages."
        f"{suggest_language(asked)} `dragoman info` lists them."
    )


def _member(macrolanguage: str, languages: Sequence[str]) -> str | None:
    """The variety by which a model has a macrolanguage, such as Ayacucho Quechua for Quechua."""
    from langcodes.data_dicts import MACROLANGUAGES

    asked = normalise_language(macrolanguage)
    members = [each for each in languages if MACROLANGUAGES.get(normalise_language(each)) == asked]
    script = language_script(macrolanguage)
    return next((each for each in members if language_script(each) == script), None)


def _among_directions(
    offered: Sequence[Direction], name: str, source: str | None, target: str | None
) -> Direction:
    # Where some directions name their target, one that names none cannot promise any.
    named_targets = any(direction.target for direction in offered)
    fits = [
        (_fit(target, direction.target, not named_targets), _fit(source, direction.source, True))
        for direction in offered
    ]
    best = max(fits, key=lambda fit: (all(fit), fit))
    if not all(best):
        listed = [each for each in offered if each.target or not named_targets]
        pairs = ", ".join(f"{each.source or 'any'} to {each.target or 'any'}" for each in listed[:_LISTED])
        one_side = f"from {source}" if source else f"into {target}"
        raise DragomanError(
            f"{name} does not translate {f'{source} to {target}' if source and target else one_side}."
            f"{suggest_language(source, target)} "
            f"It offers: {pairs}{', …' if len(listed) > _LISTED else ''}. Choose another --model."
        )
    chosen = offered[fits.index(best)]
    if named_targets and chosen.target is None:
        warn(f"{name} translates into several languages. Choose one with --to.", "model")
    return chosen


def _fit(asked: str | None, offered: str | None, unstated_fits: bool) -> int:
    if asked is None:
        return 1
    tag = language_tag(asked)  # What is no language is refused even where anything would fit.
    return int(unstated_fits) if offered is None else language_fit(tag, offered)


def prompted_directions(tasks: Mapping[str, dict]) -> tuple[Direction, ...]:
    """From T5's `task_specific_params`, whose keys read `translation_en_to_de`."""
    found = ((re.fullmatch(r"translation_(.+)_to_(.+)", task), values) for task, values in tasks.items())
    return tuple(
        Direction(language_tag(pair[1]), language_tag(pair[2]), values.get("prefix", ""))
        for pair, values in found
        if pair
    )


def madlad_directions(tags: Sequence[str]) -> tuple[Direction, ...]:
    """From any language into each that has a tag. Some tags, such as `<2Cyrl>`, name no language."""
    prompts: dict[str, str] = {}
    # Of two that mean the same, the plainer wins.
    for tag in sorted(filter(_MADLAD_TAG.fullmatch, tags), key=lambda tag: (len(tag), tag)):
        if is_language(tag[2:-1]):
            prompts.setdefault(language_tag(tag[2:-1]), tag)
    targets = sorted(prompts, key=lambda target: (target != "de", target != "en", target))
    return tuple(Direction(None, target, prompts[target]) for target in targets)


def marian_directions(source: str | None, target: str | None, tags: Sequence[str]) -> tuple[Direction, ...]:
    """From the two halves of an OPUS-MT name, and the `>>lang<<` tags of its vocabulary.

    A model of several targets has no natural default: its first direction adds no tag.
    """
    prompts: dict[str, str] = {}
    for tag in tags:  # Of two that mean the same, the first is the more frequent in most vocabularies.
        if re.fullmatch(r">>[\w-]{1,30}<<", tag):
            prompts.setdefault(language_tag(tag[2:-2]), tag)
    targets = _languages(target)
    default = targets[0] if len(targets) == 1 else None
    nearest = best_language(default, prompts) if default else None  # The tag for `no` is `>>nob<<`.
    pairs = [
        (default, prompts[nearest] if nearest else ""),
        *(each for each in prompts.items() if each[0] != default),
    ]
    return tuple(Direction(each, *pair) for each in _languages(source) for pair in pairs)


def _languages(label: str | None) -> list[str | None]:
    """`de`, `deu_eng` and `da+sv` name languages. A group such as `ROMANCE` leaves them open."""
    parts = re.split(r"[+_]", label or "")
    if all(map(known_language, parts)) and not any(part.isupper() for part in parts[1:]):
        return [*dict.fromkeys(map(language_tag, parts))]
    if label and re.fullmatch(r"[a-z]{2,3}([-_][A-Z]\w+)?", label) and label not in _GROUPS.split():
        return [language_tag(label)]
    return [None]
