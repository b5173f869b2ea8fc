"""Makes cues of timed words: where each begins and ends, and where its lines break.

Words are divided among cues by dynamic programming, at the least sum of costs: for breaking at an unnatural
place, for lopsided lines, and for showing a text too briefly. Times are hundredths of a second in here,
which every format can write.
"""

import bisect
import itertools
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from dragoman.documents.subtitles.line_breaks import SENTENCE, break_cost, pieces
from dragoman.languages.codes import normalise_language
from dragoman.languages.table import Language, language_row
from dragoman.text.words import is_unspaced

LINE_WIDTH = Language().line_width
SHORTEST, LONGEST = 100, 700
"""How long a cue is shown."""
SILENCE = 100
"""No cue spans a longer pause, or lingers longer after its words to be read."""
FLICKER = 50
"""The screen is never empty for less."""
_TAIL = 20
_MOST_SHIFT = 50  # From its first word, to give a brief neighbour its time.
_CUE_COST = 1.0
_RUN = re.compile(r"(?:[^\s\x00-\x1f\x7f-\x9f\ud800-\udfff]|\u00a0|\u202f)+")


class Spoken(NamedTuple):
    """A word and its times, in seconds."""

    text: str
    start: float
    end: float
    language: str
    is_spaced: bool = True
    """A space parts it from the word before."""


@dataclass(frozen=True)
class Subtitle:
    """A cue as it is shown. Its times are in seconds."""

    start: float
    end: float
    lines: tuple[str, ...]


class _Unit(NamedTuple):
    """Text with no place for a break inside."""

    text: str
    start: int
    end: int
    language: str
    is_spaced: bool


class _Draft(NamedTuple):
    start: int
    end: int
    """Those of its speech."""
    lines: tuple[str, ...]
    reading: int


def lay_out(words: Iterable[Spoken], duration: float | None = None) -> list[Subtitle]:
    """The cues for words in their order. `duration` is the recording's."""
    runs = list(_runs(_units(words)))
    if not runs:
        return []
    last = max(int(100 * duration), runs[-1][-1].end) if duration else runs[-1][-1].end + 2 * SHORTEST
    limits = [*(run[0].start for run in runs[1:]), last]
    drafts = [draft for run, limit in zip(runs, limits, strict=True) for draft in _Run(run, limit).divided()]
    return list(_shown(drafts, last))


def _units(words: Iterable[Spoken]) -> Iterator[_Unit]:
    """Their times never run backwards, and they hold no line end or control character."""
    now = 0
    for group in _glued(words):
        language = normalise_language(group[0].language)
        width = language_row(language).line_width
        timed = [(word, place / len(word.text)) for word in group for place in range(len(word.text))]
        for run in _RUN.finditer("".join(word.text for word in group)):
            at = run.start()
            for piece in pieces(run[0], width):
                (first, before), (last, within) = timed[at], timed[at + len(piece) - 1]
                start = max(now, _time_in(first, before))
                now = max(start, _time_in(last, within + 1 / len(last.text)))
                if piece.strip():
                    yield _Unit(piece, start, now, language, at == run.start())
                at += len(piece)


def _glued(words: Iterable[Spoken]) -> Iterator[list[Spoken]]:
    """The words between two spaces. Their own bounds tell nothing of where a line may end."""
    group: list[Spoken] = []
    for word in words:
        if group and (word.is_spaced or word.language != group[-1].language):
            yield group
            group = []
        group.append(word)
    if group:
        yield group


def _time_in(word: Spoken, share: float) -> int:
    return round(100 * (word.start + share * (word.end - word.start)))


def _runs(units: Iterable[_Unit]) -> Iterator[list[_Unit]]:
    """Stretches of one language with no silence in them."""
    run: list[_Unit] = []
    for unit in units:
        if run and (unit.start - run[-1].end > SILENCE or unit.language != run[-1].language):
            yield run
            run = []
        run.append(unit)
    if run:
        yield run


class _Run:
    """Its methods take places: place `n` lies before unit `n`."""

    def __init__(self, units: Sequence[_Unit], limit: int) -> None:
        """`limit` is when the screen is needed for something else."""
        self._units, self._row = units, language_row(units[0].language)
        self._times = [*(unit.start for unit in units), limit]
        spelt = [" " * self._has_space(place) + unit.text for place, unit in enumerate(units)]
        self._text = "".join(spelt)
        self._ends = [0, *itertools.accumulate(map(len, spelt))]
        self._starts = [end - len(unit.text) for end, unit in zip(self._ends[1:], units, strict=True)]
        inner = (break_cost(a.text, b.text, b.is_spaced, a.language) for a, b in itertools.pairwise(units))
        self._costs = [SENTENCE, *inner, SENTENCE]
        self._sentences = list(itertools.accumulate(cost == SENTENCE for cost in self._costs))

    def _has_space(self, place: int) -> bool:
        if not (place and self._units[place].is_spaced):
            return False
        before, after = self._units[place - 1].text[-1], self._units[place].text[0]
        return (
            self._row.spaced_sentences or before.isalnum() or not (is_unspaced(before) and is_unspaced(after))
        )

    def divided(self) -> list[_Draft]:
        units = self._units
        # For each place: the least cost up to it, where its last cue begins, and where that breaks.
        best: list[tuple[float, int, int]] = [(0.0, 0, 0)]
        for stop in range(1, len(units) + 1):
            choice, parting = (math.inf, 0, 0), self._parting_cost(stop)
            for first in range(stop - 1, -1, -1):
                is_too_long = units[stop - 1].end - units[first].start > LONGEST and first < stop - 1
                if is_too_long or self._length(first, stop) > 2 * self._row.line_width + 1:
                    break
                cost = best[first][0] + parting + self._cue_cost(first, stop)
                if cost < choice[0]:
                    line_cost, middle = self._line_break(first, stop)
                    choice = min(choice, (cost + line_cost, first, middle))
            best.append(choice)
        drafts, stop = [], len(units)
        while stop:
            _, first, middle = best[stop]
            places = itertools.pairwise(dict.fromkeys((first, middle, stop)))
            lines = tuple(self._text[self._starts[start] : self._ends[end]] for start, end in places)
            drafts.append(_Draft(units[first].start, units[stop - 1].end, lines, self._reading(first, stop)))
            stop = first
        return drafts[::-1]

    def _length(self, first: int, stop: int) -> int:
        return self._ends[stop] - self._starts[first]

    def _reading(self, first: int, stop: int) -> int:
        return max(SHORTEST, 100 * self._length(first, stop) // self._row.reading_speed)

    def _parting_cost(self, place: int) -> float:
        """Where a speaker draws breath, a new cue disturbs less."""
        pause = self._times[place] - self._units[place - 1].end
        return _CUE_COST + self._costs[place] * (1 - 0.6 * min(pause, FLICKER) / FLICKER)

    def _cue_cost(self, first: int, stop: int) -> float:
        room = min(self._times[stop], self._units[stop - 1].end + SILENCE) - self._times[first]
        # Fast speech is short of time however it is divided, so only the square of the lack tells.
        lack = max(1 - room / self._reading(first, stop), 0)
        cost = 8 * lack * lack + (40 - 20 * room / SHORTEST if room < SHORTEST else 0)
        if sentences := self._sentences[stop - 1] - self._sentences[first]:
            is_whole = self._costs[first] == self._costs[stop] == SENTENCE
            cost += sentences * (1.2 if is_whole else 5)
        return cost

    def _line_break(self, first: int, stop: int) -> tuple[float, int]:
        """The cost and the place of the best one. A text that fits a line has it at its end."""
        width, start, end = self._row.line_width, self._starts[first], self._ends[stop]
        if end - start <= width:
            return 0.0, stop
        earliest = bisect.bisect_left(self._starts, end - width, first + 1, stop)
        latest = bisect.bisect_right(self._ends, start + width, first + 1, stop)
        options = (
            (0.5 * self._costs[at] + 3 * ((2 * self._ends[at] - start - end) / width) ** 2, at)
            for at in range(earliest, latest)
        )
        return min(options, default=(math.inf, stop))


def _shown(drafts: Sequence[_Draft], last: int) -> Iterator[Subtitle]:
    """Each cue stays until it can have been read, as far as the next one and the silence after it allow."""
    starts: list[int] = []
    for draft in drafts:
        start = max(min(draft.start, last - SHORTEST), draft.start - _MOST_SHIFT, 0)
        if starts:
            start = max(start, min(starts[-1] + SHORTEST, draft.start + _MOST_SHIFT), starts[-1] + 1)
        starts.append(start)
    for draft, start, following in itertools.zip_longest(drafts, starts, starts[1:]):
        wanted = min(max(draft.end + _TAIL, start + draft.reading), draft.end + SILENCE, start + LONGEST)
        end = max(wanted, start + SHORTEST)
        if following is None:
            end = max(min(end, last), start + 1)
        elif following - end < FLICKER:
            is_far = following > min(draft.end + SILENCE, start + LONGEST + FLICKER)
            end = following - FLICKER if is_far and following - FLICKER >= start + SHORTEST else following
        yield Subtitle(start / 100, end / 100, draft.lines)
