"""Which words the model would write at one place of a translation.

A sentence's n best hypotheses mostly differ somewhere else. So this takes the likeliest tokens at the place
itself, and continues each one greedily.
"""

import dataclasses
import math
import re
from typing import NamedTuple

from dragoman.decoding.backend import Hypothesis, SearchOptions
from dragoman.decoding.scheduling.gathering import gather
from dragoman.decoding.scheduling.scheduler import Job
from dragoman.pipeline.direct import Direct
from dragoman.pipeline.lookup.cache import Query
from dragoman.pipeline.pipeline import Pipeline
from dragoman.pipeline.protection.restoration import decode
from dragoman.pipeline.protection.unknown_tokens import UNKNOWN_CHARACTER
from dragoman.pipeline.session import Session
from dragoman.text.offsets import compose
from dragoman.text.words import is_unspaced

MOST_WORDS = 7
_FIRST_TOKENS = 16  # Some of them begin no word, or the same one.
_TOKENS_AHEAD = 8
_FOLLOWING_WORDS = 3
_CLOSING_PUNCTUATION = '.,;:!?…)]"»«”“،؟।'


class NextWord(NamedTuple):
    word: str
    following: str
    """How the model would go on, for a few words."""


def next_words(session: Session, sentence: str) -> Job[list[NextWord]]:
    """The likeliest words after the prefix, best first. Through English, the second model chooses."""
    *before, last = session.route.hops
    glossary = session.glossary
    for hop in before:
        pipeline = Pipeline(hop, dataclasses.replace(session.options, prefix=""), glossary)
        sentence, glossary = (yield from pipeline.text(sentence)).translation, None  # It holds its terms now.
    query = Query(compose(sentence).text.strip(), session.options, glossary)
    return (yield from last.engine.call(_next_words(last, query)))


def _next_words(model: Direct, query: Query) -> Job[list[NextWord]]:
    engine, framing, vocabulary = model.engine, model.framing, model.engine.folder.vocabulary
    _, protected, ids = model.protect(query)
    begun = (*framing.target_prefix, *vocabulary.encode_target(protected.prefix.rstrip()))
    if not 0 < len(ids) <= framing.room or len(begun) + 1 + _TOKENS_AHEAD >= framing.longest:
        return []

    def continuations(start: tuple[int, ...], tokens: int, beam: int) -> Job[list[Hypothesis]]:
        settings = SearchOptions(beam, 0.0, len(start) + tokens, n_best=beam, margin=math.inf)
        return engine.search(framing.source(ids), dataclasses.replace(framing, target_prefix=start), settings)

    def text_of(output: tuple[int, ...]) -> str:
        return decode(vocabulary, output[len(framing.target_prefix) :], engine.folder.config.tokens.unknown)

    firsts = [each.ids for each in (yield from continuations(begun, 1, _FIRST_TOKENS)) if not each.ended]
    longer = yield from gather([continuations(each, _TOKENS_AHEAD, 1) for each in firsts])
    before = text_of(begun)
    real = {
        each.placeholder.lower(): each.text for each in protected.spans if each.placeholder and not each.term
    }
    found: dict[str, NextWord] = {}
    for first, [best] in zip(firsts, longer, strict=True):
        text = text_of(best.ids)[len(before) :]
        if protected.prefix.endswith(" ") and not text.startswith(" ") and not is_unspaced(text[:1]):
            continue  # It would lengthen the word before.
        text = re.sub(
            r"\w+",
            lambda word: real.get(word[0].lower(), word[0]),
            text.upper() if protected.all_capitals else text,
        )
        offer = _parted(text.strip(), text_of(first)[len(before) :].strip(), best.ended)
        if any(map(str.isalnum, offer.word)) and UNKNOWN_CHARACTER not in offer.word:
            found.setdefault(offer.word, offer)
    return list(found.values())[:MOST_WORDS]


def _parted(text: str, first_piece: str, ended: bool) -> NextWord:
    """In a script without spaces, a piece of the vocabulary stands for a word."""
    words = text.split(" ")
    word = (first_piece or text[:1]) if is_unspaced(text[:1]) else words[0].rstrip(_CLOSING_PUNCTUATION)
    whole_words = words if ended or len(words) == 1 else words[:-1]
    following = " ".join(whole_words[: 1 + _FOLLOWING_WORDS])[len(word) :]
    return NextWord(word, following.partition(UNKNOWN_CHARACTER)[0])
