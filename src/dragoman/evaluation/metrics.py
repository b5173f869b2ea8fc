"""BLEU and chrF by sacreBLEU, and the two kinds of BLEU on Moses tokens that papers report."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import version

from sacrebleu.metrics import BLEU, CHRF

from dragoman.errors import DragomanError
from dragoman.languages.codes import known_language, normalise_language

# These scripts have no spaces between words. sacreBLEU's choice for Japanese needs a dictionary package.
_TOKENISERS = {"zh": "zh", "ja": "char", "th": "char", "km": "char", "lo": "char", "my": "char"}
_HYPHEN = re.compile(r"(\S)-(\S)")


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


def chrf(hypotheses: Sequence[str], references: Sequence[str], word_order: int = 0) -> Score:
    """With a `word_order` of 2, this is chrF++."""
    return _score(CHRF(word_order=word_order), hypotheses, references)


def length_ratio(hypotheses: Sequence[str], references: Sequence[str], language: str | None = None) -> Score:
    """The translations' length over the references', in BLEU's tokens."""
    tokenise = bleu_metric(language).tokenizer
    ours, wanted = (sum(len(tokenise(line).split()) for line in lines) for lines in (hypotheses, references))
    return Score(ours / wanted if wanted else 0.0, f"tok:{tokenise.signature()}")


def _score(metric: BLEU | CHRF, hypotheses: Sequence[str], references: Sequence[str]) -> Score:
    require_parallel(hypotheses, references)
    value = metric.corpus_score(list(hypotheses), [list(references)]).score
    return Score(value, str(metric.get_signature()))


def require_parallel(hypotheses: Sequence[str], references: Sequence[str]) -> None:
    if len(hypotheses) != len(references) or not len(references):
        raise DragomanError(
            f"Cannot score {len(hypotheses)} translations against {len(references)} references. "
            "Give one reference for each, and at least one."
        )


def compound_split_bleu(hypotheses: Sequence[str], references: Sequence[str], language: str) -> Score:
    """The paper's measure for English to German (Table 2): cased, with each hyphen a token of its own."""
    from sacremoses import MosesTokenizer  # It takes a third of a second to import.

    code = normalise_language(language)
    moses = MosesTokenizer(code)

    def tokenise(text: str) -> str:
        return _HYPHEN.sub(r"\1 ##AT##-##AT## \2", moses.tokenize(text, return_str=True))

    return _tokenised_bleu(hypotheses, references, tokenise, f"compound-split|case:mixed|tok:moses-{code}")


def lowercase_bleu(hypotheses: Sequence[str], references: Sequence[str], language: str) -> Score:
    """Multi30k's measure: lower-cased, with punctuation normalised."""
    from sacremoses import MosesPunctNormalizer, MosesTokenizer

    code = normalise_language(language)
    moses, normaliser = MosesTokenizer(code), MosesPunctNormalizer(code)

    def tokenise(text: str) -> str:
        return moses.tokenize(normaliser.normalize(text.lower()), return_str=True)

    return _tokenised_bleu(hypotheses, references, tokenise, f"tokenised|case:lc|tok:moses-{code}")


def _tokenised_bleu(
    hypotheses: Sequence[str], references: Sequence[str], tokenise: Callable[[str], str], signature: str
) -> Score:
    metric = BLEU(tokenize="none", smooth_method="none", force=True)
    score = _score(metric, list(map(tokenise, hypotheses)), list(map(tokenise, references)))
    return Score(score.value, f"{signature}|smooth:none|sacremoses:{version('sacremoses')}")
