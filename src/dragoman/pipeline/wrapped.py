"""A text is translated with its wrapped lines joined, and each sentence then gets its line breaks back."""

import bisect
import dataclasses
import itertools
from collections.abc import Sequence

from dragoman.pipeline.results import Alignment, Alternative, Sentence, Translation
from dragoman.text.margins import line_starts
from dragoman.text.offsets import Edit, OffsetMap
from dragoman.text.words import Range


def rewrapped(result: Translation, joined: OffsetMap) -> Translation:
    """`result` is that of `joined.text`, and becomes that of `joined.original`."""
    parts, sentences, size = [], [], 0
    read = written = 0  # In the original, and in the translation of the joined text.
    for old in result.sentences:
        sentence = rewrapped_sentence(old, joined)
        between = joined.original[read : sentence.source_start]
        if "\n" not in between:  # The target language may space its sentences in another way.
            between = result.translation[written : old.translation_start]
        sentences.append(dataclasses.replace(sentence, translation_start=size + len(between)))
        parts += [between, sentence.translation]
        size += len(between) + len(sentence.translation)
        read, written = (
            sentence.source_start + len(sentence.source),
            old.translation_start + len(old.translation),
        )
    translation = "".join([*parts, joined.original[read:]])
    return Translation(joined.original, translation, tuple(sentences), result.language)


def rewrapped_sentence(sentence: Sentence, joined: OffsetMap) -> Sentence:
    """With as many line breaks in its translation, and in each alternative, as in its source."""
    offset = sentence.source_start
    start, end = joined.backward((offset, offset + len(sentence.source)))
    breaks = joined.old[bisect.bisect(joined.old, (start,)) : bisect.bisect(joined.old, (end,))]
    if not breaks:
        return dataclasses.replace(sentence, source_start=start)
    source = joined.original[start:end]
    breaks = [(first - start, stop - start) for first, stop in breaks]

    def in_source(word: Range) -> Range:
        first, stop = joined.backward((offset + word[0], offset + word[1]))
        return first - start, stop - start

    output = _broken_like(sentence.translation, source, breaks)
    is_copy = sentence.translation == sentence.source
    in_translation = in_source if is_copy else output.forward
    return dataclasses.replace(
        sentence,
        source=source,
        source_start=start,
        translation=source if is_copy else output.text,
        alternatives=tuple(
            Alternative(_broken_like(each.translation, source, breaks).text, each.confidence)
            for each in sentence.alternatives
        ),
        alignments=tuple(
            Alignment(in_source(link.source), in_translation(link.translation))
            for link in sentence.alignments
        ),
    )


def _broken_like(translation: str, source: str, breaks: Sequence[Range]) -> OffsetMap:
    edges = [0, *itertools.chain(*breaks), len(source)]
    sizes = [end - start for start, end in zip(edges[::2], edges[1::2], strict=True)]
    edits = (
        Edit(cut, cut + translation.startswith(" ", cut), source[slice(*place)])
        for cut, place in zip(line_starts(translation, sizes), breaks, strict=True)
    )
    return OffsetMap(translation, edits)
