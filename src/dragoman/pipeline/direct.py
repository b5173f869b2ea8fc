"""A sentence's way through one model: protect, search, check, restore."""

import re

from dragoman.decoding.backend import ScoreRequest
from dragoman.decoding.engine import Engine
from dragoman.decoding.scheduling.gathering import gather
from dragoman.decoding.scheduling.scheduler import Job
from dragoman.errors import DragomanError
from dragoman.model_store.config import Direction
from dragoman.pipeline.alignment.links import WordAlignment
from dragoman.pipeline.checks.faults import UNTRANSLATED
from dragoman.pipeline.checks.retry import Retrier
from dragoman.pipeline.lookup.cache import Query
from dragoman.pipeline.lookup.glossary import find_terms
from dragoman.pipeline.pipeline import placed_parts, prefix_first
from dragoman.pipeline.protection.protector import ProtectedSentence
from dragoman.pipeline.results import Parts, SentenceResult
from dragoman.pipeline.sentence import SentenceTranslator
from dragoman.pipeline.splitting import Splitter


class Direct:
    """The route of one direction of an engine's model."""

    def __init__(self, engine: Engine, direction: Direction) -> None:
        self.engine = engine
        self.framing = engine.framing(direction)
        self.source, self.target = direction.source, direction.target
        self.steps = SentenceTranslator(engine, self.framing)
        self.retrier = Retrier(self.steps)
        self.splitter = Splitter(self.framing, self.steps.alphabet)

    def __reduce__(self) -> tuple[object, ...]:
        return Direct, (self.engine, self.framing.direction)

    @property
    def hops(self) -> tuple["Direct", ...]:
        return (self,)

    def translate(self, queries: list[Query]) -> Job[list[Parts]]:
        return gather([self._translate(query) for query in queries])

    def _translate(self, query: Query) -> Job[Parts]:
        sentence, options, steps = query.sentence, query.options, self.steps
        whole = 0, len(sentence)
        if options.raw:
            return [(whole, (yield from steps.raw(sentence, options)))]
        untranslated = [(whole, SentenceResult(sentence, 0.0, (UNTRANSLATED,)))]

        protected = self.protect(query)
        if protected.spans and not self.splitter.has_words(protected.rest):
            return untranslated if steps.protector.is_foreign(protected) else []
        ids = self.engine.folder.vocabulary.encode(protected.model_input.text)
        if len(ids) > self.splitter.limit(options):
            parts = self.splitter.divided(sentence)
            if parts is not None:
                queries = [query._replace(sentence=sentence[start:end]) for start, end in parts]
                return placed_parts(parts, (yield from self.translate(prefix_first(queries))))
        if not 0 < len(ids) <= max(self.framing.room, 1):
            return []

        attempt = yield from steps.search_until_valid(protected, ids, options)
        attempt, warnings = yield from self.retrier.checked(attempt, options)
        restored = yield from steps.restore(attempt)
        if not restored.offsets.text:
            return untranslated
        return [(whole, (yield from steps.result(attempt, restored, warnings, options, query.align)))]

    def protect(self, query: Query) -> ProtectedSentence:
        terms = find_terms(query.glossary, query.sentence) if query.glossary else ()
        return self.steps.protect(query.sentence, query.options, terms)

    def align(self, sentence: str, given: SentenceResult) -> Job[WordAlignment]:
        return self.steps.align_given(sentence, given)

    def score(self, source: str, target: str) -> Job[float]:
        """The model's own view of a pair: nothing is split or protected."""
        if re.search("[\ud800-\udfff]", source + target):
            raise DragomanError("The text holds bytes that are not UTF-8. Check its encoding.")
        vocabulary, framing = self.engine.folder.vocabulary, self.framing
        pair = framing.source(vocabulary.encode(source)), framing.target(vocabulary.encode_target(target))
        scores = yield ScoreRequest(*pair)
        return sum(scores.log_probs)
