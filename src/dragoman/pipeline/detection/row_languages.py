"""What tells the language of a row that is too short for the identifier: the other rows, and the model."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from dragoman.decoding.scheduling.scheduler import Job
from dragoman.languages.codes import language_name
from dragoman.languages.detection import SURE, TARGET_EDGE, NearTie, Odds, is_target, rank_languages
from dragoman.pipeline.direct import Direct
from dragoman.pipeline.results import Notice

if TYPE_CHECKING:
    from dragoman.pipeline.pivot import Pivot

ROWS_JUDGED = 100
_FEW_ROWS = 3
_LEAST_EDGE = 0.5
# In nats, chosen on programs' labels and on words of FLORES dev.
_COST_OF_COPY = 1.15
"""For each token. A model finds a copy of its target language cheaper, and one of its source dearer."""
_WEIGHT_OF_COPY = 3.0


class RowSample:
    """The first rows of a table or a list, which vouch for the doubtful ones."""

    def __init__(self, rows: Sequence[str], odds: Odds) -> None:
        self._rows, self._odds = rows, odds
        ranked = [guesses for row in rows if (guesses := rank_languages(row, odds))]
        self._counts = Counter(best.language for best, *_ in ranked)
        self._sure = {best.language for best, *_ in ranked if best.confidence >= SURE}
        self.may_be_in = Counter(guess.language for guesses in ranked for guess in guesses)
        """How many rows may be in each language."""

    def has(self, target: str | None) -> bool:
        """Whether a row is surely in the target language."""
        return any(is_target(language, target) for language in self._sure)

    def is_mostly(self, target: str | None) -> bool:
        """Whether at least half of the rows are in the target language."""
        found = sum(count for language, count in self._counts.items() if is_target(language, target))
        return 2 * found >= self._counts.total()

    def usual_language(self, target: str | None) -> str | None:
        """That of the rows that need translating, if there are any."""
        if not self._sure:
            whole = rank_languages("\n".join(self._rows), self._odds)
            return whole[0].language if whole and not is_target(whole[0].language, target) else None
        others = [language for language in sorted(self._counts) if not is_target(language, target)]
        if self._sure.isdisjoint(others):
            return None
        # With no target named, English gives way: it is what the others are translated into.
        return max(
            (language for language in others if language in self._sure or self._odds.favours(language)),
            key=lambda language: (
                language in self._sure and self._odds.favours(language),
                language != "en",
                self._counts[language],
            ),
        )

    def odds(self, usual: str, target: str | None) -> Odds:
        """The more rows there are with none in the target language, the less a doubtful one is so."""
        share = 1 if self.has(target) else _FEW_ROWS / max(self.may_be_in[usual], _FEW_ROWS)
        return self._odds.with_usual(usual, target, max(TARGET_EDGE * share, _LEAST_EDGE))


def odds_in_list(texts: Sequence[str], odds: Odds, target: str | None) -> Odds:
    """A list's texts may have nothing to do with each other, so it takes several in one language to vouch."""
    if len(texts) <= _FEW_ROWS:
        return odds
    sample = RowSample(texts[:ROWS_JUDGED], odds)
    usual = sample.usual_language(target)
    if usual and odds.favours(usual) and sample.may_be_in[usual] > _FEW_ROWS:
        return sample.odds(usual, target)
    return odds


def needs_translating(text: str, tie: NearTie, route: "Direct | Pivot") -> Job[bool]:
    """Whether a text is in the route's source language, and not in its target language already.

    A model is ready to copy words of the language that it writes. It is steadiest on an item of a list.
    """
    words = " ".join(re.findall(r"[^\W\d_]\w*(?:['’-]\w+)*", text))
    words = words.capitalize() if words.isupper() else words
    item, vocabulary = f"1. {words}", route.engine.folder.vocabulary
    # Of two models, neither knows both languages.
    if not isinstance(route, Direct) or len(item.encode()) >= route.framing.room:
        return tie.lead > 0
    cost = -(yield from route.score(item, item)) / (len(vocabulary.encode_target(words)) + 1)
    return tie.lead + _WEIGHT_OF_COPY * (cost - _COST_OF_COPY) > 0


def unreadable(language: str, reason: object) -> Notice:
    """For a row in a language that no model reads."""
    return Notice(
        "untranslated", f"This text seems to be {language_name(language)}, and was copied. {reason}"
    )
