"""A sentence's way through one model: protect, search, check, restore."""

import re

from dragoman.decoding.backend import ScoreRequest
from dragoman.decoding.engine import Engine
from dragoman.decoding.scheduling.gathering import gather
from dragoman.decoding.scheduling.scheduler import Job
from dragoman.languages.codes import normalise_language
from dragoman.model_store.config import Direction
from dragoman.model_store.vocabulary import require_unicode
from dragoman.pipeline.aligning import Aligner
from dragoman.pipeline.alignment.links import WordAlignment, align_by_position
from dragoman.pipeline.checks.borrowing import borrows, features, find_doubt, missed_votes, oddities, stems
from dragoman.pipeline.checks.caution import most_cautious
from dragoman.pipeline.checks.emphasis import EmphasisChecker
from dragoman.pipeline.checks.faults import UNTRANSLATED, Checked, Checker
from dragoman.pipeline.checks.invention import CrossChecker
from dragoman.pipeline.checks.retry import Retrier
from dragoman.pipeline.doubtful_accents import with_likeliest_accents
from dragoman.pipeline.lookup.cache import Query
from dragoman.pipeline.lookup.glossary import find_terms
from dragoman.pipeline.pipeline import placed_parts, prefix_first
from dragoman.pipeline.protection.accents import accent_restorer
from dragoman.pipeline.protection.alphabet import Alphabet
from dragoman.pipeline.protection.protector import ProtectedSentence, Protector
from dragoman.pipeline.protection.restoration import Restored, needs_alignment, restore
from dragoman.pipeline.results import Alternative, Parts, SentenceResult
from dragoman.pipeline.searching import Attempt, Searcher, SearchInput, SearchPlan
from dragoman.pipeline.sentences import Splitter
from dragoman.pipeline.steering import Steered, Steerer
from dragoman.text.offsets import Edit, OffsetMap

# The heading "I" is no pronoun, and the column "A" no article.
_NUMERAL = re.compile(r"\(?(?:[A-Z]|(?=.)(?:XL|L?X{0,3})(?:I[VX]|V?I{0,3}))[.)]?")


class Direct:
    """The route of one direction of an engine's model."""

    def __init__(self, engine: Engine, direction: Direction) -> None:
        self.engine = engine
        self.framing = engine.framing(direction)
        self.source, self.target = direction.source, direction.target
        source, target = (code and normalise_language(code) for code in (self.source, self.target))
        self._languages = source, target
        vocabulary, unknown = engine.folder.vocabulary, engine.folder.config.tokens.unknown
        alphabet = Alphabet(vocabulary, unknown, source)
        self.splitter = Splitter(self.framing, alphabet)
        self._protector = Protector(alphabet, target, accent_restorer(engine.folder, source))
        self.searcher = Searcher(engine, self.framing, self._protector, alphabet)
        self._steerer = Steerer(engine, self.framing, self.searcher)
        self.checker = Checker(source, target)
        self.cross_checker = CrossChecker(self.searcher, self.checker, alphabet)
        self._emphasis_checker = EmphasisChecker(self.searcher, self.checker)
        self._aligner = Aligner(vocabulary, unknown, self.framing)
        self.retrier = Retrier(self.searcher, self.checker, self._aligner)

    def __reduce__(self) -> tuple[object, ...]:
        return Direct, (self.engine, self.framing.direction)

    @property
    def hops(self) -> tuple["Direct", ...]:
        return (self,)

    def translate(self, queries: list[Query]) -> Job[list[Parts]]:
        return gather([self._translate(query) for query in queries])

    def _translate(self, query: Query) -> Job[Parts]:
        sentence, options = query.sentence, query.options
        whole = 0, len(sentence)
        if options.raw:
            require_unicode(sentence)
            return [(whole, SentenceResult(*(yield from self.searcher.raw(sentence, options))))]

        if _NUMERAL.fullmatch(sentence):
            return []
        given = self.protect(query)
        if given.protected.spans and not self.splitter.has_words(given.protected.rest):
            return (
                _untranslated(given.protected, query.align)
                if self._protector.is_foreign(given.protected)
                else []
            )
        if len(given.ids) > self.splitter.limit(options):
            places = self.splitter.divided(sentence)
            if places is not None:
                queries = [query._replace(sentence=sentence[start:end]) for start, end in places]
                return placed_parts(places, (yield from self.translate(prefix_first(queries))))
        if not 0 < len(given.ids) <= max(self.framing.room, 1):
            return []

        steered = (yield from self._steerer.steered(given, query.examples)) if query.examples.pairs else None
        checked, restored = yield from (
            self._steered(given, steered) if steered else self.search_check_restore(given)
        )
        if query.cautious:
            checked = yield from most_cautious(checked, self.searcher, self.checker)
            restored = yield from self._restore(checked.attempt)
        if not restored.text:
            return _untranslated(given.protected, query.align)
        result = yield from self._result(checked, restored, query)
        if steered and checked.attempt.plan.steering:
            result = result._replace(steered_by=steered.pairs)
        return [(whole, result)]

    def _steered(self, plain: SearchInput, steered: Steered) -> Job[tuple[Checked, Restored]]:
        """The plain search has the last word where the steered one borrows, strays or fails more checks."""
        given, unsteered = steered.given, None
        agreed: frozenset[str] = frozenset()  # What the first steered search and the plain one both wrote.
        for is_last in (False, True):
            checked, restored = yield from self.search_check_restore(given)
            if not restored.text or borrows(checked.attempt, steered.pairs, steered.sources):
                break
            if not agreed <= stems(checked.attempt.draft.text):
                break
            doubt = yield from find_doubt(checked.attempt, steered.sources, self.searcher)
            odd = oddities(checked.attempt, steered.pairs)
            if not (doubt or odd or checked.warnings()):
                return checked, restored
            unsteered = unsteered or (yield from self.search_check_restore(plain))
            if len(unsteered[0].warnings()) < len(checked.warnings()):
                break
            if odd - features(unsteered[0].attempt):
                break
            missed = (yield from missed_votes(doubt, unsteered[0].attempt, self.searcher)) if doubt else None
            if not missed:
                return checked, restored
            agreed = stems(checked.attempt.draft.text) & stems(unsteered[0].attempt.draft.text)
            if given.plan.steering and not is_last:
                given = given._replace(plan=given.plan._replace(steering=given.plan.steering.joined(missed)))
        return unsteered or (yield from self.search_check_restore(plain))

    def copy(self, query: Query) -> Parts:
        """The sentence as it is, in place of a translation."""
        return _untranslated(self._protector.protect(query.sentence), query.align)

    def protect(self, query: Query) -> SearchInput:
        """The plan of a sentence's first search, and what the model reads in it."""
        options = query.options
        terms = tuple(find_terms(query.glossary, query.sentence)) if query.glossary else ()
        beam = (options.beam or self.engine.folder.config.search.beam) if options.sample_seed is None else 1
        plan = SearchPlan(query.sentence, self._languages, options, beam, terms, query.align or bool(terms))
        return self.searcher.input_for(plan)

    def search_check_restore(self, given: SearchInput) -> Job[tuple[Checked, Restored]]:
        [first] = yield from self.searcher.search(given)
        if given.protected.accents.edits:
            first = yield from with_likeliest_accents(first, self.searcher)
        if self._emphasis_checker.applies(first):
            first = yield from self._emphasis_checker.choose(first)
        checked = self.checker.check(first)
        if self.cross_checker.applies(checked):
            checked = yield from self.cross_checker.choose(checked, self.retrier)
        elif checked.faults:
            checked = yield from self.retrier.improve(checked)
        return checked, (yield from self._restore(checked.attempt))

    def _restore(self, attempt: Attempt) -> Job[Restored]:
        protected, draft, alignment = attempt.protected, attempt.draft, None
        if needs_alignment(protected, draft):
            alignment = yield from self._aligner.align(attempt, OffsetMap(draft.text))
        return restore(protected, draft, alignment, self._languages[1])

    def _result(self, checked: Checked, restored: Restored, query: Query) -> Job[SentenceResult]:
        """With the alternatives and the alignment, if they are wanted."""
        attempt = checked.attempt
        alternatives: tuple[Alternative, ...] = ()
        copied, known, alignment = [], [], None
        for span, place in zip(attempt.protected.spans, restored.places, strict=True):
            known.append((span.source, place))
            if not span.term:
                copied.append((span.source, place))
        if query.options.n_best > 1:
            alternatives = yield from self._alternatives(attempt, restored.text, query.options.n_best - 1)
        if query.align:
            alignment = yield from self._aligner.align(attempt, restored.offsets, known)
        return SentenceResult(
            restored.text, attempt.confidence, checked.warnings(), alternatives, tuple(copied), alignment
        )

    def _alternatives(self, best: Attempt, translation: str, count: int) -> Job[tuple[Alternative, ...]]:
        """From a search of their own, so that asking for them never changes the translation."""
        found: dict[str, float] = {}
        # One more is the translation itself, and one is to spare: two outputs can read the same.
        for attempt in (yield from self.searcher.runners_up(best, count + 2)):
            if self.checker.may_be_offered(attempt, best):
                restored = yield from self._restore(attempt)
                found.setdefault(restored.text, attempt.confidence)
        return tuple(Alternative(*each) for each in found.items() if each[0] not in ("", translation))[:count]

    def align(self, sentence: str, given: SentenceResult) -> Job[WordAlignment]:
        return self._aligner.align_given(self._protector.protect(sentence), given.translation, given.copied)

    def score(self, source: str, target: str) -> Job[float]:
        """The model's own view of a pair: nothing is split or protected."""
        require_unicode(source + target)
        vocabulary, framing = self.engine.folder.vocabulary, self.framing
        pair = framing.source(vocabulary.encode(source)), framing.target(vocabulary.encode_target(target))
        scores = yield ScoreRequest(*pair)
        return sum(scores.log_probs)


def _untranslated(protected: ProtectedSentence, align: bool) -> Parts:
    """A copy of the sentence, in which the terms still get their translations."""
    sentence = protected.sentence
    output = OffsetMap(sentence, [Edit(*span.source, span.text) for span in protected.spans if span.term])
    known = [(span.source, output.forward(span.source)) for span in protected.spans]
    copied = tuple(pair for span, pair in zip(protected.spans, known, strict=True) if not span.term)
    alignment = align_by_position((sentence, output.text), known) if align and output.old else None
    result = SentenceResult(output.text, 0.0, (UNTRANSLATED,), copied=copied, alignment=alignment)
    return [((0, len(sentence)), result)]
