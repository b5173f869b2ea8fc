"""Scores a system's output by every measure that was asked for, and against a baseline's."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dragoman.errors import DragomanError, warn
from dragoman.evaluation.metrics import (
    References,
    Score,
    bleu,
    chrf,
    chrf_variants,
    compound_split_bleu,
    length_ratio,
    lowercase_bleu,
    require_parallel,
)

RESAMPLES = 1000
_SEED = 12345  # sacreBLEU's, so that its test draws the same lines.
_TOKENISED = re.compile(r" \.\s*$|\w , |@@ |▁| &(?:apos|quot);")
# sacreBLEU warns from 100 lines on. A short test set may not have so many.
_MANY_LINES, _MANY_SHARE = 100, 0.25
_LABELS = {
    "bleu": "BLEU",
    "chrf": "chrF",
    "chrf_plus_plus": "chrF++",
    "length_ratio": "Length ratio",
    "compound_split_bleu": "Compound-split BLEU (the paper's; not comparable with sacreBLEU)",
    "lowercase_bleu": "Lower-cased tokenised BLEU (Multi30k's; not comparable with sacreBLEU)",
}


@dataclass(frozen=True)
class Difference:
    baseline: float
    gain: float
    """The system's score minus the baseline's."""
    p_value: float
    """How often resampling gives a difference this large between systems that are equally good."""


@dataclass(frozen=True)
class Comparison:
    bleu: Difference
    chrf: Difference


@dataclass(frozen=True)
class Evaluation:
    """Scores run from 0 to 100. Those not asked for are None."""

    bleu: float
    chrf: float
    lines: int
    signatures: dict[str, str]
    """For each score's name, how it was computed."""
    compound_split_bleu: float | None = None
    lowercase_bleu: float | None = None
    comparison: Comparison | None = None
    chrf_plus_plus: float | None = None
    length_ratio: float | None = None
    """The translations' length over the references'."""
    decoding: str | None = None
    """The model and the search that wrote the translations, where that is known."""

    def __str__(self) -> str:
        rows = [f"{_LABELS[name]} {getattr(self, name):.2f}  {how}" for name, how in self.signatures.items()]
        if self.decoding:
            rows.append(f"Decoding  {self.decoding}")
        if self.comparison:
            rows.append(f"Against the baseline, by paired bootstrap with {RESAMPLES} resamples:")
            for name, each in vars(self.comparison).items():
                verdict = "significant" if each.p_value < 0.05 else "not significant"
                rows.append(
                    f"{_LABELS[name]} {each.gain:+.2f} from {each.baseline:.2f}, "
                    f"p = {each.p_value:.3f} ({verdict} at 0.05)"
                )
        return "\n".join(rows)


def evaluate(
    hypotheses: Iterable[str],
    references: Iterable[str] | Iterable[Iterable[str | None]],
    *,
    language: str | None = None,
    baseline: Iterable[str] | None = None,
    compound_split: bool = False,
    lowercase: bool = False,
) -> Evaluation:
    """Score translations into `language`. `baseline` is another system's output, for a significance test.

    Several `references` are a list for each translator, as in sacreBLEU.
    """
    require_language(language, compound_split or lowercase)
    ours, wanted = _composed(hypotheses), _references(references)
    theirs = None if baseline is None else _composed(baseline)
    for name, lines in (("translations", ours), ("baseline", theirs)):
        if lines is not None:
            require_parallel(lines, wanted)
            _warn_if_tokenised(lines, name)
    scores = {"bleu": bleu(ours, wanted, language)}
    scores["chrf"], scores["chrf_plus_plus"] = chrf_variants(ours, wanted, [0, 2])
    signatures = {name: score.signature for name, score in scores.items()}
    signatures["length_ratio"] = next(each for each in signatures["bleu"].split("|") if "tok:" in each)
    if compound_split and language:
        scores["compound_split_bleu"] = compound_split_bleu(ours, wanted, language)
    if lowercase and language:
        scores["lowercase_bleu"] = lowercase_bleu(ours, wanted, language)
    comparison = None
    if theirs is not None:
        comparison = Comparison(
            _compare(scores["bleu"], bleu(theirs, wanted, language)),
            _compare(scores["chrf"], chrf(theirs, wanted)),
        )
    return Evaluation(
        lines=len(ours),
        signatures=signatures | {name: score.signature for name, score in scores.items()},
        length_ratio=length_ratio(scores["bleu"]),
        comparison=comparison,
        decoding=None,
        **{name: score.value for name, score in scores.items()},
    )


def _compare(system: Score, baseline: Score) -> Difference:
    """sacreBLEU's paired bootstrap (Koehn 2004), one resample at a time where it holds all of them."""
    generator, lines = np.random.default_rng(_SEED), len(system.counts)
    samples = (generator.choice(lines, lines) for _ in range(RESAMPLES))
    gaps = np.array([abs(system.of_lines(sample) - baseline.of_lines(sample)) for sample in samples])
    gain = system.value - baseline.value
    larger = int(np.count_nonzero(gaps - gaps.mean() > abs(gain)))
    # Only strictly larger differences count, which would find equal systems unequal.
    return Difference(baseline.value, gain, (larger + 1) / (RESAMPLES + 1) if gain else 1.0)


def _warn_if_tokenised(lines: Sequence[str], name: str) -> None:
    tokenised = [number for number, line in enumerate(lines, 1) if _TOKENISED.search(line)]
    if len(tokenised) >= min(_MANY_LINES, _MANY_SHARE * len(lines)):
        warn(
            f"It looks like you forgot to detokenize the {name}, which may hurt the score: "
            f"{len(tokenised):,} of {len(lines):,} lines, from line {tokenised[0]} on, have a space before "
            "a period or comma, or marks of subwords. Score plain text."
        )


def require_language(language: str | None, tokenised: bool) -> None:
    if tokenised and not language:
        raise DragomanError("Tokenised BLEU depends on the target language. Name it, as in --to de.")


def _references(given: Iterable[Any]) -> References:
    items = given if isinstance(given, str) else list(given)
    if not any(isinstance(item, Iterable) and not isinstance(item, str) for item in items):
        return [_composed(items)]
    references = [_composed(lines, may_lack=True) for lines in items]
    for number, lines in enumerate(zip(*references, strict=False), 1):
        if all(line is None for line in lines):
            raise DragomanError(f"Line {number} has no reference. Give at least one for each line.")
    return references


def _composed(lines: Iterable[Any], may_lack: bool = False) -> list:
    """An accent that was saved as a character of its own is no translation error."""
    if isinstance(lines, str) or not isinstance(lines, Iterable):
        raise DragomanError(f"Scoring takes lists of sentences, not {lines!r:.40} alone.")
    composed = []
    for number, line in enumerate(lines, 1):
        if not (isinstance(line, str) or (may_lack and line is None)):
            raise DragomanError(f"Cannot score line {number}, {line!r:.40}. Give a string for each line.")
        composed.append(line and unicodedata.normalize("NFC", line))
    return composed
