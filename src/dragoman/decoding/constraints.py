"""Beam search whose output must hold given phrases, or begin with given tokens.

The beam is shared out among hypotheses by how many of the required tokens they have written, so the likely
ones never crowd out the obedient ones (dynamic beam allocation: Post and Vilar 2018, Hu et al. 2019).
"""

import dataclasses
import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from operator import itemgetter
from typing import NamedTuple

from dragoman.decoding.backend import Candidate, SearchRequest
from dragoman.decoding.search import BeamSearch, Extension
from dragoman.text.words import in_word

_LEAST_BEAM = 6
_PHRASES_OFFERED = 4  # Of those still missing. The others get their turn later.
_SPARE_CANDIDATES = 2
_MARGIN = 4.0


class Phrase(NamedTuple):
    """Words that the output must hold. They may contain tokens that are banned everywhere else."""

    ids: tuple[int, ...]
    """As they are spelt after a space."""
    times: int = 1
    exact: bool = False
    """Whether more than `times` is forbidden."""
    glued: tuple[int, ...] = ()
    """As they are spelt after a bracket, a quotation mark or a Chinese character, if that is known."""
    ending: int = 0
    """How many letters may be joined to the last word."""


class Prefix(NamedTuple):
    """Tokens that the output begins with. It may also end with them."""

    ids: tuple[int, ...] = ()
    whole_word: bool = False
    """No letter may be joined to them."""


class _Match(NamedTuple):
    """A phrase that the output's last tokens begin."""

    phrase: int
    rest: tuple[int, ...]
    bound: bool
    """It holds a banned token, so it must be finished."""


class _Progress(NamedTuple):
    missing: tuple[int, ...]
    """For each phrase, how many more times it is needed."""
    tokens_needed: int
    """How many tokens that comes to."""
    matches: tuple[_Match, ...] = ()
    room: int | None = None
    """Just after a phrase: how many letters may still be joined to it."""

    def matched(self, phrases: Sequence[Phrase]) -> tuple[int, _Match | None]:
        """The fewest tokens that would finish every phrase, and the match to go on with for that."""
        best, chosen = self.tokens_needed, None
        for match in self.matches:
            left = self.tokens_needed + len(match.rest)
            left -= len(phrases[match.phrase].ids) if self.missing[match.phrase] else 0
            if match.bound:
                return left, match
            if left < best:
                best, chosen = left, match
        return best, chosen


def constrained(
    request: SearchRequest,
    phrases: Sequence[Phrase],
    text: Callable[[int], str],
    prefix: Prefix = Prefix(),  # noqa: B008 - It is a tuple.
) -> SearchRequest:
    """Ask that every hypothesis hold all the phrases, provided that `options.max_length` leaves them room.

    `text` tells what a token writes, with a space at the start of a word: a phrase is never run into the
    word beside it.
    """
    framing, options = request.framing, request.options
    framing = dataclasses.replace(framing, target_prefix=(*framing.target_prefix, *prefix.ids))
    if prefix.ids or any(phrase.ids and phrase.times for phrase in phrases):
        # A hypothesis that holds the phrases may be far behind the likeliest, so only finished ones prune.
        options = dataclasses.replace(options, beam=max(options.beam + 2, _LEAST_BEAM))
    search = partial(_ConstrainedSearch, phrases, text, prefix)
    return SearchRequest(request.source, framing, options, search)


class _ConstrainedSearch(BeamSearch):
    def __init__(
        self,
        phrases: Sequence[Phrase],
        text: Callable[[int], str],
        prefix: Prefix,
        request: SearchRequest,
    ) -> None:
        self._phrases = phrases
        self._text = text
        self._prefix = prefix
        self._starts: dict[int, list[tuple[int, tuple[int, ...], bool]]] = {}
        for index, phrase in enumerate(phrases):
            for ids, glued in ((phrase.ids, False), (phrase.glued, True)):
                if ids:
                    self._starts.setdefault(ids[0], []).append((index, ids[1:], glued))
        # Hypotheses pass through the same few states, and most tokens do the same to them.
        self._known: dict[tuple[_Progress, bool], dict[int | None, tuple[_Progress, int] | None]] = {}
        self._notable = {*request.options.banned, request.framing.end}
        self._notable.update(*(phrase.ids + phrase.glued for phrase in phrases))
        tokens_needed = sum(len(phrase.ids) * phrase.times for phrase in phrases)
        room = 0 if prefix.whole_word else None
        self._progress = [_Progress(tuple(phrase.times for phrase in phrases), tokens_needed, room=room)]
        super().__init__(request)

    def advance(self, rows: Sequence[Sequence[Candidate]]) -> None:
        length = len(self._live[0][1]) + 1
        if length <= len(self._framing.target_prefix):
            super().advance(rows)
            return
        live, chosen = self._live, self._share_out(list(self._extensions(rows, length)))
        self._live, self._progress, self.parents, self.tokens = [], [], [], []
        for (total, row, token), progress in chosen:
            ids = live[row][1]
            if token == self._framing.end:
                self._finish(ids, total, length, ended=True)
            elif length >= self._options.max_length:
                self._finish((*ids, token), total, length, ended=False)
            else:
                self._live.append((total, (*ids, token)))
                self._progress.append(progress)
                self.parents.append(row)
                self.tokens.append(token)
        self._ask(length)

    def _extensions(
        self, rows: Sequence[Sequence[Candidate]], length: int
    ) -> Iterator[tuple[Extension, _Progress, int]]:
        """Each permitted extension, its progress, and the tokens that it still needs."""
        options = self._options
        floor = self._to_beat * options.penalty(length) - _MARGIN
        floor = max(floor, self._to_beat * options.penalty(options.max_length))
        for row, (total, ids) in enumerate(self._live):
            before = self._progress[row]
            # With no room to spare, only a token that brings the end nearer will do.
            most = max(options.max_length - length, before.matched(self._phrases)[0] - 1)
            known = self._known.setdefault((before, not ids or self._ends_in_word(ids[-1])), {})
            for token, log_prob in {token: log_prob for log_prob, token in rows[row]}.items():
                if total + log_prob < floor:
                    continue
                may_join = before.room is not None and not self._text(token).startswith(" ")
                kind = token if may_join or token in self._notable else None
                if kind not in known or token == self._framing.end:  # Its ban is lifted after a step.
                    after = self._after(before, ids, token)
                    known[kind] = (after, after.matched(self._phrases)[0]) if after else None
                if (outcome := known[kind]) and outcome[1] <= most:
                    yield (total + log_prob, row, token), *outcome

    def _ends_in_word(self, token: int) -> bool:
        return in_word(self._text(token)[-1:])

    def _share_out(self, found: list[tuple[Extension, _Progress, int]]) -> list[tuple[Extension, _Progress]]:
        """The likeliest, then the best of each stage of progress, then the second best of each, and so on."""
        found.sort(key=itemgetter(0), reverse=True)
        seen: dict[int, int] = {}
        turns: list[tuple[int, int, Extension, _Progress]] = []
        for extension, progress, left in found:
            seen[left] = turn = seen.get(left, 0) + 1
            turns.append((turn, left if turns else -1, extension, progress))
        turns.sort(key=itemgetter(0, 1))
        return [turn[2:] for turn in turns[: self._options.beam]]

    def _after(self, before: _Progress, ids: tuple[int, ...], token: int) -> _Progress | None:
        """The progress once `token` follows `ids`, or None if it must not."""
        bound = any(match.bound for match in before.matches)
        if token == self._framing.end:
            too_soon = before.tokens_needed or bound
            return None if too_soon or token in self._banned else before._replace(matches=())
        banned = token in self._banned
        matches = [
            _Match(phrase, rest[1:], was_bound or banned)
            for phrase, rest, was_bound in before.matches
            if rest[0] == token and (was_bound or not bound)
        ]
        for phrase, rest, glued in () if bound else self._starts.get(token, ()):
            if not glued or (ids and not self._ends_in_word(ids[-1])):
                matches.append(_Match(phrase, rest, banned))
        if (banned or bound) and not matches:
            return None
        room = None
        if before.room is not None:
            text = self._text(token)
            joined = sum(1 for _ in itertools.takewhile(in_word, text))
            if joined > before.room:
                return None
            room = before.room - joined if joined == len(text) else None
        return self._credit(_Progress(before.missing, before.tokens_needed, tuple(matches), room))

    def _credit(self, progress: _Progress) -> _Progress | None:
        """Count the phrase that has just been finished, if any."""
        finished = [match.phrase for match in progress.matches if not match.rest]
        if not finished:
            return progress
        needed = [index for index in finished if progress.missing[index]]
        if not needed:
            if any(self._phrases[index].exact for index in finished):
                return None
            return progress._replace(matches=tuple(match for match in progress.matches if match.rest))
        index = max(needed, key=lambda index: len(self._phrases[index].ids))
        missing = tuple(count - (each == index) for each, count in enumerate(progress.missing))
        phrase = self._phrases[index]
        return _Progress(missing, progress.tokens_needed - len(phrase.ids), (), phrase.ending)

    def _ask(self, length: int) -> None:
        super()._ask(length)
        if self._prefix.ids:
            self._banned -= {self._framing.end}
        if length >= len(self._framing.target_prefix):
            self.count = self._options.beam + len(self._banned) + _SPARE_CANDIDATES
            self.scored = {row: self._wanted(progress) for row, progress in enumerate(self._progress)}

    def _wanted(self, progress: _Progress) -> list[int]:
        """The tokens that make progress, which must be scored however unlikely they are."""
        missing = (phrase for phrase, count in zip(self._phrases, progress.missing, strict=True) if count)
        starts = [phrase.ids[0] for phrase in itertools.islice(missing, _PHRASES_OFFERED)]
        return list(
            dict.fromkeys([*(match.rest[0] for match in progress.matches), *(starts or [self._framing.end])])
        )
