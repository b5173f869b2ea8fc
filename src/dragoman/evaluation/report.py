"""Scores a system's output by every measure that was asked for, and against a baseline's."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from sacrebleu.metrics import CHRF
from sacrebleu.significance import PairedTest

from dragoman.errors import DragomanError
from dragoman.evaluation.metrics import (
    bleu,
    bleu_metric,
    chrf,
    compound_split_bleu,
    length_ratio,
    lowercase_bleu,
    require_parallel,
)

RESAMPLES = 1000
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
    references: Iterable[str],
    *,
    language: str | None = None,
    baseline: Iterable[str] | None = None,
    compound_split: bool = False,
    lowercase: bool = False,
) -> Evaluation:
    """Score translations into `language`. `baseline` is another system's output, for a significance test."""
    require_language(language, compound_split or lowercase)
    ours, wanted = _composed(hypotheses), _composed(references)
    scores = {
        "bleu": bleu(ours, wanted, language),
        "chrf": chrf(ours, wanted),
        "chrf_plus_plus": chrf(ours, wanted, word_order=2),
        "length_ratio": length_ratio(ours, wanted, language),
    }
    if compound_split and language:
        scores["compound_split_bleu"] = compound_split_bleu(ours, wanted, language)
    if lowercase and language:
        scores["lowercase_bleu"] = lowercase_bleu(ours, wanted, language)
    return Evaluation(
        lines=len(wanted),
        signatures={name: score.signature for name, score in scores.items()},
        comparison=None if baseline is None else _compare(ours, _composed(baseline), wanted, language),
        decoding=None,
        **{name: score.value for name, score in scores.items()},
    )


def _compare(
    hypotheses: Sequence[str], baseline: Sequence[str], references: Sequence[str], language: str | None = None
) -> Comparison:
    """sacreBLEU's paired bootstrap (Koehn 2004), with its fixed seed."""
    require_parallel(baseline, references)
    systems = [("baseline", baseline), ("system", hypotheses)]
    metrics = {"bleu": bleu_metric(language), "chrf": CHRF()}
    test = PairedTest(systems, metrics, [references], test_type="bs", n_samples=RESAMPLES)
    table: dict[str, Any] = test()[1]
    del table["System"]
    differences = []
    for before, after in table.values():
        gain = float(after.score - before.score)
        # sacreBLEU counts only strictly larger differences, and so would find equal systems unequal.
        differences.append(Difference(float(before.score), gain, float(after.p_value) if gain else 1.0))
    return Comparison(*differences)


def require_language(language: str | None, tokenised: bool) -> None:
    if tokenised and not language:
        raise DragomanError("Tokenised BLEU depends on the target language. Name it, as in --to de.")


def _composed(lines: Iterable[str]) -> list[str]:
    """An accent that was saved as a character of its own is no translation error."""
    if isinstance(lines, str):
        raise DragomanError("Scoring takes lists of sentences, not strings.")
    return [unicodedata.normalize("NFC", line) for line in lines]
