"""Groups Whisper's tokens into words."""

import codecs
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import regex

from dragoman.text.words import is_unspaced

_OPENS = regex.compile(r"[\p{Ps}\p{Pi}¿¡]")
_GOES_ON = regex.compile(r"[\p{M}\p{Lm}ะาำๅະາ]")
_LEADS = regex.compile(r"[เ-ไເ-ໄ្္]$")  # Vowels that are written first, and signs that stack two consonants.
_JAPANESE_WORD = regex.compile(r".\p{Hiragana}|[\p{Katakana}ー]\p{Katakana}")
_LONGEST_JAPANESE_WORD = 8


@dataclass(frozen=True)
class HeardWord:
    text: str
    """With its punctuation, and any space before it."""
    ids: tuple[int, ...]
    log_probs: tuple[float, ...]
    start: float = 0.0
    end: float = 0.0
    language: str = ""
    no_speech: float = 0.0
    has_rival: bool = False
    """It is a given name, in the place of another that the model took for right."""

    @property
    def confidence(self) -> float:
        return math.exp(mean_log_prob([self]))


@dataclass(frozen=True)
class Hearing:
    """What became of one window."""

    words: Sequence[HeardWord]
    missed: Sequence[tuple[float, float]] = ()
    """Where there is speech that got no words, in seconds."""
    languages: tuple[str, ...] = ()
    """Those of the recording up to here, with the latest last."""


def mean_log_prob(words: Sequence[HeardWord]) -> float:
    """Over their tokens."""
    return sum(sum(word.log_probs) for word in words) / sum(len(word.ids) for word in words)


def spread(words: Sequence[HeardWord], start: float, end: float) -> list[HeardWord]:
    """With equal shares of that time."""
    times = [round(start + (end - start) * n / len(words), 3) for n in range(len(words) + 1)]
    return [replace(word, start=times[n], end=times[n + 1]) for n, word in enumerate(words)]


def _has_alphanumerics(text: str) -> bool:
    return any(map(str.isalnum, text))


def split_words(
    ids: Sequence[int], log_probs: Sequence[float], token_bytes: Callable[[int], bytes]
) -> list[HeardWord]:
    """Every token is in one. Where a script has no spaces, the vocabulary's own units stand for words."""
    decoder = codecs.getincrementaldecoder("utf-8")("ignore")
    texts, starts, first, waiting = [""], [0], 0, ""
    for place, token in enumerate(ids, 1):
        waiting += decoder.decode(token_bytes(token))
        if decoder.getstate()[0] or not waiting:  # In the middle of a character.
            continue
        if _has_alphanumerics(texts[-1]) and _starts_word(texts[-1], waiting):
            texts.append("")
            starts.append(first)
        texts[-1] += waiting
        first, waiting = place, ""
    texts[-1] += waiting
    if not _has_alphanumerics(texts[-1]):
        rest = texts.pop()
        starts.pop()
        texts[-1:] = [text + rest for text in texts[-1:]]
    return [
        HeardWord(regex.sub(r"\s+", " ", text).rstrip(), tuple(ids[a:b]), tuple(log_probs[a:b]))
        for text, a, b in zip(texts, starts, [*starts[1:], len(ids)], strict=False)
    ]


def _starts_word(word: str, text: str) -> bool:
    if text[0].isspace():
        return not regex.fullmatch(r"\s+[!?:;%»….,]+", text)  # French sets these off with a space.
    if not (is_unspaced(word[-1]) or is_unspaced(text[0])):
        return False
    if _GOES_ON.match(text) or _LEADS.search(word):
        return False
    if word[-1].isalnum() and _JAPANESE_WORD.match(word[-1] + text):
        return len(word) >= _LONGEST_JAPANESE_WORD
    return text[0].isalnum() or bool(_OPENS.match(text))
