"""sacreBLEU's BLEU and chrF, and the two kinds of BLEU on Moses tokens that papers report.

sacreBLEU cuts the text into tokens and turns counts into scores, for which this module calls two of its
private methods. The counting is ours, since it is most of the time. A test holds every count to sacreBLEU's.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import version

import numpy as np
import regex
from sacrebleu.metrics import BLEU, CHRF

from dragoman.errors import DragomanError
from dragoman.evaluation.ngrams import Line, ngram_matches, ngram_totals
from dragoman.languages.codes import normalise_language

References = Sequence[Sequence[str | None]]
"""As sacreBLEU takes them: one list for each translator, with None for a line that they left out."""

_BATCH_LINES = 200  # The n-grams of all the lines of a batch are in memory at once.
_SCRIPT_LINES = 1000
_HAN = regex.compile(r"\p{Han}")
# Line_Break=SA is Thai, Lao, Khmer, Burmese and the Tai scripts.
_OTHER_UNSPACED = regex.compile(r"[\p{Hiragana}\p{Katakana}\p{Tibetan}\p{Yi}\p{Javanese}\p{Line_Break=SA}]")
_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]*")
_HYPHEN = re.compile(r"(\S)-(\S)")
_PLAIN_QUOTES = str.maketrans(dict.fromkeys("„“”‟«»", '"') | dict.fromkeys("‚‘’‛‹›", "'"))


@dataclass(frozen=True)
class Score:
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
    return _bleu_score(BLEU(tokenize=_tokeniser(references, language), force=True), hypotheses, references)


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


def chrf(hypotheses: Sequence[str], references: References) -> Score:
    return chrf_variants(hypotheses, references, [0])[0]


def chrf_variants(
    hypotheses: Sequence[str], references: References, word_orders: Sequence[int]
) -> list[Score]:
    """A word order of 0 is chrF, and 2 is chrF++. They share their counts of characters."""
    require_parallel(hypotheses, references)
    counts = np.array([_chrf_counts(hypotheses, each, max(word_orders)) for each in references])
    is_given = np.array([[line is not None for line in lines] for lines in references])
    scores = []
    for metric in (CHRF(word_order=order) for order in word_orders):
        metric.num_refs = _reference_count(references)
        own = counts[..., : 3 * metric.order]
        best = _best_references(metric, own, is_given)
        scores.append(Score(metric, own[best, range(len(hypotheses))], str(metric.get_signature())))
    return scores


def _chrf_counts(hypotheses: Sequence[str], reference: Sequence[str | None], word_order: int) -> np.ndarray:
    """For each order of characters and then of words: the n-grams written, those wanted, and the matches."""
    units: list[tuple[Callable[[str], Line], int]] = [(lambda line: "".join(line.split()), CHRF.CHAR_ORDER)]
    if word_order:
        units.append((CHRF()._remove_punctuation, word_order))

    def count(batch: slice, split: Callable[[str], Line], order: int) -> np.ndarray:
        ours, theirs = ([split(line or "") for line in lines[batch]] for lines in (hypotheses, reference))
        wanted = ngram_totals(theirs, order)
        written = ngram_totals(ours, order) * (
            wanted > 0
        )  # No order counts that the reference is too short for.
        return np.dstack([written, wanted, ngram_matches(ours, [theirs], order)]).reshape(len(ours), -1)

    return np.block(
        [[count(batch, *unit).astype(np.int32) for unit in units] for batch in _batches(hypotheses)]
    )


def _best_references(metric: CHRF, counts: np.ndarray, is_given: np.ndarray) -> np.ndarray | int:
    """Each line counts against the first of the references that score it highest."""
    if len(counts) == 1:
        return 0
    scores = [[metric._compute_score_from_stats(line.tolist()).score for line in each] for each in counts]
    return np.where(is_given, scores, -1).argmax(axis=0)


def length_ratio(bleu_score: Score) -> float:
    """The translations' length over the references', in BLEU's tokens."""
    ours, wanted = bleu_score.counts[:, :2].sum(axis=0).tolist()
    return ours / wanted if wanted else 0.0


def _bleu_score(metric: BLEU, hypotheses: Sequence[str], references: References) -> Score:
    require_parallel(hypotheses, references)
    counts = [
        _bleu_counts(metric, hypotheses[batch], [each[batch] for each in references])
        for batch in _batches(hypotheses)
    ]
    metric.num_refs = _reference_count(references)
    return Score(metric, np.concatenate(counts), str(metric.get_signature()))


def _bleu_counts(metric: BLEU, hypotheses: Sequence[str], references: References) -> np.ndarray:
    """The line's length, the nearest reference's, the matches of each order, and its n-grams of each."""
    ours, *theirs = (
        [metric.tokenizer((line or "").rstrip()).split() for line in lines]
        for lines in (hypotheses, *references)
    )
    lengths = []
    for index, words in enumerate(ours):
        given = [
            len(each[index])
            for each, lines in zip(theirs, references, strict=True)
            if lines[index] is not None
        ]
        lengths.append((len(words), min((abs(length - len(words)), length) for length in given)[1]))
    order = metric.max_ngram_order
    return np.hstack([lengths, ngram_matches(ours, theirs, order), ngram_totals(ours, order)]).astype(
        np.int32
    )


def _batches(lines: Sequence[str]) -> list[slice]:
    return [slice(start, start + _BATCH_LINES) for start in range(0, len(lines), _BATCH_LINES)]


def _reference_count(references: References) -> int:
    """For the signature, where -1 says that it varies."""
    counts = {len(lines) - lines.count(None) for lines in zip(*references, strict=True)}
    return counts.pop() if len(counts) == 1 else -1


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
    counts = _bleu_score(metric, list(map(tokenise, hypotheses)), wanted).counts
    several = f"|nrefs:{len(references)}" * (len(references) > 1)
    return Score(metric, counts, f"{signature}{several}|smooth:none|sacremoses:{version('sacremoses')}")
