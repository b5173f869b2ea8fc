"""Groups a stream of words into utterances: sentences, or what lies between long pauses."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence

from dragoman.errors import warn
from dragoman.pipeline.results import Notice
from dragoman.pipeline.sentences import find_sentences
from dragoman.progress import clock
from dragoman.speech.seams import continued
from dragoman.speech.transcript import Utterance, Word
from dragoman.speech.words import HeardWord, Hearing, mean_log_prob
from dragoman.text.words import SENTENCE_ENDS

# In seconds.
_LONG_PAUSE = 2.0
_LONGEST = 30.0

_DOUBTFUL = -1.0  # The mean log-probability below which Whisper's authors distrust a text.
_UNSURE = Notice("speech_unsure", "The speech model is unsure of these words.")
_RIVAL = Notice("speech_unsure", "A glossary's name was written where the model first heard a similar one.")


def utterances(hearings: Iterable[Hearing], name: str) -> Iterator[Utterance]:
    """Each window's last waits for the next window, in which its sentence may go on.

    Speech that got no words is named by the utterance after it, or the last. If there is none, it warns.
    """
    held: list[HeardWord] = []
    missed: list[tuple[float, float]] = []
    for hearing in hearings:
        missed += hearing.missed
        *ready, held = list(_divided(continued(held, hearing.words))) or [[]]
        for words in ready:
            count = sum(start < words[-1].end for start, _ in missed)
            yield _utterance(words, missed[:count])
            del missed[:count]
    if held:
        yield _utterance(held, missed)
    else:
        for stretch in missed:
            notice = _no_words(*stretch)
            warn(f"{name}: {notice.message}", notice.kind)


def _no_words(start: float, end: float) -> Notice:
    return Notice("speech_missed", f"The speech from {clock(start)} to {clock(math.ceil(end))} got no words.")


def _divided(words: Sequence[HeardWord]) -> Iterator[list[HeardWord]]:
    breaks = [
        place
        for place, (word, later) in enumerate(itertools.pairwise(words), 1)
        if word.language != later.language or later.start - word.end >= _LONG_PAUSE
    ]
    for stretch in _cut(words, breaks):
        text = "".join(word.text for word in stretch)
        starts = {start for start, _ in find_sentences(text, (), stretch[0].language)}
        ends = list(itertools.accumulate(len(word.text) for word in stretch))
        breaks = [
            place
            for place in range(1, len(ends))
            if not starts.isdisjoint(range(ends[place - 1], ends[place]))
        ]
        for sentence in _cut(stretch, breaks):
            yield from _shortened(sentence)


def _shortened(words: list[HeardWord]) -> Iterator[list[HeardWord]]:
    """For speech that the model left without full stops."""
    if len(words) == 1 or words[-1].end - words[0].start <= _LONGEST:
        yield words
        return

    def worth(place: int) -> float:
        word, balance = words[place - 1], min(place, len(words) - place) / len(words)
        return words[place].start - word.end + (word.text[-1] in ",;:，、" + SENTENCE_ENDS) / 2 + balance

    for part in _cut(words, [max(range(1, len(words)), key=worth)]):
        yield from _shortened(part)


def _cut(words: Sequence[HeardWord], places: list[int]) -> list[list[HeardWord]]:
    return [list(words[a:b]) for a, b in itertools.pairwise([0, *places, len(words)]) if a < b]


def _utterance(words: Sequence[HeardWord], missed: list[tuple[float, float]]) -> Utterance:
    log_probability = mean_log_prob(words)
    doubts = [_UNSURE] if log_probability < _DOUBTFUL else []
    doubts += [_RIVAL] if any(word.has_rival for word in words) else []
    return Utterance(
        words[0].start,
        words[-1].end,
        "".join(word.text for word in words).strip(),
        words[0].language,
        tuple(Word(word.text.strip(), word.start, word.end, word.confidence) for word in words),
        (*itertools.starmap(_no_words, missed), *doubts),
        tuple(token for word in words for token in word.ids),
        log_probability,
        words[0].no_speech,
    )
