"""BLEU and chrF by sacreBLEU."""

from collections.abc import Sequence
from dataclasses import dataclass

from sacrebleu.metrics import BLEU, CHRF

from dragoman.errors import DragomanError
from dragoman.languages import known_language

# These scripts have no spaces between words. sacreBLEU's choice for Japanese needs a dictionary package.
_TOKENISERS = {"zh": "zh", "ja": "char", "th": "char", "km": "char", "lo": "char", "my": "char"}


@dataclass(frozen=True)
class Score:
    value: float
    signature: str
    """How it was computed. Scores are comparable only if their signatures are equal."""


def bleu_metric(language: str | None = None) -> BLEU:
    return BLEU(tokenize=_TOKENISERS.get(known_language(language or "") or "", "13a"), force=True)


def bleu(hypotheses: Sequence[str], references: Sequence[str], language: str | None = None) -> Score:
    """Cased sacreBLEU of plain text. `language` is the target's."""
    return _score(bleu_metric(language), hypotheses, references)


def chrf(hypotheses: Sequence[str], references: Sequence[str]) -> Score:
    return _score(CHRF(), hypotheses, references)


def _score(metric: BLEU | CHRF, hypotheses: Sequence[str], references: Sequence[str]) -> Score:
    require_parallel(hypotheses, references)
    value = metric.corpus_score(list(hypotheses), [list(references)]).score
    return Score(value, str(metric.get_signature()))


def require_parallel(hypotheses: Sequence[str], references: Sequence[str]) -> None:
    if isinstance(hypotheses, str) or isinstance(references, str):
        raise DragomanError("Scoring takes two lists of sentences, not strings.")
    if len(hypotheses) != len(references) or not len(references):
        raise DragomanError(
            f"Cannot score {len(hypotheses)} translations against {len(references)} references. "
            "Give one reference for each, and at least one."
        )
