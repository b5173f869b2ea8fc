"""A text's way through a route: split, look up, translate what is not known, and join."""

import bisect
import dataclasses
import itertools
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

from dragoman.decoding.scheduling.gathering import gather
from dragoman.decoding.scheduling.scheduler import Job
from dragoman.errors import DragomanError
from dragoman.pipeline.alignment import tags
from dragoman.pipeline.alignment.links import WordAlignment
from dragoman.pipeline.lookup.cache import Examples, Query, SentenceCache, Store
from dragoman.pipeline.lookup.glossary import Glossary
from dragoman.pipeline.options import Options
from dragoman.pipeline.results import (
    Alignment,
    Parts,
    Sentence,
    SentenceResult,
    TranslatedSegment,
    Translation,
)
from dragoman.pipeline.sentences import Joiner, Splitter
from dragoman.pipeline.wrapped import rewrapped
from dragoman.text.margins import with_wraps_joined
from dragoman.text.offsets import OffsetMap, compose
from dragoman.text.segment import Segment
from dragoman.text.words import Range

if TYPE_CHECKING:
    from dragoman.pipeline.lookup.memory import TranslationMemory

# A long text is prepared so many sentences at a time, which bounds both memory and the driver's pause.
_WINDOW = 384
_OFFSET = operator.itemgetter(0)
_NOTHING: Parts = []

Marks = Sequence[tags.Placed]


class OpenRoute(Protocol):
    """What translates sentences: one model (`Direct`), or two through English (`Pivot`)."""

    source: str | None
    target: str | None
    splitter: Splitter

    def translate(self, queries: list[Query]) -> Job[list[Parts]]: ...

    def align(self, sentence: str, given: SentenceResult) -> Job[WordAlignment]:
        """For a translation that no model wrote."""


class Pipeline:
    """Its jobs run on the route's engine, and share a cache."""

    def __init__(
        self,
        route: OpenRoute,
        options: Options,
        glossary: Glossary | None = None,
        memory: "TranslationMemory | None" = None,
        journal: Store | None = None,
        *,
        cautious: bool = False,
        review: Callable[[Query, Parts], Parts] | None = None,
        examples: Examples = Examples(),  # noqa: B008 - It is a tuple.
    ) -> None:
        """`review` may replace what the route or a store has given for a sentence.

        `examples` steer every sentence, where there is no memory to choose them from.
        """
        self._cautious, self._review, self._examples = cautious, review, examples
        self._route, self._options, self._glossary, self._memory = route, options, glossary, memory
        self._stores = [store for store in (memory, journal) if store]
        self._cache, self._memory_digest = SentenceCache(), ""

    def translate(self, text: str, marks: Marks = ()) -> Job[Parts]:
        """The caller joins the parts."""
        parts: Parts = []
        sentences, options = self._split(text, marks), self._options
        while window := list(itertools.islice(sentences, _WINDOW)):
            queries = [self._query(text, place, options, marks) for place in window]
            if options.prefix:
                queries, options = prefix_first(queries), dataclasses.replace(options, prefix="")
            found = yield from self._current_cache().once_each(queries, self._look_up_or_translate)
            parts += placed_parts(window, found)
        return parts

    def _current_cache(self) -> SentenceCache:
        """What was translated before a pair was added might now be translated otherwise."""
        if self._memory and self._memory.digest != self._memory_digest:
            self._cache, self._memory_digest = SentenceCache(), self._memory.digest
        return self._cache

    def _look_up_or_translate(self, queries: list[Query]) -> Job[list[Parts]]:
        found = dict.fromkeys(queries, _NOTHING)
        for store in self._stores:
            found |= {query: store.get(query) for query in queries if not found[query]}
        unknown = [query for query in queries if not found[query]]
        translated = (yield from self._route.translate(list(map(self._steered, unknown)))) if unknown else []
        new = list(zip(unknown, translated, strict=True))
        for store in self._stores:
            store.put(new)
        found.update(new)
        if self._review:
            found = {query: self._review(query, parts) for query, parts in found.items()}
        if self._memory:
            return (yield from gather([self._with_details(*each, self._memory) for each in found.items()]))
        return list(found.values())

    def _steered(self, query: Query) -> Query:
        if self._memory and query.options.steer and not query.options.raw:
            return query._replace(examples=self._memory.examples(query.sentence))
        return query._replace(examples=self._examples) if self._examples.pairs else query

    def _with_details(self, query: Query, parts: Parts, memory: "TranslationMemory") -> Job[Parts]:
        """If they are wanted: the alignment of a memory's translation, or a near match beside the model's."""
        if not parts:
            return parts
        (place, first), *rest = parts
        if first.origin == "memory" and query.align:
            first = first._replace(alignment=(yield from self._route.align(query.sentence, first)))
        elif first.origin == "model" and query.options.near_matches:
            near = self._matcher.submit(memory.near, query.sentence)
            yield near
            if match := near.result():
                first = first._replace(near_matches=(match,))
        return [(place, first), *rest]

    @cached_property
    def _matcher(self) -> ThreadPoolExecutor:
        """A near match takes milliseconds, for which the driver would serve nobody."""
        return ThreadPoolExecutor(1, "dragoman-near-matches")

    def _split(self, text: str, marks: Marks) -> Iterator[Range]:
        """A memory's unit may be a paragraph, so a passage or a line that it holds is left whole."""
        options, memory = self._options, self._memory
        if not memory:
            return self._route.splitter.split(text, options)
        return self._route.splitter.split(
            text, options, lambda place: bool(memory.get(self._query(text, place, options, marks)))
        )

    def _query(self, text: str, place: Range, options: Options, marks: Marks) -> Query:
        start, end = place
        if not marks:
            return Query(text[start:end], options, self._glossary, options.align, cautious=self._cautious)
        align, spellings = options.align, []
        for offset, mark in marks[
            bisect.bisect_left(marks, start, key=_OFFSET) : bisect.bisect_left(marks, end, key=_OFFSET)
        ]:
            if mark.kind == "atom":
                spellings.append(mark.spelling)
            elif offset > start:
                align = True
        return Query(text[start:end], options, self._glossary, align, tuple(spellings), self._cautious)

    def text(self, text: str) -> Job[Translation]:
        """Any number of lines. What lies between their sentences is copied."""
        composed = compose(text)
        parts = yield from self.translate(composed.text)
        output = Joiner(composed.text, self._route.target)
        sentences = tuple(
            _sentence(text, composed, place, result, output.add(place, result.translation))
            for place, result in parts
        )
        return Translation(text, output.finish(), sentences, self._route.source)

    def wrapped_text(self, text: str) -> Job[Translation]:
        """The same, but a sentence that is wrapped over several lines is translated whole."""
        options = self._options
        # A line break could fall inside a prefix.
        if "\n" not in text or options.raw or options.prefix or not options.split:
            return (yield from self.text(text))
        joined = with_wraps_joined(text)
        result = yield from self.text(joined.text)
        return rewrapped(result, joined) if joined.old else result

    def segment(self, segment: Segment) -> Job[TranslatedSegment]:
        """Every mark comes back once: pairs nested as they were, points in their order."""
        flat, given = tags.flatten(segment)
        if given and self._options.raw:
            raise DragomanError("Raw translation cannot carry tags or placeholders. Leave out --raw.")
        composed = compose(flat)
        text, marks = composed.text, [(composed.forward((at, at + 1))[0], mark) for at, mark in given]
        parts = yield from self.translate(text, marks)
        output, waiting, placed = Joiner(text, self._route.target), tags.MarkQueue(marks), []
        for (start, end), result in parts:
            before = output.carried(waiting.take_before(start))
            offset = output.add((start, end), result.translation)
            placed += [(min(at, offset), mark) for at, mark in before]  # A space may have been dropped.
            within = waiting.take_within(start, end)
            projected = tags.project(
                within, text[start:end], result.translation, result.copied, result.alignment
            )
            placed += [(offset + at, mark) for at, mark in projected]
        placed += output.carried(waiting.take_before(len(flat) + len(text) + 1))
        results = [result for _, result in parts]
        return TranslatedSegment(
            tags.unflatten(output.finish(), placed),
            tuple(notice for result in results for notice in result.warnings),
            min((result.confidence for result in results), default=1.0),
            "memory" if {result.origin for result in results} == {"memory"} else "model",
            tuple(match for result in results for match in result.near_matches),
            tuple(dict.fromkeys(pair for result in results for pair in result.steered_by)),
        )


TextJob = Callable[[Pipeline, str], Job[Translation]]
"""`Pipeline.text`, `Pipeline.wrapped_text`, or a job around one of them."""


def prefix_first(queries: list[Query]) -> list[Query]:
    """A prefix is for the first of a text's sentences alone."""
    return queries[:1] + [
        each._replace(options=dataclasses.replace(each.options, prefix="")) for each in queries[1:]
    ]


def placed_parts(sentences: Iterable[Range], found: Iterable[Parts]) -> Parts:
    """Each sentence's parts, at their offsets in the text around it."""
    return [
        ((offset + start, offset + end), result)
        for (offset, _), parts in zip(sentences, found, strict=True)
        for (start, end), result in parts
    ]


def _sentence(
    text: str, composed: OffsetMap, place: Range, result: SentenceResult, translation_start: int
) -> Sentence:
    start, end = composed.backward(place)

    def within(word: Range) -> Range:
        first, stop = composed.backward((place[0] + word[0], place[0] + word[1]))
        return first - start, stop - start

    links = result.alignment.links() if result.alignment else ()
    alignments = tuple(Alignment(within(source), target) for source, target in links)
    return Sentence(
        text[start:end],
        result.translation,
        start,
        translation_start,
        result.confidence,
        result.alternatives,
        alignments,
        result.warnings,
        result.origin,
        result.near_matches,
        result.steered_by,
    )
