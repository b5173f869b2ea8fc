"""The languages of a request's texts, or of a file's rows, where none was named."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import TypeVar

from dragoman.decoding.scheduling.gathering import gather
from dragoman.languages.detection import SAMPLE, Guess, NearTie, Odds, near_tie
from dragoman.pipeline.detection.row_languages import ROWS_JUDGED, RowSample, needs_translating, odds_in_list
from dragoman.server.jobs import QUICK
from dragoman.server.models import Models
from dragoman.server.pairs import LanguagePair, LanguagePairs

T = TypeVar("T")
_AT_ONCE = 32  # So requests take turns, and can be cancelled.


class Detector:
    def __init__(self, pairs: LanguagePairs, models: Models) -> None:
        self._pairs, self._models = pairs, models
        self._lock = asyncio.Lock()

    async def of_texts(self, texts: Sequence[str], target: str) -> list[Guess]:
        odds = self._pairs.odds(target)
        return await self._guesses(texts, target, lambda: odds_in_list(texts, odds, target))

    async def of_rows(self, rows: Sequence[str], target: str) -> list[Guess]:
        """As the command line judges a table's cells, or the lines of plain text."""

        def odds() -> Odds:
            unread = self._pairs.odds(target)
            sample = RowSample(rows[:ROWS_JUDGED], unread)
            usual = sample.usual_language(target)
            return sample.odds(usual, target) if usual else unread

        return await self._guesses(rows, target, odds)

    async def _guesses(self, texts: Sequence[str], target: str, find_odds: Callable[[], Odds]) -> list[Guess]:
        is_quick = sum(min(len(text), SAMPLE) + 100 for text in texts[:ROWS_JUDGED]) < QUICK

        async def run(work: Callable[..., T], *arguments: object) -> T:
            if is_quick:
                return work(*arguments)
            async with self._lock:
                return await asyncio.to_thread(work, *arguments)

        def judge(some: Sequence[str]) -> list[tuple[Guess, NearTie | None]]:
            return [(self._pairs.detect(text, target, odds), near_tie(text, odds, target)) for text in some]

        odds, guesses = await run(find_odds), list[Guess]()
        ties: dict[LanguagePair, list[tuple[int, NearTie]]] = defaultdict(list)
        for start in range(0, len(texts), _AT_ONCE):
            for guess, tie in await run(judge, texts[start : start + _AT_ONCE]):
                if tie and (pair := self._pairs.find(self._pairs.listed_as(tie.source), target)):
                    ties[pair].append((len(guesses), tie))
                guesses.append(guess)
        for pair, own in ties.items():
            answers = await self._ask(pair, [(texts[number], tie) for number, tie in own])
            for (number, tie), is_source in zip(own, answers, strict=True):
                if is_source != (tie.lead > 0):
                    language = self._pairs.listed_as(tie.source if is_source else target)
                    guesses[number] = Guess(language, guesses[number].confidence)
        return guesses

    async def _ask(self, pair: LanguagePair, ties: Sequence[tuple[str, NearTie]]) -> list[bool]:
        answers: list[bool] = []
        async with self._models.using(pair) as session:
            for start in range(0, len(ties), _AT_ONCE):
                jobs = [needs_translating(*each, session.route) for each in ties[start : start + _AT_ONCE]]
                answers += await asyncio.wrap_future(session.route.engine.submit(gather(jobs)))
        return answers
