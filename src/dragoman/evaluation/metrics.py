"""BLEU and chrF by sacreBLEU, and the two kinds of BLEU on Moses tokens that papers report."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import version

import numpy as np
import regex
from sacrebleu.metrics import BLEU, CHRF

from dragoman.errors import DragomanError
from dragoman.languages.codes import normalise_language

References = Sequence[Sequence[str | None]]
"""As sacreBLEU takes them: one list for each translator, with None for a line that they left out."""

_BATCH_LINES = 200  # sacreBLEU holds the n-grams of all the lines that it is given, about 50 kB for each.
_SCRIPT_LINES = 1000
_HAN = regex.compile(r"\p{Han}")
# Line_Break=SA is Thai, Lao, Khmer, Burmese and the Tai scripts.
_OTHER_UNSPACED = regex.compile(r"[\p{Hiragana}\p{Katakana}\p{Tibetan}\p{Yi}\p{Javanese}\p{Line_Break=SA}]")
_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]*")
_HYPHEN = re.compile(r"(\S)-(\S)")
_PLAIN_QUOTES = str.maketrans(dict.fromkeys("„“”‟«»", '"') | dict.fromkeys("‚‘’‛‹›", "'"))


@dataclass(frozen=True)
class Score:
    """sacreBLEU has no public way to score a text in parts, so this module calls two private methods."""

    metric: BLEU | CHRF
    counts: np.ndarray
    """For each line, its lengths and its matching n-grams."""
    signature: str
    """How it was computed. Scores are comparable only if their signatures are equal."""

    @property
    def value(self) -> float:
        return self.of_lines(slice(None))

    def of_lines(self, lines: np.ndarray | slice) -> float:
        return self.metric._compute_score_from_stats(self.counts[lines].sum(axis=0).tolist()).score


def bleu(hypotheses: Sequence[str], references: References, language: str | None = None) -> Score:
    """Cased sacreBLEU of plain text. `language` is the target's."""
    return _score(BLEU(tokenize=_tokeniser(references, language), force=True), hypotheses, references)


def _tokeniser(references: References, language: str | None) -> str:
    """By the script, since a language may be unnamed or have several. sacreBLEU's own choice for Japanese
    needs a dictionary package."""
    lines = references[0]
    sample = " ".join(filter(None, lines[:: len(lines) // _SCRIPT_LINES + 1]))
    rest, han = _HAN.subn(" ", sample)
    rest, others = _OTHER_UNSPACED.subn(" ", rest)
    code = language and normalise_language(language)
    if han + others <= (0 if code in ("zh", "ja") else len(_WORD.findall(rest))):
        return "13a"
    return "zh" if han > 10 * others and code != "ja" else "char"


def chrf(hypotheses: Sequence[str], references: References, word_order: int = 0) -> Score:
    """With a `word_order` of 2, this is chrF++."""
    return _score(CHRF(word_order=word_order), hypotheses, references)


def length_ratio(bleu_score: Score) -> float:
    """The translations' length over the references', in BLEU's tokens."""
    ours, wanted = bleu_score.counts[:, :2].sum(axis=0).tolist()
    return ours / wanted if wanted else 0.0


def _score(metric: BLEU | CHRF, hypotheses: Sequence[str], references: References) -> Score:
    require_parallel(hypotheses, references)
    counts, reference_counts = [], set()
    for start in range(0, len(hypotheses), _BATCH_LINES):
        batch = slice(start, start + _BATCH_LINES)
        wanted: list = [each[batch] for each in references]
        counts.append(np.array(metric._extract_corpus_statistics(hypotheses[batch], wanted), np.int32))
        reference_counts.add(metric.num_refs)
    if len(reference_counts) > 1:
        metric.num_refs = -1  # The signature then says that their number varies.
    return Score(metric, np.concatenate(counts), str(metric.get_signature()))


def require_parallel(hypotheses: Sequence[str], references: References) -> None:
    for lines in references:
        if len(hypotheses) != len(lines) or not len(lines):
            several = " Several references are a list for each translator, not for each sentence."
            raise DragomanError(
                f"Cannot score {len(hypotheses)} translations against {len(lines)} references. "
                f"Give one reference for each, and at least one.{several * (len(references) > 1)}"
            )


def compound_split_bleu(hypotheses: Sequence[str], references: References, language: str) -> Score:
    """The paper's measure for English to German (Table 2): cased, with each hyphen a token of its own.

    The steps are those of tensor2tensor's `get_ende_bleu.sh`. Its reference had only plain quotation marks.
    """
    from sacremoses import MosesPunctNormalizer, MosesTokenizer  # It takes a third of a second to import.

    code = normalise_language(language)
    moses, normaliser = MosesTokenizer(code), MosesPunctNormalizer(code)

    def tokenise(text: str) -> str:
        plain = normaliser.replace_unicode_punct(text.translate(_PLAIN_QUOTES))
        return _HYPHEN.sub(r"\1 ##AT##-##AT## \2", moses.tokenize(plain, return_str=True))

    signature = f"compound-split|case:mixed|quotes:plain|tok:moses-{code}"
    return _tokenised_bleu(hypotheses, references, tokenise, signature)


def lowercase_bleu(hypotheses: Sequence[str], references: References, language: str) -> Score:
    """Multi30k's measure: lower-cased, with punctuation normalised."""
    from sacremoses import MosesPunctNormalizer, MosesTokenizer

    code = normalise_language(language)
    moses, normaliser = MosesTokenizer(code), MosesPunctNormalizer(code)

    def tokenise(text: str) -> str:
        return moses.tokenize(normaliser.normalize(text.lower()), return_str=True)

    return _tokenised_bleu(hypotheses, references, tokenise, f"tokenised|case:lc|tok:moses-{code}")


def _tokenised_bleu(
    hypotheses: Sequence[str], references: References, tokenise: Callable[[str], str], signature: str
) -> Score:
    metric = BLEU(tokenize="none", smooth_method="none", force=True)
    wanted = [[line and tokenise(line) for line in lines] for lines in references]
    counts = _score(metric, list(map(tokenise, hypotheses)), wanted).counts
    several = f"|nrefs:{len(references)}" * (len(references) > 1)
    return Score(metric, counts, f"{signature}{several}|smooth:none|sacremoses:{version('sacremoses')}")
