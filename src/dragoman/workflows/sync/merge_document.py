"""Merging a page or an office file, whose paragraphs are matched by order and structure."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from dragoman.documents.document import Page
from dragoman.documents.paragraphs import Paragraph, joined
from dragoman.documents.tokens import Passage
from dragoman.files.encodings import decode
from dragoman.files.lines import laid_out
from dragoman.text.segment import Segment, plain_text
from dragoman.workflows.sync.carry_over import carried
from dragoman.workflows.sync.lock import PERSON, DisplacedText, PassageRecord, digest
from dragoman.workflows.sync.matching import Match, Matching, Unmatched, match_paragraphs
from dragoman.workflows.sync.merge import Merged, MergeInputs, PendingMerge, has_words, new_origin
from dragoman.workflows.translate_document import Results


def merge_document(inputs: MergeInputs, targets: Sequence[Paragraph]) -> Merged | PendingMerge:
    """`targets` are the paragraphs of the target. This and `finish` may raise `Unmatched`."""
    sources = inputs.source.paragraphs(inputs.language)
    matching = match_paragraphs(sources, inputs.records, targets)
    is_page = isinstance(inputs.source, Page)
    is_same = [_of_source(each.record) for each in matching.matches] == list(map(_of_source, matching.new))
    if inputs.target is not None and is_same and (is_page or not inputs.is_source_changed):
        merged = Merged(inputs, inputs.target)
        for source, match in zip(sources, matching.matches, strict=True):
            _add_kept(merged, source, match, match.record)
        return merged
    for match in matching.matches:
        if not is_page and (match.added or not match.paragraph):
            raise Unmatched(match.added[0].place if match.added else "a missing paragraph")
    return _Rebuilding(inputs, sources, matching)


def _of_source(record: PassageRecord) -> tuple[str, ...]:
    return record.key, record.source, record.localised, record.source_gap


def _add_kept(merged: Merged, source: Paragraph, match: Match, record: PassageRecord) -> None:
    target = digest(match.paragraph.raw) if match.paragraph else match.record.target
    seen_gap = digest(match.gap) if match.added else ""
    texts = source.place, source.text, match.paragraph.text if match.paragraph else ""
    merged.add(record._replace(origin=match.origin, target=target, seen_gap=seen_gap), texts)


class _Rebuilding:
    """The source is rendered anew. A page then gets the target's own paragraphs and gaps back.

    Its tables are by the number of the source's paragraph. One that is `copied` is taken from the target as
    it is spelt there. One that is `carried` has the target's words in the source's markup.
    """

    def __init__(self, inputs: MergeInputs, sources: Sequence[Paragraph], matching: Matching) -> None:
        self.inputs, self._sources, self._matching = inputs, sources, matching
        self._is_page = isinstance(inputs.source, Page)
        self._copied: dict[int, Match] = {}
        self._carried: dict[int, Match] = {}
        self._carried_words: dict[Passage, Segment] = {}
        self._own_gaps: dict[int, str] = {}
        for index, old in matching.same.items():
            self._reuse(index, matching.matches[old])
        self._displaced = list(self._displaced_paragraphs())
        for old, match in enumerate(matching.matches):
            if match.paragraph:
                self._keep_gap(old, match, match.paragraph.place)
            else:
                self._keep_deletion(old, match)
        reused = self._copied.keys() | self._carried.keys()
        lacking = (each for index, each in enumerate(sources) if index not in reused)
        self.passages: Sequence[Passage] = list(dict.fromkeys(p for each in lacking for p in each.passages))

    def _reuse(self, index: int, match: Match) -> None:
        source, new = self._sources[index], self._matching.new[index]
        may_copy = self._is_page and match.record.source == new.source
        is_exact_copy = may_copy and match.record.localised == new.localised
        if match.paragraph and source.passages and not is_exact_copy:
            words, has_all_marks = carried(source, match.paragraph)
            if words and (has_all_marks or (not self._is_page and match.origin == PERSON)):
                self._carried[index] = match
                self._carried_words.update(zip(source.passages, words, strict=True))
                return
        if is_exact_copy or (may_copy and match.origin == PERSON):
            self._copied[index] = match

    def _displaced_paragraphs(self) -> Iterator[DisplacedText]:
        """On a page, text that was carried into new markup counts too: its own markup may be gone."""
        for old, match in enumerate(self._matching.matches[:-1]):
            index = self._matching.successors.get(old)
            is_kept = index in self._copied or (index in self._carried and not self._is_page)
            if match.paragraph and match.origin == PERSON and not is_kept:
                key = "" if index is None else self._matching.new[index].key
                yield DisplacedText(match.paragraph.place, match.paragraph.raw, key)

    def _keep_gap(self, old: int, match: Match, place: str) -> None:
        """A gap that a person has edited stays before its paragraph, or else after the one before that."""
        if digest(match.gap) == match.record.target_gap:
            return
        successors = self._matching.successors
        places = [successors[old]] if old in successors else []
        if old == 0:
            places.append(0)
        elif old - 1 in successors:
            places.append(successors[old - 1] + 1)
        if free := [index for index in places if self._has_room(index, match)]:
            self._own_gaps[free[0]] = match.gap
        elif has_words(match.gap):
            self._displaced.append(DisplacedText(f"before {place}", match.gap))

    def _keep_deletion(self, old: int, match: Match) -> None:
        """A paragraph that a person has deleted stays out, with its gap, while its source is the same."""
        index = self._matching.successors.get(old)
        if index is None:
            if has_words(match.gap):
                self._displaced.append(DisplacedText("", match.gap))
        elif index in self._copied and self._has_room(index, match):
            self._own_gaps[index] = match.gap
        else:
            raise Unmatched(f"what was deleted for the source's {self._sources[index].place}")

    def _has_room(self, index: int, match: Match) -> bool:
        """Whether the source's gap there is free, and is the one that the person saw."""
        new = self._matching.new
        is_free = index < len(new) and index not in self._own_gaps
        return is_free and new[index].source_gap == match.record.source_gap

    def finish(self, results: Results) -> Merged | PendingMerge:
        content = self._render(results)
        rendered = self.inputs.read(content).paragraphs(self.inputs.language)
        if len(rendered) == len(self._sources):
            merged = Merged(self.inputs, self._with_own_text(content, rendered), self._displaced)
            for index, paragraph in enumerate(rendered):
                self._add(merged, index, paragraph, results)
            return merged
        if self._own_gaps or any(each.origin == PERSON for each in (self._copied | self._carried).values()):
            raise Unmatched("its new passages")
        whole = _AsAWhole(self.inputs, self.inputs.source.passages, self._displaced)
        return whole if self._copied else whole.merged(content, results)

    def _render(self, results: Results) -> bytes:
        source = self.inputs.source
        words = self._carried_words | {passage: result.segment for passage, result in results.items()}
        segments = (words.get(passage, passage.segment) for passage in source.passages)
        if not isinstance(source, Page):
            return source.render(segments, self.inputs.language)
        copies = (match.paragraph.raw for match in self._copied.values() if match.paragraph)
        kept = "".join([*self._own_gaps.values(), *copies])
        return source.render(segments, self.inputs.language, kept)

    def _with_own_text(self, content: bytes, rendered: Sequence[Paragraph]) -> bytes:
        if not (self._copied or self._own_gaps):
            return content
        texts = []
        for index, paragraph in enumerate(rendered):
            chosen = self._copied[index].paragraph if index in self._copied else paragraph
            texts += [self._own_gaps.get(index, paragraph.gap), chosen.raw if chosen else ""]
        _, layout = laid_out(decode(content, self.inputs.name, "utf-8"))
        return layout.encode(joined(texts))

    def _add(self, merged: Merged, index: int, rendered: Paragraph, results: Results) -> None:
        source = self._sources[index]
        record = self._matching.new[index]._replace(target_gap=digest(rendered.gap))
        if index in self._copied:
            _add_kept(merged, source, self._copied[index], record)
            return
        own = [results[passage] for passage in source.passages if passage in results]
        origin = self._carried[index].origin if index in self._carried else new_origin(own)
        record = record._replace(target=digest(rendered.raw), origin=origin)
        merged.add(record, (source.place, source.text, rendered.text), own)


@dataclass
class _AsAWhole:
    """For a translation that reads back in other paragraphs than its source, so that none can be recorded.

    The file can then be translated again only for as long as no person edits it.
    """

    inputs: MergeInputs
    passages: Sequence[Passage]
    displaced: Sequence[DisplacedText]

    def finish(self, results: Results) -> Merged:
        segments = (results[passage].segment for passage in self.passages)
        return self.merged(self.inputs.source.render(segments, self.inputs.language), results)

    def merged(self, content: bytes, results: Results) -> Merged:
        merged = Merged(self.inputs, content, self.displaced)
        for passage, result in results.items():
            texts = passage.place, plain_text(passage.segment), plain_text(result.segment)
            merged.add(PassageRecord("", "", "", result.origin), texts, [result])
        merged.records.clear()
        return merged
