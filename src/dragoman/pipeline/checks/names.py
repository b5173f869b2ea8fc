"""Tells whether a short text is a name, to be copied, or words with capitals, to be translated.

The evidence is the vocabulary, which cuts the usual spelling of a word into the fewest pieces, and the
model's scores for a copy.
"""

import re
from typing import NamedTuple

from dragoman.decoding.scheduling.gathering import gather
from dragoman.decoding.scheduling.scheduler import Job
from dragoman.languages.table import function_words
from dragoman.pipeline.checks.faults import DOUBTS, Checked
from dragoman.pipeline.protection.alphabet import Alphabet
from dragoman.pipeline.protection.capitals import capitalised_words
from dragoman.pipeline.protection.typography import restore_first_capital
from dragoman.pipeline.searching import Attempt, Searcher
from dragoman.text.words import is_short, word_count

NUMBERED = "1. {}"
SURE = 0.8  # A confidence.
# In nats. A model finds any copy fairly likely, and yet is too ready to translate a name.
AGAINST_COPY, _FOR_NAME, _FOR_RARE_WORD = 2.0, 2.5, 1.5
_SHOWS_END = 4.0
_SHORTEST_STEM = 3  # Letters.
_TITLE = re.compile(r"\w{1,4}\. ")  # "Dr. Green"


class NameJudge(NamedTuple):
    searcher: Searcher
    alphabet: Alphabet

    def holds_name(self, text: str) -> bool:
        return any(map(self.alphabet.is_proper, _words_of_name(text)))

    def misread_words(self, alone: Attempt) -> tuple[str, ...]:
        """The words of a label that are better read in lower case, since a capital cuts one into more pieces.

        A model knows "regards", and takes "Re gard s" for a name. Several words that it copies may be one.
        """
        source, text = alone.protected.model_input.text, alone.draft.text
        is_sentence = source.endswith(".") and not source.endswith("...")
        if alone.plan.steering or is_sentence or not (source[0].isalpha() and is_short(source)):
            return ()
        kept = " ".join(span.placeholder for span in alone.protected.spans)
        words = tuple(word for word in capitalised_words(source) if word not in kept)
        extra = [self._extra_pieces(word) for word in words]
        if not words or min(extra) < 0:
            return ()
        if word_count(source) > 1:
            own = [word for word in words if word.lower() not in function_words(self.alphabet.language)]
            is_copied = text == source or (len(own) > 1 and all(word in text for word in own))
            is_misread = max(extra) > 0 and not is_copied
        else:
            is_misread = max(extra) > 0 or (text != source and self._is_rare_word(source))
        return words if is_misread and not any(map(self.alphabet.is_mostly_capitalised, words)) else ()

    def may_be_swapped(self, attempt: Attempt) -> bool:
        """Whether a label has lost a word that may be a name, and has gained capitals.

        A model can be surer of the best-known university than of the one that it has read. A name's own
        translation, as in "Londres", seldom has more words than the name.
        """
        source, text = attempt.protected.model_input.text, attempt.draft.text
        given = capitalised_words(source)
        if len(capitalised_words(text)) <= len(given) or not is_short(source):
            return False
        return any(word not in text and self._may_be_name(word) for word in given)

    def is_swapped(self, source: str, text: str, other: str) -> bool:
        """Whether `text` has a longer name where `other` keeps the source's, and they differ in no more."""
        given, own, others = (set(re.findall(r"\w+", each)) for each in (source, text, other))
        lost, new = others - own, {word for word in own - others - given if word[0].isupper()}
        are_names = all(word in given and word.istitle() and self._may_be_name(word) for word in lost)
        return are_names and 0 < len(lost) < len(new)

    def is_better_copied(
        self, before_retries: Checked, best: Attempt, copy: Attempt, lowered: tuple[str, ...]
    ) -> Job[bool]:
        """Where its capitals speak for a copy, it is also judged with the `lowered` words in lower case."""
        bonus = self._bonus_of_copy(before_retries, best)
        if bonus != _FOR_NAME and (yield from self._ignores_end_of_word(best)):
            bonus, lowered = _FOR_NAME, (copy.draft.text,)
        if bonus is None:
            return False
        lead = yield from self._lead(best, copy)
        if lead < bonus and lowered:
            lead = (lead + (yield from self._lead(best, copy, lowered))) / 2
        return lead < bonus

    def _bonus_of_copy(self, before_retries: Checked, best: Attempt) -> float | None:
        """None where a copy cannot be right. It can for a name, and where retries only doubted one."""
        source = best.protected.model_input.text
        if best.draft.text == source:
            return None
        if best.plan.lowered and self._is_rare_word(source):
            return _FOR_RARE_WORD
        words = _words_of_name(source)
        proper = list(map(self.alphabet.is_proper, words))
        if len(words) > 1 and (proper[0] or _TITLE.match(source)):
            return 0.0 if words[-1].lower() in function_words(self.alphabet.language) else _FOR_NAME
        if any(proper):
            return 0.0
        was_copy = before_retries.attempt.draft.text == source and set(before_retries.faults) <= DOUBTS
        is_rare = not all(map(self.alphabet.is_common, words))
        may_be_name = is_rare and (best.confidence < SURE or not self.searcher.is_spelt_as_usual(best))
        return -AGAINST_COPY / 2 if was_copy or may_be_name else None

    def _ignores_end_of_word(self, attempt: Attempt) -> Job[bool]:
        """Whether a rare word's translation is nearly as likely for its first piece, the Wool of Woolwich."""
        source, text = attempt.protected.model_input.text, attempt.draft.text
        start = self.alphabet.first_piece(source) if text != source and self._is_rare_word(source) else ""
        if len(start) < _SHORTEST_STEM:
            return False
        text = NUMBERED.format(restore_first_capital(source, text))
        of_start, of_whole = yield from gather(
            [self.searcher.log_prob(NUMBERED.format(each), text) for each in (start, source)]
        )
        return of_whole - of_start < _SHOWS_END

    def _lead(self, one: Attempt, other: Attempt, lowered: tuple[str, ...] = ()) -> Job[float]:
        ours = yield from self.searcher.log_prob_as_item(one, NUMBERED, lowered)
        return ours - (yield from self.searcher.log_prob_as_item(other, NUMBERED, lowered))

    def _may_be_name(self, word: str) -> bool:
        return self.alphabet.is_proper(word) or self._is_rare_word(word)

    def _is_rare_word(self, text: str) -> bool:
        """One word with a capital, of which the vocabulary cannot tell whether it is a name."""
        is_word = capitalised_words(text) == (text,)
        return is_word and self._extra_pieces(text) == 0 and not self.alphabet.is_common(text)

    def _extra_pieces(self, word: str) -> int:
        """How many more it has than in lower case."""
        return self.alphabet.piece_count(word) - self.alphabet.piece_count(word.lower())


def _words_of_name(text: str) -> list[str]:
    """Its words with capitals, if it has the shape of a name such as "Isle of Man". An acronym is none."""
    words = re.findall(r"[\w'’]+", text) if is_short(text) else []
    capitals = [word for word in words if word[0].isupper()]
    particles = [word for word in words[1:-1] if word.islower() and len(word) <= 3]
    if len(capitals) + len(particles) < len(words) or len(capitals) > 3 or re.search(r"['’][a-z]", text):
        return []
    return [word for word in capitals if not word.isupper()]
