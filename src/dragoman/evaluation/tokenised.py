"""The two kinds of BLEU on Moses tokens that papers report. Neither is comparable with sacreBLEU."""

import re
from collections.abc import Callable, Sequence
from importlib.metadata import version

from sacrebleu.metrics import BLEU

from dragoman.evaluation.metrics import Score, require_parallel
from dragoman.languages import normalise_language

_HYPHEN = re.compile(r"(\S)-(\S)")


def compound_split_bleu(hypotheses: Sequence[str], references: Sequence[str], language: str) -> Score:
    """The paper's measure for English to German (Table 2): cased, with each hyphen a token of its own."""
    tokenise = _moses(language, normalise=False)
    signature = f"compound-split|case:mixed|{_describe(language)}"
    return Score(
        _bleu(hypotheses, references, lambda text: _HYPHEN.sub(r"\1 ##AT##-##AT## \2", tokenise(text))),
        signature,
    )


def lowercase_bleu(hypotheses: Sequence[str], references: Sequence[str], language: str) -> Score:
    """Multi30k's measure: lower-cased, with punctuation normalised."""
    tokenise = _moses(language, normalise=True)
    signature = f"tokenised|case:lc|{_describe(language)}"
    return Score(_bleu(hypotheses, references, lambda text: tokenise(text.lower())), signature)


def _moses(language: str, normalise: bool) -> Callable[[str], str]:
    from sacremoses import MosesPunctNormalizer, MosesTokenizer  # It takes a third of a second to import.

    code = normalise_language(language)
    tokeniser, normaliser = MosesTokenizer(code), MosesPunctNormalizer(code)
    return lambda text: tokeniser.tokenize(normaliser.normalize(text) if normalise else text, return_str=True)


def _describe(language: str) -> str:
    return f"tok:moses-{normalise_language(language)}|smooth:none|sacremoses:{version('sacremoses')}"


def _bleu(hypotheses: Sequence[str], references: Sequence[str], tokenise: Callable[[str], str]) -> float:
    require_parallel(hypotheses, references)
    metric = BLEU(tokenize="none", smooth_method="none", force=True)
    return metric.corpus_score(list(map(tokenise, hypotheses)), [list(map(tokenise, references))]).score
